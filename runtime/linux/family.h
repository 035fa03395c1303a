/* The family: a guest and the processes that descend from it. They share a record, through which one can
 * change another's limits. Without --host the family is also all that a guest can see or signal, and it has
 * one budget of processes and threads. */
#pragma once

#include "linux/process.h"

enum { FAMILY_MAX_PROCESSES = 256, FAMILY_MAX_THREADS = 4096 };

/* Whether this is 0, or the ID of one of the calling process's threads. */
bool family_is_caller(pid_t pid);

/* Whether the guest may name this process or thread; 0 is the caller. */
bool family_may_see(pid_t pid);

/* kill(), for a guest without --host. */
long family_kill(pid_t pid, int signal);

/* The emulated resource limits of a process, which a relative may change at any time. */
struct limits *family_limits(struct process *process);

/* The same for the caller or a relative, by a number as for family_may_see(). NULL for a stranger or a host
 * program. */
struct limits *family_limits_of(pid_t pid);

/* A slot in the record, reserved before a fork. Both parent and child then call family_record(). With --host
 * there is no budget, and a child that finds the record full gets NO_PLACE. */
struct family_place {
    int index;
    unsigned long token;
    struct limits limits; /* the parent's */
};

bool family_reserve(struct family_place *place);
void family_record(struct family_place place, pid_t child); /* -1 if there is none */

/* Tells the relatives which of the caller's host descriptors is its program, or that it is about to become a
 * host program. */
void family_note_program(bool is_hosts);

/* That descriptor of a relative, or a negative number. */
int family_program_of(pid_t pid);

/* SIGKILL cannot be caught, so it would leave a member's robust mutexes locked. A member with shared memory
 * therefore asks for notice. Before a relative sends SIGKILL, it gives notice, and waits up to a second for
 * the member to stop its threads and release its mutexes. `pid` is as for kill(). */
void family_ask_for_notice(const struct process *process);
void family_give_notice(pid_t pid);
bool family_has_notice(const struct process *process);

/* Says that the process holds no more mutexes, and returns whether it had been given notice. */
bool family_waive_notice(const struct process *process);

bool family_reserve_thread(void);
void family_release_thread(void);

/* Makes the record, which is a file in memory, unless there is one. */
bool family_have_record(void);

/* The descriptor of the shared record, or -1 if there is none yet, and how a resumed process gets it back. */
int family_fd(void);
bool family_rejoin(int fd);
