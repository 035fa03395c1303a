/* What a function's first instructions show about how it is best called: whether to inline it, or a part of
 * it. */
#pragma once

#include "aot/discover/program.h"

bool jumps_to_link(struct insn i, unsigned link);
bool can_inline(const struct program *p, uint64_t entry, unsigned link);
uint64_t after_early_exit(struct program *p, uint64_t entry);
bool is_epilogue(const struct program *p, uint64_t pc);
bool keeps_return_address(const struct program *p, uint64_t pc);
