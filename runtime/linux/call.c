/* Converts a call's arguments as its row says, and dispatches it. */
#include "linux/call.h"

#include "linux/family.h"
#include "linux/signals.h"

#include <sys/mman.h>

#define NONE ARG_NONE
#define INT ARG_INT
#define LONG ARG_LONG
#define HEX ARG_HEX
#define MODE ARG_MODE
#define FD ARG_FD
#define DIR ARG_DIR
#define PID ARG_PID
#define CLOCK ARG_CLOCK
#define STRING ARG_STRING
#define SOURCE ARG_SOURCE
#define SINK ARG_SINK
#define SIGSET SIZED(ARG_SIGSET, 8)
#define WAIT_MASK OPTIONAL(SIZED(ARG_WAIT_MASK, 8))
#define FD_FLAGS SIZED(ARG_FD_FLAGS, __builtin_ctz(O_CLOEXEC)) /* its size is the flag's position */
#define MEMFD_FLAGS SIZED(ARG_FD_FLAGS, __builtin_ctz(MFD_CLOEXEC))
#define IN(size) SIZED(ARG_IN, size)
#define OUT(size) SIZED(ARG_OUT, size)
#define INOUT(size) SIZED(ARG_INOUT, size)
#define OPTIONAL(argument) ((argument) | ARG_OPTIONAL)
#define SIZED(kind, size) ((kind) | (size) << ARG_SIZE_SHIFT)
#define NEEDS_HOST CALL_NEEDS_HOST
#define IN_PLUGIN CALL_IN_PLUGIN
#define BETWEEN_RUNS CALL_BETWEEN_RUNS
#define GIVES_FD CALL_GIVES_FD
#define GIVES_ADDRESS CALL_GIVES_ADDRESS

#define SAME_ROW(name, number, flags, ...) [number] = { #name, NULL, SYS_##name, flags, { __VA_ARGS__ } },
#define OWN_ROW(name, number, flags, ...) [number] = { #name, sys_##name, 0, flags, { __VA_ARGS__ } },
static const struct call_row rows[CALL_COUNT + 1] = { LINUX_CALLS(SAME_ROW, OWN_ROW) };

const struct call_row *call_row(uint64_t number) { return &rows[number < CALL_COUNT ? number : CALL_COUNT]; }

/* Where the copies of one call's arguments live. No row has more than two strings. */
struct copies {
    _Alignas(16) char structs[CALL_MAX_ARGUMENTS][CALL_MAX_STRUCT];
    char strings[2][PATH_MAX];
    int string_count;
};

/* Negative clocks hold a descriptor, or the process or thread whose CPU time they count. */
static bool may_read_clock(int clock)
{
    enum { CLOCK_FD = 3, CLOCK_TYPE_BITS = 3 };
    if (clock >= 0) return true;
    return (clock & CLOCK_FD) != CLOCK_FD && family_may_see(~(clock >> CLOCK_TYPE_BITS));
}

static long convert_in(struct call *call, int i, unsigned argument, struct copies *copies)
{
    uint64_t raw = call->raw[i];
    size_t size = argument >> ARG_SIZE_SHIFT;
    if (argument & ARG_OPTIONAL && !raw) return 0;

    switch (argument & ARG_KIND_MASK) {
    case ARG_FD:
        if (!(call->file[i] = fds_get(&call->process->fds, (int)raw))) return -EBADF;
        call->arg[i].n = call->file[i]->host;
        return 0;
    case ARG_DIR:
        if ((int)raw == AT_FDCWD) return 0;
        if (!(call->file[i] = fds_get(&call->process->fds, (int)raw))) call->file[i] = file_invalid();
        call->arg[i].n = call->file[i]->host;
        return 0;
    case ARG_FD_FLAGS:
        call->cloexec = raw >> size & 1;
        call->arg[i].n |= 1L << size;
        return 0;
    case ARG_PID: return family_may_see((int)raw) ? 0 : -ESRCH;
    case ARG_CLOCK: return may_read_clock((int)raw) ? 0 : -EINVAL;
    case ARG_STRING: {
        call->arg[i].p = copies->strings[copies->string_count++];
        long length = guest_string(raw, call->arg[i].p, PATH_MAX);
        return length < 0 ? length : 0;
    }
    case ARG_SOURCE:
    case ARG_SINK: return (call->arg[i].p = guest_span(raw, call->raw[i + 1])) ? 0 : -EFAULT;
    case ARG_OUT: call->arg[i].p = memset(copies->structs[i], 0, size); return 0;
    case ARG_IN:
    case ARG_INOUT: return guest_read(raw, call->arg[i].p = copies->structs[i], size);
    case ARG_SIGSET:
    case ARG_WAIT_MASK: {
        uint64_t *set = call->arg[i].p = copies->structs[i];
        if (guest_read(raw, set, size)) return -EFAULT;
        long error = (argument & ARG_KIND_MASK) == ARG_WAIT_MASK ? signals_begin_wait(call->thread, *set) : 0;
        *set &= ~FAULT_SIGNALS;
        return error;
    }
    }
    return 0;
}

static long convert_out(const struct call *call, int i, unsigned argument, long result)
{
    unsigned kind = argument & ARG_KIND_MASK;
    if (kind == ARG_WAIT_MASK) signals_end_wait(call->thread, result);
    if (!call->arg[i].p || !(kind == ARG_INOUT || (kind == ARG_OUT && result >= 0))) return result;
    long error = guest_write(call->raw[i], call->arg[i].p, argument >> ARG_SIZE_SHIFT);
    return error && result >= 0 ? error : result;
}

long call_forward(const struct call *call, long number)
{
    return host_call(&call->thread->attention, number, call->arg[0].n, call->arg[1].n, call->arg[2].n,
                     call->arg[3].n, call->arg[4].n, call->arg[5].n);
}

/* Inlined, since the host's kernel clears the return predictor, and each return after a system call is
 * mispredicted. */
static inline __attribute__((always_inline)) long dispatch(struct call *call, const struct call_row *row)
{
    if (!row->name) return -ENOSYS;
    if (row->flags & CALL_NEEDS_HOST && !guest.host) return guest_refuse_host(EPERM);

    struct copies copies;
    copies.string_count = 0;
    long result = 0;
    int count = 0;
    /* Arguments past the row's stay zero, so the host never sees a register that nothing has checked. */
    while (count < CALL_MAX_ARGUMENTS && row->arguments[count]) {
        call->arg[count].n = (long)call->raw[count];
        if ((result = convert_in(call, count, row->arguments[count], &copies))) break;
        count++;
    }
    if (!result) result = row->serve ? row->serve(call) : call_forward(call, row->host_number);
    if (row->flags & CALL_GIVES_FD) result = fds_adopt(&call->process->fds, result, call->cloexec);
    for (int i = 0; i < count; i++) {
        result = convert_out(call, i, row->arguments[i], result);
        if (call->file[i]) file_put(call->file[i]);
    }
    return result;
}

static void serve(struct thread *thread, rvbox_cpu *cpu)
{
    uint64_t number = cpu->x[RVBOX_A7];
    struct call call;
    call.thread = thread;
    call.process = thread->process;
    call.cloexec = false;
    memcpy(call.raw, &cpu->x[RVBOX_A0], sizeof call.raw);
    memset(call.arg, 0, sizeof call.arg);
    memset(call.file, 0, sizeof call.file);

    long result = dispatch(&call, call_row(number));
    if (guest.strace) strace_call(number, call.raw, result);
    if (result == HOST_RESTART)
        cpu->pc -= ECALL_BYTES;
    else if (result != CALL_NO_RESULT)
        cpu->x[RVBOX_A0] = (uint64_t)result;
}

void call_serve(struct thread *thread) { serve(thread, rvbox_hart_cpu(thread->hart)); }

void call_on_ecall(rvbox_hart *hart, rvbox_cpu *cpu, void *user)
{
    struct thread *thread = user;
    if (thread->attention) {
        /* A signal is pending: deliver it first, then execute the ecall again. */
        cpu->pc -= ECALL_BYTES;
        rvbox_hart_stop(hart);
    } else if (call_row(cpu->x[RVBOX_A7])->flags & CALL_BETWEEN_RUNS) {
        thread->call_waits = true;
        rvbox_hart_stop(hart);
    } else {
        serve(thread, cpu);
    }
}
