// Piecewise linear interpolation, and least squares.
#include "ops/science/numeric.h"

// For real values, at `x` between the knots `segment` and `segment` + 1.
static td_tensor *on_segment(td_tensor *x, td_tensor *knots, td_tensor *values, td_tensor *segment) {
    td_context *context = td_context_of(x);
    td_tensor *next =
        td_minimum(td_add(segment, td_scalar_int(context, 1)), td_scalar_int(context, td_size(knots) - 1));
    td_tensor *x0 = td_take(knots, segment, 0), *x1 = td_take(knots, next, 0);
    td_tensor *y0 = td_take(values, segment, 0), *y1 = td_take(values, next, 0);
    // The last knot's segment has no width. Its slope is not used, but a NaN there would reach the gradient.
    td_tensor *width = td_where(td_equal(next, segment), td_scalar(context, 1), td_subtract(x1, x0));
    td_tensor *slope = td_divide(td_subtract(y1, y0), width);
    td_tensor *forward = td_add(td_multiply(slope, td_subtract(x, x0)), y0);
    // An infinite end gives NaN from its own side, and two equal ones from both.
    td_tensor *backward = td_add(td_multiply(slope, td_subtract(x, x1)), y1);
    backward = td_where(td_logical_and(td_isnan(backward), td_equal(y0, y1)), y0, backward);
    td_tensor *between = td_where(td_isnan(forward), backward, forward);
    return td_where(td_isnan(x), x, td_where(td_equal(x, x0), y0, between));
}

static td_tensor *end_value(td_tensor *given, td_tensor *values, int64_t index) {
    return given ? td_astype(td_reshape(given, TD_NO_DIMS), td_dtype_of(values))
                 : td_select(values, 0, index);
}

td_tensor *td_interp(td_tensor *x, td_tensor *knots, td_tensor *values, td_tensor *left, td_tensor *right) {
    TDI_ACCEPT("interp", x, knots, values, left ? left : x, right ? right : x);
    td_context *context = td_context_of(x);
    if (td_rank(knots) != 1 || td_rank(values) != 1 || td_size(knots) != td_size(values) || !td_size(knots))
        return tdi_refuse(
            context, TD_ERROR_SHAPE,
            "interp: the knots and their values must be vectors of one length, not empty: %s and %s",
            tdi_show(td_shape(knots)).text, tdi_show(td_shape(values)).text);
    if (tdi_is_complex(x) || tdi_is_complex(knots))
        return tdi_refuse(context, TD_ERROR_DTYPE, "interp: only the values may be complex");
    td_scope scope = td_scope_begin(context);
    td_dtype dtype = tdi_working_dtype(tdi_result_dtype(TDI_TENSORS(x, knots, values)));
    x = td_astype(x, tdi_real_dtype(dtype));
    knots = td_astype(knots, tdi_real_dtype(dtype));
    values = td_astype(values, dtype);
    td_tensor *segment = td_searchsorted(td_slice(knots, 0, 1, TD_OPEN, 1), x, true);
    td_tensor *result = on_segment(x, knots, tdi_real_part(values), segment);
    if (tdi_is_complex(values)) result = td_complex(result, on_segment(x, knots, td_imag(values), segment));
    result = td_where(td_less(x, td_select(knots, 0, 0)), end_value(left, values, 0), result);
    result = td_where(td_greater(x, td_select(knots, 0, -1)), end_value(right, values, -1), result);
    return td_scope_end(scope, result);
}

static td_tensor *adjoint(td_tensor *x) { return td_transpose(tdi_conjugate(x)); }

// Fills `results` with the solution, the residuals, the rank and the singular values.
static void least_squares(td_tensor *a, td_tensor *b, double rcond, td_tensor *results[4]) {
    td_dtype dtype = tdi_working_dtype(tdi_result_dtype(TDI_TENSORS(a, b)));
    if (rcond < 0) rcond = (double)tdi_max(td_dim(a, -2), td_dim(a, -1)) * tdi_epsilon(dtype);
    a = td_astype(a, dtype);
    td_tensor *columns = td_astype(td_rank(b) == 1 ? td_expand_dims(b, 1) : b, dtype);
    td_tensor *s, *vh, *u = td_svd(a, false, &s, &vh);
    td_tensor *counts = td_greater(s, td_multiply(td_slice(s, -1, 0, 1, 1), tdi_number(a, rcond)));
    td_tensor *inverses = td_where(counts, td_reciprocal(s), tdi_number(a, 0));
    td_tensor *x =
        td_matmul(adjoint(vh), td_multiply(td_expand_dims(inverses, -1), td_matmul(adjoint(u), columns)));
    results[0] = td_rank(b) == 1 ? td_select(x, -1, 0) : x;
    results[1] = td_sum(td_square(td_abs(td_subtract(td_matmul(a, x), columns))), TD_DIMS(-2), false);
    results[2] = td_count_nonzero(counts, TD_DIMS(-1), false);
    results[3] = s;
}

// NULL if the arguments are sound, else poison.
static td_tensor *refusal(td_tensor *a, td_tensor *b) {
    TDI_ACCEPT("lstsq", a, b);
    if (td_rank(a) >= 2 && td_rank(b) >= 1 && td_dim(a, -2) == td_dim(b, td_rank(b) == 1 ? 0 : -2))
        return NULL;
    return tdi_refuse(td_context_of(a), TD_ERROR_SHAPE,
                      "lstsq: takes a matrix and a right-hand side with as many rows, not shapes %s and %s",
                      tdi_show(td_shape(a)).text, tdi_show(td_shape(b)).text);
}

td_tensor *td_lstsq(td_tensor *a, td_tensor *b, double rcond, td_tensor **residuals, td_tensor **rank,
                    td_tensor **singular_values) {
    td_scope scope = td_scope_begin(td_context_of(a ? a : b));
    td_tensor *poison = refusal(a, b), *results[] = {poison, poison, poison, poison};
    if (!poison && a && b) least_squares(a, b, rcond, results);
    return tdi_deliver(scope, results, (td_tensor * *const[]){residuals, rank, singular_values},
                       TDI_COUNT(results));
}
