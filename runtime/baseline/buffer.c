#include "baseline/buffer.h"

#include "baseline/compiler.h"
#include "core/code_map.h"
#include "core/fault.h"
#include "core/platform.h"
#include "verify/verify.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

_Static_assert(offsetof(struct link, pc) == LINK_PC && offsetof(struct link, next) == LINK_NEXT &&
                   ROUTINE_COUNT * sizeof(struct link) <= LINK_HEADS,
               "the stubs and the links must agree");

enum { LINKS_SHARE = 4 }; /* of the tables */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned forks;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }
static void start_child(void) { forks++, drop_lock(); }
static void watch_forks(void) { pthread_atfork(take_lock, drop_lock, start_child); }

/* Gives the unused part of the code pages that no other process shares, and maps them twice. */
static bool map_code(struct baseline *b)
{
    if (b->writable) munmap(b->writable, b->capacity);
    b->used = align_up(b->used, getpagesize());
    b->writable =
        mmap(NULL, b->capacity, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (b->writable == MAP_FAILED) return b->writable = NULL, false;
    uint8_t *rest = b->code + b->used;
    size_t size = b->capacity - b->used;
    if (mremap(b->writable + b->used, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, rest) != rest ||
        mprotect(rest, size, PROT_READ | PROT_EXEC))
        return false;
    b->forks = forks;
    return true;
}

struct baseline *baseline_new(size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct baseline *b = calloc(1, sizeof *b);
    uint8_t *start =
        b ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
          : MAP_FAILED;
    if (start == MAP_FAILED) return free(b), NULL;
    b->references = 1;
    b->links = (struct link *)start;
    b->capacity = size / 2;
    b->free_link = (struct link *)(start + LINK_OTHERS);
    b->targets = start + b->capacity / LINKS_SHARE;
    b->free = b->targets + b->capacity / CHAR_BIT;
    b->code = start + b->capacity;
    b->accesses = (struct access *)b->code;
    if (!map_code(b)) return baseline_release(b), NULL;
    b->used = NO_LABEL + 1;
    b->standard = memcpy(buffer_allocate(b, sizeof *b->standard), &standard_placement, sizeof *b->standard);
    void (*const routines[ROUTINE_COUNT])(void) = { platform_baseline_find, platform_baseline_return,
                                                    platform_baseline_step, platform_baseline_pause,
                                                    platform_baseline_ecall };
    for (int k = 0; k < ROUTINE_COUNT; k++) b->links[k] = (struct link){ (uintptr_t)routines[k], .pc = 1 };
    return b;
}

struct baseline *baseline_retain(struct baseline *b)
{
    if (b) b->references++;
    return b;
}

void baseline_release(struct baseline *b)
{
    if (!b || --b->references) return;
    if (b->writable) munmap(b->writable, b->capacity);
    munmap(b->links, 2 * (size_t)b->capacity);
    free(b);
}

const void *baseline_links(const struct baseline *b) { return b->links; }

void *buffer_allocate(struct baseline *b, size_t size) { return (b->free += size) - size; }

static struct link *link_at(const struct baseline *b, uint32_t offset)
{
    return (struct link *)((uint8_t *)b->links + offset);
}

static uint32_t offset_of(const struct baseline *b, const struct link *link)
{
    return (const uint8_t *)link - (const uint8_t *)b->links;
}

struct link *buffer_link(struct baseline *b, uint64_t pc)
{
    _Atomic uint32_t *head = (_Atomic uint32_t *)link_at(b, LINK_HEADS) + pc / 2 % HEAD_COUNT;
    enum { LONGEST_CHAIN = 128 }; /* only a guest that aims at one makes it so long */
    unsigned length = 0;
    for (uint32_t at = *head; at; at = link_at(b, at)->next, length++)
        if (link_at(b, at)->pc == pc) return link_at(b, at);
    b->is_spoilt |= length > LONGEST_CHAIN;
    struct link *link = b->free_link++;
    *link = (struct link){ (uintptr_t)platform_baseline_leave, pc, *head, 0 };
    atomic_store_explicit(head, offset_of(b, link), memory_order_release);
    return link;
}

static void touch(void *byte) { (void)*(volatile uint8_t *)byte; }

struct page *buffer_page(struct baseline *b, const rvbox_sandbox *box, uint64_t address)
{
    struct page **chain = &b->chains[address / RVBOX_PAGE_SIZE % (sizeof b->chains / sizeof *b->chains)],
                *page = *chain;
    while (page && page->address != address) page = page->next_in_chain;
    if (page && page->is_open) return page;

    uint64_t wrapped = address & box->mask;
    struct host_fault fault;
    if (!(sandbox_page_perms(box, wrapped) & PERM_X) || !fault_guard(box, touch, box->base + wrapped, &fault))
        return NULL;
    if (page) {
        memset(page->labels, 0, sizeof page->labels);
    } else {
        page = buffer_allocate(b, sizeof *page);
        page->address = address;
        page->next_in_chain = *chain;
        *chain = page;
    }
    page->is_open = true;
    page->is_mutable = sandbox_page_is_mutable(box, wrapped);
    page->has_entries = code_map_overlaps(box->code, address, address + RVBOX_PAGE_SIZE);
    if (page->is_mutable && !page->compiled) page->compiled = buffer_allocate(b, RVBOX_PAGE_SIZE);
    page->next_open = b->open[page->is_mutable];
    return b->open[page->is_mutable] = page;
}

static bool has_room(const struct baseline *b)
{
    return b->capacity - b->used >= REGION_ROOM && (uint8_t *)b->accesses - b->free >= REGION_ROOM &&
           (uint8_t *)(b->free_link + REGION_LINKS + 1) < b->targets;
}

/* Of the code that has just been appended, from `start`. */
static rvbox_status verify(const struct baseline *b, const rvbox_sandbox *box, uint32_t start)
{
    static struct verify_scratch scratch; /* under the lock, and kept for the next region */
    const struct verify_code code = { .machine = PLATFORM_MACHINE,
                                      .memory_size = box->config.size,
                                      .bytes = b->writable,
                                      .code_end = b->used,
                                      .region_targets = b->targets,
                                      .links = (uint8_t *)b->links - b->code,
                                      .link_count = b->free_link - link_at(b, LINK_OTHERS) };
    return verify_region(&code, start, &scratch);
}

static enum link_result make_link(struct baseline *b, const rvbox_sandbox *box, uint64_t pc,
                                  bool is_optimised)
{
    if (b->is_spoilt || !has_room(b) || (b->forks != forks && !map_code(b))) return BUFFER_FULL;
    struct link *link = buffer_link(b, pc);
    if (is_optimised || link->native != (uintptr_t)platform_baseline_leave) return LINKED;
    struct page *page = buffer_page(b, box, align_down(pc, RVBOX_PAGE_SIZE));
    if (!page) return NOT_EXECUTABLE;
    const uint8_t *entry = region_compile(b, box, page, pc);
    if (!entry) return b->is_spoilt = true, BUFFER_FULL; /* its labels lead nowhere */
    rvbox_status st = box->trusts_baseline ? RVBOX_OK : verify(b, box, entry - host_lead_in - b->code);
    if (st) return b->is_spoilt = true, st == RVBOX_ERR_FORMAT ? FAILS_VERIFICATION : BUFFER_FULL;
    link->next_of_page = page->links;
    page->links = offset_of(b, link);
    atomic_store_explicit(&link->native, (uintptr_t)entry, memory_order_release);
    return LINKED;
}

enum link_result baseline_link(struct baseline *b, const rvbox_sandbox *box, uint64_t pc, bool is_optimised)
{
    take_lock();
    enum link_result result = make_link(b, box, pc, is_optimised);
    drop_lock();
    return result;
}

/* ---- Invalidation. A hart stays in forgotten code until its next safepoint. ---- */

typedef bool page_test(struct page *page, const void *argument);

static bool forget_if(struct baseline *b, bool is_mutable, page_test *is_stale, const void *argument)
{
    bool any = false;
    take_lock();
    for (struct page **place = &b->open[is_mutable], *page; (page = *place);) {
        if (!is_stale(page, argument)) {
            place = &page->next_open;
            continue;
        }
        for (; page->links; page->links = link_at(b, page->links)->next_of_page)
            link_at(b, page->links)->native = (uintptr_t)platform_baseline_leave;
        page->is_open = false;
        *place = page->next_open;
        any = true;
    }
    drop_lock();
    return any;
}

/* The page, with those that may jump straight into it. */
static struct range span_of(const struct page *page)
{
    uint64_t size = page->is_mutable ? RVBOX_PAGE_SIZE : GROUP_SIZE, start = align_down(page->address, size);
    return (struct range){ start, start + size, 0 };
}

struct change {
    uint64_t start, end, mask;
};

static bool is_changed(struct page *page, const void *argument)
{
    const struct change *change = argument;
    struct range span = span_of(page);
    uint64_t start = span.start & change->mask;
    return spans_overlap(start, start + (span.end - span.start), change->start, change->end);
}

void baseline_forget(struct baseline *b, const rvbox_sandbox *box, uint64_t start, uint64_t end)
{
    struct change change = { align_down(start, box->config.page_size), align_up(end, box->config.page_size),
                             box->mask };
    for (int k = 0; k < 2; k++) forget_if(b, k, is_changed, &change);
}

static bool is_translated(struct page *page, const void *unit)
{
    return unit_overlaps(unit, span_of(page).start, span_of(page).end);
}

void baseline_forget_unit(struct baseline *b, const rvbox_unit *unit)
{
    for (int k = 0; k < 2; k++) forget_if(b, k, is_translated, unit);
}

struct comparison_job {
    struct page *page;
    const uint16_t *now;
    bool differs;
};

/* Takes over changes to what was not compiled, so that the next comparison is one memcmp(). */
static void compare_page(void *argument)
{
    enum { CHUNK = 64 };
    struct comparison_job *job = argument;
    uint16_t *compiled = job->page->compiled;
    if (!memcmp(compiled, job->now, RVBOX_PAGE_SIZE)) return;
    for (int start = 0; start < PAGE_HALVES; start += CHUNK) {
        if (!memcmp(compiled + start, job->now + start, CHUNK * sizeof *compiled)) continue;
        for (int k = start; k < start + CHUNK; k++) {
            uint16_t half = job->now[k];
            job->differs |= job->page->labels[k] != NOT_COMPILED && compiled[k] != half;
            compiled[k] = half;
        }
    }
}

static bool is_rewritten(struct page *page, const void *sandbox)
{
    const rvbox_sandbox *box = sandbox;
    struct comparison_job job = { page, (const uint16_t *)(box->base + (page->address & box->mask)), false };
    struct host_fault fault;
    return !fault_guard(box, compare_page, &job, &fault) || job.differs;
}

bool baseline_forget_rewritten(struct baseline *b, const rvbox_sandbox *box)
{
    return forget_if(b, true, is_rewritten, box);
}

bool baseline_recover(const struct baseline *b, const ucontext_t *uc, rvbox_cpu *cpu)
{
    uintptr_t offset = signal_pc(uc) - (uintptr_t)b->code;
    if (offset >= b->capacity) return false;
    const struct access *low = b->accesses, *high = (const struct access *)b->code - 1;
    while (low < high) {
        const struct access *middle = low + (high - low) / 2;
        if (middle->offset <= offset)
            high = middle;
        else
            low = middle + 1;
    }
    cpu->pc = low->pc;
    const struct placement *placement = (const void *)link_at(b, low->placement);
    for (unsigned r = 0; r < REGISTER_COUNT; r++)
        if (placement->host[r])
            (r < FIRST_FLOAT ? cpu->x : cpu->f)[r % FIRST_FLOAT] =
                signal_register(uc, placement->host[r] - 1);
    return true;
}
