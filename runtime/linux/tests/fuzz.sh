#!/usr/bin/env bash
# A guest makes random calls, and must neither open a marked file outside its grants nor change what is read-only.
#   fuzz.sh [FIRST-SEED [ROUNDS]]
. "$(dirname "$0")/../../../ci/guest/check.sh"

first=${1:-1} outer=$scratch/outer
listing() { find "$outer"/{secret,ro,rw/inner/ro} -printf '%p %m %n %s %T@ %C@\n' && ls "$outer"; }

for ((seed = first; seed < first + ${2:-4}; seed++)); do
    mkdir -p "$outer"/{rw/inner/ro,ro}
    echo marker | tee "$outer"/{secret,rw/file,ro/file} >"$outer/rw/inner/ro/file"
    touch -d @1 "$outer/secret" "$outer"
    before=$(listing)
    # shellcheck disable=SC2094  # The guest only reads it.
    "${rvbox_runtime[@]}" run --interpret --timeout 100 --dir "$outer/rw:/rw" --dir "$outer/ro:/ro:ro" \
        --dir "$outer/rw/inner/ro:/rw/inner/ro:ro" "$build/runtime/linux/tests/linux-cases.elf" \
        random_calls "$outer/secret" $seed 10000 <"$outer/ro/file" || fail "seed $seed"
    [ "$(listing)" = "$before" ] || fail "seed $seed changed: $(diff <(echo "$before") <(listing))"
    rm -rf "$outer"
done
finish
