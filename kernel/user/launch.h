/* Starts an ELF program in a new process, by way of the stub. */
#pragma once

#include "kernel/shared/block.h"
#include "kernel/user/sys.h"

struct launch {
    struct bytes stub, elf;            /* the installed stub.bin, and the program */
    struct bytes args, env;            /* each string ends in a NUL */
    const struct host_facts *host;     /* what the program's Linux calls report; may be NULL */
    handle budget, exit_endpoint;      /* as for process_create() and process_start() */
    handle handles[MAX_START_HANDLES]; /* its handles from 1 on; print() needs CONSOLE_HANDLE first */
    word stack_top, stack_size;        /* 0 for PROGRAM_STACK_TOP and 8 MiB */
};

/* Success means that the stub runs. If it refuses the program, the process exits with STATUS_BAD_IMAGE. */
enum error launch(const struct launch *request);

/* Maps a copy of `bytes` at `va` in a process that has not started, padded with zeros to whole pages. */
enum error launch_copy(handle process, word va, struct bytes bytes, word perms);

/* Likewise for pages of zeros, which cost nothing until they are touched. */
enum error launch_reserve(handle process, word va, word len);
