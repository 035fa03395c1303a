/* PNG and JPEG, written and read back. */
#include "inputs.h"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_NO_SIMD
#define STBI_NO_THREAD_LOCALS
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

enum { WIDTH = 1280, HEIGHT = 960 };

static unsigned char *file;
static int file_size;

static void append(void *context, void *data, int size)
{
    (void)context;
    memcpy(file + file_size, data, size);
    file_size += size;
}

int main(void)
{
    unsigned char *picture = make_picture(WIDTH, HEIGHT);
    file = malloc(WIDTH * HEIGHT * 6);
    long sum = 0;
    for (int round = 0; round < 6; round++) {
        file_size = 0;
        if (round)
            stbi_write_jpg_to_func(append, NULL, WIDTH, HEIGHT, 3, picture, 90);
        else
            stbi_write_png_to_func(append, NULL, WIDTH, HEIGHT, 3, picture, WIDTH * 3);
        for (int i = 0; i < 2; i++) {
            int width, height, channels;
            unsigned char *decoded = stbi_load_from_memory(file, file_size, &width, &height, &channels, 3);
            sum += decoded[1000];
            free(decoded);
        }
    }
    printf("%ld\n", sum);
}
