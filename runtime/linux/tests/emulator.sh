#!/usr/bin/env bash
# rvbox in qemu-riscv64's place: as CMake's emulator, where both must give the same verdicts, and under `go test`.
. "$(dirname "$0")/../../../ci/guest/check.sh"

project=$root/runtime/linux/tests/project

# verdicts NAME EMULATOR: builds and tests the project, and prints each test with its verdict.
verdicts() {
    local folder="$scratch/build for $1"
    cmake -G Ninja -S "$project" -B "$folder" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=riscv64 \
        -DCMAKE_C_COMPILER=riscv64-linux-gnu-gcc -DCMAKE_CROSSCOMPILING_EMULATOR="$2" >&2
    cmake --build "$folder" -j "$jobs" >&2
    (ctest --test-dir "$folder" -j 4 2>/dev/null || true) |
        sed -nE 's/.* Test +#[0-9]+: ([a-z-]+) [ .*]+(.*[^ ]) +[0-9.]+ sec$/\1 \2/p' | sort
}

verdicts qemu 'qemu-riscv64;-L;/usr/riscv64-linux-gnu' >"$scratch/theirs"
verdicts rvbox "$build/bin/rvbox;run;--host" | tee "$scratch/ours"
[ "$(grep -c Passed "$scratch/ours")/$(wc -l <"$scratch/ours")" = 4/7 ] || fail "four of seven tests should pass"
diff "$scratch/theirs" "$scratch/ours" || fail "the verdicts are not qemu-riscv64's"

cd "$project"
expect "go test" 0 -- env GOARCH=riscv64 GOCACHE="$build/go-cache" go test -count=1 -vet=off \
    -exec "'$build/bin/rvbox' run --host" answer_test.go
finish
