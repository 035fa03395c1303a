#include "cache/cache.h"

#include "support/message.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { TOUCH_AFTER_SECONDS = 600 };

static char *named_root(const char *name)
{
    if (!name || !*name || !strcasecmp(name, "none")) return NULL;
    if (*name == '/') return must(strdup(name));
    char *here = getcwd(NULL, 0), *root = here ? text_of("%s/%s", here, name) : NULL;
    free(here);
    return root;
}

static char *root_below(const char *variable, const char *rest)
{
    const char *folder = secure_getenv(variable);
    return folder && *folder == '/' ? text_of("%s/%s", folder, rest) : NULL;
}

static char *xdg_root(void) { return root_below("XDG_CACHE_HOME", "rvbox"); }
static char *home_root(void) { return root_below("HOME", ".cache/rvbox"); }

char *cache_root(const char *option)
{
    const char *name = option ?: secure_getenv("RVBOX_CACHE_DIR");
    return name && *name ? named_root(name) : xdg_root() ?: home_root();
}

struct strings cache_roots(const char *option)
{
    char *roots[] = { named_root(option), named_root(secure_getenv("RVBOX_CACHE_DIR")), xdg_root(),
                      home_root() };
    struct strings found = { 0 };
    for (size_t i = 0; i < sizeof roots / sizeof *roots; i++)
        if (roots[i]) strings_add(&found, roots[i]);
    return found;
}

/* An ACL that lets another user write shows in the group's permission bits. */
int cache_open_trusted(int folder, const char *path, int flags, struct stat *about)
{
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
    if (fd < 0) return -1;
    if (!fstat(fd, about) && !(about->st_mode & (S_IWGRP | S_IWOTH)) &&
        (!about->st_uid || about->st_uid == geteuid()))
        return fd;
    close(fd);
    errno = EPERM;
    return -1;
}

static int open_folder(int parent, const char *path, const char *root)
{
    static _Atomic bool warned;
    struct stat about;
    int fd = cache_open_trusted(parent, path, O_DIRECTORY, &about);
    if (fd >= 0 || errno != EPERM || warned) return fd;
    warned = true;
    say("refusing the cache %s: another user can write to it; own it and `chmod -R go-w` it, or set "
        "RVBOX_CACHE_DIR",
        root);
    errno = EPERM;
    return -1;
}

int cache_open_root(const char *root) { return open_folder(AT_FDCWD, root, root); }

/* Sets the mode whatever the umask, which a guest may have changed. */
static void make_folder(int parent, const char *path, mode_t mode)
{
    if (!mkdirat(parent, path, mode)) fchmodat(parent, path, mode, 0);
}

static void make_folders(const char *root)
{
    char *path = text_of("%s/", root);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        make_folder(AT_FDCWD, path, 0700);
    }
    free(path);
}

int cache_open(const char *root, int compiler_fd, bool create)
{
    uint8_t first_page[4096]; /* holds the linker's build id, a hash of the whole program */
    if (!root || pread(compiler_fd, first_page, sizeof first_page, 0) != sizeof first_page) return -1;
    char name[32];
    snprintf(name, sizeof name, CACHE_FOLDER_PREFIX "%016" PRIx64,
             artifact_checksum(first_page, sizeof first_page));

    if (create) make_folders(root);
    int root_fd = cache_open_root(root);
    if (root_fd < 0) return -1;
    if (create) make_folder(root_fd, name, 0755);
    int fd = open_folder(root_fd, name, root);
    close(root_fd);
    return fd;
}

int cache_open_latest(const char *root)
{
    DIR *folders = root ? fdopendir(cache_open_root(root)) : NULL;
    if (!folders) return -1;
    char name[NAME_MAX + 1] = "";
    time_t latest = 0;
    struct stat about;
    for (const struct dirent *entry; (entry = readdir(folders));) {
        if (strncmp(entry->d_name, CACHE_FOLDER_PREFIX, strlen(CACHE_FOLDER_PREFIX)) != 0 ||
            fstatat(dirfd(folders), entry->d_name, &about, 0) || about.st_mtime < latest)
            continue;
        latest = about.st_mtime;
        snprintf(name, sizeof name, "%s", entry->d_name);
    }
    int fd = open_folder(dirfd(folders), name, root);
    closedir(folders);
    return fd;
}

struct cache_key cache_key(const struct elf_file *guest, const struct unit_settings *settings)
{
    char stem[40];
    struct cache_key key;
    snprintf(stem, sizeof stem, "%016" PRIx64 "-%.12s-%d-%x",
             artifact_checksum(guest->bytes, elf_loaded_size(guest)), settings->cpu->name,
             __builtin_ctzll(settings->memory_size), settings->features);
    snprintf(key.whole.text, sizeof key.whole.text, "%s.whole", stem);
    snprintf(key.hot.text, sizeof key.hot.text, "%s.hot", stem);
    snprintf(key.samples.text, sizeof key.samples.text, "%s.samples", stem);
    return key;
}

static bool entry_matches(const struct artifact *entry, const struct elf_file *guest,
                          const struct unit_settings *settings)
{
    struct artifact_extent elf = artifact_image(entry, 0).elf;
    if (entry->memory_size != settings->memory_size || entry->features != settings->features ||
        strcmp(entry->cpu, settings->cpu->name) != 0 || elf.stored_size != elf_loaded_size(guest) ||
        memcmp(entry->bytes + elf.offset, guest->bytes, elf.stored_size) != 0)
        return false;
    for (uint32_t i = 0; i < entry->image_count; i++) {
        struct artifact_extent unit = artifact_image(entry, i).unit;
        if (unit.stored_size != unit.size || artifact_check_blob(entry, &unit)) return false;
    }
    return true;
}

bool cache_find(int folder, const struct cache_name *name, const struct elf_file *guest,
                const struct unit_settings *settings, struct cache_entry *out)
{
    struct stat about;
    int fd = folder < 0 ? -1 : cache_open_trusted(folder, name->text, O_NOFOLLOW, &about);
    if (fd < 0) return false;
    void *bytes = mmap(NULL, about.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    *out = (struct cache_entry){ .artifact = { .bytes = bytes, .size = about.st_size }, .fd = fd };
    if (bytes == MAP_FAILED || artifact_parse(bytes, about.st_size, &out->artifact) ||
        !entry_matches(&out->artifact, guest, settings)) {
        cache_entry_close(out);
        return false;
    }
    if (time(NULL) - about.st_mtime > TOUCH_AFTER_SECONDS) futimens(fd, NULL);
    return true;
}

void cache_entry_close(struct cache_entry *entry)
{
    if (entry->artifact.bytes != MAP_FAILED) munmap((void *)entry->artifact.bytes, entry->artifact.size);
    close(entry->fd);
}
