/* The guest that runs cases under qemu-riscv64. Standard input is a socket that brings a struct image, then
 * any number of states, each of which is answered with the state at the next signal. A signal's context both
 * sets and reports all of the registers. */
#include "../state.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <ucontext.h>

static void receive(void *to, size_t size)
{
    if (recv(0, to, size, MSG_WAITALL) != (ssize_t)size) _Exit(0);
}

static void *map(uintptr_t address, size_t size)
{
    return mmap((void *)address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                0);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)info;
    static struct state state;
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    struct __riscv_mc_d_ext_state *floats = &machine->__fpregs.__d;
    if (signal != SIGUSR1) {
        state.signal = signal;
        state.pc = machine->__gregs[REG_PC];
        memcpy(&state.x[1], &machine->__gregs[1], 31 * sizeof *state.x);
        memcpy(state.f, floats->__f, sizeof state.f);
        state.fcsr = floats->__fcsr;
        memcpy(state.data, (void *)DATA_START, DATA_SIZE);
        memcpy(state.stack, (void *)STACK_START, STACK_SIZE);
        send(0, &state, sizeof state, 0);
    }
    receive(&state, sizeof state);
    memcpy(machine->__gregs, state.x, sizeof state.x);
    machine->__gregs[REG_PC] = state.pc;
    memcpy(floats->__f, state.f, sizeof state.f);
    floats->__fcsr = state.fcsr;
    memcpy((void *)DATA_START, state.data, DATA_SIZE);
    memcpy((void *)STACK_START, state.stack, STACK_SIZE);
}

/* A case may change gp and tp, which the C library needs. */
static uintptr_t own_gp, own_tp;

static void enter_handler(int signal, siginfo_t *info, void *context)
{
    __asm__ volatile("mv gp, %0; mv tp, %1" : : "r"(own_gp), "r"(own_tp) : "memory");
    on_signal(signal, info, context);
}

int main(void)
{
    receive(map(CODE_START, CODE_SIZE), CODE_SIZE);
    receive(map(TABLES_START, TABLES_SIZE), TABLES_SIZE);
    mprotect((void *)CODE_START, CODE_SIZE, PROT_READ | PROT_EXEC);
    mprotect((void *)TABLES_START, TABLES_SIZE, PROT_READ);
    map(DATA_START, DATA_SIZE);
    map(STACK_START, STACK_SIZE);

    static char stack[64 << 10];
    __asm__("mv %0, gp; mv %1, tp" : "=r"(own_gp), "=r"(own_tp));
    sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL);
    const struct sigaction action = { .sa_sigaction = enter_handler, .sa_flags = SA_SIGINFO | SA_ONSTACK };
    const int signals[] = { SIGUSR1, SIGTRAP, SIGILL, SIGSEGV, SIGBUS };
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) sigaction(signals[i], &action, NULL);
    return raise(SIGUSR1);
}
