# What RISC-V's and Arm's memory models have in common. Reads the assembly of one thread, and prints each order
# between two bytes' accesses that holds on every path that has both: "Rx<Wy+1" says that no other thread sees
# the write to byte 1 of y before the read of byte 0 of x is done.
#
# riscv.awk or aarch64.awk supplies begin_path(), and step(op, count), which runs an instruction on operand[].
#
# An access is a letter, and a set of accesses is a string.
#   depends[register]   the accesses that its value depends on; a capital is one of Arm's pick dependencies,
#                       which orders only writes
#   place[register]     where it points, if it comes from a thread's argument: 100 for x, 200 for y, 300 for z,
#                       plus an offset. The caller reads v before the thread, and writes it afterwards.

BEGIN { X = 100; Y = 200; Z = 300; V = 400 }

function die(why) {
    print FILENAME ": " why >"/dev/stderr"
    exit 1
}

function union(set, more,    i) {
    for (i = 1; i <= length(more); i++)
        if (!index(set, substr(more, i, 1))) set = set substr(more, i, 1)
    return set
}

function without_picks(set) {
    gsub(/[A-Z]/, "", set)
    return set
}

# Orders the accesses of a set, and all that precede them, before `later`.
function order(set, later,    i) {
    for (i = 1; i <= length(set); i++)
        before[later] = union(before[later], substr(set, i, 1) before[substr(set, i, 1)])
}

# `kinds` is R, W or both; `address` and `data` are what those depend on. Returns the new access.
function access(kinds, where, size, address, data, acquires, releases,    this, byte) {
    if (!where) die("an access to no known place: " code[pc - 1])
    this = substr("abcdefghijklmnopqrstuvwxyz", ++accesses, 1)
    order(without_picks(address) (releases ? all["R"] all["W"] : "") (acquires ? releasing : ""), this)
    if (kinds ~ /R/) order(fenced["R"], this)
    if (kinds ~ /W/) order(fenced["W"] tolower(address data control addressing), this)

    for (byte = where; byte < where + size; byte++) {
        if (kinds ~ /R/) {
            order(forwarded[byte], this)
            # A translation of sc reads and writes its word more than once. The first read and last write count.
            if (!(name("R", byte) in named)) named[name("R", byte)] = this
        }
        if (kinds ~ /W/) {
            order(touching[byte], this)
            forwarded[byte] = without_picks(address data)
            named[name("W", byte)] = this
        }
        touching[byte] = touching[byte] this
    }

    if (kinds ~ /R/) all["R"] = all["R"] this
    if (kinds ~ /W/) all["W"] = all["W"] this
    if (acquires) precede_all(this)
    if (releases) releasing = releasing this
    addressing = union(addressing, address)
    return this
}

function name(kind, byte) { return kind substr("xyzv", int(byte / 100), 1) (byte % 100 ? "+" byte % 100 : "") }

function precede_all(set) {
    fenced["R"] = union(fenced["R"], set)
    fenced["W"] = union(fenced["W"], set)
}

function fence(earlier, later,    set) {
    set = (earlier ~ /R/ ? all["R"] : "") (earlier ~ /W/ ? all["W"] : "")
    if (later ~ /R/) fenced["R"] = union(fenced["R"], set)
    if (later ~ /W/) fenced["W"] = union(fenced["W"], set)
}

function assign(register, set, where) {
    depends[register] = union("", set)
    place[register] = where
}

# ---- Paths ----

# A path is a string of choices. Each run repeats those of `path`, and makes further ones 0.
function choose() {
    if (++choices > length(path)) path = path "0"
    return substr(path, choices, 1) == "1"
}

function jump(label) {
    if (!(label in labels)) die("no label " label)
    pc = labels[label]
}

function branch(condition, label) {
    control = union(control, condition)
    if (choose()) jump(label)
}

function end_path() { pc = lines }

function run_path(    words, count, op, visited, first, second) {
    delete depends; delete place; delete before; delete named
    delete all; delete fenced; delete forwarded; delete touching
    accesses = choices = pc = 0
    control = addressing = releasing = ""
    begin_path()
    while (pc < lines) {
        if (visited[pc]++) return # the only loops retry an atomic, and a failed try has no effect
        words = code[pc++]
        op = words
        sub(/ .*/, "", op)
        count = split(substr(words, length(op) + 2), operand, " ")
        step(op, count)
    }
    for (second in named) {
        # What precedes the write of an AMO need not precede its read: no other thread's write comes between them.
        if (second ~ /^R/ && index(all["W"], named[second])) continue
        for (first in named)
            if (index(before[named[second]], named[first])) ordered[first "<" second] = 1
            else unordered[first "<" second] = 1
    }
}

{ gsub(/[ \t,()]+/, " "); sub(/^ /, "") }
/^[^ ]*:/ { labels[substr($1, 1, length($1) - 1)] = lines + 0; sub(/^[^ ]* ?/, "") }
/^[a-z]/ { code[lines++] = $0 }

END {
    do run_path()
    while (sub(/01*$/, "1", path))
    for (pair in ordered)
        if (!(pair in unordered)) print pair
}
