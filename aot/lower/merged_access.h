/* Emits the wide accesses that analyze/merging.c has found. */
#pragma once

#include "aot/lower/machine.h"

/* Returns false if the current step has no part in one. */
bool lower_merged_access(machine *m);
