#include "abi/startup.h"

#include "abi/elf.h"

enum { STACK_ALIGN = 16, AUX_COUNT = 18, CLOCK_TICKS = 100 };
enum {
    AUX_NULL = 0,
    AUX_IGNORE = 1,
    AUX_PHDR = 3,
    AUX_PHENT = 4,
    AUX_PHNUM = 5,
    AUX_PAGESZ = 6,
    AUX_BASE = 7,
    AUX_FLAGS = 8,
    AUX_ENTRY = 9,
    AUX_UID = 11,
    AUX_EUID = 12,
    AUX_GID = 13,
    AUX_EGID = 14,
    AUX_HWCAP = 16,
    AUX_CLKTCK = 17,
    AUX_SECURE = 23,
    AUX_RANDOM = 25,
    AUX_EXECFN = 31,
    AUX_MINSIGSTKSZ = 51,
};

/* Fills the words and the bytes that they point to, each upwards from a guest address of its own. */
struct writer {
    uint8_t *end;
    uint64_t top, next_word, next_byte;
    unsigned pointer_size;
};

static uint64_t string_size(const char *text)
{
    uint64_t size = 1;
    while (*text++) size++;
    return size;
}

static uint64_t list_length(const char *const *list)
{
    uint64_t count = 0;
    while (list && list[count]) count++;
    return count;
}

static uint64_t list_bytes(const char *const *list)
{
    uint64_t size = 0;
    for (; list && *list; list++) size += string_size(*list);
    return size;
}

static unsigned pointer_size(const struct startup *s) { return s->is_64bit ? 8 : 4; }

/* Everything above the padding. */
static uint64_t data_bytes(const struct startup *s)
{
    return STARTUP_RANDOM_BYTES + list_bytes(s->argv) + list_bytes(s->envp) +
           (s->execfn ? string_size(s->execfn) : 0) + pointer_size(s);
}

uint64_t startup_size(const struct startup *startup)
{
    uint64_t words = 1 + (list_length(startup->argv) + 1) + (list_length(startup->envp) + 1);
    return align_up((words + UINT64_C(2) * AUX_COUNT) * pointer_size(startup) + data_bytes(startup),
                    STACK_ALIGN);
}

static void put_pointer(struct writer *w, uint64_t value)
{
    uint8_t *at = w->end - (w->top - w->next_word);
    for (unsigned i = 0; i < w->pointer_size; i++, value >>= 8) at[i] = (uint8_t)value;
    w->next_word += w->pointer_size;
}

/* Returns the copy's guest address. */
static uint64_t put_bytes(struct writer *w, const void *bytes, uint64_t size)
{
    __builtin_memcpy(w->end - (w->top - w->next_byte), bytes, (size_t)size);
    w->next_byte += size;
    return w->next_byte - size;
}

static uint64_t put_string(struct writer *w, const char *text)
{
    return put_bytes(w, text, string_size(text));
}

static void put_list(struct writer *w, const char *const *list)
{
    for (; list && *list; list++) put_pointer(w, put_string(w, *list));
    put_pointer(w, 0);
}

bool startup_write(const struct startup *startup, void *buffer, size_t len, uint64_t top,
                   struct startup_stack *out)
{
    uint64_t size = startup_size(startup);
    if (size > len || size > top) return false;
    struct writer w = { (uint8_t *)buffer + len, top, top - size, top - data_bytes(startup),
                        pointer_size(startup) };
    __builtin_memset(w.end - size, 0, (size_t)size);

    uint64_t random = put_bytes(&w, startup->random, sizeof startup->random);
    put_pointer(&w, list_length(startup->argv));
    out->arguments = w.next_byte;
    put_list(&w, startup->argv);
    out->environment = w.next_byte;
    put_list(&w, startup->envp);
    out->environment_end = w.next_byte;
    uint64_t execfn = startup->execfn ? put_string(&w, startup->execfn) : 0;
    const uint64_t auxv[][2] = {
        { AUX_HWCAP, startup->hwcap },
        { AUX_PAGESZ, startup->page_size },
        { AUX_CLKTCK, CLOCK_TICKS },
        { AUX_PHDR, startup->phdr },
        { AUX_PHENT, elf_phdr_size(startup->is_64bit) },
        { AUX_PHNUM, startup->phdr_count },
        { AUX_BASE, startup->base },
        { AUX_FLAGS, 0 },
        { AUX_ENTRY, startup->entry },
        { AUX_UID, startup->uid },
        { AUX_EUID, startup->euid },
        { AUX_GID, startup->gid },
        { AUX_EGID, startup->egid },
        { AUX_SECURE, startup->is_secure },
        { AUX_RANDOM, random },
        { startup->least_signal_stack ? AUX_MINSIGSTKSZ : AUX_IGNORE, startup->least_signal_stack },
        { execfn ? AUX_EXECFN : AUX_IGNORE, execfn },
        { AUX_NULL, 0 },
    };
    _Static_assert(sizeof auxv / sizeof *auxv == AUX_COUNT, "startup_size() counts every entry");

    out->sp = top - size;
    out->auxv = w.next_word;
    out->auxv_bytes = UINT64_C(2) * AUX_COUNT * w.pointer_size;
    for (unsigned i = 0; i < AUX_COUNT; i++) {
        put_pointer(&w, auxv[i][0]);
        put_pointer(&w, auxv[i][1]);
    }
    return true;
}
