/* A unit's header and tables. The line table is not checked: its reader takes any bytes. */
#include "core/unit.h"
#include "abi/page.h"
#include "abi/plan.h"
#include "support/error.h"
#include "verify/function.h"

#include <elf.h>
#include <stdlib.h>

static enum rule check_tables(const uint8_t *bytes, size_t size, struct verify_code *code)
{
    const struct unit_header *h = (const void *)bytes;
    enum rule broken = RULE_NONE;
    if (!rule_require(&broken, unit_tables_fit(h, size), RULE_TABLE_PLACE)) return broken;
    bool has_size =
        is_power_of_two(h->memory_size) && h->memory_size >= PLAN_MIN_SIZE && h->memory_size <= PLAN_MAX_SIZE;
    rule_require(&broken, has_size && (h->machine == EM_X86_64 || h->machine == EM_AARCH64), RULE_MACHINE);
    *code = (struct verify_code){ .machine = h->machine,
                                  .memory_size = h->memory_size,
                                  .bytes = bytes,
                                  .size = size,
                                  .readable_before = sizeof(uint64_t), /* the load bias */
                                  .functions = (const void *)(bytes + h->functions.offset),
                                  .function_count = h->functions.count,
                                  .code_end = h->code.offset + h->code.count };

    const struct unit_entry *entries = (const void *)(bytes + h->entries.offset);
    for (uint32_t k = 0; k < h->entries.count && !broken; k++)
        rule_require(&broken,
                     is_function_start(code, entries[k].native) && entries[k].osr_index <= MAX_OSR_INDEX,
                     RULE_ENTRY);

    /* So that attaching the unit hashes no byte twice. */
    const struct unit_extent *extents = (const void *)(bytes + h->extents.offset);
    for (uint32_t k = 0, end = 0; k < h->extents.count && !broken; end = extents[k++].end)
        rule_require(&broken, end <= extents[k].start && extents[k].start <= extents[k].end, RULE_EXTENT);
    return broken;
}

rvbox_status verify_tables(const void *bytes, size_t size, struct verify_code *out)
{
    *out = (struct verify_code){ 0 };
    if (unit_check_abi(bytes, size)) return RVBOX_ERR_FORMAT;
    enum rule broken = check_tables(bytes, size, out);
    return broken ? rvbox_fail(RVBOX_ERR_FORMAT, "the native code fails verification: %s", rule_text(broken))
                  : RVBOX_OK;
}

rvbox_status verify_unit(const void *bytes, size_t size)
{
    struct verify_code code;
    struct verify_scratch scratch = { 0 };
    rvbox_status st = verify_tables(bytes, size, &code);
    for (uint32_t k = 0; !st && k < code.function_count; k++) st = verify_function(&code, k, &scratch);
    free(scratch.memory);
    return st;
}
