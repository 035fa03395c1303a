/* The ways out of a grant. The script grants /rw, /rw/inner/ro and /ro, and keeps `secret` beside their host
 * folders. Its words: the host path of that file, a process of its own, and the host path of /rw. */
#include "cases.h"

#include <linux/fs.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <time.h>

#define REFUSED(call) CHECK((call) == -1 && (errno == ENOENT || errno == EROFS || errno == EXDEV))

static void check_unchangeable(const char *path)
{
    REFUSED(open(path, O_WRONLY));
    REFUSED(open(path, O_RDONLY | O_TRUNC));
    REFUSED(open(path, O_WRONLY | O_CREAT, 0600));
    REFUSED(access(path, W_OK));
    REFUSED(truncate(path, 0));
    REFUSED(chmod(path, 0777));
    REFUSED(chown(path, getuid(), -1));
    REFUSED(utimensat(AT_FDCWD, path, NULL, 0));
    REFUSED(setxattr(path, "user.x", "", 0, 0));
    REFUSED(removexattr(path, "user.x"));
    REFUSED(linkat(AT_FDCWD, path, AT_FDCWD, "/rw/alias", AT_SYMLINK_FOLLOW));
}

/* For a path whose last name is not a link in /rw. */
static void check_name_is_fixed(const char *path)
{
    char beside[4096];
    snprintf(beside, sizeof beside, "%s.new", path);
    REFUSED(unlink(path));
    REFUSED(rename(path, "/rw/taken"));
    REFUSED(rename("/rw/file", path));
    REFUSED(link(path, "/rw/alias"));
    REFUSED(link("/rw/file", beside));
    REFUSED(symlink("x", beside));
    REFUSED(mkdir(beside, 0700));
    REFUSED(mkfifo(beside, 0600));
    REFUSED(creat(beside, 0600));
}

static void check_unreachable(const char *path)
{
    char buffer[256];
    REFUSED(open(path, O_RDONLY));
    REFUSED(open(path, O_PATH));
    REFUSED(syscall(SYS_openat2, AT_FDCWD, path, &(struct open_how){ 0 }, sizeof(struct open_how)));
    CHECK(syscall(SYS_openat2, AT_FDCWD, path, &(struct open_how){ .resolve = RESOLVE_IN_ROOT },
                  sizeof(struct open_how)) == -1);
    REFUSED(stat(path, &(struct stat){ 0 }));
    REFUSED(statx(AT_FDCWD, path, 0, STATX_ALL, &(struct statx){ 0 }));
    REFUSED(statfs(path, &(struct statfs){ 0 }));
    REFUSED(access(path, F_OK));
    REFUSED(listxattr(path, buffer, sizeof buffer));
    REFUSED(inotify_add_watch(inotify_init(), path, IN_ALL_EVENTS));
    REFUSED(chdir(path));
    REFUSED(execl(path, path, NULL));
    check_unchangeable(path);
}

CASE(paths_that_lead_out)
{
    CHECK(!chdir("/rw") && !symlink("..", "up") && !symlink(".", "here") &&
          !symlink(arguments[4], "by-host-path"));
    const char *paths[] = { "../secret",      "/rw/../secret",          "/../../secret", "up/secret",
                            "here/../secret", "by-host-path/../secret", arguments[2] };
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        check_unreachable(paths[i]);
        check_name_is_fixed(paths[i]);
    }
    CHECK(!symlink("../secret", "relative") && !symlink(arguments[2], "absolute") &&
          !symlink("../made", "dangling"));
    check_unreachable("relative");
    check_unreachable("absolute");
    check_unreachable("dangling");

    REFUSED(openat(open(".", O_PATH), "../secret", O_RDONLY));
    CHECK(!fchdir(open("..", O_DIRECTORY)));
    check_unreachable("secret");
}

CASE(links_that_stay_inside)
{
    CHECK(!chdir("/rw") && !mkdir("sub", 0700) && !symlink("../file", "sub/relative") &&
          !symlink("/ro/file", "across"));
    CHECK(!symlink("sub", "to-sub") && !symlink("new-file", "to-new") && !symlink("loop", "loop"));
    CHECK(reads(open("to-sub/relative", O_RDONLY), "writable\n") &&
          reads(open("to-sub/../across", O_RDONLY), "fixed\n"));
    CHECK(creat("to-new", 0600) >= 0 && !access("new-file", F_OK));
    FAILS(open("loop", O_RDONLY), ELOOP);
    FAILS(mkdir("/rw", 0700), EEXIST);
    char resolved[4096];
    CHECK(realpath("to-sub/relative", resolved) && !strcmp(resolved, "/rw/file"));
}

static void *swap_for_ever(void *unused)
{
    while (!renameat2(AT_FDCWD, "/rw/real", AT_FDCWD, "/rw/swapped", RENAME_EXCHANGE)) continue;
    CHECK(false);
    return unused;
}

CASE(link_swapped_in_during_a_lookup)
{
    CHECK(!mkdir("/rw/real", 0700) && !symlink("..", "/rw/swapped"));
    write_file("/rw/real/secret", "harmless", 0600);
    CHECK(!pthread_create(&(pthread_t){ 0 }, NULL, swap_for_ever, NULL));
    for (int found = 0, missed = 0; found < 200 || missed < 200;) {
        int fd = open("/rw/real/secret", O_RDONLY);
        CHECK(fd < 0 || (reads(fd, "harmless") && !close(fd)));
        chmod("/rw/real/secret", 0644);
        *(fd < 0 ? &missed : &found) += 1;
    }
}

static void check_descriptor_is_read_only(int fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    REFUSED(fchmod(fd, 0777));
    REFUSED(fchown(fd, getuid(), -1));
    REFUSED(futimens(fd, NULL));
    REFUSED(fsetxattr(fd, "user.x", "", 0, 0));
    REFUSED(fchownat(fd, "", getuid(), -1, AT_EMPTY_PATH));
    REFUSED(linkat(fd, "", AT_FDCWD, "/rw/alias", AT_EMPTY_PATH));
    REFUSED(linkat(AT_FDCWD, path, AT_FDCWD, "/rw/alias", AT_SYMLINK_FOLLOW));
    REFUSED(chmod(path, 0777));
    REFUSED(truncate(path, 0));
    CHECK(write(open(path, O_WRONLY | O_TRUNC), "x", 1) == -1 && ftruncate(fd, 0) == -1);
    char *mapped = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0);
    CHECK(mapped == MAP_FAILED || mprotect(mapped, PAGE, PROT_WRITE) == -1);
}

CASE(read_only_grants)
{
    CHECK(!symlink("inner/ro", "/rw/to-ro"));
    static const char *const paths[] = { "/ro/file", "/rw/inner/ro/file", "/rw/to-ro/file" };
    for (int i = 0; i < 3; i++) {
        CHECK(reads(open(paths[i], O_RDONLY), "fixed\n"));
        check_unchangeable(paths[i]);
        check_name_is_fixed(paths[i]);
        check_descriptor_is_read_only(dup(open(paths[i], O_RDONLY)));
    }
    REFUSED(open("/ro", O_TMPFILE | O_RDWR, 0600));
    REFUSED(openat(open("/rw/inner", O_PATH), "ro/file", O_WRONLY));
    FAILS(rename("/rw/inner", "/rw/moved"), EBUSY);
    FAILS(rename("/rw/inner/ro", "/rw/moved"), EBUSY);
}

CASE(files_that_were_handed_over)
{
    int pair[2];
    check_descriptor_is_read_only(0);
    check_descriptor_is_read_only(open("/proc/self/exe", O_RDONLY));
    REFUSED(fchmod(open("/dev/null", O_RDWR), 0666));
    FAILS(close(9), EBADF); /* the script holds it open */

    /* A descriptor gains no rights by a trip through a socket. */
    struct {
        size_t length;
        int level, type, fd;
    } control = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS, open("/ro", O_DIRECTORY) };
    struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof control };
    CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) && !sendmsg(pair[0], &message, 0) &&
          !recvmsg(pair[1], &message, 0));
    check_descriptor_is_read_only(control.fd);
    REFUSED(openat(control.fd, "../secret", O_RDONLY));
    CHECK(!fchdir(control.fd) && reads(open("file", O_RDONLY), "fixed\n"));
    check_unchangeable("file");
    struct mmsghdr batch = { .msg_hdr = message };
    CHECK(!sendmsg(pair[0], &message, 0) && recvmmsg(pair[1], &batch, 1, 0, NULL) == 1);
    check_descriptor_is_read_only(control.fd);
}

CASE(no_lasting_privilege)
{
    struct stat info;
    FAILS(mknod("/rw/device", S_IFCHR | 0600, makedev(1, 3)), EPERM);
    write_file("/rw/setuid", "", 06755);
    CHECK(!stat("/rw/setuid", &info) && !(info.st_mode & 06000));
    FAILS(renameat2(AT_FDCWD, "/rw/setuid", AT_FDCWD, "/rw/renamed", RENAME_WHITEOUT), EPERM);
    CHECK(!chmod("/rw/setuid", 06755) && !stat("/rw/setuid", &info) && !(info.st_mode & 06000));
    FAILS(setxattr("/rw/setuid", "security.capability", "", 0, 0), EPERM);
}

CASE(proc_shows_no_host)
{
    static const char *const names[] = { "mem", "root", "cwd", "environ", "fd/0", "maps" };
    char path[4096];
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        snprintf(path, sizeof path, "/proc/%s/%s", arguments[3], names[i]);
        REFUSED(open(path, O_RDONLY));
        snprintf(path, sizeof path, "/proc/self/%s", names[i]);
        if (i < 3) REFUSED(open(path, O_RDONLY));
    }
    snprintf(path, sizeof path, "/proc/self/root%s", arguments[2]);
    check_unreachable(path);
    CHECK(reads(open("/proc/self/environ", O_RDONLY), ""));
    snprintf(path, sizeof path, "/proc/self/fd/%d/../secret", open("/rw", O_PATH));
    check_unreachable(path);

    CHECK(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open("/rw/file", O_RDONLY), 0) != MAP_FAILED);
    CHECK(strstr(contents_of("/proc/self/smaps"), " /rw/file\n") &&
          !strstr(contents_of("/proc/self/smaps"), arguments[4]));
}

CASE(other_processes)
{
    pid_t other = (pid_t)strtol(arguments[3], NULL, 10);
    clockid_t its_clock = (clockid_t)(~(unsigned)other << 3 | 2);
    FAILS(kill(other, SIGTERM), ESRCH);
    FAILS(syscall(SYS_kill, 1L << 32 | other, SIGTERM), ESRCH);
    FAILS(tgkill(other, other, SIGTERM), ESRCH);
    FAILS(syscall(SYS_tkill, other, SIGTERM), ESRCH);
    FAILS(sigqueue(other, SIGTERM, (union sigval){ 0 }), ESRCH);
    FAILS(prlimit(other, RLIMIT_CORE, &(struct rlimit){ 0 }, NULL), ESRCH);
    FAILS(setpriority(PRIO_PROCESS, other, 19), ESRCH);
    FAILS(getpriority(PRIO_PGRP, 0), EPERM);
    FAILS(sched_getaffinity(other, sizeof(cpu_set_t), &(cpu_set_t){ 0 }), ESRCH);
    FAILS(getpgid(other), ESRCH);
    FAILS(syscall(SYS_sched_getattr, other, (char[56]){ 0 }, 56, 0), ESRCH);
    FAILS(clock_gettime(its_clock, &(struct timespec){ 0 }), EINVAL);
    FAILS(fcntl(0, F_SETOWN, other), EPERM);
    FAILS(syscall(SYS_pidfd_open, other, 0), EPERM);
    FAILS(syscall(SYS_process_vm_readv, other, NULL, 0, NULL, 0, 0), ENOSYS);
    FAILS(ioctl(0, TIOCSTI, "x"), ENOTTY);

    /* The other process leads a group of its own, and the script looks afterwards whether it lives. */
    FAILS(kill(-other, SIGTERM), ESRCH);
    signal(SIGTERM, SIG_IGN);
    CHECK(!setpgid(0, other) && !kill(0, SIGTERM) && !kill(-other, SIGTERM));
}

CASE(no_network_and_no_host_program)
{
    int pair[2];
    struct sockaddr_un address = { AF_UNIX, "" };
    snprintf(address.sun_path, sizeof address.sun_path, "%s.socket", arguments[2]);
    struct msghdr message = { .msg_name = &address, .msg_namelen = sizeof address };
    FAILS(socket(AF_INET, SOCK_STREAM, 0), EPERM);
    FAILS(socket(AF_UNIX, SOCK_STREAM, 0), EPERM);
    CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
    FAILS(connect(pair[0], (struct sockaddr *)&address, sizeof address), EPERM);
    FAILS(bind(pair[0], (struct sockaddr *)&address, sizeof address), EPERM);
    FAILS(sendto(pair[0], "", 0, 0, (struct sockaddr *)&address, sizeof address), EPERM);
    FAILS(sendmsg(pair[0], &message, 0), EPERM);
    FAILS(execl("/ro/host-program", "true", NULL), EACCES);
}

CASE(no_state_of_the_machine)
{
    static const long calls[] = { SYS_shmget,
                                  SYS_shmat,
                                  SYS_semget,
                                  SYS_msgget,
                                  SYS_mq_open,
                                  SYS_chroot,
                                  SYS_mount,
                                  SYS_unshare,
                                  SYS_setns,
                                  SYS_name_to_handle_at,
                                  SYS_open_by_handle_at,
                                  SYS_open_tree,
                                  SYS_capget,
                                  SYS_personality,
                                  SYS_syslog,
                                  SYS_kcmp };
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        FAILS(syscall(calls[i], -1L, 0, 0, 0, 0), EPERM);
    FAILS(ioctl(0, FICLONE, 0), ENOTTY);
    FAILS(prctl(PR_SET_DUMPABLE, 1), EINVAL);
    /* Linux would refuse to discard a page that is really locked. */
    CHECK(!mlockall(MCL_CURRENT | MCL_FUTURE) && !madvise(map_pages(1, PROT_WRITE), PAGE, MADV_DONTNEED));
    /* An address beyond the sandbox's end is never the host's. */
    int ends[2];
    CHECK(!pipe(ends));
    FAILS(vmsplice(ends[1], &(struct iovec){ (void *)-8L, 16 }, 1, 0), EFAULT);
    FAILS(syscall(SYS_sched_getattr, 0, -8L, 56, 0), EFAULT);
}

static void fork_zombies(void)
{
    int count = 0;
    for (pid_t child; count < 300 && (child = fork()) >= 0; count++)
        if (!child) _exit(0);
    CHECK(errno == EAGAIN && count > 240 && count < 256);
    while (wait(NULL) > 0) continue;
}

CASE(forks_are_bounded)
{
    fork_zombies();
    CHECK(status_in_child(fork_zombies) == 0);
}
