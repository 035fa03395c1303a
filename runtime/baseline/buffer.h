/* The memory of the baseline compiler. One lock guards all buffers; running code reads links without it.
 *
 *     [routines][heads][links ->   ][targets][pages ->      <- accesses][code ->      ]
 *
 * Code is only ever appended, and jumps only to older code or through links. So nothing patches code that may
 * be running, and a forked child can go on sharing what its parent has compiled. */
#pragma once

#include "core/baseline.h"

enum { PAGE_HALVES = RVBOX_PAGE_SIZE / 2 };

/* Code may jump straight to another page of the same group if neither is mutable. */
enum { GROUP_SIZE = 64 << 10 };

/* A label is an offset in the code, or one of these. */
enum { NOT_COMPILED, NO_LABEL };

struct page {
    uint64_t address;
    struct page *next_in_chain, *next_open;
    uint32_t links;
    bool is_open;     /* otherwise it has been forgotten */
    bool is_mutable;  /* can change without a mapping call */
    bool has_entries; /* of optimised code */
    uint32_t labels[PAGE_HALVES];
    uint16_t *compiled; /* of a mutable page: the halfwords, as they were compiled */
};

/* Where the code of an instruction that may fault starts. */
struct access {
    uint64_t pc;
    uint32_t offset;
    uint32_t placement; /* an offset from the first link */
};

struct baseline {
    atomic_uint references;
    bool is_spoilt; /* so it counts as full */
    struct link *links;
    const struct placement *standard; /* a copy */
    struct link *free_link;
    uint8_t *targets; /* the verifier's `region_targets` */
    uint8_t *free;
    struct access *_Atomic accesses; /* descending, up to the code */
    uint8_t *code, *writable;        /* two views of the same bytes */
    uint32_t used, capacity;
    unsigned forks;       /* that had made this process when it mapped `writable` */
    struct page *open[2]; /* by is_mutable */
    struct page *chains[1024];
};

/* A region needs no more than this, of code and of tables, and of links. */
enum { REGION_ROOM = 1 << 20, REGION_LINKS = 1 << 13 };

/* The link for `pc`. A new one leads to the hart's target cache. */
struct link *buffer_link(struct baseline *baseline, uint64_t pc);

/* Gives zeroes. */
void *buffer_allocate(struct baseline *baseline, size_t size);

/* NULL unless the guest may execute it. */
struct page *buffer_page(struct baseline *baseline, const rvbox_sandbox *box, uint64_t address);
