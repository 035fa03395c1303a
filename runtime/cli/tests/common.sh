# shellcheck shell=bash
# Shared by the tests of the command. They run in $scratch, with copies of the guests named as arguments.
. "$(dirname "${BASH_SOURCE[0]}")/../../../ci/guest/check.sh"

# shellcheck disable=SC2034  # For the scripts that source this one.
here=$(realpath "$(dirname "$0")")
PATH=$build/bin:$PATH
unset QEMU_LD_PREFIX RVBOX_CACHE_SIZE
umask 022
[ $# = 0 ] || cp "$@" "$scratch"
cd "$scratch" || exit

# prints WHAT PATTERN: the last command's output matches.
prints() {
    grep -qE -- "$2" out || fail "$1: no '$2' in: $(head -c 2000 out)"
}

# greets WHAT [PATTERN...] -- COMMAND...: the command succeeds, and the guest ran.
greets() {
    expect "$1" 0 "${@:2}"
    prints "$1" '^hello$'
}

# eventually WHAT COMMAND...: waits until the command succeeds. The limit only ends a test that would hang.
eventually() {
    local tries=0
    until "${@:2}"; do
        ((++tries < 6000)) || { fail "$1: it never happened" && return; }
        sleep 0.05
    done
}

exists() {
    compgen -G "$1" >/dev/null
}

# start_worker COMMAND...: starts a guest that works until stop_worker, and sets $worker.
start_worker() {
    rm -f input worker.out
    mkfifo input
    "$@" work <input >worker.out 2>worker.err &
    worker=$!
    exec {feed}>input
    eventually "the guest starts" grep -qs ready worker.out
}

# stop_worker WHAT
stop_worker() {
    exec {feed}>&-
    wait "$worker" || fail "$1: status $?: $(cat worker.err)"
}
