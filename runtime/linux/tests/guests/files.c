/* These run in a writable working directory. */
#include "cases.h"

#include <dirent.h>
#include <linux/openat2.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/utsname.h>

CASE(unknown_calls_and_bad_pointers)
{
    int ends[2];
    CHECK(!pipe(ends));
    FAILS(syscall(9999), ENOSYS);
    FAILS(syscall(-1L), ENOSYS);
    FAILS(syscall(SYS_write, ends[1], 8, 1), EFAULT);
    FAILS(syscall(SYS_write, ends[1], ends, 1L << 40), EFAULT);
    FAILS(syscall(SYS_writev, ends[1], &(struct iovec){ ends, 1L << 40 }, 1), EFAULT);
    FAILS(syscall(SYS_openat, AT_FDCWD, 8, 0), EFAULT);
    FAILS(syscall(SYS_fstat, ends[0], 8), EFAULT);
    FAILS(syscall(SYS_fstat, ends[0], "read-only"), EFAULT);
    FAILS(ioctl(ends[0], 0x7fff, ends), ENOTTY);
    FAILS(fcntl(ends[0], 9999, ends), EINVAL);
}

CASE(stat_layout)
{
    uint32_t words[33];
    memset(words, 0xff, sizeof words);
    write_file("stat", "12345", 0600);
    CHECK(!link("stat", "stat2") && !syscall(SYS_fstat, open("stat", O_RDONLY), words));
    CHECK(words[4] == (S_IFREG | 0600) && words[5] == 2 && words[12] == 5 && words[31] == 0 &&
          words[32] == ~0U);
}

CASE(epoll_layout)
{
    int poller = epoll_create1(0);
    for (uint64_t i = 1; i <= 2; i++)
        CHECK(!epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(1, 0),
                         &(struct epoll_event){ EPOLLIN, { .u64 = i << 40 | i } }));
    struct epoll_event events[3];
    CHECK(sizeof *events == 16 && epoll_wait(poller, events, 3, 0) == 2);
    CHECK(events[0].events == EPOLLIN && events[1].events == EPOLLIN);
    CHECK(events[0].data.u64 + events[1].data.u64 == (3UL << 40 | 3));
}

CASE(open_flags)
{
    write_file("plain", "", 0600);
    CHECK(!symlink("plain", "to-plain"));
    FAILS(open("plain", O_DIRECTORY), ENOTDIR);
    FAILS(open("plain/", O_RDONLY), ENOTDIR);
    FAILS(open("plain/../plain", O_RDONLY), ENOTDIR);
    FAILS(open("to-plain", O_NOFOLLOW), ELOOP);
    FAILS(open("to-plain", O_CREAT | O_EXCL, 0600), EEXIST);
    enum { ASKED = O_DIRECTORY | O_NOFOLLOW | O_DIRECT };
    CHECK(!mkdir("folder", 0700));
    CHECK((fcntl(open("folder", O_DIRECTORY | O_NOFOLLOW), F_GETFL) & ASKED) == (O_DIRECTORY | O_NOFOLLOW));
    int ends[2];
    CHECK(!pipe2(ends, O_DIRECT) && (fcntl(ends[1], F_GETFL) & ASKED) == O_DIRECT);
    CHECK(!fcntl(ends[1], F_SETFL, 0) && !(fcntl(ends[1], F_GETFL) & ASKED));
}

CASE(getdents_gives_each_name_once)
{
    enum { NAMES = 1000 };
    static char seen[NAMES];
    _Alignas(8) char buffer[64];
    CHECK(!mkdir("many", 0700));
    for (int i = 0; i < NAMES; i++) {
        snprintf(buffer, sizeof buffer, "many/%d", i);
        CHECK(!mknod(buffer, S_IFREG | 0600, 0));
    }
    int fd = open("many", O_DIRECTORY);
    FAILS(getdents64(fd, buffer, 8), EINVAL);
    ssize_t length;
    while ((length = getdents64(fd, buffer, sizeof buffer)) > 0)
        for (char *at = buffer; at < buffer + length; at += ((struct dirent64 *)at)->d_reclen)
            if (at[offsetof(struct dirent64, d_name)] != '.')
                seen[strtol(at + offsetof(struct dirent64, d_name), NULL, 10)]++;
    CHECK(length == 0);
    for (int i = 0; i < NAMES; i++) CHECK(seen[i] == 1);
}

CASE(proc_self_is_the_guests)
{
    char path[4096] = "", few[] = "#####";
    CHECK(readlink("/proc/self/exe", path, sizeof path) > 4 &&
          !strcmp(basename(path), basename(arguments[0])));
    CHECK(readlink("/proc/self/exe", few, 4) == 4 && !strncmp(few, path, 4) && few[4] == '#');
    unsigned char header[20];
    CHECK(read(open("/proc/self/exe", O_RDONLY), header, sizeof header) == sizeof header &&
          header[18] == 243);
    CHECK(read(open("/proc/self/cmdline", O_RDONLY), path, sizeof path) > 0 && !strcmp(path, arguments[0]));
    struct utsname names;
    CHECK(!uname(&names) && !strcmp(names.machine, "riscv64"));
}

CASE(descriptors_are_the_guests_alone)
{
    CHECK(!close_range(3, ~0U, 0) && dup2(0, 9) == 9);
    DIR *folder = opendir("/proc/self/fd");
    char names[64] = "";
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        snprintf(strchr(names, 0), 3, "%.2s", entry->d_name);
    CHECK(!strcmp(names, "...01239"));
    for (int fd = 4; fd < 64; fd++) CHECK(fd == 9 || (fcntl(fd, F_GETFD) == -1 && errno == EBADF));
    CHECK(dup(0) == 4 && fcntl(0, F_DUPFD_CLOEXEC, 9) == 10 && fcntl(10, F_GETFD) == FD_CLOEXEC);
    CHECK(!close(0) && open("/dev/zero", O_RDONLY) == 0);
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 }));
    FAILS(dup2(0, 64), EBADF);
    while (dup(0) >= 0) continue;
    CHECK(errno == EMFILE);
}

CASE(pipes_report_true_counts)
{
    static char large[1 << 20];
    int ends[2], waiting;
    CHECK(!pipe(ends) && write(ends[1], "abc", 3) == 3 && reads(ends[0], "abc"));
    CHECK(!fcntl(ends[1], F_SETFL, O_NONBLOCK));
    ssize_t written = write(ends[1], large, sizeof large);
    CHECK(written > 0 && written < (ssize_t)sizeof large && !ioctl(ends[0], FIONREAD, &waiting) &&
          waiting == written);
    signal(SIGPIPE, SIG_IGN);
    CHECK(!close(ends[0]));
    FAILS(write(ends[1], "x", 1), EPIPE);
}

CASE(poll_and_select)
{
    int ends[2];
    CHECK(!pipe(ends) && dup2(ends[0], 40) == 40);
    struct pollfd entries[] = {
        { 40, POLLIN, 0 }, { ends[1], POLLOUT, 0 }, { 41, POLLIN, 0 }, { -1, POLLIN, 0 }
    };
    CHECK(poll(entries, 4, -1) == 2 && entries[0].fd == 40);
    CHECK(!entries[0].revents && entries[1].revents == POLLOUT && entries[2].revents == POLLNVAL &&
          !entries[3].revents);
    fd_set set;
    FD_ZERO(&set);
    FD_SET(40, &set);
    CHECK(select(41, &set, NULL, NULL, &(struct timeval){ 0, 1000 }) == 0 && !FD_ISSET(40, &set));
    FD_SET(40, &set);
    CHECK(!close(ends[1]) && select(41, &set, NULL, NULL, NULL) == 1 && FD_ISSET(40, &set));
    CHECK(select(41, NULL, NULL, &set, &(struct timeval){ 0, 1000 }) == 0);
    FD_SET(41, &set);
    FAILS(select(42, &set, NULL, NULL, NULL), EBADF);
}

CASE(file_mappings)
{
    write_file("mapped", "abc", 0600);
    int fd = open("mapped", O_RDWR);
    char *shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    char *private = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    CHECK(shared != MAP_FAILED && private != MAP_FAILED);
    private[0] = 'p';
    shared[1] = 's';
    CHECK(!msync(shared, PAGE, MS_SYNC) && reads(fd, "asc"));
    FAILS(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, open("mapped", O_RDONLY), 0), EACCES);
}

CASE(folders_follow_a_rename)
{
    char cwd[4096];
    CHECK(!mkdir("old", 0700) && !mkdir("old/sub/", 0700) && !chdir("old/sub"));
    int sub = open(".", O_DIRECTORY);
    CHECK(!rename("../../old", "../../new") && getcwd(cwd, sizeof cwd) && strstr(cwd, "/new/sub"));
    write_file("../file", "x", 0600);
    CHECK(reads(openat(sub, "../../new/file", O_RDONLY), "x"));
    CHECK(!rmdir("../sub"));
    FAILS(openat(sub, "gone", O_CREAT, 0600), ENOENT);
    CHECK(!chdir("..") && reads(open("file", O_RDONLY), "x"));
}

CASE(working_directory_holds_no_lock)
{
    CHECK(!mkdir("locked", 0700));
    int folder = open("locked", O_DIRECTORY);
    CHECK(!flock(folder, LOCK_EX) && !fchdir(folder) && !close(folder));
    CHECK(!flock(open(".", O_DIRECTORY), LOCK_EX | LOCK_NB));
}

CASE(folders_keep_their_set_group_id_bit)
{
    struct stat info;
    CHECK(!mkdir("group", 0700) && !chmod("group", 02770) && !stat("group", &info));
    CHECK((info.st_mode & ALLPERMS) == 02770);
}

static void *read_own_files(void *unused)
{
    for (int i = 0; i < 3000; i++) CHECK(!close(open("/proc/self/cmdline", O_RDONLY)));
    return unused;
}

CASE(file_size_limit_spares_proc)
{
    struct rlimit limit;
    pthread_t other;
    CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, 0 }) &&
          !pthread_create(&other, NULL, read_own_files, NULL));
    for (int i = 0; i < 3000; i++) CHECK(!getrlimit(RLIMIT_FSIZE, &limit) && !limit.rlim_cur);
    read_own_files(NULL);
    CHECK(!pthread_join(other, NULL));
}

CASE(sockets_pass_descriptors)
{
    int pair[2], ends[2];
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair) && !pipe(ends) && dup2(ends[0], 50) == 50);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
    struct msghdr message = { .msg_iov = &(struct iovec){ (char[]){ 'x' }, 1 },
                              .msg_iovlen = 1,
                              .msg_control = control,
                              .msg_controllen = sizeof control };
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
    int *passed = (int *)CMSG_DATA(header);
    *passed = 51;
    FAILS(sendmsg(pair[0], &message, 0), EBADF);
    *passed = 50;
    CHECK(sendmsg(pair[0], &message, 0) == 1 && recvmsg(pair[1], &message, 0) == 1);
    CHECK(*passed == ends[1] + 1 && write(ends[1], "hi", 2) == 2 && reads(*passed, "hi"));
}

CASE(all_numbers_below_the_limit_are_the_guests)
{
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 32, 32 }));
    while (dup(0) >= 0) continue;
    CHECK(errno == EMFILE && !stat(".", &(struct stat){ 0 }) && !mkdir("full", 0700) && dup2(0, 5) == 5);
    CHECK(!close(31) && open(".", O_RDONLY) == 31);
}

CASE(openat2_resolves_as_asked)
{
    static const struct {
        const char *path;
        int resolve, error;
    } rows[] = {
        { "sub/../file", RESOLVE_BENEATH, 0 },
        { "relative", RESOLVE_BENEATH, 0 },
        { "../top/file", RESOLVE_BENEATH, EXDEV },
        { "/file", RESOLVE_BENEATH, EXDEV },
        { "absolute", RESOLVE_BENEATH, EXDEV },
        { "absolute", RESOLVE_IN_ROOT, 0 },
        { "/../../file", RESOLVE_IN_ROOT, 0 },
        { "relative", RESOLVE_NO_SYMLINKS, ELOOP },
        { "relative", RESOLVE_NO_MAGICLINKS, 0 },
        { "/proc/self/exe", RESOLVE_NO_MAGICLINKS, ELOOP },
        { "file", RESOLVE_BENEATH | RESOLVE_IN_ROOT, EINVAL },
    };
    CHECK(!mkdir("top", 0700) && !mkdir("top/sub", 0700) && !symlink("file", "top/relative") &&
          !symlink("/file", "top/absolute"));
    write_file("top/file", "found", 0600);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        struct open_how how = { O_RDONLY, 0, rows[i].resolve };
        int fd = (int)syscall(SYS_openat2, open("top", O_PATH), rows[i].path, &how, sizeof how);
        CHECK(rows[i].error ? fd == -1 && errno == rows[i].error : reads(fd, "found"));
    }
    FAILS(syscall(SYS_openat2, AT_FDCWD, "top", &(struct open_how){ .mode = 0600 }, sizeof(struct open_how)),
          EINVAL);
}

CASE(batches_of_messages_and_spliced_memory)
{
    int pair[2];
    char text[3][4] = { "" };
    struct iovec parts[3] = { { text[0], 3 }, { text[1], 3 }, { text[2], 3 } };
    struct mmsghdr messages[3];
    for (int i = 0; i < 3; i++)
        messages[i] = (struct mmsghdr){ .msg_hdr = { .msg_iov = &parts[i], .msg_iovlen = 1 } };
    CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) && write(pair[0], "a", 1) == 1 &&
          write(pair[0], "bc", 2) == 2);
    CHECK(recvmmsg(pair[1], messages, 3, MSG_WAITFORONE, NULL) == 2 && messages[1].msg_len == 2 &&
          !strcmp(text[1], "bc"));
    CHECK(!pipe(pair) && vmsplice(pair[1], &(struct iovec){ text[1], 2 }, 1, 0) == 2 && reads(pair[0], "bc"));
}
