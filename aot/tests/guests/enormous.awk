# Writes a program that is one enormous function of `count` parts, in the given `shape`. It prints a checksum.
function mix(k) { print "addi s1, s1, " k % 2000 "\nslli t2, s1, " k % 13 + 1 "\nxor s1, s1, t2" }

BEGIN {
    print ".option norelax\n.globl _start\n_start: li s0, 0\nli s1, 1\nli s2, " (shape == "switch" ? count : 3)
    print "again:"
    if (shape == "switch") print "lla t0, table\nslli t1, s0, 2\nadd t1, t1, t0\nlw t1, 0(t1)\nadd t1, t1, t0\njr t1"
    for (k = 0; k < count; k++) {
        print ".L" k ":"
        mix(k)
        if (shape == "switch") print "jump next, t1"
        if (shape == "calls") print "mv a0, s1\ncall scramble\nadd s1, s1, a0"
        if (shape == "floats") print "fcvt.d.w ft0, s1\nfadd.d fs0, fs0, ft0\nfmv.x.d t2, fs0\nadd s1, s1, t2"
    }
    print "next: addi s0, s0, 1\nbgeu s0, s2, 1f\njump again, t1"
    print "1: sd s1, -8(sp)\nli a0, 1\naddi a1, sp, -8\nli a2, 8\nli a7, 64\necall\nli a0, 0\nli a7, 93\necall"
    print "scramble: li t3, 2\n1: slli t2, a0, 7\nxor a0, a0, t2\naddi t3, t3, -1\nbnez t3, 1b\nret"
    print ".section .rodata\ntable:"
    for (k = 0; shape == "switch" && k < count; k++) print ".word .L" k " - table"
}
