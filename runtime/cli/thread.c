#include "cli/thread.h"

#include <signal.h>

enum { STACK_SIZE = 256 << 10 };

bool thread_start(void *(*function)(void *), void *argument, pthread_t *joinable)
{
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV); /* attaching a unit reads guest memory */
    sigdelset(&blocked, SIGBUS);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &blocked);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (!joinable) pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t detached;
    bool started = !pthread_create(joinable ? joinable : &detached, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    return started;
}
