/* A table of routines, which makes the linker take them from glibc and libgcc. */
#include "routines.h"

#define AS_ADDRESS(name, ...) .word name;

.section .routines, "a"
LIBRARY_ROUTINES(AS_ADDRESS)
.word end_of_instructions

/* These keep the rest of glibc out. */
.globl __stack_chk_guard, __stack_chk_fail
.section .rodata
.balign 8
__stack_chk_guard: .quad 0
.text
__stack_chk_fail: ebreak
