/* Single precision in C: scales a picture up and down through stb's filters. */
#include "inputs.h"

#define STB_IMAGE_RESIZE_IMPLEMENTATION
#include <stb/stb_image_resize.h>

enum { WIDTH = 1280, HEIGHT = 960 };

int main(void)
{
    unsigned char *picture = make_picture(WIDTH, HEIGHT), *scaled = malloc(WIDTH * HEIGHT * 12);
    for (int eighths = 2; eighths <= 16; eighths++) {
        int width = WIDTH * eighths / 8, height = HEIGHT * eighths / 8;
        stbir_resize_uint8_srgb(picture, WIDTH, HEIGHT, 0, scaled, width, height, 0, 3,
                                STBIR_ALPHA_CHANNEL_NONE, 0);
        long sum = 0;
        for (int i = 0; i < width * height * 3; i += 17) sum += scaled[i];
        printf("%ld\n", sum);
    }
}
