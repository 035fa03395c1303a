#include "support/output.h"

#include "support/memory_file.h"
#include "support/message.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool replace_file(int folder, const char *path, const void *bytes, size_t size, mode_t mode)
{
    const char *slash = strrchr(path, '/');
    char *temporary = text_of("%.*s.rvbox-%08" PRIx32 "%08" PRIx32, slash ? (int)(slash + 1 - path) : 0, path,
                              arc4random(), arc4random());
    sigset_t all, before; /* so that an interrupt leaves no temporary file */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int fd = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    bool written = fd >= 0 && write_all(fd, bytes, size);
    bool done = fd >= 0 && !close(fd) && written && !renameat(folder, temporary, folder, path);
    int error = errno;
    if (fd >= 0 && !done) unlinkat(folder, temporary, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(temporary);
    errno = error;
    return done;
}

void output_check(const char *path, const char *input)
{
    struct stat about, about_input;
    if (!strcmp(path, "-")) return;
    if (!stat(path, &about)) {
        if (S_ISDIR(about.st_mode)) die("cannot write %s: it is a folder", path);
        if (!S_ISREG(about.st_mode)) return;
        if (!stat(input, &about_input) && about.st_dev == about_input.st_dev &&
            about.st_ino == about_input.st_ino)
            die("cannot write %s: it is the input %s", path, input);
    }
    char *copy = realpath(path, NULL);
    if (!copy) copy = must(strdup(path));
    if (!*path || access(dirname(copy), W_OK)) die("cannot write '%s': %m", path);
    free(copy);
}

void output_write(const char *path, const void *bytes, size_t size)
{
    struct stat about;
    bool done, is_stdout = !strcmp(path, "-") || !strcmp(path, "/dev/stdout");
    if (is_stdout || (!stat(path, &about) && !S_ISREG(about.st_mode))) {
        int fd = is_stdout ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_CLOEXEC);
        done = fd >= 0 && write_all(fd, bytes, size) && !close(fd);
    } else {
        char *real = realpath(path, NULL);
        done = replace_file(AT_FDCWD, real ? real : path, bytes, size, 0666);
        free(real);
    }
    if (!done) die("cannot write %s: %m", path);
}
