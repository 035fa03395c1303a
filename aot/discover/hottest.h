#pragma once

#include "aot/discover/function.h"
#include "aot/options.h"

/* Drops all functions but those that repay their translation, by the options' samples. */
void keep_hottest(struct function *functions, const struct translate_options *options);
