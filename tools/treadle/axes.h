// Scales, their ticks and labels, and the colour scale.
#pragma once

#include "canvas.h"

/// `from` is at the left or the bottom, and may be the larger.
typedef struct {
    double from, to;
    bool whole; ///< Ticks fall on integers.
} scale;

typedef enum { SIDE_LEFT, SIDE_BOTTOM, SIDE_RIGHT } side;

extern const colour INK, PAPER;

/// The scale of values from `low` to `high`, widened if those are equal or NaN.
scale scale_of(double low, double high);

/// 0 at `from` and 1 at `to`.
double fraction_of(scale along, double value);

void draw_frame(canvas *picture, box area);
void draw_axis(canvas *picture, box area, side where, scale along, const char *label);

/// Dark blue at 0 to yellow at 1, lighter all the way; grey for NaN.
colour colour_at(double fraction);
void draw_colour_scale(canvas *picture, box area, scale along);
