/* The library routines that random programs call. Shared with library.S. */
#pragma once

#define LIBRARY_ROUTINES(X) /* name, share of calls, what it takes */                                        \
    X(memcpy, 8, TWO_RANGES)                                                                                 \
    X(memmove, 5, TWO_RANGES)                                                                                \
    X(memcmp, 2, TWO_RANGES)                                                                                 \
    X(strcmp, 5, TWO_RANGES)                                                                                 \
    X(memset, 6, ONE_RANGE)                                                                                  \
    X(memchr, 1, ONE_RANGE)                                                                                  \
    X(strlen, 5, ONE_RANGE)                                                                                  \
    X(__clzdi2, 2, NUMBER)                                                                                   \
    X(__ctzdi2, 2, NUMBER)
