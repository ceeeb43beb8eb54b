// Medians and quantiles: each row is put in order, and read at the positions that the method gives.
#include <math.h>

#include "ops/order_statistic.h"

typedef struct {
    td_tensor *matrix; ///< (rows, length).
    td_tensor *sorted; ///< Its rows with NaN last, or the part of a lone row that begins at `offset`.
    td_tensor *offset; ///< NULL for whole rows.
    td_tensor *count;  ///< The float64 number of elements that take part, for all rows or as a column.
    td_dims shape;     ///< Of a result with one value for each row.
    bool skips_nan;
} sample;

static bool is_inexact(const td_tensor *x) {
    return !tdi_is_kind(td_dtype_of(x), TDI_KIND_BOOL | TDI_KIND_INTEGER);
}

static td_tensor *number(const td_tensor *x, double value) { return td_scalar(td_context_of(x), value); }
static td_tensor *plus(td_tensor *x, double term) { return td_add(x, number(x, term)); }

static sample rows_of(td_tensor *x, uint32_t mask, bool skips_nan, bool keepdims) {
    sample result = {0};
    td_dims permutation = {0};
    int64_t rows = 1, length = 1;
    for (int axis = 0; axis < td_rank(x); axis++) {
        bool is_reduced = mask >> axis & 1;
        *(is_reduced ? &length : &rows) *= td_dim(x, axis);
        if (!is_reduced) permutation.values[permutation.count++] = axis;
        if (!is_reduced || keepdims)
            result.shape.values[result.shape.count++] = is_reduced ? 1 : td_dim(x, axis);
    }
    for (int axis = 0; axis < td_rank(x); axis++)
        if (mask >> axis & 1) permutation.values[permutation.count++] = axis;
    td_context *context = td_context_of(x);
    td_tensor *matrix = td_reshape(td_permute(x, permutation), TD_DIMS(rows, length));
    if (!length)
        matrix = td_full(is_inexact(x) ? tdi_value_dtype(td_dtype_of(x)) : TD_F64, TD_DIMS(rows, 1),
                         number(x, NAN));
    result.matrix = matrix;
    result.skips_nan = skips_nan;
    result.count = tdi_constant(context, TD_F64, (double)td_dim(matrix, 1));
    if (skips_nan && is_inexact(x))
        result.count = td_subtract(result.count, td_count_nonzero(td_isnan(matrix), TD_DIMS(1), true));
    return result;
}

// Whole `positions` may lie past either end of the elements that take part.
static td_tensor *index_of(const sample *rows, td_tensor *positions) {
    td_tensor *zero = number(positions, 0), *last = td_maximum(plus(rows->count, -1), zero);
    return td_astype(td_clip(positions, zero, last), TD_I64);
}

// Sorts enough to give the elements on both sides of `positions`.
static void order(sample *rows, td_tensor *positions) {
    td_tensor *x = rows->matrix;
    if (td_dim(x, 0) != 1 || td_size(x) < TDI_SHORTEST_SELECTION || td_size(positions) != 1 ||
        tdi_is_kind(td_dtype_of(x), TDI_KIND_COMPLEX)) {
        rows->sorted = td_sort(x, 1, false);
        return;
    }
    if (is_inexact(x)) x = td_where(td_isnan(x), number(x, INFINITY), x);
    rows->offset = td_reshape(index_of(rows, td_floor(positions)), TD_NO_DIMS);
    rows->sorted = td_expand_dims(tdi_select_ranks(td_reshape(x, TD_DIMS(-1)), rows->offset), 0);
}

static td_tensor *element(const sample *rows, td_tensor *positions) {
    td_context *context = td_context_of(positions);
    td_tensor *indices = index_of(rows, positions);
    if (rows->offset)
        indices = td_clip(td_subtract(indices, rows->offset), td_scalar_int(context, 0),
                          td_scalar_int(context, td_size(rows->sorted) - 1));
    if (td_rank(indices) < 2) indices = td_reshape(indices, TD_DIMS(1, -1));
    return td_take_along_axis(rows->sorted, indices, 1);
}

static td_tensor *unless_nan(const sample *rows, td_tensor *values) {
    if (!is_inexact(rows->matrix)) return values;
    if (rows->offset) {
        td_tensor *is_nan = rows->skips_nan ? td_logical_not(rows->count)
                                            : td_any(td_isnan(rows->matrix), TD_ALL_AXES, false);
        return td_where(is_nan, number(values, NAN), values);
    }
    td_tensor *last = element(rows, rows->count);
    return td_where(td_isnan(last), last, values);
}

static td_tensor *median(const char *op, td_tensor *x, td_dims axes, bool skips_nan, bool keepdims) {
    TDI_ACCEPT(op, x);
    uint32_t mask;
    TDI_CHECK(td_context_of(x), tdi_check_axes(op, td_rank(x), axes, &mask, &error));
    td_scope scope = td_scope_begin(td_context_of(x));
    sample rows = rows_of(x, mask, skips_nan, keepdims);
    td_dtype dtype = is_inexact(x) ? tdi_value_dtype(td_dtype_of(x)) : TD_F64;
    td_dtype wide = td_promote_types(dtype, TD_F32);
    td_tensor *middle = td_multiply(plus(rows.count, -1), number(x, 0.5)), *below = td_floor(middle);
    order(&rows, middle);
    td_tensor *low = td_astype(element(&rows, below), wide),
              *high = td_astype(element(&rows, td_ceil(middle)), wide);
    td_tensor *mean = td_where(td_equal(below, middle), low, td_divide(td_add(low, high), number(x, 2)));
    return td_scope_end(scope, td_reshape(td_astype(unless_nan(&rows, mean), dtype), rows.shape));
}

td_tensor *td_median(td_tensor *x, td_dims axes, bool keepdims) {
    return median("median", x, axes, false, keepdims);
}

td_tensor *td_nanmedian(td_tensor *x, td_dims axes, bool keepdims) {
    return median("nanmedian", x, axes, true, keepdims);
}

// Hyndman and Fan's family, in the order of operations that gives NumPy's roundings.
static td_tensor *plotting_position(td_tensor *count, td_tensor *q, double alpha, double beta) {
    td_tensor *correction = plus(td_multiply(q, number(q, 1 - alpha - beta)), alpha);
    return plus(td_add(td_multiply(count, q), correction), -1);
}

// Where the quantile lies among the sorted elements.
static td_tensor *position_of(td_quantile_method method, td_tensor *count, td_tensor *q) {
    td_tensor *linear = td_multiply(plus(count, -1), q), *step = plus(td_multiply(count, q), -1);
    switch (method) {
    case TD_QUANTILE_LINEAR: return linear;
    case TD_QUANTILE_INVERTED_CDF: return td_ceil(step);
    case TD_QUANTILE_AVERAGED_INVERTED_CDF:
        return td_where(td_equal(td_floor(step), step), plus(step, 0.5), td_ceil(step));
    case TD_QUANTILE_CLOSEST_OBSERVATION: return plus(td_round(td_multiply(count, q)), -1);
    case TD_QUANTILE_INTERPOLATED_INVERTED_CDF: return plotting_position(count, q, 0, 1);
    case TD_QUANTILE_HAZEN: return plotting_position(count, q, 0.5, 0.5);
    case TD_QUANTILE_WEIBULL: return plotting_position(count, q, 0, 0);
    case TD_QUANTILE_MEDIAN_UNBIASED: return plotting_position(count, q, 1.0 / 3, 1.0 / 3);
    case TD_QUANTILE_NORMAL_UNBIASED: return plotting_position(count, q, 3.0 / 8, 3.0 / 8);
    case TD_QUANTILE_LOWER: return td_floor(linear);
    case TD_QUANTILE_HIGHER: return td_ceil(linear);
    case TD_QUANTILE_NEAREST: return td_round(linear);
    case TD_QUANTILE_MIDPOINT: return td_multiply(td_add(td_floor(linear), td_ceil(linear)), number(q, 0.5));
    }
    return tdi_refuse(td_context_of(q), TD_ERROR_ARGUMENT, "quantile: %d is no td_quantile_method",
                      (int)method);
}

static bool picks_an_element(td_quantile_method method) {
    return method == TD_QUANTILE_INVERTED_CDF || method == TD_QUANTILE_CLOSEST_OBSERVATION ||
           method == TD_QUANTILE_LOWER || method == TD_QUANTILE_HIGHER || method == TD_QUANTILE_NEAREST;
}

// From the nearer neighbour, so that the result is monotonic and exact at both ends.
static td_tensor *interpolate(const sample *rows, td_tensor *position, td_dtype dtype) {
    td_tensor *below = td_floor(position), *share = td_astype(td_subtract(position, below), dtype);
    td_tensor *low = td_astype(element(rows, below), dtype),
              *high = td_astype(element(rows, plus(below, 1)), dtype);
    td_tensor *gap = td_subtract(high, low);
    return td_where(td_less(share, number(share, 0.5)), td_add(low, td_multiply(gap, share)),
                    td_add(high, td_multiply(gap, plus(share, -1))));
}

static td_tensor *checked_fractions(const char *op, td_tensor *q) {
    q = td_reshape(td_astype(q, TD_F64), TD_DIMS(1, td_size(q)));
    td_tensor *zero = td_scalar_int(td_context_of(q), 0);
    td_tensor *ok = td_logical_and(td_greater_equal(q, zero), td_less_equal(q, number(q, 1)));
    return tdi_require(q, ok, zero, zero, (tdi_fault){TD_ERROR_ARGUMENT, op, "%s: q must be from 0 to 1"});
}

static td_tensor *quantile(const char *op, td_tensor *x, td_tensor *q, td_dims axes,
                           td_quantile_method method, bool skips_nan, bool keepdims) {
    TDI_ACCEPT(op, x, q);
    td_context *context = td_context_of(x);
    td_dtype dtype = tdi_result_dtype(TDI_TENSORS(x, q));
    if (tdi_is_kind(dtype, TDI_KIND_COMPLEX))
        return tdi_refuse(context, TD_ERROR_DTYPE, "%s: takes real numbers, not %s", op,
                          td_dtype_name(dtype));
    if (!is_inexact(x)) dtype = TD_F64;
    uint32_t mask;
    TDI_CHECK(context, tdi_check_axes(op, td_rank(x), axes, &mask, &error));
    td_scope scope = td_scope_begin(context);
    sample rows = rows_of(x, mask, skips_nan, keepdims);
    td_dims shape = td_shape(q);
    if (shape.count + rows.shape.count > TD_MAX_RANK)
        return td_scope_end(scope,
                            tdi_refuse(context, TD_ERROR_LIMIT, "%s: rank %d is more than the limit of %d",
                                       op, (int)(shape.count + rows.shape.count), TD_MAX_RANK));
    for (int axis = 0; axis < rows.shape.count; axis++) shape.values[shape.count++] = rows.shape.values[axis];
    td_tensor *position = position_of(method, rows.count, checked_fractions(op, q));
    order(&rows, position);
    td_tensor *values =
        picks_an_element(method) ? element(&rows, position) : interpolate(&rows, position, dtype);
    return td_scope_end(scope, td_reshape(td_transpose(unless_nan(&rows, values)), shape));
}

td_tensor *td_quantile(td_tensor *x, td_tensor *q, td_dims axes, td_quantile_method method, bool keepdims) {
    return quantile("quantile", x, q, axes, method, false, keepdims);
}

td_tensor *td_nanquantile(td_tensor *x, td_tensor *q, td_dims axes, td_quantile_method method,
                          bool keepdims) {
    return quantile("nanquantile", x, q, axes, method, true, keepdims);
}
