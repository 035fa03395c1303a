/* Every fixed address, and all that differs between Sv39 and Sv32. Assembly and linker scripts read it too.
 *
 *     user:   [image][heap] [stub] [mmap, messages] [map_anon] [guard][stack] [startup] [first stack]
 *     kernel: [physmap] [PLIC][devices] [process area] [code][data] [stacks]            (Sv32's order)
 */
#pragma once

#ifndef XLEN /* host tests choose a width */
#define XLEN __riscv_xlen
#endif

#if XLEN == 64
#define LEVELS 3
#define INDEX_BITS 9
#define ASID_BITS 16
#define SATP_MODE 0x8000000000000000
#define SATP_ASID_SHIFT 44
#define USER_AREA_END 0x4000000000
#define PHYSMAP_BASE 0xffffffc000000000
#define PHYSMAP_SIZE 0x2000000000
#define PHYSMAP_PHYS_BASE 0
#define PROCESS_AREA 0xffffffff80000000
#define EXIT_THREAD 0xffffffff80803000
#define KERNEL_AREA 0xffffffffc0000000
#define PLIC_WINDOW 0xfffffffff0000000
#define DEVICE_WINDOW 0xfffffffff4000000
#define KERNEL_CODE 0xffffffffffd00000
#else
#define LEVELS 2
#define INDEX_BITS 10
#define ASID_BITS 9
#define SATP_MODE 0x80000000
#define SATP_ASID_SHIFT 22
#define USER_AREA_END 0x80000000
#define PHYSMAP_BASE 0x80000000
#define PHYSMAP_SIZE 0x7f000000
#define PHYSMAP_PHYS_BASE 0x80000000
#define PROCESS_AREA 0xff800000
#define EXIT_THREAD 0xff803000
#define KERNEL_AREA 0xffc00000
#define PLIC_WINDOW 0xff000000
#define DEVICE_WINDOW 0xff7f0000
#define KERNEL_CODE 0xffd00000
#endif

#define PAGE_SHIFT 12
#define PAGE_SIZE 4096
#define WORD_SIZE (XLEN / 8)
#define MAX_HARTS 8
#define KERNEL_PID 1
#define FIRST_PID 2
#define MAX_PID 511

#define LOADER_AT 0x80400000 /* physical; the firmware has what lies below */

/* The kernel half. The kernel stack serves only to report a kernel fault; all else runs on a trap stack. */
#define PLIC_WINDOW_SIZE (DEVICE_WINDOW - PLIC_WINDOW)
#define DEVICE_WINDOW_SIZE 0x10000
#define KERNEL_PART_SIZE 0x80000 /* of the code, and of the data */
#define KERNEL_DATA (KERNEL_CODE + KERNEL_PART_SIZE)
#define KERNEL_END (KERNEL_DATA + KERNEL_PART_SIZE)
#define KERNEL_STACK_SIZE 0x8000
#define KERNEL_STACK_TOP (KERNEL_CODE + 0x280000)
#define TRAP_STACK_STRIDE (KERNEL_STACK_SIZE + PAGE_SIZE)
#define TRAP_STACK_TOP(hart) (KERNEL_CODE + 0x2f0000 - (hart) * TRAP_STACK_STRIDE)

/* User space, alike on both widths. */
#define STUB_ENTRY 0x1ff00000
#define STUB_MAX_SIZE 0x40000
#define MAX_IMAGE_LEN STUB_ENTRY
#define IMAGE_AT 0x40000000
#define MESSAGE_AREA 0x40000000
#define MESSAGE_AREA_END 0x40400000
#define ANON_AREA 0x60000000
#define ANON_AREA_END 0x70000000
#define STARTUP_AT 0x7ff00000
#define STARTUP_SIZE 0x40000
#define STACK_GUARD_SIZE 0x40000
#define FIRST_STACK_SIZE 0x20000
#define STACK_TOP 0x80000000

#ifndef __ASSEMBLER__
#include "abi/page.h"

#include <stddef.h>

/* What a register holds. A virtual address is a word; a physical one has a type of its own. */
#if XLEN == __SIZEOF_LONG__ * 8
typedef unsigned long word;
#else
typedef uint32_t word;
#endif
typedef struct {
    word pa;
} paddr;

static inline word physmap_address(paddr address) { return PHYSMAP_BASE + (address.pa - PHYSMAP_PHYS_BASE); }

static inline word page_down(word n) { return n & ~(word)(PAGE_SIZE - 1); }
static inline word page_up(word n) { return page_down(n + PAGE_SIZE - 1); }
static inline word min_word(word a, word b) { return a < b ? a : b; }

#define ROOT_SPAN ((word)PAGE_SIZE << INDEX_BITS * (LEVELS - 1)) /* what one root entry maps */

_Static_assert(WORD_SIZE << INDEX_BITS == PAGE_SIZE, "a page table fills exactly one page");
_Static_assert(MAX_PID < 1 << ASID_BITS, "a PID is its own ASID");
_Static_assert(PHYSMAP_BASE + PHYSMAP_SIZE <= PLIC_WINDOW && PHYSMAP_BASE + PHYSMAP_SIZE <= PROCESS_AREA,
               "the physmap lies below the other kernel regions");
_Static_assert(PROCESS_AREA % ROOT_SPAN == 0 && PROCESS_AREA + ROOT_SPAN == KERNEL_AREA,
               "the process area has a root entry to itself");
_Static_assert(EXIT_THREAD > PROCESS_AREA && EXIT_THREAD < KERNEL_AREA, "EXIT_THREAD is never mapped");
_Static_assert(PLIC_WINDOW >= KERNEL_AREA || DEVICE_WINDOW + DEVICE_WINDOW_SIZE <= PROCESS_AREA,
               "the windows keep out of the process area");
_Static_assert(PLIC_WINDOW < DEVICE_WINDOW && DEVICE_WINDOW + DEVICE_WINDOW_SIZE <= KERNEL_CODE,
               "the windows lie below the kernel image");
_Static_assert(KERNEL_END < KERNEL_STACK_TOP - KERNEL_STACK_SIZE &&
                   KERNEL_STACK_TOP <= TRAP_STACK_TOP(MAX_HARTS),
               "every stack has an unmapped page under it");
_Static_assert(STUB_ENTRY + STUB_MAX_SIZE <= IMAGE_AT && IMAGE_AT + MAX_IMAGE_LEN <= ANON_AREA &&
                   ANON_AREA_END <= STARTUP_AT,
               "the stub, the image copy and the startup block lie above the link range, and apart");
_Static_assert(STARTUP_AT + STARTUP_SIZE <= STACK_TOP - FIRST_STACK_SIZE - STACK_GUARD_SIZE,
               "the first process's stack has its guard");
#endif
