#!/usr/bin/env bash
# Runs the cases of guests/, under each kind of grant, and checks how guests end.
#   static.sh MODE
. "$(dirname "$0")/../../../ci/guest/check.sh"

mode=$1
for entry in linux-entry.elf linux-entry-pie.elf; do
    load_guest "$mode" "$PWD/$entry"
    expect "$entry" 0 -- "${launch[@]}" "$guest" one two
    expect "$entry, with another count of words" 0 -- "${launch[@]}" "$guest" one
done
load_guest "$mode" "$PWD/linux-cases.elf"

hangs=(spinning sleeping in_futex reading stopped in_second_thread)
skipped=()
if [ "${RVBOX_RUNTIME-}" ]; then
    # An emulated host turns vfork into fork, cannot start rvbox again, and keeps a record of each reserved page.
    skipped=(vfork_shares_memory_but_not_descriptors spawn_reports_a_missing_program exec_keeps_what_linux_keeps
        script_gets_its_interpreters_arguments fexecve_runs_a_descriptor exec_races_with_a_close
        huge_reservation_commits_nothing owner_executes vfork_child_has_limits_of_its_own
        prlimit_binds_a_child_across_exec executed_program_survives_truncation
        ignored_signals_stay_ignored_during_exec exec_keeps_pending_fault_signals
        exec_without_arguments_gets_an_empty_one delivery_needs_no_address_space
        relatives_see_the_guest host_programs_get_the_guests_limits mappings_have_offsets_and_paths)
else
    hangs+=(after_exec)
    expect "a failed close" 0 -- ./failing-close "${launch[@]}" "$guest" close_reports_lost_writes
    cp "$guest" "$scratch/running"
    mkfifo "$scratch/ready"
    # shellcheck disable=SC2094  # It is a pipe.
    { read -r <"$scratch/ready" && : >"$scratch/running"; } |
        "${launch[@]}" "$scratch/running" exec_after_input >"$scratch/ready" || fail "a guest whose file is truncated"
fi

# group NAME OPTION...: runs a group of cases in a fresh working directory.
group() {
    cd "$(mktemp -d -p "$scratch" 'with space.XXXX')"
    expect "$*" 0 -- "${launch[@]}" --timeout 300 --env "SKIP=${skipped[*]}" "${@:2}" "$guest" "$1"
    tail -n 1 "$scratch/out"
}

echo secret >"$scratch/secret"
for name in memory robust signals threads; do group $name; done
group files --dir .
group files --host
group proc --dir .
group proc --host
for name in memory signals files children; do group $name --dir . --page-size 64k; done
group children --dir .:/work
group children --host
group robust --host
group host --host 9<"$scratch/secret"

# Ways out of a grant. Nothing outside the writable folder may change, and the other process must live.
outer=$scratch/outer
mkdir -p "$outer"/{rw/inner/ro,ro}
cp -L /bin/true "$outer/ro/host-program"
echo writable >"$outer/rw/file"
echo secret >"$outer/secret"
echo fixed | tee "$outer/ro/file" >"$outer/rw/inner/ro/file"
listing() { find "$outer"/{secret,ro,rw/inner} "$guest" -printf '%p %m %n %s %T@ %C@\n' && ls "$outer"; }
before=$(listing)
set -m
sleep 200 &
other=$!
set +m
# shellcheck disable=SC2094  # The guest only reads it.
"${launch[@]}" --timeout 100 --dir "$outer/rw:/rw" --dir "$outer/ro:/ro:ro" --dir "$outer/rw/inner/ro:/rw/inner/ro:ro" \
    "$guest" grants "$outer/secret" $other "$outer/rw" <"$outer/ro/file" 9<"$outer/secret" || fail grants
[ "$(listing)" = "$before" ] || fail "files outside the grant have changed: $(diff <(echo "$before") <(listing))"
kill -INT $other
wait $other 2>/dev/null || [ $? = 130 ] || fail "the guest has signalled another process"
expect "a grant of /proc" 125 'other processes' -- "${launch[@]}" --dir /proc:/p:ro "$guest" exit_257
expect "/proc below a grant" 1 'errno 2\b' -- "${launch[@]}" --dir /:/host:ro "$guest" read_argument /host/proc/self/maps

# output_is WANTED OPTION... GUEST ARGUMENT...
output_is() {
    expect "$*" 0 -- "${launch[@]}" "${@:2}"
    [ "$(cat "$scratch/out")" = "$1" ] || fail "${*:2}: printed $(cat "$scratch/out"), not $1"
}
cd "$outer/rw/inner"
output_is / "$guest" print_environment
output_is '/data/inner A=b' --dir "$outer/rw:/data" --env A=b "$guest" print_environment

expect "exit(257)" 1 -- "${launch[@]}" "$guest" exit_257
expect "abort()" 134 -- "${launch[@]}" "$guest" call_abort
expect "a null store" 139 'store fault' store_to_null -- "${launch[@]}" "$guest" store_to_null
expect "a trap with no standard error" 139 'store fault' -- "${launch[@]}" "$guest" trap_after_closing_stderr
expect "a closed pipe" 141 -- "${launch[@]}" "$guest" write_to_closed_pipe
expect "a refused path" 1 'outer/secret.*--dir' -- "${launch[@]}" "$guest" open_argument "$outer/secret"
expect "a hint goes to the user" 1 'outer/secret.*--dir' -- \
    "${launch[@]}" "$guest" open_argument_with_own_stderr "$outer/secret"
expect "a read-only path" 1 'ro/file.*:ro' -- "${launch[@]}" --dir "$outer/ro:/ro:ro" "$guest" open_argument /ro/file
expect "no address space" 1 --memory -- "${launch[@]}" "$guest" exhaust_memory
expect "--strace" 1 'openat\(AT_FDCWD, "/a\\x1bb", 0x2, 0\) = -1 ENOENT' -- \
    "${launch[@]}" --strace "$guest" open_argument $'/a\eb'
if [ "$mode" = translated ]; then
    expect "a handler that edits its context" 139 --precise -- "${launch[@]}" "$guest" edit_context
else
    expect "a handler that edits its context" 0 -- "${launch[@]}" "$guest" edit_context
fi

for how in "${hangs[@]}"; do
    expect "hang_$how" 124 -- timeout -s KILL 60 "${launch[@]}" --timeout 0.1 "$guest" "hang_$how"
done
holder=(--dir "$outer/rw:/rw" "$guest" hang_with_mutex /rw/mutex)
expect "a mutex's owner times out" 124 -- "${launch[@]}" --timeout 2 "${holder[@]}"
expect "its next owner" 3 -- "${launch[@]}" --timeout 30 "${holder[@]}"
"${launch[@]}" --timeout 1 "$guest" hang_in_child | timeout 60 cat || fail "a child outlives the deadline"
finish
