/* The guest's floating-point flags. */
#pragma once

#include "aot/lower/machine.h"

/* These note what an instruction may have raised in the FPU: those flags, or any. */
void flags_may_rise(machine *m, value flags);
void flags_forget(machine *m);
