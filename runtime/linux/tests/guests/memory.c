#include "cases.h"

#include <elf.h>
#include <link.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

enum { RW = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

extern const Elf64_Ehdr __ehdr_start;
extern char etext[];

CASE(auxiliary_vector)
{
    static const char zeroes[16];
    CHECK(getauxval(AT_PHDR) == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff);
    CHECK(getauxval(AT_PHNUM) == __ehdr_start.e_phnum && getauxval(AT_ENTRY) == __ehdr_start.e_entry);
    CHECK(getauxval(AT_PAGESZ) == PAGE && getauxval(AT_HWCAP) == 0x112d);
    CHECK(memcmp((void *)getauxval(AT_RANDOM), zeroes, sizeof zeroes) != 0);
}

CASE(brk_gives_zeroes_again)
{
    long start = (syscall(SYS_brk, 0) + PAGE - 1) & -PAGE;
    volatile char *second = (char *)start + PAGE;
    CHECK(syscall(SYS_brk, start + 2 * PAGE) == start + 2 * PAGE);
    *second = 1;
    CHECK(syscall(SYS_brk, start + PAGE) == start + PAGE);
    CHECK(syscall(SYS_brk, start + 2 * PAGE) == start + 2 * PAGE && *second == 0);
    CHECK(syscall(SYS_brk, 1L << 60) == start + 2 * PAGE && syscall(SYS_brk, -1L) == start + 2 * PAGE);
}

CASE(dropped_pages_read_zero)
{
    volatile char *pages = map_pages(2, RW);
    pages[0] = pages[PAGE] = 1;
    CHECK(!madvise((void *)pages, PAGE, MADV_DONTNEED) && pages[0] == 0 && pages[PAGE] == 1);
    pages[0] = 1;
    CHECK(!munmap((void *)pages, PAGE) &&
          mmap((void *)pages, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0) == pages);
    CHECK(pages[0] == 0 && pages[PAGE] == 1);
    CHECK(mremap((void *)pages, 2 * PAGE, PAGE, 0) == pages &&
          mremap((void *)pages, PAGE, 2 * PAGE, 0) == pages);
    CHECK(pages[PAGE] == 0);
}

CASE(pages_around_a_hole_are_dropped)
{
    volatile char *pages = map_pages(3, RW);
    pages[0] = pages[2 * PAGE] = 1;
    CHECK(!munmap((char *)pages + PAGE, PAGE));
    FAILS(madvise((void *)pages, 3 * PAGE, MADV_DONTNEED), ENOMEM);
    CHECK(pages[0] == 0 && pages[2 * PAGE] == 0);
}

CASE(dropped_file_pages_read_as_the_file)
{
    enum { PAGES = 64 };
    static const struct {
        size_t offset, mapped, first_dropped, dropped; /* in pages */
        bool moves;
    } rows[] = { { 0, 32, 0, 32, false }, { 0, 32, 1, 1, false }, { 0, 48, 3, 40, false },
                 { 1, 32, 0, 32, false }, { 0, 3, 1, 2, false },  { 60, 9, 2, 7, false },
                 { 16, 32, 5, 2, true } };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        size_t offset = rows[i].offset, length = rows[i].mapped * PAGE, first = rows[i].first_dropped;
        size_t in_file = offset + rows[i].mapped < PAGES ? rows[i].mapped : PAGES - offset;
        int fd = memfd_create("pages", 0);
        CHECK(!ftruncate(fd, PAGES * PAGE));
        char *pages = mmap(NULL, length, RW, MAP_PRIVATE, fd, (off_t)offset * PAGE);
        if (rows[i].moves)
            pages = mremap(pages, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, map_pages(PAGES, RW));
        CHECK(pages != MAP_FAILED);
        memset(pages, -1, in_file * PAGE);
        for (off_t k = 0; k < PAGES; k++) CHECK(pwrite(fd, &(char){ (char)k }, 1, k * PAGE) == 1);
        CHECK(!close(fd));
        FAILS(madvise(pages, PAGE, MADV_FREE), EINVAL);
        CHECK(!madvise(pages + first * PAGE, rows[i].dropped * PAGE, MADV_DONTNEED));
        for (size_t k = 0; k < in_file; k++)
            CHECK(pages[k * PAGE] == (char)(k - first < rows[i].dropped ? offset + k : -1UL));
    }
}

CASE(dropped_program_pages_read_as_the_program)
{
    static _Alignas(PAGE) volatile char data[2 * PAGE] = { 7, [PAGE] = 8 }, zeroes[PAGE];
    data[0] = data[PAGE] = zeroes[0] = 1;
    CHECK(!madvise((void *)data, PAGE, MADV_DONTNEED) && !madvise((void *)zeroes, PAGE, MADV_DONTNEED));
    CHECK(data[0] == 7 && data[PAGE] == 1 && zeroes[0] == 0);
    /* The linker may have left a hole, which Linux reports once it has dropped the rest. */
    CHECK(!madvise((void *)&__ehdr_start, etext - (char *)&__ehdr_start, MADV_DONTNEED) || errno == ENOMEM);
    CHECK(!memcmp(__ehdr_start.e_ident, ELFMAG, SELFMAG));
}

CASE(mapping_errors)
{
    char *pages = map_pages(3, RW);
    FAILS(mmap(NULL, 0, RW, ANONYMOUS, -1, 0), EINVAL);
    FAILS(mmap(NULL, -(size_t)1, RW, ANONYMOUS, -1, 0), ENOMEM);
    FAILS(mmap(NULL, PAGE, RW, MAP_PRIVATE, 99, 0), EBADF);
    FAILS(munmap(pages + 1, PAGE), EINVAL);
    FAILS(mmap(pages, PAGE, RW, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
    FAILS(mremap(pages, PAGE, 2 * PAGE, 0), ENOMEM);
    CHECK(mremap(pages, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, NULL) == MAP_FAILED);
    CHECK(!munmap(pages + PAGE, PAGE) && !munmap(pages + PAGE, PAGE));
    FAILS(mprotect(pages, 3 * PAGE, PROT_READ), ENOMEM);
    FAILS(msync(pages, 3 * PAGE, MS_SYNC), ENOMEM);
}

CASE(mapping_calls_do_not_wrap)
{
    char *page = map_pages(1, RW), *alias = page + (1L << 40);
    *page = 7;
    FAILS(mmap(alias, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0), ENOMEM);
    FAILS(mprotect(alias, PAGE, PROT_NONE), ENOMEM);
    char *hinted = mmap(alias, PAGE, RW, ANONYMOUS, -1, 0);
    CHECK(hinted != MAP_FAILED && hinted != alias && hinted != page);
    CHECK(!munmap(alias, PAGE) && *(volatile char *)page == 7);
}

CASE(huge_reservation_commits_nothing)
{
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    char *pages = map_pages((3UL << 30) / PAGE, PROT_NONE);
    CHECK(!mprotect(pages + (1 << 30), 1 << 16, RW));
    pages[1 << 30] = 1;
    getrusage(RUSAGE_SELF, &after);
    CHECK(after.ru_minflt - before.ru_minflt < 1000);
}

CASE(mremap_moves_contents)
{
    char *pages = map_pages(2, RW);
    pages[5] = 9;
    char *moved = mremap(pages, PAGE, 64 * PAGE, MREMAP_MAYMOVE);
    CHECK(moved != MAP_FAILED && moved != pages && moved[5] == 9 && moved[63 * PAGE] == 0);
}

static void exceed_address_space_limit(void)
{
    CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){ 64 << 20, 64 << 20 }));
    FAILS(mmap(NULL, 128 << 20, RW, ANONYMOUS, -1, 0), ENOMEM);
    map_pages(16, RW);
}

CASE(address_space_limit_binds_the_guest_alone) { CHECK(status_in_child(exceed_address_space_limit) == 0); }

CASE(main_thread_finds_its_stack)
{
    pthread_attr_t attributes;
    char *bottom;
    size_t size;
    CHECK(!pthread_getattr_np(pthread_self(), &attributes) &&
          !pthread_attr_getstack(&attributes, (void **)&bottom, &size));
    CHECK(bottom < (char *)&size && (char *)&size < bottom + size && size > 7 << 20 && size <= 8 << 20);
}

static void flush_icache(void) { CHECK(!syscall(SYS_riscv_flush_icache, NULL, NULL, 0)); }

static void sync_cores(void)
{
    CHECK(!syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0));
    CHECK(!syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0));
}

static void write_code(uint32_t *code, uint32_t result, void (*flush)(void))
{
    code[0] = 0x00000513 | result << 20; /* li a0, result */
    code[1] = 0x00008067;                /* ret */
    flush();
}

CASE(code_written_at_run_time)
{
    uint32_t *code = (uint32_t *)map_pages(1, RW | PROT_EXEC);
    for (int result = 42; result < 46; result++) {
        write_code(code, result, result % 2 ? sync_cores : flush_icache);
        for (int i = 0; i < 1000; i++) CHECK(((int (*)(void))code)() == result);
    }
}

int patched(void);
__asm__(".pushsection .text\n.balign 4\n.option push\n.option norvc\n.type patched, @function\n"
        "patched: li a0, 1\nret\n.size patched, . - patched\n.option pop\n.popsection");

CASE(translated_code_rewritten)
{
    CHECK(patched() == 1);
    CHECK(!mprotect((void *)((uintptr_t)patched & -PAGE), 2 * PAGE, RW | PROT_EXEC));
    write_code((uint32_t *)patched, 2, flush_icache);
    CHECK(patched() == 2);
    CHECK(!madvise((void *)((uintptr_t)patched & -PAGE), 2 * PAGE, MADV_DONTNEED) && patched() == 1);
}

CASE(advice_about_fork)
{
    enum { SIZE = 1 << 16 };
    char *pages = map_pages(3 * SIZE / PAGE, PROT_READ | PROT_WRITE), *wiped = pages + SIZE,
         *kept = wiped + SIZE;
    *wiped = *kept = 1;
    CHECK(!madvise(pages, 3L * SIZE, MADV_DONTFORK) && !madvise(wiped, 2L * SIZE, MADV_DOFORK) &&
          !madvise(wiped, SIZE, MADV_WIPEONFORK));
    pid_t child = fork();
    if (!child) _exit(!(msync(pages, PAGE, 0) && !*wiped && *kept));
    CHECK(status_of(child) == 0 && *wiped && !msync(pages, PAGE, 0));
}

CASE(data_limit_counts_private_writable_pages)
{
    enum { SIZE = 64 << 20 };
    CHECK(!setrlimit(RLIMIT_DATA, &(struct rlimit){ SIZE, SIZE }));
    FAILS(mmap(NULL, SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), ENOMEM);
    FAILS(sbrk(SIZE), ENOMEM);
    char *pages = map_pages(SIZE / PAGE, PROT_READ);
    FAILS(mprotect(pages, SIZE, PROT_WRITE), ENOMEM);
    CHECK(!mprotect(pages, SIZE / 2, PROT_WRITE));
}

CASE(below_the_stack_is_a_hole)
{
    const char *line = strstr(contents_of("/proc/self/maps"), "[stack]");
    while (line[-1] != '\n') line--;
    FAILS(mprotect((char *)strtoul(line, NULL, 16) - PAGE, PAGE, PROT_READ), ENOMEM);
}
