/* test-plugins interpreted|baseline|translated [PATTERN] */
#include "support.h"

int main(int argc, char **argv)
{
    support_init(argc, argv);
    /* The first needs a process in which the library has installed nothing. */
    int failures = test_host();
    failures += test_calls();
    failures += test_traps();
    failures += test_limits();
    failures += test_snapshots();
    return failures + test_objects() > 0;
}
