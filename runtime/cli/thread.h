#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread that takes none of the guest's signals. It is detached unless `joinable` is given. */
bool thread_start(void *(*function)(void *), void *argument, pthread_t *joinable);
