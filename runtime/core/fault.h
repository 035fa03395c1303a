/* Turns SIGSEGV and SIGBUS in a sandbox into a return from the call that caused them. */
#pragma once

#include "rvbox_system.h"

struct host_fault {
    uint64_t address; /* the guest's */
    uintptr_t native_pc;
    bool is_illegal; /* native code that the translator would not emit */
    bool is_bus_error;
};

struct guard;

struct thread {
    rvbox_hart *hart;    /* the innermost one that this thread is running */
    struct guard *guard; /* likewise */
    bool has_signal_stack;
};

extern _Thread_local struct thread this_thread __attribute__((tls_model("initial-exec")));

void fault_install_handlers(void);

/* Also takes SIGILL and SIGFPE, which verified code can raise. The Linux layer passes those on by itself. */
void fault_catch_illegal_code(void);

/* Gives this thread an alternate signal stack, unless it has one. */
void fault_prepare_thread(void);

/* Returns false, and fills `*fault`, if `function` was abandoned. */
bool fault_guard(const rvbox_sandbox *box, void (*function)(void *), void *argument,
                 struct host_fault *fault);
