/* What a JIT does to its code, and what threads do at once. The argument names a case. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d\n", __LINE__), exit(1)))

enum { SIZE = 1 << 17, RW = PROT_READ | PROT_WRITE, RX = PROT_READ | PROT_EXEC, ANONYMOUS = -1 };
enum { RET = 0x00008067, ECALL = 0x73 };

static uint32_t load_a0(int value) { return (uint32_t)value << 20 | 0x513; }
static uint32_t add_to_a0(int value) { return (uint32_t)value << 20 | 0x50513; }

static char *map(int protection, int flags, int fd)
{
    char *start = mmap(NULL, SIZE, protection, flags | (fd == ANONYMOUS ? MAP_ANONYMOUS : 0), fd, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static void flush(void) { CHECK(!syscall(SYS_riscv_flush_icache, 0, 0, 0)); }
static long call(const char *code) { return ((long (*)(long))code)(0); }
#define WRITE(to, ...) (memcpy(to, (uint32_t[]){ __VA_ARGS__ }, sizeof(uint32_t[]){ __VA_ARGS__ }), flush())

static void second_view(int flags)
{
    int fd = memfd_create("code", 0);
    CHECK(write(fd, "\177ELF", 4) == 4 && !ftruncate(fd, SIZE));
    char *writable = map(RW, MAP_SHARED, fd), *code = map(RX, flags, fd);
    for (int k = 1; k < 100; k++) {
        WRITE(writable + 4, load_a0(k), RET);
        CHECK(call(code + 4) == k);
    }
}

static void shared_view(void) { second_view(MAP_SHARED); }
static void private_view(void) { second_view(MAP_PRIVATE); }

/* An instruction lies across each boundary of pages, and only its second half changes. */
static void across_pages(void)
{
    char *code = map(RW | RX, MAP_PRIVATE, ANONYMOUS);
    for (int protection = RW | RX, round = 0; round < 2; protection = RX, round++) {
        for (char *at = code + 4094; at < code + SIZE - 4096; at += 4096) {
            for (int k = 1; k < 4; k++) {
                char *second = (char *)(((uintptr_t)at + 2) & -(uintptr_t)getpagesize());
                CHECK(!mprotect(code, SIZE, RW | RX));
                if (k == 1) WRITE(at, load_a0(k), RET);
                CHECK(!mprotect(code, SIZE, protection) && call(at) == (k == 1 ? 1 : k - 1));
                CHECK(!mprotect(second, 1, RW | protection));
                *(uint16_t *)(at + 2) = load_a0(k) >> 16;
                flush();
                CHECK(!mprotect(second, 1, protection) && call(at) == k);
            }
            CHECK(!mprotect(code, SIZE, RW | RX));
            WRITE(at - 4, SYS_getpid << 20 | 0x893, ECALL, RET);
            CHECK(call(at - 4) == getpid());
        }
    }
}

static char *patched;
static atomic_int version, seen;

/* Returns from the guest's own call into code that was rewritten meanwhile. */
static void await_next(void)
{
    seen++;
    while (version < seen) sched_yield();
}

static void *run_patched(void *unused)
{
    for (int k = 1; k <= 200; k++) CHECK(((long (*)(void (*)(void)))patched)(await_next) == k);
    return unused;
}

static void from_another_thread(void)
{
    patched = map(RW | RX, MAP_PRIVATE, ANONYMOUS);
    /* addi sp, sp, -16; sd ra, (sp); jalr a0; the patch; ld ra, (sp); addi sp, sp, 16 */
    WRITE(patched, 0xff010113, 0x00113023, 0x000500e7, load_a0(0), 0x00013083, 0x01010113, RET);
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, run_patched, NULL));
    for (int k = 1; k <= 200; k++) {
        while (seen < k) sched_yield();
        WRITE(patched + 12, load_a0(k));
        version = k;
    }
    pthread_join(thread, NULL);
}

/* Both processes compile different code, in turns, and then run all of it again. */
static void after_fork(void)
{
    char *code = map(RW | RX, MAP_PRIVATE, ANONYMOUS);
    pid_t child = fork();
    int status = 0, first = child ? 1000 : 0;
    for (int round = 0; round < 2; round++) {
        for (int k = 0; k < 500; k++) {
            if (!round) WRITE(code + 8 * k, load_a0(first + k), RET);
            CHECK(call(code + 8 * k) == first + k);
            if (k % 50 == 0) usleep(100);
        }
    }
    CHECK(!child || (waitpid(child, &status, 0) == child && !status));
}

/* A swap whose operand has no host register still excludes the other thread. */
static void *count_under_lock(void *count)
{
    static int lock;
    for (int k = 0, was; k < 300000; k++) {
        do __asm__ volatile("li t5, 1; amoswap.w.aq %0, t5, (%1)" : "=r"(was) : "r"(&lock) : "t5", "memory");
        while (was && !sched_yield());
        ++*(volatile int *)count;
        __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
    }
    return NULL;
}

static void contended_swap(void)
{
    int count = 0;
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, count_under_lock, &count));
    count_under_lock(&count);
    CHECK(!pthread_join(thread, NULL) && count == 600000);
}

/* A loop with registers of its own finds a single boxed on its way in, and not on its way round. */
static void unboxed_in_a_loop(void)
{
    long sum;
    __asm__ volatile("li t5, 2; fmv.w.x ft4, zero\n"
                     "1: fadd.s ft5, ft4, ft4; fmv.d.x ft4, zero; addi t5, t5, -1; bnez t5, 1b\n"
                     "fmv.x.w %0, ft5"
                     : "=r"(sum)
                     :
                     : "t5", "ft4", "ft5");
    CHECK(sum == 0x7fc00000);
}

/* Makes far more code than the buffer holds. */
static void for_ever(void)
{
    enum { LENGTH = SIZE / 4 - 1 };
    uint32_t *code = (uint32_t *)map(RW | RX, MAP_PRIVATE, ANONYMOUS);
    for (int round = 1; round <= 100; round++) {
        for (int k = 0; k < LENGTH; k++) code[k] = add_to_a0(round);
        WRITE(code + LENGTH, RET);
        CHECK(call((char *)code) == (long)round * LENGTH);
    }
}

int main(int argc, char **argv)
{
#define CASE(name)                                                                                           \
    if (argc == 2 && !strcmp(argv[1], #name)) return name(), 0;
    CASE(shared_view)
    CASE(private_view)
    CASE(across_pages)
    CASE(from_another_thread)
    CASE(after_fork) CASE(contended_swap) CASE(unboxed_in_a_loop) CASE(for_ever) return 2;
}
