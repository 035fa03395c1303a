#!/usr/bin/env bash
# Dynamic programs: the sysroot, dlopen, and a Go program.
#   dynamic.sh MODE
# When translating, the test's own libraries and the Go program are native from the start. The C library, which
# takes too long, is left to the baseline compiler.
. "$(dirname "$0")/../../../ci/guest/check.sh"

run=("${rvbox_runtime[@]}" run --timeout 100)
mkdir "$scratch/my app"
cp linux-dynamic.elf liblinux-{1,2,3}.elf "$scratch/my app"
guests=$PWD
cd "$scratch/my app"
if [ "$1" = interpreted ]; then
    run+=(--interpret)
elif [ "$1" = baseline ]; then
    run+=(--tier baseline)
else
    [ "${RVBOX_RUNTIME-}" ] || "$build/bin/rvbox" cache warm -j "$jobs" liblinux-{1,2,3}.elf "$guests/linux-goroutines.elf"
fi

# prints WANTED COMMAND...
prints() {
    expect "$*" 0 -- "${@:2}"
    [ "$(cat "$scratch/out")" = "$1" ] || fail "${*:2}: printed $(cat "$scratch/out"), not $1"
}

opened=(./liblinux-{2,3,2}.elf)
prints '2 4 6 4' "${run[@]}" --dir . linux-dynamic.elf "${opened[@]}"
prints '2 4 6 4' "${run[@]}" --dir .:/elsewhere:ro linux-dynamic.elf "${opened[@]}"
prints '2 4 6 4' "${run[@]}" --dir . --page-size 64k linux-dynamic.elf "${opened[@]}"
prints '2 4 6 4' "${run[@]}" --host ./linux-dynamic.elf "${opened[@]}"
prints '2 4 6 4' "${run[@]}" --host -L /usr/riscv64-linux-gnu /usr/riscv64-linux-gnu/lib/ld-linux-riscv64-lp64d.so.1 \
    ./linux-dynamic.elf "${opened[@]}"
# shellcheck disable=SC2016  # The inner shell expands them.
[ "${RVBOX_RUNTIME-}" ] || prints '2 4 6 4' env --block-signal=FPE sh -c 'kill -FPE $$ && exec "$@"' sh \
    "${run[@]}" --dir . linux-dynamic.elf "${opened[@]}"
expect "a fault in a library" 139 'store fault' crash -- "${run[@]}" --dir . linux-dynamic.elf crash
cp liblinux-2.elf lost.elf
expect "a truncated library" 135 'trap: .*lost.elf' -- "${run[@]}" --dir . linux-dynamic.elf truncate ./lost.elf
expect "a library outside the grants" 127 'liblinux-1.elf.*--dir' -- "${run[@]}" linux-dynamic.elf
expect "an empty sysroot" 125 'dynamic linker' -- "${run[@]}" -L . linux-dynamic.elf

# A root as a distribution makes it: its absolute links must resolve inside it.
mkdir -p "$scratch"/root/{usr/lib,opt}
ln -s /usr/lib "$scratch/root/lib"
cp /usr/riscv64-linux-gnu/lib/{ld-linux-riscv64-lp64d.so.1,libc.so.6} "$scratch/root/usr/lib"
cp ./*.elf "$scratch/root/opt"
prints '2 6' "${run[@]}" -L "$scratch/root" "$scratch/root/opt/linux-dynamic.elf" /opt/liblinux-3.elf
prints '2 6' env QEMU_LD_PREFIX="$scratch/root" "${run[@]}" --host ./linux-dynamic.elf /opt/liblinux-3.elf

prints '6200 300000
runtime error: invalid memory address or nil pointer dereference
collected: true' "${run[@]}" "$guests/linux-goroutines.elf" 5
finish
