/* Runs whatever has no native code. */
#pragma once

#include "core/hart.h"

enum interpreter_exit {
    INTERPRETER_PAUSED, /* at a native entry, a request, or the return address */
    INTERPRETER_ECALL,  /* after one, which has not been served */
    INTERPRETER_TRAPPED,
};

/* These leave all state in the context. */
enum interpreter_exit interpret(rvbox_hart *hart);
enum interpreter_exit interpret_one(rvbox_hart *hart);
