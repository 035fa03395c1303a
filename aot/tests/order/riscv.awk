# RVWMO's preserved program order, with model.awk. An AMO is one access that both reads and writes.

function begin_path() {
    place["a0"] = X; place["a1"] = Y; place["a2"] = Z
    depends["a5"] = access("R", V, 1)
}

function step(op, count,    size, base, where, data, this, i, set) {
    size = op ~ /^[ls]b/ ? 1 : op ~ /^[ls]h/ ? 2 : op ~ /^f?[ls]w|\.w/ ? 4 : 8
    base = operand[count]
    if (op ~ /^f?l[bhwd]u?$/) {
        assign(operand[1], access("R", place[base] + operand[2], size, depends[base]))
    } else if (op ~ /^f?s[bhwd]$/) {
        access("W", place[base] + operand[2], size, depends[base], depends[operand[1]])
    } else if (op ~ /^(lr|sc|amo[a-z]*)\./) {
        data = count == 3 ? depends[operand[2]] : ""
        assign(operand[1], access(op ~ /^lr/ ? "R" : op ~ /^sc/ ? "W" : "RW", place[base], size, depends[base],
                                  data, op ~ /aq/, op ~ /rl$/))
    } else if (op == "fence") {
        fence(toupper(operand[1]), toupper(operand[2]))
    } else if (op == "fence.tso") {
        fence("R", "RW")
        fence("W", "W")
    } else if (op ~ /^b(eq|ne|lt|ge)/) {
        branch(depends[operand[1]] depends[operand[2]], operand[count])
    } else if (op == "j") {
        jump(operand[1])
    } else if (op == "ret") {
        access("W", V, 1, "", depends["a4"])
        end_path()
    } else if (op == "frflags") {
        assign(operand[1], depends["fflags"])
    } else {
        # Dependencies are syntactic: a result depends on each source register, whatever its value.
        for (i = 2; i <= count; i++) {
            set = set depends[operand[i]]
            if (place[operand[i]]) where = place[operand[i]]
        }
        assign(operand[1], set, where)
        if (op ~ /^f(add|sub|mul|div|sqrt)/) assign("fflags", depends["fflags"] set)
    }
    assign("zero", "")
}
