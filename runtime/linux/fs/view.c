/* Looks paths up in the view. */
#include "linux/fs/mounts.h"

#include <linux/openat2.h>
#include <stdio.h>

long view_path_of(const struct view *view, const struct file *file, char *out)
{
    if (file->name) return snprintf(out, PATH_MAX, "%s", *file->name ? file->name : "/");
    char host_path[PATH_MAX];
    long length = file->host < 0 ? -EBADF : host_path_of(file->host, host_path);
    if (length < 0) return length;
    if (file->origin.mount != NO_MOUNT)
        return path_in_mount(&view->mounts[file->origin.mount], host_path, out);
    /* The host path of an inherited file stays hidden. A name such as "pipe:[1]" is harmless. */
    if (!policy_allows(RIGHT_FILES) && *host_path == '/') return -ENOENT;
    memcpy(out, host_path, length + 1);
    return length;
}

/* Where `path` starts, in the form of a mount's path. */
static long starting_point(struct process *process, struct file *dir, const char *path, char *out)
{
    *out = 0;
    if (*path == '/') return 0;
    if (dir && dir->host < 0) return -EBADF;
    if (dir && !policy_allows(RIGHT_FILES) && dir->origin.mount == NO_MOUNT && !dir->origin.listing)
        return -ENOTDIR;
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
    if (length == 1) *out = 0;
    return length < 0 ? length : 0;
}

long view_absolute(struct process *process, struct file *dir, const char *path, char *out)
{
    long error = starting_point(process, dir, path, out);
    return error ? error : append_path(out, path);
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
    if (fd < 0 || policy_allows(RIGHT_FILES) || !reaches_processes((int)fd, mount->read_only)) return fd;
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
    struct file_origin origin = { (int)(mount - view->mounts), RVBOX_LINUX_NOT_BUNDLED, read_only, false };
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

/* Gives the length of the target if `path` is a symbolic link, else 0. */
static long read_link(struct process *process, const char *path, bool needs_folder, char *target)
{
    struct file *file;
    long result = open_direct(process, path, O_PATH | O_NOFOLLOW | O_CLOEXEC, 0, &file);
    if (result) return result;
    struct stat info;
    result = host_result(fstat(file->host, &info));
    if (!result && S_ISLNK(info.st_mode))
        result = host_result(readlinkat(file->host, "", target, PATH_MAX));
    else if (!result && needs_folder && !S_ISDIR(info.st_mode) && !file->origin.listing)
        result = -ENOTDIR;
    file_put(file);
    return result;
}

/* Extends `resolved` by `path`, following its links and `..`. The last name need not exist. */
static long resolve(struct process *process, char *resolved, const char *path, bool follows_last)
{
    char todo[2][2 * PATH_MAX];
    const char *name;
    for (size_t length, links = 0; (length = next_name(&path, &name));) {
        if (is_parent(name, length)) {
            remove_name(resolved);
            continue;
        }
        long result = append_name(resolved, name, length);
        if (result || (!*path && !follows_last)) return result;
        char *target = todo[links % 2];
        result = read_link(process, resolved, *path, target);
        if (result == -ENOENT && !*path) return 0;
        if (result < 0) return result;
        if (!result) continue;
        if (++links > MAX_LINKS) return -ELOOP;
        if (result + strlen(path) >= sizeof todo[0]) return -ENAMETOOLONG;
        memcpy(target + result, path, strlen(path) + 1);
        path = target;
        remove_name(resolved);
        if (*path == '/') *resolved = 0;
    }
    return 0;
}

static bool names_folder(const char *path)
{
    const char *slash = strrchr(path, '/'), *last = slash ? slash + 1 : path;
    return !*last || !strcmp(last, ".");
}

/* `at` is left holding the path as far as it was resolved. */
static long open_in_view(struct process *process, struct file *dir, const char *path, int flags, mode_t mode,
                         struct file **out, char *at)
{
    if (names_folder(path)) {
        if (flags & O_CREAT) return -EISDIR;
        flags = (flags & ~O_NOFOLLOW) | O_DIRECTORY;
    }
    long result = view_absolute(process, dir, path, at);
    if (!result) result = open_direct(process, at, flags, mode, out);
    if (result != -ELOOP) return result;

    bool follows = !(flags & O_NOFOLLOW) && !(flags & O_CREAT && flags & O_EXCL);
    if ((result = starting_point(process, dir, path, at)) || (result = resolve(process, at, path, follows)))
        return result;
    return open_direct(process, at, flags, mode, out);
}

/* The folders that always come from the host with --host. A distribution's root has them only as empty
 * placeholders. */
static bool belongs_to_host(const char *path)
{
    static const char *const folders[] = { "/dev", "/home", "/proc", "/root",
                                           "/run", "/sys",  "/tmp",  "/var/tmp" };
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (!strcmp(path, folders[i])) return true;
    return !*path;
}

/* With --host, tries the grants and the sysroot, then the host. A write skips the sysroot. */
static long open_with_host(struct process *process, struct file *dir, const char *path, int flags,
                           mode_t mode, struct file **out)
{
    char at[PATH_MAX];
    if (*path == '/' || (dir && dir->origin.listing)) {
        bool plain = !view_absolute(process, dir, path, at);
        long result = plain ? procfs_open(process, at, flags, out) : NOT_SYNTHETIC;
        if (result != NOT_SYNTHETIC) return result;
        if (mount_of(process->view, at, false, false)) {
            result = open_in_view(process, dir, path, flags, mode, out, at);
            if (result != -ENOENT || mount_of(process->view, at, false, false)) return result;
        } else if (view_has_sysroot(process->view) && !writes(flags) && !(flags & O_CREAT) &&
                   !belongs_to_host(at)) {
            result = open_in_view(process, dir, path, flags, mode, out, at);
            if (result != -ENOENT && result != -ENOTDIR) return result;
        }
    }
    struct file_origin origin = made_by_guest;
    origin.read_only = *path != '/' && dir && dir->origin.read_only;
    if (origin.read_only && (writes(flags) || flags & O_CREAT)) return -EROFS;
    return file_new(HOST_CALL(openat, dir ? dir->host : AT_FDCWD, path, flags & ~VIEW_CHANGE, mode), origin,
                    NULL, out);
}

long view_open(struct process *process, struct file *dir, const char *path, int flags, mode_t mode,
               struct file **out)
{
    if (!*path) return -ENOENT;
    if (flags & O_PATH) flags &= O_PATH | O_DIRECTORY | O_NOFOLLOW | VIEW_CHANGE;
    if (!(flags & O_CREAT) && (flags & O_TMPFILE) != O_TMPFILE) mode = 0;
    flags |= O_CLOEXEC;
    mode &= ALLPERMS;
    if (policy_allows(RIGHT_FILES)) return open_with_host(process, dir, path, flags, mode, out);

    char at[PATH_MAX] = "";
    long result = open_in_view(process, dir, path, flags & O_PATH ? flags : (flags | O_NOCTTY) & ~O_ASYNC,
                               mode, out, at);
    bool is_search = flags & O_PATH && called_by_linker(current_thread);
    if ((result == -ENOENT || result == -EROFS) && !is_search && !is_protected(process->view, at)) {
        const struct mount *grant = mount_of(process->view, at, false, false);
        if (!grant || result == -EROFS)
            view_note_refusal(process->view, path, flags & (O_CREAT | VIEW_CHANGE), grant);
    }
    return result;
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
    long result = view_open(process, dir, folder, O_PATH | O_DIRECTORY | VIEW_CHANGE, 0, out);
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

long view_enter(struct process *process, const char *host_path)
{
    char path[PATH_MAX];
    struct file *cwd;
    bool granted = host_path && mount_of(process->view, host_path, false, true) &&
                   view_path_of_host(process->view, host_path, path);
    long result = view_open(process, NULL, granted ? path : "/", O_PATH | O_DIRECTORY, 0, &cwd);
    if (!result) fds_set_cwd(&process->fds, cwd);
    return result;
}
