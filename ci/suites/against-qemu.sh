# shellcheck shell=bash
# For the suites that run others' tests under QEMU 10 and under rvbox-riscv64, each as the interpreter of
# binfmt_misc. A case fails if QEMU passes it and rvbox does not. One that neither passes counts as skipped.

# shellcheck source=ci/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

suite=${0##*/}
logs=$build/$suite
passed=0 failed=0 skipped=0
mkdir -p "$logs"
make_scratch
chmod 755 "$scratch"
qemu=$("$root/ci/debian-fetch" trixie qemu-user)/usr/bin/qemu-riscv64

# A script may report a case with `step NAME COMMAND...`, or its suite may replace `parse`.
# shellcheck disable=SC2016  # The script's shell expands them.
define_step='step() { name=$1 && shift && if "$@"; then echo "outcome: $name pass"; else echo "outcome: $name fail"; fi; }'

# Turns a script's output into lines of a case's name and pass, fail or skip.
parse() {
    sed -n 's/^outcome: //p'
}

# isolated INTERPRETER INPUTS SCRIPT: runs a shell script in a copy of the folder INPUTS. It has no privileges, no
# network but loopback, and its own processes, IPC and binfmt_misc.
isolated() (
    work=$(mktemp -d -p "$scratch") as_user=()
    trap 'chmod -R u+rwX "$work" && rm -rf "$work"' EXIT
    mkdir "$work"/{bin,misc,tmp}
    cp -a "$2" "$work/inputs"
    cp "$1" "$work/bin/interpreter"
    if [ "$(id -u)" = 0 ]; then
        chown -hR 65534:65534 "$work"
        as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    fi
    # binfmt_misc passes no options, so --interpret only leaves the translator out.
    [ "$1" = "$qemu" ] || [ "${CONFORMANCE_MODE-}" = interpreted ] || cp "$build/bin/rvbox-aot" "$work/bin"
    cd "$work/inputs" || exit
    # shellcheck disable=SC2016  # The inner shell expands them.
    "${as_user[@]}" env -i PATH=/usr/sbin:/usr/bin LANG=C HOME="$work" TMPDIR="$work/tmp" \
        timeout -s KILL 1800 unshare -Urmnipf --kill-child --mount-proc sh -ec '
            ip link set lo up
            mount -t binfmt_misc none ../misc
            printf %s "$0" >../misc/register
            unshare --map-user=65534 --map-group=65534 sh -c "$1"' \
        "$(sed "s|@BINDIR@/rvbox-riscv64|$work/bin/interpreter|" "$root/ci/package/binfmt.conf.in")" "$define_step; $3" </dev/null
)

# run_part INTERPRETER PART INPUTS SCRIPT
run_part() {
    local log=$logs/$2.${1##*/}.log
    isolated "$1" "$3" "$4" >"$log" 2>&1 || true
    parse <"$log" | sed "s|^|$2/|" | LC_ALL=C sort -u
}

record_reference() {
    run_part "$qemu" "$@" >outcomes
    grep -q ' pass$' outcomes || die "QEMU passes nothing; see $logs"
}

# compare PART INPUTS SCRIPT
compare() {
    [[ $1 =~ ${CONFORMANCE_ONLY:-.} ]] || return 0
    local reference name theirs ours
    reference=$(cached "$suite/$1-$(echo "$qemu" "$@" | digest)" record_reference "$@")
    [ -z "${CONFORMANCE_PREPARE-}" ] || return 0
    run_part "$build/bin/rvbox-riscv64" "$@" >"$logs/$1.outcomes"
    while read -r name theirs ours; do
        if [ "$ours" = pass ]; then
            passed=$((passed + 1))
        elif [ "$theirs" != pass ]; then
            skipped=$((skipped + 1))
        else
            failed=$((failed + 1))
            echo "FAILED $name: $ours"
        fi
    done < <(LC_ALL=C join -a 1 -a 2 -e missing -o 0,1.2,2.2 "$reference/outcomes" "$logs/$1.outcomes")
}

summarise() {
    [ -z "${CONFORMANCE_PREPARE-}" ] || exit 0
    echo "$suite: $passed passed, $failed failed, $skipped skipped"
    ((failed == 0))
}
