#include "support/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE_SIZE = 512 };
static _Thread_local char message[MESSAGE_SIZE] __attribute__((tls_model("initial-exec")));

const char *rvbox_last_error(void) { return message; }

rvbox_status rvbox_fail(rvbox_status status, const char *format, ...)
{
    int saved = errno;
    char text[MESSAGE_SIZE]; /* an argument may be the previous message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
    errno = saved;
    return status;
}

bool is_strict(void) { return secure_getenv("RVBOX_STRICT_TRANSLATION"); }
