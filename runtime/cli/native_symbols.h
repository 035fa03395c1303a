/* Tells perf and gdb which guest function each piece of native code stands for. */
#pragma once

#include "cli/guest.h"
#include "core/rvbox_system.h"

void native_symbols_add(const rvbox_unit *unit, const struct guest *guest);

void native_symbols_before_fork(void);
void native_symbols_after_fork(bool in_child);
