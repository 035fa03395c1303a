/* librvbox-testing: checks that a host keeps its side of the bargain. It is for test builds, never for
 * production.
 *
 * The corruption interface does what a hostile plugin could: it changes any writable byte of guest memory, at
 * any time, from any thread. The crash filter then tells a fault that stayed inside the sandbox from an
 * escape. */
#ifndef RVBOX_TESTING_H
#define RVBOX_TESTING_H

#include "rvbox.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rvbox_scribbler rvbox_scribbler;

/* Writes 64 bits, even during a call on another thread. False if the guest could not write there either. */
RVBOX_API bool rvbox_corrupt(const rvbox_instance *instance, uint64_t address, uint64_t bits);

/* Starts a thread that keeps writing seeded values, of the kinds that break careless hosts, over the start of
 * the instance's data and the top of its stack. Stop it before the instance is freed.
 * Errors: RVBOX_ERR_NOMEM, RVBOX_ERR_SYSTEM. */
RVBOX_API rvbox_status rvbox_scribbler_start(const rvbox_instance *instance, uint64_t seed,
                                             rvbox_scribbler **out);

/* Returns how many values it wrote. */
RVBOX_API uint64_t rvbox_scribbler_stop(rvbox_scribbler *scribbler);

enum { RVBOX_EXIT_CONTAINED = 70, RVBOX_EXIT_ESCAPED = 71 };

/* Takes over the signals of a crash. A guest's own faults stay traps. Any other crash prints a verdict and
 * ends the process: with RVBOX_EXIT_CONTAINED for a fault inside the reservation of an instance that was
 * given here, or a failed RVBOX_CHECK, and with RVBOX_EXIT_ESCAPED for all else. Call it for each instance,
 * up to 64. Errors: RVBOX_ERR_LIMIT. */
RVBOX_API rvbox_status rvbox_crash_filter_watch(const rvbox_instance *instance);
RVBOX_API void rvbox_crash_filter_forget(const rvbox_instance *instance);

#ifdef __cplusplus
}
#endif
#endif
