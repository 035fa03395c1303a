/* Which refused path to blame when a guest fails. Programs look for many files that they can do without, so a
 * path counts only if a grant would have made a difference. */
#include "linux/view.h"

#include <stdio.h>

/* The dynamic linker alone may try dozens of folders after the one that mattered. */
enum { KEPT = 64, KEPT_PATH_BYTES = 510 };

static struct refusal {
    char path[KEPT_PATH_BYTES];
    bool creates, read_only;
} refusals[KEPT];
static unsigned refusal_count;

/* The C library tries these for most programs. */
static bool is_routine(const char *path)
{
    static const char *const prefixes[] = {
        "/dev/tty",
        "/etc/group",
        "/etc/ld.so.",
        "/etc/localtime",
        "/etc/nsswitch.conf",
        "/etc/passwd",
        "/proc/",
        "/sys/",
        "/usr/lib/locale/",
        "/usr/share/locale",
        "/usr/share/zoneinfo/",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(path, prefixes[i], strlen(prefixes[i]))) return true;
    return false;
}

void view_note_refusal(const char *path, bool creates, bool read_only)
{
    if (is_routine(path)) return;
    pthread_mutex_lock(&guest.lock);
    struct refusal *refusal = &refusals[refusal_count++ % KEPT];
    snprintf(refusal->path, sizeof refusal->path, "%s", path);
    refusal->creates = creates;
    refusal->read_only = read_only;
    pthread_mutex_unlock(&guest.lock);
}

void view_forget_refusals(void) { refusal_count = 0; }

void view_explain(rvbox_linux_result *result)
{
    for (unsigned age = 1; age <= KEPT && age <= refusal_count; age++) {
        const struct refusal *refusal = &refusals[(refusal_count - age) % KEPT];
        if (!refusal->creates && !refusal->read_only && access(refusal->path, F_OK)) continue;
        result->refused_path = refusal->path;
        result->refused_write = refusal->read_only;
        return;
    }
}
