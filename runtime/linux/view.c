#include "linux/view.h"

#include "core/error.h"
#include "core/text.h"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/statfs.h>

enum { MAX_LINKS = 40 };

struct view view;

const char *path_below(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return !strncmp(path, folder, length) && (!path[length] || path[length] == '/') ? path + length : NULL;
}

/* Takes the next name from `*path`, skipping `.`. Returns its length, or 0 at the end. */
static size_t next_name(const char **path, const char **name)
{
    for (;;) {
        *name = *path + strspn(*path, "/");
        *path = strchrnul(*name, '/');
        size_t length = *path - *name;
        if (length != 1 || **name != '.') return length;
    }
}

static bool is_parent(const char *name, size_t length) { return length == 2 && !strncmp(name, "..", 2); }

static long append_name(char *path, const char *name, size_t length)
{
    size_t used = strlen(path);
    if (length > NAME_MAX || used + length + 2 > PATH_MAX) return -ENAMETOOLONG;
    path[used] = '/';
    memcpy(path + used + 1, name, length);
    path[used + 1 + length] = 0;
    return 0;
}

static long append_path(char *to, const char *path)
{
    const char *name;
    long error = 0;
    for (size_t length; !error && (length = next_name(&path, &name));)
        error = is_parent(name, length) ? -ELOOP : append_name(to, name, length);
    return error;
}

static void remove_name(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash) *slash = 0;
}

static long host_path_of(int fd, char *out)
{
    long length = host_result(readlink(file_path(fd).text, out, PATH_MAX - 1));
    if (length >= 0) out[length] = 0;
    return length;
}

/* Through these file systems a guest could reach other processes, or the host's memory. */
static bool reaches_processes(int fd, bool read_only)
{
    struct statfs info;
    if (fstatfs(fd, &info)) return true;
    switch (info.f_type) {
    case PROC_SUPER_MAGIC:
    case DEBUGFS_MAGIC:
    case TRACEFS_MAGIC:
    case DEVPTS_SUPER_MAGIC: return true;
    case SYSFS_MAGIC:
    case CGROUP_SUPER_MAGIC:
    case CGROUP2_SUPER_MAGIC: return !read_only;
    default: return false;
    }
}

rvbox_status view_mount(const char *host, const char *guest_path, int fd, bool read_only, bool is_sysroot)
{
    char shown[256], resolved[PATH_MAX], at[PATH_MAX] = "";
    text_escape(shown, sizeof shown, host);
    if (fd < 0) fd = open(host, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || host_path_of(fd, resolved) < 0)
        return rvbox_fail(RVBOX_ERR_SYSTEM, "%s %s: %m", is_sysroot ? "sysroot" : "cannot grant", shown);
    if (!guest.host && reaches_processes(fd, read_only))
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "cannot grant %s: it reaches other processes; use --host",
                          shown);
    if (!resolved[1]) resolved[0] = 0;
    if (append_path(at, guest_path ? guest_path : resolved))
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "cannot grant %s: its guest path is too long or holds ..",
                          shown);
    if (guest.host && !is_sysroot && !read_only && !strcmp(at, resolved)) {
        close(fd);
        return RVBOX_OK;
    }

    struct mount *mounts = reallocarray(view.mounts, view.mount_count + 1, sizeof *mounts);
    if (mounts) view.mounts = mounts;
    struct mount mount = { strdup(at), strdup(resolved), fd, read_only, is_sysroot };
    if (!mounts || !mount.guest || !mount.host) return rvbox_fail(RVBOX_ERR_NOMEM, "out of memory");
    view.mounts[view.mount_count++] = mount;
    return RVBOX_OK;
}

/* The part of `path` below `folder`, or NULL. It compares inodes, since a bind mount gives a second name. */
static const char *host_path_below(const char *path, const char *folder)
{
    char prefix[PATH_MAX];
    struct stat wanted, info;
    if (stat(*folder ? folder : "/", &wanted)) return NULL;
    for (const char *rest = path; rest; rest = strchr(rest + 1, '/')) {
        snprintf(prefix, sizeof prefix, "%.*s/", (int)(rest - path), path);
        if (!stat(prefix, &info) && info.st_dev == wanted.st_dev && info.st_ino == wanted.st_ino) return rest;
    }
    return NULL;
}

/* Protects a host path in each writable mount that shows it. Only its last name may be a link or `..`. */
static long protect_name(char *path)
{
    for (const struct mount *mount = view.mounts; mount < view.mounts + view.mount_count; mount++) {
        const char *rest = mount->read_only ? NULL : host_path_below(path, mount->host);
        if (!rest) continue;
        /* The guest will not be able to make the folders on the way, but may need them. */
        for (char *slash = path + (rest - path); (slash = strchr(slash + 1, '/')); *slash = '/') {
            *slash = 0;
            mkdir(path, 0700);
        }
        char *guest_path;
        const char **grown = reallocarray(view.protected, view.protected_count + 1, sizeof *grown);
        if (grown) view.protected = grown;
        if (!grown || asprintf(&guest_path, "%s%s", mount->guest, rest) < 0) return -ENOMEM;
        view.protected[view.protected_count++] = guest_path;
    }
    return 0;
}

/* Whether a folder is the user's but cannot be searched. We cannot see the links in it to protect them, yet a
 * guest could chmod it and change them. */
static bool hides_names(const char *path)
{
    struct stat info;
    return !stat(path, &info) && S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
           !(info.st_mode & S_IXUSR);
}

/* Extends `resolved` by `path` as the host would, and protects each link and `..` that it passes: those are
 * the names that the look-up depends on but the result lacks. */
static long protect_detours(char *resolved, const char *path, int *links)
{
    const char *name;
    long error = 0;
    for (size_t length; !error && (length = next_name(&path, &name));) {
        char target[PATH_MAX] = "";
        if (hides_names(resolved)) return -EACCES;
        if ((error = append_name(resolved, name, length))) break;
        bool is_link = *links < MAX_LINKS && readlink(resolved, target, sizeof target - 1) > 0;
        if ((!is_link && !is_parent(name, length)) || (error = protect_name(resolved))) continue;
        remove_name(resolved);
        if (!is_link) remove_name(resolved);
        if (*target == '/') *resolved = 0;
        *links += is_link;
        error = protect_detours(resolved, target, links);
    }
    return error;
}

static rvbox_status protect(const char *path)
{
    char resolved[PATH_MAX] = "", inside[PATH_MAX + 1], shown[2][256];
    text_escape(shown[0], sizeof shown[0], path);
    long error = protect_detours(resolved, path, &(int){ 0 }) ?: protect_name(resolved);
    if (error) return rvbox_fail(RVBOX_ERR_SYSTEM, "cannot protect %s: %s", shown[0], strerror((int)-error));

    for (const struct mount *mount = view.mounts; mount < view.mounts + view.mount_count; mount++) {
        snprintf(inside, sizeof inside, "%s/", mount->host);
        if (!mount->read_only && host_path_below(inside, resolved))
            return rvbox_fail(RVBOX_ERR_ARGUMENT, "%s would let the guest write into the cache %s; add :ro",
                              text_escape(shown[1], sizeof shown[1], inside), shown[0]);
    }
    return RVBOX_OK;
}

rvbox_status view_protect(const char *const *host_paths)
{
    bool can_write = false;
    for (int i = 0; i < view.mount_count; i++) can_write |= !view.mounts[i].read_only;
    rvbox_status status = RVBOX_OK;
    while (can_write && !guest.host && !status && *host_paths) status = protect(*host_paths++);
    return status;
}

static bool is_protected(const char *path)
{
    for (int i = 0; i < view.protected_count; i++)
        if (path_below(path, view.protected[i])) return true;
    return false;
}

/* The innermost mount of one kind that holds a path, and of two equals the later. */
static const struct mount *mount_of(const char *path, bool is_sysroot, bool by_host_path)
{
    const struct mount *best = NULL;
    size_t best_length = 0;
    for (const struct mount *mount = view.mounts; mount < view.mounts + view.mount_count; mount++) {
        const char *folder = by_host_path ? mount->host : mount->guest;
        if (mount->is_sysroot != is_sysroot || !path_below(path, folder) || strlen(folder) < best_length)
            continue;
        best = mount;
        best_length = strlen(folder);
    }
    return best;
}

bool view_has_sysroot(void) { return mount_of("", true, false); }

static long path_in_mount(const struct mount *mount, const char *host_path, char *out)
{
    const char *rest = path_below(strcmp(host_path, "/") ? host_path : "", mount->host);
    if (!rest) return -ENOENT;
    int length = snprintf(out, PATH_MAX, "%s%s", mount->guest, *mount->guest || *rest ? rest : "/");
    return length < PATH_MAX ? length : -ENAMETOOLONG;
}

bool view_path_of_host(const char *host_path, char *out)
{
    const struct mount *grant = mount_of(host_path, false, true), *sysroot = mount_of(host_path, true, true);
    return (grant || sysroot) && path_in_mount(grant ? grant : sysroot, host_path, out) > 0;
}

long view_path_of(const struct file *file, char *out)
{
    if (file->name) return snprintf(out, PATH_MAX, "%s", *file->name ? file->name : "/");
    char host_path[PATH_MAX];
    long length = file->host < 0 ? -EBADF : host_path_of(file->host, host_path);
    if (length < 0) return length;
    if (file->origin.mount != NO_MOUNT)
        return path_in_mount(&view.mounts[file->origin.mount], host_path, out);
    /* The host path of an inherited file stays hidden. A name such as "pipe:[1]" is harmless. */
    if (!guest.host && *host_path == '/') return -ENOENT;
    memcpy(out, host_path, length + 1);
    return length;
}

/* Where `path` starts, in the form of a mount's path. */
static long starting_point(struct process *process, struct file *dir, const char *path, char *out)
{
    *out = 0;
    if (*path == '/') return 0;
    if (dir && dir->host < 0) return -EBADF;
    if (dir && !guest.host && dir->origin.mount == NO_MOUNT && !dir->origin.listing) return -ENOTDIR;
    struct file *base = dir ? file_get(dir) : fds_get_cwd(&process->fds);
    long length = base ? view_path_of(base, out) : getcwd(out, PATH_MAX) ? (long)strlen(out) : -errno;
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
    if (fd < 0 || guest.host || !reaches_processes((int)fd, mount->read_only)) return fd;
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

static long open_in_mount(const struct mount *mount, const char *path, int flags, mode_t mode,
                          struct file **out)
{
    const char *rest = path + strlen(mount->guest);
    bool read_only = mount->read_only || is_protected(path);
    long fd = read_only ? open_read_only(mount, rest, flags)
                        : open_beneath(mount, rest, flags & ~VIEW_CHANGE, mode);
    struct file_origin origin = { (int)(mount - view.mounts), RVBOX_LINUX_NOT_BUNDLED, read_only, false };
    return file_new(fd, origin, NULL, out);
}

/* Opens an absolute path that holds no `..`. A symbolic link on the way gives -ELOOP. */
static long open_direct(struct process *process, const char *path, int flags, mode_t mode, struct file **out)
{
    long result = own_open(process, path, flags, out);
    if (result != NOT_OURS) return result;

    /* A grant hides the sysroot, but one of the root itself lies behind it. */
    const struct mount *grant = mount_of(path, false, false), *sysroot = mount_of(path, true, false);
    result = -ENOENT;
    if (!strcmp(path, "/dev") || !strcmp(path, "/proc"))
        sysroot = NULL; /* a sysroot has only empty mount points there */
    if (sysroot && (!grant || (!*grant->guest && !writes(flags) && !(flags & O_CREAT))))
        result = open_in_mount(sysroot, path, flags, mode, out);
    if (result == -ENOENT && grant) result = open_in_mount(grant, path, flags, mode, out);
    if (result == -ENOENT && !guest.host && own_leads_through(path))
        result = own_open_folder(path, flags, out);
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
        long result = plain ? own_open(process, at, flags, out) : NOT_OURS;
        if (result != NOT_OURS) return result;
        if (mount_of(at, false, false)) {
            result = open_in_view(process, dir, path, flags, mode, out, at);
            if (result != -ENOENT || mount_of(at, false, false)) return result;
        } else if (view_has_sysroot() && !writes(flags) && !(flags & O_CREAT) && !belongs_to_host(at)) {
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
    if (guest.host) return open_with_host(process, dir, path, flags, mode, out);

    char at[PATH_MAX] = "";
    long result = open_in_view(process, dir, path, flags & O_PATH ? flags : (flags | O_NOCTTY) & ~O_ASYNC,
                               mode, out, at);
    bool is_search = flags & O_PATH && called_by_linker(current_thread);
    if ((result == -ENOENT || result == -EROFS) && !is_search && !is_protected(at)) {
        const struct mount *grant = mount_of(at, false, false);
        if (!grant || result == -EROFS) view_note_refusal(path, flags & (O_CREAT | VIEW_CHANGE), grant);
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
    if (result || guest.host || view.mount_count + view.protected_count < 2) return result;

    /* Moving a folder that leads to another mount would bring that one's files under this one's rights. */
    if (!(result = starting_point(process, *out, "", folder)))
        result = append_name(folder, *name, end - start);
    for (int i = 0; !result && i < view.mount_count; i++)
        if (path_below(view.mounts[i].guest, folder)) result = -EBUSY;
    for (int i = 0; !result && i < view.protected_count; i++)
        if (path_below(view.protected[i], folder)) result = -EBUSY;
    if (result) file_put(*out);
    return result;
}

long view_enter(struct process *process, const char *host_path)
{
    char path[PATH_MAX];
    struct file *cwd;
    bool granted = host_path && mount_of(host_path, false, true) && view_path_of_host(host_path, path);
    long result = view_open(process, NULL, granted ? path : "/", O_PATH | O_DIRECTORY, 0, &cwd);
    if (!result) fds_set_cwd(&process->fds, cwd);
    return result;
}
