/* The system calls, as C functions. docs/kernel-calls.md is the manual. Results are set only on success. */
#pragma once

#include "kernel/shared/syscall.h"

typedef word handle;

struct sys_result {
    enum error error;
    word values[3];
};

static inline struct sys_result sys(word number, word first, word second, word third, word fourth, word fifth)
{
    register word a0 __asm__("a0") = first;
    register word a1 __asm__("a1") = second;
    register word a2 __asm__("a2") = third;
    register word a3 __asm__("a3") = fourth;
    register word a4 __asm__("a4") = fifth;
    register word a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0), "+r"(a1), "+r"(a2), "+r"(a3), "+r"(a4) : "r"(a7) : "memory");
    return (struct sys_result){ (enum error)a0, { a1, a2, a3 } };
}

static inline struct sys_result sys3(word number, word first, word second, word third)
{
    return sys(number, first, second, third, 0, 0);
}

static inline enum error sys_word(struct sys_result result, word *out)
{
    if (!result.error) *out = result.values[0];
    return result.error;
}

static inline enum error sys_pointer(struct sys_result result, void **out)
{
    if (!result.error) *out = (void *)result.values[0];
    return result.error;
}

/* Memory. */

static inline enum error map_anon(word len, word perms, void **out)
{
    return sys_pointer(sys3(SYS_map_anon, len, perms, 0), out);
}
static inline enum error map_fixed(word va, word len, word perms)
{
    return sys3(SYS_map_fixed, va, len, perms).error;
}
static inline enum error unmap(word va, word len) { return sys3(SYS_unmap, va, len, 0).error; }
static inline enum error set_flags(word va, word len, word perms)
{
    return sys3(SYS_set_flags, va, len, perms).error;
}

/* Processes and threads. */

static inline enum error process_create(handle budget, handle *out)
{
    return sys_word(sys3(SYS_process_create, budget, 0, 0), out);
}
static inline enum error process_map(handle process, word from, word to, word len, word perms)
{
    return sys(SYS_process_map, process, from, to, len, perms).error;
}
static inline enum error process_start(handle process, const struct start *start)
{
    return sys3(SYS_process_start, process, (word)start, 0).error;
}

static inline _Noreturn void process_exit(word status)
{
    sys3(SYS_process_exit, status, 0, 0);
    __builtin_unreachable();
}

/* `stack_top` is a multiple of 16. thread_create() is the same, for a caller with no use for the ID. */
static inline enum error thread_start(word (*entry)(word), void *stack_top, word argument, word *id)
{
    return sys_word(sys3(SYS_thread_create, (word)entry, (word)stack_top, argument), id);
}
static inline enum error thread_create(word (*entry)(word), void *stack_top, word argument)
{
    return thread_start(entry, stack_top, argument, &(word){ 0 });
}

static inline _Noreturn void thread_exit(word status)
{
    sys3(SYS_thread_exit, status, 0, 0);
    __builtin_unreachable();
}

/* Returns OK once another thread calls thread_wake(), even if that came first, or else ERR_TIMEOUT. */
static inline enum error thread_sleep(word timeout_us)
{
    return sys3(SYS_thread_sleep, timeout_us, 0, 0).error;
}
static inline enum error thread_wake(word id) { return sys3(SYS_thread_wake, id, 0, 0).error; }

/* For a handler of reflected calls: the new thread returns from the same call, with 0. */
static inline enum error thread_fork(word sp, word tp, word *id)
{
    return sys_word(sys3(SYS_thread_fork, sp, tp, 0), id);
}

/* Handles and budgets. */

struct usage {
    word used, limit, machine_free;
};

static inline enum error endpoint_create(handle *out)
{
    return sys_word(sys3(SYS_endpoint_create, 0, 0, 0), out);
}
static inline enum error mint(handle original, word rights, word badge, handle *out)
{
    return sys_word(sys3(SYS_mint, original, rights, badge), out);
}
static inline enum error handle_close(handle closing) { return sys3(SYS_handle_close, closing, 0, 0).error; }
static inline enum error budget_create(word frames, word processes, handle *out)
{
    return sys_word(sys3(SYS_budget_create, frames, processes, 0), out);
}
static inline enum error budget_destroy(handle budget)
{
    return sys3(SYS_budget_destroy, budget, 0, 0).error;
}

static inline enum error budget_usage(handle budget, struct usage *out)
{
    struct sys_result result = sys3(SYS_budget_usage, budget, 0, 0);
    if (!result.error) *out = (struct usage){ result.values[0], result.values[1], result.values[2] };
    return result.error;
}

/* Messages. */

struct message {
    word words[MESSAGE_WORDS];
    void *pages;
    word len;
    enum page_mode mode;
    handle gift; /* the receiver gets a copy */

    /* Set on receipt. */
    enum message_kind kind;
    word badge;
    handle call;
};

static inline enum error sys_message(word number, handle target, struct message *m)
{
    register word a0 __asm__("a0") = target;
    register word a1 __asm__("a1") = m->words[0];
    register word a2 __asm__("a2") = m->words[1];
    register word a3 __asm__("a3") = m->words[2];
    register word a4 __asm__("a4") = m->words[3];
    register void *a5 __asm__("a5") = m->pages;
    register word a6 __asm__("a6") = m->len;
    register word a7 __asm__("a7") = number;
    register word t0 __asm__("t0") = m->gift;
    register word t1 __asm__("t1") = m->mode;
    register word t2 __asm__("t2");
    register word t3 __asm__("t3");
    register word t4 __asm__("t4");
    __asm__ volatile("ecall"
                     : "+r"(a0), "+r"(a1), "+r"(a2), "+r"(a3), "+r"(a4), "+r"(a5), "+r"(a6), "+r"(a7),
                       "+r"(t0), "+r"(t1), "=r"(t2), "=r"(t3), "=r"(t4)
                     :
                     : "memory");
    if (a0) return (enum error)a0;
    m->words[0] = a1;
    m->words[1] = a2;
    m->words[2] = a3;
    m->words[3] = a4;
    if (number == SYS_call || number == SYS_send) return OK;
    m->pages = a5;
    m->len = a6;
    m->gift = t0;
    m->mode = (enum page_mode)t1;
    m->badge = t2;
    m->kind = (enum message_kind)t3;
    m->call = t4;
    return OK;
}

/* The reply's words replace the message's. */
static inline enum error call(handle endpoint, struct message *message)
{
    return sys_message(SYS_call, endpoint, message);
}
static inline enum error send(handle endpoint, struct message *message)
{
    return sys_message(SYS_send, endpoint, message);
}

/* Takes no message with more than `max_len` bytes of pages, or with what the ACCEPT_ bits leave out. */
static inline enum error receive(handle endpoint, word timeout_us, word max_len, word accept,
                                 struct message *out)
{
    *out = (struct message){ .words = { timeout_us, max_len, accept } };
    return sys_message(SYS_receive, endpoint, out);
}

static inline enum error reply(handle to, const word words[MESSAGE_WORDS])
{
    return sys(SYS_reply, to, words[0], words[1], words[2], words[3]).error;
}

/* Replies to `message` with its own words, then receives the next into it, with no timeout. */
static inline enum error reply_receive(handle endpoint, word max_len, word accept, struct message *message)
{
    message->pages = (void *)endpoint;
    message->len = max_len;
    message->mode = (enum page_mode)accept;
    return sys_message(SYS_reply_receive, message->call, message);
}

/* Devices and the machine. */

static inline enum error map_device(handle device, handle interrupts, void **out)
{
    return sys_pointer(sys3(SYS_map_device, device, interrupts, 0), out);
}
static inline enum error interrupt_done(handle device)
{
    return sys3(SYS_interrupt_done, device, 0, 0).error;
}

static inline enum error dma_alloc(handle device, word len, void **out, paddr *physical)
{
    struct sys_result result = sys3(SYS_dma_alloc, device, len, 0);
    if (!result.error) physical->pa = result.values[1];
    return sys_pointer(result, out);
}

static inline uint64_t time_now(void)
{
    struct sys_result result = sys3(SYS_time_now, 0, 0, 0);
    return (uint64_t)result.values[1] << 32 | result.values[0];
}

static inline enum error random_bytes(void *buffer, word len)
{
    return sys3(SYS_random, (word)buffer, len, 0).error;
}
static inline enum error system_reset(handle power, word status)
{
    return sys3(SYS_system_reset, power, status, 0).error;
}
