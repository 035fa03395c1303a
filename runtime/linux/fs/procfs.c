/* The files that the view serves itself. The host's /proc/self would describe rvbox, and hand out its memory.
 */
#include "linux/family.h"
#include "linux/view.h"

#include <dirent.h>
#include <sys/param.h>

static writer write_fd_entries, write_task_entries;

static const char *const devices[] = { "/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero" };
static const char *const streams[] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };

#define SELF "/proc/self"

struct entry {
    const char *path;
    writer *write;
    enum file_kind kind;
};

static const struct entry common_entries[] = {
    { "/dev/fd", write_fd_entries, FILE_LISTING },
    { "/proc/cpuinfo", describe_cpus, FILE_PLAIN },
    { SELF "/auxv", describe_auxv, FILE_PLAIN },
    { SELF "/cmdline", describe_arguments, FILE_PLAIN },
    { SELF "/environ", describe_environment, FILE_PLAIN },
    { SELF "/exe", NULL, FILE_LINK },
    { SELF "/fd", write_fd_entries, FILE_LISTING },
    { SELF "/maps", describe_mappings, FILE_PLAIN },
    { SELF "/smaps", describe_mappings, FILE_PLAIN },
    { SELF "/task", write_task_entries, FILE_LISTING },
};

/* These go with the host's /proc. */
static const struct entry host_entries[] = {
    { SELF "/mem", NULL, FILE_MEMORY },
    { SELF "/pagemap", NULL, FILE_PAGEMAP },
    { SELF "/stat", describe_stat, FILE_PLAIN },
    { SELF "/statm", describe_statm, FILE_PLAIN },
    { SELF "/status", describe_status, FILE_PLAIN },
};

/* The paths at which the view has something whatever the host has, by number; NULL after the last. */
static const char *fixed_path(const struct view *view, size_t i)
{
    if (i < COUNT_OF(devices)) return devices[i];
    if ((i -= COUNT_OF(devices)) < COUNT_OF(streams)) return streams[i];
    if ((i -= COUNT_OF(streams)) < COUNT_OF(common_entries)) return common_entries[i].path;
    if ((i -= COUNT_OF(common_entries)) < (size_t)view->mount_count) return view->mounts[i].guest;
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
    pthread_mutex_lock(&current_process()->fds.lock);
    long host = limits_memory_file("rvbox", bytes, size);
    pthread_mutex_unlock(&current_process()->fds.lock);
    return file_new(host, origin, name, out);
}

static long open_entry(const struct entry *entry, const char *path, int flags, struct file **out)
{
    if (flags & O_DIRECTORY && entry->kind != FILE_LISTING) return -ENOTDIR;
    if (flags & (O_ACCMODE | O_TRUNC | O_CREAT | VIEW_CHANGE) && entry->kind != FILE_MEMORY) return -EROFS;
    char *bytes = NULL;
    size_t size = 0;
    FILE *to = open_memstream(&bytes, &size);
    if (!to) return -ENOMEM;
    long result = !entry->write || flags & O_PATH || entry->write(to, path) ? 0 : -ENOENT;
    result = fclose(to) ? -ENOMEM : result ?: procfs_file_of_bytes(bytes, size, RVBOX_LINUX_NOT_BUNDLED, path, out);
    free(bytes);
    if (result) return result;
    (*out)->origin.kind = entry->kind;
    (*out)->origin.read_only = !(flags & O_ACCMODE);
    return 0;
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

static void write_number(FILE *to, int number)
{
    char name[16];
    write_entry(to, name, snprintf(name, sizeof name, "%d", number));
}

static bool write_fixed_entries(FILE *to, const char *folder)
{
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
    return true;
}

/* The list holds the descriptor that reads it, which is about to get the lowest free number. */
static bool write_fd_entries(FILE *to, const char *folder)
{
    (void)folder;
    write_dots(to);
    bool has_own = false;
    for (int fd = 0, next; (next = fds_next(&current_process()->fds, fd)) >= 0 || !has_own; fd++) {
        if (has_own) fd = next;
        if (next != fd) has_own = true;
        write_number(to, fd);
    }
    return true;
}

/* A thread that is still starting has no ID. */
static bool write_task_entries(FILE *to, const char *folder)
{
    (void)folder;
    struct process *process = current_process();
    write_dots(to);
    write_number(to, getpid());
    pthread_mutex_lock(&process->lock);
    for (const struct thread *thread = process->threads; thread; thread = thread->next)
        if (thread->tid && thread->tid != getpid()) write_number(to, thread->tid);
    pthread_mutex_unlock(&process->lock);
    return true;
}

long procfs_open_folder(const char *path, int flags, struct file **out)
{
    return open_entry(&(struct entry){ path, write_fixed_entries, FILE_LISTING }, path, flags, out);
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

/* ---- mem and pagemap ---- */

/* Moves bytes up to the first page that the guest could not access itself. */
static long transfer_memory(uint64_t address, uint64_t buffer, uint64_t size, bool writes)
{
    char page[RVBOX_PAGE_SIZE];
    uint64_t done = 0, end = rvbox_sandbox_config_of(current_space()->memory.box)->size;
    for (uint64_t at = address, step; done < size && at < end; at += step, done += step) {
        step = MIN(size - done, sizeof page - at % sizeof page);
        if (guest_read(writes ? buffer + done : at, page, step) ||
            guest_write(writes ? at : buffer + done, page, step))
            break;
    }
    return done || !size ? (long)done : -EIO;
}

/* The host's file has a record for each of its pages, and those of the sandbox lie together. */
static long read_pagemap(uint64_t offset, void *to, uint64_t size)
{
    enum { BYTES_PER_RECORD_BYTE = RVBOX_PAGE_SIZE / sizeof(uint64_t) };
    uint64_t end = rvbox_sandbox_config_of(current_space()->memory.box)->size / BYTES_PER_RECORD_BYTE;
    if (offset >= end) return 0;
    FILE *host = getpagesize() == RVBOX_PAGE_SIZE ? proc_open(proc_path("self/pagemap")) : NULL;
    if (!host) return -EIO;
    long result = HOST_CALL(pread64, fileno(host), to, MIN(size, end - offset),
                            (uintptr_t)guest_pointer(0) / BYTES_PER_RECORD_BYTE + offset);
    fclose(host);
    return result;
}

long procfs_transfer(const struct call *call)
{
    const struct file *file = call->file[0];
    bool writes = call->number == NR_write || call->number == NR_pwrite64;
    bool advances = call->number == NR_write || call->number == NR_read;
    bool is_vector = call->number == NR_readv || call->number == NR_preadv || call->number == NR_preadv2;
    if (!writes && !advances && !is_vector && call->number != NR_pread64) return NOT_SYNTHETIC;
    if (file->origin.kind == FILE_LINK || (writes && file->origin.read_only)) return -EBADF;
    if (file->origin.kind == FILE_LISTING) return -EISDIR;
    if (is_vector) return -EINVAL;
    uint64_t offset = advances ? (uint64_t)lseek(file->host, 0, SEEK_CUR) : call->raw[3];
    long result = file->origin.kind == FILE_MEMORY
                      ? transfer_memory(offset, call->raw[1], call->raw[2], writes)
                      : read_pagemap(offset, call->arg[1].p, call->raw[2]);
    if (advances && result > 0) lseek(file->host, result, SEEK_CUR);
    return result;
}

/* ---- Names ---- */

/* Reads a whole name that is a number. Returns what follows it, or NULL. */
static const char *skip_number(const char *text, long *number)
{
    char *end;
    if (*text < '0' || *text > '9') return NULL;
    *number = strtol(text, &end, 10);
    return *number <= INT_MAX && (!*end || *end == '/') ? end : NULL;
}

/* The part of `path` after the folder of a process or of one of its threads, or NULL. `*pid` is 0 for the
 * caller, whose folder is also /proc/self and /proc/thread-self, and holds /dev/fd. */
static const char *below_process(const char *path, long *pid)
{
    const char *rest;
    long tid;
    *pid = 0;
    if (path_below(path, "/dev/fd")) return path + strlen("/dev");
    if (!(path = path_below(path, "/proc")) || !*path) return NULL;
    if ((rest = path_below(path, "/thread-self"))) return rest;
    if (!(rest = path_below(path, "/self")) && (!(rest = skip_number(path + 1, pid)) || !*pid)) return NULL;
    if (family_is_caller((pid_t)*pid)) *pid = 0;
    const char *task = path_below(rest, "/task"),
               *in_task = task && *task ? skip_number(task + 1, &tid) : NULL;
    return in_task && (*pid || family_is_caller((pid_t)tid)) ? in_task : rest;
}

/* A synthetic link that a path ends at or leads through. */
struct link {
    enum { NO_LINK, LINK_STREAM, LINK_FD, LINK_EXE, LINK_RELATIVE, LINK_CWD, LINK_ROOT } kind;
    const char *rest; /* of the path */
    long pid, fd;     /* for LINK_RELATIVE, the host's descriptor in that process */
};

static struct link link_in(const char *path)
{
    for (size_t fd = 0; fd < COUNT_OF(streams); fd++)
        if (path_below(path, streams[fd]))
            return (struct link){ LINK_STREAM, path + strlen(streams[fd]), 0, fd };
    struct link link = { .kind = NO_LINK };
    if (!(path = below_process(path, &link.pid))) return link;
    /* Under --root, the host's links to these two would lead outside. */
    bool has_own_folders = policy_allows(RIGHT_PROCESSES) && !policy_allows(RIGHT_FILES);
    if (link.pid) {
        if (policy_allows(RIGHT_PROCESSES) && (link.rest = path_below(path, "/exe")) &&
            (link.fd = family_program_of((pid_t)link.pid)) >= 0)
            link.kind = LINK_RELATIVE;
    } else if ((link.rest = path_below(path, "/exe"))) {
        link.kind = LINK_EXE;
    } else if (has_own_folders && (link.rest = path_below(path, "/cwd"))) {
        link.kind = LINK_CWD;
    } else if (has_own_folders && (link.rest = path_below(path, "/root"))) {
        link.kind = LINK_ROOT;
    } else if ((path = path_below(path, "/fd")) && *path) {
        link.kind = LINK_FD;
        if (!(link.rest = skip_number(path + 1, &link.fd))) link = (struct link){ LINK_FD, "", 0, -1 };
    }
    return link;
}

static long open_in_proc(struct proc_path link, int flags)
{
    return HOST_CALL(openat, link.dir, link.text, flags & ~(O_NOFOLLOW | VIEW_CHANGE), 0);
}

static long reopen(const struct file *file, int flags, struct file **out)
{
    return file_new(open_in_proc(proc_path("self/fd/%d", file->host), flags), file->origin, file->name, out);
}

static long open_descriptor(struct process *process, int fd, int flags, struct file **out)
{
    struct file *file = fds_get(&process->fds, fd);
    if (!file) return -ENOENT;
    /* Opening it afresh could give more rights than the descriptor has. */
    long result = file->origin.read_only && flags & VIEW_CHANGE               ? -EROFS
                  : file->origin.read_only || file->origin.kind != FILE_PLAIN ? file_duplicate(file, out)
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
    bool is_intact = view->executable && !was_overwritten(view, view->executable);
    long result = is_intact ? reopen(view->executable, flags, out) : -ENOENT;
    if (result != -ENOENT) return result;
    int bundled = view->executable ? view->executable->origin.bundled : RVBOX_LINUX_FIRST_PROGRAM;
    return procfs_file_of_bytes(current_process()->config->bytes, current_process()->config->size, bundled,
                                view->program, out);
}

static long follow(struct process *process, struct link link, int flags, struct file **out)
{
    switch (link.kind) {
    case LINK_EXE: return open_program(process->view, flags, out);
    case LINK_RELATIVE:
        return file_new(open_in_proc(proc_path("%ld/fd/%ld", link.pid, link.fd), flags), made_by_guest, NULL,
                        out);
    case LINK_CWD: return view_open(process, NULL, ".", flags, out);
    case LINK_ROOT: return view_open(process, NULL, "/", flags, out);
    default: return open_descriptor(process, (int)link.fd, flags, out);
    }
}

static long open_link(struct process *process, const char *path, struct link link, int flags,
                      struct file **out)
{
    if (*link.rest) return -ELOOP;
    if (!(flags & O_NOFOLLOW)) return follow(process, link, flags, out);
    if (link.kind == LINK_FD && fds_cloexec(&process->fds, (int)link.fd, -1) < 0) return -ENOENT;
    return flags & O_PATH ? open_entry(&(struct entry){ path, NULL, FILE_LINK }, path, flags, out) : -ELOOP;
}

/* `rest` follows the caller's folder in `path`, or is NULL. */
static const struct entry *find_entry(const struct entry *entries, size_t count, const char *path,
                                      const char *rest)
{
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        const char *in_self = path_below(entry->path, SELF);
        if (rest && in_self ? !strcmp(rest, in_self) : !strcmp(path, entry->path)) return entry;
    }
    return NULL;
}

static long open_device(const char *path, int flags, struct file **out)
{
    if (flags & VIEW_CHANGE) return -EROFS;
    if (flags & O_CREAT && flags & O_EXCL) return -EEXIST;
    return file_new(host_result(open(path, flags & ~O_CREAT, 0)), origin_of_inherited(), path, out);
}

long procfs_open(struct process *process, const char *path, int flags, struct file **out)
{
    static const char *const hidden[] = { "/fdinfo", "/map_files", "/numa_maps", "/smaps_rollup",
                                          "/syscall" };
    if (process->view->program_is_synthetic && !strcmp(path, process->view->program))
        return open_program(process->view, flags, out);
    if (!path_below(path, "/proc") && !path_below(path, "/dev")) return NOT_SYNTHETIC;
    struct link link = link_in(path);
    if (link.kind) return open_link(process, path, link, flags, out);

    long pid;
    const char *rest = below_process(path, &pid);
    bool has_hosts = policy_allows(RIGHT_PROCESSES);
    if (rest && pid)
        return has_hosts && (!strcmp(rest, "/mem") || path_below(rest, "/map_files")) ? -EACCES
                                                                                      : NOT_SYNTHETIC;
    const struct entry *entry = find_entry(common_entries, COUNT_OF(common_entries), path, rest);
    if (!entry && has_hosts) entry = find_entry(host_entries, COUNT_OF(host_entries), path, rest);
    if (entry) return open_entry(entry, path, flags, out);
    for (size_t i = 0; rest && i < COUNT_OF(hidden); i++)
        if (path_below(rest, hidden[i])) return -ENOENT;
    if (has_hosts) return NOT_SYNTHETIC;
    if (rest) return *rest ? -ENOENT : procfs_open_folder(SELF, flags, out);
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        if (!strcmp(path, devices[i])) return open_device(path, flags, out);
    return NOT_SYNTHETIC;
}

long procfs_readlink(struct process *process, const char *path, char *out)
{
    struct link link = link_in(path);
    if (!link.kind || *link.rest) return NOT_SYNTHETIC;
    if (link.kind == LINK_STREAM) return snprintf(out, PATH_MAX, SELF "/fd/%ld", link.fd);
    if (link.kind == LINK_EXE) return snprintf(out, PATH_MAX, "%s", process->view->program);
    struct file *file = link.kind == LINK_FD ? fds_get(&process->fds, (int)link.fd) : NULL;
    if (link.kind == LINK_FD ? !file : follow(process, link, O_PATH | O_CLOEXEC, &file)) return -ENOENT;
    long result = view_path_of(process->view, file, out);
    file_put(file);
    return result;
}
