# shellcheck shell=bash
# Runs a suite of small C programs. They are linked into a few large, stripped guests, so that glibc is
# translated once for hundreds of them; each still runs in a process of its own.
#
# A suite defines `add_cases CONFIGURATION`, which calls add_case for each program,
# and then calls run_suite.
shopt -s nullglob inherit_errexit
export LC_ALL=C
# shellcheck source=ci/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

suite=${0##*/}
configurations=({gcc,clang}-{O0,O2,Os})
cases_per_batch=450
reference_seconds=20 # of CPU time, for a program under qemu-riscv64
prints_addresses=''  # a program whose status alone is checked

set_compiler() {
    case $1 in
    gcc-*) compiler=(riscv64-linux-gnu-gcc -w) ;;
    clang-*) compiler=(clang-22 --target=riscv64-linux-gnu -march=rv64gc -std=gnu17 -Wno-everything -fuse-ld=lld) ;;
    esac
    compiler+=("-${1#*-}")
    [[ $1 != *-Os ]] || compiler+=(-msave-restore)
}

# add_case NAME SOURCE FLAG...: compiles a program, and hides all of its symbols but a renamed main.
add_case() {
    if "${compiler[@]}" "${@:3}" -c "$2" -o "objects/$1.o" 2>/dev/null; then
        riscv64-linux-gnu-objcopy --redefine-sym "main=case.$1" --keep-global-symbol "case.$1" "objects/$1.o"
    else
        echo "$1 does not compile" >>skipped
    fi
}

# batch_table NAME...: prints the assembly of batch-main.c's table.
batch_table() {
    local name
    printf '.section .note.GNU-stack\n.data\n.balign 8\n.globl batch_cases\nbatch_cases:\n'
    for name; do printf '.quad 1f, "case.%s"\n.section .rodata\n1: .asciz "%s"\n.data\n' "$name" "$name"; done
    echo '.quad 0, 0'
}

# link_batch BATCH NAME...: links BATCH.elf. A missing symbol fails only the program that uses it.
link_batch() {
    local name objects=()
    for name in "${@:2}"; do objects+=("objects/$name.o"); done
    batch_table "${@:2}" >cases.s
    "${compiler[@]}" -static -s "$root/ci/suites/batch-main.c" cases.s "${objects[@]}" -lm -o "$1.elf" \
        -Wl,--gc-sections,--unresolved-symbols=ignore-all,--noinhibit-exec 2>>link.log
}

# Leaves batch-N.elf, and batch-N/NAME with the output of each program that succeeds under qemu-riscv64.
build_configuration() {
    local names name first batch
    echo "Building $suite $1"
    mkdir objects
    : >skipped
    set_compiler "$1"
    add_cases "$1"
    mapfile -t names < <(basename -s .o objects/*.o)
    for ((first = 0; first < ${#names[@]}; first += cases_per_batch)); do
        batch=batch-$((first / cases_per_batch))
        link_batch $batch "${names[@]:first:cases_per_batch}"
        mkdir $batch
        for name in "${names[@]:first:cases_per_batch}"; do
            if ! (ulimit -c 0 -t $reference_seconds && qemu-riscv64 $batch.elf "$name" >"$batch/$name"; exit) \
                </dev/null 2>/dev/null; then
                echo "$name fails or runs too long under qemu-riscv64" >>skipped
                rm "$batch/$name"
            fi
        done
    done
    rm -r objects
}

# run_batch CONFIGURATION GUEST: runs each program of a guest that has a reference result.
run_batch() {
    local expected
    load_guest "${CONFORMANCE_MODE:-translated}" "$2"
    for expected in "${2%.elf}"/*; do
        if "${launch[@]}" --stats --timeout 120 --dir "$scratch/tmp:/tmp" "$guest" "${expected##*/}" \
            </dev/null >"$scratch/output" 2>"$scratch/errors" &&
            { [ "${expected##*/}" = "$prints_addresses" ] || cmp "$expected" "$scratch/output"; }; then
            passed=$((passed + 1))
            stayed_optimised "$scratch/errors" || partly_interpreted+=("${expected##*/}")
        else
            failed=$((failed + 1))
            echo "FAILED $suite $1: $2 ${expected##*/}: $(head -n 1 "$scratch/errors")"
        fi
    done
}

run_suite() {
    local key configuration folder batch passed failed skipped partly_interpreted totals=(0 0 0)
    key=$({ declare -f add_cases set_compiler add_case batch_table link_batch && cat "$root/ci/suites/batch-main.c"; } | digest)
    make_scratch
    export RVBOX_CACHE_DIR=$scratch/cache
    mkdir "$scratch/tmp"
    for configuration in "${configurations[@]}"; do
        [[ $configuration =~ ${CONFORMANCE_ONLY:-.} ]] || continue
        folder=$(cached "conformance/$suite-$configuration-$key" build_configuration "$configuration")
        [ -z "${CONFORMANCE_PREPARE-}" ] || continue
        passed=0 failed=0 partly_interpreted=() skipped=$(wc -l <"$folder/skipped")
        for batch in "$folder"/batch-*.elf; do run_batch "$configuration" "$batch"; done
        echo "$suite $configuration: $passed passed, $failed failed, $skipped skipped;" \
            "${#partly_interpreted[@]} left optimised code: ${partly_interpreted[*]:0:8}"
        totals=($((totals[0] + passed)) $((totals[1] + failed)) $((totals[2] + skipped)))
    done
    [ -z "${CONFORMANCE_PREPARE-}" ] || return 0
    echo "$suite: ${totals[0]} passed, ${totals[1]} failed, ${totals[2]} skipped"
    ((totals[0] > 0 && totals[1] == 0))
}
