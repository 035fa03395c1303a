/* Moves a running guest from baseline code onto optimised code, where that pays. docs/cache.md has the rules.
 */
#pragma once

#include "elf/guest.h"
#include "rvbox_system.h"

/* Attaches the cached native code of a file that was just mapped, and takes its samples unless that covers
 * the whole file. `fd` is the file, or -1 if its bytes last as long as the process. Calls must not overlap.
 */
void tiering_add(rvbox_sandbox *box, const struct elf_file *guest, int fd, uint64_t bias);

/* Ends the translation under way, and starts none for a moment. */
void tiering_interrupt(void);

void tiering_before_fork(void);
void tiering_after_fork(bool in_child);
