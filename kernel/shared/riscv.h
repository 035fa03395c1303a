/* Supervisor registers and the calls into the firmware. */
#pragma once

#include "kernel/shared/layout.h"

#define SSTATUS_SIE 0x2
#define SSTATUS_SPP 0x100
#define SSTATUS_VS 0x600
#define SSTATUS_VS_CLEAN 0x400
#define SSTATUS_VS_DIRTY 0x600
#define SSTATUS_FS 0x6000
#define SSTATUS_FS_CLEAN 0x4000
#define SSTATUS_FS_DIRTY 0x6000
#define SSTATUS_SUM 0x40000
#define SSTATUS_MXR 0x80000

#ifdef __ASSEMBLER__
#if XLEN == 64
#define LOAD ld
#define STORE sd
#else
#define LOAD lw
#define STORE sw
#endif
#else

enum { IRQ_SOFTWARE = 1 << 1, IRQ_TIMER = 1 << 5, IRQ_EXTERNAL = 1 << 9 }; /* in sie and sip */
enum { COUNTERS_CYCLE_TIME_INSTRET = 7 };
enum {
    CAUSE_FETCH_ACCESS = 1,
    CAUSE_ILLEGAL_INSTRUCTION = 2,
    CAUSE_BREAKPOINT = 3,
    CAUSE_LOAD_MISALIGNED = 4,
    CAUSE_STORE_MISALIGNED = 6,
    CAUSE_USER_ECALL = 8,
    CAUSE_FETCH_PAGE_FAULT = 12,
    CAUSE_LOAD_PAGE_FAULT = 13,
    CAUSE_STORE_PAGE_FAULT = 15,
};
#define CAUSE_INTERRUPT ((word)1 << (XLEN - 1))
#define VTYPE_ILLEGAL ((word)1 << (XLEN - 1))
enum { SENVCFG_CACHE_BLOCKS = 0xd0 }; /* allows cbo.zero, cbo.clean and cbo.flush, and cbo.inval as a flush */

#define csr_read(csr)                                                                                        \
    ({                                                                                                       \
        word value_;                                                                                         \
        __asm__ volatile("csrr %0, " #csr : "=r"(value_));                                                   \
        value_;                                                                                              \
    })
#define csr_write(csr, value) __asm__ volatile("csrw " #csr ", %0" : : "r"((word)(value)) : "memory")
#define csr_set(csr, bits) __asm__ volatile("csrs " #csr ", %0" : : "r"((word)(bits)) : "memory")
#define csr_clear(csr, bits) __asm__ volatile("csrc " #csr ", %0" : : "r"((word)(bits)) : "memory")

static inline void wait_for_interrupt(void) { __asm__ volatile("wfi" : : : "memory"); }

static inline uint64_t read_time(void)
{
#if XLEN == 64
    return csr_read(time);
#else
    for (;;) {
        word high = csr_read(timeh);
        word low = csr_read(time);
        if (high == csr_read(timeh)) return (uint64_t)high << 32 | low;
    }
#endif
}

enum { SBI_TIME = 0x54494d45, SBI_IPI = 0x735049, SBI_HSM = 0x48534d };

/* Calls function 0 of an extension, which is the only one that the kernel needs of each. Returns 0 on
 * success. */
static inline word sbi_call(word extension, word first, word second)
{
    register word a0 __asm__("a0") = first;
    register word a1 __asm__("a1") = second;
    register word a2 __asm__("a2") = 0;
    register word a6 __asm__("a6") = 0;
    register word a7 __asm__("a7") = extension;
    __asm__ volatile("ecall" : "+r"(a0), "+r"(a1) : "r"(a2), "r"(a6), "r"(a7) : "memory");
    return a0;
}

static inline void sbi_set_timer(uint64_t time) { sbi_call(SBI_TIME, (word)time, (word)(time >> 32)); }
static inline void sbi_send_ipi(unsigned hart_bits) { sbi_call(SBI_IPI, hart_bits, 0); }
static inline bool sbi_start_hart(unsigned id, paddr entry) { return !sbi_call(SBI_HSM, id, entry.pa); }
#endif
