#include "cli/thread.h"

#include <pthread.h>
#include <signal.h>

enum { STACK_SIZE = 256 << 10 };

bool thread_start(void *(*function)(void *), void *argument)
{
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV); /* attaching a unit reads guest memory */
    sigdelset(&blocked, SIGBUS);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &blocked);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    bool started = !pthread_create(&thread, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    return started;
}
