/* The thread that keeps deadlines. A call never reads the clock or wakes anyone: the watchdog looks at all
 * runs once a period, and times a call from when it first sees it. It sleeps while nothing has a timeout. */
#pragma once

#include "rvbox.h"

#include <stdatomic.h>

/* Makes the period suit this timeout, until watchdog_forget() is called with the same flag. */
rvbox_status watchdog_watch(atomic_bool *watched, uint64_t timeout_ns);
void watchdog_forget(atomic_bool *watched);

/* In the child of a fork, under the lock. */
void watchdog_lost(void);

/* Starts the thread again if a fork lost it and it is needed. */
rvbox_status watchdog_revive(void);
