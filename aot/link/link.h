/* The steps from functions to a unit. */
#pragma once

#include "aot/lower/module.h"

/* A run of functions that is compiled, and cached, as one object. */
struct partition {
    struct function *functions;
    size_t count;
    uint64_t size; /* in instructions */
    struct buffer output;
    struct osr_entry *osr_entries;
};

/* The boundaries depend on the functions' instructions alone, so an edit moves only those near it. */
struct partition *partitions_draw(struct function *functions, bool as_one);

/* Fills in the output, with its symbols and lines bound, and the entries. A function that cannot be compiled
 * gets a `failure` instead. */
rvbox_status partition_compile(const struct job *job, LLVMTargetMachineRef *machine,
                               struct partition *partition);

/* Where the unit's header is in the linked image. */
enum { LINK_BASE = 0x10000, LINK_HEADER_ROOM = 128 };

#define CODE_END_NAME "rvbox.code_end"

/* Has lld link the partitions' objects. Gives an ELF file whose .text is the unit's
 * header and code. */
rvbox_status link_partitions(const struct job *job, struct partition *partitions, struct buffer *out);

/* Makes a unit of that file. */
rvbox_status unit_write(const struct job *job, const struct partition *partitions, struct buffer linked,
                        struct buffer *out);
