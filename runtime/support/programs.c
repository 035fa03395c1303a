#include "support/programs.h"

#include "support/message.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

char *program_path(const char *name)
{
    char self[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", self, sizeof self);
    const char *slash = length > 0 ? memrchr(self, '/', length) : NULL;
    return slash ? text_of("%.*s/%s", (int)(slash - self), self, name)
                 : text_of("/proc/self/exe/../%s", name);
}

void program_exec(const char *name, const char *package, char **argv)
{
    argv[0] = program_path(name);
    execv(argv[0], argv);
    if (errno == ENOENT) die("%s is missing; install %s", argv[0], package);
    die("cannot start %s: %m", argv[0]);
}
