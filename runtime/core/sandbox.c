/* The reservation, and the host's access to it. */
#include "core/sandbox.h"

#include "abi/plan.h"
#include "core/code_map.h"
#include "core/fault.h"
#include "core/hart.h"
#include "support/error.h"
#include "support/sanitizers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

enum { DEFAULT_MAPPINGS = 16384, DEFAULT_HARTS = 4096, RANDOM_TRIES = 32 };

static uint8_t *map_nothing(uintptr_t hint, size_t length)
{
    return mmap((void *)hint, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* Returns the base, or NULL. */
static uint8_t *reserve(uint64_t size)
{
    uint64_t alignment = size < PLAN_DEFAULT_SIZE ? size : PLAN_DEFAULT_SIZE, length = size + 2 * OUTER_GUARD;
    uint64_t random[RANDOM_TRIES];
    if (getrandom(random, sizeof random, 0) != sizeof random) return NULL;

    /* AT_RANDOM points into the stack, at the top of the address space, and so gives its width. The first and
     * last 64th are left to the program, its libraries and its stack. */
    uint64_t margin = UINT64_C(1) << (58 - __builtin_clzll(getauxval(AT_RANDOM)));
    for (int k = 0; k < RANDOM_TRIES; k++) {
        uintptr_t wanted = align_down(margin + random[k] % (62 * margin), alignment) - OUTER_GUARD;
        uint8_t *start = map_nothing(wanted, length);
        if (start == MAP_FAILED) return NULL;
        if ((uintptr_t)start == wanted) return start + OUTER_GUARD;
        munmap(start, length);
    }

    /* A crowded address space: take the kernel's own random choice, and trim it. */
    uint8_t *start = map_nothing(0, length + alignment);
    if (start == MAP_FAILED) return NULL;
    size_t head = align_up((uintptr_t)start + OUTER_GUARD, alignment) - OUTER_GUARD - (uintptr_t)start;
    if (head) munmap(start, head);
    munmap(start + head + length, alignment - head);
    return start + head + OUTER_GUARD;
}

void sandbox_limit_baseline(rvbox_sandbox *box, uint64_t memory)
{
    enum { LEAST = 8 << 20, MOST = 256 << 20 };
    box->baseline_size = memory / 4 < LEAST  ? LEAST
                         : memory / 4 > MOST ? MOST
                                             : align_down(memory / 4, LEAST);
}

rvbox_status rvbox_sandbox_new(const rvbox_sandbox_config *config, rvbox_sandbox **out)
{
    rvbox_sandbox_config c = *config;
    uint32_t host_page = getpagesize();
    if (!c.page_size) c.page_size = host_page;
    if (!c.max_mappings) c.max_mappings = DEFAULT_MAPPINGS;
    if (!c.max_harts) c.max_harts = DEFAULT_HARTS;
    if (!is_power_of_two(c.size) || c.size < PLAN_MIN_SIZE || c.size > PLAN_MAX_SIZE)
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "%s", plan_error_text(PLAN_ERR_SIZE));
    if (!is_power_of_two(c.page_size) || c.page_size < host_page || c.page_size > c.size / 4)
        return rvbox_fail(RVBOX_ERR_ARGUMENT,
                          "pages of %u bytes do not suit %" PRIu64
                          " bytes of memory on a host with pages of %u",
                          c.page_size, c.size, host_page);

    rvbox_sandbox *box = malloc(sizeof *box);
    struct code_map *code = code_map_new(0);
    uint8_t *base = box && code ? reserve(c.size) : NULL;
    if (!base) {
        free(box);
        code_map_release(code);
        return rvbox_fail(RVBOX_ERR_NOMEM,
                          "cannot reserve %" PRIu64
                          " KiB of address space (see ulimit -v and vm.max_map_count): %m",
                          (c.size + 2 * OUTER_GUARD) >> 10);
    }
    *box = (rvbox_sandbox){ .base = base,
                            .mask = c.size - 1,
                            .config = c,
                            .vlenb = RVBOX_DEFAULT_VLEN / 8,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .mapping_bound = 1,
                            .alias_mask = c.size - 1,
                            .code = code };
    sandbox_limit_baseline(box, c.size);
    fault_install_handlers();
    *out = box;
    return RVBOX_OK;
}

void rvbox_sandbox_free(rvbox_sandbox *box)
{
    if (!box) return;
    munmap(box->base - OUTER_GUARD, box->config.size + 2 * OUTER_GUARD);
    code_map_release(box->code);
    free(box->mapped.items);
    origins_free(&box->origins);
    free(box);
}

void rvbox_sandbox_promise(rvbox_sandbox *box, uint32_t promises) { box->promises = promises; }

rvbox_status rvbox_sandbox_set_vlen(rvbox_sandbox *box, uint64_t bits)
{
    if (!is_power_of_two(bits) || bits < RVBOX_MIN_VLEN || bits > RVBOX_MAX_VLEN)
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "the vector length must be 128, 256, 512 or 1024 bits");
    box->vlenb = bits / 8;
    return RVBOX_OK;
}

void rvbox_sandbox_interpret(rvbox_sandbox *box, int64_t jumps) { box->jumps_to_interpret = jumps; }

bool rvbox_sandbox_lacks_baseline(const rvbox_sandbox *box) { return box->lacks_baseline; }

void rvbox_sandbox_trust_baseline(rvbox_sandbox *box) { box->trusts_baseline = !is_strict(); }

void rvbox_sandbox_profile(rvbox_sandbox *box, rvbox_profile_fn *function, void *user)
{
    box->profile = function;
    box->profile_user = user;
    pthread_mutex_lock(&box->lock);
    if (box->code->baseline) code_empty_baseline(box); /* which takes no samples */
    pthread_mutex_unlock(&box->lock);
}

static void end_solitude(rvbox_sandbox *box)
{
    if (!(box->promises & RVBOX_ONE_THREAD)) return;
    box->promises &= ~RVBOX_ONE_THREAD;
    for (rvbox_hart *hart = box->harts; hart; hart = hart->next) hart->context.is_alone = false;
}

void sandbox_note_shared(rvbox_sandbox *box, bool is_writable)
{
    end_solitude(box);
    if (!is_writable) return;
    box->alias_mask = RVBOX_PAGE_SIZE - 1;
    for (rvbox_hart *hart = box->harts; hart; hart = hart->next)
        hart->context.alias_mask = RVBOX_PAGE_SIZE - 1;
}

void rvbox_sandbox_share(rvbox_sandbox *box)
{
    pthread_mutex_lock(&box->lock);
    end_solitude(box);
    pthread_mutex_unlock(&box->lock);
}

const rvbox_sandbox_config *rvbox_sandbox_config_of(const rvbox_sandbox *box) { return &box->config; }

uint64_t rvbox_return_address(const rvbox_sandbox *box) { return return_address(box); }

void rvbox_sandbox_before_fork(rvbox_sandbox *box) { pthread_mutex_lock(&box->lock); }

void rvbox_sandbox_after_fork(rvbox_sandbox *box, rvbox_hart *survivor)
{
    if (survivor) {
        box->harts = survivor;
        box->hart_count = 1;
        survivor->next = NULL;
    }
    pthread_mutex_unlock(&box->lock);
}

void *rvbox_host_address(rvbox_sandbox *box, uint64_t address, uint64_t length)
{
    return span_fits(address & box->mask, length, box->config.size) ? box->base + (address & box->mask)
                                                                    : NULL;
}

rvbox_status rvbox_guard(rvbox_sandbox *box, void (*function)(void *), void *argument)
{
    struct host_fault fault;
    if (fault_guard(box, function, argument, &fault)) return RVBOX_OK;
    return rvbox_fail(RVBOX_ERR_RANGE, "guest address 0x%" PRIx64 " is not accessible", fault.address);
}

struct copy {
    void *to;
    const void *from;
    size_t length;
};

MAY_BE_ABANDONED static void copy_bytes(void *argument)
{
    const struct copy *copy = argument;
    if (!__tsan_init) return (void)memcpy(copy->to, copy->from, copy->length);
    for (size_t k = 0; k < copy->length; k++) ((volatile char *)copy->to)[k] = ((const char *)copy->from)[k];
}

static rvbox_status copy_guarded(rvbox_sandbox *box, struct copy copy)
{
    if (!copy.length) return RVBOX_OK;
    if (!copy.to || !copy.from) return rvbox_fail(RVBOX_ERR_RANGE, "a range passes the end of guest memory");
    return rvbox_guard(box, copy_bytes, &copy);
}

rvbox_status rvbox_read(rvbox_sandbox *box, uint64_t address, void *to, size_t length)
{
    return copy_guarded(box, (struct copy){ to, rvbox_host_address(box, address, length), length });
}

rvbox_status rvbox_write(rvbox_sandbox *box, uint64_t address, const void *from, size_t length)
{
    return copy_guarded(box, (struct copy){ rvbox_host_address(box, address, length), from, length });
}

rvbox_status rvbox_read_string(rvbox_sandbox *box, uint64_t address, char *to, size_t size)
{
    enum { STEP = 256 }; /* divides a page, so no step reaches into one that the string does not */
    rvbox_status st = RVBOX_OK;
    for (size_t done = 0, length; !st && done < size; done += length) {
        length = STEP - (address + done) % STEP;
        if (length > size - done) length = size - done;
        st = rvbox_read(box, address + done, to + done, length);
        if (!st && memchr(to + done, 0, length)) return RVBOX_OK;
    }
    return st ?: rvbox_fail(RVBOX_ERR_LIMIT, "a guest's string does not fit in %zu bytes", size);
}
