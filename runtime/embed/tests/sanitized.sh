# shellcheck shell=bash disable=SC2034  # The scripts that source it read the variables.
# Builds of the library and its tests under sanitizers, in folders inside the main build. They use its guests.
. "$(dirname "${BASH_SOURCE[0]}")/../../../ci/lib.sh"

guests=$build/runtime/embed/tests
export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=die_after_fork=0

# build_sanitized address|thread TARGET...: sets $programs to the folder of the results.
build_sanitized() {
    local folder=$build/sanitize-$1 options=(-DCMAKE_C_FLAGS="-O1 -gline-tables-only -fsanitize=thread")
    [ "$1" = thread ] || options=(-DRVBOX_FUZZ=ON -DRVBOX_CHECKED=ON
        -DCMAKE_C_FLAGS="-O1 -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all")
    programs=$folder/bin
    mkdir -p "$folder"
    (
        flock 9
        [ -e "$folder/build.ninja" ] || cmake -G Ninja -S "$root" -B "$folder" -DCMAKE_C_COMPILER=clang-22 \
            -DCMAKE_BUILD_TYPE=None -DRVBOX_COMPILER=OFF -DRVBOX_KERNEL=OFF "${options[@]}"
        cmake --build "$folder" -j "$jobs" --target "${@:2}"
    ) 9>"$folder.lock" >&2
}
