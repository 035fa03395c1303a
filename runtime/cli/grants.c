#include "cli/grants.h"

#include "cache/cache.h"
#include "support/message.h"
#include "support/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool cut_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), cut = strlen(suffix);
    if (length <= cut || strcasecmp(text + length - cut, suffix) != 0) return false;
    text[length - cut] = 0;
    return true;
}

/* A host folder's name may hold colons: the guest's path starts at the last ":/". The guest's path holds
 * none, or a misspelt ":ro" would become part of it and leave the grant writable. */
static rvbox_linux_grant parse_grant(const char *text)
{
    static const char form[] = "; the form is HOST[:/GUEST][:ro|:rw]";
    char *host = must(strdup(text));
    rvbox_linux_grant grant = { .host = host, .read_only = cut_suffix(host, ":ro") };
    if (!grant.read_only) cut_suffix(host, ":rw");
    char *colon = NULL;
    for (char *at = host; (at = strstr(at, ":/")); at++) colon = at;
    if (colon) {
        *colon = 0;
        grant.guest = colon + 1;
        const char *mode = strchr(grant.guest, ':');
        if (mode) die("--dir %s: unknown mode '%s'%s", text, text + (mode + 1 - host), form);
    }
    struct stat about;
    if (stat(host, &about)) die("--dir %s: %m%s", host, strchr(host, ':') ? form : "");
    if (!S_ISDIR(about.st_mode)) die("--dir %s: not a folder", host);
    return grant;
}

struct grants grants_parse(const struct options *options)
{
    struct grants grants = { .count = options->dirs.count };
    if (!grants.count) return grants;
    grants.items = must(calloc(grants.count, sizeof *grants.items));
    for (size_t i = 0; i < grants.count; i++) grants.items[i] = parse_grant(options->dirs.items[i]);
    return grants;
}

const char *grants_find_program(const struct options *options, const char *path)
{
    if (!options->root || *path != '/') return path;
    int root = open(options->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0) die("--root %s: %m", options->root);
    struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    if (fd < 0 && errno == ENOSYS) die("--root needs openat2, which came with Linux 5.6");
    if (fd < 0) die("%s in %s: %m", path, options->root);
    const char *found = realpath(text_of("/proc/self/fd/%d", fd), NULL);
    if (!found) die("--root needs /proc to be mounted");
    close(fd);
    close(root);
    return found;
}

const char **grants_protected(const struct options *options)
{
    struct strings paths = cache_roots(options->cache);
    strings_add(&paths, program_path("rvbox"));
    strings_add(&paths, program_path("rvbox-riscv64"));
    strings_add(&paths, program_path(COMPILER_NAME));
    return paths.items;
}
