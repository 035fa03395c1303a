#include "aot/list.h"

#include "abi/page.h"
#include "support/message.h"

#include <stdlib.h>

int by_address(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

void addresses_sort(uint64_t *list)
{
    if (!list) return;
    qsort(list, arrlenu(list), sizeof *list, by_address);
    size_t count = 0;
    FOR_EACH (address, list)
        if (!count || *address != list[count - 1]) list[count++] = *address;
    stbds_header(list)->length = count;
}

size_t addresses_up_to(const uint64_t *list, uint64_t address)
{
    size_t low = 0;
    for (size_t high = arrlenu(list); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (list[middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t addresses_after(const uint64_t *list, uint64_t address)
{
    size_t index = addresses_up_to(list, address);
    return index < arrlenu(list) ? list[index] : UINT64_MAX;
}

bool addresses_hold(const uint64_t *list, uint64_t address)
{
    return list && bsearch(&address, list, arrlenu(list), sizeof *list, by_address);
}

size_t buffer_append(struct buffer *buffer, const void *bytes, size_t size, size_t align)
{
    size_t offset = align_up(buffer->size, align);
    buffer->bytes = must(realloc(buffer->bytes, offset + size));
    memset(buffer->bytes + buffer->size, 0, offset - buffer->size);
    if (size) memcpy(buffer->bytes + offset, bytes, size);
    buffer->size = offset + size;
    return offset;
}
