// A plugin with glibc and a constructor.
#include "rvbox_guest.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

RVBOX_IMPORT(long, host, (long a, long b));

namespace
{

struct Journal {
    char *text;
    long calls = 0;

    Journal() noexcept : text(strdup("constructed")) {}
    ~Journal() { printf("destroyed after %ld calls", calls); }
} journal;

const char *argument, *variable;

// Runs as a constructor, and again from main().
__attribute__((constructor)) void dawdle(int argc, char **argv)
{
    if (!strcmp(argv[argc - 1], "dawdle")) usleep(480000);
}

long greet(const char *name, char *to, long size)
{
    char *copy = strdup(name);
    long length =
        snprintf(to, size, "%s %s %ld %.2f", journal.text, copy, journal.calls, (double)journal.calls / 4);
    printf("call %ld\n", journal.calls++);
    free(copy);
    return length;
}

const char *started_with(long which) { return which ? variable : argument; }

// Returns how many blocks it got, and keeps them.
long allocate(long size, long count)
{
    long got = 0;
    for (void *volatile block; got < count && (block = malloc(size)); got++) memset(block, 0xa5, size);
    return got;
}

void *resize(void *block, long size) { return realloc(block, size); }

long sum(const unsigned char *bytes, long length)
{
    long total = 0;
    while (length) total += bytes[--length];
    return total;
}

void touch_pages(volatile char *start, long pages)
{
    while (pages) start[--pages * 4096] = 1;
}

char arena[256 * 4096];

long first_byte(const char *path)
{
    FILE *file = *path ? fopen(path, "r") : stdin;
    return file ? getc(file) : -1;
}

// Maps a file, adds one to its first byte, and returns that.
long increment_mapped(const char *path)
{
    void *bytes = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    if (bytes == MAP_FAILED) return -1;
    long value = ++*static_cast<char *>(bytes);
    return msync(bytes, 1, MS_SYNC) ? -1 : value;
}

// Maps a short file as code, and calls an address past its end.
void run_past_end(const char *path)
{
    enum { LENGTH = 256 << 10 };
    void *code = mmap(nullptr, LENGTH, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(path, O_RDONLY), 0);
    reinterpret_cast<void (*)()>(static_cast<char *>(code) + LENGTH / 2)();
}

long write_arena() { return write(STDOUT_FILENO, arena, sizeof arena); }
double scale(double value, long factor) { return value * (double)factor; }
void leave(long status) { status < 0 ? abort() : exit((int)status); }
long ask(long value) { return host(value, 0); }

} // namespace

RVBOX_EXPORT(greet);
RVBOX_EXPORT(started_with);
RVBOX_EXPORT(allocate);
RVBOX_EXPORT(resize);
RVBOX_EXPORT(sum);
RVBOX_EXPORT(touch_pages);
RVBOX_EXPORT(arena);
RVBOX_EXPORT(first_byte);
RVBOX_EXPORT(increment_mapped);
RVBOX_EXPORT(run_past_end);
RVBOX_EXPORT(write_arena);
RVBOX_EXPORT(scale);
RVBOX_EXPORT(leave);
RVBOX_EXPORT(ask);

int main(int argc, char **argv)
{
    argument = argv[argc - 1];
    variable = getenv("MOOD");
    dawdle(argc, argv);
    if (!strcmp(argument, "exit")) exit(0);
    while (!strcmp(argument, "sleep")) sleep(100);
    return strcmp(argument, "fail") ? 0 : 3;
}
