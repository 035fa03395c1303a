/* The floating-point and vector units. This program is built without either, so the instructions here are the
 * only ones that touch their registers. */
#include "abi/tests/seeded.h"
#include "kernel/shared/riscv.h"
#include "kernel/tests/machine/harness.h"

#define WITH_UNITS(code) ".option push\n.option arch, +d, +v\n" code "\n.option pop"
#define EACH_REGISTER(code)                                                                                  \
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" code   \
    "\n.endr\n"

enum { MAX_VECTOR_BYTES = 128, VTYPE_E32_M2 = 0x11 };

struct values {
    uint64_t f[32], v[32 * MAX_VECTOR_BYTES / 8];
    word fcsr, vl, vtype, vcsr, vstart;
};

static void read_fp(struct values *to)
{
    __asm__ volatile(WITH_UNITS(EACH_REGISTER("fsd f\\n, \\n * 8(%1)") "frcsr %0")
                     : "=r"(to->fcsr)
                     : "r"(to->f)
                     : "memory");
}

static void write_fp(struct values *values, uint64_t *random)
{
    for (int i = 0; i < 32; i++) values->f[i] = seeded_next(random);
    values->fcsr = seeded_below(random, 256);
    __asm__ volatile(WITH_UNITS(EACH_REGISTER("fld f\\n, \\n * 8(%1)") "fscsr %0")
                     :
                     : "r"(values->fcsr), "r"(values->f)
                     : "memory");
}

static void set_vector_csrs(const struct values *from)
{
    __asm__ volatile(WITH_UNITS("vsetvl zero, %0, %1\ncsrw vcsr, %2\ncsrw vstart, %3")
                     :
                     : "r"(from->vl), "r"(from->vtype), "r"(from->vcsr), "r"(from->vstart));
}

#define MOVE_VECTORS(instruction, values)                                                                    \
    __asm__ volatile(WITH_UNITS("vsetvli t0, zero, e8, m1, ta, ma\nmv t1, %0\n" EACH_REGISTER(               \
        instruction " v\\n, (t1)\nadd t1, t1, t0"))                                                          \
                     :                                                                                       \
                     : "r"((values)->v)                                                                      \
                     : "t0", "t1", "memory")

static void read_vectors(struct values *to)
{
    __asm__ volatile(WITH_UNITS("csrr %0, vl\ncsrr %1, vtype\ncsrr %2, vcsr\ncsrr %3, vstart")
                     : "=r"(to->vl), "=r"(to->vtype), "=r"(to->vcsr), "=r"(to->vstart));
    MOVE_VECTORS("vse8.v", to);
    set_vector_csrs(to);
}

static void write_vectors(struct values *values, uint64_t *random)
{
    for (word i = 0; i < 32 * csr_read(0xc22 /* vlenb */) / 8; i++) values->v[i] = seeded_next(random);
    values->vl = 1 + seeded_below(random, 8);
    values->vtype = VTYPE_E32_M2;
    values->vcsr = seeded_below(random, 8);
    values->vstart = seeded_below(random, 4);
    MOVE_VECTORS("vle8.v", values);
    set_vector_csrs(values);
}

static bool with_vectors;

static word keep_values(word seed)
{
    static struct values wanted, found;
    uint64_t random = seed;
    for (word round = 0; round < 6; round++) {
        bool uses_vectors = with_vectors && round >= seed % 3; /* some start with the FP unit alone */
        if (uses_vectors && !wanted.vtype) wanted.vtype = VTYPE_ILLEGAL;
        /* The first vector instruction must not lose FP values that are not yet saved. */
        if (with_vectors && round && round == seed % 3) write_fp(&wanted, &random);
        if (uses_vectors) read_vectors(&found);
        read_fp(&found);
        CHECK(!memcmp(&found, &wanted, sizeof found));
        if (round % 3 != 2) { /* the state must also survive turns in which it is only read */
            write_fp(&wanted, &random);
            if (uses_vectors) write_vectors(&wanted, &random);
        }
        if (round % 2)
            thread_sleep(1);
        else
            for (uint64_t end = time_now() + 12000000; time_now() < end;)
                continue; /* long enough to be preempted */
    }
    return 0;
}

static void check_privacy(bool vectors)
{
    with_vectors = vectors;
    for (word wave = 0; wave < 2; wave++) { /* the second wave's threads lie in the frames of the first's */
        struct child children[6];
        for (word i = 0; i < 6; i++) children[i] = spawn(keep_values, wave * 6 + i, NO_HANDLE);
        for (word i = 0; i < 6; i++) EXPECT_EXIT(children[i], 0);
    }
    EXPECT_EXIT(spawn(keep_values, 0, NO_HANDLE), 0); /* alone, it resumes with nothing loaded again */
}

TEST(fp_registers_are_private) { check_privacy(false); }

TEST(fp_registers_follow_a_thread_between_harts, SMP) { check_privacy(false); }

TEST(vector_registers_are_private, VECTORS) { check_privacy(true); }

TEST(vector_registers_follow_a_thread_between_harts, SMP, VECTORS) { check_privacy(true); }

static word use_vectors(word spend_all)
{
    for (handle made; spend_all && !endpoint_create(&made);)
        MUST(handle_close(made)); /* the endpoints stay */
    word used = used_frames(OWN_BUDGET);
    __asm__ volatile(WITH_UNITS("frcsr zero"));
    EXPECT(used_frames(OWN_BUDGET), used);
    __asm__ volatile(WITH_UNITS("vsetivli zero, 1, e8, m1, ta, ma"));
    return used_frames(OWN_BUDGET) - used;
}

TEST(vector_registers_cost_a_frame_when_first_used, VECTORS)
{
    EXPECT_EXIT(spawn(use_vectors, false, NO_HANDLE), 1);
    EXPECT(await(spawn(use_vectors, true, NO_HANDLE)).code, TRAP_OUT_OF_MEMORY);
}

TEST(vectors_are_illegal_without_the_unit)
{
    EXPECT(await(spawn(use_vectors, false, NO_HANDLE)).code, TRAP_ILLEGAL_INSTRUCTION);
}
