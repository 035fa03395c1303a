/* Boot: from the loader's handoff to the first process. */
#include "kernel/device.h"
#include "kernel/hart.h"
#include "kernel/random.h"
#include "kernel/sched.h"
#include "kernel/shared/board.h"
#include "kernel/shared/riscv.h"
#include "kernel/tlb.h"
#include "kernel/trap.h"
#include "kernel/units.h"
#include "kernel/verify.h"

static void boot(struct handoff *handoff)
{
    kernel_space.table = (struct page_table){ phys_to_virt(handoff->kernel_root), KERNEL_PID };
    kernel_space.satp = pt_satp(&kernel_space.table);
    kernel_space.stale_harts = ~0U;
    device_init(handoff);
    verify_kernel_half();
    frame_init(handoff);
    random_init(handoff->seed);
    sched_init(handoff->ticks_per_second);
    device_grant_all(process_start_first(handoff));
    board_log("%lu free frames, %d harts", frame_free_count(), __builtin_popcount(handoff->harts));

    for (unsigned id = 0; id < MAX_HARTS; id++)
        if (id != this_hart()->id && handoff->harts & 1U << id && !sbi_start_hart(id, handoff->hart_entry))
            panic("the firmware cannot start hart %u", id);
}

struct context *kernel_main(unsigned hart_id, word handoff)
{
    hart_init(hart_id);
    kernel_lock();
    struct handoff *record = handoff ? phys_to_virt((paddr){ handoff }) : NULL;
    if (record) boot(record);
    units_init(record);
    verify_hart();
    tlb_enter(&kernel_space);
    sbi_set_timer(0); /* the first tick sets the next */
    return sched_resume();
}
