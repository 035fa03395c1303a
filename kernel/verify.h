/* The checks that the kernel makes of its machine before it trusts it. Each halts if it fails. */
#pragma once

void verify_hart(void);

/* Audits the live tables of the kernel half, and prints the result. */
void verify_kernel_half(void);
