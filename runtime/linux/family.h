/* The family: a guest and the processes that descend from it. Without --host it is all that a guest can see
 * or signal, and it shares one budget of processes and threads. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum { FAMILY_MAX_PROCESSES = 256, FAMILY_MAX_THREADS = 4096 };

/* Whether the guest may name this process or thread; 0 is the caller. */
bool family_may_see(pid_t pid);

/* kill(), for a guest without --host. */
long family_kill(pid_t pid, int signal);

/* A place for a child, from before the fork until both sides have recorded how it went. */
struct family_place {
    int index;
    unsigned long token;
};

bool family_reserve(struct family_place *place);
void family_record(struct family_place place, pid_t child); /* -1 if there is none */

/* In the child of a fork, which has one thread and its own place. */
void family_settle(struct family_place place);

bool family_reserve_thread(void);
void family_release_thread(void);

/* The descriptor of the shared record, or -1 if there is none yet, and how a resumed process gets it back. */
int family_fd(void);
bool family_rejoin(int fd);
