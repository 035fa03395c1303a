/* The files that the view serves itself. The host's /proc/self would describe rvbox, and hand out its memory.
 */
#include "linux/images.h"
#include "linux/view.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

static const char *const devices[] = { "/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero" };
static const char *const streams[] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };
static const char *const self_entries[] = {
    "/dev/fd",        "/proc/self/auxv", "/proc/self/cmdline", "/proc/self/environ",
    "/proc/self/exe", "/proc/self/fd",   "/proc/self/maps"
};

static int index_of(const char *const *list, size_t count, const char *path)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(path, list[i])) return (int)i;
    return -1;
}

/* The paths at which the view has something whatever the host has, by number; NULL after the last. */
static const char *fixed_path(const struct view *view, size_t i)
{
    if (i < COUNT_OF(devices)) return devices[i];
    if ((i -= COUNT_OF(devices)) < COUNT_OF(streams)) return streams[i];
    if ((i -= COUNT_OF(streams)) < COUNT_OF(self_entries)) return self_entries[i];
    if ((i -= COUNT_OF(self_entries)) < (size_t)view->mount_count) return view->mounts[i].guest;
    return i == (size_t)view->mount_count && view->program_is_synthetic ? view->program : NULL;
}

bool procfs_leads_through(const struct view *view, const char *path)
{
    const char *fixed;
    for (size_t i = 0; (fixed = fixed_path(view, i)); i++)
        if (path_below(fixed, path)) return true;
    return false;
}

long procfs_file_of_bytes(const void *bytes, size_t size, int bundled, const char *name, struct file **out)
{
    struct file_origin origin = { NO_MOUNT, bundled, .read_only = true };
    long result =
        file_new(host_result(memfd_create("rvbox", MFD_CLOEXEC | MFD_ALLOW_SEALING)), origin, name, out);
    if (result) return result;
    pthread_mutex_lock(&current_process()->fds.lock);
    result = limits_write_own((*out)->host, bytes, size);
    pthread_mutex_unlock(&current_process()->fds.lock);
    if (!result)
        result = host_result(
            fcntl((*out)->host, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE));
    if (result) file_put(*out);
    return result;
}

typedef void writer(FILE *to, struct process *process, const char *path);

static long generate(writer *write_contents, struct process *process, const char *path, int flags,
                     struct file **out)
{
    if (flags & (O_ACCMODE | O_TRUNC | O_CREAT | VIEW_CHANGE)) return -EROFS;
    char *bytes = NULL;
    size_t size = 0;
    FILE *to = open_memstream(&bytes, &size);
    if (!to) return -ENOMEM;
    if (!(flags & O_PATH)) write_contents(to, process, path);
    long result =
        fclose(to) ? -ENOMEM : procfs_file_of_bytes(bytes, size, RVBOX_LINUX_NOT_BUNDLED, path, out);
    free(bytes);
    return result;
}

/* ---- Folders: a file of the records that getdents64() gives, so that seeking needs no help ---- */

static void write_entry(FILE *to, const char *name, size_t length)
{
    struct dirent64 entry = { .d_ino = 1, .d_type = DT_UNKNOWN };
    snprintf(entry.d_name, sizeof entry.d_name, "%.*s", (int)length, name);
    entry.d_reclen = (offsetof(struct dirent64, d_name) + strlen(entry.d_name) + 8) & ~7;
    entry.d_off = ftell(to) + entry.d_reclen;
    fwrite(&entry, entry.d_reclen, 1, to);
}

static void write_dots(FILE *to)
{
    write_entry(to, ".", 1);
    write_entry(to, "..", 2);
}

static void write_fixed_entries(FILE *to, struct process *process, const char *folder)
{
    (void)process;
    write_dots(to);
    const char *fixed;
    for (size_t i = 0; (fixed = fixed_path(current_process()->view, i)); i++) {
        const char *rest = path_below(fixed, folder);
        if (!rest || !*rest) continue;
        char entry[PATH_MAX];
        snprintf(entry, sizeof entry, "%.*s", (int)(strchrnul(rest + 1, '/') - fixed), fixed);
        size_t first = 0;
        while (!path_below(fixed_path(current_process()->view, first), entry)) first++;
        if (first == i) write_entry(to, rest + 1, strcspn(rest + 1, "/"));
    }
}

/* The list holds the descriptor that reads it, which is about to get the lowest free number. */
static void write_fd_entries(FILE *to, struct process *process, const char *folder)
{
    (void)folder;
    write_dots(to);
    bool has_own = false;
    for (int fd = 0, next; (next = fds_next(&process->fds, fd)) >= 0 || !has_own; fd++) {
        if (has_own) fd = next;
        if (next != fd) has_own = true;
        char name[16];
        write_entry(to, name, snprintf(name, sizeof name, "%d", fd));
    }
}

static long open_listing(writer *write_entries, struct process *process, const char *path, int flags,
                         struct file **out)
{
    long result = generate(write_entries, process, path, flags, out);
    if (!result) (*out)->origin.listing = true;
    return result;
}

long procfs_open_folder(const char *path, int flags, struct file **out)
{
    return open_listing(write_fixed_entries, NULL, path, flags, out);
}

long procfs_read_folder(const struct file *folder, uint64_t address, uint64_t size)
{
    struct dirent64 entry;
    off_t start = lseek(folder->host, 0, SEEK_CUR), at = start;
    long error = 0;
    while (!error &&
           pread(folder->host, &entry, sizeof entry, at) > (ssize_t)offsetof(struct dirent64, d_name)) {
        /* The guest may have moved the offset into a record. */
        if (entry.d_off != at + entry.d_reclen || !entry.d_reclen || entry.d_reclen > sizeof entry) break;
        error = (uint64_t)(entry.d_off - start) > size
                    ? -EINVAL
                    : guest_write(address + (at - start), &entry, entry.d_reclen);
        if (!error) at = entry.d_off;
    }
    lseek(folder->host, at, SEEK_SET);
    return at > start ? at - start : error;
}

/* ---- /proc/self ---- */

static void write_maps(FILE *to, struct process *process, const char *path)
{
    (void)process, (void)path;
    pthread_mutex_lock(&process->space->lock);
    rvbox_mapping found;
    for (uint64_t at = 0; rvbox_find_mapping(process->space->memory.box, at, &found);
         at = found.address + found.length) {
        if (found.flags & MEMORY_GUARD) continue;
        const rvbox_linux_image *image = images_find(found.address);
        const char *name = found.flags & MEMORY_STACK            ? "[stack]"
                           : image && !strchr(image->path, '\n') ? image->path
                                                                 : "";
        fprintf(to, "%08" PRIx64 "-%08" PRIx64 " %c%c%c%c 00000000 00:00 0 %s\n", found.address,
                found.address + found.length, found.flags & RVBOX_READ ? 'r' : '-',
                found.flags & RVBOX_WRITE ? 'w' : '-', found.flags & RVBOX_EXEC ? 'x' : '-',
                found.flags & RVBOX_SHARED ? 's' : 'p', name);
    }
    pthread_mutex_unlock(&process->space->lock);
}

static void write_strings(FILE *to, const char *const *strings)
{
    for (; strings && *strings; strings++) fwrite(*strings, strlen(*strings) + 1, 1, to);
}

static void write_start(FILE *to, struct process *process, const char *path)
{
    (void)process;
    const char *name = strrchr(path, '/') + 1;
    char auxv[512];
    if (!strcmp(name, "cmdline")) write_strings(to, process->config->argv);
    if (!strcmp(name, "environ")) write_strings(to, process->config->envp);
    if (!strcmp(name, "auxv") && process->space->auxv_bytes <= sizeof auxv &&
        !guest_read(process->space->auxv, auxv, process->space->auxv_bytes))
        fwrite(auxv, process->space->auxv_bytes, 1, to);
}

/* Reads a whole name that is a number. Returns what follows it, or NULL. */
static const char *skip_number(const char *text, long *number)
{
    char *end;
    if (*text < '0' || *text > '9') return NULL;
    *number = strtol(text, &end, 10);
    return *number <= INT_MAX && (!*end || *end == '/') ? end : NULL;
}

/* The part of `path` after /proc/self or an alias (/proc/PID, /proc/thread-self, /dev/fd), or NULL. */
static const char *below_self(const char *path)
{
    const char *rest;
    long pid;
    if (path_below(path, "/dev/fd")) return path + strlen("/dev");
    if (!(path = path_below(path, "/proc")) || !*path) return NULL;
    if ((rest = path_below(path, "/thread-self"))) return rest;
    if (!(rest = path_below(path, "/self")) && (!(rest = skip_number(path + 1, &pid)) || pid != getpid()))
        return NULL;
    const char *task = path_below(rest, "/task"),
               *in_task = task && *task ? skip_number(task + 1, &pid) : NULL;
    return in_task ? in_task : rest;
}

/* The descriptor that a path names, or -1. */
static int fd_of(const char *path)
{
    const char *rest = below_self(path);
    long fd;
    if (!rest || !(rest = path_below(rest, "/fd")) || !*rest)
        return index_of(streams, COUNT_OF(streams), path);
    return (rest = skip_number(rest + 1, &fd)) && !*rest ? (int)fd : INT_MAX;
}

static long reopen(const struct file *file, int flags, struct file **out)
{
    flags &= ~(O_NOFOLLOW | VIEW_CHANGE);
    return file_new(HOST_CALL(openat, AT_FDCWD, file_path(file->host).text, flags, 0), file->origin,
                    file->name, out);
}

static long open_descriptor(struct process *process, int fd, int flags, struct file **out)
{
    struct file *file = fds_get(&process->fds, fd);
    if (!file) return -ENOENT;
    /* Opening it afresh could give more rights than the descriptor has. */
    long result = file->origin.read_only && flags & VIEW_CHANGE    ? -EROFS
                  : file->origin.read_only || file->origin.listing ? file_duplicate(file, out)
                                                                   : reopen(file, flags, out);
    file_put(file);
    return result;
}

/* Whether the program's file has changed since it was loaded. Linux prevents that with ETXTBSY, but rvbox
 * cannot. */
static bool was_overwritten(const struct view *view, const struct file *program)
{
    struct stat now;
    return fstat(program->host, &now) || (size_t)now.st_size != current_process()->config->size ||
           memcmp(&now.st_mtim, &view->program_mtime, sizeof now.st_mtim) != 0;
}

static long open_program(const struct view *view, int flags, struct file **out)
{
    if (flags & (O_ACCMODE | O_TRUNC | O_CREAT | VIEW_CHANGE)) return -ETXTBSY;
    if (flags & O_DIRECTORY) return -ENOTDIR;
    if (view->executable && !was_overwritten(view, view->executable))
        return reopen(view->executable, flags, out);
    int bundled = view->executable ? view->executable->origin.bundled : RVBOX_LINUX_FIRST_PROGRAM;
    return procfs_file_of_bytes(current_process()->config->bytes, current_process()->config->size, bundled,
                                view->program, out);
}

static long open_in_self(struct process *process, const char *path, const char *rest, int flags,
                         struct file **out)
{
    static const char *const from_start[] = { "/auxv", "/cmdline", "/environ" };
    static const char *const hosts_own[] = { "/fdinfo",  "/map_files", "/mem",    "/numa_maps",
                                             "/pagemap", "/smaps",     "/syscall" };
    if (!strcmp(rest, "/exe")) return open_program(process->view, flags, out);
    if (!strcmp(rest, "/fd")) return open_listing(write_fd_entries, process, path, flags, out);
    if (!strcmp(rest, "/maps")) return generate(write_maps, process, path, flags, out);
    if (index_of(from_start, COUNT_OF(from_start), rest) >= 0)
        return generate(write_start, process, path, flags, out);
    for (size_t i = 0; i < COUNT_OF(hosts_own); i++)
        if (path_below(rest, hosts_own[i])) return -ENOENT;
    return policy_allows(RIGHT_FILES) ? NOT_SYNTHETIC
           : *rest                    ? -ENOENT
                                      : procfs_open_folder("/proc/self", flags, out);
}

long procfs_open(struct process *process, const char *path, int flags, struct file **out)
{
    if (process->view->program_is_synthetic && !strcmp(path, process->view->program))
        return open_program(process->view, flags, out);
    int fd = fd_of(path);
    if (fd >= 0) return open_descriptor(process, fd, flags, out);
    const char *rest = below_self(path);
    if (rest) return open_in_self(process, path, rest, flags, out);
    if (policy_allows(RIGHT_FILES) || index_of(devices, COUNT_OF(devices), path) < 0) return NOT_SYNTHETIC;
    if (flags & VIEW_CHANGE) return -EROFS;
    if (flags & O_CREAT && flags & O_EXCL) return -EEXIST;
    return file_new(host_result(open(path, flags & ~O_CREAT, 0)), origin_of_inherited(), path, out);
}

long procfs_readlink(struct process *process, const char *path, char *out)
{
    const char *rest = below_self(path);
    if (rest && !strcmp(rest, "/exe")) return snprintf(out, PATH_MAX, "%s", process->view->program);
    int fd = fd_of(path);
    if (fd < 0) return NOT_SYNTHETIC;
    if (!rest) return snprintf(out, PATH_MAX, "/proc/self/fd/%d", fd);
    struct file *file = fds_get(&process->fds, fd);
    long result = file ? view_path_of(process->view, file, out) : -ENOENT;
    file_put(file);
    return result;
}
