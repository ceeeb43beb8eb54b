#include "charts.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const colour SERIES = {31, 104, 172};

static td_status fail_memory(td_error *error) {
    snprintf(error->message, sizeof error->message, "out of memory");
    return error->status = TD_ERROR_MEMORY;
}

static int at_most(int64_t count, int limit) { return count < limit ? (int)count : limit; }
static scale index_scale(int64_t count) { return (scale){-0.5, (double)count - 0.5, true}; }

typedef struct {
    double mean;
    int64_t count;
    double other; ///< What to show if no value is finite.
} cell;

typedef struct {
    int64_t rows, columns;
    int height, width; ///< In cells, of which there are no more than pixels.
    cell *cells;
} grid;

static void add_to_cells(void *user, const double *values, size_t count, int64_t first) {
    grid *map = user;
    int64_t row = first / map->columns, column = first % map->columns;
    for (size_t i = 0; i < count; i++) {
        cell *into =
            &map->cells[row * map->height / map->rows * map->width + column * map->width / map->columns];
        if (isfinite(values[i])) {
            double share = 1 / (double)++into->count;
            into->mean += values[i] * share - into->mean * share;
        } else {
            into->other = values[i];
        }
        if (++column == map->columns) {
            column = 0;
            row++;
        }
    }
}

static void paint_cells(chart *plot, const grid *map, scale values) {
    box area = plot->area;
    for (int y = 0; y < area.height; y++)
        for (int x = 0; x < area.width; x++) {
            const cell *at =
                &map->cells[y * map->height / area.height * map->width + x * map->width / area.width];
            fill_box(&plot->picture, (box){area.left + x, area.top + y, 1, 1},
                     colour_at(fraction_of(values, at->count ? at->mean : at->other)));
        }
}

td_status draw_heat_map(chart *plot, td_error *error) {
    enum { SCALE_ROOM = 90, SCALE_GAP = 18, SCALE_WIDTH = 18 };
    td_tensor *matrix = td_squeeze(plot->tensor, TD_ALL_AXES);
    if (td_rank(plot->tensor) <= 2) matrix = plot->tensor;
    grid map = {.columns = td_rank(matrix) ? td_dim(matrix, -1) : 1};
    box *area = &plot->area;
    area->width -= SCALE_ROOM;
    map.rows = td_size(plot->tensor) / map.columns;
    map.height = at_most(map.rows, area->height);
    map.width = at_most(map.columns, area->width);
    size_t cells = (size_t)map.height * (size_t)map.width;
    if (!(map.cells = calloc(cells, sizeof *map.cells))) return fail_memory(error);
    td_status status = visit_values(plot->tensor, add_to_cells, &map, error);

    double low = NAN, high = NAN;
    for (size_t i = 0; i < cells; i++) {
        if (map.cells[i].count == 0) continue;
        low = fmin(low, map.cells[i].mean);
        high = fmax(high, map.cells[i].mean);
    }
    scale values = plot->has_range ? plot->range : scale_of(low, high), rows = index_scale(map.rows);
    paint_cells(plot, &map, values);
    free(map.cells);
    draw_axis(&plot->picture, *area, SIDE_LEFT, (scale){rows.to, rows.from, true}, "row");
    draw_axis(&plot->picture, *area, SIDE_BOTTOM, index_scale(map.columns), "column");
    draw_colour_scale(&plot->picture,
                      (box){area->left + area->width + SCALE_GAP, area->top, SCALE_WIDTH, area->height},
                      values);
    if (map.height < map.rows || map.width < map.columns)
        snprintf(plot->note, sizeof plot->note, ", means of up to %" PRId64 "x%" PRId64,
                 (map.rows - 1) / map.height + 1, (map.columns - 1) / map.width + 1);
    return status;
}

// The values that fall in one column of pixels. Their whole span is drawn, so that no spike is lost.
typedef struct {
    double first, last, low, high;
    bool started;
} span;

typedef struct {
    int64_t values;
    int count;
    span *spans;
} trace;

static void add_to_spans(void *user, const double *values, size_t count, int64_t first) {
    trace *line = user;
    for (size_t i = 0; i < count; i++) {
        span *into = &line->spans[(first + (int64_t)i) * line->count / line->values];
        double value = isfinite(values[i]) ? values[i] : NAN;
        if (!into->started) *into = (span){value, value, value, value, true};
        into->last = value;
        into->low = fmin(into->low, value);
        into->high = fmax(into->high, value);
    }
}

// Leaves a gap for NaN, and keeps values outside the scale at its ends.
static void draw_segment(chart *plot, scale values, const double x[2], const double value[2],
                         double thickness) {
    double y[2];
    if (isnan(value[0]) || isnan(value[1])) return;
    for (int end = 0; end < 2; end++)
        y[end] = plot->area.top +
                 (1 - fmin(fmax(fraction_of(values, value[end]), 0), 1)) * (plot->area.height - 1);
    draw_line(&plot->picture, x[0], y[0], x[1], y[1], thickness, SERIES);
}

td_status draw_line_chart(chart *plot, td_error *error) {
    enum { ROOM_FOR_DOTS = 12 };
    static const double pen = 1.5, dot = 5, margin = 0.03;
    trace line = {td_size(plot->tensor), at_most(td_size(plot->tensor), plot->area.width), NULL};
    if (!(line.spans = calloc((size_t)line.count, sizeof *line.spans))) return fail_memory(error);
    td_status status = visit_values(plot->tensor, add_to_spans, &line, error);

    scale values = plot->has_range ? plot->range : scale_of(plot->measured.min, plot->measured.max);
    double room = values.to * margin - values.from * margin, pitch = (double)plot->area.width / line.count;
    if (!plot->has_range) values = scale_of(values.from - room, values.to + room);
    for (int i = 0; i < line.count; i++) {
        const span *at = &line.spans[i];
        double x = plot->area.left + (i + 0.5) * pitch - 0.5;
        draw_segment(plot, values, (double[]){x, x}, (double[]){at->low, at->high},
                     pitch >= ROOM_FOR_DOTS ? dot : pen);
        if (i > 0)
            draw_segment(plot, values, (double[]){x - pitch, x}, (double[]){at[-1].last, at->first}, pen);
    }
    free(line.spans);
    draw_axis(&plot->picture, plot->area, SIDE_LEFT, values, "value");
    draw_axis(&plot->picture, plot->area, SIDE_BOTTOM, index_scale(line.values), "index");
    return status;
}

typedef struct {
    scale values;
    int count;
    int64_t *totals;
} bins;

static void add_to_bins(void *user, const double *values, size_t count, int64_t first) {
    (void)first;
    bins *histogram = user;
    for (size_t i = 0; i < count; i++) {
        double fraction = fraction_of(histogram->values, values[i]);
        if (fraction >= 0 && fraction <= 1)
            histogram->totals[at_most((int64_t)(fraction * histogram->count), histogram->count - 1)]++;
    }
}

td_status draw_histogram(chart *plot, td_error *error) {
    enum { ROOM_FOR_GAPS = 5 };
    static const double headroom = 1.05;
    box area = plot->area;
    bins histogram = {plot->has_range ? plot->range : scale_of(plot->measured.min, plot->measured.max),
                      at_most(plot->bins, area.width), NULL};
    if (!(histogram.totals = calloc((size_t)histogram.count, sizeof *histogram.totals)))
        return fail_memory(error);
    td_status status = visit_values(plot->tensor, add_to_bins, &histogram, error);

    scale counts = {0, headroom, true};
    for (int i = 0; i < histogram.count; i++)
        counts.to = fmax(counts.to, headroom * (double)histogram.totals[i]);
    for (int i = 0; i < histogram.count; i++) {
        // Rounding up keeps a bin of one outlier visible.
        int height = (int)ceil(fraction_of(counts, (double)histogram.totals[i]) * area.height);
        int left = i * area.width / histogram.count, width = (i + 1) * area.width / histogram.count - left;
        fill_box(&plot->picture,
                 (box){area.left + left, area.top + area.height - height, width - (width >= ROOM_FOR_GAPS),
                       height},
                 SERIES);
    }
    free(histogram.totals);
    draw_axis(&plot->picture, area, SIDE_LEFT, counts, "count");
    draw_axis(&plot->picture, area, SIDE_BOTTOM, histogram.values, "value");
    snprintf(plot->note, sizeof plot->note, ", %d bins", histogram.count);
    return status;
}
