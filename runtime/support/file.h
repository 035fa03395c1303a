/* Whole files in memory. */
#pragma once

#include "rvbox.h"

#define FILE_MAX_SIZE (UINT64_C(1) << 32)

/* The size of a transparent huge page on a host with 4 KiB pages. */
enum { HUGE_PAGE_SIZE = 2 << 20 };

struct buffer {
    uint8_t *bytes; /* from malloc */
    size_t size;
};

/* Reads a file or a pipe into memory from malloc, where no other process can change it. The message of a
 * failure does not name the file. Errors: RVBOX_ERR_SYSTEM, RVBOX_ERR_NOMEM, RVBOX_ERR_LIMIT. */
rvbox_status file_read(const char *path, uint8_t **bytes, size_t *size);

/* Whether RLIMIT_FSIZE allows a file of that size. It binds a memfd too, and exceeding it raises SIGXFSZ. */
bool file_size_is_allowed(uint64_t size);

#define ARTIFACT_MAGIC "\x7fRVBOX\r\n"
bool file_is_artifact(const void *bytes, size_t size);
