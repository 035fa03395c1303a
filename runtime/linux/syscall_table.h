/* The table of system calls. It drives argument checking, dispatch, --strace and the manual's list.
 *
 * In a process, a SAME row goes to the host's call of that name once its arguments are converted, and an OWN
 * row goes to sys_NAME(). A plugin gets the rows that syscall/plugin.c has a handler for. All else gives
 * ENOSYS. */
#pragma once

/* What an argument is, and what a handler finds in its place. */
enum argument_kind {
    ARG_NONE,
    ARG_INT, /* these four are passed as they are, and differ in how they are printed */
    ARG_LONG,
    ARG_HEX,
    ARG_MODE,
    ARG_FD,        /* the host's descriptor, held for the length of the call */
    ARG_DIR,       /* where a relative path starts: a descriptor or AT_FDCWD */
    ARG_FD_FLAGS,  /* flags for a new descriptor, with O_CLOEXEC added */
    ARG_PID,       /* a process or thread that the guest may see */
    ARG_CLOCK,     /* a clock that the guest may read */
    ARG_TIMER,     /* a timer of the guest's */
    ARG_DATA,      /* as guest_pointer() gives it */
    ARG_STRING,    /* a copy, of less than PATH_MAX bytes */
    ARG_SOURCE,    /* the host address of bytes inside the sandbox; the next argument counts them */
    ARG_SINK,      /* the same, for bytes that the call writes */
    ARG_IN,        /* a copy of a structure that has one layout on the guest and on every host */
    ARG_OUT,       /* the same, zeroed, and copied back on success */
    ARG_INOUT,     /* the same, copied both ways whatever the result */
    ARG_REMAINDER, /* like ARG_OUT, but copied back only on EINTR */
    ARG_SIGSET,    /* a copy of a signal set, less the signals that the host must never block */
    ARG_WAIT_MASK, /* the same, in force while the call waits; may be null */
    ARG_KIND_MASK = 31,
    ARG_OPTIONAL = 32, /* a null pointer stays null */
    ARG_SIZE_SHIFT = 6,
};

/* A row's flags also name the rights of policy.h that it needs. */
enum call_flags {
    CALL_BETWEEN_RUNS = 1, /* served once the hart has stopped, as it may switch harts or never return */
    CALL_GIVES_FD = 2,     /* the result is a host descriptor, for the guest to have */
    CALL_GIVES_ADDRESS = 4,
    CALL_ALWAYS_CLOEXEC = 8,
    CALL_ENDS_AT_HANDLER = 16, /* SA_RESTART does not apply */
};

/* The short names in the rows, such as FD and OUT(16), are defined where the rows are expanded. */
// clang-format off
#define LINUX_CALLS(SAME, OWN) /* name, number, flags, arguments */ \
    OWN(setxattr, 5, 0, STRING, STRING, SOURCE, LONG, HEX) \
    OWN(lsetxattr, 6, 0, STRING, STRING, SOURCE, LONG, HEX) \
    OWN(fsetxattr, 7, 0, FD, STRING, SOURCE, LONG, HEX) \
    OWN(getxattr, 8, 0, STRING, STRING, SINK, LONG) \
    OWN(lgetxattr, 9, 0, STRING, STRING, SINK, LONG) \
    SAME(fgetxattr, 10, 0, FD, STRING, SINK, LONG) \
    OWN(listxattr, 11, 0, STRING, SINK, LONG) \
    OWN(llistxattr, 12, 0, STRING, SINK, LONG) \
    SAME(flistxattr, 13, 0, FD, SINK, LONG) \
    OWN(removexattr, 14, 0, STRING, STRING) \
    OWN(lremovexattr, 15, 0, STRING, STRING) \
    OWN(fremovexattr, 16, 0, FD, STRING) \
    OWN(getcwd, 17, 0, HEX, LONG) \
    SAME(eventfd2, 19, CALL_GIVES_FD, INT, FD_FLAGS) \
    SAME(epoll_create1, 20, CALL_GIVES_FD, FD_FLAGS) \
    OWN(epoll_ctl, 21, 0, FD, INT, FD, OPTIONAL(IN(16))) \
    OWN(epoll_pwait, 22, CALL_ENDS_AT_HANDLER, FD, HEX, INT, INT, WAIT_MASK, LONG) \
    OWN(dup, 23, 0, FD) \
    OWN(dup3, 24, 0, FD, INT, HEX) \
    OWN(fcntl, 25, 0, FD, INT, HEX) \
    SAME(inotify_init1, 26, CALL_GIVES_FD, FD_FLAGS) \
    OWN(inotify_add_watch, 27, 0, FD, STRING, HEX) \
    SAME(inotify_rm_watch, 28, 0, FD, INT) \
    OWN(ioctl, 29, 0, FD, HEX, HEX) \
    SAME(ioprio_set, 30, RIGHT_PRIVILEGES, INT, INT, HEX) \
    SAME(ioprio_get, 31, RIGHT_PROCESSES, INT, INT) \
    SAME(flock, 32, 0, FD, INT) \
    OWN(mknodat, 33, 0, DIR, STRING, MODE, HEX) \
    OWN(mkdirat, 34, 0, DIR, STRING, MODE) \
    OWN(unlinkat, 35, 0, DIR, STRING, HEX) \
    OWN(symlinkat, 36, 0, STRING, DIR, STRING) \
    OWN(linkat, 37, 0, DIR, STRING, DIR, STRING, HEX) \
    SAME(umount2, 39, RIGHT_FILES, STRING, HEX) \
    SAME(mount, 40, RIGHT_FILES, OPTIONAL(STRING), STRING, OPTIONAL(DATA), HEX, OPTIONAL(DATA)) \
    OWN(pivot_root, 41, RIGHT_FILES, STRING, STRING) \
    OWN(statfs, 43, 0, STRING, OUT(120)) \
    SAME(fstatfs, 44, 0, FD, OUT(120)) \
    OWN(truncate, 45, 0, STRING, LONG) \
    SAME(ftruncate, 46, 0, FD, LONG) \
    SAME(fallocate, 47, 0, FD, HEX, LONG, LONG) \
    OWN(faccessat, 48, 0, DIR, STRING, MODE) \
    OWN(chdir, 49, 0, STRING) \
    OWN(fchdir, 50, 0, FD) \
    OWN(chroot, 51, RIGHT_FILES, STRING) \
    OWN(fchmod, 52, 0, FD, MODE) \
    OWN(fchmodat, 53, 0, DIR, STRING, MODE) \
    OWN(fchownat, 54, 0, DIR, STRING, INT, INT, HEX) \
    OWN(fchown, 55, 0, FD, INT, INT) \
    OWN(openat, 56, 0, DIR, STRING, HEX, MODE) \
    OWN(close, 57, 0, INT) \
    SAME(vhangup, 58, RIGHT_PRIVILEGES, NONE) \
    OWN(pipe2, 59, 0, HEX, HEX) \
    OWN(getdents64, 61, 0, FD, SINK, LONG) \
    SAME(lseek, 62, 0, FD, LONG, INT) \
    SAME(read, 63, 0, FD, SINK, LONG) \
    SAME(write, 64, 0, FD, SOURCE, LONG) \
    OWN(readv, 65, 0, FD, HEX, INT) \
    OWN(writev, 66, 0, FD, HEX, INT) \
    SAME(pread64, 67, 0, FD, SINK, LONG, LONG) \
    SAME(pwrite64, 68, 0, FD, SOURCE, LONG, LONG) \
    OWN(preadv, 69, 0, FD, HEX, INT, LONG) \
    OWN(pwritev, 70, 0, FD, HEX, INT, LONG) \
    SAME(sendfile, 71, 0, FD, FD, OPTIONAL(INOUT(8)), LONG) \
    OWN(pselect6, 72, CALL_ENDS_AT_HANDLER, INT, HEX, HEX, HEX, OPTIONAL(INOUT(16)), OPTIONAL(IN(16))) \
    OWN(ppoll, 73, CALL_ENDS_AT_HANDLER, HEX, INT, OPTIONAL(INOUT(16)), WAIT_MASK, LONG) \
    OWN(signalfd4, 74, 0, DIR, SIGSET, LONG, FD_FLAGS) \
    OWN(vmsplice, 75, 0, FD, HEX, LONG, HEX) \
    SAME(splice, 76, 0, FD, OPTIONAL(INOUT(8)), FD, OPTIONAL(INOUT(8)), LONG, HEX) \
    SAME(tee, 77, 0, FD, FD, LONG, HEX) \
    OWN(readlinkat, 78, 0, DIR, STRING, HEX, INT) \
    OWN(newfstatat, 79, 0, DIR, STRING, OUT(128), HEX) \
    OWN(fstat, 80, 0, FD, OUT(128)) \
    SAME(sync, 81, 0, NONE) \
    SAME(fsync, 82, 0, FD) \
    SAME(fdatasync, 83, 0, FD) \
    SAME(sync_file_range, 84, 0, FD, LONG, LONG, HEX) \
    SAME(timerfd_create, 85, CALL_GIVES_FD, CLOCK, FD_FLAGS) \
    SAME(timerfd_settime, 86, 0, FD, HEX, IN(32), OPTIONAL(OUT(32))) \
    SAME(timerfd_gettime, 87, 0, FD, OUT(32)) \
    OWN(utimensat, 88, 0, DIR, OPTIONAL(STRING), OPTIONAL(IN(32)), HEX) \
    SAME(acct, 89, RIGHT_FILES, OPTIONAL(STRING)) \
    SAME(capget, 90, RIGHT_PROCESSES, DATA, OPTIONAL(DATA)) \
    SAME(capset, 91, RIGHT_PRIVILEGES, DATA, DATA) \
    OWN(personality, 92, RIGHT_PRIVILEGES, HEX) \
    OWN(exit, 93, CALL_BETWEEN_RUNS, INT) \
    OWN(exit_group, 94, CALL_BETWEEN_RUNS, INT) \
    OWN(waitid, 95, 0, INT, INT, OPTIONAL(OUT(128)), HEX, OPTIONAL(OUT(144))) \
    OWN(set_tid_address, 96, 0, HEX) \
    OWN(unshare, 97, RIGHT_PRIVILEGES, HEX) \
    OWN(futex, 98, 0, HEX, INT, INT, HEX, HEX, HEX) \
    OWN(set_robust_list, 99, 0, HEX, LONG) \
    SAME(nanosleep, 101, CALL_ENDS_AT_HANDLER, IN(16), REMAINDER) \
    SAME(getitimer, 102, 0, INT, OUT(32)) \
    SAME(setitimer, 103, 0, INT, OPTIONAL(IN(32)), OPTIONAL(OUT(32))) \
    SAME(timer_create, 107, 0, CLOCK, OPTIONAL(IN(64)), DATA) \
    SAME(timer_gettime, 108, 0, TIMER, OUT(32)) \
    SAME(timer_getoverrun, 109, 0, TIMER) \
    SAME(timer_settime, 110, 0, TIMER, HEX, IN(32), OPTIONAL(OUT(32))) \
    SAME(timer_delete, 111, 0, TIMER) \
    SAME(clock_settime, 112, RIGHT_PRIVILEGES, CLOCK, IN(16)) \
    OWN(clock_gettime, 113, 0, CLOCK, OUT(16)) \
    SAME(clock_getres, 114, 0, CLOCK, OPTIONAL(OUT(16))) \
    SAME(clock_nanosleep, 115, CALL_ENDS_AT_HANDLER, CLOCK, HEX, IN(16), REMAINDER) \
    SAME(syslog, 116, RIGHT_PRIVILEGES, INT, OPTIONAL(DATA), INT) \
    SAME(sched_setparam, 118, RIGHT_PRIVILEGES, PID, OPTIONAL(IN(4))) \
    SAME(sched_setscheduler, 119, RIGHT_PRIVILEGES, PID, INT, OPTIONAL(IN(4))) \
    SAME(sched_getscheduler, 120, 0, PID) \
    SAME(sched_getparam, 121, 0, PID, OUT(4)) \
    SAME(sched_setaffinity, 122, 0, PID, INT, DATA) \
    SAME(sched_getaffinity, 123, 0, PID, INT, DATA) \
    SAME(sched_yield, 124, 0, NONE) \
    SAME(sched_get_priority_max, 125, 0, INT) \
    SAME(sched_get_priority_min, 126, 0, INT) \
    SAME(sched_rr_get_interval, 127, 0, PID, OUT(16)) \
    OWN(kill, 129, 0, INT, INT) \
    OWN(tkill, 130, 0, PID, INT) \
    OWN(tgkill, 131, 0, PID, INT, INT) \
    OWN(sigaltstack, 132, 0, OPTIONAL(IN(24)), OPTIONAL(OUT(24))) \
    SAME(rt_sigsuspend, 133, CALL_ENDS_AT_HANDLER, WAIT_MASK, LONG) \
    OWN(rt_sigaction, 134, 0, INT, OPTIONAL(IN(24)), OPTIONAL(OUT(24)), LONG) \
    OWN(rt_sigprocmask, 135, 0, INT, OPTIONAL(IN(8)), OPTIONAL(OUT(8)), LONG) \
    OWN(rt_sigpending, 136, 0, OUT(8), LONG) \
    OWN(rt_sigtimedwait, 137, CALL_ENDS_AT_HANDLER, IN(8), OPTIONAL(OUT(128)), OPTIONAL(IN(16)), LONG) \
    OWN(rt_sigqueueinfo, 138, 0, PID, INT, IN(128)) \
    OWN(rt_sigreturn, 139, CALL_BETWEEN_RUNS, NONE) \
    OWN(setpriority, 140, 0, INT, PID, INT) \
    OWN(getpriority, 141, 0, INT, PID) \
    SAME(reboot, 142, RIGHT_PRIVILEGES, HEX, HEX, HEX, DATA) \
    SAME(setregid, 143, RIGHT_PRIVILEGES, INT, INT) \
    SAME(setgid, 144, RIGHT_PRIVILEGES, INT) \
    SAME(setreuid, 145, RIGHT_PRIVILEGES, INT, INT) \
    SAME(setuid, 146, RIGHT_PRIVILEGES, INT) \
    SAME(setresuid, 147, RIGHT_PRIVILEGES, INT, INT, INT) \
    SAME(getresuid, 148, 0, OUT(4), OUT(4), OUT(4)) \
    SAME(setresgid, 149, RIGHT_PRIVILEGES, INT, INT, INT) \
    SAME(getresgid, 150, 0, OUT(4), OUT(4), OUT(4)) \
    SAME(setfsuid, 151, RIGHT_PRIVILEGES, INT) \
    SAME(setfsgid, 152, RIGHT_PRIVILEGES, INT) \
    SAME(times, 153, 0, OPTIONAL(OUT(32))) \
    SAME(setpgid, 154, 0, PID, INT) \
    SAME(getpgid, 155, 0, PID) \
    SAME(getsid, 156, 0, PID) \
    SAME(setsid, 157, 0, NONE) \
    SAME(getgroups, 158, 0, INT, DATA) \
    SAME(setgroups, 159, RIGHT_PRIVILEGES, INT, DATA) \
    OWN(uname, 160, 0, OUT(390)) \
    SAME(sethostname, 161, RIGHT_PRIVILEGES, DATA, INT) \
    SAME(setdomainname, 162, RIGHT_PRIVILEGES, DATA, INT) \
    OWN(getrlimit, 163, 0, INT, OUT(16)) \
    OWN(setrlimit, 164, 0, INT, IN(16)) \
    SAME(getrusage, 165, 0, INT, OUT(144)) \
    SAME(umask, 166, 0, MODE) \
    OWN(prctl, 167, 0, INT, HEX, HEX, HEX, HEX) \
    OWN(getcpu, 168, 0, OPTIONAL(OUT(4)), OPTIONAL(OUT(4))) \
    SAME(gettimeofday, 169, 0, OPTIONAL(OUT(16)), OPTIONAL(OUT(8))) \
    SAME(settimeofday, 170, RIGHT_PRIVILEGES, OPTIONAL(IN(16)), OPTIONAL(IN(8))) \
    SAME(adjtimex, 171, RIGHT_PRIVILEGES, DATA) \
    SAME(getpid, 172, 0, NONE) \
    SAME(getppid, 173, 0, NONE) \
    SAME(getuid, 174, 0, NONE) \
    SAME(geteuid, 175, 0, NONE) \
    SAME(getgid, 176, 0, NONE) \
    SAME(getegid, 177, 0, NONE) \
    SAME(gettid, 178, 0, NONE) \
    SAME(sysinfo, 179, 0, OUT(112)) \
    SAME(mq_open, 180, RIGHT_PROCESSES | CALL_GIVES_FD | CALL_ALWAYS_CLOEXEC, STRING, HEX, MODE, OPTIONAL(DATA)) \
    SAME(mq_unlink, 181, RIGHT_PROCESSES, STRING) \
    SAME(mq_timedsend, 182, RIGHT_PROCESSES, FD, SOURCE, LONG, INT, OPTIONAL(IN(16))) \
    SAME(mq_timedreceive, 183, RIGHT_PROCESSES, FD, SINK, LONG, OPTIONAL(OUT(4)), OPTIONAL(IN(16))) \
    OWN(mq_notify, 184, RIGHT_PROCESSES, FD, OPTIONAL(IN(64))) \
    SAME(mq_getsetattr, 185, RIGHT_PROCESSES, FD, OPTIONAL(IN(64)), OPTIONAL(OUT(64))) \
    SAME(msgget, 186, RIGHT_PROCESSES, HEX, MODE) \
    SAME(msgctl, 187, RIGHT_PROCESSES, INT, INT, DATA) \
    SAME(msgrcv, 188, RIGHT_PROCESSES | CALL_ENDS_AT_HANDLER, INT, DATA, LONG, LONG, HEX) \
    SAME(msgsnd, 189, RIGHT_PROCESSES | CALL_ENDS_AT_HANDLER, INT, DATA, LONG, HEX) \
    SAME(semget, 190, RIGHT_PROCESSES, HEX, INT, MODE) \
    OWN(semctl, 191, RIGHT_PROCESSES, INT, INT, INT, DATA) \
    SAME(semtimedop, 192, RIGHT_PROCESSES | CALL_ENDS_AT_HANDLER, INT, DATA, INT, OPTIONAL(IN(16))) \
    SAME(semop, 193, RIGHT_PROCESSES | CALL_ENDS_AT_HANDLER, INT, DATA, INT) \
    SAME(shmget, 194, RIGHT_PROCESSES, HEX, LONG, MODE) \
    SAME(shmctl, 195, RIGHT_PROCESSES, INT, INT, DATA) \
    OWN(shmat, 196, RIGHT_PROCESSES | CALL_GIVES_ADDRESS, INT, HEX, HEX) \
    OWN(shmdt, 197, RIGHT_PROCESSES, HEX) \
    SAME(socket, 198, RIGHT_NETWORK | CALL_GIVES_FD, INT, FD_FLAGS, INT) \
    OWN(socketpair, 199, 0, INT, FD_FLAGS, INT, HEX) \
    OWN(bind, 200, RIGHT_NETWORK, FD, HEX, INT) \
    SAME(listen, 201, RIGHT_NETWORK, FD, INT) \
    OWN(accept, 202, RIGHT_NETWORK | CALL_GIVES_FD, FD, HEX, HEX) \
    OWN(connect, 203, RIGHT_NETWORK, FD, HEX, INT) \
    OWN(getsockname, 204, 0, FD, HEX, HEX) \
    OWN(getpeername, 205, 0, FD, HEX, HEX) \
    OWN(sendto, 206, 0, FD, SOURCE, LONG, HEX, HEX, INT) \
    OWN(recvfrom, 207, 0, FD, SINK, LONG, HEX, HEX, HEX) \
    OWN(setsockopt, 208, 0, FD, INT, INT, OPTIONAL(DATA), INT) \
    OWN(getsockopt, 209, 0, FD, INT, INT, OPTIONAL(DATA), INOUT(4)) \
    SAME(shutdown, 210, 0, FD, INT) \
    OWN(sendmsg, 211, 0, FD, HEX, HEX) \
    OWN(recvmsg, 212, 0, FD, HEX, HEX) \
    SAME(readahead, 213, 0, FD, LONG, LONG) \
    OWN(brk, 214, CALL_GIVES_ADDRESS, HEX) \
    OWN(munmap, 215, 0, HEX, LONG) \
    OWN(mremap, 216, CALL_GIVES_ADDRESS, HEX, LONG, LONG, HEX, HEX) \
    OWN(clone, 220, CALL_BETWEEN_RUNS, HEX, HEX, HEX, HEX, HEX) \
    OWN(execve, 221, CALL_BETWEEN_RUNS, STRING, HEX, HEX) \
    OWN(mmap, 222, CALL_GIVES_ADDRESS, HEX, LONG, HEX, HEX, DIR, HEX) \
    SAME(fadvise64, 223, 0, FD, LONG, LONG, INT) \
    SAME(swapon, 224, RIGHT_FILES, STRING, HEX) \
    SAME(swapoff, 225, RIGHT_FILES, STRING) \
    OWN(mprotect, 226, 0, HEX, LONG, HEX) \
    OWN(msync, 227, 0, HEX, LONG, HEX) \
    OWN(mlock, 228, 0, HEX, LONG) \
    OWN(munlock, 229, 0, HEX, LONG) \
    OWN(mlockall, 230, 0, HEX) \
    OWN(munlockall, 231, 0, NONE) \
    OWN(mincore, 232, 0, HEX, LONG, HEX) \
    OWN(madvise, 233, 0, HEX, LONG, INT) \
    OWN(rt_tgsigqueueinfo, 240, 0, PID, INT, INT, IN(128)) \
    OWN(accept4, 242, RIGHT_NETWORK | CALL_GIVES_FD, FD, HEX, HEX, FD_FLAGS) \
    OWN(recvmmsg, 243, 0, FD, HEX, INT, HEX, OPTIONAL(INOUT(16))) \
    OWN(riscv_hwprobe, 258, 0, HEX, LONG, LONG, HEX, HEX) \
    OWN(riscv_flush_icache, 259, 0, HEX, HEX, HEX) \
    SAME(wait4, 260, 0, INT, OPTIONAL(INOUT(4)), HEX, OPTIONAL(INOUT(144))) \
    OWN(prlimit64, 261, 0, PID, INT, OPTIONAL(IN(16)), OPTIONAL(OUT(16))) \
    SAME(name_to_handle_at, 264, RIGHT_FILES, DIR, STRING, DATA, DATA, HEX) \
    OWN(open_by_handle_at, 265, RIGHT_FILES | CALL_GIVES_FD, DIR, DATA, FD_FLAGS) \
    SAME(clock_adjtime, 266, RIGHT_PRIVILEGES, CLOCK, DATA) \
    SAME(syncfs, 267, 0, FD) \
    OWN(setns, 268, RIGHT_FILES, FD, HEX) \
    OWN(sendmmsg, 269, 0, FD, HEX, INT, HEX) \
    OWN(kcmp, 272, RIGHT_PROCESSES, INT, INT, INT, LONG, LONG) \
    SAME(sched_setattr, 274, RIGHT_PRIVILEGES, PID, OPTIONAL(DATA), HEX) \
    SAME(sched_getattr, 275, 0, PID, OPTIONAL(DATA), INT, HEX) \
    OWN(renameat2, 276, 0, DIR, STRING, DIR, STRING, HEX) \
    SAME(getrandom, 278, 0, SINK, LONG, HEX) \
    SAME(memfd_create, 279, CALL_GIVES_FD, STRING, LOW_FD_FLAGS) \
    OWN(execveat, 281, CALL_BETWEEN_RUNS, DIR, STRING, HEX, HEX, HEX) \
    OWN(membarrier, 283, 0, INT, HEX, INT) \
    SAME(copy_file_range, 285, 0, FD, OPTIONAL(INOUT(8)), FD, OPTIONAL(INOUT(8)), LONG, HEX) \
    OWN(preadv2, 286, 0, FD, HEX, INT, LONG, LONG, HEX) \
    OWN(pwritev2, 287, 0, FD, HEX, INT, LONG, LONG, HEX) \
    OWN(statx, 291, 0, DIR, STRING, HEX, HEX, OUT(256)) \
    OWN(pidfd_send_signal, 424, RIGHT_PROCESSES, FD, INT, OPTIONAL(IN(128)), HEX) \
    SAME(open_tree, 428, RIGHT_FILES | CALL_GIVES_FD, DIR, STRING, FD_FLAGS) \
    SAME(move_mount, 429, RIGHT_FILES, DIR, STRING, DIR, STRING, HEX) \
    SAME(fsopen, 430, RIGHT_FILES | CALL_GIVES_FD, STRING, LOW_FD_FLAGS) \
    OWN(fsconfig, 431, RIGHT_FILES, FD, INT, OPTIONAL(STRING), OPTIONAL(DATA), INT) \
    SAME(fsmount, 432, RIGHT_FILES | CALL_GIVES_FD, FD, LOW_FD_FLAGS, HEX) \
    SAME(fspick, 433, RIGHT_FILES | CALL_GIVES_FD, DIR, STRING, LOW_FD_FLAGS) \
    SAME(pidfd_open, 434, RIGHT_PROCESSES | CALL_GIVES_FD | CALL_ALWAYS_CLOEXEC, INT, HEX) \
    OWN(close_range, 436, 0, INT, INT, HEX) \
    OWN(openat2, 437, 0, DIR, STRING, HEX, LONG) \
    OWN(faccessat2, 439, 0, DIR, STRING, MODE, HEX) \
    OWN(mount_setattr, 442, RIGHT_FILES, DIR, STRING, HEX, IN(32), LONG)
// clang-format on

#define CALL_AS_NUMBER(name, number, ...) NR_##name = number,
enum { LINUX_CALLS(CALL_AS_NUMBER, CALL_AS_NUMBER) CALL_COUNT };
