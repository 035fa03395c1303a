/* How a failure reaches rvbox_last_error(). */
#pragma once

#include "rvbox.h"

/* Records the cause and returns `status`. Keeps errno, and %m prints it. */
RVBOX_API __attribute__((cold, format(printf, 2, 3))) rvbox_status rvbox_fail(rvbox_status status,
                                                                              const char *format, ...);

static inline rvbox_status fail_out_of_memory(void)
{
    rvbox_fail(RVBOX_ERR_NOMEM, "out of memory");
    return RVBOX_ERR_NOMEM;
}

/* Whether it is an error that a compiler fails on some code, which otherwise costs only speed. Tests say so.
 */
bool is_strict(void);
