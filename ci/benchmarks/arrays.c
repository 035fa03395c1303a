/* Loops over arrays, some of which the native compiler puts in vectors. */
#include "inputs.h"

enum { ORDER = 256, WIDTH = 1024, HEIGHT = 128 };

static float left[ORDER][ORDER], right[ORDER][ORDER], product[ORDER][ORDER];
static double heat[2][ORDER][ORDER];

static void multiply(void)
{
    for (int i = 0; i < ORDER; i++)
        for (int k = 0; k < ORDER; k++)
            for (int j = 0; j < ORDER; j++) product[i][j] += left[i][k] * right[k][j];
}

static void diffuse(double (*to)[ORDER], double (*from)[ORDER])
{
    for (int i = 1; i < ORDER - 1; i++)
        for (int j = 1; j < ORDER - 1; j++)
            to[i][j] = .25 * (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]);
}

static long sharpen(unsigned char *to, const unsigned char *from, int size)
{
    long total = 0;
    for (int i = 3; i < size - 3; i++) {
        int value = 3 * from[i] - from[i - 3] - from[i + 3];
        to[i] = value < 0 ? 0 : value > 255 ? 255 : value;
    }
    for (int i = 3; i < size - 3; i++) total += to[i];
    return total;
}

int main(void)
{
    static unsigned char sharp[WIDTH * HEIGHT * 3];
    unsigned char *picture = make_picture(WIDTH, HEIGHT);
    long total = 0;
    for (int i = 0; i < ORDER; i++) {
        heat[0][i][0] = heat[1][i][0] = 1;
        for (int j = 0; j < ORDER; j++) left[i][j] = right[j][i] = (float)(next_random() % 8);
    }
    for (int round = 0; round < 30; round++) multiply();
    for (int round = 0; round < 2000; round++) diffuse(heat[!(round & 1)], heat[round & 1]);
    for (int round = 0; round < 150; round++) total += sharpen(sharp, picture, (int)sizeof sharp - round);
    printf("%.0f %.4f %ld\n", product[3][4], heat[0][9][9], total);
    free(picture);
}
