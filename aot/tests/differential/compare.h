/* Runs a program on every machine and compares the results. */
#pragma once

#include "program.h"

struct settings {
    const char *rvbox;           /* the command, or NULL to leave translation out */
    const char *reference_guest; /* or NULL to leave qemu-riscv64 out */
    const char *folder;          /* for the ELF file */
    int runs;                    /* of each case */
};

struct totals {
    uint64_t generated, executed; /* instructions; `executed` is a lower bound */
    uint64_t runs, trapped, endless, all_native, under_qemu, safepoints;
};

enum verdict { AGREES, TRANSLATOR_FAILS, TRANSLATION_DIFFERS, BASELINE_DIFFERS, QEMU_DIFFERS };

struct outcome {
    enum verdict verdict;
    uint64_t case_seed; /* of the first case that differs */
};

/* With `explain`, prints the first difference and the code of its case. */
struct outcome compare_program(const struct program *program, const struct settings *settings, bool explain,
                               struct totals *totals);
