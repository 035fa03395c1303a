#include "bootstrap/boot/boot.h"
#include "elf/symbols.h"
#include "kernel/shared/layout.h"
#include "support/message.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, MIN_RAM_MIB = 16, DEFAULT_RAM_MIB = 2016 /* within the physmap of both widths */ };

static struct options parse_options(int argc, char **argv)
{
    struct options options = options_parse(COMMAND_BOOT, argc, argv);
    if (!options.harts) options.harts = 1;
    if (!options.ram_size) options.ram_size = (uint64_t)DEFAULT_RAM_MIB * MIB;
    if (!options.firmware) options.firmware = getenv("RVBOX_FIRMWARE");
    if (options.harts > MAX_HARTS) die("--smp takes 1 to %d harts", MAX_HARTS);
    if (options.ram_size < (uint64_t)MIN_RAM_MIB * MIB || options.ram_size % MIB)
        die("--ram takes a whole number of MiB from %d up, such as 64M or 8G", MIN_RAM_MIB);
    return options;
}

/* A closed stream's number would otherwise go to the next file opened. */
static void fill_closed_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) die("cannot open /dev/null: %m");
}

static void on_timeout(int number)
{
    (void)number;
    say("timeout: the guest was still running at --timeout");
    boot_show_lacked();
    _exit(STATUS_TIMEOUT);
}

static void start_timeout(uint64_t ns)
{
    uint64_t us = (ns - 1) / 1000 + 1;
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    signal(SIGALRM, on_timeout);
    if (setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = { us / 1000000, us % 1000000 } }, NULL))
        die("cannot set the timeout: %m");
}

/* Whoever reaches QEMU's debugger port can act as this user, so it is a socket that only this user can open.
 */
static int listen_for_gdb(const char *guest)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    char folder[] = "/tmp/rvbox-gdb-XXXXXX";
    if (listener < 0 || !mkdtemp(folder)) die("cannot make a socket for the debugger: %m");
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 1))
        die("cannot listen at %s: %m", address.sun_path);

    /* A child outlives this process, however it ends, and clears up. */
    int alive[2];
    if (pipe2(alive, O_CLOEXEC)) die("cannot make a pipe: %m");
    if (fork() == 0) {
        setsid();
        dup2(alive[0], STDIN_FILENO);
        close_range(STDOUT_FILENO, ~0U, 0);
        if (read(STDIN_FILENO, &(char){ 0 }, 1)) _exit(1);
        unlink(address.sun_path); /* a recent QEMU has done so */
        _exit(rmdir(folder));
    }
    say("waiting for a debugger: start gdb-multiarch on %s and enter `target remote %s`", guest,
        address.sun_path);
    return listener;
}

static void report_trap(const struct trap *trap, const struct program *program)
{
    const struct plan *plan = &program->plan;
    enum trap_kind kind = trap_classify(trap->kind, trap->address, plan->guard_start, plan->stack_bottom);
    struct symbols symbols = symbols_open(program->file.bytes, program->file.size);
    struct symbol symbol;
    uint64_t linked_pc = trap->pc - plan->image.bias;
    const char *place = symbols_at(&symbols, linked_pc, &symbol)
                            ? text_of(" in %.256s+0x%" PRIx64, symbol.name, linked_pc - symbol.address)
                            : "";
    say("trap: %s at address 0x%" PRIx64 ", pc 0x%" PRIx64 "%s (%s)", trap_name(kind), trap->address,
        trap->pc, place, program->file.path);
    if (trap->kind == TRAP_OUT_OF_MEMORY) say("the machine's memory is spent; raise --ram");
}

static int finish(const struct wire_end *end, const struct program *program)
{
    const char *path = program->file.path;
    if (end->outcome == END_TRAPPED) report_trap(&end->trap, program);
    if (end->outcome != END_EXITED || end->code) boot_show_lacked();
    if (end->outcome == END_NOT_STARTED) die("%s: the kernel could not load it; raise --ram", path);
    if (end->is_server) die("%s: the server ended before the guest", path);
    if (end->outcome == END_TRAPPED) die_by_signal(trap_signal(end->trap.kind));
    if (end->outcome == END_EXITED) return end->code;

    /* A native program can name any signal. One that stopped this process would stop its timeout too. */
    if (end->code >= SIGSTOP && end->code <= SIGTTOU) return 128 + end->code;
    die_by_signal(end->code);
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    signal(SIGCHLD, SIG_DFL); /* an inherited SIG_IGN would discard QEMU's status */
    struct options options = parse_options(argc, argv);
    struct packed packed;
    boot_pack(&options, &packed);
    struct machine machine =
        boot_start_qemu(&options, &packed, options.gdb ? listen_for_gdb(packed.guest.file.path) : -1);
    if (options.timeout_ns) start_timeout(options.timeout_ns);

    struct wire_end end;
    bool has_ended = boot_relay(&machine, options.verbose, &end);
    int status;
    if (waitpid(machine.pid, &status, 0) < 0) die("cannot wait for QEMU: %m");
    if (!has_ended || status) {
        boot_show_log();
        if (WIFSIGNALED(status)) die("QEMU was killed by signal %d", WTERMSIG(status));
        die("the machine stopped %s the guest ended; QEMU's status is %d",
            has_ended ? "badly after" : "before", WEXITSTATUS(status));
    }
    return finish(&end, end.is_server ? &packed.server : &packed.guest);
}
