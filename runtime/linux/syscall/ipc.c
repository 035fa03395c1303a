/* System V and POSIX IPC, where a row of the table does not suffice. Shared memory is in memory/calls.c. */
#include "linux/process.h"

#include <sys/sem.h>

/* The one structure of IPC that a host lays out differently: x86-64 pads each of its times. */
struct guest_semid_ds {
    struct ipc_perm permissions;
    int64_t operated, changed;
    uint64_t count, unused[2];
};
_Static_assert(sizeof(struct guest_semid_ds) == 88, "struct semid64_ds of RISC-V Linux");

long sys_semctl(struct call *call)
{
    int command = (int)call->raw[2];
    if (command == SETVAL) call->arg[3].n = (long)call->raw[3];
    /* IPC_SET reads only the permissions, which come first. */
    if (command != IPC_STAT && command != SEM_STAT && command != SEM_STAT_ANY) return call_pass_on(call);
    struct semid_ds host = { 0 };
    call->arg[3].p = &host;
    long result = call_pass_on(call);
    struct guest_semid_ds status = { host.sem_perm, host.sem_otime, host.sem_ctime, .count = host.sem_nsems };
    return result < 0 ? result : guest_write(call->raw[3], &status, sizeof status) ?: result;
}

/* For SIGEV_THREAD, the signal is a netlink socket, and the value points to the message for it. */
long sys_mq_notify(struct call *call)
{
    struct sigevent *event = call->arg[1].p;
    if (!event || event->sigev_notify != SIGEV_THREAD) return call_pass_on(call);
    event->sigev_value.sival_ptr = guest_pointer((uintptr_t)event->sigev_value.sival_ptr);
    return call_take_fd_in(call, 1, &event->sigev_signo) ?: call_pass_on(call);
}
