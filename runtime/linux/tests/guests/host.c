/* What --host adds. */
#include "cases.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <mqueue.h>
#include <net/if.h>
#include <pty.h>
#include <sched.h>
#include <sys/msg.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>

CASE(host_programs_get_the_guests_descriptors)
{
    int first[2], second[2];
    CHECK(!pipe(first) && !pipe(second) && dup2(first[1], 8) == 8 && dup2(second[1], first[1]) == first[1]);
    char command[64];
    snprintf(command, sizeof command, "echo one >&8; echo two >&%d; exit 3", first[1]);
    int status = system(command); // NOLINT(bugprone-command-processor)
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3 && reads(first[0], "one\n") &&
          reads(second[0], "two\n"));
}

CASE(failed_host_exec_changes_nothing)
{
    int ends[2];
    write_file("foreign", "\177ELF\2\1\1.........\2.\76", 0700);
    CHECK(!pipe(ends) && dup2(ends[0], 9) == 9 && dup2(ends[1], ends[0]) == ends[0]);
    FAILS(execv("foreign", arguments), ENOEXEC);
    CHECK(write(ends[0], "x", 1) == 1 && reads(9, "x"));
}

CASE(inherited_descriptor) { CHECK(reads(9, "secret\n")); }

CASE(tcp_to_itself)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) }, peer;
    socklen_t length = sizeof address;
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0),
        type = 1;
    CHECK(!setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &type, sizeof type));
    CHECK(!bind(server, (struct sockaddr *)&address, length) && !listen(server, 1));
    CHECK(!getsockname(server, (struct sockaddr *)&address, &length) && length == sizeof address &&
          address.sin_port);
    CHECK(!connect(client, (struct sockaddr *)&address, length));
    int accepted = accept(server, (struct sockaddr *)&peer, &length);
    CHECK(peer.sin_family == AF_INET && send(client, "hi", 2, 0) == 2 && reads(accepted, "hi"));
    CHECK(fcntl(client, F_GETFD) == FD_CLOEXEC && fcntl(accepted, F_GETFD) == 0);
    CHECK(!getsockopt(client, SOL_SOCKET, SO_TYPE, &type, &length) && type == SOCK_STREAM &&
          length == sizeof type);
    struct sock_fprog filter = { 1, &(struct sock_filter)BPF_STMT(BPF_RET, -1) };
    CHECK(!setsockopt(client, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter));
    FAILS(setsockopt(client, SOL_SOCKET, SO_ATTACH_BPF, &type, sizeof type), ENOPROTOOPT);
}

CASE(terminal)
{
    int outer, inner;
    struct termios modes;
    struct winsize size;
    CHECK(!openpty(&outer, &inner, NULL, NULL, &(struct winsize){ .ws_row = 24, .ws_col = 99 }) &&
          isatty(inner));
    CHECK(!ioctl(inner, TIOCGWINSZ, &size) && size.ws_col == 99 && !strncmp(ttyname(inner), "/dev/pts/", 9));
    CHECK(!tcgetattr(inner, &modes) && modes.c_lflag & ICANON);
    cfmakeraw(&modes);
    CHECK(!tcsetattr(inner, TCSANOW, &modes) && write(outer, "k", 1) == 1 && reads(inner, "k"));
}

CASE(interfaces)
{
    struct ifreq found[16], loopback = { .ifr_name = "lo" };
    struct ifconf list = { sizeof found, { .ifcu_req = found } };
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK(!ioctl(fd, SIOCGIFCONF, &list) && list.ifc_req == found && list.ifc_len &&
          !strcmp(found->ifr_name, "lo"));
    CHECK(!ioctl(fd, SIOCGIFFLAGS, &loopback) && loopback.ifr_flags & IFF_LOOPBACK);
}

CASE(shared_segments)
{
    struct shmid_ds status;
    int id = shmget(IPC_PRIVATE, 100, 0600);
    char *first = shmat(id, NULL, 0), *second = shmat(id, NULL, SHM_RDONLY),
         *third = shmat(id, NULL, SHM_RDONLY);
    CHECK(!shmctl(id, IPC_RMID, NULL) && !shmctl(id, IPC_STAT, &status) && status.shm_nattch == 3);
    FAILS(shmat(id, first, 0), EINVAL);
    FAILS(shmdt(map_pages(1, PROT_READ)), EINVAL);
    *first = 7;
    CHECK(!shmdt(third) && *second == 7 && !shmctl(id, IPC_STAT, &status) && status.shm_nattch == 2);
}

CASE(semaphores_and_queues)
{
    struct semid_ds status;
    int set = semget(IPC_PRIVATE, 3, 0600), queue = msgget(IPC_PRIVATE, 0600);
    bool works = !semctl(set, 1, SETVAL, 5) && !semop(set, &(struct sembuf){ 1, -2, 0 }, 1) &&
                 semctl(set, 1, GETVAL) == 3 && !semctl(set, 0, IPC_STAT, &status) && status.sem_nsems == 3;
    long message[2] = { 1, 42 }, received[2] = { 0 };
    works &= !msgsnd(queue, message, sizeof(long), 0) &&
             msgrcv(queue, received, sizeof(long), 0, 0) == sizeof(long);
    CHECK(!semctl(set, 0, IPC_RMID) && !msgctl(queue, IPC_RMID, NULL) && works && received[1] == 42);

    char name[32], text[8192];
    unsigned priority;
    snprintf(name, sizeof name, "/rvbox-test-%d", getpid());
    mqd_t posix = mq_open(name, O_CREAT | O_RDWR, 0600, NULL);
    CHECK(!mq_unlink(name) && fcntl(posix, F_GETFD) == FD_CLOEXEC && !mq_send(posix, "m", 1, 3));
    CHECK(mq_receive(posix, text, sizeof text, &priority) == 1 && priority == 3);
}

CASE(child_with_a_pidfd)
{
    int fd = -1;
    siginfo_t info;
    if (!syscall(SYS_clone, CLONE_PIDFD | SIGCHLD, 0, &fd, 0, 0)) _exit(5);
    CHECK(!waitid(P_PIDFD, fd, &info, WEXITED) && info.si_status == 5);
}

CASE(memory_file_is_the_guests)
{
    static volatile char text[] = "before";
    int fd = openat(open("/proc/self", O_PATH), "mem", O_RDWR);
    char path[32], copy[4] = "";
    CHECK(pwrite(fd, "aft", 3, (off_t)text) == 3 && text[1] == 'f');
    CHECK(lseek(fd, (off_t)text + 3, SEEK_SET) > 0 && read(fd, copy, 3) == 3 && !strcmp(copy, "ore"));
    FAILS(pread(fd, copy, 1, 0), EIO);
    snprintf(path, sizeof path, "/proc/%d/mem", getppid());
    FAILS(open(path, O_RDONLY), EACCES);
}

/* A folder that has been removed has no path, so only the host can follow this one. */
CASE(host_memory_is_out_of_reach)
{
    char folder[] = "/tmp/removed-XXXXXX";
    CHECK(mkdtemp(folder) && !chdir(folder) && !rmdir(folder));
    FAILS(open("../../proc/self/mem", O_RDWR), EACCES);
    FAILS(personality(READ_IMPLIES_EXEC), EINVAL);
    CHECK(personality(ADDR_NO_RANDOMIZE) >= 0 && personality(0xffffffff) == ADDR_NO_RANDOMIZE);
}

/* Only root can make the line of groups long. */
CASE(long_lines_of_status_stay_whole)
{
    gid_t groups[100];
    for (int i = 0; i < 100; i++) groups[i] = 1000 + i;
    if (syscall(SYS_setgroups, 100, groups)) return;
    CHECK(strstr(contents_of("/proc/self/status"), " 1098 1099 \n"));
}

CASE(relatives_see_the_guest)
{
    char path[32], own[4096] = "";
    CHECK(readlink("/proc/self/exe", own, sizeof own) > 0 &&
          strstr(contents_of("/proc/self/status"), "Threads:\t1\n"));
    snprintf(path, sizeof path, "/proc/%d/exe", getppid());
    CHECK(strstr(own, ".rvbox") || links_to(path, own)); /* an artifact's program is no file */
    snprintf(path, sizeof path, "/proc/%d/cmdline", getppid());
    CHECK(!strcmp(contents_of(path), arguments[0]));
}

CASE(host_programs_get_the_guests_limits)
{
    CHECK(!setrlimit(RLIMIT_STACK, &(struct rlimit){ 1 << 20, 1 << 20 }) &&
          !setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 50, 60 }) &&
          !setrlimit(RLIMIT_AS, &(struct rlimit){ 1 << 30, RLIM_INFINITY }));
    // NOLINTNEXTLINE(bugprone-command-processor)
    CHECK(!system("[ $(ulimit -s)/$(ulimit -n)/$(ulimit -Hn)/$(ulimit -v) = 1024/50/60/1048576 ]"));
}

CASE(resident_pages)
{
    unsigned char resident[2];
    char *pages = map_pages(2, PROT_READ | PROT_WRITE);
    CHECK(!mincore(pages, PAGE, resident) && !resident[0]);
    CHECK(!mlockall(MCL_FUTURE) && !mincore(map_pages(1, PROT_READ | PROT_WRITE), PAGE, resident) &&
          resident[0]);
}
