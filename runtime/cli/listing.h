/* The parts of `rvbox inspect` that go through a guest's symbols. */
#pragma once

#include "cli/guest.h"
#include "cli/outline.h"

/* The names of the global functions, as the items of an open list. */
void list_exports(struct outline *out, const struct guest *guest);

/* The instructions of the code sections, or else of the executable segments. In JSON, they are the items of
 * an open list. */
void list_instructions(struct outline *out, const struct guest *guest);
