/* Reports how a guest ended. Safe in the child of a vfork. */
#pragma once

#include "linux/rvbox_linux.h"

/* Prints the trap or the timeout, and the option that might have prevented a failure. */
void report_end(const rvbox_linux_result *result);

/* Prints the lines of --stats. */
void report_stats(uint64_t run_ns, uint64_t interpreter_ns);
