/* Passes arguments as the RISC-V calling convention says. */
#pragma once

#include "embed/instance.h"

/* The guest's copies of a call's buffers. */
struct buffers {
    uint32_t count;
    struct guest_buffer {
        uint64_t address, length;
        void *back;      /* where it is copied to afterwards, or NULL */
        uint64_t mapped; /* the length of its own mapping, or 0 if it is on the stack */
    } items[RVBOX_MAX_ARGS];
};

/* Fills the argument registers and lowers sp. Call arguments_finish() afterwards, even if this fails. */
rvbox_status arguments_pass(rvbox_instance *instance, rvbox_cpu *cpu, const rvbox_value *args, size_t count,
                            struct buffers *buffers);

/* Frees the copies, having copied them back if the call's `status` is RVBOX_OK. Returns the final status. */
rvbox_status arguments_finish(rvbox_instance *instance, const struct buffers *buffers, rvbox_status status);

static inline rvbox_kind value_kind(rvbox_value value) { return (uint8_t)value.kind_and_length; }

/* A number as a floating-point register holds it. */
static inline uint64_t value_boxed(rvbox_value value)
{
    return value_kind(value) == RVBOX_FLOAT ? value.bits | ~(uint64_t)UINT32_MAX : value.bits;
}
