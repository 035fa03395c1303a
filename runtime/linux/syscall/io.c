/* Calls on descriptors that need more than their row says. */
#include "linux/images.h"
#include "linux/view.h"

#include <linux/close_range.h>
#include <linux/mount.h>
#include <sys/uio.h>

static long forward_vector(struct call *call)
{
    struct iovec vector[IOV_MAX];
    return guest_iovecs(call->raw[1], call->raw[2], call->arg[1].p = vector) ?: call_pass_on(call);
}

long sys_readv(struct call *call) { return forward_vector(call); }
long sys_writev(struct call *call) { return forward_vector(call); }
long sys_preadv(struct call *call) { return forward_vector(call); }
long sys_pwritev(struct call *call) { return forward_vector(call); }
long sys_preadv2(struct call *call) { return forward_vector(call); }
long sys_pwritev2(struct call *call) { return forward_vector(call); }
long sys_vmsplice(struct call *call) { return forward_vector(call); }

long sys_getdents64(struct call *call)
{
    const struct file *folder = call->file[0];
    return folder->origin.kind == FILE_LISTING
               ? procfs_read_folder(folder, call->raw[1], (uint32_t)call->raw[2])
               : call_pass_on(call);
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
    return file_duplicate(call->file[0], &copy) ?: fds_add(&call->process->fds, copy, lowest, cloexec);
}

long sys_dup(struct call *call) { return duplicate(call, 0, false); }

long sys_dup3(struct call *call)
{
    int to = (int)call->raw[1], flags = (int)call->raw[2];
    if (flags & ~O_CLOEXEC || to == (int)call->raw[0]) return -EINVAL;
    if (!fds_allow(to)) return -EBADF;
    struct file *copy;
    return file_duplicate(call->file[0], &copy) ?: fds_set(&call->process->fds, copy, to, flags);
}

long sys_pipe2(struct call *call)
{
    int flags = (int)call->raw[1], pair[2];
    if (flags & ~(O_CLOEXEC | O_NONBLOCK | GUEST_O_DIRECT)) return -EINVAL;
    if (pipe2(pair, open_flags_to_host(flags) | O_CLOEXEC)) return -errno;
    return fds_adopt_pair(&call->process->fds, pair, flags & O_CLOEXEC, call->raw[0]);
}

long sys_fcntl(struct call *call)
{
    struct fds *fds = &call->process->fds;
    int command = (int)call->raw[1], value = (int)call->raw[2];
    long result;
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        return fds_allow(value) ? duplicate(call, value, command == F_DUPFD_CLOEXEC) : -EINVAL;
    case F_GETFD: return fds_cloexec(fds, (int)call->raw[0], -1);
    case F_SETFD: return (result = fds_cloexec(fds, (int)call->raw[0], value & FD_CLOEXEC)) < 0 ? result : 0;
    case F_GETFL:
        if (call->file[0]->origin.kind == FILE_LISTING)
            return O_RDONLY | GUEST_O_DIRECTORY | GUEST_O_LARGEFILE;
        return (result = call_pass_on(call)) < 0 ? result : open_flags_to_guest((int)result);
    case F_SETFL:
        call->arg[2].n = open_flags_to_host(value) & ~(policy_allows(RIGHT_PROCESSES) ? 0 : O_ASYNC);
        return call_pass_on(call);
    default: return request_of_fcntl(call);
    }
}

long sys_open_by_handle_at(struct call *call)
{
    call->arg[2].n = open_flags_to_host(call->arg[2].n);
    return call_pass_on(call);
}

long sys_fsconfig(struct call *call)
{
    int command = (int)call->raw[1];
    bool has_folder = command == FSCONFIG_SET_PATH || command == FSCONFIG_SET_PATH_EMPTY;
    bool has_fd = command == FSCONFIG_SET_FD || (has_folder && (int)call->raw[4] != AT_FDCWD);
    return (has_fd ? call_take_fd(call, 4) : 0) ?: call_pass_on(call);
}

long sys_mount_setattr(struct call *call)
{
    struct mount_attr *attributes = call->arg[3].p;
    int fd = (int)attributes->userns_fd;
    if (call->raw[4] > MOUNT_ATTR_SIZE_VER0) return -E2BIG;
    if (attributes->attr_set & MOUNT_ATTR_IDMAP && call_take_fd_in(call, 3, &fd)) return -EBADF;
    attributes->userns_fd = (unsigned)fd;
    return call_pass_on(call);
}
