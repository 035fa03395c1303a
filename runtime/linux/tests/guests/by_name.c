/* Cases that are run by name: by another case, or by a script that checks how they end. */
#include "cases.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <ucontext.h>

static volatile int *volatile null = (int *)8;

CASE(print_arguments)
{
    for (char **word = arguments + 2; *word; word++) printf("[%s]", *word);
}

CASE(print_environment)
{
    char cwd[4096];
    printf("%s", getcwd(cwd, sizeof cwd));
    for (char **word = environ; *word; word++) printf(" %s", *word);
}

CASE(print_start)
{
    struct utsname names;
    struct rlimit stack;
    CHECK(!uname(&names) && !getrlimit(RLIMIT_STACK, &stack));
    *((volatile char *)__builtin_frame_address(0) - stack.rlim_cur / 2) = 1;
    printf("%s %s %lu %lu", arguments[0], names.release, stack.rlim_cur >> 10, getauxval(AT_SECURE));
}

CASE(exec_arguments)
{
    execv(arguments[2], arguments + 3);
    printf("%s", strerrorname_np(errno));
    exit(1);
}

CASE(chroot_and_exec_arguments)
{
    CHECK(!chroot(arguments[2]) && !chdir("/") && !execv(arguments[3], arguments + 4));
}

CASE(many_mappings)
{
    char *pages = map_pages(60000, PROT_READ);
    for (size_t i = 0; i < 60000; i += 2) CHECK(!mprotect(pages + i * PAGE, PAGE, PROT_NONE));
}

CASE(close_streams_and_read) { CHECK(!close(1) && !close(2) && reads(open(arguments[2], O_RDONLY), "")); }

/* As a package manager does, in the folder that the third word names. */
CASE(install_files)
{
    struct stat info;
    CHECK(!access(arguments[2], W_OK) && !chdir(arguments[2]));
    int folder = open(arguments[2], O_RDONLY);
    write_file("new", "", 0600);
    CHECK(!fchmod(openat(folder, "new", O_RDONLY), 0444) && !chown("new", 0, 0) &&
          !utimensat(folder, "new", NULL, 0));
    CHECK(!link("new", "linked") && !mkdirat(folder, "sub", 0700) &&
          !renameat(folder, "linked", folder, "sub/file"));
    CHECK(!stat("sub/file", &info) && info.st_nlink == 2 && !info.st_uid && !getuid() &&
          open("new", O_WRONLY) >= 0);
    CHECK(!stat("new", &info) && (info.st_mode & 0777) == 0444);
    struct sockaddr_un address = { AF_UNIX, "" };
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", arguments[2]);
    CHECK(!bind(socket(AF_UNIX, SOCK_DGRAM, 0), (struct sockaddr *)&address, sizeof address) &&
          !access("socket", F_OK));
    CHECK(!connect(socket(AF_UNIX, SOCK_DGRAM, 0), (struct sockaddr *)&address, sizeof address));
}

CASE(after_exec)
{
    sigset_t set;
    char cwd[4096];
    CHECK(!strcmp(arguments[0], "other name") && !strcmp(arguments[2], "two words") && !arguments[3]);
    CHECK(!strcmp(environ[0], "ONLY=1") && !environ[1]);
    CHECK(getcwd(cwd, sizeof cwd) && !strcmp(basename(cwd), "entered") && reads(20, "kept"));
    FAILS(close(21), EBADF);
    *((volatile char *)__builtin_frame_address(0) - (30 << 20)) = 1;
    CHECK(!sigprocmask(SIG_BLOCK, NULL, &set) && sigismember(&set, SIGUSR2) && sigismember(&set, SIGSEGV));
    CHECK(!sigpending(&set) && sigismember(&set, SIGUSR2));
    CHECK(signal(SIGUSR1, SIG_DFL) == SIG_IGN && signal(SIGBUS, SIG_DFL) == SIG_IGN &&
          signal(SIGTERM, SIG_DFL) == SIG_DFL);
}

CASE(sigfpe_is_pending)
{
    sigset_t set;
    CHECK(!sigpending(&set) && sigismember(&set, SIGFPE));
}

CASE(descriptor_30_is_standard_input)
{
    struct stat input, copy;
    CHECK(!fstat(0, &input) && !fstat(30, &copy) && input.st_ino == copy.st_ino &&
          input.st_dev == copy.st_dev);
}

CASE(address_space_is_limited)
{
    FAILS(mmap(NULL, 1 << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), ENOMEM);
}

/* The host's close() fails. */
CASE(close_reports_lost_writes)
{
    int fd = open("/dev/null", O_WRONLY);
    FAILS(close(fd), EDQUOT);
    FAILS(close(fd), EBADF);
    FAILS(close(STDOUT_FILENO), EDQUOT);
}

CASE(exit_257) { exit(257); }
CASE(call_abort) { abort(); }
CASE(store_to_null) { *null = 1; }

CASE(write_to_closed_pipe)
{
    int ends[2];
    signal(SIGPIPE, SIG_DFL);
    CHECK(!pipe(ends) && !close(ends[0]) && write(ends[1], "x", 1) == 1);
}

CASE(trap_after_closing_stderr)
{
    close(2);
    *null = 1;
}

CASE(open_argument) { CHECK(open(arguments[2], O_RDWR) >= 0); }

/* Whether a hint is printed depends on the host's files, so the guest must not get to read it. */
CASE(open_argument_with_own_stderr)
{
    CHECK(dup2(memfd_create("errors", 0), STDERR_FILENO) == STDERR_FILENO);
    open_argument();
}

CASE(read_argument) { CHECK(open(arguments[2], O_RDONLY) >= 0); }
CASE(truncate_argument) { CHECK(!truncate(arguments[2], 0)); }

CASE(exec_after_input)
{
    CHECK(puts("ready") > 0 && reads(STDIN_FILENO, ""));
    CHECK(!execl("/proc/self/exe", "", "print_arguments", NULL));
}

CASE(exhaust_memory) { map_pages((8UL << 30) / PAGE, PROT_READ); }

static void skip_access(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    unsigned long *registers = ((ucontext_t *)context)->uc_mcontext.__gregs;
    registers[REG_PC] += 4;
    registers[REG_A0] += 2;
}

CASE(edit_context)
{
    CHECK(!sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = skip_access, .sa_flags = SA_SIGINFO },
                     NULL));
    register long a0 __asm__("a0") = 40;
    __asm__ volatile(".option push\n.option norvc\nld a0, 0(%1)\n.option pop" : "+r"(a0) : "r"(null));
    CHECK(a0 == 42);
}

/* ---- These never end by themselves ---- */

static void shut_out_signals(void)
{
    uint64_t all = UINT64_MAX;
    for (int number = 1; number < NSIG; number++) signal(number, SIG_IGN);
    for (int timer = 0; timer < 8; timer++) syscall(SYS_timer_delete, timer);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
}

static _Noreturn void *spin(void *unused)
{
    (void)unused;
    shut_out_signals();
    for (;;) continue;
}

CASE(hang_spinning) { spin(NULL); }

CASE(hang_sleeping)
{
    shut_out_signals();
    sleep(1000);
}

CASE(hang_in_futex) { syscall(SYS_futex, &(int){ 0 }, FUTEX_WAIT, 0, NULL); }

CASE(hang_reading)
{
    int ends[2];
    CHECK(!pipe(ends) && reads(ends[0], "never"));
}

CASE(hang_stopped) { raise(SIGSTOP); }

CASE(hang_in_second_thread)
{
    CHECK(!pthread_create(&(pthread_t){ 0 }, NULL, spin, NULL));
    pthread_exit(NULL);
}

CASE(hang_after_exec) { CHECK(!execl("/proc/self/exe", "", "hang_sleeping", NULL)); }

/* Waits for a robust mutex in a file, and hangs while it holds it. Exits with 3 if its last owner has died.
 */
CASE(hang_with_mutex)
{
    pthread_mutexattr_t attributes;
    int fd = open(arguments[2], O_RDWR | O_CREAT, 0600);
    bool is_new = !lseek(fd, 0, SEEK_END);
    pthread_mutex_t *mutex = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if (is_new) CHECK(!ftruncate(fd, PAGE) && !pthread_mutex_init(mutex, &attributes));
    if (pthread_mutex_lock(mutex) == EOWNERDEAD) exit(3);
    pause();
}

/* The parent leaves at once; the child holds standard output open. */
CASE(hang_in_child)
{
    if (fork()) return;
    setsid();
    shut_out_signals();
    sleep(1000);
}
