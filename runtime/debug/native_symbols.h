/* Tells perf and gdb which guest function each piece of native code stands for. */
#pragma once

#include "elf/guest.h"
#include "rvbox_system.h"

void native_symbols_add(const rvbox_unit *unit, const struct elf_file *guest);

void native_symbols_before_fork(void);
void native_symbols_after_fork(bool in_child);
