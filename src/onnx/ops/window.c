#include "onnx/ops/window.h"

td_dims tdo_spatial(const td_tensor *x) {
    td_dims lengths = {0};
    for (int axis = 2; axis < td_rank(x); axis++) lengths.values[lengths.count++] = td_dim(x, axis);
    return lengths;
}

bool tdo_read_windows(tdo_call *call, td_dims lengths, td_dims kernel, tdo_windows *windows) {
    int rank = lengths.count;
    if (rank < 1 || rank > TDO_MOST_SPATIAL || (kernel.count && kernel.count != rank))
        return tdo_fail_shapes(call, "a batch, channels, and the axes of its kernel");
    td_dims named = tdo_dims(call, "kernel_shape", TDO_NO_SLOT),
            pads = tdo_settings(call, "pads", 2 * rank, 0);
    if (!kernel.count && tdo_required(call, "kernel_shape", TDO_ATTRIBUTE_INTS))
        kernel = tdo_settings(call, "kernel_shape", rank, 1);
    if (named.count &&
        (named.count != rank || memcmp(named.values, kernel.values, (size_t)rank * sizeof(int64_t))))
        return tdo_fail_shapes(call, "a weight of its kernel_shape");
    td_dims empty = {rank, {0}};
    *windows = (tdo_windows){rank,
                             lengths,
                             kernel,
                             tdo_settings(call, "strides", rank, 1),
                             tdo_settings(call, "dilations", rank, 1),
                             empty,
                             empty,
                             empty,
                             empty};
    for (int i = 0; i < rank; i++) {
        if (kernel.values[i] < 1 || kernel.values[i] > TDO_MOST_SETTING || lengths.values[i] < 0 ||
            lengths.values[i] > TDO_MOST_SETTING)
            return tdo_fail_shapes(call, "sides from 1 to 2^30");
        windows->before.values[i] = pads.values[i];
        windows->after.values[i] = pads.values[rank + i];
        windows->extent.values[i] = (kernel.values[i] - 1) * windows->dilation.values[i] + 1;
    }
    return !has_failed(call);
}

bool tdo_fit_windows(tdo_call *call, td_dims lengths, td_dims kernel, tdo_windows *windows) {
    enum { NOTSET, VALID, SAME_UPPER, SAME_LOWER };
    if (!tdo_read_windows(call, lengths, kernel, windows)) return false;
    int mode = tdo_choice(call, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
    for (int i = 0; i < windows->rank; i++) {
        int64_t length = lengths.values[i], stride = windows->stride.values[i],
                extent = windows->extent.values[i];
        int64_t *before = &windows->before.values[i], *after = &windows->after.values[i],
                *count = &windows->count.values[i];
        if (mode != NOTSET) {
            int64_t total = mode == VALID ? 0 : (length - 1) / stride * stride + extent - length;
            if (total < 0) total = 0;
            *before = (total + (mode == SAME_LOWER)) / 2;
            *after = total - *before;
        }
        int64_t slack = length + *before + *after - extent + (tdo_int(call, "ceil_mode", 0) ? stride - 1 : 0);
        if (slack < 0 || !length || extent > TDO_MOST_SETTING)
            return tdo_fail_shapes(call, "room for one window");
        *count = slack / stride + 1;
        // Rounding up adds no window that starts past the input.
        if (tdo_int(call, "ceil_mode", 0) && (*count - 1) * stride >= length + *before) --*count;
    }
    return !has_failed(call);
}

bool tdo_is_symmetric(const tdo_windows *windows) {
    return !memcmp(windows->before.values, windows->after.values, (size_t)windows->rank * sizeof(int64_t));
}

td_tensor *tdo_tap_places(const tdo_call *call, const tdo_windows *w, int axis) {
    int after = w->rank - 1 - axis;
    return td_add(tdo_steps(call, w->count.values[axis], -w->before.values[axis], w->stride.values[axis],
                            w->rank + after),
                  tdo_steps(call, w->kernel.values[axis], 0, w->dilation.values[axis], after));
}

td_tensor *tdo_tap_offsets(const tdo_call *call, const tdo_windows *windows, td_tensor **is_inside) {
    td_tensor *zero = integer(call, 0), *offsets = NULL;
    for (int i = 0; i < windows->rank; i++) {
        td_tensor *places = tdo_tap_places(call, windows, i),
                  *length = integer(call, windows->lengths.values[i]);
        td_tensor *fits = td_logical_and(td_greater_equal(places, zero), td_less(places, length));
        *is_inside = i ? td_logical_and(*is_inside, fits) : fits;
        if (tdo_element_count(windows->lengths) > INT32_MAX) places = td_astype(places, TD_I64);
        offsets = i ? td_add(td_multiply(offsets, length), places) : places;
    }
    return td_where(*is_inside, offsets, zero);
}
