// Pooling. What the core's pooling cannot express is a gather of each window's taps.
#include "onnx/ops/window.h"

static bool suits_core(tdo_call *call, const tdo_windows *w, td_pool_desc *desc) {
    *desc = (td_pool_desc){sizeof *desc, w->kernel, w->stride, w->before,
                           .ceil_mode = tdo_int(call, "ceil_mode", 0)};
    bool suits = w->rank <= 2 && tdo_is_symmetric(w);
    for (int i = 0; i < w->rank; i++)
        suits &= w->dilation.values[i] == 1 && w->before.values[i] <= w->kernel.values[i] / 2;
    return suits;
}

// (batch, channels, window..., tap...), with `filling` for the padding.
static td_tensor *taps_of(tdo_call *call, td_tensor *x, const tdo_windows *w, td_tensor *filling,
                          td_tensor **is_inside) {
    td_tensor *offsets = tdo_tap_offsets(call, w, is_inside);
    x = tdo_reshape_axes(call, x, 2, td_rank(x), TD_DIMS(tdo_element_count(w->lengths)));
    return td_where(*is_inside, td_take(x, offsets, 2), filling);
}

static td_dims tap_axes(const tdo_windows *w) { return tdo_axis_range(-w->rank, 0); }

static td_tensor *window_sums(tdo_call *call, td_tensor *x, const tdo_windows *w) {
    td_tensor *is_inside;
    return td_sum(taps_of(call, x, w, integer(call, 0), &is_inside), tap_axes(w), false);
}

td_tensor *tdo_average_pool(tdo_call *call, td_tensor *x) {
    tdo_windows w;
    td_pool_desc desc;
    if (!tdo_fit_windows(call, tdo_spatial(x), TD_NO_DIMS, &w)) return NULL;
    bool counts_padding = tdo_int(call, "count_include_pad", 0);
    if (suits_core(call, &w, &desc)) {
        desc.exclude_padding = !counts_padding;
        return (w.rank == 1 ? td_avg_pool1d : td_avg_pool2d)(x, &desc);
    }
    // Taps that overhang the padding do not count in PyTorch, which has no dilation. With dilation, ONNX's
    // own tests are the only authority, and there they do.
    if (counts_padding && tdo_element_count(w.dilation) != 1)
        return td_divide(window_sums(call, x, &w), number(call, (double)tdo_element_count(w.kernel)));
    tdo_windows counted = w;
    for (int i = 0; i < w.rank && counts_padding; i++) {
        counted.lengths.values[i] += w.before.values[i] + w.after.values[i];
        counted.before.values[i] = 0;
    }
    td_tensor *is_counted;
    tdo_tap_offsets(call, &counted, &is_counted);
    return td_divide(window_sums(call, x, &w),
                     td_sum(td_astype(is_counted, td_dtype_of(x)), tap_axes(&w), false));
}

td_tensor *tdo_op_AveragePool(tdo_call *call) { return tdo_average_pool(call, call->in[0]); }

// The position of each maximum in the whole input.
static td_tensor *places_of(tdo_call *call, const tdo_windows *w, td_tensor *is_greatest) {
    td_tensor *x = call->in[0], *is_inside,
              *offsets = td_astype(tdo_tap_offsets(call, w, &is_inside), TD_I64);
    td_tensor *places =
        td_min(td_where(td_logical_and(is_greatest, is_inside), offsets, integer(call, INT64_MAX)),
               tap_axes(w), false);
    if (tdo_int(call, "storage_order", 0)) {
        td_tensor *rest = places;
        places = integer(call, 0);
        for (int i = w->rank - 1; i >= 0; i--) {
            td_tensor *length = integer(call, w->lengths.values[i]);
            places = td_add(td_multiply(places, length), td_remainder(rest, length));
            rest = td_floor_divide(rest, length);
        }
    }
    td_tensor *channels =
        tdo_append_axes(td_iota(call->context, TD_I64, TD_DIMS(td_dim(x, 0), td_dim(x, 1))), w->rank);
    return td_add(td_multiply(channels, integer(call, tdo_element_count(w->lengths))), places);
}

td_tensor *tdo_op_MaxPool(tdo_call *call) {
    td_tensor *x = call->in[0], *is_inside;
    tdo_windows w;
    td_pool_desc desc;
    if (!tdo_fit_windows(call, tdo_spatial(x), TD_NO_DIMS, &w)) return NULL;
    if (suits_core(call, &w, &desc) && !wants(call, 1))
        return (w.rank == 1 ? td_max_pool1d : td_max_pool2d)(x, &desc, NULL);
    td_tensor *taps = taps_of(call, x, &w, td_astype(number(call, -INFINITY), td_dtype_of(x)), &is_inside);
    td_tensor *greatest = td_max(taps, tap_axes(&w), false);
    if (wants(call, 1))
        call->out[1] = places_of(
            call, &w, td_logical_or(td_equal(taps, tdo_append_axes(greatest, w.rank)), td_isnan(taps)));
    return greatest;
}

td_tensor *tdo_op_LpPool(tdo_call *call) {
    tdo_windows w;
    if (!tdo_fit_windows(call, tdo_spatial(call->in[0]), TD_NO_DIMS, &w)) return NULL;
    double p = (double)tdo_positive(call, "p", 2);
    return td_pow(window_sums(call, td_pow(td_abs(call->in[0]), number(call, p)), &w), number(call, 1 / p));
}

static td_dims spatial_axes(const tdo_call *call) { return tdo_axis_range(2, td_rank(call->in[0])); }

td_tensor *tdo_op_GlobalAveragePool(tdo_call *call) { return td_mean(call->in[0], spatial_axes(call), true); }
td_tensor *tdo_op_GlobalMaxPool(tdo_call *call) { return td_max(call->in[0], spatial_axes(call), true); }

td_tensor *tdo_op_GlobalLpPool(tdo_call *call) {
    return td_vector_norm(call->in[0], spatial_axes(call), (double)tdo_positive(call, "p", 2), true);
}

td_tensor *tdo_op_MaxUnpool(tdo_call *call) {
    td_tensor *x = call->in[0];
    td_dims shape = call->values[2] ? tdo_dims(call, NULL, 2) : td_shape(x);
    tdo_windows w;
    if (!tdo_read_windows(call, tdo_spatial(x), TD_NO_DIMS, &w)) return NULL;
    for (int i = 0; i < w.rank && !call->values[2]; i++)
        shape.values[2 + i] = (w.lengths.values[i] - 1) * w.stride.values[i] + w.kernel.values[i] -
                              w.before.values[i] - w.after.values[i];
    td_tensor *zeros = td_reshape(td_zeros(call->context, td_dtype_of(x), shape), TD_DIMS(-1));
    return td_reshape(td_scatter(zeros, &call->in[1], 1, TD_DIMS(0), x, TD_SCATTER_SET), shape);
}
