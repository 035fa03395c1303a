#include "linux/fds.h"

#include "linux/process.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/resource.h>

enum { MAX_DESCRIPTORS = 1 << 20 };

const struct file_origin made_by_guest = { .mount = NO_MOUNT, .bundled = RVBOX_LINUX_NOT_BUNDLED };

struct file_origin origin_of_inherited(void)
{
    struct file_origin origin = made_by_guest;
    origin.read_only = !policy_allows(RIGHT_FILES);
    return origin;
}

/* The host's descriptors 0 to 2 stay open, on /dev/null, so that no other file gets one and receives rvbox's
 * messages. The first process keeps its real standard error for those. */
static long close_host(int host)
{
    if (host > STDERR_FILENO) return host_result(close(host));
    /* Closing a duplicate flushes the file too, and unlike dup2() it reports a failure. */
    int twin = fcntl(host, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    long result = twin < 0 ? 0 : host_result(close(twin));
    if (host == STDERR_FILENO && !current_process()->is_child) return result;
    int null = open("/dev/null", O_RDWR);
    if (null == host) return result;
    dup2(null, host);
    close(null);
    return result;
}

long file_new(long host, struct file_origin origin, const char *name, struct file **out)
{
    if (host < 0) return host;
    struct file *file = malloc(sizeof *file);
    char *copy = name ? strdup(name) : NULL;
    if (!file || (name && !copy)) {
        free(file);
        free(copy);
        close_host((int)host);
        return -ENOMEM;
    }
    *file = (struct file){ .references = 1, .host = (int)host, .origin = origin, .name = copy };
    *out = file;
    return 0;
}

long file_duplicate(const struct file *file, struct file **out)
{
    return file_new(host_result(fcntl(file->host, F_DUPFD_CLOEXEC, 0)), file->origin, file->name, out);
}

struct file *file_invalid(void)
{
    static struct file invalid = { .references = 1, .host = -1, .origin = { .mount = NO_MOUNT } };
    return file_get(&invalid);
}

/* Two atomic updates would be a quarter of what rvbox adds to a read, so a lone thread does without. */
static int count_reference(struct file *file, int change)
{
    if (current_space()->has_threads) return __atomic_add_fetch(&file->references, change, __ATOMIC_ACQ_REL);
    return file->references += change;
}

struct file *file_get(struct file *file)
{
    if (file) count_reference(file, 1);
    return file;
}

long file_put(struct file *file)
{
    if (!file || count_reference(file, -1)) return 0;
    long result = close_host(file->host);
    file_free_copy(file);
    return result;
}

struct file_path file_path(int host)
{
    struct file_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", host);
    return path;
}

void fds_read_limit(struct fds *fds)
{
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_NOFILE, &limit);
    fds->limit = limit.rlim_cur < MAX_DESCRIPTORS ? (int)limit.rlim_cur : MAX_DESCRIPTORS;
}

/* Another process may have raised the limit. */
bool fds_allow(struct fds *fds, int fd)
{
    if (fd >= fds->limit) fds_read_limit(fds);
    return fd >= 0 && fd < fds->limit;
}

void fds_init(struct fds *fds)
{
    *fds = (struct fds){ .lock = PTHREAD_MUTEX_INITIALIZER, .limit = MAX_DESCRIPTORS };
}

/* The caller holds the lock. */
static struct fd_slot *open_slot(struct fds *fds, int fd)
{
    return fd >= 0 && fd < fds->capacity && fds->slots[fd].file ? &fds->slots[fd] : NULL;
}

struct file *fds_get(struct fds *fds, int fd)
{
    bool locks = current_space()->has_threads;
    if (locks) pthread_mutex_lock(&fds->lock);
    struct fd_slot *slot = open_slot(fds, fd);
    struct file *file = slot ? file_get(slot->file) : NULL;
    if (locks) pthread_mutex_unlock(&fds->lock);
    return file;
}

struct file *fds_get_cwd(struct fds *fds)
{
    pthread_mutex_lock(&fds->lock);
    struct file *file = file_get(fds->cwd);
    pthread_mutex_unlock(&fds->lock);
    return file;
}

void fds_set_cwd(struct fds *fds, struct file *file)
{
    pthread_mutex_lock(&fds->lock);
    struct file *old = fds->cwd;
    fds->cwd = file;
    pthread_mutex_unlock(&fds->lock);
    file_put(old);
}

/* Puts the file in a slot, and releases the lock. */
static long store(struct fds *fds, struct file *file, int fd, bool cloexec)
{
    if (fd >= fds->capacity) {
        int capacity = 2 * fd + 32;
        struct fd_slot *slots = reallocarray(fds->slots, capacity, sizeof *slots);
        if (slots) {
            memset(slots + fds->capacity, 0, (capacity - fds->capacity) * sizeof *slots);
            fds->slots = slots;
            fds->capacity = capacity;
        }
    }
    bool fits = fd < fds->capacity;
    struct file *dropped = fits ? fds->slots[fd].file : file;
    if (fits) fds->slots[fd] = (struct fd_slot){ file, cloexec };
    pthread_mutex_unlock(&fds->lock);
    file_put(dropped);
    return fits ? fd : -ENOMEM;
}

long fds_add(struct fds *fds, struct file *file, int lowest, bool cloexec)
{
    pthread_mutex_lock(&fds->lock);
    while (open_slot(fds, fds->lowest_free)) fds->lowest_free++;
    int fd = lowest > fds->lowest_free ? lowest : fds->lowest_free;
    while (open_slot(fds, fd)) fd++;
    if (fds_allow(fds, fd)) return store(fds, file, fd, cloexec);
    pthread_mutex_unlock(&fds->lock);
    file_put(file);
    return -EMFILE;
}

long fds_set(struct fds *fds, struct file *file, int fd, bool cloexec)
{
    if (!fds_allow(fds, fd)) {
        file_put(file);
        return -EBADF;
    }
    pthread_mutex_lock(&fds->lock);
    return store(fds, file, fd, cloexec);
}

long fds_adopt(struct fds *fds, long host, bool cloexec)
{
    struct file *file;
    long error = file_new(host, made_by_guest, NULL, &file);
    return error ? error : fds_add(fds, file, 0, cloexec);
}

long fds_adopt_pair(struct fds *fds, const int host[2], bool cloexec, uint64_t address)
{
    int pair[2];
    for (int i = 0; i < 2; i++) pair[i] = (int)fds_adopt(fds, host[i], cloexec);
    long error = pair[0] < 0 ? pair[0] : pair[1] < 0 ? pair[1] : guest_write(address, pair, sizeof pair);
    for (int i = 0; error && i < 2; i++) fds_close(fds, pair[i]);
    return error;
}

long fds_close(struct fds *fds, int fd)
{
    pthread_mutex_lock(&fds->lock);
    struct fd_slot *slot = open_slot(fds, fd);
    struct file *file = slot ? slot->file : NULL;
    if (slot) slot->file = NULL;
    if (slot && fd < fds->lowest_free) fds->lowest_free = fd;
    pthread_mutex_unlock(&fds->lock);
    return file ? file_put(file) : -EBADF;
}

long fds_cloexec(struct fds *fds, int fd, int set)
{
    pthread_mutex_lock(&fds->lock);
    struct fd_slot *slot = open_slot(fds, fd);
    long was = slot ? slot->cloexec : -EBADF;
    if (slot && set >= 0) slot->cloexec = set;
    pthread_mutex_unlock(&fds->lock);
    return was;
}

int fds_next(struct fds *fds, int fd)
{
    pthread_mutex_lock(&fds->lock);
    while (fd < fds->capacity && !open_slot(fds, fd)) fd++;
    if (fd >= fds->capacity) fd = -1;
    pthread_mutex_unlock(&fds->lock);
    return fd;
}

static bool is_resume_fd(int fd)
{
    for (size_t i = 0; i < current_process()->config->resume_fd_count; i++)
        if (current_process()->config->resume_fds[i] == fd) return true;
    return false;
}

static void inherit(struct fds *fds, int fd)
{
    struct file *file;
    if (is_resume_fd(fd) || fcntl(fd, F_GETFD) != 0) return;
    if (fd > STDERR_FILENO) fcntl(fd, F_SETFD, FD_CLOEXEC);
    if (!file_new(fd, origin_of_inherited(), NULL, &file)) fds_set(fds, file, fd, false);
}

void fds_inherit(struct fds *fds, bool all)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) inherit(fds, fd);
    fds_release_streams(fds);
    DIR *folder = all ? opendir("/proc/self/fd") : NULL;
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO) inherit(fds, fd);
    }
    closedir(folder);
}

void fds_release_streams(struct fds *fds)
{
    bool used[STDERR_FILENO + 1] = { false };
    for (int fd = 0; fd < fds->capacity; fd++) {
        const struct file *file = fds->slots[fd].file;
        if (file && file->host <= STDERR_FILENO) used[file->host] = true;
    }
    for (int host = 0; host <= STDERR_FILENO; host++) {
        int flags = used[host] ? FD_CLOEXEC : fcntl(host, F_GETFD);
        if (flags < 0) open("/dev/null", O_RDWR);
        if (flags == 0) close_host(host);
    }
}

static struct file *copy_of(const struct file *file, bool *failed)
{
    struct file *copy = file ? malloc(sizeof *copy) : NULL;
    if (copy) {
        *copy = (struct file){ .references = 1, .host = file->host, .origin = file->origin };
        if (file->name && !(copy->name = strdup(file->name))) *failed = true;
    }
    if (file && !copy) *failed = true;
    return copy;
}

bool fds_copy(struct fds *from, struct fds *to)
{
    fds_init(to);
    to->limit = from->limit;
    to->slots = calloc(from->capacity + 1, sizeof *to->slots);
    if (!to->slots) return false;
    bool failed = false;
    to->capacity = from->capacity;
    for (int fd = 0; fd < from->capacity; fd++)
        to->slots[fd] = (struct fd_slot){ copy_of(from->slots[fd].file, &failed), from->slots[fd].cloexec };
    to->cwd = copy_of(from->cwd, &failed);
    return !failed;
}

void file_free_copy(struct file *file)
{
    if (file) free(file->name);
    free(file);
}

void fds_free_copy(struct fds *fds)
{
    for (int fd = 0; fd < fds->capacity; fd++) file_free_copy(fds->slots[fd].file);
    file_free_copy(fds->cwd);
    free(fds->slots);
}
