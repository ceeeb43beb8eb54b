// An RGB picture with lines and text. Coordinates are pixels from the top left; drawing is clipped.
#pragma once

#include "command.h"

typedef struct {
    uint8_t red, green, blue;
} colour;

typedef struct {
    int width, height;
    colour *pixels;
} canvas;

typedef struct {
    int left, top, width, height;
} box;

enum { GLYPH_ADVANCE = 9, GLYPH_HEIGHT = 11 };

colour blend(colour from, colour to, double part);
void fill_box(canvas *picture, box area, colour paint);

/// Smoothed, with round ends. The centre of the top left pixel is (0, 0).
void draw_line(canvas *picture, double x0, double y0, double x1, double y1, double thickness, colour paint);

/// `y` is the middle of a capital. `anchor` is 0 to start at `x`, 0.5 to centre on it, and 1 to end there.
/// Characters outside ASCII are drawn as boxes.
void draw_text(canvas *picture, double x, double y, double anchor, const char *text, colour paint);
int text_width(const char *text);

/// Returns the exit status.
int write_png(const canvas *picture, const char *path);
