// The position of the first greatest or least element, by reductions.
#include "kernels/kernels.h"
#include "ops/reduction.h"

// One pass: the greatest of keys whose upper half orders the values and whose lower half favours the first.
static td_tensor *position_by_key(td_tensor *x, const tdi_reduce_settings *settings, td_tensor *positions) {
    td_context *context = x->context;
    x = td_astype(x, TD_F32);
    td_tensor *greatest = tdi_constant_int(context, TD_I32, INT32_MAX);
    td_tensor *magnitude = td_bitwise_and(tdi_elementwise(TDI_OP_BITCAST, TD_I32, &x, 1), greatest);
    td_tensor *order = td_where(td_signbit(x), td_negative(magnitude), magnitude);
    order = td_where(td_isnan(x), greatest, settings->op == TDI_OP_MAXIMUM ? order : td_negative(order));
    td_tensor *keys =
        td_subtract(td_bitwise_left_shift(td_astype(order, TD_I64), td_scalar_int(context, 32)), positions);
    return td_bitwise_and(td_negative(tdi_reduce(TDI_OP_MAXIMUM, keys, settings->axes, true)),
                          td_scalar_int(context, UINT32_MAX));
}

td_tensor *tdi_lower_argmax(const tdi_call *call) {
    const tdi_reduce_settings *settings = call->settings;
    td_tensor *x = call->inputs[0];
    int64_t length = tdi_reduced_length(x, settings->axes);
    td_dims shape = td_shape(x);
    for (int axis = 0; axis < shape.count; axis++)
        if (!(settings->axes >> axis & 1)) shape.values[axis] = 1;
    td_tensor *positions = tdi_positions(x->context, shape);
    if (tdi_compute_dtype(x) == TD_F32 && length <= INT32_MAX) return position_by_key(x, settings, positions);

    // A compiler may round two computations of one float differently, and then none would equal the extreme.
    bool is_inexact = tdi_is_kind(td_dtype_of(x), TDI_KIND_FLOAT | TDI_KIND_COMPLEX);
    if (is_inexact) x = tdi_stored(x);
    td_tensor *found = td_equal(x, tdi_reduce((tdi_op)settings->op, x, settings->axes, true));
    if (is_inexact) found = td_logical_or(found, td_isnan(x));
    td_tensor *candidates = td_where(found, positions, tdi_int_like(x, length));
    return td_astype(tdi_reduce(TDI_OP_MINIMUM, candidates, settings->axes, true), TD_I64);
}
