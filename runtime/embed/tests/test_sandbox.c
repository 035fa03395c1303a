/* test-sandbox interpreted|translated [PATTERN]: the lower half of the library, through rvbox_system.h. */
#include "support.h"

int main(int argc, char **argv)
{
    support_init(argc, argv);
    int failures = translated ? 0 : test_mappings();
    return failures + test_harts() > 0;
}
