/* The portable memory calls. The stub's ranges say what the program has mapped; the kernel holds the pages.
 */
#include "bootstrap/stub/stub.h"
#include "kernel/shared/string.h"

enum {
    MAP_SHARED = 1,
    MAP_PRIVATE = 2,
    MAP_TYPE = 0xf,
    MAP_FIXED = 0x10,
    MAP_ANONYMOUS = 0x20,
    MAP_FIXED_NOREPLACE = 0x100000
};
enum { MADV_WILLNEED = 3, MADV_DONTNEED, MADV_FREE = 8, MADV_HUGEPAGE = 14, MADV_DODUMP = 17 };

long copy_from_program(void *to, word from, word len)
{
    if (!program_can(from, len, PERM_R)) return -EFAULT;
    memcpy(to, (const void *)from, len);
    return 0;
}

long copy_to_program(word to, const void *from, word len)
{
    if (!program_can(to, len, PERM_W)) return -EFAULT;
    memcpy((void *)to, from, len);
    return 0;
}

/* Whether the program may change these pages, and the change can be recorded. */
static bool can_change(word address, word len)
{
    if (!span_fits(address, len, STACK_TOP) || state->memory.count + RANGES_MAX_GROWTH > MAX_RANGES)
        return false;
    for (const struct range *r = ranges_next(&state->memory, address); r && r->start < address + len;
         r = ranges_next(&state->memory, r->end))
        if (r->attrs & RANGE_OFF_LIMITS) return false;
    return true;
}

static bool map(word address, word len, unsigned perms)
{
    return can_change(address, len) && !map_fixed(address, len, perms) &&
           ranges_set(&state->memory, address, address + len, perms);
}

static bool drop(word address, word len)
{
    return can_change(address, len) && !unmap(address, len) &&
           ranges_clear(&state->memory, address, address + len);
}

static long check_prot(word prot)
{
    return prot > PERM_ALL ? -EINVAL : perm_effective(prot) == PERM_ALL ? -EACCES : 0;
}

long linux_brk(word address)
{
    if (address < state->heap_start || address > state->heap_end) return state->brk;
    word old_end = page_up(state->brk);
    word new_end = page_up(address);
    if (new_end == old_end || (new_end > old_end ? map(old_end, new_end - old_end, PERM_R | PERM_W)
                                                 : drop(new_end, old_end - new_end)))
        state->brk = address;
    return state->brk;
}

/* Downwards, away from the heap, and into the area of the native map_anon only when nothing else will do. */
static word choose_address(word hint, word len)
{
    uint64_t found;
    if (hint && span_fits(hint, len, STACK_TOP) && ranges_is_free(&state->memory, hint, hint + len))
        return hint;
    bool has_room = ranges_gap_down(&state->memory, state->heap_start, ANON_AREA, len, &found) ||
                    ranges_gap_down(&state->memory, state->heap_start, STARTUP_AT, len, &found);
    return has_room ? found : 0;
}

long linux_mmap(word address, word len, word prot, word flags)
{
    bool is_fixed = flags & (MAP_FIXED | MAP_FIXED_NOREPLACE);
    word type = flags & MAP_TYPE;
    if (!len || (type != MAP_SHARED && type != MAP_PRIVATE) || (is_fixed && address % PAGE_SIZE))
        return -EINVAL;
    if (!(flags & MAP_ANONYMOUS)) return -ENODEV;
    if (check_prot(prot)) return check_prot(prot);
    if (len > STACK_TOP) return -ENOMEM;
    len = page_up(len);

    if (!is_fixed) address = choose_address(page_down(address), len);
    if (!can_change(address, len)) return -ENOMEM;
    if (!ranges_is_free(&state->memory, address, address + len)) {
        if (flags & MAP_FIXED_NOREPLACE) return -EEXIST;
        drop(address, len);
    }
    return map(address, len, perm_effective(prot)) ? (long)address : -ENOMEM;
}

long linux_munmap(word address, word len)
{
    if (address % PAGE_SIZE || !len || !span_fits(address, len, STACK_TOP)) return -EINVAL;
    return drop(address, page_up(len)) ? 0 : -ENOMEM;
}

long linux_mprotect(word address, word len, word prot)
{
    if (address % PAGE_SIZE) return -EINVAL;
    if (check_prot(prot) || !len) return check_prot(prot);
    if (!program_can(address, len, 0)) return -ENOMEM;
    len = page_up(len);
    if (!can_change(address, len) || set_flags(address, len, perm_effective(prot))) return -ENOMEM;
    ranges_set(&state->memory, address, address + len, perm_effective(prot));
    return 0;
}

/* The file is gone, so the image's pages cannot go back to what it held. */
long linux_madvise(word address, word len, word advice)
{
    bool is_hint =
        advice <= MADV_WILLNEED || advice == MADV_FREE || (advice >= MADV_HUGEPAGE && advice <= MADV_DODUMP);
    if (address % PAGE_SIZE || !(is_hint || (advice == MADV_DONTNEED && address >= state->heap_start)))
        return -EINVAL;
    if (!program_can(address, len, 0)) return -ENOMEM;
    if (is_hint) return 0;
    if (!can_change(address, len)) return -ENOMEM;
    for (word end = page_up(address + len), part; address < end; address += part) {
        const struct range *range = ranges_find(&state->memory, address);
        part = min_word(range->end, end) - address;
        if (unmap(address, part) || map_fixed(address, part, range->attrs)) return -ENOMEM;
    }
    return 0;
}
