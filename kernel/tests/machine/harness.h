/* The tests that run on the kernel. They are one program, which boots in place of init and runs the case that
 * its last argument names in a child. After every case it checks that each frame has come back.
 *
 * CMake finds the cases by their TEST lines. After the name may come: SMP, for four harts; PROBE, for the
 * kernel and loader of probe.h; ICOUNT, for a clock that counts instructions; VECTORS, for a vector unit; and
 * a string, the panic in which the case must end. */
#pragma once

#include "abi/trap.h"
#include "kernel/user/launch.h"
#include "kernel/user/user.h"

enum { RW = PERM_R | PERM_W, RX = PERM_R | PERM_X };
enum { RNG_HANDLE = 2 };                           /* of a case's own process: a virtio entropy device */
enum { PARENT_HANDLE = 2 };                        /* of its children: the first gift */
#define SCRATCH 0x50000000UL                       /* an address where nothing is mapped */
#define BUNDLE ((const struct bundle *)0x30000000) /* a copy, in a case's own process */

struct test {
    const char *name;
    void (*run)(void);
};

#define TEST(name, ...)                                                                                      \
    static void test_##name(void);                                                                           \
    __attribute__((used, retain, section("tests"))) static const struct test entry_##name = { #name,         \
                                                                                              test_##name }; \
    static void test_##name(void)

_Noreturn void fail(const char *file, int line, const char *text, word got, word want);

#define EXPECT(got, want)                                                                                    \
    ({                                                                                                       \
        word got_ = (word)(got), want_ = (word)(want);                                                       \
        if (got_ != want_) fail(__FILE_NAME__, __LINE__, #got, got_, want_);                                 \
    })
#define CHECK(condition) EXPECT(!!(condition), true)
#define MUST(call) EXPECT(call, OK)

/* A copy of this process, as by fork, that runs one function in a budget of its own. It can print. */
struct child {
    handle budget, exits;
};
struct ending {
    word how, code, address, pc;
};
typedef word child_main(word argument);

struct child child_prepare(word frames, word processes);
void child_start(struct child child, child_main *run, word argument,
                 const handle gifts[MAX_START_HANDLES - 1]);
struct child spawn(child_main *run, word argument, handle gift);
struct ending await(struct child child); /* also frees it */
void kill(struct child child);

#define EXPECT_EXIT(child, status)                                                                           \
    ({                                                                                                       \
        struct ending end_ = await(child);                                                                   \
        EXPECT(end_.how, EXITED);                                                                            \
        EXPECT(end_.code, status);                                                                           \
    })
#define EXPECT_FAULT(run, argument, kind, at)                                                                \
    ({                                                                                                       \
        struct ending end_ = await(spawn(run, argument, NO_HANDLE));                                         \
        EXPECT(end_.how, FAULTED);                                                                           \
        EXPECT(end_.code, kind);                                                                             \
        EXPECT(end_.address, at);                                                                            \
    })

/* Bodies for children. */
word load_from(word address);
word store_to(word address);
word jump_to(word address);
word spin(word unused);

word used_frames(handle budget);
handle new_endpoint(void);
void *new_pages(word count);
void start_thread(child_main *run, word argument);
struct message next_message(handle endpoint); /* accepts anything */

/* The number that follows the case's name on the command line, or `fallback`. */
word test_parameter(word fallback);
