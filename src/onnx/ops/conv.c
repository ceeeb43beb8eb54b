// Convolutions.
#include "onnx/ops/window.h"

td_tensor *tdo_convolve(tdo_call *call, td_tensor *x, td_tensor *weight, td_tensor *bias) {
    tdo_windows windows;
    if (td_check(x, &call->run->error) || td_check(weight, &call->run->error)) return NULL;
    if (td_rank(x) > 5) return tdo_fail(call, TD_ERROR_UNSUPPORTED, "it has more than 3 spatial axes");
    if (!tdo_fit_windows(call, tdo_spatial(x), tdo_spatial(weight), &windows)) return NULL;
    td_conv_desc desc = {
        sizeof desc, windows.stride, windows.before, windows.dilation, tdo_positive(call, "group", 1), false};
    if (!tdo_is_symmetric(&windows)) {
        td_dims before = {td_rank(x), {0}}, after = before;
        for (int i = 0; i < windows.rank; i++)
            before.values[2 + i] = windows.before.values[i], after.values[2 + i] = windows.after.values[i];
        x = td_pad(x, before, after, TD_PAD_CONSTANT, NULL);
        desc.padding = TD_NO_DIMS;
    }
    return (windows.rank == 1   ? td_conv1d
            : windows.rank == 2 ? td_conv2d
                                : td_conv3d)(x, weight, bias, &desc);
}

td_tensor *tdo_op_Conv(tdo_call *call) { return tdo_convolve(call, call->in[0], call->in[1], call->in[2]); }

td_tensor *tdo_microsoft_FusedConv(tdo_call *call) {
    td_tensor *sums = biased(tdo_op_Conv(call), call->in[3]);
    const tdo_attribute *activation = tdo_attribute_of(call, "activation", TDO_ATTRIBUTE_STRING);
    const tdo_attribute *given = tdo_attribute_of(call, "activation_params", TDO_ATTRIBUTE_FLOATS);
    size_t count = given ? given->numbers.count : 0;
    return activation
               ? tdo_activate(call, activation->string, sums, count > 0 ? given->numbers.items[0] : NAN,
                              count > 1 ? given->numbers.items[1] : NAN)
               : sums;
}

td_tensor *tdo_op_ConvTranspose(tdo_call *call) {
    enum { NOTSET, VALID, SAME_UPPER, SAME_LOWER };
    tdo_windows w;
    if (!tdo_read_windows(call, tdo_spatial(call->in[0]), tdo_spatial(call->in[1]), &w)) return NULL;
    int mode = tdo_choice(call, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
    td_dims extra = tdo_settings(call, "output_padding", w.rank, 0);
    // Some exporters put the batch and the channels in output_shape too.
    int listed = tdo_dims(call, "output_shape", TDO_NO_SLOT).count;
    td_dims asked = tdo_settings(call, "output_shape", listed == w.rank + 2 ? listed : w.rank, 1);
    td_conv_transpose_desc desc = {sizeof desc, .stride = w.stride, .dilation = w.dilation,
                                   .groups = tdo_positive(call, "group", 1)};
    td_tensor *sums = td_conv_transpose(call->in[0], call->in[1], NULL, &desc);
    for (int i = 0; i < w.rank && td_check(sums, NULL) == TD_OK; i++) {
        int64_t whole = td_dim(sums, 2 + i) + extra.values[i], start = w.before.values[i];
        int64_t length = whole - start - w.after.values[i];
        if (listed || mode >= SAME_UPPER) {
            length =
                listed ? asked.values[asked.count - w.rank + i] : w.lengths.values[i] * w.stride.values[i];
            start = whole > length ? (whole - length + (mode != SAME_UPPER)) / 2 : 0;
        }
        if (length < 1) return tdo_fail_shapes(call, "pads that leave a result");
        sums = tdo_crop(sums, 2 + i, start, length);
    }
    return call->in[2] ? td_add(sums, tdo_append_axes(call->in[2], w.rank)) : sums;
}

td_tensor *tdo_op_CausalConvWithState(tdo_call *call) {
    td_tensor *x = call->in[0], *weight = call->in[1], *past = call->in[3];
    int64_t dilation = tdo_positive(call, "dilation", 1), taps = td_dim(weight, 2), length = td_dim(x, 2);
    if (td_rank(x) != 3 || taps < 1 || taps > TDO_MOST_SETTING ||
        (past && td_dim(past, 2) != (taps - 1) * dilation))
        return tdo_fail_shapes(call, "three axes, and a state as long as the kernel reaches back");
    int64_t history = (taps - 1) * dilation;
    td_tensor *whole =
        past ? td_concat((td_tensor *[]){past, x}, 2, 2) : tdo_crop(x, 2, -history, history + length);
    call->out[1] = td_slice(whole, 2, length, TD_OPEN, 1);
    td_conv_desc desc = {sizeof desc, .dilation = TD_DIMS(dilation), .groups = td_dim(x, 1)};
    td_tensor *sums = length ? td_conv1d(whole, weight, call->in[2], &desc) : x;
    return tdo_choice(call, "activation", "none silu swish") ? td_silu(sums) : sums;
}

// Linear interpolation at `places`, of shape (batch, sets, 1, points) for each axis, with zeros outside. `x`
// is (batch, sets, channels, pixels). Unlike td_grid_sample's coordinates, whole places stay exact.
static td_tensor *interpolate(tdo_call *call, td_tensor *x, td_tensor *const *places, td_dims lengths) {
    td_tensor *zero = integer(call, 0), *total = zero;
    for (int corner = 0; corner < 1 << lengths.count; corner++) {
        td_tensor *offsets = NULL, *weights = number(call, 1);
        for (int i = 0; i < lengths.count; i++) {
            td_tensor *near = plus(td_floor(places[i]), corner >> i & 1),
                      *rest = td_subtract(places[i], td_floor(places[i]));
            td_tensor *inside = td_clip(near, zero, integer(call, lengths.values[i] - 1));
            weights =
                td_where(td_equal(near, inside),
                         td_multiply(weights, corner >> i & 1 ? rest : plus(td_negative(rest), 1)), zero);
            offsets = biased(td_astype(inside, TD_I32),
                             i ? td_multiply(offsets, integer(call, lengths.values[i])) : NULL);
        }
        total = td_add(total, td_multiply(td_take_along_axis(x, offsets, 3), weights));
    }
    return total;
}

// Samples each tap at its offset, and then multiplies as a matrix.
td_tensor *tdo_op_DeformConv(tdo_call *call) {
    td_tensor *x = call->in[0], *weight = call->in[1], *coordinates[TDO_MOST_SPATIAL];
    tdo_windows w;
    if (!tdo_fit_windows(call, tdo_spatial(x), tdo_spatial(weight), &w)) return NULL;
    int64_t batch = td_dim(x, 0), channels = td_dim(x, 1), outputs = td_dim(weight, 0);
    int64_t groups = tdo_positive(call, "group", 1), sets = tdo_positive(call, "offset_group", 1);
    int64_t taps = tdo_element_count(w.kernel), pixels = tdo_element_count(w.count);
    td_tensor *offsets = td_reshape(call->in[2], TD_DIMS(batch, sets, taps, w.rank, pixels));
    if (!td_size(offsets) || !td_size(x) || channels % sets)
        return tdo_fail_shapes(call, "an offset for each tap of each window");
    td_dims spread = w.count;
    for (int i = 0; i < w.rank; i++) spread.values[spread.count++] = w.kernel.values[i];
    for (int i = 0; i < w.rank; i++) {
        td_tensor *places =
            td_reshape(td_broadcast_to(tdo_tap_places(call, &w, i), spread), TD_DIMS(pixels, taps));
        places = td_add(td_astype(td_transpose(places), td_dtype_of(x)), td_select(offsets, 3, i));
        coordinates[i] = td_reshape(places, TD_DIMS(batch, sets, 1, -1));
    }
    td_tensor *samples =
        interpolate(call, td_reshape(x, TD_DIMS(batch, sets, channels / sets, -1)), coordinates, w.lengths);
    samples = td_reshape(samples, TD_DIMS(batch, sets, channels / sets, taps, pixels));
    if (call->in[4])
        samples = td_multiply(samples, td_reshape(call->in[4], TD_DIMS(batch, sets, 1, taps, pixels)));
    td_tensor *sums = td_matmul(td_reshape(weight, TD_DIMS(groups, outputs / groups, -1)),
                                td_reshape(samples, TD_DIMS(batch, groups, -1, pixels)));
    sums = tdo_reshape_axes(call, td_reshape(sums, TD_DIMS(batch, outputs, pixels)), 2, 3, w.count);
    return call->in[3] ? td_add(sums, tdo_append_axes(call->in[3], w.rank)) : sums;
}

td_tensor *tdo_op_Col2Im(tdo_call *call) {
    td_tensor *x = call->in[0], *is_inside;
    tdo_windows w;
    if (!tdo_fit_windows(call, tdo_dims(call, NULL, 1), tdo_dims(call, NULL, 2), &w)) return NULL;
    int64_t taps = tdo_element_count(w.kernel), blocks = tdo_element_count(w.count);
    if (td_rank(x) != 3 || taps < 1) return tdo_fail_shapes(call, "three axes");
    td_tensor *offsets =
        td_transpose(td_reshape(tdo_tap_offsets(call, &w, &is_inside), TD_DIMS(blocks, taps)));
    is_inside = td_transpose(td_reshape(is_inside, TD_DIMS(blocks, taps)));
    x = td_reshape(x, TD_DIMS(td_dim(x, 0), td_dim(x, 1) / taps, taps, blocks));
    if (td_check(x, NULL) != TD_OK) return x;
    td_tensor *image = td_zeros(call->context, td_dtype_of(x),
                                TD_DIMS(td_dim(x, 0), td_dim(x, 1), tdo_element_count(w.lengths)));
    image =
        td_scatter(image, &offsets, 1, TD_DIMS(2), td_where(is_inside, x, integer(call, 0)), TD_SCATTER_ADD);
    return tdo_reshape_axes(call, image, 2, 3, w.lengths);
}
