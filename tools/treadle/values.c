#include "values.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { PIECE = 1 << 20 };

// The device converts only to float32, and only what that holds exactly: float64 may be emulated there.
static td_status read_piece(td_tensor *piece, double *values, float *singles, td_error *error) {
    size_t count = (size_t)td_size(piece);
    if (td_dtype_of(piece) == TD_C64 || td_dtype_of(piece) == TD_C128) piece = td_abs(piece);
    if (td_promote_types(td_dtype_of(piece), TD_F32) != TD_F32)
        return td_read(td_astype(piece, TD_F64), values, count * sizeof *values, error);
    td_status status = td_read(td_astype(piece, TD_F32), singles, count * sizeof *singles, error);
    for (size_t i = 0; status == TD_OK && i < count; i++) values[i] = singles[i];
    return status;
}

td_status visit_values(td_tensor *x, value_visitor visit, void *user, td_error *error) {
    td_tensor *flat = td_reshape(x, TD_DIMS(td_size(x)));
    td_status status = td_eval(&flat, 1, error);
    double *values = malloc(PIECE * sizeof *values);
    float *singles = malloc(PIECE * sizeof *singles);
    if (!values || !singles) {
        status = error->status = TD_ERROR_MEMORY;
        snprintf(error->message, sizeof error->message, "out of memory");
    }
    for (int64_t first = 0; status == TD_OK && first < td_size(flat); first += PIECE) {
        td_scope scope = td_scope_begin(td_context_of(flat));
        td_tensor *piece = td_slice(flat, 0, first, first + PIECE, 1);
        status = read_piece(piece, values, singles, error);
        if (status == TD_OK) visit(user, values, (size_t)td_size(piece), first);
        td_scope_end(scope, NULL);
    }
    free(values);
    free(singles);
    return status;
}

typedef struct {
    statistics result;
    long double mean, squares; ///< `squares` is the sum of squared distances from the mean.
} moments;

// Two passes over the piece, and then Chan's rule to merge it with those before.
static void add_moments(void *user, const double *values, size_t count, int64_t first) {
    (void)first;
    moments *all = user;
    statistics *result = &all->result;
    long double sum = 0, squares = 0;
    int64_t finite = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i])) {
            ++*(isnan(values[i]) ? &result->nans : &result->infinities);
            continue;
        }
        finite++;
        sum += values[i];
        if (!(values[i] >= result->min)) result->min = values[i];
        if (!(values[i] <= result->max)) result->max = values[i];
    }
    if (finite == 0) return;
    long double mean = sum / finite, shift = mean - all->mean,
                share = (long double)finite / (result->finite + finite);
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i])) squares += (values[i] - mean) * (values[i] - mean);
    all->squares += squares + shift * shift * share * result->finite;
    all->mean += shift * share;
    result->finite += finite;
    result->mean = (double)all->mean;
    result->deviation = (double)sqrtl(all->squares / result->finite);
}

td_status measure(td_tensor *x, statistics *result, td_error *error) {
    moments all = {.result = {.min = NAN, .max = NAN, .mean = NAN, .deviation = NAN}};
    td_status status = visit_values(x, add_moments, &all, error);
    *result = all.result;
    return status;
}
