/* The host's checked access to an instance's memory. */
#include "core/pages.h"
#include "embed/instance.h"
#include "support/error.h"

#include <inttypes.h>
#include <sys/mman.h>

rvbox_status rvbox_copy_from(rvbox_instance *instance, void *to, uint64_t address, size_t length)
{
    return rvbox_read(instance->box, address, to, length);
}

rvbox_status rvbox_copy_to(rvbox_instance *instance, uint64_t address, const void *from, size_t length)
{
    return rvbox_write(instance->box, address, from, length);
}

rvbox_status rvbox_copy_string(rvbox_instance *instance, char *to, size_t size, uint64_t address)
{
    rvbox_status st = rvbox_read_string(instance->box, address, to, size);
    if (st && size) *to = 0;
    return st;
}

rvbox_status rvbox_borrow(rvbox_instance *instance, uint64_t address, uint64_t length, unsigned access,
                          rvbox_span *out)
{
    rvbox_sandbox *box = instance->box;
    if (!access || access & ~(RVBOX_READ | RVBOX_WRITE))
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "a span is for reading, writing or both");
    uint8_t *bytes = rvbox_host_address(box, address, length);
    if (!bytes || !sandbox_allows(box, address, length, access))
        return rvbox_fail(RVBOX_ERR_RANGE, "%" PRIu64 " bytes at guest address 0x%" PRIx64 " %s", length,
                          address & box->mask,
                          !bytes                 ? "pass the end"
                          : access & RVBOX_WRITE ? "are not writable"
                                                 : "are not readable");
    RVBOX_CHECK(instance, span_fits(bytes - box->base, length, box->config.size));
    *out = (rvbox_span){ bytes, length };
    return RVBOX_OK;
}

rvbox_status rvbox_address_of(const rvbox_instance *instance, const void *pointer, uint64_t *address)
{
    uint64_t offset = (uintptr_t)pointer - (uintptr_t)instance->box->base;
    if (offset > instance->box->mask)
        return rvbox_fail(RVBOX_ERR_RANGE, "the pointer is not into the instance's memory");
    *address = offset;
    return RVBOX_OK;
}

rvbox_status rvbox_shift(const rvbox_instance *instance, uint64_t value, uint64_t *bits)
{
    if (value > instance->box->mask)
        return rvbox_fail(RVBOX_ERR_RANGE, "the value is not below the instance's memory size");
    *bits = value << __builtin_clzll(instance->box->mask);
    return RVBOX_OK;
}

uint64_t rvbox_unshift(const rvbox_instance *instance, uint64_t bits)
{
    return bits >> __builtin_clzll(instance->box->mask);
}

bool rvbox_is_outside(const rvbox_instance *instance, const void *object, size_t size)
{
    const rvbox_sandbox *box = instance->box;
    return !sandbox_spans(box, (uintptr_t)object) &&
           (uintptr_t)box->base - OUTER_GUARD - (uintptr_t)object >= size;
}

void rvbox_hide_memory(const rvbox_instance *instance, bool hidden)
{
    rvbox_sandbox *box = instance->box;
    if (hidden)
        mprotect(box->base, box->config.size, PROT_NONE);
    else
        pages_protect(box, 0, box->config.size);
}
