# shellcheck shell=bash
# Shared by the scripts of ci/. Source it; it sets $root, $build and $ci_cache.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=${RVBOX_BUILD_DIR:-$root/build}
ci_cache=${XDG_CACHE_HOME:-$HOME/.cache}/rvbox-ci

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
