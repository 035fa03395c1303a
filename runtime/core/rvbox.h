/* librvbox: runs RV64 guests, confined, inside a host process. */
#ifndef RVBOX_H
#define RVBOX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RVBOX_API __attribute__((visibility("default")))

/* Fallible functions return a status and fill their outputs only on success. */
typedef enum {
    RVBOX_OK = 0,
    RVBOX_ERR_ARGUMENT, /* a value that the function does not accept */
    RVBOX_ERR_NOMEM,    /* the host has no memory, address space or mappings left */
    RVBOX_ERR_LIMIT,    /* a budget of the sandbox is used up */
    RVBOX_ERR_RANGE,    /* a guest range that is not mapped, not accessible or past the end */
    RVBOX_ERR_EXISTS,   /* a guest range that is taken */
    RVBOX_ERR_FORMAT,   /* a damaged or foreign file */
    RVBOX_ERR_CPU,      /* native code that this CPU cannot run */
    RVBOX_ERR_SYSTEM,   /* a host system call failed; errno says why */
} rvbox_status;

/* One line that names the cause of this thread's last failure. Valid until its next one. */
RVBOX_API const char *rvbox_last_error(void);

#ifdef __cplusplus
}
#endif
#endif
