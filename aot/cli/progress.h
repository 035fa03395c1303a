/* One line on a terminal that shows how far a slow translation is. */
#pragma once

#include <stdint.h>

void progress_begin(const char *path);
void progress_update(uint64_t done, uint64_t total);
void progress_end(void);
