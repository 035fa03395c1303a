/* A random program: an ELF file of independent CASES, each of which is entered with random registers and
 * memory and ends in an ecall or a trap.
 *
 * A program is a tree of NODES: cases, loops, calls, instructions and so on. Each node is generated from a
 * seed of its own, so leaving one out changes no other. That is how a failure is shrunk. */
#pragma once

#include "random.h"
#include "state.h"

#include <stddef.h>

enum { CASES = 48, MAX_NODES = 1 << 14 };

/* The last ecall of a case has this word after it; any other ecall is served, and the case goes on. */
enum { END_MARK = 0 };

/* What holds for a whole program, and so may decide how it is translated. */
struct flavour {
    bool ordinary; /* keeps to addresses and instructions on which qemu-riscv64 7.2 must agree */
    bool precise;
    bool reads_flags, sets_rounding, changes_gp_and_tp;
    uint64_t bias; /* if not 0, the program is position-independent and is loaded this much higher */
    uint64_t memory_size;
};

struct node_list {
    int count;
    uint64_t seeds[MAX_NODES];
};

struct test_case {
    uint64_t seed;
    uint32_t start, end; /* of its code, functions included */
    uint32_t last_ecall;
    bool has_lr;
    int data_register;     /* points at least 2 KiB inside the data, 8-byte aligned */
    int float_bits;        /* the precision of most of its floating point */
    int instructions;      /* as generated */
    int sure_instructions; /* a lower bound on what a run to the end executes */
};

struct program {
    uint64_t seed;
    struct flavour flavour;
    struct image image;
    uint32_t entry, code_size;
    int case_count;
    struct test_case cases[CASES];
    struct node_list nodes; /* each before those inside it */
};

void program_generate(struct program *program, uint64_t seed, const struct node_list *left_out);

/* Fills the registers and memory for one run of a case. */
void program_input(const struct program *program, const struct test_case *test, int run, struct state *out);

bool program_write_elf(const struct program *program, const char *path);
void program_print_case(const struct program *program, const struct test_case *test);

/* A value for a register or a word of memory, more often than not an edge case of some type. */
uint64_t random_integer(struct random *random);
uint64_t random_float(struct random *random, int bits);
