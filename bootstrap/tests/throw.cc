// Throws through a destructor, catches, and with an argument throws again with nothing to catch it.
#include <cstdio>

struct noisy {
    ~noisy() { std::puts("unwound"); }
};

static void fail(int value)
{
    const noisy guard;
    throw value;
}

// NOLINTNEXTLINE(bugprone-exception-escape): one is meant to
int main(int argc, char **)
{
    try {
        fail(7);
    } catch (int value) {
        std::printf("caught %d\n", value);
        std::fflush(stdout);
    }
    if (argc > 1) fail(8);
    return 5;
}
