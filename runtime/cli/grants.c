#include "cli/grants.h"

#include "cli/cache.h"
#include "cli/message.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cut_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), cut = strlen(suffix);
    if (length <= cut || strcmp(text + length - cut, suffix) != 0) return false;
    text[length - cut] = 0;
    return true;
}

/* A host folder's name may hold colons: the guest's path starts at the last ":/". */
static rvbox_linux_grant parse_grant(const char *text)
{
    char *host = must(strdup(text));
    rvbox_linux_grant grant = { .host = host, .read_only = cut_suffix(host, ":ro") };
    if (!grant.read_only) cut_suffix(host, ":rw");
    char *colon = NULL;
    for (char *at = host; (at = strstr(at, ":/")); at++) colon = at;
    if (colon) {
        *colon = 0;
        grant.guest = colon + 1;
    }
    struct stat about;
    if (stat(host, &about))
        die("--dir %s: %m%s", host, strchr(host, ':') ? "; the form is HOST[:/GUEST][:ro]" : "");
    if (!S_ISDIR(about.st_mode)) die("--dir %s: not a folder", host);
    return grant;
}

/* Whether `path` is `folder` or lies below it. Links and bind mounts do not deceive it. */
static bool is_within(const char *path, const char *folder)
{
    char real[PATH_MAX];
    struct stat wanted, about;
    if (stat(folder, &wanted) || !realpath(path, real)) return false;
    for (;; *strrchr(real, '/') = 0) {
        if (!stat(*real ? real : "/", &about) && about.st_dev == wanted.st_dev &&
            about.st_ino == wanted.st_ino)
            return true;
        if (!*real) return false;
    }
}

/* Each step of the path counts, since the guest could replace a link or make a folder that is missing. */
static bool can_write(const rvbox_linux_grant *grant, const char *path)
{
    if (grant->read_only) return false;
    char *step = must(strdup(path));
    bool can = is_within(grant->host, path) || is_within("/", grant->host);
    for (; !can && *step; *strrchr(step, '/') = 0) can = is_within(step, grant->host);
    free(step);
    return can;
}

bool grants_can_write(const struct grants *grants, const char *path)
{
    for (size_t i = 0; i < grants->count; i++)
        if (can_write(&grants->items[i], path)) return true;
    return false;
}

struct grants grants_parse(const struct options *options)
{
    struct grants grants = { .count = options->dirs.count };
    if (!grants.count) return grants;
    grants.items = must(calloc(grants.count, sizeof *grants.items));
    char *cache = options->host ? NULL : cache_root(options->cache);
    for (size_t i = 0; i < grants.count; i++) {
        grants.items[i] = parse_grant(options->dirs.items[i]);
        if (cache && can_write(&grants.items[i], cache))
            die("--dir %s would let the guest write native code into the cache %s; add :ro, grant another "
                "folder, or move the cache with --cache DIR",
                grants.items[i].host, cache);
    }
    free(cache);
    return grants;
}

static void set_variable(struct words *environment, const char *setting)
{
    size_t length = strcspn(setting, "=");
    if (!length) die("--env '%s' names no variable", setting);
    if (!setting[length]) {
        const char *value = getenv(setting);
        if (!value) return;
        setting = text_of("%s=%s", setting, value);
    }
    for (size_t i = 0; i < environment->count; i++) {
        if (strncmp(environment->items[i], setting, length + 1) != 0) continue;
        environment->items[i] = setting;
        return;
    }
    words_add(environment, setting);
}

const char **grants_environment(const struct options *options)
{
    static const char *empty[1];
    struct words environment = { 0 };
    for (char **setting = environ; options->host && *setting; setting++) words_add(&environment, *setting);
    for (size_t i = 0; i < options->env.count; i++) set_variable(&environment, options->env.items[i]);
    return environment.count ? environment.items : empty;
}
