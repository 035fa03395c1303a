/* A run of functions that is compiled, and cached, as one object. */
#pragma once

#include "aot/lower/module.h"

struct partition {
    struct function *functions;
    size_t count;
    uint64_t size; /* in instructions */
    struct buffer output;
    struct bindings bindings;
};

/* The boundaries depend on the functions' instructions alone, so an edit moves only those near it. */
struct partition *partitions_draw(struct function *functions, bool as_one);

/* Fills in the output and the bindings. A function that cannot be compiled gets a `failure` instead. */
rvbox_status partition_compile(const struct job *job, LLVMTargetMachineRef *machine,
                               struct partition *partition);
