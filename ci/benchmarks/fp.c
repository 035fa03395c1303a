/* Double precision: an n-body simulation, matrix products and libm. */
#include "inputs.h"

#include <math.h>

enum { BODIES = 16, ORDER = 256 };

static double position[BODIES][3], velocity[BODIES][3], mass[BODIES];
static double left[ORDER][ORDER], right[ORDER][ORDER], product[ORDER][ORDER];

static void attract(int i, int j)
{
    double distance[3], scale = .01;
    for (int k = 0; k < 3; k++) {
        distance[k] = position[i][k] - position[j][k];
        scale += distance[k] * distance[k];
    }
    scale = 1e-4 / (scale * sqrt(scale));
    for (int k = 0; k < 3; k++) {
        velocity[i][k] -= distance[k] * mass[j] * scale;
        velocity[j][k] += distance[k] * mass[i] * scale;
    }
}

static void simulate_bodies(void)
{
    for (int i = 0; i < BODIES; i++) {
        mass[i] = 1 + i * .1;
        for (int k = 0; k < 3; k++) position[i][k] = (next_random() % 1000) / 100.;
    }
    for (int step = 0; step < 300000; step++) {
        for (int i = 0; i < BODIES; i++)
            for (int j = i + 1; j < BODIES; j++) attract(i, j);
        for (int i = 0; i < BODIES; i++)
            for (int k = 0; k < 3; k++) position[i][k] += velocity[i][k] * 1e-4;
    }
}

static void multiply_matrices(void)
{
    for (int i = 0; i < ORDER; i++)
        for (int j = 0; j < ORDER; j++) {
            left[i][j] = sin(i + j);
            right[i][j] = cos(i - j);
        }
    for (int round = 0; round < 12; round++)
        for (int i = 0; i < ORDER; i++)
            for (int j = 0; j < ORDER; j++) {
                double sum = 0;
                for (int k = 0; k < ORDER; k++) sum += left[i][k] * right[k][j];
                product[i][j] += sum;
            }
}

int main(void)
{
    simulate_bodies();
    multiply_matrices();
    double series = 0;
    for (int i = 1; i < 4000000; i++) series += exp(-i * 1e-6) * log(i);
    printf("%.3f %.3f %.1f\n", position[0][0], product[7][9], series);
}
