#include "support/thread.h"

#include <pthread.h>
#include <signal.h>

enum { STACK_SIZE = 256 << 10 };

bool thread_start(void *(*function)(void *), void *argument)
{
    /* Attaching a unit reads guest memory, and may fault. But after a guest's execve these two are blocked
     * until they have handlers. */
    sigset_t blocked, now;
    sigfillset(&blocked);
    pthread_sigmask(SIG_BLOCK, NULL, &now);
    if (!sigismember(&now, SIGSEGV)) sigdelset(&blocked, SIGSEGV);
    if (!sigismember(&now, SIGBUS)) sigdelset(&blocked, SIGBUS);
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
