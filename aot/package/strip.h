#pragma once

#include "cli/guest.h"

/* Empties the debug sections of a guest whose bytes are from malloc, and keeps its symbols. A file that has
 * none, or is laid out in an unusual way, stays as it is. */
void strip_debug(struct guest *guest);
