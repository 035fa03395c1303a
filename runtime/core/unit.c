#include "core/unit.h"

#include "abi/page.h"
#include "core/platform.h"
#include "support/error.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

_Static_assert(NATIVE_ABI_VERSION == VERSION_MINOR + 1, "each native ABI has a minor version of its own");

const char *rvbox_version(void) { return VERSION; }

static bool table_fits(struct unit_table table, size_t item_size, size_t size)
{
    return table.offset % 4 == 0 && span_fits(table.offset, table.count * item_size, size);
}

bool unit_tables_fit(const struct unit_header *h, size_t size)
{
    return size >= sizeof *h && size <= UINT32_MAX && table_fits(h->code, 1, size) &&
           table_fits(h->functions, sizeof(struct unit_function), size) &&
           table_fits(h->entries, sizeof(struct unit_entry), size) &&
           table_fits(h->extents, sizeof(struct unit_extent), size) &&
           table_fits(h->marks, sizeof(struct unit_mark), size) && table_fits(h->lines, 1, size);
}

rvbox_status unit_check_abi(const void *bytes, size_t size)
{
    uint32_t abi = 0;
    if (size >= sizeof abi) memcpy(&abi, bytes, sizeof abi);
    if (abi == NATIVE_ABI_VERSION) return RVBOX_OK;
    return rvbox_fail(RVBOX_ERR_FORMAT,
                      "compiled for native ABI %u, but rvbox " VERSION " has ABI %d; compile it again", abi,
                      NATIVE_ABI_VERSION);
}

static rvbox_status check_header(const rvbox_unit *unit)
{
    const struct unit_header *h = unit->header;
    if (unit_check_abi(h, unit->size)) return RVBOX_ERR_FORMAT;
    if (unit->size < sizeof *h || h->machine != PLATFORM_MACHINE)
        return rvbox_fail(RVBOX_ERR_FORMAT, "the native code is for another machine");
    if (!unit_tables_fit(h, unit->size)) return rvbox_fail(RVBOX_ERR_FORMAT, "the native code is damaged");
    return RVBOX_OK;
}

/* Allocates a zeroed, writable unit, after the page that holds its load bias. NULL on failure. */
static rvbox_unit *allocate(size_t size)
{
    size_t page = getpagesize();
    rvbox_unit *unit = malloc(sizeof *unit);
    uint8_t *start = unit && size <= UINT32_MAX
                         ? mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                         : MAP_FAILED;
    if (start == MAP_FAILED) {
        free(unit);
        rvbox_fail(RVBOX_ERR_NOMEM, "no memory for %zu bytes of native code", size);
        return NULL;
    }
    *unit = (rvbox_unit){ (const struct unit_header *)(start + page), size, 1, UNIT_UNPLACED };
    return unit;
}

static rvbox_status finish_unit(rvbox_unit *unit, rvbox_status st, rvbox_unit **out)
{
    if (!st) st = check_header(unit);
    if (st)
        rvbox_unit_free(unit);
    else
        *out = unit;
    return st;
}

rvbox_status rvbox_unit_new(size_t size, rvbox_status (*fill)(void *to, size_t size, void *user), void *user,
                            rvbox_unit **out)
{
    rvbox_unit *unit = allocate(size);
    if (!unit) return RVBOX_ERR_NOMEM;
    char *bytes = (char *)unit->header;
    rvbox_status st = fill(bytes, size, user);
    if (!st && mprotect(bytes, size, PROT_READ | PROT_EXEC))
        st = rvbox_fail(RVBOX_ERR_SYSTEM, "cannot make native code executable: %m");
    if (!st) __builtin___clear_cache(bytes, bytes + size);
    return finish_unit(unit, st, out);
}

rvbox_status rvbox_unit_map(int fd, uint64_t offset, size_t size, rvbox_unit **out)
{
    rvbox_unit *unit = allocate(size);
    if (!unit) return RVBOX_ERR_NOMEM;
    rvbox_status st = RVBOX_OK;
    if (mmap((void *)unit->header, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, offset) ==
        MAP_FAILED)
        st = rvbox_fail(RVBOX_ERR_SYSTEM, "cannot map native code: %m");
    return finish_unit(unit, st, out);
}

void rvbox_unit_free(rvbox_unit *unit)
{
    if (!unit || --unit->references) return;
    munmap((uint8_t *)unit->header - getpagesize(), getpagesize() + unit->size);
    free(unit);
}

rvbox_unit_info rvbox_unit_info_of(const rvbox_unit *unit)
{
    const struct unit_header *h = unit->header;
    return (rvbox_unit_info){ h->memory_size,
                              h->features & RVBOX_UNIT_RELOCATABLE,
                              h->features & RVBOX_UNIT_PRECISE,
                              h->features,
                              h->entries.count,
                              h->code.count };
}

/* How many of a table's items have a 32-bit key, at `key_offset` in each, that is at most `key`. */
static uint32_t count_up_to(const rvbox_unit *unit, struct unit_table table, size_t item_size,
                            size_t key_offset, uint64_t key)
{
    const uint8_t *keys = (const uint8_t *)unit_table(unit, table) + key_offset;
    uint32_t low = 0;
    for (uint32_t high = table.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (*(const uint32_t *)(keys + middle * item_size) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The last item whose `field` is at most `key`, or NULL. */
#define LAST_UP_TO(unit, table, type, field, key)                                                            \
    ({                                                                                                       \
        uint32_t below = count_up_to(unit, (unit)->header->table, sizeof(type), offsetof(type, field), key); \
        below ? (const type *)unit_table(unit, (unit)->header->table) + below - 1 : NULL;                    \
    })

size_t rvbox_unit_functions(const rvbox_unit *unit, rvbox_unit_function *out)
{
    const struct unit_header *h = unit->header;
    const struct unit_function *functions = unit_table(unit, h->functions),
                               *end = functions + h->functions.count;
    size_t count = 0;
    for (const struct unit_function *f = functions; f < end && count < h->entries.count; f++) {
        const struct unit_entry *entry = LAST_UP_TO(unit, entries, struct unit_entry, guest, f->guest);
        uint32_t next = f + 1 < end ? f[1].native : h->code.offset + h->code.count;
        if (entry && entry->native == f->native) /* else it stands in for one that was not translated */
            out[count++] =
                (rvbox_unit_function){ h->origin + f->guest, (const char *)h + f->native, next - f->native };
    }
    return count;
}

static rvbox_status copy_unit(void *to, size_t size, void *unit)
{
    memcpy(to, ((rvbox_unit *)unit)->header, size);
    return RVBOX_OK;
}

rvbox_status unit_place(rvbox_unit *unit, uint64_t bias, rvbox_unit **out)
{
    uint64_t placed = UNIT_UNPLACED;
    if (atomic_compare_exchange_strong(&unit->bias, &placed, bias) || placed == bias) {
        unit->references++;
    } else {
        rvbox_status st = rvbox_unit_new(unit->size, copy_unit, unit, &unit);
        if (st) return st;
        unit->bias = bias;
    }
    if (bias) __atomic_store_n((uint64_t *)unit->header - 1, bias, __ATOMIC_RELEASE);
    *out = unit;
    return RVBOX_OK;
}

const struct unit_entry *unit_find_entry(const rvbox_unit *unit, uint64_t pc)
{
    uint64_t offset = pc - unit_origin(unit);
    const struct unit_entry *entry = LAST_UP_TO(unit, entries, struct unit_entry, guest, offset);
    return entry && entry->guest == offset ? entry : NULL;
}

bool unit_overlaps(const rvbox_unit *unit, uint64_t start, uint64_t end)
{
    uint64_t origin = unit_origin(unit);
    if (end <= origin) return false;
    const struct unit_extent *extent = LAST_UP_TO(unit, extents, struct unit_extent, start, end - 1 - origin);
    return extent && origin + extent->end > start;
}

uint64_t unit_function_pc(const rvbox_unit *unit, uintptr_t native)
{
    uint32_t offset = native - (uintptr_t)unit->header;
    return unit_origin(unit) + LAST_UP_TO(unit, functions, struct unit_function, native, offset)->guest;
}

/* The line table is not verified, so it may be any bytes. */
static uint32_t read_leb128(const rvbox_unit *unit, uint32_t *at)
{
    const uint8_t *lines = unit_table(unit, unit->header->lines);
    uint32_t value = 0, byte = 0x80;
    for (unsigned shift = 0; byte >= 0x80 && shift < 32 && *at < unit->header->lines.count; shift += 7) {
        byte = lines[(*at)++];
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

uint64_t unit_guest_pc(const rvbox_unit *unit, uintptr_t native, enum access_kind *kind)
{
    uint32_t offset = native - (uintptr_t)unit->header;
    const struct unit_mark *mark = LAST_UP_TO(unit, marks, struct unit_mark, native, offset);
    *kind = ACCESS_LOAD;
    if (!mark) return unit_origin(unit);
    struct unit_mark row = *mark;
    while (row.line_offset < unit->header->lines.count &&
           (row.native += read_leb128(unit, &row.line_offset)) <= offset) {
        uint32_t step = read_leb128(unit, &row.line_offset);
        row.guest += step >> 1 ^ -(step & 1);
    }
    *kind = row.guest & 3;
    return unit_origin(unit) + (row.guest >> 2 << 1);
}
