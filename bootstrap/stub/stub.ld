#include "kernel/shared/block.h"

ENTRY(_start)

SECTIONS {
    . = STUB_ENTRY;
    .text : { *(.text.entry) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    ASSERT(. <= STUB_ENTRY + STUB_MAX_SIZE, "the stub is larger than 256 KiB")
    .data : { *(.data .data.* .sdata .sdata.* .sbss .sbss.* .bss .bss.* COMMON) }
    /DISCARD/ : { *(.eh_frame) }
}

ASSERT(_start == STUB_ENTRY && reflect_entry == STUB_REFLECT_ENTRY, "the stub does not begin with _start")
ASSERT(SIZEOF(.data) == 0, "the stub has writable data")
