/* A glibc program for both homes. Its first argument names what it does. */
#include <assert.h>
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS, RW = PROT_READ | PROT_WRITE };

extern char __ehdr_start[], _end[];
static uint32_t data[] = { 0x00008067 }; /* ret */
static char *volatile null;

#define SHOW(expression)                                                                                     \
    ({                                                                                                       \
        errno = 0;                                                                                           \
        long value_ = (long)(expression);                                                                    \
        printf("%s: %ld, errno %d\n", #expression, value_, errno);                                           \
    })

static int recurse(int depth)
{
    volatile char frame[200] = { (char)depth };
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

/* Asks the system what each page allows, by way of calls that read and write there. */
static void show_layout(void)
{
    printf("entry %#lx, headers %#lx, page size %lu, hwcap %#lx\n", getauxval(AT_ENTRY), getauxval(AT_PHDR),
           getauxval(AT_PAGESZ), getauxval(AT_HWCAP));
    printf("heap past the image: %#lx\n", (unsigned long)((char *)sbrk(0) - _end));
    char last = 0;
    for (char *page = __ehdr_start - PAGE; page < (char *)sbrk(0) + PAGE; page += PAGE) {
        char state = syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, page, NULL, 8) ? '-' : 'r';
        if (state == 'r') {
            char saved = *(volatile char *)page;
            if (getrandom(page, 1, 0) == 1) *(volatile char *)page = saved, state = 'w';
        }
        if (state != last) printf("%p %c\n", (void *)page, state);
        last = state;
    }
}

static void show_memory_calls(void)
{
    char *heap = sbrk(3 * PAGE);
    heap[2 * PAGE] = 1;
    sbrk(-2 * PAGE);
    sbrk(2 * PAGE);
    SHOW(heap[2 * PAGE]);
    SHOW(brk((void *)(1UL << 45)));

    char *area = mmap(NULL, 3 * PAGE, RW, ANONYMOUS, -1, 0);
    memset(area, 1, 3 * PAGE);
    SHOW(mmap(NULL, 0, RW, ANONYMOUS, -1, 0));
    SHOW(mmap(NULL, 1UL << 50, RW, ANONYMOUS, -1, 0));
    SHOW(mmap(area, PAGE, RW, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
    SHOW(munmap(area + 1, PAGE));
    SHOW(munmap(area + PAGE, PAGE));
    SHOW(munmap(area + PAGE, PAGE));
    SHOW(mprotect(area, 3 * PAGE, PROT_READ));
    SHOW(mmap(area + PAGE, PAGE, RW, ANONYMOUS, -1, 0) == area + PAGE);
    SHOW(mmap(area, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0) == area);
    SHOW(mprotect(area, 3 * PAGE, PROT_NONE));
    SHOW(write(STDOUT_FILENO, area, 1));
    SHOW(mprotect(area, 3 * PAGE, RW));
    SHOW(area[0] + area[PAGE] + 10 * area[2 * PAGE]);
    SHOW(madvise(area + PAGE, 2 * PAGE, MADV_DONTNEED) || area[2 * PAGE]++);

    memcpy(area, (const uint32_t[]){ 0x02a00513, 0x00008067 }, 8); /* return 42 */
    SHOW(mprotect(area, PAGE, PROT_READ | PROT_EXEC));
    SHOW(((int (*)(void))area)());
    char *large = calloc(1, 1 << 30);
    SHOW(large && ++((volatile char *)large)[(1 << 30) - 1]);
    free(large);
}

static void show_other_calls(const char *host_seconds)
{
    struct stat status;
    struct timespec first, second;
    unsigned char random[2][600] = { 0 };
    SHOW(syscall(9999));
    SHOW(write(STDOUT_FILENO, null + 8, 1));
    SHOW(write(77, "", 1));
    SHOW(syscall(SYS_futex, data, FUTEX_WAKE_PRIVATE, 1));
    SHOW(fstat(STDOUT_FILENO, &status) || !S_ISREG(status.st_mode));
    SHOW(syscall(SYS_fstat, STDIN_FILENO, &status) || !S_ISCHR(status.st_mode));
    SHOW(writev(STDERR_FILENO, (struct iovec[]){ { "wri", 3 }, { NULL, 0 }, { "tev\n", 4 } }, 3));
    SHOW(getrandom(random, sizeof random, 0));
    SHOW(!memcmp(random[0] + 500, random[1] + 500, 100));
    SHOW(clock_gettime(CLOCK_MONOTONIC, &first) || clock_gettime(CLOCK_MONOTONIC, &second) ||
         second.tv_sec < first.tv_sec);
    SHOW(readv(STDIN_FILENO, &(struct iovec){ random, 1 }, 1));
    SHOW(isatty(STDIN_FILENO));
    SHOW(close(STDIN_FILENO) || read(STDIN_FILENO, random, 1));
    SHOW(signal(SIGUSR1, SIG_IGN) != SIG_DFL || raise(SIGUSR1) || signal(SIGUSR1, SIG_DFL) != SIG_IGN);
    SHOW(time(NULL) >= strtol(host_seconds, NULL, 10));
}

/* Uses all but the last 64 KiB of the stack. */
static void show_stack(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    volatile char *bottom = __builtin_alloca(limit.rlim_cur - (64 << 10));
    printf("%lu %d\n", limit.rlim_cur, ++*bottom);
}

static void on_signal(int number) { _exit(number); }

/* What only the kernel refuses. */
static void show_differences(void)
{
    SHOW(mmap(NULL, PAGE, RW | PROT_EXEC, ANONYMOUS, -1, 0));
    SHOW(munmap((void *)0x1ff00000, PAGE));
    SHOW(mmap((void *)0x7f27f000, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0));
    SHOW(brk((void *)0x1ff00001));
    SHOW(fopen("/etc/passwd", "r"));
}

static void copy_input(size_t chunk)
{
    static char buffer[1 << 16];
    for (ssize_t len; (len = read(STDIN_FILENO, buffer, chunk)) > 0;)
        if (write(STDOUT_FILENO, buffer, len) != len || chunk == 1) return;
}

static void raise_while_blocked(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGTERM);
    raise(SIGWINCH);
    fputs("still here\n", stderr);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

int main(int argc, char **argv)
{
    const char *what = argv[1];
    if (!strcmp(what, "hello")) {
        for (int i = 0; i < argc; i++) printf("hello, [%s] %.2f\n", argv[i], i / 3.0);
        fputs("to standard error\n", stderr);
        return 259;
    }
    assert(strcmp(what, "assert"));
    if (!strcmp(what, "null")) return null[8];
    if (!strcmp(what, "store-code")) *(volatile char *)main = 0;
    if (!strcmp(what, "jump-data")) ((void (*)(void))data)();
    if (!strcmp(what, "illegal")) __asm__ volatile("unimp");
    if (!strcmp(what, "breakpoint")) __asm__ volatile("ebreak");
    if (!strcmp(what, "misaligned"))
        __asm__ volatile("amoadd.w zero, zero, (%0)" : : "r"((char *)data + 2) : "memory");
    if (!strcmp(what, "overflow")) return recurse(argc);
    if (!strcmp(what, "raise")) raise_while_blocked();
    if (!strcmp(what, "layout")) show_layout();
    if (!strcmp(what, "memory")) show_memory_calls();
    if (!strcmp(what, "calls")) show_other_calls(argv[2]);
    if (!strcmp(what, "differences")) show_differences();
    if (!strcmp(what, "stack")) show_stack();
    if (!strcmp(what, "open")) return !fopen("/etc/passwd", "r") + (fork() < 0) + (syscall(9999) < 0);
    if (!strcmp(what, "handler")) signal(SIGUSR1, on_signal), raise(SIGUSR1);
    for (char **setting = environ; !strcmp(what, "environment") && *setting; setting++) puts(*setting);
    if (!strcmp(what, "cat")) copy_input(1 << 16);
    if (!strcmp(what, "one-byte")) copy_input(1);
    while (!strcmp(what, "flood")) puts("y");
    while (!strcmp(what, "spin")) __asm__ volatile("");
    while (!strcmp(what, "greed")) *(volatile char *)malloc(PAGE) = 1;
    return 0;
}
