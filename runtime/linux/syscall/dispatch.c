/* Converts a call's arguments as its row says, and dispatches it, for processes and plugins alike. */
#include "linux/syscall.h"

#include <limits.h>
#include <string.h>

#define NONE ARG_NONE
#define INT ARG_INT
#define LONG ARG_LONG
#define HEX ARG_HEX
#define MODE ARG_MODE
#define FD ARG_FD
#define DIR ARG_DIR
#define PID ARG_PID
#define CLOCK ARG_CLOCK
#define TIMER ARG_TIMER
#define DATA ARG_DATA
#define STRING ARG_STRING
#define SOURCE ARG_SOURCE
#define SINK ARG_SINK
#define SIGSET SIZED(ARG_SIGSET, 8)
#define WAIT_MASK OPTIONAL(SIZED(ARG_WAIT_MASK, 8))
#define REMAINDER OPTIONAL(SIZED(ARG_REMAINDER, 16))
#define FD_FLAGS SIZED(ARG_FD_FLAGS, __builtin_ctz(O_CLOEXEC)) /* its size is the flag's position */
#define LOW_FD_FLAGS SIZED(ARG_FD_FLAGS, 0)                    /* such as MFD_CLOEXEC and FSOPEN_CLOEXEC */
#define IN(size) SIZED(ARG_IN, size)
#define OUT(size) SIZED(ARG_OUT, size)
#define INOUT(size) SIZED(ARG_INOUT, size)
#define OPTIONAL(argument) ((argument) | ARG_OPTIONAL)
#define SIZED(kind, size) ((kind) | (size) << ARG_SIZE_SHIFT)

#define AS_ROW(name, number, flags, ...) [number] = { #name, flags, { __VA_ARGS__ } },
static const struct call_row rows[CALL_COUNT + 1] = { LINUX_CALLS(AS_ROW, AS_ROW) };

const struct call_row *call_row(uint64_t number) { return &rows[number < CALL_COUNT ? number : CALL_COUNT]; }

/* Where the copies of one call's arguments live. No row has more than two strings. */
struct copies {
    _Alignas(16) char structs[CALL_MAX_ARGUMENTS][CALL_MAX_STRUCT];
    char strings[2][PATH_MAX];
    int string_count;
};

long call_string(rvbox_sandbox *box, uint64_t address, char *to, size_t size)
{
    rvbox_status status = rvbox_read_string(box, address, to, size);
    return !status ? (long)strlen(to) : status == RVBOX_ERR_LIMIT ? -ENAMETOOLONG : -EFAULT;
}

static long convert_in(const struct personality *personality, struct call *call, int i, unsigned argument,
                       struct copies *copies)
{
    uint64_t raw = call->arg[i].n = call->raw[i];
    unsigned kind = argument & ARG_KIND_MASK, size = argument >> ARG_SIZE_SHIFT;
    if (argument & ARG_OPTIONAL && !raw) return 0;

    switch (kind) {
    case ARG_FD_FLAGS:
        call->cloexec = raw >> size & 1;
        call->arg[i].n |= 1L << size;
        return 0;
    case ARG_STRING: {
        long length =
            call_string(call->box, raw, call->arg[i].p = copies->strings[copies->string_count++], PATH_MAX);
        return length < 0 ? length : 0;
    }
    case ARG_SOURCE:
    case ARG_SINK:
        return (call->arg[i].p = rvbox_host_address(call->box, raw, call->raw[i + 1])) ? 0 : -EFAULT;
    case ARG_DATA: call->arg[i].p = rvbox_host_address(call->box, raw, 0); return 0;
    case ARG_REMAINDER:
    case ARG_OUT: call->arg[i].p = memset(copies->structs[i], 0, size); return 0;
    case ARG_IN:
    case ARG_INOUT:
    case ARG_SIGSET:
    case ARG_WAIT_MASK:
        if (rvbox_read(call->box, raw, call->arg[i].p = copies->structs[i], size)) return -EFAULT;
        return kind == ARG_IN || kind == ARG_INOUT ? 0 : personality->acquire(call, i, kind);
    case ARG_FD:
    case ARG_DIR:
    case ARG_PID:
    case ARG_TIMER:
    case ARG_CLOCK: return personality->acquire(call, i, kind);
    default: return 0;
    }
}

static long convert_out(const struct call *call, int i, unsigned argument, long result)
{
    unsigned kind = argument & ARG_KIND_MASK;
    bool is_due = kind == ARG_INOUT || (kind == ARG_OUT && result >= 0) ||
                  (kind == ARG_REMAINDER && result == -EINTR &&
                   !(call->number == NR_clock_nanosleep && call->raw[1] & TIMER_ABSTIME));
    if (!call->arg[i].p || !is_due) return result;
    bool failed = rvbox_write(call->box, call->raw[i], call->arg[i].p, argument >> ARG_SIZE_SHIFT);
    return failed && result >= 0 ? -EFAULT : result;
}

/* Inlined, since the host's kernel clears the return predictor, and each return after a system call is
 * mispredicted. */
static inline __attribute__((always_inline)) long serve(const struct personality *personality,
                                                        struct call *call)
{
    const struct call_row *row = call_row(call->number);
    if (!row->name || !personality->handlers[call->number]) return -ENOSYS;
    long result = !(row->flags & ALL_RIGHTS) ? 0
                  : personality->admit       ? personality->admit(row->flags & ALL_RIGHTS)
                                             : -EPERM;

    struct copies copies;
    copies.string_count = 0;
    int count = 0;
    /* Arguments past the row's stay zero, so the host never sees a register that nothing has checked. */
    while (!result && count < CALL_MAX_ARGUMENTS && row->arguments[count])
        if (!(result = convert_in(personality, call, count, row->arguments[count], &copies))) count++;
    if (!result) result = personality->handlers[call->number](call);
    if (personality->release) result = personality->release(call, row, count, result);
    for (int i = 0; i < count; i++) result = convert_out(call, i, row->arguments[i], result);
    return result;
}

long call_dispatch(const struct personality *personality, struct call *call, rvbox_cpu *cpu)
{
    call->number = cpu->x[RVBOX_A7];
    call->cloexec = false;
    memcpy(call->raw, &cpu->x[RVBOX_A0], sizeof call->raw);
    memset(call->arg, 0, sizeof call->arg);
    memset(call->file, 0, sizeof call->file);

    long result = serve(personality, call);
    if (call->traces) strace_call(call, result);
    if (result == HOST_RESTART)
        cpu->pc -= ECALL_BYTES;
    else if (result != CALL_NO_RESULT)
        cpu->x[RVBOX_A0] = (uint64_t)result;
    return result;
}
