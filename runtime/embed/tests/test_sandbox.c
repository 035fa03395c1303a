/* test-sandbox interpreted|baseline|translated [PATTERN]: the lower half of the library, through
 * rvbox_system.h. */
#include "support.h"

int main(int argc, char **argv)
{
    support_init(argc, argv);
    int failures = interpreted ? test_mappings() : 0;
    return failures + test_harts() > 0;
}
