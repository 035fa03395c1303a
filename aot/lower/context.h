/* What translated code gets from the runtime: the context, the helpers, and guest addresses. */
#pragma once

#include "aot/lower/machine.h"

#define CONTEXT_FIELD(m, field) context_at(m, offsetof(struct context, field))
value context_at(machine *m, size_t offset);
value context_load(machine *m, LLVMTypeRef type, value pointer);

value declare_helper(machine *m, enum helper which, LLVMTypeRef type, unsigned convention);
value helper_function(machine *m, enum helper which); /* one with the convention of translated code */

/* Where an address of the ELF file is at run time. */
value guest_address(machine *m, uint64_t link_address);
