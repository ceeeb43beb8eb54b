// Convolution and correlation, as products with a view of the signal's overlapping windows.
#include "ops/filter.h"

td_tensor *tdi_sliding_windows(td_tensor *x, int64_t width) {
    TDI_ACCEPT("convolve", x);
    td_dims shape = td_shape(x), strides = td_strides(x);
    int last = shape.count - 1;
    shape.values[last] -= width - 1;
    shape.values[shape.count++] = width;
    strides.values[strides.count++] = strides.values[last];
    return td_as_strided(x, shape, strides, td_offset(x));
}

tdi_type tdi_shape_of_filter(const tdi_call *call, size_t result) {
    tdi_type type = tdi_shape_of_input(call, result);
    type.shape.values[1] -= td_size(call->inputs[1]) - 1;
    return type;
}

td_tensor *tdi_decompose_filter(const tdi_call *call) {
    td_tensor *x = call->inputs[0], *weights = call->inputs[1];
    td_tensor *products = td_multiply(tdi_sliding_windows(x, td_size(weights)), weights);
    return td_astype(td_sum(products, TD_DIMS(-1), false), tdi_type_of(x).dtype);
}

td_tensor *tdi_filter(td_tensor *x, td_tensor *weights) {
    return tdi_operate(TDI_OPERATION_FILTER, "convolve", TDI_TENSORS(x, weights), TDI_NO_SETTINGS);
}

// The `count` results whose windows lie inside the signal.
static td_tensor *inner(td_tensor *x, td_tensor *weights, int64_t count) {
    td_dims shape = td_shape(x);
    shape.values[shape.count - 1] = count;
    td_tensor *rows = td_reshape(x, TD_DIMS(td_size(x) / td_dim(x, -1), td_dim(x, -1)));
    return td_reshape(tdi_filter(rows, weights), shape);
}

// The `count` results whose first window begins at `start`, and which overhang an end of the signal. Their
// products are masked, since zeros for padding would turn an infinite weight into NaN.
static td_tensor *overhanging(td_tensor *x, td_tensor *weights, int64_t start, int64_t count) {
    td_context *context = td_context_of(x);
    int64_t length = td_dim(x, -1), width = td_size(weights);
    td_tensor *places =
        td_add(td_reshape(td_arange_int(context, TD_I64, start, start + count, 1), TD_DIMS(count, 1)),
               td_iota(context, TD_I64, TD_DIMS(width)));
    td_tensor *near = td_clip(places, td_scalar_int(context, 0), td_scalar_int(context, length - 1));
    td_tensor *products = td_multiply(td_take(x, near, -1), weights);
    td_tensor *terms = td_where(td_equal(near, places), products, tdi_constant(context, td_dtype_of(x), 0));
    return td_astype(td_sum(terms, TD_DIMS(-1), false), td_dtype_of(x));
}

// The results from `first` on of the full convolution.
static td_tensor *convolution(td_tensor *x, td_tensor *taps, int64_t first, int64_t count) {
    TDI_ACCEPT("convolve", x, taps);
    int64_t length = td_dim(x, -1), width = td_size(taps), start = first - (width - 1);
    int64_t inside = tdi_max(length - width + 1, 0), before = inside ? -start : count;
    td_tensor *weights = td_flip(taps, TD_DIMS(0)), *parts[3];
    size_t used = 0;
    if (before) parts[used++] = overhanging(x, weights, start, before);
    if (inside) parts[used++] = inner(x, weights, inside);
    if (count > before + inside) parts[used++] = overhanging(x, weights, inside, count - before - inside);
    return used == 1 ? parts[0] : td_concat(parts, used, -1);
}

static td_tensor *filter(const char *op, td_tensor *x, td_tensor *taps, td_filter_mode mode,
                         bool correlates) {
    TDI_ACCEPT(op, x, taps);
    td_context *context = td_context_of(x);
    if (!td_dim(x, -1) || td_rank(x) == TD_MAX_RANK || td_rank(taps) != 1 || !td_size(taps))
        return tdi_refuse(context, TD_ERROR_SHAPE,
                          "%s: takes rows and a vector, neither empty, not shapes %s and %s", op,
                          tdi_show(td_shape(x)).text, tdi_show(td_shape(taps)).text);
    if (mode < TD_FILTER_FULL || mode > TD_FILTER_VALID)
        return tdi_refuse(context, TD_ERROR_ARGUMENT, "%s: %d is no td_filter_mode", op, (int)mode);
    bool is_swapped = td_size(taps) > td_dim(x, -1);
    int64_t longer = tdi_max(td_dim(x, -1), td_size(taps)), shorter = tdi_min(td_dim(x, -1), td_size(taps));
    // NumPy correlates a longer filter with the signal and reverses that, which moves an even middle.
    const int64_t firsts[] = {0, (shorter - !(correlates && is_swapped)) / 2, shorter - 1};
    const int64_t counts[] = {longer + shorter - 1, longer, longer - shorter + 1};

    td_scope scope = td_scope_begin(context);
    td_dtype dtype = tdi_result_dtype(TDI_TENSORS(x, taps));
    td_dtype wide = dtype == TD_F16 || dtype == TD_BF16 ? TD_F32 : dtype;
    x = td_astype(x, wide);
    taps = td_astype(taps, wide);
    if (correlates) taps = td_flip(tdi_is_kind(dtype, TDI_KIND_COMPLEX) ? td_conj(taps) : taps, TD_DIMS(0));
    td_tensor *sums = is_swapped && td_rank(x) == 1 ? convolution(taps, x, firsts[mode], counts[mode])
                                                    : convolution(x, taps, firsts[mode], counts[mode]);
    return td_scope_end(scope, td_astype(sums, dtype));
}

td_tensor *td_convolve(td_tensor *x, td_tensor *taps, td_filter_mode mode) {
    return filter("convolve", x, taps, mode, false);
}

td_tensor *td_correlate(td_tensor *x, td_tensor *taps, td_filter_mode mode) {
    return filter("correlate", x, taps, mode, true);
}
