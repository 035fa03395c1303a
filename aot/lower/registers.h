/* Moves guest registers between SSA values, the variables that join blocks, and the context. */
#pragma once

#include "aot/lower/machine.h"

void registers_begin_block(machine *m, const struct block *b);
value register_view(machine *m, unsigned r, enum view view);
void register_set(machine *m, unsigned r, enum view view, value v);
void register_add_view(machine *m, unsigned r, enum view view, value v);

/* Writes those of `set` that are dirty to the context. */
void registers_flush(machine *m, registers set);

/* Stores the changed registers of `set` in their variables. */
void registers_publish(machine *m, registers set);

/* Brings the registers to the state that a block begins with. */
void registers_prepare_for(machine *m, const struct block *to);

/* Whether that takes more than setting variables. */
bool registers_need_moving(const machine *m, const struct block *to);
