/* Leaves four nested frames by longjmp. */
#include <setjmp.h>
#include <stdio.h>

static jmp_buf landing;
static volatile long frames;

__attribute__((noinline)) static void descend(int depth)
{
    if (++frames > 0 && !depth) longjmp(landing, 1);
    if (depth) descend(depth - 1);
    frames--;
}

int main(void)
{
    static long jumps;
    setjmp(landing);
    if (jumps++ < 10000000) descend(3);
    printf("%ld\n", frames);
}
