/* Never ends, in the way that its argument names. */
#include "bare.h"

int main(int argc, char **argv)
{
    if (argc < 2) return 1;
    if (same_text(argv[1], "jump")) __asm__ volatile("1: j 1b");
    if (same_text(argv[1], "indirect-jump")) __asm__ volatile("lla t1, 1f; 1: jr t1" : : : "t1");
    if (same_text(argv[1], "return")) __asm__ volatile("lla ra, 1f; 1: ret" : : : "ra");
    if (same_text(argv[1], "recursion")) __asm__ volatile("1: jal ra, 1b" : : : "ra");
    if (same_text(argv[1], "two-entries"))
        __asm__ volatile("beqz %0, 2f; 1: bnez %0, 2f; 2: bnez %0, 1b" : : "r"(argc));
    /* A search that starts again by way of an inner loop, and so never gets further. */
    if (same_text(argv[1], "search"))
        __asm__ volatile(
            "mv t2, %0; 1: lbu t0, 0(t2); addi t2, t2, 1; bnez t0, 1b; 2: bnez t0, 2b; addi t2, t2, -1; j 1b"
            :
            : "r"("")
            : "t0", "t2");
    return 1;
}
