/* Looks paths up in the view. */
#include "linux/fs/mounts.h"
#include "support/error.h"

#include <ctype.h>
#include <linux/magic.h>
#include <sys/statfs.h>

struct lookup {
    struct process *process;
    struct file *dir;
    const char *path;
    int flags;
    mode_t mode;
    uint64_t resolve;      /* as for openat2() */
    bool is_on_host;       /* resolve() walks the host's file system, not the mounts */
    bool has_met_own_link; /* a synthetic one, which the host would follow to some other file */
    char at[PATH_MAX];     /* the path, as far as it has been resolved */
};

long view_path_of(const struct view *view, const struct file *file, char *out)
{
    if (file->name) return snprintf(out, PATH_MAX, "%s", *file->name ? file->name : "/");
    char host_path[PATH_MAX];
    long length = file->host < 0 ? -EBADF : host_path_of(file->host, host_path);
    if (length < 0) return length;
    bool is_mounted = file->origin.mount != NO_MOUNT && !process_has_left_root(current_process());
    const struct mount *mount = is_mounted ? &view->mounts[file->origin.mount] : NULL;
    if (mount && !(mount->is_sysroot && policy_allows(RIGHT_FILES)))
        return path_in_mount(mount, host_path, out);
    /* An inherited file has a path only where the view shows it. A name such as "pipe:[1]" is harmless. */
    if (!policy_allows(RIGHT_FILES) && *host_path == '/')
        return view_path_of_host(view, host_path, out) ? (long)strlen(out) : -ENOENT;
    memcpy(out, host_path, length + 1);
    return length;
}

/* Where `path` starts, in the form of a mount's path. */
static long starting_point(struct process *process, struct file *dir, const char *path, char *out)
{
    *out = 0;
    if (*path == '/') return 0;
    if (dir && dir->host < 0) return -EBADF;
    struct file *base = dir ? file_get(dir) : fds_get_cwd(&process->fds);
    long length = base                    ? view_path_of(process->view, base, out)
                  : getcwd(out, PATH_MAX) ? (long)strlen(out)
                                          : -errno;
    /* The host appends " (deleted)" to the path of a removed folder, and another folder may have that very
     * name. A leading `..` drops the name, so it still works. */
    struct stat info;
    const char *first;
    size_t first_length = next_name(&path, &first);
    if (base && length > 0 && out[length - 1] == ')' && !is_parent(first, first_length) &&
        !fstat(base->host, &info) && !info.st_nlink)
        length = -ENOENT;
    file_put(base);
    if (length > 0 && *out != '/') return -ENOTDIR;
    if (length == 1) *out = 0;
    return length < 0 ? length : 0;
}

long view_absolute(struct process *process, struct file *dir, const char *path, char *out)
{
    return starting_point(process, dir, path, out) ?: append_path(out, path);
}

/* What openat2() does below, a name at a time, for hosts that lack it or filter it out. */
static long open_by_names(int root, const char *rest, int flags, mode_t mode)
{
    char name[NAME_MAX + 1];
    long dir = host_result(fcntl(root, F_DUPFD_CLOEXEC, 0));
    for (bool last = false; dir >= 0 && !last;) {
        size_t length = strcspn(rest, "/");
        snprintf(name, sizeof name, "%.*s", (int)length, rest);
        last = !rest[length];
        rest += length + 1;
        struct stat info;
        bool is_link = !(last && flags & (O_NOFOLLOW | O_EXCL)) &&
                       !fstatat((int)dir, name, &info, AT_SYMLINK_NOFOLLOW) && S_ISLNK(info.st_mode);
        int how = last ? flags : O_PATH | O_DIRECTORY | O_CLOEXEC;
        long next = is_link ? -ELOOP : HOST_CALL(openat, dir, name, how | O_NOFOLLOW, mode);
        close((int)dir);
        dir = next;
    }
    return dir;
}

/* `rest` holds no `..`. A symbolic link gives -ELOOP. */
static long open_beneath(const struct mount *mount, const char *rest, int flags, mode_t mode)
{
    rest = *rest ? rest + 1 : ".";
    struct open_how how = { (unsigned)flags, mode, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV };
    long fd = HOST_CALL(openat2, mount->fd, rest, &how, sizeof how);
    if (fd != -EXDEV && fd != -ENOSYS && fd != -EPERM) return fd;

    /* The path may lead to another file system. */
    fd = open_by_names(mount->fd, rest, flags, mode);
    if (fd < 0 || policy_allows(RIGHT_PROCESSES) || !reaches_processes((int)fd, mount->read_only)) return fd;
    close((int)fd);
    return -ENOENT;
}

static bool writes(int flags) { return flags & (O_ACCMODE | O_TRUNC | VIEW_CHANGE); }

static long open_read_only(const struct mount *mount, const char *rest, int flags)
{
    if (!writes(flags) && !(flags & O_CREAT)) return open_beneath(mount, rest, flags, 0);
    bool exclusive = flags & O_CREAT && flags & O_EXCL;
    long found =
        open_beneath(mount, rest, O_PATH | O_CLOEXEC | (exclusive ? O_NOFOLLOW : flags & O_NOFOLLOW), 0);
    if (found < 0) return found == -ENOENT && flags & O_CREAT ? -EROFS : found;
    close((int)found);
    return exclusive ? -EEXIST : writes(flags) ? -EROFS : open_beneath(mount, rest, flags & ~O_CREAT, 0);
}

static long open_in_mount(const struct view *view, const struct mount *mount, const char *path, int flags,
                          mode_t mode, struct file **out)
{
    const char *rest = path + strlen(mount->guest);
    bool read_only = mount->read_only || is_protected(view, path);
    long fd = read_only ? open_read_only(mount, rest, flags)
                        : open_beneath(mount, rest, flags & ~VIEW_CHANGE, mode);
    struct file_origin origin = { (int)(mount - view->mounts), RVBOX_LINUX_NOT_BUNDLED, read_only,
                                  FILE_PLAIN };
    return file_new(fd, origin, NULL, out);
}

/* Opens an absolute path that holds no `..`. A symbolic link on the way gives -ELOOP. */
static long open_direct(struct process *process, const char *path, int flags, mode_t mode, struct file **out)
{
    long result = procfs_open(process, path, flags, out);
    if (result != NOT_SYNTHETIC) return result;

    /* A grant hides the sysroot, but one of the root itself lies behind it. */
    const struct mount *grant = mount_of(process->view, path, false, false),
                       *sysroot = mount_of(process->view, path, true, false);
    result = -ENOENT;
    if (!strcmp(path, "/dev") || !strcmp(path, "/proc"))
        sysroot = NULL; /* a sysroot has only empty mount points there */
    if (sysroot && (!grant || (!*grant->guest && !writes(flags) && !(flags & O_CREAT))))
        result = open_in_mount(process->view, sysroot, path, flags, mode, out);
    if (result == -ENOENT && grant) result = open_in_mount(process->view, grant, path, flags, mode, out);
    if (result == -ENOENT && !policy_allows(RIGHT_FILES) && procfs_leads_through(process->view, path))
        result = procfs_open_folder(path, flags, out);
    return result;
}

static long read_link_in_view(struct process *process, const char *path, bool needs_folder, char *target)
{
    struct file *file;
    long result = open_direct(process, path, O_PATH | O_NOFOLLOW | O_CLOEXEC, 0, &file);
    if (result) return result;
    struct stat info;
    result = host_result(fstat(file->host, &info));
    if (!result && S_ISLNK(info.st_mode))
        result = host_result(readlinkat(file->host, "", target, PATH_MAX));
    else if (!result && needs_folder && !S_ISDIR(info.st_mode) && file->origin.kind != FILE_LISTING)
        result = -ENOTDIR;
    file_put(file);
    return result;
}

/* A /proc that is mounted in some other root becomes the usual one. */
static long read_link_on_host(char *path, char *target)
{
    struct statfs info;
    if (!strcmp(basename(path), "proc") && !statfs(path, &info) && info.f_type == PROC_SUPER_MAGIC)
        memcpy(path, "/proc", sizeof "/proc");
    long length = host_result(readlink(path, target, PATH_MAX));
    return length == -EINVAL ? 0 : length;
}

/* Gives the length of the target if the look-up has reached a symbolic link, else 0. A synthetic link may
 * lead to a file that has no path, so the last one is left for procfs_open() to follow. */
static long read_link(struct lookup *lookup, bool is_last, char *target)
{
    long length = procfs_readlink(lookup->process, lookup->at, target);
    lookup->has_met_own_link |= length != NOT_SYNTHETIC;
    if (length != NOT_SYNTHETIC) return lookup->resolve ? -ELOOP : is_last ? 0 : length;
    length = lookup->is_on_host ? read_link_on_host(lookup->at, target)
                                : read_link_in_view(lookup->process, lookup->at, !is_last, target);
    return length == -ENOENT && is_last ? 0 : length;
}

/* Sets `at` to where the path leads, following its links and `..`. The last name need not exist. */
static long resolve(struct lookup *lookup)
{
    char todo[2][2 * PATH_MAX], *at = lookup->at;
    const char *path = lookup->path, *name;
    bool follows_last = !(lookup->flags & O_NOFOLLOW) && !(lookup->flags & O_CREAT && lookup->flags & O_EXCL);
    long result = starting_point(lookup->process, lookup->dir, path, at);
    if (result) return result;
    size_t root = lookup->resolve & (RESOLVE_BENEATH | RESOLVE_IN_ROOT) ? strlen(at) : 0;
    for (size_t length, links = 0; (length = next_name(&path, &name));) {
        if (is_parent(name, length)) {
            if (!at[root] && lookup->resolve & RESOLVE_BENEATH) return -EXDEV;
            remove_name(at + root);
            continue;
        }
        if ((result = append_name(at, name, length)) || (!*path && !follows_last)) return result;
        char *target = todo[links % 2];
        if ((result = read_link(lookup, !*path, target)) < 0) return result;
        if (!result) continue;
        if (++links > MAX_LINKS || lookup->resolve & RESOLVE_NO_SYMLINKS) return -ELOOP;
        if (result + strlen(path) >= sizeof todo[0]) return -ENAMETOOLONG;
        if (*target == '/' && lookup->resolve & RESOLVE_BENEATH) return -EXDEV;
        memcpy(target + result, path, strlen(path) + 1);
        path = target;
        remove_name(at);
        if (*path == '/') at[root] = 0;
    }
    return 0;
}

static bool names_folder(const char *path)
{
    const char *last = basename(path);
    return !*last || !strcmp(last, ".");
}

static long open_in_view(struct lookup *lookup, struct file **out)
{
    struct process *process = lookup->process;
    long result = lookup->resolve ? -ELOOP : view_absolute(process, lookup->dir, lookup->path, lookup->at);
    if (!result) result = open_direct(process, lookup->at, lookup->flags, lookup->mode, out);
    if (result != -ELOOP) return result;
    return resolve(lookup) ?: open_direct(process, lookup->at, lookup->flags, lookup->mode, out);
}

/* Whether a path that holds no link, and that the host has answered with `fd`, may name a synthetic file. */
static bool may_be_synthetic(const char *path, long fd)
{
    struct statfs info;
    const char *first;
    if (fd >= 0) return fstatfs((int)fd, &info) || info.f_type == PROC_SUPER_MAGIC;
    /* The guest may have a descriptor under a number that the host lacks. */
    return fd == -ENOENT && (strstr(path, "fd/") || (next_name(&path, &first) && isdigit(*first)));
}

/* The host's kernel finds the file. We walk the path ourselves only to learn whether it leads to a synthetic
 * one, which is needless if the kernel meets no link and ends outside /proc. */
static long open_on_host(struct lookup *lookup, struct file **out)
{
    const struct file *dir = *lookup->path == '/' ? NULL : lookup->dir;
    struct file_origin origin = made_by_guest;
    origin.read_only = dir && dir->origin.read_only && dir->origin.kind != FILE_LISTING;
    if (origin.read_only && (writes(lookup->flags) || lookup->flags & O_CREAT)) return -EROFS;
    char joined[2 * PATH_MAX];
    const char *path = lookup->path;
    if (dir && dir->origin.kind == FILE_LISTING) {
        snprintf(joined, sizeof joined, "%s/%s", dir->name, path);
        path = joined;
    }

    int from = dir ? dir->host : AT_FDCWD;
    struct open_how how = { lookup->flags & ~VIEW_CHANGE, lookup->mode,
                            lookup->resolve | RESOLVE_NO_SYMLINKS };
    long fd = HOST_CALL(openat2, from, path, &how, sizeof how);
    if (fd == -ELOOP || fd == -ENOSYS || fd == -EPERM || may_be_synthetic(path, fd)) {
        if (fd >= 0) close((int)fd);
        lookup->is_on_host = true;
        long result = resolve(lookup);
        if (result && lookup->has_met_own_link) return result;
        if (!result &&
            (result = procfs_open(lookup->process, lookup->at, lookup->flags, out)) != NOT_SYNTHETIC)
            return result;
        if (lookup->has_met_own_link) path = *lookup->at ? lookup->at : "/";
        how.resolve = lookup->resolve;
        fd = how.resolve ? HOST_CALL(openat2, from, path, &how, sizeof how)
                         : HOST_CALL(openat, from, path, how.flags, how.mode);
    }
    long error = file_new(fd, origin, NULL, out);
    if (!error) (*out)->is_direct = path == lookup->path && !origin.read_only;
    return error;
}

static bool belongs_to_kernel(const char *path)
{
    return path_below(path, "/dev") || path_below(path, "/proc") || path_below(path, "/sys");
}

/* The folders that always come from the host with --host. A distribution's root has them only as empty
 * placeholders. */
static bool belongs_to_host(const char *path)
{
    static const char *const folders[] = { "", "/home", "/root", "/run", "/tmp", "/var/tmp" };
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (!strcmp(path, folders[i])) return true;
    return belongs_to_kernel(path);
}

/* With --host, tries the synthetic files, the grants and the sysroot, then the host. A write skips the
 * sysroot. */
static long open_with_host(struct lookup *lookup, struct file **out)
{
    struct process *process = lookup->process;
    const char *at = lookup->at;
    if (*lookup->path != '/' || lookup->resolve) return open_on_host(lookup, out);
    bool is_plain = !view_absolute(process, NULL, lookup->path, lookup->at);
    long result = is_plain ? procfs_open(process, at, lookup->flags, out) : NOT_SYNTHETIC;
    if (result != NOT_SYNTHETIC && result != -ELOOP) return result;
    if (process_has_left_root(process)) return open_on_host(lookup, out);

    const struct mount *grant = mount_of(process->view, at, false, false);
    if (grant && (*grant->guest || !belongs_to_kernel(at))) {
        result = open_in_view(lookup, out);
        if (result != -ENOENT || mount_of(process->view, at, false, false)) return result;
    } else if (view_has_sysroot(process->view) && !writes(lookup->flags) && !(lookup->flags & O_CREAT) &&
               !belongs_to_host(at)) {
        result = open_in_view(lookup, out);
        if (result != -ENOENT && result != -ENOTDIR) return result;
    }
    return open_on_host(lookup, out);
}

static long open_with_grants(struct lookup *lookup, struct file **out)
{
    struct view *view = lookup->process->view;
    if (lookup->resolve & RESOLVE_NO_XDEV) return -EINVAL;
    if (lookup->resolve & RESOLVE_CACHED) return -EAGAIN;
    if (!policy_allows(RIGHT_PROCESSES) && !(lookup->flags & O_PATH))
        lookup->flags = (lookup->flags | O_NOCTTY) & ~O_ASYNC;
    long result = open_in_view(lookup, out);
    bool is_search = lookup->flags & O_PATH && called_by_linker(current_thread);
    if ((result == -ENOENT || result == -EROFS) && !is_search && !is_protected(view, lookup->at)) {
        const struct mount *grant = mount_of(view, lookup->at, false, false);
        if (!grant || result == -EROFS)
            view_note_refusal(view, lookup->path, lookup->flags & (O_CREAT | VIEW_CHANGE), grant);
    }
    return result;
}

long view_open_resolving(struct process *process, struct file *dir, const char *path, struct open_how how,
                         struct file **out)
{
    if (!*path) return -ENOENT;
    if (*path == '/' && how.resolve & RESOLVE_BENEATH) return -EXDEV;
    if (how.resolve & RESOLVE_IN_ROOT && !*(path += strspn(path, "/"))) path = ".";
    if (how.flags & O_PATH) how.flags &= O_PATH | O_DIRECTORY | O_NOFOLLOW | VIEW_CHANGE;
    if (names_folder(path)) {
        if (how.flags & O_CREAT) return -EISDIR;
        how.flags = (how.flags & ~O_NOFOLLOW) | O_DIRECTORY;
    }
    bool creates = how.flags & O_CREAT || (how.flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? how.mode & ALLPERMS : 0;
    struct lookup lookup = { process, dir, path, (int)how.flags | O_CLOEXEC, mode, .resolve = how.resolve };
    return policy_allows(RIGHT_FILES) ? open_with_host(&lookup, out) : open_with_grants(&lookup, out);
}

long view_open(struct process *process, struct file *dir, const char *path, int flags, struct file **out)
{
    return view_open_resolving(process, dir, path, (struct open_how){ (unsigned)flags, 0, 0 }, out);
}

long view_probe(struct process *process, struct file *dir, const char *path, int flags)
{
    struct file *file;
    return view_open(process, dir, path, O_PATH | flags, &file) ?: file_put(file);
}

int view_open_default_sysroot(struct process *process, const char *linker)
{
    if (view_has_sysroot(process->view) || process_has_left_root(process)) return -1;
    if (mount_of(process->view, "", false, false) && !view_probe(process, NULL, linker, 0)) return -1;
    /* A guest chooses `linker`, and append_path() refuses a `..` that would ask about other host files. */
    char path[PATH_MAX] = RVBOX_LINUX_DEFAULT_SYSROOT;
    if (append_path(path, linker) || access(path, F_OK)) return -1;
    return open(RVBOX_LINUX_DEFAULT_SYSROOT, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

long view_open_parent(struct process *process, struct file *dir, const char *path, struct file **out,
                      const char **name)
{
    size_t end = strlen(path);
    if (!end) return -ENOENT;
    while (end && path[end - 1] == '/') end--;
    if (!end) return -EBUSY;
    size_t start = end;
    while (start && path[start - 1] != '/') start--;
    *name = path + start;

    char folder[PATH_MAX] = ".";
    if (start) snprintf(folder, sizeof folder, "%.*s", (int)start, path);
    long result = view_open(process, dir, folder, O_PATH | O_DIRECTORY | VIEW_CHANGE, out);
    if (result || policy_allows(RIGHT_FILES) ||
        process->view->mount_count + process->view->protected_count < 2)
        return result;

    /* Moving a folder that leads to another mount would bring that one's files under this one's rights. */
    if (!(result = starting_point(process, *out, "", folder)))
        result = append_name(folder, *name, end - start);
    for (int i = 0; !result && i < process->view->mount_count; i++)
        if (path_below(process->view->mounts[i].guest, folder)) result = -EBUSY;
    for (int i = 0; !result && i < process->view->protected_count; i++)
        if (path_below(process->view->protected[i], folder)) result = -EBUSY;
    if (result) file_put(*out);
    return result;
}

rvbox_status view_enter(struct process *process)
{
    if (policy_allows(RIGHT_FILES)) return RVBOX_OK;
    char host_path[PATH_MAX], path[PATH_MAX];
    struct file *cwd;
    bool granted = getcwd(host_path, sizeof host_path) && mount_of(process->view, host_path, false, true) &&
                   view_path_of_host(process->view, host_path, path);
    long error = view_open(process, NULL, granted ? path : "/", O_PATH | O_DIRECTORY, &cwd);
    if (error)
        return rvbox_fail(RVBOX_ERR_SYSTEM, "cannot enter the working directory: %s", strerror((int)-error));
    fds_set_cwd(&process->fds, cwd);
    return RVBOX_OK;
}
