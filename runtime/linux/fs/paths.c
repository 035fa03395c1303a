/* Calls on a file that a path or a descriptor names. Each gets the file from the view, then acts on that. */
#include "linux/images.h"
#include "linux/view.h"

#include <linux/magic.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/statfs.h>

/* What a call does to its file. Unless it CONVERTS something, the host's kernel gets the call itself whenever
 * that knows the file by the guest's name for it. Such a call needs no /proc. */
enum { LOOKS = 0, CONVERTS = 1, CHANGES = VIEW_CHANGE };

/* Acts on a file, with the call's arguments from `first` on. */
typedef long file_action(struct call *call, const struct file *file, int first);

static long on_file(struct call *call, const struct file *file, int intent, file_action *action, int first)
{
    if (file->host < 0) return -EBADF;
    return intent & CHANGES && file->origin.read_only ? -EROFS : action(call, file, first);
}

/* Changes the file that the first argument is a descriptor of. */
static long on_descriptor(struct call *call, file_action *action, int first)
{
    if (policy_allows(RIGHT_FILES) && !call->file[0]->origin.read_only) return call_pass_on(call);
    return on_file(call, call->file[0], CHANGES, action, first);
}

/* The path is argument `at`, and starts from the one before it, if any. */
static long on_path(struct call *call, int at, uint64_t at_flags, int intent, file_action *action)
{
    struct file *dir = at ? call->file[at - 1] : NULL, *file;
    const char *path = call->arg[at].p;
    if (!*path && at_flags & AT_EMPTY_PATH) {
        if (dir) return on_file(call, dir, intent, action, at + 1);
        path = ".";
    }
    int flags = O_PATH | (intent & CHANGES) | (at_flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0);
    long result = view_open(call->process, dir, path, flags, &file);
    if (result) return result;
    result = file->is_direct && !(intent & CONVERTS) ? call_pass_on(call)
                                                     : on_file(call, file, intent, action, at + 1);
    file_put(file);
    return result;
}

static bool has_unknown(uint64_t at_flags, int known)
{
    return (int)at_flags & ~(known | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}

/* Drops the set-ID bits: such a program would give anyone the user's rights after the sandbox has ended. */
static mode_t safe_mode(uint64_t mode)
{
    return mode & ALLPERMS & ~(policy_allows(RIGHT_PRIVILEGES) ? 0 : S_ISUID | S_ISGID);
}

static long open_for_guest(struct call *call, struct open_how how)
{
    struct file *file, *dir = call->file[0];
    const char *path = call->arg[1].p;
    how.flags = (unsigned)open_flags_to_host(how.flags);
    how.mode = safe_mode(how.mode);
    long result = called_by_linker(call->thread) ? images_open_bundled(path, &file) : NOT_SYNTHETIC;
    if (result == NOT_SYNTHETIC) result = view_open_resolving(call->process, dir, path, how, &file);
    if (result == -EACCES && call->process->policy->poses_as_root)
        result = identity_open_as_root(call->process, dir, path, how, &file);
    return result ? result : fds_add(&call->process->fds, file, 0, how.flags & O_CLOEXEC);
}

long sys_openat(struct call *call)
{
    return open_for_guest(call, (struct open_how){ call->raw[2], call->raw[3], 0 });
}

/* Unlike openat(), it refuses what it would have to ignore. */
long sys_openat2(struct call *call)
{
    enum {
        SCOPES = RESOLVE_BENEATH | RESOLVE_IN_ROOT,
        KNOWN = SCOPES | RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS | RESOLVE_CACHED,
        WITH_PATH = O_PATH | O_CLOEXEC | GUEST_O_DIRECTORY | GUEST_O_NOFOLLOW,
    };
    struct open_how how;
    if (call->raw[3] < sizeof how) return -EINVAL;
    if (call->raw[3] > RVBOX_PAGE_SIZE) return -E2BIG;
    if (guest_read(call->raw[2], &how, sizeof how)) return -EFAULT;
    for (uint64_t at = sizeof how; at < call->raw[3]; at++) {
        char later;
        if (guest_read(call->raw[2] + at, &later, 1)) return -EFAULT;
        if (later) return -E2BIG;
    }
    bool creates = how.flags & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY));
    if (how.flags != (unsigned)open_flags_to_guest(open_flags_to_host(how.flags)) ||
        (how.flags & O_PATH && how.flags & ~WITH_PATH) || how.mode > (creates ? ALLPERMS : 0) ||
        how.resolve & ~KNOWN || (how.resolve & SCOPES) == SCOPES)
        return -EINVAL;
    return open_for_guest(call, how);
}

/* ---- Looking ---- */

static bool has_synthetic_status(const struct file *file)
{
    return file->origin.kind == FILE_LISTING || file->origin.kind == FILE_LINK;
}

static long get_stat(struct call *call, const struct file *file, int first)
{
    struct stat host;
    if (fstat(file->host, &host)) return -errno;
    if (has_synthetic_status(file)) {
        /* Each open makes a new host file, so derive a stable inode number from the path. */
        host = (struct stat){ .st_mode = file->origin.kind == FILE_LINK ? S_IFLNK | 0777 : S_IFDIR | 0555,
                              .st_nlink = 1,
                              .st_uid = host.st_uid,
                              .st_gid = host.st_gid,
                              .st_blksize = RVBOX_PAGE_SIZE,
                              .st_ino = 1 };
        for (const char *at = file->name; *at; at++) host.st_ino = host.st_ino * 257 + (unsigned char)*at;
    }
    *(struct guest_stat *)call->arg[first].p = stat_to_guest(&host);
    return 0;
}

long sys_fstat(struct call *call) { return get_stat(call, call->file[0], 1); }

long sys_newfstatat(struct call *call)
{
    if (has_unknown(call->raw[3], AT_NO_AUTOMOUNT)) return -EINVAL;
    return on_path(call, 1, call->raw[3], CONVERTS, get_stat);
}

static long get_statx(struct call *call, const struct file *file, int first)
{
    struct statx *out = call->arg[first + 2].p;
    if (!has_synthetic_status(file))
        return HOST_CALL(statx, file->host, "", call->raw[first] | AT_EMPTY_PATH, call->raw[first + 1], out);
    struct guest_stat plain;
    struct call inner = { .arg[0].p = &plain };
    long result = get_stat(&inner, file, 0);
    if (!result)
        *out = (struct statx){ .stx_mask = STATX_BASIC_STATS,
                               .stx_blksize = plain.blksize,
                               .stx_nlink = plain.nlink,
                               .stx_uid = plain.uid,
                               .stx_gid = plain.gid,
                               .stx_mode = plain.mode,
                               .stx_ino = plain.ino };
    return result;
}

long sys_statx(struct call *call) { return on_path(call, 1, call->raw[2], LOOKS, get_statx); }

static long get_statfs(struct call *call, const struct file *file, int first)
{
    return HOST_CALL(fstatfs, file->host, call->arg[first].p);
}

long sys_statfs(struct call *call) { return on_path(call, 0, 0, LOOKS, get_statfs); }

static long check_access(struct call *call, const struct file *file, int first)
{
    int mode = (int)call->raw[first], effective = (int)call->arg[first + 1].n & AT_EACCESS;
    struct stat info;
    if (mode & W_OK && file->origin.read_only && (fstat(file->host, &info) || !S_ISCHR(info.st_mode))) {
        int mount = file->origin.mount;
        view_note_refusal(call->process->view, call->arg[first - 1].p, true,
                          mount != NO_MOUNT && !call->process->view->mounts[mount].is_sysroot);
        return -EROFS;
    }
    return host_result(faccessat(AT_FDCWD, file_path(file->host).text, mode, effective));
}

/* With --host, a write would skip the sysroot, so the question whether one may write does too. */
static long on_access(struct call *call, uint64_t at_flags)
{
    bool asks_host = policy_allows(RIGHT_FILES) && call->raw[2] & W_OK;
    return on_path(call, 1, at_flags, asks_host ? CHANGES : LOOKS, check_access);
}

long sys_faccessat(struct call *call) { return on_access(call, 0); }

long sys_faccessat2(struct call *call)
{
    return has_unknown(call->raw[3], AT_EACCESS) ? -EINVAL : on_access(call, call->raw[3]);
}

static long get_target(struct call *call, const struct file *file, int first)
{
    char target[PATH_MAX];
    bool is_synthetic = file->origin.kind == FILE_LINK;
    long length = is_synthetic ? procfs_readlink(call->process, file->name, target)
                               : host_result(readlinkat(file->host, "", target, sizeof target));
    if (length == -ENOENT && !is_synthetic && *(char *)call->arg[1].p) return -EINVAL;
    if (length < 0) return length == NOT_SYNTHETIC ? -ENOENT : length;
    if (length > (int)call->raw[first + 1]) length = (int)call->raw[first + 1];
    return guest_write(call->raw[first], target, length) ?: length;
}

long sys_readlinkat(struct call *call)
{
    if ((int)call->raw[3] <= 0) return -EINVAL;
    return on_path(call, 1, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, CONVERTS, get_target);
}

static long add_watch(struct call *call, const struct file *file, int first)
{
    uint32_t mask = (uint32_t)call->raw[first] & ~IN_DONT_FOLLOW;
    return host_result(inotify_add_watch((int)call->arg[0].n, file_path(file->host).text, mask));
}

long sys_inotify_add_watch(struct call *call)
{
    /* The descriptor before the path is not a folder to start from. */
    struct call inner = *call;
    inner.file[0] = NULL;
    return on_path(&inner, 1, call->raw[2] & IN_DONT_FOLLOW ? AT_SYMLINK_NOFOLLOW : 0, LOOKS, add_watch);
}

/* ---- The working directory ---- */

static long enter(struct call *call, const struct file *file, int first)
{
    (void)first;
    bool is_listing = file->origin.kind == FILE_LISTING;
    if (policy_allows(RIGHT_FILES)) return host_result(is_listing ? chdir(file->name) : fchdir(file->host));
    char path[PATH_MAX];
    if (file->origin.mount == NO_MOUNT && view_path_of(call->process->view, file, path) < 0) return -ENOTDIR;
    /* Opening "." checks for search permission, and unlike a duplicate it keeps none of the guest's locks. */
    struct file *cwd;
    long result = is_listing ? file_duplicate(file, &cwd)
                             : file_new(host_result(openat(file->host, ".", O_PATH | O_CLOEXEC)),
                                        file->origin, NULL, &cwd);
    if (!result) fds_set_cwd(&call->process->fds, cwd);
    return result;
}

long sys_fchdir(struct call *call) { return enter(call, call->file[0], 1); }

long sys_chdir(struct call *call)
{
    /* With --host, relative paths go straight to the host, so its folder comes before the sysroot's. */
    long result = policy_allows(RIGHT_FILES) ? on_path(call, 0, 0, CHANGES, enter) : -ENOENT;
    return result == -ENOENT || result == -EROFS ? on_path(call, 0, 0, LOOKS, enter) : result;
}

long sys_getcwd(struct call *call)
{
    char path[PATH_MAX];
    long result = policy_allows(RIGHT_FILES) ? HOST_CALL(getcwd, path, sizeof path)
                                             : view_absolute(call->process, NULL, ".", path);
    if (result < 0) return result;
    const char *shown = *path ? path : "/";
    size_t size = strlen(shown) + 1;
    return size > call->raw[1] ? -ERANGE : guest_write(call->raw[0], shown, size) ? -EFAULT : (long)size;
}

/* ---- Changing ---- */

static long set_size(struct call *call, const struct file *file, int first)
{
    return HOST_CALL(truncate, file_path(file->host).text, call->raw[first]);
}

long sys_truncate(struct call *call) { return on_path(call, 0, 0, CHANGES, set_size); }

static long set_mode(struct call *call, const struct file *file, int first)
{
    struct stat info;
    bool is_folder = !fstat(file->host, &info) && S_ISDIR(info.st_mode);
    mode_t mode = is_folder ? call->raw[first] & ALLPERMS : safe_mode(call->raw[first]);
    return host_result(chmod(file_path(file->host).text, mode));
}

long sys_fchmod(struct call *call) { return on_descriptor(call, set_mode, 1); }
long sys_fchmodat(struct call *call) { return on_path(call, 1, 0, CHANGES, set_mode); }

static long set_owner(struct call *call, const struct file *file, int first)
{
    return host_result(
        fchownat(file->host, "", (uid_t)call->raw[first], (gid_t)call->raw[first + 1], AT_EMPTY_PATH));
}

long sys_fchown(struct call *call) { return on_descriptor(call, set_owner, 1); }

long sys_fchownat(struct call *call)
{
    return has_unknown(call->raw[4], 0) ? -EINVAL : on_path(call, 1, call->raw[4], CHANGES, set_owner);
}

static long set_times(struct call *call, const struct file *file, int first)
{
    return host_result(utimensat(AT_FDCWD, file_path(file->host).text, call->arg[first].p, 0));
}

long sys_utimensat(struct call *call)
{
    if (has_unknown(call->raw[3], 0)) return -EINVAL;
    if (call->arg[1].p) return on_path(call, 1, call->raw[3], CHANGES, set_times);
    return call->file[0] ? on_descriptor(call, set_times, 2) : -EFAULT;
}

/* ---- Extended attributes ---- */

static long get_attribute(struct call *call, const struct file *file, int first)
{
    return HOST_CALL(getxattr, file_path(file->host).text, call->arg[first].p, call->arg[first + 1].p,
                     call->raw[first + 2]);
}

static long list_attributes(struct call *call, const struct file *file, int first)
{
    return HOST_CALL(listxattr, file_path(file->host).text, call->arg[first].p, call->raw[first + 1]);
}

/* The other namespaces hold capabilities and security labels. */
static bool may_change_attribute(const char *name)
{
    return policy_allows(RIGHT_PRIVILEGES) || !strncmp(name, "user.", strlen("user.")) ||
           !strncmp(name, "system.posix_acl_", strlen("system.posix_acl_"));
}

static long set_attribute(struct call *call, const struct file *file, int first)
{
    if (!may_change_attribute(call->arg[first].p)) return -EPERM;
    return HOST_CALL(setxattr, file_path(file->host).text, call->arg[first].p, call->arg[first + 1].p,
                     call->raw[first + 2], call->raw[first + 3]);
}

static long remove_attribute(struct call *call, const struct file *file, int first)
{
    if (!may_change_attribute(call->arg[first].p)) return -EPERM;
    return HOST_CALL(removexattr, file_path(file->host).text, call->arg[first].p);
}

long sys_getxattr(struct call *call) { return on_path(call, 0, 0, LOOKS, get_attribute); }
long sys_lgetxattr(struct call *call) { return on_path(call, 0, AT_SYMLINK_NOFOLLOW, LOOKS, get_attribute); }
long sys_listxattr(struct call *call) { return on_path(call, 0, 0, LOOKS, list_attributes); }
long sys_llistxattr(struct call *call)
{
    return on_path(call, 0, AT_SYMLINK_NOFOLLOW, LOOKS, list_attributes);
}
long sys_setxattr(struct call *call) { return on_path(call, 0, 0, CHANGES, set_attribute); }
long sys_lsetxattr(struct call *call)
{
    return on_path(call, 0, AT_SYMLINK_NOFOLLOW, CHANGES, set_attribute);
}
long sys_fsetxattr(struct call *call) { return on_descriptor(call, set_attribute, 1); }
long sys_removexattr(struct call *call) { return on_path(call, 0, 0, CHANGES, remove_attribute); }
long sys_lremovexattr(struct call *call)
{
    return on_path(call, 0, AT_SYMLINK_NOFOLLOW, CHANGES, remove_attribute);
}
long sys_fremovexattr(struct call *call) { return on_descriptor(call, remove_attribute, 1); }

/* ---- Adding and removing names ---- */

/* Acts on `name` in the host's folder `dir`. */
typedef long name_action(struct call *call, int dir, const char *name);

static long on_name(struct call *call, int at, bool creates, name_action *action)
{
    struct file *parent;
    const char *name;
    long result = view_open_parent(call->process, call->file[at - 1], call->arg[at].p, &parent, &name);
    if (!result) {
        result = parent->origin.read_only ? -EROFS : action(call, parent->host, name);
        file_put(parent);
    } else if (creates && (result == -EBUSY || result == -EROFS || result == -ENOENT) &&
               !view_probe(call->process, call->file[at - 1], call->arg[at].p, O_NOFOLLOW)) {
        /* Linux reports EEXIST before a lack of rights, and `mkdir -p` relies on that. */
        result = -EEXIST;
    }
    return result;
}

static long make_folder(struct call *call, int dir, const char *name)
{
    return host_result(mkdirat(dir, name, (mode_t)call->raw[2]));
}

static long make_node(struct call *call, int dir, const char *name)
{
    mode_t type = call->raw[2] & S_IFMT;
    if (!policy_allows(RIGHT_PRIVILEGES) && (type == S_IFCHR || type == S_IFBLK)) return -EPERM;
    return HOST_CALL(mknodat, dir, name, type | safe_mode(call->raw[2]), call->raw[3]);
}

static long make_symlink(struct call *call, int dir, const char *name)
{
    return host_result(symlinkat(call->arg[0].p, dir, name));
}

static long remove_entry(struct call *call, int dir, const char *name)
{
    return host_result(unlinkat(dir, name, (int)call->raw[2]));
}

long sys_mkdirat(struct call *call) { return on_name(call, 1, true, make_folder); }
long sys_mknodat(struct call *call) { return on_name(call, 1, true, make_node); }
long sys_symlinkat(struct call *call) { return on_name(call, 2, true, make_symlink); }
long sys_unlinkat(struct call *call) { return on_name(call, 1, false, remove_entry); }

/* The two calls with two paths keep their source in the first two arguments while they find the target. */
static long link_to(struct call *call, int dir, const char *name)
{
    return HOST_CALL(linkat, call->arg[0].n, call->arg[1].p, dir, name, call->arg[4].n);
}

static long link_from(struct call *call, const struct file *file, int first)
{
    /* A second name in a writable folder would make the file writable. */
    if (file->origin.read_only) return -EXDEV;
    struct call source = *call;
    struct file_path path = file_path(file->host);
    if (!file->is_direct || !*(char *)call->arg[1].p) {
        source.arg[1].p = path.text;
        source.arg[4].n = AT_SYMLINK_FOLLOW;
    }
    return on_name(&source, first + 1, true, link_to);
}

long sys_linkat(struct call *call)
{
    int flags = (int)call->raw[4];
    if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) return -EINVAL;
    return on_path(call, 1, flags | (flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW), CONVERTS,
                   link_from);
}

static long rename_to(struct call *call, int dir, const char *name)
{
    return HOST_CALL(renameat2, call->arg[0].n, call->arg[1].p, dir, name, call->raw[4]);
}

static long rename_from(struct call *call, int dir, const char *name)
{
    call->arg[0].n = dir;
    call->arg[1].p = (void *)name;
    return on_name(call, 3, false, rename_to);
}

long sys_renameat2(struct call *call)
{
    if (call->raw[4] & RENAME_WHITEOUT && !policy_allows(RIGHT_PRIVILEGES))
        return -EPERM; /* it leaves a device node */
    return on_name(call, 1, false, rename_from);
}

/* ---- Another root ---- */

/* Afterwards the guest's root may hold anything under the names that rvbox uses, so it keeps the real /proc
 * open, and gives up the sysroot, the grants, the cache and the translator. */
static long leave_root(struct call *call)
{
    struct process *process = call->process;
    if (process_has_left_root(process)) return call_pass_on(call);
    process_quiet_helpers(process);
    int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct statfs info;
    long result = call_pass_on(call);
    if (proc >= 0 && (result || fstatfs(proc, &info) || info.f_type != PROC_SUPER_MAGIC)) {
        close(proc);
        proc = -1;
    }
    if (result) return result;
    process->proc = proc;
    process_announce_root(process);
    return 0;
}

long sys_chroot(struct call *call) { return leave_root(call); }
long sys_pivot_root(struct call *call) { return leave_root(call); }

/* A type of 0 allows a namespace of any kind. */
long sys_setns(struct call *call)
{
    if (!(int)call->raw[1] || call->raw[1] & CLONE_NEWNS) return leave_root(call);
    process_quiet_helpers(call->process);
    return call_pass_on(call);
}
