/* Lowers the instructions of a block. */
#pragma once

#include "aot/lower/machine.h"

/* Stores each register of `to_store` in the context as soon as the steps are done with it. */
void lower_steps(machine *m, const struct step *s, const struct step *end, registers to_store);
