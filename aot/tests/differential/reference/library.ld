/* One segment at CODE_START, with the table of library.S first. */
ENTRY(memcpy)
PHDRS { all PT_LOAD FLAGS(5); }
SECTIONS {
    . = 0x10000;
    .text : { *(.routines) *(.text*) end_of_instructions = .; } :all
    .rodata : { *(.rodata* .srodata*) }
    .got : { *(.got*) }
    /DISCARD/ : { *(.eh_frame .note*) }
}
