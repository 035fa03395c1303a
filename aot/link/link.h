#pragma once

#include "aot/link/partition.h"

/* Where the unit's header is in the linked image. */
enum { LINK_BASE = 0x10000, LINK_HEADER_ROOM = 128 };

#define CODE_END_NAME "rvbox.code_end"

/* Binds the partitions' objects, and has lld link them. Gives an ELF file whose .text is the unit's
 * header and code. */
rvbox_status link_partitions(const struct job *job, struct partition *partitions, struct buffer *out);

/* Makes a unit of that file. */
rvbox_status unit_write(const struct job *job, const struct partition *partitions, struct buffer linked,
                        struct buffer *out);
