/* Threads that each keep a sum in vector registers for long enough to be preempted, and loops that the
 * compiler vectorises. The results do not depend on the vector length. */
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/auxv.h>

enum { THREADS = 4, COUNT = 1000, ROUNDS = 200 };

static void *work(void *argument)
{
    uint32_t numbers[COUNT];
    float halves[COUNT];
    uint32_t sum = 0;
    for (uint32_t i = 0; i < COUNT; i++) numbers[i] = i * (uintptr_t)argument;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < COUNT; i++) halves[i] = (float)(numbers[i] & 0xffff) * 0.5F;
        for (int i = 0; i < COUNT; i++)
            sum += numbers[i] = numbers[i] * 5 + (halves[i] > 99 ? (uint32_t)halves[i] : 1);
        if (round % 50 == 0) sched_yield();
    }
    return (void *)(uintptr_t)sum;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)(i + 1));
    for (int i = 0; i < THREADS; i++) {
        void *sum;
        pthread_join(threads[i], &sum);
        printf("sum %p\n", sum);
    }
#ifdef __riscv_zicboz
    static _Alignas(4096) volatile char block[4096] = { 1 };
    __asm__ volatile("cbo.zero (%0)" : : "r"(block) : "memory");
    if (block[0]) return 1;
#endif
    printf("V in hwcap: %lu\n", getauxval(AT_HWCAP) >> ('V' - 'A') & 1);
    return 0;
}
