/* Draws the Mandelbrot set. The optional argument is the most iterations to spend on a point. */
#include <stdio.h>
#include <stdlib.h>

enum { COLUMNS = 72, ROWS = 21 };

static long escape_time(double re, double im, long limit)
{
    double x = 0;
    double y = 0;
    long steps = 0;
    for (; steps < limit && x * x + y * y <= 4; steps++) {
        double next_x = x * x - y * y + re;
        y = 2 * x * y + im;
        x = next_x;
    }
    return steps;
}

int main(int argc, char **argv)
{
    static const char shades[] = "   ..::-=+*%";
    const long darkest = sizeof shades - 2;
    long limit = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
    long total = 0;
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            long steps = escape_time(-2.1 + 2.8 * column / COLUMNS, -1.1 + 2.2 * row / (ROWS - 1), limit);
            putchar(steps == limit ? '@' : shades[steps < darkest ? steps : darkest]);
            total += steps;
        }
        putchar('\n');
    }
    printf("%ld iterations\n", total);
    return 0;
}
