#include "canvas.h"

#include <errno.h>
#include <math.h>
#include <png.h>
#include <stdio.h>
#include <string.h>

void fill_box(canvas *picture, box area, colour paint) {
    for (int y = area.top > 0 ? area.top : 0; y < area.top + area.height && y < picture->height; y++)
        for (int x = area.left > 0 ? area.left : 0; x < area.left + area.width && x < picture->width; x++)
            picture->pixels[(size_t)y * (size_t)picture->width + (size_t)x] = paint;
}

static uint8_t mix(uint8_t from, uint8_t to, double part) {
    return (uint8_t)lround(from + (to - from) * part);
}

colour blend(colour from, colour to, double part) {
    return (colour){mix(from.red, to.red, part), mix(from.green, to.green, part),
                    mix(from.blue, to.blue, part)};
}

void draw_line(canvas *picture, double x0, double y0, double x1, double y1, double thickness, colour paint) {
    double reach = thickness / 2 + 0.5, dx = x1 - x0, dy = y1 - y0, squared = dx * dx + dy * dy;
    int left = (int)fmax(fmin(x0, x1) - reach, 0),
        right = (int)fmin(fmax(x0, x1) + reach, picture->width - 1);
    int top = (int)fmax(fmin(y0, y1) - reach, 0),
        bottom = (int)fmin(fmax(y0, y1) + reach, picture->height - 1);
    for (int y = top; y <= bottom; y++)
        for (int x = left; x <= right; x++) {
            double along = squared > 0 ? fmin(fmax(((x - x0) * dx + (y - y0) * dy) / squared, 0), 1) : 0;
            double cover = fmin(reach - hypot(x - x0 - along * dx, y - y0 - along * dy), 1);
            if (cover <= 0) continue;
            colour *pixel = &picture->pixels[(size_t)y * (size_t)picture->width + (size_t)x];
            *pixel = blend(*pixel, paint, cover);
        }
}

int write_png(const canvas *picture, const char *path) {
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)picture->width,
                       .height = (png_uint_32)picture->height,
                       .format = PNG_FORMAT_RGB};
    FILE *file = fopen(path, "wb");
    bool written = file && png_image_write_to_stdio(&image, file, 0, picture->pixels, 0, NULL);
    if (file && fclose(file) != 0) written = false;
    return written ? 0
                   : complain(EXIT_REFUSED, "%s: cannot write it: %s", path,
                              errno ? strerror(errno) : image.message);
}
