#pragma once

#include <stdbool.h>

/* Starts a detached thread that takes none of the guest's signals. */
bool thread_start(void *(*function)(void *), void *argument);
