/* Makes random calls on paths and descriptors, with the grants of grants.c. Its words: the host path of the
 * secret, a seed, and the number of calls. No call may read the secret, and the script looks whether any
 * changed a file outside. */
#include "cases.h"

#include "linux/syscall_table.h"

enum { NONE, INT, LONG, HEX, MODE, FD, DIR, STRING, OTHER };

/* Of the table's short names, only those of numbers, descriptors and paths matter here. */
enum { FD_FLAGS = HEX, LOW_FD_FLAGS = HEX, PID = INT, CLOCK = INT, TIMER = INT };
enum { SOURCE = OTHER, SINK = OTHER, DATA = OTHER, SIGSET = OTHER, WAIT_MASK = OTHER, REMAINDER = OTHER };
#define IN(size) OTHER
#define OUT(size) OTHER
#define INOUT(size) OTHER
#define OPTIONAL(kind) kind
#define AS_ROW(name, number, flags, ...) [number] = { __VA_ARGS__ },
static const unsigned char rows[CALL_COUNT][6] = { LINUX_CALLS(AS_ROW, AS_ROW) };

enum { FIRST_FD = 3, FD_COUNT = 12 };

#define ANY_OF(...)                                                                                          \
    ((const long[]){ __VA_ARGS__ }[random() % (sizeof((long[]){ __VA_ARGS__ }) / sizeof(long))])

static long random_path(char *path, size_t size)
{
    static const char *const names[] = { "..",     "..", ".",  "a",     "b", "file",
                                         "secret", "rw", "ro", "inner", "3", "4" };
    const char *starts[] = { "", "", "/", "/rw/", "/rw/", "/ro/", "/rw/inner/", "/dev/fd/", arguments[2] };
    size_t length = snprintf(path, size, "%s", starts[random() % (sizeof starts / sizeof *starts)]);
    for (long count = random() % 4; count--;)
        length += snprintf(path + length, size - length, "%s%s",
                           names[random() % (sizeof names / sizeof *names)], count ? "/" : "");
    return (long)path;
}

static long random_argument(int kind, char *text, size_t size)
{
    switch (kind) {
    case FD: return FIRST_FD + random() % FD_COUNT;
    case DIR: return random() % 2 ? AT_FDCWD : random() % (FIRST_FD + FD_COUNT);
    case STRING: return random_path(text, size);
    case OTHER: return (long)memset(text, 0, size);
    case MODE: return random() % 010000 | 0700;
    case HEX:
        return ANY_OF(0, 0, 1, 2, O_PATH, O_PATH | O_NOFOLLOW, O_RDWR | O_CREAT | O_TRUNC, AT_SYMLINK_FOLLOW,
                      AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH, AT_REMOVEDIR, (long)memset(text, 0, size));
    default: return ANY_OF(0, 0, 1, 24, 64);
    }
}

/* The others would block, end the run or be slow. */
static bool is_wanted(long number)
{
    static const long others[] = { NR_execve, NR_execveat,  NR_mknodat, NR_flock,
                                   NR_fsync,  NR_fdatasync, NR_syncfs };
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (number == others[i]) return false;
    return rows[number][0] == FD || rows[number][0] == DIR || rows[number][0] == STRING;
}

CASE(random_calls)
{
    static char texts[6][4096];
    struct stat info;
    long succeeded = 0, count = strtol(arguments[4], NULL, 10);
    srandom(strtol(arguments[3], NULL, 10));
    for (long done = 0; done < count; done++) {
        long number, a[6];
        while (!is_wanted(number = random() % 4 ? random() % CALL_COUNT : NR_openat)) continue;
        for (int i = 0; i < 6; i++) a[i] = random_argument(rows[number][i], texts[i], sizeof texts[i]);
        /* Standard input is a file outside. The other two streams are the script's. */
        for (int i = 0; i < 6; i++)
            if (rows[number][i] == DIR && (a[i] == STDOUT_FILENO || a[i] == STDERR_FILENO))
                a[i] = STDIN_FILENO;
        if (number == NR_dup3) a[1] = random_argument(FD, NULL, 0);
        long result = syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
        succeeded += result >= 0;
        bool opens = number == NR_openat || number == NR_openat2;
        if (opens && result >= 0)
            CHECK(!fstat((int)result, &info) && info.st_mtime != 1); /* the script's mark */
        if (opens && result >= FIRST_FD + FD_COUNT) dup2((int)result, (int)random_argument(FD, NULL, 0));
        close_range(FIRST_FD + FD_COUNT, ~0U, 0);
    }
    CHECK(succeeded > count / 20);
}
