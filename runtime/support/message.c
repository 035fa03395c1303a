#include "support/message.h"

#include "support/text.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

void say(const char *format, ...)
{
    char text[2048], line[sizeof text] = "rvbox: ";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    length += strlen(text_escape(line + length, sizeof line - length, text));
    line[length++] = '\n';
    (void)!write(STDERR_FILENO, line, length);
}

void die_by_signal(int number)
{
    prctl(PR_SET_DUMPABLE, 0); /* unlike RLIMIT_CORE, this also stops a dump into a pipe */
    signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    kill(getpid(), number);
    _exit(128 + number); /* process 1 ignores its own signals */
}

void *must(void *memory)
{
    if (!memory) die("out of memory");
    return memory;
}

struct buffer must_read(const char *path)
{
    struct buffer file;
    if (file_read(path, &file.bytes, &file.size)) die("%s: %s", path, rvbox_last_error());
    return file;
}

char *text_of(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must(length < 0 ? NULL : text);
}

int finish_output(void)
{
    if (fflush(stdout) || ferror(stdout)) die("cannot write to standard output: %m");
    return 0;
}
