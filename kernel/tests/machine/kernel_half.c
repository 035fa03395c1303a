/* The physmap, the kernel half, and the wall between the kernel and user memory. */
#include "kernel/tests/machine/harness.h"
#include "kernel/tests/machine/probe.h"

#define UART_ADDRESS 0x10000000
#define RAM_ADDRESS 0x80000000

TEST(physmap_shape, PROBE)
{
    EXPECT(probe(PROBE_CHECK_PHYSMAP, 0), RAM_ADDRESS + (test_parameter(64) << 20));
}

TEST(physmap_code_alias_is_read_only, PROBE, "kernel fault: cause 15")
{
    probe(PROBE_STORE, probe(PROBE_ALIAS, KERNEL_CODE));
}

TEST(physmap_constant_alias_is_read_only, PROBE, "kernel fault: cause 15")
{
    probe(PROBE_STORE, probe(PROBE_ALIAS, probe(PROBE_CONSTANT, 0)));
}

TEST(physmap_is_not_executable, PROBE, "kernel fault: cause 12")
{
    probe(PROBE_JUMP, probe(PROBE_ALIAS, KERNEL_CODE));
}

TEST(physmap_leaves_out_devices, PROBE, "kernel fault: cause 13")
{
    probe(PROBE_LOAD, physmap_address((paddr){ UART_ADDRESS }));
}

TEST(kernel_code_is_read_only, PROBE, "kernel fault: cause 15") { probe(PROBE_STORE, KERNEL_CODE); }

TEST(kernel_stack_overflow_is_caught, PROBE, "kernel fault: cause 15") { probe(PROBE_RECURSE, 1000); }

static word check_own_space(word unused)
{
    probe(PROBE_CHECK_SPACE, unused);
    return 0;
}

TEST(spaces_share_the_kernel_half, PROBE, SMP)
{
    for (int i = 0; i < 20; i++) EXPECT_EXIT(spawn(check_own_space, 0, NO_HANDLE), 0);
}

TEST(kernel_half_is_closed_to_user_mode)
{
    static const word addresses[] = {
        KERNEL_CODE,
        KERNEL_DATA,
        KERNEL_STACK_TOP - 8,
        TRAP_STACK_TOP(0) - 8,
        PROCESS_AREA,
        PLIC_WINDOW,
        DEVICE_WINDOW,
        PHYSMAP_BASE + (RAM_ADDRESS - PHYSMAP_PHYS_BASE) + 0x800000,
        USER_AREA_END,
        (word)-2,
#if XLEN == 64
        /* Not canonical. Dropping the high bits of the first would give this program's own header. */
        0x8000010000,
        0x8000000000000000,
        PHYSMAP_BASE - 2,
#endif
    };
    for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++) {
        EXPECT_FAULT(load_from, addresses[i], TRAP_LOAD_FAULT, addresses[i]);
        EXPECT_FAULT(store_to, addresses[i], TRAP_STORE_FAULT, addresses[i]);
        EXPECT_FAULT(jump_to, addresses[i], TRAP_FETCH_FAULT, addresses[i]);
        EXPECT(random_bytes((void *)addresses[i], 8), ERR_FAULT);
    }
}

static word scratch_page(word perms)
{
    MUST(map_fixed(SCRATCH, PAGE_SIZE, RW));
    *(word *)SCRATCH = 1234;
    MUST(set_flags(SCRATCH, PAGE_SIZE, perms));
    return SCRATCH;
}

TEST(sum_is_clear, PROBE, "kernel fault: cause 13 at 0x50000000") { probe(PROBE_LOAD, scratch_page(PERM_R)); }

/* With SUM set, only MXR decides whether an execute-only page can be read. */
TEST(mxr_is_clear, PROBE, "kernel fault: cause 13 at 0x50000008")
{
    EXPECT(probe(PROBE_LOAD_WITH_SUM, scratch_page(PERM_R)), 1234);
    MUST(set_flags(SCRATCH, PAGE_SIZE, PERM_X));
    probe(PROBE_LOAD_WITH_SUM, SCRATCH + 8);
}

TEST(user_copies_check_the_tables)
{
    scratch_page(PERM_R);
    EXPECT(random_bytes((void *)SCRATCH, 8), ERR_FAULT);
    EXPECT(*(word *)SCRATCH, 1234);
    EXPECT(random_bytes((void *)SCRATCH + PAGE_SIZE, 8), ERR_FAULT);
    EXPECT(random_bytes((void *)-4, 8), ERR_FAULT);
    MUST(set_flags(SCRATCH, PAGE_SIZE, RW));
    EXPECT(random_bytes((void *)SCRATCH + PAGE_SIZE - 4, 8), ERR_FAULT);

    handle process;
    MUST(process_create(OWN_BUDGET, &process));
    EXPECT(process_start(process, (void *)KERNEL_DATA), ERR_FAULT);
    for (word perms = 0; perms <= PERM_X; perms += PERM_X) {
        MUST(set_flags(SCRATCH, PAGE_SIZE, perms));
        EXPECT(process_start(process, (void *)SCRATCH), ERR_FAULT);
    }
}

TEST(random_bytes_differ)
{
    static uint8_t first[MAX_RANDOM_BYTES], second[MAX_RANDOM_BYTES];
    MUST(random_bytes(first, sizeof first));
    MUST(random_bytes(second, sizeof second));
    for (size_t at = 0; at < sizeof first; at += 16) CHECK(memcmp(first + at, second + at, 16));
    EXPECT(random_bytes(first, sizeof first + 1), ERR_INVALID);
}
