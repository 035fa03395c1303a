# Reads the results of ci/bench and derives what both the table and the chart show. A line is:
#   set  program  runner  seconds  peak-KiB  compile-seconds  artifact-bytes  interpreted-percent
# with "-" for what does not apply, and "wrong" as the seconds of a run that failed its check.

BEGIN { FS = "\t" }

{
    if (!($2 in set)) programs[++program_count] = $2
    if ($3 != "native" && !($3 in is_runner)) { runners[++runner_count] = $3; is_runner[$3] }
    set[$2] = $1
    seconds[$2, $3] = $4; peak_kib[$2, $3] = $5; compile[$2, $3] = $6
    artifact_bytes[$2, $3] = $7; interpreted[$2, $3] = $8
}

# Run time over native, or 0 if there is none.
function ratio(program, runner) {
    return seconds[program, "native"] + 0 ? seconds[program, runner] / seconds[program, "native"] : 0
}

function count(sets,    p, n) {
    for (p in set) n += set[p] ~ sets
    return n + 0
}

# Over the programs whose set matches; 0 unless the runner has a result for each of them.
function geomean(sets, runner,    p, sum) {
    for (p in set) {
        if (set[p] !~ sets) continue
        if (!ratio(p, runner)) return 0
        sum += log(ratio(p, runner))
    }
    return count(sets) ? exp(sum / count(sets)) : 0
}
