/* A guest to refuse, built for another register width. */
.globl _start
_start:
    ebreak
