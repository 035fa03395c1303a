#include "linux/host.h"

#include "linux/guest_abi.h"

#include <unistd.h>

#ifdef __x86_64__
#define CONTEXT_PC(context) ((context)->uc_mcontext.gregs[REG_RIP])
enum { KERNEL_O_LARGEFILE = 0x8000 };
#else
#define CONTEXT_PC(context) ((context)->uc_mcontext.pc)
enum { KERNEL_O_LARGEFILE = 0x20000 };
#endif

extern const char host_call_check[], host_call_done[], host_call_restart[], host_sigreturn[];

void host_call_abandon(ucontext_t *context)
{
    uintptr_t pc = CONTEXT_PC(context);
    if (pc >= (uintptr_t)host_call_check && pc < (uintptr_t)host_call_done)
        CONTEXT_PC(context) = (uintptr_t)host_call_restart;
}

struct kernel_action {
    void *handler;
    unsigned long flags;
    const void *restorer;
    uint64_t mask;
};

void *host_set_action(int signal, void *handler, unsigned long flags)
{
    enum { HAS_RESTORER = 0x04000000 };
    struct kernel_action action = { handler, flags | HAS_RESTORER, host_sigreturn, UINT64_MAX }, was = { 0 };
    syscall(SYS_rt_sigaction, signal, &action, &was, sizeof action.mask);
    return was.handler;
}

void *host_handler_of(int signal)
{
    struct kernel_action action = { 0 };
    syscall(SYS_rt_sigaction, signal, NULL, &action, sizeof action.mask);
    return action.handler;
}

uint64_t host_set_mask(uint64_t mask)
{
    uint64_t old = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask);
    return old;
}

enum {
    SAME_OPEN_FLAGS = O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC |
                      O_ASYNC | O_NOATIME | O_CLOEXEC | O_PATH | (O_TMPFILE & ~O_DIRECTORY),
};

static const struct {
    int guest, host;
} moved_open_flags[] = {
    { GUEST_O_DIRECT, O_DIRECT },
    { GUEST_O_LARGEFILE, KERNEL_O_LARGEFILE },
    { GUEST_O_DIRECTORY, O_DIRECTORY },
    { GUEST_O_NOFOLLOW, O_NOFOLLOW },
};

int open_flags_to_host(uint64_t flags)
{
    int host = (int)flags & SAME_OPEN_FLAGS;
    for (size_t i = 0; i < COUNT_OF(moved_open_flags); i++)
        if (flags & moved_open_flags[i].guest) host |= moved_open_flags[i].host;
    return host;
}

int open_flags_to_guest(int flags)
{
    int converted = flags & SAME_OPEN_FLAGS;
    for (size_t i = 0; i < COUNT_OF(moved_open_flags); i++)
        if (flags & moved_open_flags[i].host) converted |= moved_open_flags[i].guest;
    return converted;
}
