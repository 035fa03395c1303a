/* Makes the system calls that its arguments name, in order. Its status is the first error's number. */
#include "bare.h"

#include <asm/unistd.h>
#include <linux/fcntl.h>
#include <linux/resource.h>

/* Lowers limits, soft and hard, that would stop a translator. */
static long lower_limits(void)
{
    return syscall3(__NR_setrlimit, RLIMIT_FSIZE, (long)&(struct rlimit){ 0, 0 }, 0)
               ?: syscall3(__NR_setrlimit, RLIMIT_NOFILE, (long)&(struct rlimit){ 32, 32 }, 0);
}

/* Takes one step and its paths from `*words`. */
static long step(char ***words)
{
    const char *name = *(*words)++;
    if (same_text(name, "umask")) return syscall3(__NR_umask, 0777, 0, 0);
    if (same_text(name, "limits")) return lower_limits();
    if (same_text(name, "raise"))
        return syscall3(__NR_setrlimit, RLIMIT_FSIZE, (long)&(struct rlimit){ 1, 1 }, 0);
    while (same_text(name, "spin")) continue;

    long path = (long)*(*words)++;
    if (same_text(name, "exec")) return syscall3(__NR_execve, path, (long)(*words - 1), 0);
    if (same_text(name, "read")) return syscall3(__NR_openat, AT_FDCWD, path, O_RDONLY);
    if (same_text(name, "write"))
        return syscall6(__NR_openat, AT_FDCWD, path, O_WRONLY | O_CREAT, 0600, 0, 0);
    if (same_text(name, "chmod")) return syscall3(__NR_fchmodat, AT_FDCWD, path, 0700);
    if (same_text(name, "mkdir")) return syscall3(__NR_mkdirat, AT_FDCWD, path, 0700);
    if (same_text(name, "unlink")) return syscall3(__NR_unlinkat, AT_FDCWD, path, 0);
    if (same_text(name, "rmdir")) return syscall3(__NR_unlinkat, AT_FDCWD, path, AT_REMOVEDIR);

    long to = (long)*(*words)++;
    if (same_text(name, "symlink")) return syscall3(__NR_symlinkat, path, AT_FDCWD, to);
    return syscall6(same_text(name, "link") ? __NR_linkat : __NR_renameat2, AT_FDCWD, path, AT_FDCWD, to, 0,
                    0);
}

int main(int argc, char **argv)
{
    long result = 0;
    for (char **words = argv + 1; result >= 0 && words < argv + argc;) result = step(&words);
    return result < 0 ? (int)-result : 0;
}
