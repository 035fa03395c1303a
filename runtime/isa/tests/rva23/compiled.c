/* What a compiler makes of ordinary code for RVA23, under a timer whose handler uses the vector registers
 * too, and with a fault in the middle of a load. */
#include <math.h>
#include <riscv_vector.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

enum { COUNT = 1000, PAGE = 4096, TICKS = 20 };

static volatile sig_atomic_t ticks;
static uint64_t saved_vstart;

static void spoil_vectors(void)
{
    __asm__ volatile(
        "vsetvli t0, zero, e8, m8, ta, ma; vmv.v.i v0, 5; vmv.v.i v8, 5; vmv.v.i v16, 5; vmv.v.i v24, 5;"
        "csrwi vxrm, 2" ::
            : "t0", "vl", "vtype");
}

static void on_tick(__attribute__((unused)) int number)
{
    spoil_vectors();
    ticks++;
}

static void on_fault(__attribute__((unused)) int number, siginfo_t *info, void *context)
{
    const uint32_t *after = (const uint32_t *)((ucontext_t *)context + 1);
    if (after[-2] == 0x53465457) saved_vstart = *(const uint64_t *)after;
    mprotect((void *)((uintptr_t)info->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE);
    spoil_vectors();
}

static __attribute__((noinline)) uint64_t compute(int seed)
{
    static uint8_t bytes[3 * COUNT];
    static int16_t shorts[COUNT];
    static float singles[COUNT];
    static _Float16 halves[COUNT];
    static double doubles[COUNT];
    uint64_t sum = 0;
    for (int i = 0; i < 3 * COUNT; i++) bytes[i] = i * i / 7 + seed;
    for (int i = 0; i < COUNT; i++) shorts[i] = (bytes[3 * i] - bytes[3 * i + 1] + 1) * bytes[3 * i + 2] >> 1;
    for (int i = 0; i < COUNT; i++) singles[i] = shorts[i] > 0 ? shorts[i] * 0.375F : -1.0F;
    for (int i = 0; i < COUNT; i++) halves[i] = singles[bytes[i]];
    for (int i = 0; i < COUNT; i++) doubles[i] = fmax(floor(halves[COUNT - 1 - i] / 3.0), 0.25);
    for (int i = 0; i < COUNT; i++)
        sum += __builtin_popcountll(doubles[i] * 1e9) + __builtin_rotateleft32(shorts[i], 7);
    return sum;
}

static void resume_a_load(void)
{
    uint8_t *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint32_t *numbers = (uint32_t *)(pages + PAGE) - 3, copy[8];
    for (int i = 0; i < 8; i++) numbers[i] = 100 + i;
    mprotect(pages + PAGE, PAGE, PROT_NONE);
    size_t readable;
    __riscv_vle32ff_v_u32m2(numbers, &readable, 8);
    printf("before the fault: %zu\n", readable);
    size_t least = getauxval(AT_MINSIGSTKSZ) + 512; /* with room for the handler */
    if (sigaltstack(&(stack_t){ .ss_sp = malloc(least), .ss_size = least }, NULL)) abort();
    sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK },
              NULL);
    __riscv_vse32_v_u32m2(copy, __riscv_vle32_v_u32m2(numbers, 8), 8);
    printf("resumed at %lu: %u %u %u\n", *(volatile uint64_t *)&saved_vstart, copy[0], copy[3], copy[7]);
}

int main(int argc, __attribute__((unused)) char **argv)
{
    uint64_t sum = compute(argc);
    printf("sum %lx, V in hwcap %lu, %zu bytes\n", sum, getauxval(AT_HWCAP) >> ('V' - 'A') & 1,
           __riscv_vsetvlmax_e8m1());
    resume_a_load();
    signal(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 500 }, { 0, 500 } }, NULL);
    while (ticks < TICKS)
        if (compute(argc) != sum) return 1;
}
