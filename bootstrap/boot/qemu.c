#include "bootstrap/boot/boot.h"
#include "support/message.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { READ_END, WRITE_END };

static const char *find_firmware(const struct boot_options *options, unsigned xlen)
{
    if (options->firmware && *options->firmware) {
        if (access(options->firmware, R_OK))
            die("%s: %m; the firmware is fw_dynamic.bin of the package opensbi", options->firmware);
        return options->firmware;
    }
    const char *const places[] = {
        text_of("/usr/lib/riscv%u-linux-gnu/opensbi/generic/fw_dynamic.bin", xlen),
        text_of("/usr/share/qemu/opensbi-riscv%u-generic-fw_dynamic.bin", xlen),
        text_of("/usr/local/share/qemu/opensbi-riscv%u-generic-fw_dynamic.bin", xlen),
    };
    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
        if (!access(places[i], R_OK)) return places[i];
    die("found no RV%u firmware; install opensbi%s, or name its fw_dynamic.bin with --firmware", xlen,
        xlen == 32 ? " from Debian 13 or later" : "");
}

/* QEMU splits its options at commas, so each file goes by descriptor, whatever its name. */
static const char *by_descriptor(int fd)
{
    if (fd < 0 || fcntl(fd, F_SETFD, 0)) die("cannot pass a file to QEMU: %m");
    return text_of("/proc/self/fd/%d", fd);
}

static const char *pass_file(const char *path)
{
    int fd = open(path, O_RDONLY);
    if (fd < 0) die("%s: %m", path);
    return by_descriptor(fd);
}

static void make_pipe(int ends[2])
{
    if (pipe2(ends, O_CLOEXEC)) die("cannot make a pipe: %m");
}

/* Returns only if that fails. */
static void become_qemu(const char *const *argv, pid_t parent, const int streams[3])
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent) return;
    for (int fd = 0; fd < 3; fd++)
        if (dup2(streams[fd], fd) < 0) return;
    setpgid(0, 0); /* the terminal's signals are for the parent */
    execvp(argv[0], (char *const *)argv);
}

struct machine boot_start_qemu(const struct boot_options *options, const struct packed *packed,
                               int gdb_listener)
{
    /* clang-format off */
    const char *argv[32 + MAX_QEMU_ARGS] = {
        text_of("qemu-system-riscv%u", packed->xlen),
        "-machine", "virt", "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
        "-smp", text_of("%u", options->harts),
        "-m", text_of("%" PRIu64 "M", options->ram_bytes >> 20),
        "-chardev", "stdio,id=uart,signal=off", "-serial", "chardev:uart",
        "-bios", pass_file(find_firmware(options, packed->xlen)),
        "-kernel", pass_file(packed->loader),
        "-initrd", by_descriptor(packed->fd),
    };
    /* clang-format on */
    const char **next = argv;
    while (*next) next++;
    if (gdb_listener >= 0) {
        *next++ = "-chardev";
        *next++ = text_of("socket,id=gdb,server=on,wait=off,fd=%d", gdb_listener);
        *next++ = "-gdb";
        *next++ = "chardev:gdb";
        *next++ = "-S";
    }
    for (const char *const *extra = options->qemu_args; *extra; extra++) *next++ = *extra;

    int input[2], output[2], errors[2], failure[2];
    make_pipe(input);
    make_pipe(output);
    make_pipe(errors);
    make_pipe(failure);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid < 0) die("cannot start QEMU: %m");
    if (pid == 0) {
        become_qemu(argv, parent, (int[]){ input[READ_END], output[WRITE_END], errors[WRITE_END] });
        int cause = errno;
        _exit(write(failure[WRITE_END], &cause, sizeof cause) < 0);
    }
    /* The input's read end stays open here too, so that a write after QEMU's death raises no SIGPIPE. */
    close(output[WRITE_END]);
    close(errors[WRITE_END]);
    close(failure[WRITE_END]);

    int cause;
    if (read(failure[READ_END], &cause, sizeof cause) > 0) {
        errno = cause;
        if (cause == ENOENT)
            die("%s is not in PATH; install qemu-system-misc (qemu-system-riscv from Debian 13 on)", argv[0]);
        die("cannot start %s: %m", argv[0]);
    }
    close(failure[READ_END]);
    return (struct machine){ pid, input[WRITE_END], output[READ_END], errors[READ_END] };
}
