/* The cache as a set of files. Only the translators' folders are touched, whatever else the root holds. */
#include "cache/cache.h"
#include "support/message.h"
#include "support/quantity.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_LIMIT (UINT64_C(2) << 30)

struct file_list {
    struct cache_file *files;
    size_t count;
};

static int is_translator_folder(const struct dirent *entry)
{
    size_t prefix = strlen(CACHE_FOLDER_PREFIX);
    return strlen(entry->d_name) == prefix + 16 && !strncmp(entry->d_name, CACHE_FOLDER_PREFIX, prefix) &&
           strspn(entry->d_name + prefix, "0123456789abcdef") == 16;
}

static void add_folder(struct file_list *list, int root_fd, const char *name)
{
    DIR *folder = fdopendir(openat(root_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!folder) return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat about;
        if (fstatat(dirfd(folder), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) || !S_ISREG(about.st_mode))
            continue;
        if (!(list->count & (list->count - 1)))
            list->files = must(reallocarray(list->files, 2 * list->count + 1, sizeof *list->files));
        list->files[list->count++] = (struct cache_file){
            .path = text_of("%s/%s", name, entry->d_name),
            .size = about.st_size,
            .used = about.st_atime > about.st_mtime ? about.st_atime : about.st_mtime,
        };
    }
    closedir(folder);
}

/* Among files of equal age, partitions sort last and so are pruned first: only an entry can be run. */
static int newest_first(const void *left, const void *right)
{
    const struct cache_file *a = left, *b = right;
    if (a->used != b->used) return a->used < b->used ? 1 : -1;
    return !strstr(a->path, ".whole") - !strstr(b->path, ".whole");
}

size_t cache_files(int root_fd, struct cache_file **out)
{
    struct file_list list = { 0 };
    struct dirent **folders = NULL;
    int count = scandirat(root_fd, ".", &folders, is_translator_folder, NULL);
    for (int i = 0; i < count; i++) {
        add_folder(&list, root_fd, folders[i]->d_name);
        free(folders[i]);
    }
    free(folders);
    if (list.count) qsort(list.files, list.count, sizeof *list.files, newest_first);
    *out = list.files;
    return list.count;
}

void cache_files_free(struct cache_file *files, size_t count)
{
    for (size_t i = 0; i < count; i++) free(files[i].path);
    free(files);
}

uint64_t cache_limit(void)
{
    uint64_t limit = DEFAULT_LIMIT;
    const char *text = secure_getenv("RVBOX_CACHE_SIZE");
    if (text && *text && !parse_size(text, &limit))
        die("RVBOX_CACHE_SIZE must be a size, such as 2GiB, not '%s'", text);
    return limit;
}

bool cache_prune(int root_fd, uint64_t limit)
{
    struct cache_file *files;
    size_t count = cache_files(root_fd, &files);
    uint64_t kept = 0;
    int error = 0;
    for (size_t i = 0; i < count; i++) {
        if (limit && kept + files[i].size <= limit) {
            kept += files[i].size;
            continue;
        }
        if (unlinkat(root_fd, files[i].path, 0) && errno != ENOENT) error = errno;
        *strchr(files[i].path, '/') = 0;
        unlinkat(root_fd, files[i].path, AT_REMOVEDIR); /* succeeds after its last file */
    }
    cache_files_free(files, count);
    errno = error;
    return !error;
}
