/* Unwinding, context switches and aborts as glibc and libstdc++ do them. The argument names the case. */
#include <cassert>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <ucontext.h>

static const long million = 1000000;
static volatile long frames;
static std::jmp_buf landing;

__attribute__((noinline)) static void jump_from(int depth)
{
    if (++frames > 0 && !depth) std::longjmp(landing, 1);
    if (depth) jump_from(depth - 1);
    frames--;
}

static void long_jumps()
{
    static long jumps;
    setjmp(landing);
    if (jumps++ < million) jump_from(3);
    std::printf("%ld frames left\n", frames);
}

struct Scope {
    int depth;
    ~Scope() { std::printf("leaving %d\n", depth); }
};

__attribute__((noinline)) static void throw_from(int depth)
{
    Scope scope{ depth };
    if (!depth && !frames) throw std::out_of_range("the bottom");
    try {
        if (depth) throw_from(depth - 1);
    } catch (const std::logic_error &) {
        if (depth == 2) throw 42;
        throw;
    }
}

static void exceptions()
{
    for (int depth = 0; depth < 5; depth++) {
        try {
            throw_from(depth);
        } catch (const std::exception &error) {
            std::printf("caught %s\n", error.what());
        } catch (int number) {
            std::printf("caught %d\n", number);
        }
    }
}

static ucontext_t first, second;
static unsigned long order;

static void other_side()
{
    for (long turn = 0;; turn++) {
        order = order * 31 + turn;
        swapcontext(&second, &first);
    }
}

static void context_switches()
{
    static char stack[64 << 10];
    getcontext(&second);
    second.uc_stack = { stack, 0, sizeof stack };
    makecontext(&second, other_side, 0);
    for (long turn = 0; turn < million / 2; turn++) {
        order = order * 17 + turn;
        swapcontext(&first, &second);
    }
    std::printf("order %lx\n", order);
}

int main(int argc, char **argv) // NOLINT(bugprone-exception-escape): one case is an uncaught exception
{
    const char *name = argc > 1 ? argv[1] : "";
    if (!std::strcmp(name, "longjmp")) long_jumps();
    if (!std::strcmp(name, "exceptions")) exceptions();
    if (!std::strcmp(name, "swapcontext")) context_switches();
    if (!std::strcmp(name, "uncaught")) throw std::runtime_error("nobody catches this");
    assert(std::strcmp(name, "assert"));
    return 0;
}
