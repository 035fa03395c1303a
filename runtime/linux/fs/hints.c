/* Which refused path to blame when a guest fails. Programs look for many files that they can do without, so a
 * path counts only if a grant would have made a difference. */
#include "linux/view.h"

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

void view_note_refusal(struct view *view, const char *path, bool creates, bool read_only)
{
    if (is_routine(path)) return;
    pthread_mutex_lock(&current_space()->lock);
    struct refusal *refusal = &view->refusals[view->refusal_count++ % COUNT_OF(view->refusals)];
    snprintf(refusal->path, sizeof refusal->path, "%s", path);
    refusal->creates = creates;
    refusal->read_only = read_only;
    pthread_mutex_unlock(&current_space()->lock);
}

void view_explain(const struct view *view, rvbox_linux_result *result)
{
    for (unsigned age = 1; age <= COUNT_OF(view->refusals) && age <= view->refusal_count; age++) {
        const struct refusal *refusal =
            &view->refusals[(view->refusal_count - age) % COUNT_OF(view->refusals)];
        if (!refusal->creates && !refusal->read_only && access(refusal->path, F_OK)) continue;
        result->refused_path = refusal->path;
        result->refused_write = refusal->read_only;
        return;
    }
}
