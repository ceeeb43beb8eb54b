// A tensor's values on the host, a piece at a time. Complex values count as their magnitudes.
#pragma once

#include "command.h"

/// `first` is the row-major position of `values[0]`.
typedef void (*value_visitor)(void *user, const double *values, size_t count, int64_t first);

td_status visit_values(td_tensor *x, value_visitor visit, void *user, td_error *error);

/// The four figures are of the finite values, and NaN if there are none.
typedef struct {
    int64_t finite, nans, infinities;
    double min, max, mean, deviation;
} statistics;

td_status measure(td_tensor *x, statistics *result, td_error *error);
