#include "ops/pick.h"

tdi_picks tdi_picks_of(const td_tensor *x) {
    tdi_picks picks = {.shape = td_shape(x)};
    for (int axis = 0; axis < picks.shape.count; axis++) picks.places[axis] = axis;
    return picks;
}

tdi_picks tdi_picks_in(const tdi_call *call) {
    const tdi_pick_settings *settings = call->settings;
    tdi_picks picks = {.shape.count = settings->rank};
    for (int axis = 0, input = 1; axis < TD_MAX_RANK; axis++) {
        picks.shape.values[axis] = settings->shape[axis];
        picks.places[axis] = (unsigned char)settings->places[axis];
        if (settings->indexed >> axis & 1) picks.indices[axis] = call->inputs[input++];
    }
    return picks;
}

tdi_type tdi_shape_of_pick(const tdi_call *call, size_t result) {
    (void)result;
    return (tdi_type){tdi_value_dtype(td_dtype_of(call->inputs[0])), tdi_picks_in(call).shape};
}

// Lists the source and its indices in `inputs`, and returns how many those are.
static size_t describe(td_tensor *x, const tdi_picks *picks, tdi_pick_settings *settings,
                       td_tensor **inputs) {
    size_t count = 0;
    inputs[count++] = x;
    settings->rank = picks->shape.count;
    for (int axis = 0; axis < picks->shape.count; axis++) settings->shape[axis] = picks->shape.values[axis];
    for (int axis = 0; axis < td_rank(x); axis++) {
        if (picks->indices[axis]) {
            settings->indexed |= 1u << axis;
            inputs[count++] = picks->indices[axis];
        } else {
            settings->places[axis] = (int8_t)picks->places[axis];
        }
    }
    return count;
}

td_tensor *tdi_pick(td_tensor *x, const tdi_picks *picks) {
    TDI_ACCEPT("take", x);
    td_tensor *inputs[1 + TD_MAX_RANK], *poison;
    tdi_pick_settings settings = {0};
    size_t count = describe(x, picks, &settings, inputs);
    if (!tdi_accept("take", inputs, count, &poison)) return poison;
    TDI_CHECK(x->context, tdi_check_shape("take", picks->shape, &error));
    if (td_size(x) == 0) return td_zeros(x->context, tdi_value_dtype(x->edge.dtype), picks->shape);
    return tdi_operate(TDI_OPERATION_PICK, "take", inputs, count, TDI_SETTINGS(settings));
}

td_tensor *tdi_scatter(const char *op, td_tensor *x, const tdi_picks *picks, td_tensor *values, int mode) {
    TDI_ACCEPT(op, x, values);
    if (td_size(x) > INT32_MAX)
        return tdi_refuse(x->context, TD_ERROR_LIMIT, "%s: %" PRId64 " elements exceed the limit of 2^31 - 1",
                          op, td_size(x));
    if (td_size(values) == 0) return td_copy(x);
    td_tensor *inputs[2 + TD_MAX_RANK];
    tdi_pick_settings settings = {.mode = mode};
    size_t count = describe(x, picks, &settings, inputs);
    inputs[count++] = values;
    return tdi_operate(TDI_OPERATION_SCATTER, op, inputs, count, TDI_SETTINGS(settings));
}

td_tensor *tdi_pick_along(td_tensor *x, td_tensor *indices, int axis) {
    TDI_ACCEPT("take", x, indices);
    tdi_picks picks = {0};
    for (int from = 0; from < td_rank(x); from++) {
        picks.places[from] = picks.shape.count;
        td_dims lengths = from == axis ? td_shape(indices) : TD_DIMS(td_dim(x, from));
        for (int i = 0; i < lengths.count; i++) picks.shape.values[picks.shape.count++] = lengths.values[i];
    }
    picks.indices[axis] = tdi_with_unit_axes(indices, 0, td_rank(x) - 1 - axis);
    return tdi_pick(x, &picks);
}

td_tensor *tdi_pick_in_rows(td_tensor *x, td_tensor *columns) {
    TDI_ACCEPT("take", x, columns);
    return tdi_pick(x, &(tdi_picks){.shape = td_shape(columns), .indices = {NULL, columns}});
}

td_tensor *tdi_coordinates(td_context *context, int rank, int axis, int64_t length, int64_t reach) {
    td_dims shape = {.count = rank};
    for (int i = 0; i < rank; i++) shape.values[i] = i == axis ? length : 1;
    return td_iota(context, reach <= INT32_MAX / 2 ? TD_I32 : TD_I64, shape);
}

td_tensor *tdi_with_unit_axes(td_tensor *x, int before, int after) {
    if (tdi_is_poison(x) || before + after == 0) return x;
    const tdi_view *from = &x->edge.view;
    tdi_view view = {.rank = before + from->rank + after, .offset = from->offset};
    for (int axis = 0; axis < view.rank; axis++) {
        bool own = axis >= before && axis < before + from->rank;
        view.shape[axis] = own ? from->shape[axis - before] : 1;
        view.strides[axis] = own ? from->strides[axis - before] : 0;
    }
    return tdi_view_of(x, x->edge.dtype, &view);
}

void tdi_scope_end_all(td_scope scope, td_tensor **keep, size_t count) {
    for (size_t i = 0; i < count; i++) td_retain(keep[i]);
    td_scope_end(scope, NULL);
    for (size_t i = 0; i < count; i++) {
        td_tensor *retained = keep[i];
        if (!retained) continue;
        keep[i] = tdi_again(retained);
        td_release(retained);
    }
}

td_status tdi_check_list(const char *op, const char *name, td_dims list, int64_t least, td_error *error) {
    if (list.count < 0 || list.count > TD_MAX_RANK)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: %s has %d values, but a list holds 0 to %d", op, name,
                        list.count, TD_MAX_RANK);
    for (int i = 0; i < list.count; i++) {
        if (list.values[i] < least)
            return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: %s must be at least %" PRId64 ", but is %s", op,
                            name, least, tdi_show(list).text);
    }
    return TD_OK;
}
