/* All the reasons for which the verifier refuses a unit. */
#pragma once

#include <stdbool.h>

// clang-format off
#define VERIFY_RULES(X)                                                                                      \
    X(MACHINE,     "it is for an unknown machine or memory size")                                            \
    X(TABLE_PLACE, "a table lies outside the unit")                                                          \
    X(EXTENT,      "the extents of guest code are out of order")                                             \
    X(ENTRY,       "an entry is not the start or a loop of a function")                                         \
    X(FUNCTION,    "a function is misplaced or too long")                                                    \
    X(PROLOGUE,    "a function does not start with a safepoint")                                             \
    X(INSTRUCTION, "an instruction is not on the list")                                                      \
    X(REGISTER,    "an instruction names a reserved register")                                               \
    X(FPU,         "an instruction uses the host's floating-point state")                                    \
    X(ADDRESS,     "an access is not to the sandbox, the context, the frame or a constant")                  \
    X(MASK,        "a guest address is not masked")                                                          \
    X(OFFSET,      "an offset reaches past the guards")                                                      \
    X(CONTEXT,     "an access is to a protected part of the context")                                        \
    X(CONSTANT,    "an access is not a load of the unit's own bytes")                                        \
    X(FRAME,       "an access is outside the function's frame")                                              \
    X(DEPTH,       "the stack pointer leaves the frame's limits")                                            \
    X(JOIN,        "paths meet with different stack pointers")                                               \
    X(RETURN,      "a function ends with its frame still on the stack")                                      \
    X(TARGET,      "a jump goes into an instruction, or past a mask")                                        \
    X(CALLEE,      "a call or jump leaves the function, but not for the start of one")                       \
    X(SLOT,        "an indirect call or jump is not through a slot that the runtime fills")                  \
    X(JUMP_TABLE,  "a jump table is missing or too long")                                                    \
    X(END,         "control runs off the end of a function")                                                 \
    X(SAFEPOINT,   "a loop has no safepoint")
// clang-format on

#define AS_RULE(name, text) RULE_##name,
enum rule { RULE_NONE, VERIFY_RULES(AS_RULE) RULE_COUNT };

const char *rule_text(enum rule rule);

/* Keeps the first rule that is broken. Tests wrap this, to see what happens without a rule. */
void rule_break(enum rule *broken, enum rule rule);

static inline bool rule_require(enum rule *broken, bool holds, enum rule rule)
{
    if (__builtin_expect(!holds, false)) rule_break(broken, rule);
    return holds;
}
