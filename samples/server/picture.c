/* The plugin: draws a PNG, JPEG, GIF, BMP or PNM picture as text. It never frees, since each request has an
 * instance of its own. */
#include <rvbox_guest.h>

#include <stdio.h>
#include <string.h>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_NO_STDIO
#include <stb_image.h>

RVBOX_IMPORT(void, respond, (uint64_t response, const char *bytes, size_t length));

enum { COLUMNS = 72, ROWS = 200 };

/* Gives whether it could. */
static int draw(uint64_t response, const unsigned char *file, int size)
{
    static const char shades[] = " .:-=+*#%@";
    char line[COLUMNS + 1];
    int width, height;
    const unsigned char *grey = stbi_load_from_memory(file, size, &width, &height, &(int){ 0 }, 1);
    if (!grey)
        return respond(response, line, snprintf(line, sizeof line, "%.60s\n", stbi_failure_reason())), 0;

    respond(response, line, snprintf(line, sizeof line, "%d x %d\n", width, height));
    long step = 1;
    while (width > COLUMNS * step || height > 2 * ROWS * step) step++;
    for (long y = 0; y < height; y += 2 * step) {
        size_t length = 0;
        for (long x = 0; x < width; x += step)
            line[length++] = shades[grey[y * width + x] * (sizeof shades - 1) / 256];
        line[length++] = '\n';
        respond(response, line, length);
    }
    return 1;
}
RVBOX_EXPORT(draw);

int main(void) { return 0; }
