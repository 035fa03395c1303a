/* Calls the library routines and idioms that the translator replaces, at every alignment and on their edge
 * cases. Each line of output is a hash of every register, the memory and the faults of a group of calls. */
#include "bare.h"

enum { PAGE = 4096, ARENA = 8 * PAGE, WINDOW = 704, STACK = 256, SP = 2, A0 = 10, A1, A2 };
enum { SYS_SIGALTSTACK = 132, SYS_SIGACTION = 134, SYS_MPROTECT = 226, SIGSEGV = 11, READ = 1, WRITE = 2 };

typedef void shim(void);
shim copy_directly, copy_through_a_pointer, count_leading, count_trailing;
shim copy_1, copy_3, copy_8, copy_15, copy_16, copy_17, copy_24, copy_32;
shim move, move_8, move_17, fill, fill_8, fill_17;
shim words_up, words_up_merged, words_down, words_down_merged;
shim pieces_up, pieces_shuffled, pieces_with_a_gap, pieces_in_turn;

static shim *const fixed_lengths[] = {
    copy_1,  copy_3,  copy_8,    copy_15,         copy_16,           copy_17,
    copy_24, copy_32, pieces_up, pieces_shuffled, pieces_with_a_gap, pieces_in_turn,
    move_8,  move_17, fill_8,    fill_17
};

uint64_t registers[32];
static _Alignas(PAGE) uint64_t arena[ARENA / 8];
static uint64_t stack[STACK / 8], hash, seed;

/* The part of the arena that is filled before a call and hashed after it. */
static struct window {
    long start, end;
} window;
static volatile long closed_page; /* in the arena, or 0 */

static void mix(uint64_t value) { hash = (hash ^ value ^ hash >> 29) * 0x9e3779b97f4a7c15; }
static long at(long offset) { return (long)arena + offset; }
static void protect(long offset, int permissions) { syscall3(SYS_MPROTECT, at(offset), PAGE, permissions); }

static void mix_window(void)
{
    for (long i = window.start / 8; i < window.end / 8; i++) mix(arena[i]);
}

/* Records where the access faulted and what had been written by then, and lets it go on. */
static void on_fault(int signal, const uint64_t *info)
{
    protect(closed_page, READ | WRITE);
    mix(signal + info[2]);
    mix_window();
}

static uint64_t next(void) { return seed = seed * 6364136223846793005 + 1442695040888963407; }

static void call(shim *function, uint64_t a0, uint64_t a1, uint64_t a2, int permissions)
{
    for (long i = window.start / 8; i < window.end / 8; i++) arena[i] = next();
    for (int i = 0; i < STACK / 8; i++) stack[i] = next();
    for (int r = 0; r < 32; r++) registers[r] = next();
    registers[SP] = (uintptr_t)stack + STACK / 2;
    registers[A0] = a0;
    registers[A1] = a1;
    registers[A2] = a2;
    if (closed_page) protect(closed_page, permissions);
    function();
    if (closed_page) protect(closed_page, READ | WRITE);
    for (int r = 0; r < 32; r++) mix(registers[r]);
    for (int i = 0; i < STACK / 8; i++) mix(stack[i]);
    mix_window();
}

static void copy_every_way(long to, long from, long length, int permissions)
{
    call(length % 2 ? copy_directly : copy_through_a_pointer, to, from, length, permissions);
    call(move, to, from, length, permissions);
    call(fill, to, from, length, permissions);
    if (length < (long)(sizeof fixed_lengths / sizeof *fixed_lengths))
        call(fixed_lengths[length], to, from, length, permissions);
}

static void report(const char *group)
{
    print(group);
    print(": ");
    print_hex(hash);
    print("\n");
    hash = 0;
}

static void test_apart(void)
{
    window = (struct window){ 0, WINDOW };
    for (long length = 0; length <= 300; length++)
        for (int skews = 0; skews < 64; skews++)
            copy_every_way(at(8 + skews % 8), at(360 + skews / 8), length, 0);
    report("every length and alignment");

    window = (struct window){ 0, ARENA };
    for (long length = PAGE - 9; length < 3 * PAGE; length += 509)
        copy_every_way(at(length % 61), at(ARENA / 2 + length % 67), length, 0);
    report("long");
}

static void test_overlap(uint64_t high_bits, const char *group)
{
    window = (struct window){ 0, WINDOW };
    for (long length = 0; length < 70; length++)
        for (long distance = -length - 9; distance <= length + 9; distance++)
            copy_every_way(at(200 + length % 8), at(200 + distance) + high_bits, length, 0);
    report(group);
}

/* memmove's loops, also called as it never does: in the wrong direction, or merging an aligned source. */
static void move_words(long to, long from, long words, int permissions)
{
    call(move, to, from, 8 * words + words % 7, permissions);
    call(words_up, to, from, words, permissions);
    call(words_up_merged, to, from, words, permissions);
    call(words_down, to + 8 * words, from + 8 * words, words, permissions);
    call(words_down_merged, to + 8 * words, from + 8 * words, words, permissions);
}

static void test_long_moves(void)
{
    static const long distances[] = { 0, 1, 7, 8, 9, 31, 32, 63, 72, 500, 760, 769, 790, 1100 };
    window = (struct window){ PAGE, 2 * PAGE };
    for (long words = 95; words < 106; words++)
        for (size_t i = 0; i < sizeof distances / sizeof *distances; i++) {
            long to = at(PAGE + 1200), high_bits = words % 2 ? 5L << 40 : 0;
            move_words(to, to + distances[i] + high_bits, words, 0);
            move_words(to, to - distances[i] + high_bits, words, 0);
        }
    report("long overlap");

    closed_page = 2 * PAGE;
    for (long edge = closed_page; edge <= closed_page + PAGE; edge += PAGE) {
        window = (struct window){ edge - 1024, edge + 1024 };
        for (long before = -16; before < 824; before += before < 16 || before > 760 ? 8 : 120)
            for (long distance = -11; distance < 12; distance += 11)
                move_words(at(edge - before), at(edge - before + distance), 100, before % 16 ? READ : 0);
    }
    closed_page = 0;
    report("long overlap into a page that faults");
}

/* memcpy has a frame of 48 bytes, with its return address at 40. */
static void test_frame(void)
{
    long frame = (long)stack + STACK / 2 - 48;
    for (long length = 0; length <= 40; length++) {
        copy_every_way(at(length % 8), frame - 8 + length % 16, length, 0);
        call(copy_directly, frame + 40 - length, at(length % 8), length, 0);
    }
    report("from and into the frame");
}

static void test_page_ends(int permissions, const char *group)
{
    closed_page = 2 * PAGE;
    for (long edge = closed_page; edge <= closed_page + PAGE; edge += PAGE) {
        window = (struct window){ edge - 128, edge + 256 };
        for (long length = 0; length < 50; length += length < 12 ? 1 : 7)
            for (long before = -1; before <= (length < 12 ? 33 : length + 1); before += before < 9 ? 1 : 4) {
                long other = at(edge == closed_page ? edge - 120 : edge + 128) + length % 5;
                copy_every_way(at(edge - before), other, length, permissions);
                copy_every_way(other, at(edge - before), length, permissions);
            }
    }
    closed_page = 0;
    report(group);
}

static void test_counting(void)
{
    window = (struct window){ 0, 0 };
    for (int bit = 0; bit <= 64; bit++) {
        uint64_t one = bit < 64 ? UINT64_C(1) << bit : 0,
                 values[] = { one, one - 1, -one, one * next(), next() % (one | 1) };
        for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
            call(count_leading, values[i], 0, next(), 0);
            call(count_trailing, values[i], 0, next(), 0);
        }
    }
    report("counting zeros");
}

int main(int argc, char **argv)
{
    (void)argc, (void)argv;
    enum { SA_SIGINFO = 4, SA_ONSTACK = 0x08000000 };
    static uint64_t signal_stack[2048];
    const uint64_t alternate[] = { (uintptr_t)signal_stack, 0, sizeof signal_stack };
    const uint64_t action[] = { (uintptr_t)on_fault, SA_SIGINFO | SA_ONSTACK, 0 };
    if (syscall3(SYS_SIGALTSTACK, (long)alternate, 0, 0) ||
        syscall6(SYS_SIGACTION, SIGSEGV, (long)action, 0, 8, 0, 0))
        return 1;

    test_apart();
    test_overlap(0, "overlap");
    test_overlap(UINT64_C(5) << 40, "overlap once the addresses wrap");
    test_long_moves();
    test_frame();
    test_page_ends(READ | WRITE, "across pages");
    test_page_ends(READ, "into a read-only page");
    test_page_ends(0, "into a closed page");
    test_counting();
    return 0;
}
