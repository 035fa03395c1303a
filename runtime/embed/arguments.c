#include "embed/arguments.h"

#include "support/error.h"

#include <inttypes.h>

static rvbox_status place(rvbox_instance *instance, uint64_t *sp, struct guest_buffer *buffer)
{
    const struct setup *setup = instance->setup;
    if (*sp > setup->stack_bottom && *sp <= setup->stack_top &&
        buffer->length <= (*sp - setup->stack_bottom) / 2) {
        buffer->address = *sp = align_down(*sp - buffer->length, STACK_ALIGN);
        return RVBOX_OK;
    }
    if (!buffer->length) return RVBOX_OK;
    rvbox_mapping mapping = { 0, align_up(buffer->length, RVBOX_PAGE_SIZE), RVBOX_READ | RVBOX_WRITE };
    rvbox_status st = rvbox_map(instance->box, &mapping, RVBOX_ANYWHERE, -1, 0);
    if (st == RVBOX_ERR_RANGE)
        return rvbox_fail(RVBOX_ERR_LIMIT,
                          "a buffer of %" PRIu64 " bytes fits neither in half of the guest's stack nor in "
                          "its free memory; raise stack_size or set memory_limit",
                          buffer->length);
    buffer->address = mapping.address;
    if (!st) buffer->mapped = mapping.length;
    return st;
}

static rvbox_status pass_buffer(rvbox_instance *instance, uint64_t *sp, rvbox_value value,
                                struct guest_buffer *buffer)
{
    void *bytes = (void *)value.bits;
    *buffer = (struct guest_buffer){ .length = value.kind_and_length >> 8,
                                     .back = value_kind(value) == RVBOX_IN ? NULL : bytes };
    if (!bytes && buffer->length) return rvbox_fail(RVBOX_ERR_ARGUMENT, "a buffer has a length but no bytes");
    rvbox_status st = place(instance, sp, buffer);
    if (st || value_kind(value) != RVBOX_OUT)
        return st ?: rvbox_write(instance->box, buffer->address, bytes, buffer->length);
    rvbox_span span;
    if (!buffer->mapped &&
        !(st = rvbox_borrow(instance, buffer->address, buffer->length, RVBOX_WRITE, &span)))
        memset(span.bytes, 0, span.length);
    return st;
}

rvbox_status arguments_pass(rvbox_instance *instance, rvbox_cpu *cpu, const rvbox_value *args, size_t count,
                            struct buffers *buffers)
{
    uint64_t *sp = &cpu->x[RVBOX_SP], spilled[RVBOX_MAX_ARGS];
    size_t integers = 0, floats = instance->soft_float ? ARGUMENT_REGISTERS : 0, spills = 0;
    buffers->count = 0;
    if (count > RVBOX_MAX_ARGS)
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "a call takes at most %d arguments", RVBOX_MAX_ARGS);
    for (size_t k = 0; k < count; k++) {
        rvbox_kind kind = value_kind(args[k]);
        uint64_t bits = args[k].bits;
        if (kind > RVBOX_IN_OUT) return rvbox_fail(RVBOX_ERR_ARGUMENT, "argument %zu is of no known kind", k);
        if (kind >= RVBOX_IN) {
            struct guest_buffer *buffer = &buffers->items[buffers->count++];
            rvbox_status st = pass_buffer(instance, sp, args[k], buffer);
            if (st) return st;
            bits = buffer->address;
        }
        if ((kind == RVBOX_DOUBLE || kind == RVBOX_FLOAT) && floats < ARGUMENT_REGISTERS)
            cpu->f[RVBOX_A0 + floats++] = value_boxed(args[k]);
        else if (integers < ARGUMENT_REGISTERS)
            cpu->x[RVBOX_A0 + integers++] = bits;
        else
            spilled[spills++] = bits;
    }
    if (!spills) return RVBOX_OK;
    *sp -= align_up(spills * sizeof *spilled, STACK_ALIGN);
    return rvbox_write(instance->box, *sp, spilled, spills * sizeof *spilled);
}

rvbox_status arguments_finish(rvbox_instance *instance, const struct buffers *buffers, rvbox_status status)
{
    for (uint32_t k = 0; k < buffers->count; k++) {
        const struct guest_buffer *buffer = &buffers->items[k];
        if (!status && buffer->back)
            status = rvbox_read(instance->box, buffer->address, buffer->back, buffer->length);
        if (buffer->mapped) rvbox_unmap(instance->box, buffer->address, buffer->mapped);
    }
    return status;
}
