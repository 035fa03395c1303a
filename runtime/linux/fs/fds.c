#include "linux/fds.h"

#include "linux/family.h"

#include <dirent.h>
#include <stdarg.h>

enum { MAX_DESCRIPTORS = 1 << 20 };

const struct file_origin made_by_guest = { .mount = NO_MOUNT, .bundled = RVBOX_LINUX_NOT_BUNDLED };

struct file_origin origin_of_inherited(void)
{
    struct file_origin origin = made_by_guest;
    origin.read_only = !policy_allows(RIGHT_PRIVILEGES);
    return origin;
}

/* Reads and writes fail on it, and it needs no /dev. */
static int open_placeholder(void) { return open("/", O_PATH); }

/* The host's descriptors 0 to 2 stay occupied, so that no other file gets one and receives rvbox's messages.
 */
static long close_host(int host)
{
    if (host > STDERR_FILENO) return host_result(close(host));
    /* Closing a duplicate flushes the file too, and unlike dup2() it reports a failure. */
    int twin = fcntl(host, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    long result = twin < 0 ? 0 : host_result(close(twin));
    if (host == STDERR_FILENO && process_keeps_stderr(current_process())) return result;
    int placeholder = open_placeholder();
    if (placeholder == host) return result;
    dup2(placeholder, host);
    close(placeholder);
    return result;
}

/* A file and its name are one block, which free() releases. */
static struct file *allocate(int host, struct file_origin origin, const char *name)
{
    size_t name_size = name ? strlen(name) + 1 : 0;
    struct file *file = malloc(sizeof *file + name_size);
    if (file)
        *file = (struct file){ 1, host, origin, .name = name ? memcpy(file + 1, name, name_size) : NULL };
    return file;
}

/* Whether it is a process's `mem` or `pagemap`, by whatever path: only their offsets use all 64 bits. */
static bool is_host_memory(int fd) { return lseek(fd, INT64_MIN, SEEK_SET) == INT64_MIN; }

long file_new(long host, struct file_origin origin, const char *name, struct file **out)
{
    if (host < 0) return host;
    bool is_refused = policy_allows(RIGHT_FILES) && is_host_memory((int)host);
    struct file *file = is_refused ? NULL : allocate((int)host, origin, name);
    if (!file) {
        close_host((int)host);
        return is_refused ? -EACCES : -ENOMEM;
    }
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
    free(file);
    return result;
}

struct file_path file_path(int host)
{
    struct file_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", host);
    return path;
}

struct proc_path proc_path(const char *format, ...)
{
    struct proc_path path = { current_process()->proc, "/proc/" };
    size_t used = path.dir == AT_FDCWD ? strlen(path.text) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text + used, sizeof path.text - used, format, arguments);
    va_end(arguments);
    return path;
}

FILE *proc_open(struct proc_path path)
{
    int fd = openat(path.dir, path.text, O_RDONLY | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file && fd >= 0) close(fd);
    return file;
}

long host_path_of(int fd, char *out)
{
    struct proc_path link = proc_path("self/fd/%d", fd);
    long length = host_result(readlinkat(link.dir, link.text, out, PATH_MAX - 1));
    if (length >= 0) out[length] = 0;
    return length;
}

bool fds_allow(int fd)
{
    return fd >= 0 && fd < MAX_DESCRIPTORS && (rlim_t)fd < family_limits(current_process())->files.rlim_cur;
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
    if (fds_allow(fd)) return store(fds, file, fd, cloexec);
    pthread_mutex_unlock(&fds->lock);
    file_put(file);
    return -EMFILE;
}

long fds_set(struct fds *fds, struct file *file, int fd, bool cloexec)
{
    pthread_mutex_lock(&fds->lock);
    return store(fds, file, fd, cloexec);
}

long fds_adopt(struct fds *fds, long host, bool cloexec)
{
    struct file *file;
    return file_new(host, made_by_guest, NULL, &file) ?: fds_add(fds, file, 0, cloexec);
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

static void inherit(struct fds *fds, int fd)
{
    struct file *file;
    if ((fd && fd == current_process()->config->resume_fd) || fcntl(fd, F_GETFD) != 0) return;
    if (fd > STDERR_FILENO) fcntl(fd, F_SETFD, FD_CLOEXEC);
    if (!file_new(fd, origin_of_inherited(), NULL, &file)) fds_set(fds, file, fd, false);
}

void fds_inherit(struct fds *fds, bool all)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) inherit(fds, fd);
    fds_release_streams(fds);
    if (!all) return;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder) {
        for (int fd = STDERR_FILENO + 1; fd < FD_SETSIZE; fd++) inherit(fds, fd);
        return;
    }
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
        if (flags < 0) open_placeholder();
        if (flags == 0) close_host(host);
    }
}

static struct file *copy_of(const struct file *file, bool *failed)
{
    struct file *copy = file ? allocate(file->host, file->origin, file->name) : NULL;
    if (file && !copy) *failed = true;
    return copy;
}

bool fds_copy(struct fds *from, struct fds *to)
{
    *to = (struct fds){ .lock = PTHREAD_MUTEX_INITIALIZER };
    to->slots = calloc(from->capacity + 1, sizeof *to->slots);
    if (!to->slots) return false;
    bool failed = false;
    to->capacity = from->capacity;
    for (int fd = 0; fd < from->capacity; fd++)
        to->slots[fd] = (struct fd_slot){ copy_of(from->slots[fd].file, &failed), from->slots[fd].cloexec };
    to->cwd = copy_of(from->cwd, &failed);
    return !failed;
}

void fds_free_copy(struct fds *fds)
{
    for (int fd = 0; fd < fds->capacity; fd++) free(fds->slots[fd].file);
    free(fds->cwd);
    free(fds->slots);
}
