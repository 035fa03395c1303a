/* sqrt and floor in a tight loop. For RV64GC, both come with a read of the floating-point flags. */
#include <math.h>
#include <stdio.h>

int main(void)
{
    double total = 0;
    for (int y = 0; y < 5000; y++)
        for (int x = 0; x < 5000; x++) total += floor(sqrt(x * .5 + y * 3.));
    printf("%.0f\n", total);
}
