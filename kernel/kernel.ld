#include "kernel/shared/layout.h"

ENTRY(_start)

PHDRS {
    code PT_LOAD FLAGS(5);
    constants PT_LOAD FLAGS(4);
    data PT_LOAD FLAGS(6);
}

SECTIONS {
    . = KERNEL_CODE;
    .text : { *(.text.entry) *(.text .text.*) } :code
    . = ALIGN(PAGE_SIZE);
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } :constants
    ASSERT(. <= KERNEL_DATA, "the kernel's code and constants outgrow their region")

    . = KERNEL_DATA;
    .data : { *(.data .data.* .sdata .sdata.*) } :data
    .bss : { *(.sbss .sbss.* .bss .bss.*) } :data
    ASSERT(. <= KERNEL_END, "the kernel's data outgrows its region")

    /DISCARD/ : { *(.eh_frame) }
}
