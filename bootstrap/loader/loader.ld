#include "kernel/shared/layout.h"

ENTRY(loader_start)

SECTIONS {
    . = LOADER_AT;
    .text : { *(.text.entry) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    . = ALIGN(PAGE_SIZE);
    .data : { *(.data .data.* .sdata .sdata.*) }
    .bss : ALIGN(16) { bss_start = .; *(.sbss .sbss.* .bss .bss.*) }
    loader_end = ALIGN(PAGE_SIZE);
    /DISCARD/ : { *(.eh_frame) }
}
