#pragma once

#include "support/options.h"

/* `rvbox compile`. Dies on a failure, leaving existing outputs as they were. */
void compile(const struct options *given);
