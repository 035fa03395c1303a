#include "linux/fs/mounts.h"

#include "support/error.h"
#include "support/text.h"

#include <linux/magic.h>
#include <sys/statfs.h>

const char *path_below(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return !strncmp(path, folder, length) && (!path[length] || path[length] == '/') ? path + length : NULL;
}

size_t next_name(const char **path, const char **name)
{
    for (;;) {
        *name = *path + strspn(*path, "/");
        *path = strchrnul(*name, '/');
        size_t length = *path - *name;
        if (length != 1 || **name != '.') return length;
    }
}

bool is_parent(const char *name, size_t length) { return length == 2 && !strncmp(name, "..", 2); }

long append_name(char *path, const char *name, size_t length)
{
    size_t used = strlen(path);
    if (length > NAME_MAX || used + length + 2 > PATH_MAX) return -ENAMETOOLONG;
    path[used] = '/';
    memcpy(path + used + 1, name, length);
    path[used + 1 + length] = 0;
    return 0;
}

long append_path(char *to, const char *path)
{
    const char *name;
    long error = 0;
    for (size_t length; !error && (length = next_name(&path, &name));)
        error = is_parent(name, length) ? -ELOOP : append_name(to, name, length);
    return error;
}

void remove_name(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash) *slash = 0;
}

bool reaches_processes(int fd, bool read_only)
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

rvbox_status view_mount(struct view *view, const char *host, const char *guest_path, int fd, bool read_only,
                        bool is_sysroot)
{
    char shown[256], resolved[PATH_MAX], at[PATH_MAX] = "";
    text_escape(shown, sizeof shown, host);
    if (fd < 0) fd = open(host, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return rvbox_fail(RVBOX_ERR_SYSTEM, "%s %s: %m", is_sysroot ? "sysroot" : "cannot grant", shown);
    if (host_path_of(fd, resolved) < 0)
        return rvbox_fail(RVBOX_ERR_SYSTEM, "cannot use %s unless /proc is mounted: %m", shown);
    if (!policy_allows(RIGHT_PROCESSES) && reaches_processes(fd, read_only))
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "cannot grant %s: it reaches other processes; use --host",
                          shown);
    /* With --host, a path that is written skips the sysroot, but what was opened there is the user's to
     * change. */
    if (policy_allows(RIGHT_FILES) && is_sysroot) read_only = false;
    if (!resolved[1]) resolved[0] = 0;
    if (append_path(at, guest_path ? guest_path : resolved))
        return rvbox_fail(RVBOX_ERR_ARGUMENT, "cannot grant %s: its guest path is too long or holds ..",
                          shown);
    if (policy_allows(RIGHT_FILES) && !is_sysroot && !read_only && !strcmp(at, resolved)) {
        close(fd);
        return RVBOX_OK;
    }

    struct mount *mounts = reallocarray(view->mounts, view->mount_count + 1, sizeof *mounts);
    if (mounts) view->mounts = mounts;
    struct mount mount = { strdup(at), strdup(resolved), fd, read_only, is_sysroot };
    if (!mounts || !mount.guest || !mount.host) return rvbox_fail(RVBOX_ERR_NOMEM, "out of memory");
    view->mounts[view->mount_count++] = mount;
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
static long protect_name(struct view *view, char *path)
{
    for (const struct mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++) {
        const char *rest = mount->read_only ? NULL : host_path_below(path, mount->host);
        if (!rest) continue;
        /* The guest will not be able to make the folders on the way, but may need them. */
        for (char *slash = path + (rest - path); (slash = strchr(slash + 1, '/')); *slash = '/') {
            *slash = 0;
            mkdir(path, 0700);
        }
        char *guest_path;
        const char **grown = reallocarray(view->protected, view->protected_count + 1, sizeof *grown);
        if (grown) view->protected = grown;
        if (!grown || asprintf(&guest_path, "%s%s", mount->guest, rest) < 0) return -ENOMEM;
        view->protected[view->protected_count++] = guest_path;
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
static long protect_detours(struct view *view, char *resolved, const char *path, int *links)
{
    const char *name;
    long error = 0;
    for (size_t length; !error && (length = next_name(&path, &name));) {
        char target[PATH_MAX] = "";
        if (hides_names(resolved)) return -EACCES;
        if ((error = append_name(resolved, name, length))) break;
        bool is_link = *links < MAX_LINKS && readlink(resolved, target, sizeof target - 1) > 0;
        if ((!is_link && !is_parent(name, length)) || (error = protect_name(view, resolved))) continue;
        remove_name(resolved);
        if (!is_link) remove_name(resolved);
        if (*target == '/') *resolved = 0;
        *links += is_link;
        error = protect_detours(view, resolved, target, links);
    }
    return error;
}

static rvbox_status protect(struct view *view, const char *path)
{
    char resolved[PATH_MAX] = "", inside[PATH_MAX + 1], shown[2][256];
    text_escape(shown[0], sizeof shown[0], path);
    long error = protect_detours(view, resolved, path, &(int){ 0 }) ?: protect_name(view, resolved);
    if (error) return rvbox_fail(RVBOX_ERR_SYSTEM, "cannot protect %s: %s", shown[0], strerror((int)-error));

    for (const struct mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++) {
        snprintf(inside, sizeof inside, "%s/", mount->host);
        if (!mount->read_only && host_path_below(inside, resolved))
            return rvbox_fail(RVBOX_ERR_ARGUMENT, "%s would let the guest write into the cache %s; add :ro",
                              text_escape(shown[1], sizeof shown[1], inside), shown[0]);
    }
    return RVBOX_OK;
}

rvbox_status view_protect(struct view *view, const char *const *host_paths)
{
    bool can_write = false;
    for (int i = 0; i < view->mount_count; i++) can_write |= !view->mounts[i].read_only;
    rvbox_status status = RVBOX_OK;
    while (can_write && !policy_allows(RIGHT_PRIVILEGES) && !status && *host_paths)
        status = protect(view, *host_paths++);
    return status;
}

bool is_protected(const struct view *view, const char *path)
{
    for (int i = 0; i < view->protected_count; i++)
        if (path_below(path, view->protected[i])) return true;
    return false;
}

const struct mount *mount_of(const struct view *view, const char *path, bool is_sysroot, bool by_host_path)
{
    const struct mount *best = NULL;
    size_t best_length = 0;
    for (const struct mount *mount = view->mounts; mount < view->mounts + view->mount_count; mount++) {
        const char *folder = by_host_path ? mount->host : mount->guest;
        if (mount->is_sysroot != is_sysroot || !path_below(path, folder) || strlen(folder) < best_length)
            continue;
        best = mount;
        best_length = strlen(folder);
    }
    return best;
}

bool view_has_sysroot(const struct view *view) { return mount_of(view, "", true, false); }

long path_in_mount(const struct mount *mount, const char *host_path, char *out)
{
    const char *rest = path_below(strcmp(host_path, "/") ? host_path : "", mount->host);
    if (!rest) return -ENOENT;
    int length = snprintf(out, PATH_MAX, "%s%s", mount->guest, *mount->guest || *rest ? rest : "/");
    return length < PATH_MAX ? length : -ENAMETOOLONG;
}

bool view_path_of_host(const struct view *view, const char *host_path, char *out)
{
    const struct mount *grant = mount_of(view, host_path, false, true),
                       *sysroot = mount_of(view, host_path, true, true);
    return (grant || sysroot) && path_in_mount(grant ? grant : sysroot, host_path, out) > 0;
}
