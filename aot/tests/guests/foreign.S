/* A guest to refuse, built for another register width or with vectors. */
.globl _start
_start:
#ifdef __riscv_vector
    vsetvli a0, a1, e8, m1, ta, ma
#endif
    ebreak
