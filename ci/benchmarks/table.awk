# Prints the results as two Markdown tables. Needs results.awk.

function cell(value, format) { printf " %9s |", (value == "" || value == "-" ? "-" : sprintf(format, value)) }
function label(text) { printf "| %-22s |", text }
function rule(columns) { printf "\n|:%s|", substr(DASHES, 1, 23); while (columns--) printf "%s:|", substr(DASHES, 1, 10); print "" }

function geomean_row(title, sets,    r) {
    if (count(sets) < 2) return
    label("geomean, " count(sets) " " title); cell("-")
    for (r = 1; r <= runner_count; r++) cell(geomean(sets, runners[r]) ? geomean(sets, runners[r]) : "-", "%.2f")
    print ""
}

function speed_table(    p, r, program) {
    label("time over native"); cell("native s", "%s")
    for (r = 1; r <= runner_count; r++) cell(runners[r], "%s")
    rule(runner_count + 1)
    for (p = 1; p <= program_count; p++) {
        label(program = programs[p]); cell(seconds[program, "native"], "%.3f")
        for (r = 1; r <= runner_count; r++) {
            if (ratio(program, runners[r])) cell(ratio(program, runners[r]), "%.2f")
            else cell(seconds[program, runners[r]], "%s")
        }
        print ""
    }
    geomean_row("core", "core")
    geomean_row("set aside", "aside")
    if (count("wider|aside")) geomean_row("in all", "core|wider|aside")
}

function cost_table(    p, r, program) {
    label("costs"); cell("compile s", "%s"); cell("file KiB", "%s"); cell("interp. %", "%s"); cell("native MiB", "%s")
    for (r = 1; r <= runner_count; r++) cell(runners[r] " MiB", "%s")
    rule(runner_count + 4)
    for (p = 1; p <= program_count; p++) {
        label(program = programs[p]); cell(compile[program, "rvbox"], "%.1f")
        cell(artifact_bytes[program, "rvbox"] + 0 ? artifact_bytes[program, "rvbox"] / 1024 : "-", "%d")
        cell(interpreted[program, "rvbox"], "%.2f"); cell(peak_kib[program, "native"] / 1024, "%.1f")
        for (r = 1; r <= runner_count; r++)
            cell(ratio(program, runners[r]) ? peak_kib[program, runners[r]] / 1024 : "-", "%.1f")
        print ""
    }
}

END {
    DASHES = "-----------------------"
    speed_table()
    print ""
    cost_table()
}
