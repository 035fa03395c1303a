#include "linux/view.h"

static void show_as_roots(uint32_t *user, uint32_t *group)
{
    if (*user == geteuid()) *user = 0;
    if (*group == getegid()) *group = 0;
}

long identity_pose(const struct call *call, long result)
{
    struct guest_stat *status = call->arg[call->number == NR_fstat ? 1 : 2].p;
    struct statx *extended = call->arg[4].p;
    switch (call->number) {
    case NR_getuid:
    case NR_geteuid:
    case NR_getgid:
    case NR_getegid: return result < 0 ? result : 0;
    case NR_getresuid:
    case NR_getresgid:
        for (int i = 0; !result && i < 3; i++) *(uint32_t *)call->arg[i].p = 0;
        return result;
    case NR_fstat:
    case NR_newfstatat:
        if (!result) show_as_roots(&status->uid, &status->gid);
        return result;
    case NR_statx:
        if (!result) show_as_roots(&extended->stx_uid, &extended->stx_gid);
        return result;
    case NR_fchown:
    case NR_fchownat:
    case NR_setuid:
    case NR_setgid:
    case NR_setreuid:
    case NR_setregid:
    case NR_setresuid:
    case NR_setresgid:
    case NR_setgroups:
        return result == -EPERM || result == -EINVAL ? 0
                                                     : result; /* EINVAL: the user namespace lacks the ID */
    default: return result;
    }
}

long identity_open_as_root(struct process *process, struct file *dir, const char *path, struct open_how how,
                           struct file **out)
{
    struct file *file;
    struct stat info;
    if (view_open_resolving(process, dir, path, (struct open_how){ O_PATH | VIEW_CHANGE, 0, how.resolve },
                            &file))
        return -EACCES;
    long result = -EACCES;
    if (!fstat(file->host, &info) && !chmod(file_path(file->host).text, info.st_mode | S_IRUSR | S_IWUSR)) {
        result = view_open_resolving(process, dir, path, how, out);
        chmod(file_path(file->host).text, info.st_mode);
    }
    file_put(file);
    return result;
}
