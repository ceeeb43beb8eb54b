#include "axes.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

enum { TICK = 5, GAP = 4, ROW_SPACING = 50, COLUMN_SPACING = 110, MOST_TICKS = 200 };

const colour INK = {30, 30, 30}, PAPER = {255, 255, 255};

scale scale_of(double low, double high) {
    if (isnan(low) || isnan(high)) return (scale){0, 1, false};
    double margin = high / 2 - low / 2 > DBL_MIN ? 0 : fabs(low) > 1e-300 ? fabs(low) / 2 : 1;
    return (scale){fmax(low - margin, -DBL_MAX), fmin(high + margin, DBL_MAX), false};
}

// Halves first, since the difference of two finite values can overflow.
double fraction_of(scale along, double value) {
    return (value / 2 - along.from / 2) / (along.to / 2 - along.from / 2);
}

void draw_frame(canvas *picture, box area) {
    fill_box(picture, (box){area.left - 1, area.top - 1, area.width + 2, 1}, INK);
    fill_box(picture, (box){area.left - 1, area.top + area.height, area.width + 2, 1}, INK);
    fill_box(picture, (box){area.left - 1, area.top, 1, area.height}, INK);
    fill_box(picture, (box){area.left + area.width, area.top, 1, area.height}, INK);
}

// 1, 2 or 5 times a power of ten, for at most `intervals` of them.
static double tick_step(scale along, int intervals) {
    double least = fabs(along.to / 2 - along.from / 2) / (intervals > 3 ? intervals : 3) * 2;
    double power = pow(10, floor(log10(least))), ratio = least / power;
    double step = power * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
    return along.whole ? fmax(step, 1) : step;
}

// With just the digits that tell neighbours apart.
static phrase tick_label(double value, double step, double largest) {
    int last = (int)floor(log10(step) + 1e-9), first = (int)floor(log10(largest));
    phrase label = {"0"};
    if (value == 0) return label;
    if (first < 7 && first > -4)
        snprintf(label.text, sizeof label.text, "%.*f", last < 0 ? -last : 0, value);
    else
        snprintf(label.text, sizeof label.text, "%.*g", first > last ? first - last + 1 : 1, value);
    return label;
}

static void draw_tick(canvas *picture, box area, side where, double fraction, const char *label) {
    int right = area.left + area.width, bottom = area.top + area.height;
    int x = area.left + (int)fmin(fraction * area.width, area.width - 1);
    int y = bottom - 1 - (int)fmin(fraction * area.height, area.height - 1);
    if (where == SIDE_BOTTOM) {
        fill_box(picture, (box){x, bottom, 1, TICK}, INK);
        draw_text(picture, x, bottom + TICK + GAP + GLYPH_HEIGHT / 2.0, 0.5, label, INK);
    } else if (where == SIDE_LEFT) {
        fill_box(picture, (box){area.left - TICK, y, TICK, 1}, INK);
        draw_text(picture, area.left - TICK - GAP, y, 1, label, INK);
    } else {
        fill_box(picture, (box){right, y, TICK, 1}, INK);
        draw_text(picture, right + TICK + GAP, y, 0, label, INK);
    }
}

void draw_axis(canvas *picture, box area, side where, scale along, const char *label) {
    double low = fmin(along.from, along.to), high = fmax(along.from, along.to);
    double step =
        tick_step(along, where == SIDE_BOTTOM ? area.width / COLUMN_SPACING : area.height / ROW_SPACING);
    double first = ceil(low / step - 1e-9);
    for (int i = 0; i < MOST_TICKS && first + i <= high / step + 1e-9; i++) {
        double value = (first + i) * step;
        draw_tick(picture, area, where, fmax(fraction_of(along, value), 0),
                  tick_label(value, step, fmax(fabs(low), fabs(high))).text);
    }
    if (where == SIDE_BOTTOM)
        draw_text(picture, area.left + area.width / 2.0, area.top + area.height + 3.5 * GLYPH_HEIGHT, 0.5,
                  label, INK);
    else if (where == SIDE_LEFT)
        draw_text(picture, area.left - TICK - GAP, area.top - 1.5 * GLYPH_HEIGHT, 1, label, INK);
    else
        draw_text(picture, area.left, area.top - 1.5 * GLYPH_HEIGHT, 0, label, INK);
}

colour colour_at(double fraction) {
    // Even samples of the viridis colour map, which is in the public domain.
    static const colour stops[] = {{68, 1, 84},    {71, 45, 123},  {59, 82, 139},
                                   {44, 114, 142}, {33, 145, 140}, {40, 174, 128},
                                   {94, 201, 98},  {173, 220, 48}, {253, 231, 37}};
    if (isnan(fraction)) return (colour){200, 200, 200};
    size_t last = COUNT(stops) - 1;
    double place = fmin(fmax(fraction, 0), 1) * (double)last;
    size_t below = (size_t)fmin(place, (double)last - 1);
    return blend(stops[below], stops[below + 1], place - (double)below);
}

void draw_colour_scale(canvas *picture, box area, scale along) {
    for (int row = 0; row < area.height; row++)
        fill_box(picture, (box){area.left, area.top + row, area.width, 1},
                 colour_at(1 - row / (area.height - 1.0)));
    draw_frame(picture, area);
    draw_axis(picture, area, SIDE_RIGHT, along, "value");
}
