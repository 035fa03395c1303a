# shellcheck shell=bash disable=SC2034  # The scripts that source it read the variables.
# Shared by the scripts of ci/. Source it; it sets $root, $build, $jobs and $ci_cache.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=${RVBOX_BUILD_DIR:-$root/build}
jobs=${JOBS:-$(nproc)}
ci_cache=${XDG_CACHE_HOME:-$HOME/.cache}/rvbox-ci

# A function that the translator fails on would only be slower, which no test would notice.
export RVBOX_STRICT_TRANSLATION=1

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Prints the comment at the head of the running script, and exits with status $1.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
    exit "$1"
}

configure() {
    [ -e "$build/build.ninja" ] || cmake -G Ninja -S "$root" -B "$build" >&2
}

build_rvbox() {
    configure
    cmake --build "$build" -j "$jobs" --target rvbox rvbox-riscv64 rvbox-aot >&2
}

# Reads what `rvbox --stats` printed, and prints the percentage of the run spent in the interpreter.
interpreted_percent() {
    sed -n 's/^interpreter share: \(.*\) %$/\1/p'
}

# Whether the file $1, with what `rvbox --stats` printed, shows a run that stayed in optimised code.
stayed_optimised() {
    [[ $(<"$1") == *'interpreter time: 0.000000 s'*$'baseline instructions: 0\n'* ]]
}

# Prints a short hash of standard input, for naming a cache entry after its inputs.
digest() {
    sha256sum | cut -c1-12
}

# cached NAME COMMAND...: prints the path of the cache folder NAME. If it is missing, COMMAND first runs in an
# empty folder, which gets that name only if COMMAND succeeds. Concurrent callers wait for the first.
# Never call it as a condition: that turns off `set -e`, on which a shell function as COMMAND relies.
cached() (
    set -e
    entry=$ci_cache/$1
    shift
    if [ ! -d "$entry" ]; then
        mkdir -p "${entry%/*}"
        exec {lock}>"$entry.lock"
        flock "$lock"
    fi
    if [ ! -d "$entry" ]; then
        rm -rf "$entry.partial"
        mkdir "$entry.partial"
        cd "$entry.partial"
        "$@" >&2
        mv "$entry.partial" "$entry"
    fi
    echo "$entry"
)

# wrap_program TREE NAME: writes the script ./NAME, which runs that program of `ci/debian-fetch trixie` with the
# tree's own libraries.
wrap_program() {
    local libraries
    libraries=$1/usr/lib/$(gcc -print-multiarch)
    printf '#!/usr/bin/env bash\nexec %q --library-path %q %q "$@"\n' "$libraries"/ld-linux*.so.? "$libraries" "$1/usr/bin/$2" >"$2"
    chmod +x "$2"
}

# How tests start rvbox. To test another host, set RVBOX_TARGET to its name (aarch64) and RVBOX_RUNTIME to
# the command that starts its rvbox (qemu-aarch64 -L /usr/aarch64-linux-gnu build-aarch64/bin/rvbox).
rvbox_runtime=("$build/bin/rvbox")
[ -z "${RVBOX_RUNTIME-}" ] || read -ra rvbox_runtime <<<"$RVBOX_RUNTIME"

rvbox_compile() {
    "$build/bin/rvbox" compile ${RVBOX_TARGET:+--target "$RVBOX_TARGET"} "$@"
}

# Sets $scratch to a folder that goes when the script ends.
make_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
}

# load_guest MODE GUEST [COMPILE-OPTION...]: readies a guest, so that "${launch[@]}" [OPTION...] "$guest"
# [ARGUMENT...] runs it. MODE is translated, precise, baseline or interpreted. Translation goes through an artifact in
# $scratch, so that all of the native code is there from the first instruction.
load_guest() {
    local options=("${@:3}")
    case $1 in
    interpreted) launch=("${rvbox_runtime[@]}" run --interpret "${options[@]}") guest=$2 ;;
    baseline) launch=("${rvbox_runtime[@]}" run --tier baseline "${options[@]}") guest=$2 ;;
    precise) options+=(--precise) ;&
    translated)
        launch=("${rvbox_runtime[@]}" exec --wait) guest=$scratch/guest.rvbox
        rvbox_compile -j "$jobs" "${options[@]}" "$2" -o "$guest"
        ;;
    *) die "no mode is named '$1'" ;;
    esac
}
