/* The layout planner: where a program's image, heap and stack go in a guest address space.
 *
 *     0 [null page] [image][heap] [guard][stack] [last page] size
 *
 * The first and last pages are never part of a plan. */
#pragma once

#include "abi/elf.h"

#define PLAN_MIN_SIZE (UINT64_C(1) << 16)
#define PLAN_MAX_SIZE (UINT64_C(1) << 40)
#define PLAN_DEFAULT_SIZE (UINT64_C(1) << 32)

enum { PLAN_MAX_RUNS = 2 * ELF_MAX_SEGMENTS };

enum plan_error {
    PLAN_OK,
    PLAN_ERR_SIZE,      /* the size is not a power of two within the limits */
    PLAN_ERR_PARAMS,    /* another parameter is misaligned or out of range */
    PLAN_ERR_NULL_PAGE, /* a segment touches the first page */
    PLAN_ERR_NO_ROOM,   /* see `needed_bytes` */
};

/* Pages with equal permissions. A page that several segments share has the union of theirs. */
struct plan_run {
    uint64_t start, end;
    uint32_t perms;
};

/* One ELF file, placed. Every address includes the bias. */
struct plan_image {
    uint64_t bias;       /* added to each of the file's addresses, modulo 2^64; 0 for ET_EXEC */
    uint64_t start, end; /* whole pages */
    uint64_t entry;
    uint64_t phdr; /* 0 if the program headers are not loaded */
    uint32_t run_count;
    struct plan_run runs[PLAN_MAX_RUNS]; /* sorted; pages between runs stay unmapped */
};

/* Zero selects the default of each field after `size`. */
struct plan_params {
    uint64_t page_size;  /* a power of two, at least 4096 */
    uint64_t size;       /* of the address space */
    uint64_t stack_size; /* rounded up to pages; default: 8 MiB or an eighth of the size, whichever is less */
    uint64_t stack_top;  /* default: the start of the last page */
    uint64_t guard_size; /* left unmapped under the stack, rounded up to pages; default: one page */
    uint64_t heap_end;   /* default, and upper limit: the start of the guard */
    uint64_t dyn_base; /* the lowest address for an ET_DYN image; default: 64 KiB, or one page up to 1 MiB */
};

struct plan {
    struct plan_image image;
    uint64_t heap_start, heap_end; /* whole pages; may be empty */
    uint64_t guard_start;          /* the guard ends at `stack_bottom` */
    uint64_t stack_bottom, stack_top;
    uint64_t needed_bytes; /* after PLAN_ERR_NO_ROOM: what the image, guard, stack and end pages take */
};

/* The guard of a Linux process. A large frame could step over a small one, and then reads as a stray access
 * or none. */
static inline uint64_t plan_process_guard(uint64_t size) { return size / 64 < 1 << 20 ? size / 64 : 1 << 20; }

enum plan_error plan_layout(const struct elf_program *elf, const struct plan_params *params,
                            struct plan *out);

/* Places one file alone, such as a dynamic linker. An ET_DYN image goes at the first address from `dyn_base`
 * that suits its segments' alignment. PLAN_ERR_NO_ROOM means that it would end past PLAN_MAX_SIZE. */
enum plan_error plan_place_image(const struct elf_program *elf, uint64_t page_size, uint64_t dyn_base,
                                 struct plan_image *out);

const char *plan_error_text(enum plan_error error);
