# shellcheck shell=bash
# What ci/mutants and ci/kernel-mutants share. Source it with the script's own arguments, after ci/lib.sh.
# shellcheck disable=SC2154  # ci/lib.sh sets $root and $scratch.

case ${1-} in -h | --help) usage 0 ;; esac
pattern=${1:-.} caught=0 missed=0

# copy_tree [CMAKE-OPTION...]: copies the sources to $scratch, and configures a build there.
copy_tree() {
    make_scratch
    export TMPDIR=$scratch
    (cd "$root" && git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$scratch")
    cmake -G Ninja -S "$scratch" -B "$scratch/build" -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-w "$@" >/dev/null
}

build_copy() {
    cmake --build "$scratch/build" -j "$jobs" --target "$@" >"$scratch/log" || die "$(cat "$scratch/log")"
}

# try_mutant NAME FILE OLD NEW CHECK...: replaces the first OLD in the copy of FILE, and runs CHECK. If the mutant
# is caught, that succeeds and sets $how.
try_mutant() {
    [[ $1 =~ $pattern ]] || return 0
    local original
    original=$(<"$root/$2")
    [[ $original == *"$3"* ]] || die "$1: $2 no longer holds '$3'"
    echo "${original/"$3"/"$4"}" >"$scratch/$2"
    if "${@:5}"; then
        caught=$((caught + 1))
        echo "caught $how: $1"
    else
        missed=$((missed + 1))
        echo "MISSED: $1"
    fi
    cp "$root/$2" "$scratch/$2"
}

finish_mutants() {
    echo "mutants: $caught caught, $missed missed"
    ((caught > 0 && missed == 0))
}
