/* Clocks and sleeping. The CPU-time clocks give the time since boot, as the monotonic ones do. */
#include "bootstrap/stub/stub.h"

enum { CLOCK_REALTIME_COARSE = 5, CLOCK_BOOTTIME = 7, TIMER_ABSTIME = 1 };
enum { NS_PER_US = 1000, NS_PER_SECOND = 1000000000 };

struct timespec {
    int64_t seconds, ns;
};

/* What a clock read at boot. */
static uint64_t origin(long clock)
{
    return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ? block->host.boot_time_ns : 0;
}

static uint64_t subtract(uint64_t from, uint64_t amount) { return from > amount ? from - amount : 0; }

long read_deadline(word timespec, long clock, uint64_t *out)
{
    struct timespec time;
    *out = WIRE_FOREVER;
    if (!timespec) return 0;
    if (copy_from_program(&time, timespec, sizeof time)) return -EFAULT;
    if (time.seconds < 0 || time.ns < 0 || time.ns >= NS_PER_SECOND) return -EINVAL;
    if (time.seconds >= INT64_MAX / NS_PER_SECOND) return 0;
    uint64_t ns = time.seconds * NS_PER_SECOND + time.ns;
    *out = clock == RELATIVE ? time_now() + ns : subtract(ns, origin(clock));
    return 0;
}

uint64_t time_left(uint64_t deadline)
{
    return deadline == WIRE_FOREVER ? deadline : subtract(deadline, time_now());
}

long write_timespec(word timespec, uint64_t ns)
{
    struct timespec time = { ns / NS_PER_SECOND, ns % NS_PER_SECOND };
    return copy_to_program(timespec, &time, sizeof time);
}

bool stub_sleep(uint64_t deadline)
{
    uint64_t left = time_left(deadline);
    if (!left) return false;
    uint64_t us = left / NS_PER_US + 1;
    stub_unlock();
    thread_sleep(left == WIRE_FOREVER ? TIMEOUT_NEVER : us < INT32_MAX ? (word)us : INT32_MAX);
    stub_lock();
    return true;
}

long linux_clock_gettime(word clock, word buffer)
{
    return clock > CLOCK_BOOTTIME ? -EINVAL : write_timespec(buffer, time_now() + origin(clock));
}

long linux_clock_nanosleep(word clock, word flags, word timespec)
{
    uint64_t deadline;
    if (clock > CLOCK_BOOTTIME) return -EINVAL;
    long error = timespec ? read_deadline(timespec, flags & TIMER_ABSTIME ? (long)clock : RELATIVE, &deadline)
                          : -EFAULT;
    while (!error && stub_sleep(deadline)) continue;
    return error;
}
