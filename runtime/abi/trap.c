#include "abi/trap.h"

#include <stdbool.h>

#define AS_ROW(kind, name, signal) [kind] = { name, signal },
static const struct {
    const char *name;
    int signal;
} kinds[] = { TRAP_KINDS(AS_ROW) };

const char *trap_name(uint32_t kind) { return kind < TRAP_KIND_COUNT ? kinds[kind].name : "unknown trap"; }

int trap_signal(uint32_t kind) { return kinds[kind < TRAP_KIND_COUNT ? kind : TRAP_LOAD_FAULT].signal; }

enum trap_kind trap_classify(enum trap_kind kind, uint64_t address, uint64_t guard_start,
                             uint64_t stack_bottom)
{
    bool is_access = kind == TRAP_LOAD_FAULT || kind == TRAP_STORE_FAULT;
    return is_access && address >= guard_start && address < stack_bottom ? TRAP_STACK_OVERFLOW : kind;
}
