/* Signal frames, alternate stacks, and the guest's handlers for faults. */
#include "abi/page.h"
#include "abi/trap.h"
#include "linux/signals.h"

#define GUEST_SS_AUTODISARM (1U << 31)

static bool on_alternate_stack(const struct guest_stack *stack, uint64_t sp)
{
    return !(stack->flags & GUEST_SS_AUTODISARM) && sp > stack->sp && sp - stack->sp <= stack->size;
}

static struct guest_stack describe_stack(const struct guest_stack *stack, uint64_t sp)
{
    struct guest_stack shown = *stack;
    shown.flags |= !stack->size ? SS_DISABLE : on_alternate_stack(stack, sp) ? SS_ONSTACK : 0;
    return shown;
}

static long set_stack(struct guest_stack *stack, const struct guest_stack *wanted, uint64_t sp)
{
    uint32_t mode = wanted->flags & ~GUEST_SS_AUTODISARM;
    if (on_alternate_stack(stack, sp)) return -EPERM;
    if (mode && mode != SS_DISABLE && mode != SS_ONSTACK) return -EINVAL;
    if (mode != SS_DISABLE && wanted->size < GUEST_MIN_SIGNAL_STACK) return -ENOMEM;
    *stack = (struct guest_stack){ 0 };
    if (mode != SS_DISABLE)
        *stack = (struct guest_stack){ wanted->sp, wanted->flags - mode, 0, wanted->size };
    return 0;
}

long sys_sigaltstack(struct call *call)
{
    struct guest_stack *stack = &call->thread->signals.stack, *old = call->arg[1].p;
    uint64_t sp = rvbox_hart_cpu(call->thread->hart)->x[RVBOX_SP];
    if (old) *old = describe_stack(stack, sp);
    return call->arg[0].p ? set_stack(stack, call->arg[0].p, sp) : 0;
}

static struct guest_registers registers_of(rvbox_hart *hart)
{
    const rvbox_cpu *cpu = rvbox_hart_cpu(hart);
    struct guest_registers registers = { .fcsr = rvbox_hart_fcsr(hart) };
    memcpy(registers.x, cpu->x, sizeof registers.x);
    memcpy(registers.f, cpu->f, sizeof registers.f);
    registers.x[0] = cpu->pc;
    return registers;
}

static void set_registers(rvbox_hart *hart, const struct guest_registers *registers)
{
    rvbox_cpu *cpu = rvbox_hart_cpu(hart);
    memcpy(cpu->x, registers->x, sizeof cpu->x);
    memcpy(cpu->f, registers->f, sizeof cpu->f);
    cpu->pc = registers->x[0] & ~UINT64_C(1);
    cpu->x[0] = 0;
    rvbox_hart_set_fcsr(hart, registers->fcsr & 0xff);
}

/* Also clears vstart, for the handler. */
static long save_vectors(rvbox_hart *hart, uint64_t address)
{
    rvbox_vectors v, saved;
    rvbox_hart_vectors(hart, &v);
    saved = v;
    saved.registers = (uint8_t *)(address + sizeof v);
    v.vstart = 0;
    rvbox_hart_set_vectors(hart, &v);
    return guest_write(address, &saved, sizeof v) ||
           guest_write(address + sizeof v, v.registers, 32 * v.vlenb) ||
           guest_write(address + sizeof v + 32 * v.vlenb, &(uint64_t){ 0 }, sizeof(uint64_t));
}

static long restore_vectors(rvbox_hart *hart, uint64_t address)
{
    rvbox_vectors v, saved;
    if (guest_read(address, &saved, sizeof saved)) return -EFAULT;
    rvbox_hart_set_vectors(hart, &saved);
    rvbox_hart_vectors(hart, &v);
    return guest_read((uintptr_t)saved.registers, v.registers, 32 * v.vlenb);
}

void frames_map_trampoline(void)
{
    /* Unwinders recognise a signal frame by these two instructions. */
    static const uint32_t code[] = { 0x08b00893 /* li a7, 139 */, 0x00000073 /* ecall */ };
    rvbox_sandbox *box = current_space()->memory.box;
    rvbox_mapping page = { 0, RVBOX_PAGE_SIZE, RVBOX_READ | RVBOX_WRITE };
    if (!rvbox_map(box, &page, RVBOX_ANYWHERE, -1, 0) && !guest_write(page.address, code, sizeof code) &&
        !rvbox_protect(box, page.address, page.length, RVBOX_READ | RVBOX_EXEC))
        current_space()->sigreturn_code = page.address;
}

static struct suspended_hart *suspended_at(struct thread *thread, uint64_t frame)
{
    struct suspended_hart *ring = thread->signals.suspended;
    for (int i = 0; ring && i < MAX_SUSPENDED_HARTS; i++)
        if (ring[i].hart && ring[i].frame == frame) return &ring[i];
    return NULL;
}

static void abandon(struct suspended_hart *suspended)
{
    if (!suspended || !suspended->hart) return;
    rvbox_hart_free(suspended->hart);
    suspended->hart = NULL;
}

static bool switches_stack(const struct thread *thread, const struct guest_action *action)
{
    const struct guest_stack *stack = &thread->signals.stack;
    uint64_t sp = rvbox_hart_cpu(thread->hart)->x[RVBOX_SP];
    return action->flags & SA_ONSTACK && stack->size && !on_alternate_stack(stack, sp);
}

/* Unless the action asks for the alternate stack, the frame goes below `top`. */
static bool push_below(struct thread *thread, const struct guest_action *action, const siginfo_t *info,
                       uint64_t top)
{
    struct thread_signals *signals = &thread->signals;
    rvbox_cpu *cpu = rvbox_hart_cpu(thread->hart);
    struct guest_signal_frame frame = {
        .info = *info,
        .stack = describe_stack(&signals->stack, cpu->x[RVBOX_SP]),
        .mask = signals->mask,
        .registers = registers_of(thread->hart),
    };
    if (switches_stack(thread, action)) top = signals->stack.sp + signals->stack.size;
    rvbox_vectors v; /* as on Linux, a thread that has used none saves none */
    uint32_t vector_size = frame.registers.next_size =
        rvbox_hart_vectors(thread->hart, &v) ? vector_record_size(v.vlenb) : 0;
    if (vector_size) frame.registers.next_magic = GUEST_VECTOR_MAGIC;
    uint64_t address = align_down(top - sizeof frame - vector_size, 16),
             return_address = thread->process->space->sigreturn_code;
    if (on_alternate_stack(&signals->stack, top) && !on_alternate_stack(&signals->stack, address))
        return false;
    if (!return_address || guest_write(address, &frame, sizeof frame) ||
        (vector_size && save_vectors(thread->hart, address + sizeof frame)))
        return false;
    abandon(suspended_at(thread, address)); /* a handler whose frame was here has left by longjmp */

    if (signals->stack.flags & GUEST_SS_AUTODISARM) signals->stack = (struct guest_stack){ 0 };
    signals->mask = (signals->waited ? signals->wait_mask : signals->mask) | action->mask;
    if (!(action->flags & SA_NODEFER)) signals->mask |= SIGNAL_BIT(info->si_signo);
    signals->waited = false;
    cpu->pc = action->handler & ~UINT64_C(1);
    cpu->x[RVBOX_RA] = return_address;
    cpu->x[RVBOX_SP] = address;
    cpu->x[RVBOX_A0] = (uint64_t)info->si_signo;
    cpu->x[RVBOX_A0 + 1] = address;
    cpu->x[RVBOX_A0 + 2] = address + offsetof(struct guest_signal_frame, flags);
    return true;
}

bool frame_push(struct thread *thread, const struct guest_action *action, const siginfo_t *info)
{
    return push_below(thread, action, info, rvbox_hart_cpu(thread->hart)->x[RVBOX_SP]);
}

static uint64_t handler_stack_size(void)
{
    enum { LARGEST = 1 << 20 };
    uint64_t share = rvbox_sandbox_config_of(current_space()->memory.box)->size / 16;
    return share < LARGEST ? share : LARGEST;
}

static uint64_t map_handler_stack(void)
{
    rvbox_mapping stack = { 0, handler_stack_size() + RVBOX_PAGE_SIZE, RVBOX_READ | RVBOX_WRITE };
    if (rvbox_map(current_space()->memory.box, &stack, RVBOX_ANYWHERE, -1, 0)) return 0;
    rvbox_protect(current_space()->memory.box, stack.address, RVBOX_PAGE_SIZE, 0);
    return stack.address;
}

/* After a trap that is not precise, sp is unknown and the hart must stay as it is. So the handler gets
 * another hart, and a stack that nothing else uses. */
static bool push_on_second_hart(struct thread *thread, const struct guest_action *action,
                                const siginfo_t *info, const rvbox_hart_fault *fault)
{
    struct thread_signals *signals = &thread->signals;
    if (!signals->suspended &&
        !(signals->suspended = calloc(MAX_SUSPENDED_HARTS, sizeof *signals->suspended)))
        return false;
    struct suspended_hart *slot = &signals->suspended[signals->suspended_count++ % MAX_SUSPENDED_HARTS];
    abandon(slot);
    if (!switches_stack(thread, action)) {
        if (fault->kind == TRAP_STACK_OVERFLOW) return false;
        if (!slot->stack && !(slot->stack = map_handler_stack())) return false;
    }
    rvbox_hart *first = thread->hart, *second = thread_new_hart(thread, first);
    if (!second) return false;
    thread->hart = second;
    rvbox_hart_cpu(second)->pc = fault->pc;
    slot->shown = registers_of(second);
    if (!push_below(thread, action, info, slot->stack + RVBOX_PAGE_SIZE + handler_stack_size())) return false;
    slot->hart = first;
    slot->frame = rvbox_hart_cpu(second)->x[RVBOX_SP];
    slot->fault = *fault;
    return true;
}

void frames_release(struct thread *thread)
{
    struct suspended_hart *ring = thread->signals.suspended;
    for (int i = 0; ring && i < MAX_SUSPENDED_HARTS; i++) {
        abandon(&ring[i]);
        if (ring[i].stack)
            rvbox_unmap(thread->process->space->memory.box, ring[i].stack,
                        handler_stack_size() + RVBOX_PAGE_SIZE);
    }
    free(ring);
    thread->signals.suspended = NULL;
}

static int fault_code(const rvbox_hart_fault *fault)
{
    uint64_t at = fault->address;
    rvbox_mapping part;
    switch (fault->kind) {
    case TRAP_MISALIGNED_ATOMIC: return BUS_ADRALN;
    case TRAP_BUS_ERROR: return BUS_ADRERR;
    case TRAP_ILLEGAL_INSTRUCTION: return ILL_ILLOPC;
    case TRAP_BREAKPOINT: return TRAP_BRKPT;
    default:
        return memory_next_part(current_space()->memory.box, &at, at + 1, &part) ? SEGV_ACCERR : SEGV_MAPERR;
    }
}

static _Noreturn void end_by_fault(const rvbox_hart_fault *fault, bool needs_precise)
{
    process_end((rvbox_linux_result){ .end = RVBOX_LINUX_TRAPPED,
                                      .signal = trap_signal(fault->kind),
                                      .fault = *fault,
                                      .needs_precise = needs_precise });
}

void signals_on_fault(struct thread *thread, rvbox_hart_fault fault)
{
    signals_block();
    fault.kind = trap_classify(fault.kind, fault.address, thread->process->space->guard_start,
                               thread->process->space->stack_bottom);
    siginfo_t info;
    memset(&info, 0, sizeof info);
    info.si_signo = trap_signal(fault.kind);
    info.si_code = fault_code(&fault);
    info.si_addr = (void *)(uintptr_t)fault.address;
    if (thread->process->config->strace) strace_signal(info.si_signo, thread->process->deadline_ns);

    struct guest_action action = signals_take_action(thread->process, info.si_signo);
    if (action.handler <= GUEST_SIG_IGN || thread->signals.mask & SIGNAL_BIT(info.si_signo) ||
        !(fault.precise ? frame_push(thread, &action, &info)
                        : push_on_second_hart(thread, &action, &info, &fault)))
        end_by_fault(&fault, false);
    signals_deliver(thread);
}

long sys_rt_sigreturn(struct call *call)
{
    struct thread *thread = call->thread;
    uint64_t address = rvbox_hart_cpu(thread->hart)->x[RVBOX_SP];
    struct guest_signal_frame frame;
    if (guest_read(address, &frame, sizeof frame) || (frame.registers.next_magic == GUEST_VECTOR_MAGIC &&
                                                      restore_vectors(thread->hart, address + sizeof frame)))
        process_end((rvbox_linux_result){ .end = RVBOX_LINUX_SIGNALLED, .signal = SIGSEGV });
    long error = signals_set_mask(thread, frame.mask);
    if (error) return error;
    set_stack(&thread->signals.stack, &frame.stack, frame.registers.x[RVBOX_SP]);

    struct suspended_hart *suspended = suspended_at(thread, address);
    if (!suspended) {
        set_registers(thread->hart, &frame.registers);
        return CALL_NO_RESULT;
    }
    if (memcmp(&suspended->shown, &frame.registers, offsetof(struct guest_registers, reserved)))
        end_by_fault(&suspended->fault, true);
    rvbox_hart *second = thread->hart;
    thread->hart = suspended->hart;
    thread->retries = true;
    suspended->hart = NULL;
    rvbox_hart_free(second);
    /* The next fault takes the same slot, so handlers that return use up neither the ring nor more stacks. */
    thread->signals.suspended_count = (unsigned)(suspended - thread->signals.suspended);
    return CALL_NO_RESULT;
}
