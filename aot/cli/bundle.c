#include "aot/cli/bundle.h"

#include "core/artifact.h"
#include "linux/rvbox_linux.h"
#include "support/file.h"
#include "support/message.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_STEPS = 512 }; /* of one path, so that a loop of links ends */

static const char system_folders[] =
    "/lib/riscv64-linux-gnu:/usr/lib/riscv64-linux-gnu:/lib64/lp64d:/usr/lib64/lp64d:"
    "/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib/riscv64-linux-gnu:/usr/local/lib";

struct search {
    struct bundle bundle;
    const char *sysroot;
    struct strings library_dirs;
    uint32_t given_count; /* the program and the files of --bundle, which come first */
    bool skipped_own;     /* the current lookup found a file under $ORIGIN that it may not take */
};

/* The host's path for `path` in the sysroot, where absolute links and ".." stay inside. */
static char *resolve_in_sysroot(const char *sysroot, const char *path)
{
    char *done = text_of("%s", sysroot), *rest = text_of("%s", path), *next = rest;
    size_t root = strlen(sysroot);
    for (int steps = 0; next;) {
        char *part = strsep(&next, "/"), target[PATH_MAX] = "";
        if (!strcmp(part, "..") && done[root]) *strrchr(done, '/') = 0;
        if (!*part || !strcmp(part, ".") || !strcmp(part, "..")) continue;
        char *longer = text_of("%s/%s", done, part);
        if (steps++ < MAX_STEPS && readlink(longer, target, sizeof target - 1) > 0) {
            if (*target == '/') done[root] = 0;
            next = text_of("%s/%s", target, next ? next : "");
            free(rest);
            free(longer);
            rest = next;
        } else {
            free(done);
            done = longer;
        }
    }
    free(rest);
    return done;
}

/* The index of a library, or 0. */
static uint32_t index_of(const struct bundle *bundle, const char *name)
{
    for (uint32_t i = 1; i < bundle->count; i++)
        if (!strcmp(bundle->files[i].name, name)) return i;
    return 0;
}

/* Adds the library at `path`, and takes ownership of that string. Like the dynamic linker, passes over a file
 * for another machine. */
static bool try_file(struct search *search, const char *name, char *path)
{
    struct stat about;
    uint8_t *bytes = NULL;
    struct elf_file guest = { .path = path };
    bool found = !stat(path, &about) && S_ISREG(about.st_mode) && !file_read(path, &bytes, &guest.size);
    guest.bytes = bytes;
    found = found && !elf_open(&guest) && guest.elf.is_dyn;
    struct bundle *bundle = &search->bundle;
    uint32_t earlier = index_of(bundle, name);
    const struct elf_file *other = &bundle->files[earlier].guest;
    if (found && earlier && (other->size != guest.size || memcmp(other->bytes, bytes, guest.size) != 0))
        die("%s and %s are different libraries with one name, which an artifact cannot tell apart; rename "
            "one",
            other->path, path);
    if (!found || earlier) {
        free(bytes);
        free(path);
        return found;
    }
    if (bundle->count == ARTIFACT_MAX_IMAGES) die("more than %d libraries", ARTIFACT_MAX_IMAGES - 1);
    bundle->files[bundle->count++] = (struct bundle_file){ text_of("%s", name), guest };
    return true;
}

static bool lies_in(const char *real_path, const char *folder)
{
    char real[PATH_MAX];
    if (!realpath(folder, real)) return false;
    size_t length = real[1] ? strlen(real) : 0;
    return !strncmp(real_path, real, length) && real_path[length] == '/';
}

/* Whether the path lies in the sysroot or a --library-dir, once its links and ".." are resolved. */
static bool is_permitted(const struct search *search, const char *path)
{
    char *real = realpath(path, NULL);
    bool permitted = real && lies_in(real, search->sysroot);
    for (size_t i = 0; real && i < search->library_dirs.count; i++)
        permitted |= lies_in(real, search->library_dirs.items[i]);
    free(real);
    return permitted;
}

/* Like try_file(), for a path that comes in part from an untrusted ELF file. */
static bool try_permitted(struct search *search, const char *name, char *path)
{
    if (is_permitted(search, path)) return try_file(search, name, path);
    free(path);
    return false;
}

static bool try_library_dirs(struct search *search, const char *name)
{
    for (size_t i = 0; i < search->library_dirs.count; i++)
        if (try_permitted(search, name, text_of("%s/%s", search->library_dirs.items[i], name))) return true;
    return false;
}

/* The folder that holds the file, followed by `rest`. */
static char *beside(const struct elf_file *guest, const char *rest)
{
    char *real = realpath(guest->path, NULL);
    if (real) *strrchr(real, '/') = 0;
    char *path = text_of("%s%s", real ?: ".", rest);
    free(real);
    return path;
}

static bool try_path(struct search *search, const char *name, const char *path, const struct elf_file *owner)
{
    static const char *const origins[] = { "$ORIGIN", "${ORIGIN}" };
    for (size_t i = 0; owner && i < sizeof origins / sizeof *origins; i++) {
        if (strncmp(path, origins[i], strlen(origins[i])) != 0) continue;
        char *own = beside(owner, path + strlen(origins[i]));
        search->skipped_own |= !access(own, F_OK) && !is_permitted(search, own);
        return try_permitted(search, name, own);
    }
    return (*path == '/' && try_permitted(search, name, resolve_in_sysroot(search->sysroot, path))) ||
           (owner && try_permitted(search, name, text_of("%s", path)));
}

/* `folders` is a list with colons. If it comes from an ELF file, `owner`, its folders are tried on the host
 * as well as in the sysroot. */
static bool try_folders(struct search *search, const char *name, const char *folders,
                        const struct elf_file *owner)
{
    bool found = false;
    for (size_t length; !found && *(folders += strspn(folders, ":")); folders += length) {
        length = strcspn(folders, ":");
        char *path = text_of("%.*s/%s", (int)length, folders, name);
        found = try_path(search, name, path, owner);
        free(path);
    }
    return found;
}

static bool try_run_paths(struct search *search, const char *name, const struct elf_file *owner, int64_t tag)
{
    struct strings paths = guest_dynamic_strings(owner, tag);
    bool found = paths.count && try_folders(search, name, paths.items[0], owner);
    free(paths.items);
    return found;
}

static bool try_library(struct search *search, const char *wanted, const struct elf_file *user)
{
    const struct elf_file *program = &search->bundle.files[0].guest;
    const char *name = basename(wanted);
    uint32_t earlier = index_of(&search->bundle, name);
    if (earlier && (name == wanted || earlier < search->given_count)) return true;
    if (name != wanted) return try_path(search, name, wanted, user) || earlier;
    search->skipped_own = false;
    if (try_run_paths(search, name, user, DT_RUNPATH) || try_run_paths(search, name, user, DT_RPATH) ||
        try_run_paths(search, name, program, DT_RPATH) || try_library_dirs(search, name))
        return true;
    bool found = try_folders(search, name, system_folders, NULL);
    if (found && search->skipped_own)
        die("%s has its own %s, which the sysroot's would replace; name its folder with --library-dir",
            user->path, name);
    return found;
}

static void add_library(struct search *search, const char *wanted, const struct elf_file *user)
{
    if (try_library(search, wanted, user)) return;
    die("%s needs %s, which is not in the sysroot %s; name its folder with --library-dir, the file with "
        "--bundle, or another root with --sysroot",
        user->path, wanted, search->sysroot);
}

/* glibc opens libgcc_s with dlopen() when one of these functions is first called. A file that imports one
 * holds its name. */
static bool makes_libc_unwind(const struct bundle_file *file)
{
    static const char *const functions[] = { "backtrace", "pthread_cancel", "pthread_exit", "thrd_exit" };
    if (!strcmp(file->name, "libc.so.6")) return false;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (memmem(file->guest.bytes, elf_loaded_size(&file->guest), functions[i], strlen(functions[i]) + 1))
            return true;
    return false;
}

struct bundle bundle_collect(const char *path, const struct options *options)
{
    struct search search = { .bundle = { must(calloc(ARTIFACT_MAX_IMAGES, sizeof(struct bundle_file))), 1 },
                             .sysroot = options->sysroot ? options->sysroot : RVBOX_LINUX_DEFAULT_SYSROOT,
                             .library_dirs = options->library_dirs };
    struct bundle *bundle = &search.bundle;
    bundle->files[0] = (struct bundle_file){ text_of("%s", ""), guest_read(text_of("%s", path)) };
    const struct elf_file *program = &bundle->files[0].guest;
    guest_check(program, options);
    if (options->sysroot && access(options->sysroot, X_OK)) die("--sysroot %s: %m", options->sysroot);
    for (size_t i = 0; i < search.library_dirs.count; i++) {
        int folder = open(search.library_dirs.items[i], O_PATH | O_DIRECTORY);
        if (folder < 0) die("--library-dir %s: %m", search.library_dirs.items[i]);
        close(folder);
    }

    /* A file that the user names comes first, and so stands in for a library of its name. */
    for (size_t i = 0; i < options->bundle.count; i++) {
        const char *wanted = options->bundle.items[i];
        if (!try_file(&search, basename(wanted), text_of("%s", wanted)))
            add_library(&search, wanted, program);
    }
    search.given_count = bundle->count;
    const char *interpreter = elf_interpreter(program);
    if (options->no_bundle || !interpreter) return *bundle;
    add_library(&search, interpreter, program);
    for (uint32_t i = 0; i < bundle->count; i++) {
        struct strings needed = guest_dynamic_strings(&bundle->files[i].guest, DT_NEEDED);
        for (size_t k = 0; k < needed.count; k++)
            add_library(&search, needed.items[k], &bundle->files[i].guest);
        free(needed.items);
        if (makes_libc_unwind(&bundle->files[i])) try_library(&search, "libgcc_s.so.1", program);
    }
    return *bundle;
}

void bundle_free(struct bundle *bundle)
{
    for (uint32_t i = 0; i < bundle->count; i++) {
        free((void *)bundle->files[i].name);
        free((void *)bundle->files[i].guest.path);
        free((void *)bundle->files[i].guest.bytes);
    }
    free(bundle->files);
}
