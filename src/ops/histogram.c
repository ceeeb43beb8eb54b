// Counting into bins, as a scattered sum.
#include "ops/ops.h"

// Up to this many bins, comparing each element with each bin costs less than a scatter, which for some
// weights is a sort.
enum { MOST_COMPARED = 4, MOST_COMPARED_WITH_WEIGHTS = 32 };

// `bins` is an i32 vector, in which `length` stands for an element that is left out.
static td_tensor *tally(td_tensor *bins, td_tensor *weights, int64_t length) {
    TDI_ACCEPT("bincount", bins);
    td_context *context = td_context_of(bins);
    td_dtype dtype = weights ? tdi_value_dtype(td_dtype_of(weights)) : TD_I64;
    if (weights) weights = td_reshape(weights, td_shape(bins));
    if (length <= (weights ? MOST_COMPARED_WITH_WEIGHTS : MOST_COMPARED)) {
        td_tensor *is_in = td_equal(td_iota(context, TD_I32, TD_DIMS(length, 1)), bins);
        td_tensor *terms = weights ? td_where(is_in, weights, tdi_constant(context, dtype, 0)) : is_in;
        return td_astype(td_sum(terms, TD_DIMS(1), false), dtype);
    }
    if (!weights) weights = td_ones(context, dtype, td_shape(bins));
    td_tensor *zeros = td_zeros(context, dtype, TD_DIMS(length + 1));
    return td_slice(td_scatter(zeros, &bins, 1, TD_DIMS(0), weights, TD_SCATTER_ADD), 0, 0, length, 1);
}

// NULL if the arguments are sound, else poison.
static td_tensor *refusal(const char *op, td_tensor *x, td_tensor *weights, int64_t length) {
    TDI_ACCEPT(op, x, weights ? weights : x);
    td_context *context = td_context_of(x);
    if (length < 0 || length >= INT32_MAX)
        return tdi_refuse(context, length < 0 ? TD_ERROR_ARGUMENT : TD_ERROR_LIMIT,
                          "%s: the number of bins must be from 0 to 2^31 - 2, not %" PRId64, op, length);
    bool agrees = !weights || td_rank(weights) == td_rank(x);
    for (int axis = 0; weights && axis < td_rank(x); axis++)
        agrees &= td_dim(weights, axis) == td_dim(x, axis);
    if (agrees) return NULL;
    return tdi_refuse(context, TD_ERROR_SHAPE, "%s: the weights have shape %s, but the values %s", op,
                      tdi_show(td_shape(weights)).text, tdi_show(td_shape(x)).text);
}

td_tensor *td_bincount(td_tensor *x, td_tensor *weights, int64_t length) {
    td_tensor *poison = refusal("bincount", x, weights, length);
    if (poison || !x) return poison;
    td_context *context = td_context_of(x);
    if (!tdi_is_kind(td_dtype_of(x), TDI_KIND_BOOL | TDI_KIND_INTEGER))
        return tdi_refuse(context, TD_ERROR_DTYPE, "bincount: takes integers, not %s",
                          td_dtype_name(td_dtype_of(x)));
    td_scope scope = td_scope_begin(context);
    td_tensor *given = td_reshape(x, TD_DIMS(-1)), *bound = td_scalar_int(context, length);
    td_tensor *ok = td_logical_and(td_greater_equal(given, td_scalar_int(context, 0)), td_less(given, bound));
    tdi_fault fault = {TD_ERROR_ARGUMENT, "bincount", "%s: %" PRId64 " is negative, or not below %" PRId64};
    td_tensor *bins = tdi_require(td_where(ok, td_astype(given, TD_I32), bound), ok, given, bound, fault);
    return td_scope_end(scope, tally(bins, weights, length));
}

td_tensor *td_histogram(td_tensor *x, td_tensor *edges, td_tensor *weights) {
    TDI_ACCEPT("histogram", x, edges);
    td_context *context = td_context_of(x);
    if (td_rank(edges) != 1 || !td_size(edges))
        return tdi_refuse(context, TD_ERROR_SHAPE,
                          "histogram: the edges must be a vector of at least one, not %s",
                          tdi_show(td_shape(edges)).text);
    int64_t length = td_size(edges) - 1;
    td_tensor *poison = refusal("histogram", x, weights, length);
    if (poison) return poison;
    td_scope scope = td_scope_begin(context);
    td_tensor *values = td_reshape(x, TD_DIMS(-1)), *zero = td_scalar_int(context, 0);
    td_tensor *starts = td_slice(edges, 0, 0, length, 1), *ends = td_slice(edges, 0, 1, TD_OPEN, 1);
    td_tensor *is_inside = td_logical_and(td_greater_equal(values, td_select(edges, 0, 0)),
                                          td_less_equal(values, td_select(edges, 0, -1)));
    td_tensor *found =
        td_subtract(td_astype(td_searchsorted(starts, values, true), TD_I32), td_scalar_int(context, 1));
    td_tensor *counts = tally(td_where(is_inside, found, td_scalar_int(context, length)), weights, length);
    tdi_fault fault = {TD_ERROR_ARGUMENT, "histogram", "%s: the edges must ascend"};
    return td_scope_end(scope, tdi_require(counts, td_logical_not(td_less(ends, starts)), zero, zero, fault));
}
