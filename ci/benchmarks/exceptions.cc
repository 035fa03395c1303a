/* Throws through four frames with destructors. */
#include <cstdio>

static long destroyed;

struct Guard {
    ~Guard() { destroyed++; }
};

__attribute__((noinline)) static void descend(int depth, long value)
{
    Guard guard;
    if (depth)
        descend(depth - 1, value);
    else if (value >= 0)
        throw value;
}

int main()
{
    long sum = 0;
    for (long i = 0; i < 50000; i++) {
        try {
            descend(3, i);
        } catch (long value) {
            sum += value;
        }
    }
    printf("%ld %ld\n", sum, destroyed);
}
