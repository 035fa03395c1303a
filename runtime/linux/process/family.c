#include "linux/family.h"

#include "linux/signals.h"
#include "linux/view.h"
#include "support/file.h"

#include <sys/mman.h>

/* A member is its pid with its start time, since a pid alone may come to name a stranger. While a fork is
 * under way, its place holds the same for the forking thread, with RESERVED. */
enum { PID_BITS = 22 };
#define RESERVED (UINT64_C(1) << 63)

enum { PROGRAM_WITHOUT_FILE = -1, HOST_PROGRAM = -2 };

enum notice { NOTICE_NEEDLESS, NOTICE_WANTED, NOTICE_GIVEN };

struct record {
    _Atomic uint64_t members[FAMILY_MAX_PROCESSES];
    atomic_int extra_threads[FAMILY_MAX_PROCESSES];
    atomic_int programs[FAMILY_MAX_PROCESSES];
    atomic_int notices[FAMILY_MAX_PROCESSES];
    struct limits limits[FAMILY_MAX_PROCESSES];
};

/* The first fork or thread makes the record, under the address space's lock. */
static struct record *_Atomic record;
static int record_fd = -1;

static pid_t pid_of(uint64_t member) { return (pid_t)(member & ((1U << PID_BITS) - 1)); }

/* 0 if there is no such process or thread. */
static uint64_t identify(pid_t pid)
{
    enum { NAME_FIELD = 2, START_TIME_FIELD = 22 };
    char text[1024];
    struct proc_path path = proc_path("%d/task/%d/stat", pid, pid);
    int fd = openat(path.dir, path.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return 0;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[length > 0 ? length : 0] = 0;
    const char *field = strrchr(text, ')');
    for (int i = NAME_FIELD; field && i < START_TIME_FIELD; i++) field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) << PID_BITS | (uint64_t)pid : 0;
}

static bool is_member(uint64_t member)
{
    return member && !(member & RESERVED) && identify(pid_of(member)) == member;
}

/* A child counts until it has been waited for. */
static bool is_gone(uint64_t member) { return !member || (kill(pid_of(member), 0) && errno == ESRCH); }

static int own_program(void)
{
    const struct file *program = current_process()->view->executable;
    return program ? program->host : PROGRAM_WITHOUT_FILE;
}

static bool map_record(int fd)
{
    struct record *mapped = mmap(NULL, sizeof *mapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED) return false;
    record_fd = fd;
    record = mapped;
    return true;
}

static bool make_record(void)
{
    int fd = memfd_create("rvbox-family", MFD_CLOEXEC);
    if (fd < 0) return false;
    if (!file_size_is_allowed(sizeof *record) || ftruncate(fd, sizeof *record) || !map_record(fd)) {
        close(fd);
        return false;
    }
    record->members[0] = identify(getpid()) | (uint64_t)getpid();
    record->limits[0] = current_process()->own_limits;
    current_process()->place = 0;
    family_note_program(false);
    family_ask_for_notice(current_process());
    return true;
}

bool family_have_record(void)
{
    pthread_mutex_lock(&current_space()->lock);
    bool have = record || make_record();
    pthread_mutex_unlock(&current_space()->lock);
    return have;
}

bool family_is_caller(pid_t pid) { return !pid || !tgkill(getpid(), pid, 0); }

static int place_of(pid_t pid)
{
    for (int i = 0; record && i < FAMILY_MAX_PROCESSES; i++) {
        uint64_t member = record->members[i];
        if (pid_of(member) == pid && is_member(member)) return i;
    }
    return NO_PLACE;
}

bool family_may_see(pid_t pid)
{
    return policy_allows(RIGHT_PROCESSES) || pid < 0 || family_is_caller(pid) || place_of(pid) != NO_PLACE;
}

struct limits *family_limits(struct process *process)
{
    return process->place == NO_PLACE ? &process->own_limits : &record->limits[process->place];
}

struct limits *family_limits_of(pid_t pid)
{
    if (family_is_caller(pid)) return family_limits(current_process());
    int place = place_of(pid);
    return place == NO_PLACE || record->programs[place] == HOST_PROGRAM ? NULL : &record->limits[place];
}

/* Whether kill(pid) would reach another member. */
static bool is_target(uint64_t member, pid_t pid)
{
    pid_t other = pid_of(member);
    if (other == getpid() || pid == INT_MIN || (pid > 0 && pid != other) || !is_member(member)) return false;
    return pid > 0 || pid == -1 || getpgid(other) == (pid ? -pid : getpgrp());
}

long family_kill(pid_t pid, int signal)
{
    if (pid > 0) return family_may_see(pid) ? host_result(kill(pid, signal)) : -ESRCH;
    if (pid == INT_MIN) return -ESRCH;

    /* A group may hold strangers, so its members get the signal one by one, and the caller last. */
    pid_t self = getpid(), group = pid ? -pid : getpgrp();
    long result = -ESRCH;
    for (int i = 0; record && i < FAMILY_MAX_PROCESSES; i++) {
        uint64_t member = record->members[i];
        if (!is_target(member, pid)) continue;
        long sent = host_result(kill(pid_of(member), signal));
        if (result) result = sent;
    }
    return pid != -1 && getpgrp() == group ? host_result(kill(self, signal)) : result;
}

bool family_reserve(struct family_place *place)
{
    *place =
        (struct family_place){ NO_PLACE, RESERVED | (uint64_t)gettid(), *family_limits(current_process()) };
    if (!family_have_record()) return policy_allows(RIGHT_PRIVILEGES);
    for (int i = 0; i < FAMILY_MAX_PROCESSES; i++) {
        uint64_t member = record->members[i];
        if (!is_gone(member) || !atomic_compare_exchange_strong(&record->members[i], &member, place->token))
            continue;
        record->extra_threads[i] = 0;
        record->notices[i] = NOTICE_NEEDLESS;
        record->limits[i] = place->limits;
        record->programs[i] = own_program();
        place->index = i;
        return true;
    }
    return policy_allows(RIGHT_PRIVILEGES);
}

void family_record(struct family_place place, pid_t child)
{
    if (place.index == NO_PLACE || record->members[place.index] != place.token) return;
    /* Without a start time the child cannot be signalled, but it still counts. */
    uint64_t member = child < 0 ? 0 : identify(child) | (uint64_t)child, token = place.token;
    atomic_compare_exchange_strong(&record->members[place.index], &token, member);
}

void family_note_program(bool is_hosts)
{
    int place = current_process()->place;
    if (place != NO_PLACE) record->programs[place] = is_hosts ? HOST_PROGRAM : own_program();
}

int family_program_of(pid_t pid)
{
    int place = place_of(pid);
    return place == NO_PLACE ? PROGRAM_WITHOUT_FILE : record->programs[place];
}

void family_ask_for_notice(const struct process *process)
{
    if (process->place != NO_PLACE && process->space->shares_memory && !process->is_vfork_child)
        atomic_compare_exchange_strong(&record->notices[process->place], &(int){ NOTICE_NEEDLESS },
                                       NOTICE_WANTED);
}

void family_give_notice(pid_t pid)
{
    /* A member that is stuck in the host's kernel is not waited for. */
    enum { PAUSE_MICROSECONDS = 100 };
    uint64_t limit = clock_now_ns(CLOCK_MONOTONIC) + NS_PER_SECOND;
    for (int i = 0; record && i < FAMILY_MAX_PROCESSES; i++) {
        uint64_t member = record->members[i];
        pid_t other = pid_of(member);
        if (record->notices[i] != NOTICE_WANTED || !is_target(member, pid) || kill(other, 0) ||
            !atomic_compare_exchange_strong(&record->notices[i], &(int){ NOTICE_WANTED }, NOTICE_GIVEN))
            continue;
        signals_interrupt(other, other);
        kill(other, SIGCONT);
        while (record->notices[i] == NOTICE_GIVEN && clock_now_ns(CLOCK_MONOTONIC) < limit)
            usleep(PAUSE_MICROSECONDS);
    }
}

bool family_has_notice(const struct process *process)
{
    return process->place != NO_PLACE && record->notices[process->place] == NOTICE_GIVEN;
}

bool family_waive_notice(const struct process *process)
{
    return process->place != NO_PLACE &&
           atomic_exchange(&record->notices[process->place], NOTICE_NEEDLESS) == NOTICE_GIVEN;
}

bool family_reserve_thread(void)
{
    if (policy_allows(RIGHT_PRIVILEGES)) return true;
    if (!family_have_record()) return false;
    int own_place = current_process()->place;
    record->extra_threads[own_place]++;
    int total = 0;
    for (int i = 0; i < FAMILY_MAX_PROCESSES; i++)
        if (record->extra_threads[i] && (i == own_place || !is_gone(record->members[i])))
            total += record->extra_threads[i];
    if (total >= FAMILY_MAX_THREADS) family_release_thread();
    return total < FAMILY_MAX_THREADS;
}

void family_release_thread(void)
{
    if (!policy_allows(RIGHT_PRIVILEGES)) record->extra_threads[current_process()->place]--;
}

int family_fd(void) { return record_fd; }

bool family_rejoin(int fd)
{
    if (!map_record(fd)) return false;
    int place = current_process()->place;
    if (place != NO_PLACE) record->extra_threads[place] = 0;
    family_note_program(false);
    return true;
}
