/* Calls on descriptors that need more than their row says. */
#include "linux/images.h"
#include "linux/view.h"

#include <asm/ioctls.h>
#include <linux/close_range.h>
#include <sys/uio.h>

static long forward_vector(struct call *call, long number)
{
    struct iovec vector[IOV_MAX];
    long error = guest_iovecs(call->raw[1], call->raw[2], call->arg[1].p = vector);
    return error ? error : call_forward(call, number);
}

long sys_readv(struct call *call) { return forward_vector(call, SYS_readv); }
long sys_writev(struct call *call) { return forward_vector(call, SYS_writev); }
long sys_preadv(struct call *call) { return forward_vector(call, SYS_preadv); }
long sys_pwritev(struct call *call) { return forward_vector(call, SYS_pwritev); }
long sys_preadv2(struct call *call) { return forward_vector(call, SYS_preadv2); }
long sys_pwritev2(struct call *call) { return forward_vector(call, SYS_pwritev2); }

long sys_getdents64(struct call *call)
{
    const struct file *folder = call->file[0];
    return folder->origin.listing ? procfs_read_folder(folder, call->raw[1], (uint32_t)call->raw[2])
                                  : call_forward(call, SYS_getdents64);
}

long sys_close(struct call *call)
{
    struct file *file = fds_get(&call->process->fds, (int)call->raw[0]);
    if (file && file->holds_code) images_add_library(call->process, file);
    file_put(file);
    return fds_close(&call->process->fds, (int)call->raw[0]);
}

long sys_close_range(struct call *call)
{
    struct fds *fds = &call->process->fds;
    uint32_t first = (uint32_t)call->raw[0], last = (uint32_t)call->raw[1], flags = (uint32_t)call->raw[2];
    if (flags & ~CLOSE_RANGE_CLOEXEC || first > last) return -EINVAL;
    for (int fd = first < INT_MAX ? (int)first : INT_MAX;
         (fd = fds_next(fds, fd)) >= 0 && (uint32_t)fd <= last; fd++)
        if (flags)
            fds_cloexec(fds, fd, 1);
        else
            fds_close(fds, fd);
    return 0;
}

static long duplicate(struct call *call, int lowest, bool cloexec)
{
    struct file *copy;
    long error = file_duplicate(call->file[0], &copy);
    return error ? error : fds_add(&call->process->fds, copy, lowest, cloexec);
}

long sys_dup(struct call *call) { return duplicate(call, 0, false); }

long sys_dup3(struct call *call)
{
    int to = (int)call->raw[1], flags = (int)call->raw[2];
    if (flags & ~O_CLOEXEC || to == (int)call->raw[0]) return -EINVAL;
    struct file *copy;
    long error = file_duplicate(call->file[0], &copy);
    return error ? error : fds_set(&call->process->fds, copy, to, flags);
}

long sys_pipe2(struct call *call)
{
    int flags = (int)call->raw[1], pair[2];
    if (flags & ~(O_CLOEXEC | O_NONBLOCK | GUEST_O_DIRECT)) return -EINVAL;
    if (pipe2(pair, open_flags_to_host(flags) | O_CLOEXEC)) return -errno;
    return fds_adopt_pair(&call->process->fds, pair, flags & O_CLOEXEC, call->raw[0]);
}

/* A request of fcntl() or ioctl(). Its argument is a number if it has no size. */
struct request {
    uint32_t number;
    uint8_t size;
    enum { TAKES = 1, GIVES = 2, NEEDS_PROCESSES = 4 } flags;
};

static long forward_request(struct call *call, long number, const struct request *requests, size_t count,
                            int unknown)
{
    const struct request *request = requests;
    while (request < requests + count && request->number != (uint32_t)call->raw[1]) request++;
    if (request == requests + count) return -unknown;
    if (request->flags & NEEDS_PROCESSES && !policy_allows(RIGHT_PROCESSES)) return -EPERM;
    if (!request->size) return call_forward(call, number);

    _Alignas(8) char copy[UINT8_MAX] = { 0 };
    call->arg[2].p = copy;
    if (request->flags & TAKES && guest_read(call->raw[2], copy, request->size)) return -EFAULT;
    long result = call_forward(call, number);
    return result >= 0 && request->flags & GIVES && guest_write(call->raw[2], copy, request->size) ? -EFAULT
                                                                                                   : result;
}

long sys_fcntl(struct call *call)
{
    /* The requests that need --host make the kernel signal a process, or block its open() with a lease. */
    static const struct request requests[] = {
        { F_GETLK, sizeof(struct flock), TAKES | GIVES },
        { F_SETLK, sizeof(struct flock), TAKES },
        { F_SETLKW, sizeof(struct flock), TAKES },
        { F_OFD_GETLK, sizeof(struct flock), TAKES | GIVES },
        { F_OFD_SETLK, sizeof(struct flock), TAKES },
        { F_OFD_SETLKW, sizeof(struct flock), TAKES },
        { F_GETPIPE_SZ, 0, 0 },
        { F_SETPIPE_SZ, 0, 0 },
        { F_GET_SEALS, 0, 0 },
        { F_ADD_SEALS, 0, 0 },
        { F_GETLEASE, 0, 0 },
        { F_SETLEASE, 0, NEEDS_PROCESSES },
        { F_NOTIFY, 0, NEEDS_PROCESSES },
        { F_GETOWN, 0, NEEDS_PROCESSES },
        { F_SETOWN, 0, NEEDS_PROCESSES },
        { F_GETOWN_EX, sizeof(struct f_owner_ex), GIVES | NEEDS_PROCESSES },
        { F_SETOWN_EX, sizeof(struct f_owner_ex), TAKES | NEEDS_PROCESSES },
        { F_GETSIG, 0, NEEDS_PROCESSES },
        { F_SETSIG, 0, NEEDS_PROCESSES },
    };
    struct fds *fds = &call->process->fds;
    int command = (int)call->raw[1], value = (int)call->raw[2];
    long result;
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        return fds_allow(fds, value) ? duplicate(call, value, command == F_DUPFD_CLOEXEC) : -EINVAL;
    case F_GETFD: return fds_cloexec(fds, (int)call->raw[0], -1);
    case F_SETFD: return (result = fds_cloexec(fds, (int)call->raw[0], value & FD_CLOEXEC)) < 0 ? result : 0;
    case F_GETFL:
        if (call->file[0]->origin.listing) return O_RDONLY | GUEST_O_DIRECTORY | GUEST_O_LARGEFILE;
        return (result = call_forward(call, SYS_fcntl)) < 0 ? result : open_flags_to_guest((int)result);
    case F_SETFL:
        call->arg[2].n = open_flags_to_host(value) & ~(policy_allows(RIGHT_PROCESSES) ? 0 : O_ASYNC);
        return call_forward(call, SYS_fcntl);
    default: return forward_request(call, SYS_fcntl, requests, COUNT_OF(requests), EINVAL);
    }
}

long sys_ioctl(struct call *call)
{
    enum { TERMIOS = 36, TERMIOS2 = 44, WINSIZE = 8, INT = sizeof(int) };
    static const struct request requests[] = {
        { FIONREAD, INT, GIVES },
        { FIONBIO, INT, TAKES },
        { FIOASYNC, INT, TAKES | NEEDS_PROCESSES },
        { TCGETS, TERMIOS, GIVES },
        { TCSETS, TERMIOS, TAKES },
        { TCSETSW, TERMIOS, TAKES },
        { TCSETSF, TERMIOS, TAKES },
        { _IOC(_IOC_READ, 'T', 0x2A, TERMIOS2), TERMIOS2, GIVES }, /* TCGETS2, then its three setters */
        { _IOC(_IOC_WRITE, 'T', 0x2B, TERMIOS2), TERMIOS2, TAKES },
        { _IOC(_IOC_WRITE, 'T', 0x2C, TERMIOS2), TERMIOS2, TAKES },
        { _IOC(_IOC_WRITE, 'T', 0x2D, TERMIOS2), TERMIOS2, TAKES },
        { TCSBRK, 0, 0 },
        { TCSBRKP, 0, 0 },
        { TCXONC, 0, 0 },
        { TCFLSH, 0, 0 },
        { TIOCOUTQ, INT, GIVES },
        { TIOCGWINSZ, WINSIZE, GIVES },
        { TIOCSWINSZ, WINSIZE, TAKES | NEEDS_PROCESSES },
        { TIOCGPGRP, INT, GIVES },
        { TIOCSPGRP, INT, TAKES | NEEDS_PROCESSES },
        { TIOCGSID, INT, GIVES },
        { TIOCSCTTY, 0, NEEDS_PROCESSES },
        { TIOCNOTTY, 0, NEEDS_PROCESSES },
        { TIOCGPTN, INT, GIVES },
        { TIOCSPTLCK, INT, TAKES | NEEDS_PROCESSES },
        { TIOCPKT, INT, TAKES | NEEDS_PROCESSES },
    };
    struct fds *fds = &call->process->fds;
    switch ((uint32_t)call->raw[1]) {
    case FIOCLEX:
    case FIONCLEX:
        return fds_cloexec(fds, (int)call->raw[0], (uint32_t)call->raw[1] == FIOCLEX) < 0 ? -EBADF : 0;
    case TIOCGPTPEER:
        if (!policy_allows(RIGHT_PROCESSES)) return -EPERM;
        call->arg[2].n = open_flags_to_host(call->raw[2]) | O_CLOEXEC;
        return fds_adopt(fds, call_forward(call, SYS_ioctl), call->raw[2] & O_CLOEXEC);
    default: return forward_request(call, SYS_ioctl, requests, COUNT_OF(requests), ENOTTY);
    }
}
