# shellcheck shell=bash
# Assertions for the scripts that test guests through the command line. Such a script ends with `finish`.
set -euo pipefail
# shellcheck source=ci/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

make_scratch
ulimit -c 0
export RVBOX_CACHE_DIR=$scratch/cache
failures=0

fail() {
    echo "FAILED: $*"
    failures=$((failures + 1))
}

finish() {
    exit $((failures > 0))
}

# expect WHAT STATUS [PATTERN...] -- COMMAND...: the command ends with that status, and its standard error
# matches each extended regular expression. Its output is left in $scratch/out and $scratch/err.
expect() {
    local what=$1 want=$2 got=0 patterns=() pattern
    shift 2
    while [ "$1" != -- ]; do patterns+=("$1") && shift; done
    shift
    # The outer redirection drops the shell's own report of a signal.
    { "$@" </dev/null >"$scratch/out" 2>"$scratch/err"; } 2>/dev/null || got=$?
    [ "$got" = "$want" ] || fail "$what: status $got, not $want: $(cat "$scratch/out" "$scratch/err")"
    for pattern in "${patterns[@]}"; do
        grep -qE -- "$pattern" "$scratch/err" || fail "$what: no '$pattern' in: $(cat "$scratch/err")"
    done
}

# expect_success WHAT [ARGUMENT...]: the loaded guest succeeds, and the host's memory stays small.
expect_success() {
    expect "$1" 0 -- /usr/bin/time -f %M -o "$scratch/peak" "${launch[@]}" --stats "$guest" "${@:2}"
    local peak_kib
    peak_kib=$(tail -n 1 "$scratch/peak")
    ((peak_kib < 96 * 1024)) || fail "$1: the host needed $peak_kib KiB"
}

# expect_native MODE WHAT: if MODE translates, the last expect_success ran only optimised code.
expect_native() {
    [[ $1 == @(interpreted|baseline) ]] || stayed_optimised "$scratch/err" || fail "$2: not all of it ran as native code"
}

# expect_like_qemu ELF [ARGUMENT...]: as expect_success, and the output is that of ELF under qemu-riscv64.
expect_like_qemu() {
    expect_success "$*" "${@:2}"
    qemu-riscv64 "$@" >"$scratch/reference"
    [ -s "$scratch/reference" ] || fail "$*: prints nothing under qemu-riscv64"
    diff "$scratch/reference" "$scratch/out" || fail "$*: the output is not qemu-riscv64's"
}

# flip FILE OFFSET: changes one bit.
flip() {
    local byte
    byte=$(od -An -tu1 -j "$2" -N 1 "$1")
    printf '%b' "\\$(printf 0%o $((byte ^ 16)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}
