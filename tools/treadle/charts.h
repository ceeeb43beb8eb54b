// The three kinds of plot.
#pragma once

#include "axes.h"
#include "values.h"

typedef struct {
    canvas picture;
    box area; ///< Inside the axes.
    td_tensor *tensor;
    statistics measured;
    bool has_range;
    scale range;
    int bins;
    char note[128]; ///< How the values were reduced to pixels, if a reader needs to know.
} chart;

/// The tensor must have elements.
td_status draw_heat_map(chart *plot, td_error *error);
td_status draw_line_chart(chart *plot, td_error *error);
td_status draw_histogram(chart *plot, td_error *error);
