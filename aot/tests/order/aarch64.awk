# Arm's locally-ordered-before, with model.awk, for code that rvbox emits: x0 to x5 hold a0 to a5, and x28 points
# to the context. `alone_offset` is that of its is_alone, and `alone` the value there.
#
# A slot of the frame or the context counts as a register, since a dependency passes through a store and a load
# of it.

function begin_path() {
    jump("f00000000")
    place["x0"] = X; place["x1"] = Y; place["x2"] = Z
    depends["x5"] = access("R", V, 1)
    IS_ALONE = -1 # as a place, it marks a register that holds is_alone
    place["x28+" alone_offset] = IS_ALONE
}

# The name of the whole register: x3 for w3, and v3 for d3 or v3.8b.
function whole(word) {
    sub(/^\[/, "", word)
    if (!match(word, /^[wxbhsdqv][0-9]+/)) return word ~ /^sp/ ? "sp" : "none"
    return (word ~ /^[wx]/ ? "x" : "v") substr(word, 2, RLENGTH - 1)
}

# Sets `sources`, `pointer` and `immediate` from the operands `first` to `last`.
function read_operands(first, last,    i) {
    sources = ""
    pointer = immediate = 0
    for (i = first; i <= last; i++) {
        sources = sources depends[whole(operand[i])]
        if (place[whole(operand[i])]) pointer = place[whole(operand[i])]
        if (operand[i] ~ /^#/ && operand[i - 1] !~ /^(ls[lr]|asr|[su]xt.)$/) immediate = substr(operand[i], 2) + 0
    }
}

function size_of(op, register) {
    if (op ~ /b$/) return 1
    if (op ~ /h$/) return 2
    return op ~ /sw$/ || register ~ /^[ws]/ ? 4 : register ~ /^q/ ? 16 : 8
}

function move_slots(op, base, registers,    i, slot, register) {
    for (i = 1; i <= registers; i++) {
        slot = base "+" immediate + (i - 1) * size_of(op, operand[i])
        register = whole(operand[i])
        if (op ~ /^ld/) assign(register, depends[slot], place[slot])
        else assign(slot, depends[register], place[register])
    }
}

# An atomic instruction is a read and then a write. One that discards its result is refused, since neither
# acquiring nor `dmb ishld` orders that read.
function atomic(op, size,    result, acquires, releases, read, write) {
    result = whole(operand[op ~ /^cas/ ? 1 : 2])
    if (result == "none") die("an atomic with no result: " code[pc - 1])
    sub(/^(cas|swp|ld(add|clr|eor|set|[su]max|[su]min))/, "", op)
    acquires = op ~ /^a/
    releases = op ~ /l/
    read = access("R", pointer, size, sources, "", acquires)
    write = access("W", pointer, size, sources, depends[whole(operand[1])] depends[whole(operand[2])], 0, releases)
    if (acquires && releases) precede_all(write)
    assign(result, read)
}

function step_memory(op, count,    first, base, size) {
    for (first = 1; operand[first] !~ /^\[/; first++) continue
    base = whole(operand[first])
    read_operands(first, count)
    size = size_of(op, operand[first - 1])
    if (base == "sp" || base == "x28") {
        move_slots(op, base, first - 1)
    } else if (op == "ld1" && operand[2] ~ /\.s$/) {
        assign(whole(operand[2]), access("R", pointer, 4, sources)) # a float, into its box
    } else if (op ~ /^ld(u?r|ar|a?xr)s?[bhw]?$/) {
        assign(whole(operand[1]), access("R", pointer + immediate, size, sources, "", op ~ /^lda/))
    } else if (op ~ /^st(u?r|lr|l?xr)[bh]?$/) {
        access("W", pointer + immediate, size, sources, depends[whole(operand[first - 1])], 0, op ~ /^stl/)
        if (op ~ /xr/) assign(whole(operand[1]), "") # the status carries no dependency
    } else if (op ~ /^(cas|swp|ld(add|clr|eor|set|[su]max|[su]min))a?l?$/) {
        atomic(op, size)
    } else {
        die("unknown access: " code[pc - 1])
    }
}

function step(op, count,    result, i) {
    result = whole(operand[1])
    if (code[pc - 1] ~ / \[/) {
        step_memory(op, count)
    } else if (op == "dmb") {
        fence(operand[1] ~ /ld$/ ? "R" : operand[1] ~ /st$/ ? "W" : "RW", operand[1] ~ /st$/ ? "W" : "RW")
    } else if (op ~ /^[ct]bn?z$/ && place[result] == IS_ALONE) {
        if ((op ~ /nz/) == alone) jump(operand[count])
    } else if (op ~ /^[ct]bn?z$|^b\./) {
        branch(depends[op ~ /^b/ ? "flags" : result], operand[count])
    } else if (op == "b") {
        jump(operand[1])
    } else if (op == "ret") {
        access("W", V, 1, "", depends["x4"])
        end_path()
    } else if (op == "br" || op == "brk") {
        end_path()
    } else if (op == "bl" || op == "blr") {
        # A helper is C, whose compiler keeps no dependency.
        for (i = 0; i <= 18; i++) assign("x" i, "")
        assign("flags", "")
    } else if (op ~ /^(cmp|cmn|tst|fcmpe?|f?ccm[pn])$/) {
        read_operands(1, count)
        assign("flags", op ~ /ccm/ ? toupper(sources depends["flags"]) : sources)
    } else if (op ~ /^(f?csel|csinc|csinv|csneg|csetm?|cinc|cinv|cneg)$/) {
        i = count == 4 && choose() ? 3 : 2
        read_operands(i, i)
        assign(result, sources toupper(depends["flags"]), pointer)
    } else if (op ~ /^(movk|bfi|bfxil|bsl|bit|bif)$/ || operand[1] ~ /\]$/) {
        read_operands(1, count)
        assign(result, sources, pointer)
    } else if (count) {
        read_operands(2, count)
        assign(result, sources, pointer + (pointer && op == "add" ? immediate : 0))
        if (op ~ /^(add|sub|neg|and|bic)s$/) assign("flags", sources)
    }
    assign("none", "")
}
