#pragma once

#include "aot/analyze/analyze.h"
#include "aot/lower/module.h"

/* Defines a function in a module. Its callers may have left anything in the `ignored` registers. */
void lower_function(struct module *mod, const struct analysis *analysis, registers ignored);
