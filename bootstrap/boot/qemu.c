#include "bootstrap/boot/boot.h"
#include "rvbox_system.h"
#include "support/message.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READ_END, WRITE_END };

static const char *find_firmware(const struct options *options, unsigned xlen)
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

static int inherited(int fd)
{
    if (fcntl(fd, F_SETFD, 0)) die("cannot pass a file to QEMU: %m");
    return fd;
}

/* QEMU splits its options at commas, so each file goes by descriptor, whatever its name. */
static const char *by_descriptor(int fd) { return text_of("/proc/self/fd/%d", inherited(fd)); }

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
static void become_qemu(const char *const *argv, pid_t parent, int output)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent) return;
    const int streams[] = { open("/dev/null", O_RDONLY | O_CLOEXEC), output, output };
    for (int fd = 0; fd < 3; fd++)
        if (dup2(streams[fd], fd) < 0) return;
    setpgid(0, 0); /* the terminal's signals are for the parent */
    execvp(argv[0], (char *const *)argv);
}

/* Starts QEMU, and returns the pipe that has all that it prints. */
static int spawn(const char *const *argv, pid_t *pid)
{
    int output[2], failure[2];
    make_pipe(output);
    make_pipe(failure);
    pid_t parent = getpid();
    *pid = fork();
    if (*pid < 0) die("cannot start QEMU: %m");
    if (*pid == 0) {
        become_qemu(argv, parent, output[WRITE_END]);
        int cause = errno;
        _exit(write(failure[WRITE_END], &cause, sizeof cause) < 0);
    }
    close(output[WRITE_END]);
    close(failure[WRITE_END]);

    int cause;
    if (read(failure[READ_END], &cause, sizeof cause) > 0) {
        errno = cause;
        if (cause == ENOENT)
            die("%s is not in PATH; install qemu-system-misc (qemu-system-riscv from Debian 13 on)", argv[0]);
        die("cannot start %s: %m", argv[0]);
    }
    close(failure[READ_END]);
    return output[READ_END];
}

/* The processor with the most extensions. QEMU calls it `max` from version 8.2 on. */
static const char *widest_cpu(const char *qemu, unsigned xlen)
{
    pid_t pid;
    FILE *list = must(fdopen(spawn((const char *[]){ qemu, "-cpu", "help", NULL }, &pid), "r"));
    bool has_max = false;
    for (char name[64]; fscanf(list, "%63s", name) == 1;) has_max |= !strcmp(name, "max");
    fclose(list);
    waitpid(pid, NULL, 0);
    return text_of("%s,vlen=%d", has_max ? "max" : text_of("rv%u,v=true,vext_spec=v1.0,Zfh=true", xlen),
                   RVBOX_DEFAULT_VLEN);
}

static void add_all(struct strings *argv, const char *const *words)
{
    while (words && *words) strings_add(argv, *words++);
}

struct machine boot_start_qemu(const struct options *options, const struct packed *packed, int gdb_listener)
{
    int port[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, port)) die("cannot make a socket: %m");
    const char *qemu = text_of("qemu-system-riscv%u", packed->xlen);
    struct strings argv = { 0 };
    /* clang-format off */
    add_all(&argv, (const char *[]){
        qemu, "-machine", "virt", "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
        "-cpu", packed->needs_extensions ? widest_cpu(qemu, packed->xlen) : text_of("rv%u", packed->xlen),
        "-smp", text_of("%" PRIu64, options->harts),
        "-m", text_of("%" PRIu64 "M", options->ram_size >> 20),
        "-chardev", "stdio,id=uart,signal=off", "-serial", "chardev:uart",
        "-chardev", text_of("socket,id=port,fd=%d", inherited(port[1])),
        "-device", "virtio-serial-device,id=serial,bus=virtio-mmio-bus.0,max_ports=2",
        "-device", "virtserialport,bus=serial.0,nr=1,chardev=port",
        "-bios", pass_file(find_firmware(options, packed->xlen)),
        "-kernel", pass_file(packed->loader),
        "-initrd", by_descriptor(packed->fd),
        NULL });
    if (gdb_listener >= 0)
        add_all(&argv, (const char *[]){
            "-chardev", text_of("socket,id=gdb,server=on,wait=off,fd=%d", gdb_listener),
            "-gdb", "chardev:gdb", "-S", NULL });
    /* clang-format on */
    add_all(&argv, options->qemu.items);

    struct machine machine = { .port = port[0] };
    machine.log = spawn(argv.items, &machine.pid);
    close(port[1]);
    return machine;
}
