// Repeating, rolling, padding and masking by position. All of it fuses into its readers.
#include "ops/rearrange.h"

// Lays `count` copies of each run of the axes from `split` on side by side, which lengthens `axis`.
static td_tensor *replicate(const char *op, td_tensor *x, int axis, int split, int64_t count) {
    TDI_ACCEPT(op, x);
    td_dims shape = td_shape(x);
    if (!tdi_checked_multiply(shape.values[axis], count, &shape.values[axis]))
        return tdi_refuse(x->context, TD_ERROR_LIMIT, "%s: %" PRId64 " copies of shape %s overflow", op,
                          count, tdi_show(td_shape(x)).text);
    TDI_CHECK(x->context, tdi_check_shape(op, shape, &error));
    if (td_size(x) == 0 || count == 0) return td_zeros(x->context, tdi_value_dtype(td_dtype_of(x)), shape);
    int64_t run = 1;
    for (int i = split; i < shape.count; i++) run *= td_dim(x, i);
    int64_t runs = td_size(x) / run;
    return td_reshape(td_broadcast_to(td_reshape(x, TD_DIMS(runs, 1, run)), TD_DIMS(runs, count, run)),
                      shape);
}

td_tensor *td_tile(td_tensor *x, td_dims repetitions) {
    TDI_ACCEPT("tile", x);
    TDI_CHECK(x->context, tdi_check_list("tile", "repetitions", repetitions, 0, &error));
    td_scope scope = td_scope_begin(x->context);
    int rank = (int)tdi_max(td_rank(x), repetitions.count);
    x = tdi_with_unit_axes(x, rank - td_rank(x), 0);
    for (int i = repetitions.count - 1, axis = rank - 1; i >= 0; i--, axis--) {
        if (repetitions.values[i] != 1) x = replicate("tile", x, axis, axis, repetitions.values[i]);
    }
    return td_scope_end(scope, td_copy(x));
}

td_tensor *td_repeat(td_tensor *x, int64_t count, int axis) {
    TDI_ACCEPT("repeat", x);
    TDI_CHECK(x->context, tdi_check_axis("repeat", td_rank(x), &axis, &error));
    if (count < 0)
        return tdi_refuse(x->context, TD_ERROR_ARGUMENT, "repeat: the count is negative: %" PRId64, count);
    td_scope scope = td_scope_begin(x->context);
    return td_scope_end(scope, td_copy(replicate("repeat", x, axis, axis + 1, count)));
}

td_tensor *tdi_decompose_roll(const tdi_call *call) {
    const tdi_roll_settings *settings = call->settings;
    td_tensor *x = call->inputs[0];
    tdi_picks picks = tdi_picks_of(x);
    for (int axis = 0, input = 1; axis < td_rank(x); axis++) {
        if (!(settings->axes >> axis & 1)) continue;
        int64_t length = td_dim(x, axis);
        td_tensor *from =
            td_subtract(tdi_coordinates(x->context, td_rank(x), axis, length, length), call->inputs[input++]);
        picks.indices[axis] = td_where(tdi_is_below(from, 0), tdi_plus(from, length), from);
    }
    return tdi_pick(x, &picks);
}

static td_tensor *roll(td_tensor *x, td_dims shifts, td_dims axes) {
    TDI_ACCEPT("roll", x);
    int count = shifts.count == 1 ? axes.count : shifts.count;
    if (axes.count != 1 && axes.count != count)
        return tdi_refuse(x->context, TD_ERROR_ARGUMENT, "roll: the shifts %s do not match the axes %s",
                          tdi_show(shifts).text, tdi_show(axes).text);
    int64_t totals[TD_MAX_RANK] = {0};
    for (int i = 0; i < count; i++) {
        int axis = (int)tdi_max(INT32_MIN, tdi_min(INT32_MAX, axes.values[axes.count == 1 ? 0 : i]));
        TDI_CHECK(x->context, tdi_check_axis("roll", td_rank(x), &axis, &error));
        int64_t length = tdi_max(td_dim(x, axis), 1);
        totals[axis] = (totals[axis] + shifts.values[shifts.count == 1 ? 0 : i] % length) % length;
    }
    td_tensor *inputs[1 + TD_MAX_RANK] = {x};
    tdi_roll_settings settings = {0};
    size_t input_count = 1;
    for (int axis = 0; axis < td_rank(x); axis++) {
        int64_t length = td_dim(x, axis), shift = totals[axis] < 0 ? totals[axis] + length : totals[axis];
        if (shift == 0) continue;
        settings.axes |= 1u << axis;
        inputs[input_count++] =
            tdi_constant_int(x->context, length <= INT32_MAX / 2 ? TD_I32 : TD_I64, shift);
    }
    if (!settings.axes) return td_copy(x);
    return tdi_operate(TDI_OPERATION_ROLL, "roll", inputs, input_count, TDI_SETTINGS(settings));
}

td_tensor *td_roll(td_tensor *x, td_dims shifts, td_dims axes) {
    TDI_ACCEPT("roll", x);
    bool flat = axes.count == -1;
    if (flat) axes = TD_DIMS(0);
    TDI_CHECK(x->context, tdi_check_list("roll", "shifts", shifts, INT64_MIN, &error));
    TDI_CHECK(x->context, tdi_check_list("roll", "axes", axes, INT64_MIN, &error));
    td_scope scope = td_scope_begin(x->context);
    td_tensor *rolled = roll(flat ? td_reshape(x, TD_DIMS(td_size(x))) : x, shifts, axes);
    return td_scope_end(scope, td_reshape(rolled, td_shape(x)));
}

// The index that serves `place`, which may lie on either side of an axis of `length`; negative for none.
static td_tensor *padding_source(td_tensor *place, int64_t length, td_pad_mode mode) {
    if (mode == TD_PAD_CONSTANT) return tdi_index_if(tdi_is_below(place, length), place);
    if (mode == TD_PAD_EDGE || length == 1)
        return td_clip(place, tdi_int_like(place, 0), tdi_int_like(place, length - 1));
    if (mode == TD_PAD_WRAP) return td_remainder(place, tdi_int_like(place, length));
    int64_t period = mode == TD_PAD_REFLECT ? 2 * length - 2 : 2 * length;
    td_tensor *phase = td_remainder(place, tdi_int_like(place, period));
    return td_minimum(phase, td_subtract(tdi_int_like(phase, period - (mode == TD_PAD_SYMMETRIC)), phase));
}

static td_dims shape_with(const td_tensor *x, const tdi_pad_settings *settings) {
    td_dims shape = td_shape(x);
    for (int axis = 0; axis < shape.count; axis++)
        shape.values[axis] += settings->before[axis] + settings->after[axis];
    return shape;
}

tdi_type tdi_shape_of_pad(const tdi_call *call, size_t result) {
    return (tdi_type){tdi_shape_of_input(call, result).dtype, shape_with(call->inputs[0], call->settings)};
}

tdi_picks tdi_padding_picks(td_tensor *x, const tdi_pad_settings *settings) {
    tdi_picks picks = tdi_picks_of(x);
    picks.shape = shape_with(x, settings);
    for (int axis = 0; axis < td_rank(x); axis++) {
        int64_t length = td_dim(x, axis), padded = picks.shape.values[axis];
        if (padded == length) continue;
        td_tensor *place = tdi_coordinates(x->context, td_rank(x), axis, padded, padded);
        picks.indices[axis] =
            padding_source(tdi_plus(place, -settings->before[axis]), length, (td_pad_mode)settings->mode);
    }
    return picks;
}

td_tensor *tdi_decompose_pad(const tdi_call *call) {
    td_tensor *x = call->inputs[0], *least = NULL;
    tdi_picks picks = tdi_padding_picks(x, call->settings);
    td_tensor *result = tdi_pick(x, &picks);
    if (call->input_count == 1) return result;
    for (int axis = 0; axis < td_rank(x); axis++)
        if (picks.indices[axis]) least = least ? td_minimum(least, picks.indices[axis]) : picks.indices[axis];
    return td_where(tdi_is_below(least, 0), call->inputs[1], result);
}

static td_status padded_shape(td_tensor *x, td_dims *before, td_dims *after, td_pad_mode mode, td_dims *shape,
                              td_error *error) {
    *shape = td_shape(x);
    if (mode < TD_PAD_CONSTANT || mode > TD_PAD_WRAP)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "pad: unknown mode %d", (int)mode);
    for (int side = 0; side < 2; side++) {
        td_dims *widths = side ? after : before;
        TDI_TRY(tdi_check_list("pad", "a width", *widths, 0, error));
        if (widths->count != 1 && widths->count != shape->count)
            return tdi_fail(error, TD_ERROR_SHAPE, "pad: the widths %s do not match shape %s",
                            tdi_show(*widths).text, tdi_show(td_shape(x)).text);
        for (int axis = 0; axis < shape->count; axis++) {
            int64_t width = widths->values[axis] = widths->values[widths->count == 1 ? 0 : axis];
            if (width > 0 && td_dim(x, axis) == 0 && mode != TD_PAD_CONSTANT)
                return tdi_fail(error, TD_ERROR_SHAPE, "pad: only a constant can extend the empty axis %d",
                                axis);
            if (!tdi_checked_add(shape->values[axis], width, &shape->values[axis]))
                return tdi_fail(error, TD_ERROR_LIMIT, "pad: the length of axis %d overflows", axis);
        }
    }
    return tdi_check_shape("pad", *shape, error);
}

td_tensor *td_pad(td_tensor *x, td_dims before, td_dims after, td_pad_mode mode, td_tensor *value) {
    TDI_ACCEPT("pad", x, value ? value : x);
    td_context *context = x->context;
    td_dims shape;
    TDI_CHECK(context, padded_shape(x, &before, &after, mode, &shape, &error));
    if (value && td_size(value) != 1)
        return tdi_refuse(context, TD_ERROR_SHAPE, "pad: the value must have one element, but has shape %s",
                          tdi_show(td_shape(value)).text);

    tdi_pad_settings settings = {.mode = mode};
    bool grows = false;
    for (int axis = 0; axis < td_rank(x); axis++) {
        settings.before[axis] = before.values[axis];
        settings.after[axis] = after.values[axis];
        grows |= shape.values[axis] > td_dim(x, axis);
    }
    if (!grows) return td_copy(x);
    td_scope scope = td_scope_begin(context);
    td_tensor *inputs[] = {x, NULL};
    bool has_value = value && mode == TD_PAD_CONSTANT;
    if (has_value)
        inputs[1] = td_reshape(tdi_convert("pad", value, tdi_value_dtype(td_dtype_of(x))), TD_NO_DIMS);
    return td_scope_end(scope,
                        tdi_operate(TDI_OPERATION_PAD, "pad", inputs, 1 + has_value, TDI_SETTINGS(settings)));
}

static td_tensor *triangle(const char *op, td_tensor *x, int64_t diagonal, bool lower) {
    TDI_ACCEPT(op, x);
    td_context *context = x->context;
    if (td_rank(x) == 0) return tdi_refuse(context, TD_ERROR_SHAPE, "%s: the tensor has no axes", op);
    // NumPy takes a vector as each row of a square matrix.
    int64_t columns = td_dim(x, -1), rows = td_rank(x) == 1 ? columns : td_dim(x, -2);
    int64_t reach = tdi_max(rows, columns);
    td_scope scope = td_scope_begin(context);
    td_tensor *above = td_subtract(tdi_coordinates(context, 2, 1, columns, reach),
                                   tdi_coordinates(context, 2, 0, rows, reach));
    td_tensor *edge = td_scalar_int(context, tdi_max(-reach, tdi_min(reach, diagonal)));
    td_tensor *zero = tdi_constant(context, tdi_value_dtype(td_dtype_of(x)), 0);
    return td_scope_end(scope, td_where((lower ? td_less_equal : td_greater_equal)(above, edge), x, zero));
}

td_tensor *td_tril(td_tensor *x, int64_t diagonal) { return triangle("tril", x, diagonal, true); }
td_tensor *td_triu(td_tensor *x, int64_t diagonal) { return triangle("triu", x, diagonal, false); }
