/* A plugin that exports a function, imports one, and uses its heap. */
#include <rvbox_guest.h>

RVBOX_IMPORT(void, say, (const char *text));

/* Gives -1 if the heap is too small. */
static long count_primes(long limit)
{
    struct rvbox_range heap = rvbox_heap();
    if (limit > heap.end - heap.start) return -1;
    say("sieving");
    char *is_composite = heap.start;
    long count = 0;
    for (long n = 2; n < limit; n++) {
        if (is_composite[n]) continue;
        count++;
        for (long multiple = 2 * n; multiple < limit; multiple += n) is_composite[multiple] = 1;
    }
    return count;
}
RVBOX_EXPORT(count_primes);
