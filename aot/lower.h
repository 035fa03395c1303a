#pragma once

#include "module.h"

/* Defines a function in a module. */
void lower_function(struct module *mod, const struct function *f);
