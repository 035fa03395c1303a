/* Makes plugin.c the system of an instance. */
#include "linux/rvbox_linux.h"

_Static_assert((int)RVBOX_LINUX_SERVED == RVBOX_SYSTEM_SERVED &&
                   (int)RVBOX_LINUX_CANCELLED == RVBOX_SYSTEM_CANCELLED &&
                   (int)RVBOX_LINUX_EXIT == RVBOX_SYSTEM_EXIT &&
                   (int)RVBOX_LINUX_KILLED == RVBOX_SYSTEM_KILLED,
               "the outcomes agree");

static void start(void *state, uint64_t image_end, uint64_t stack_size, uint64_t memory_limit)
{
    *(rvbox_linux_plugin *)state = (rvbox_linux_plugin){
        .brk_start = image_end, .brk = image_end, .stack_size = stack_size, .memory_limit = memory_limit
    };
}

static rvbox_system_outcome serve(void *state, const rvbox_system_call *call, int *code)
{
    rvbox_linux_plugin_io io = {
        { call->streams[0], call->streams[1], call->streams[2] }, call->output, call->user, call->cancel
    };
    return (rvbox_system_outcome)rvbox_linux_plugin_serve(state, &io, call->box, call->cpu, code);
}

const rvbox_system *rvbox_linux_system(void)
{
    static const rvbox_system system = { sizeof(rvbox_linux_plugin), start, serve };
    return &system;
}
