/* Objects that the stub's link must refuse. */
#if defined(HAS_DATA)
    .section .bss.fault, "awR"
    .zero 4
#elif defined(TOO_LARGE)
    .section .rodata.fault, "aR"
    .zero 0x40000
#elif defined(COMES_FIRST)
    .section .text.entry, "axR"
    nop
#endif
