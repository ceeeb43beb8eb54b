// Joining tensors and taking them apart.
#include "ops/pick.h"

static td_status joined_shape(const char *op, td_tensor *const *parts, size_t count, int axis, td_dims *shape,
                              td_error *error) {
    *shape = td_shape(parts[0]);
    for (size_t i = 1; i < count; i++) {
        bool fits = td_rank(parts[i]) == shape->count;
        for (int other = 0; fits && other < shape->count; other++)
            fits = other == axis || td_dim(parts[i], other) == shape->values[other];
        if (!fits)
            return tdi_fail(error, TD_ERROR_SHAPE, "%s: part %zu has shape %s, but part 0 has %s", op, i,
                            tdi_show(td_shape(parts[i])).text, tdi_show(td_shape(parts[0])).text);
        if (axis >= 0 && !tdi_checked_add(shape->values[axis], td_dim(parts[i], axis), &shape->values[axis]))
            return tdi_fail(error, TD_ERROR_LIMIT, "%s: the length of axis %d overflows", op, axis);
    }
    return TD_OK;
}

// Its settings are the axis, an int. No input is empty.
tdi_type tdi_shape_of_concat(const tdi_call *call, size_t result) {
    int axis = *(const int *)call->settings;
    tdi_type type = tdi_shape_of_input(call, result);
    for (size_t i = 1; i < call->input_count; i++) type.shape.values[axis] += td_dim(call->inputs[i], axis);
    return type;
}

static td_tensor *join(const char *op, td_tensor *const *parts, size_t count, int axis, bool new_axis) {
    if (!parts || count == 0) return NULL;
    td_tensor *poison;
    if (!tdi_accept(op, parts, count, &poison)) return poison;
    td_context *context = parts[0]->context;
    td_dims shape;
    TDI_CHECK(context, tdi_check_axis(op, td_rank(parts[0]) + new_axis, &axis, &error));
    TDI_CHECK(context, joined_shape(op, parts, count, new_axis ? -1 : axis, &shape, &error));
    if (new_axis) {
        if (shape.count == TD_MAX_RANK)
            return tdi_refuse(context, TD_ERROR_LIMIT, "%s: the rank would exceed %d", op, TD_MAX_RANK);
        for (int i = shape.count++; i > axis; i--) shape.values[i] = shape.values[i - 1];
        shape.values[axis] = (int64_t)count;
    }
    TDI_CHECK(context, tdi_check_shape(op, shape, &error));

    td_dtype dtype = tdi_value_dtype(tdi_result_dtype(parts, count));
    if (!tdi_shape_size(&shape)) return td_zeros(context, dtype, shape);
    td_tensor **inputs = tdi_alloc(&context->allocator, count * sizeof(td_tensor *));
    if (!inputs) return &context->out_of_memory;
    td_scope scope = td_scope_begin(context);
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        if (td_size(parts[i]) == 0) continue;
        td_tensor *part = tdi_convert(op, parts[i], dtype);
        inputs[used++] = new_axis ? td_expand_dims(part, axis) : part;
    }
    td_tensor *whole = tdi_operate(TDI_OPERATION_CONCAT, op, inputs, used, TDI_SETTINGS(axis));
    tdi_free(&context->allocator, inputs);
    return td_scope_end(scope, whole);
}

td_tensor *td_concat(td_tensor *const *parts, size_t count, int axis) {
    return join("concat", parts, count, axis, false);
}

td_tensor *td_stack(td_tensor *const *parts, size_t count, int axis) {
    return join("stack", parts, count, axis, true);
}

td_status td_unstack(td_tensor *x, int axis, td_tensor **parts, size_t count, td_error *error) {
    TDI_TRY(tdi_tensor_check(x, "unstack", false, error));
    TDI_TRY(tdi_check_axis("unstack", td_rank(x), &axis, error));
    if (count != (uint64_t)td_dim(x, axis) || (count && !parts))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "unstack: axis %d of shape %s does not fill %zu parts",
                        axis, tdi_show(td_shape(x)).text, parts ? count : 0);
    for (size_t i = 0; i < count; i++) {
        parts[i] = td_select(x, axis, (int64_t)i);
        TDI_TRY(td_check(parts[i], error));
    }
    return TD_OK;
}

td_status td_meshgrid(td_tensor *const *lines, size_t count, bool cartesian, td_tensor **grids,
                      td_error *error) {
    if (count == 0) return TD_OK;
    if (!lines || !grids) return tdi_fail(error, TD_ERROR_ARGUMENT, "meshgrid: a list is NULL");
    if (count > TD_MAX_RANK)
        return tdi_fail(error, TD_ERROR_LIMIT, "meshgrid: %zu lines exceed the rank limit of %d", count,
                        TD_MAX_RANK);
    td_tensor *poison;
    if (!tdi_accept("meshgrid", lines, count, &poison)) return td_check(poison, error);

    td_dims shape = {.count = (int32_t)count};
    int swap = cartesian && count > 1;
    for (int i = 0; i < shape.count; i++) shape.values[i < 2 ? i ^ swap : i] = td_size(lines[i]);
    for (int i = 0; i < shape.count; i++) {
        td_scope scope = td_scope_begin(lines[i]->context);
        int after = shape.count - 1 - (i < 2 ? i ^ swap : i);
        td_tensor *line = tdi_with_unit_axes(td_reshape(lines[i], TD_DIMS(td_size(lines[i]))), 0, after);
        grids[i] = td_scope_end(scope, td_broadcast_to(line, shape));
        TDI_TRY(td_check(grids[i], error));
    }
    return TD_OK;
}

td_tensor *td_diff(td_tensor *x, int order, int axis, td_tensor *prepend, td_tensor *append) {
    TDI_ACCEPT("diff", x, prepend ? prepend : x, append ? append : x);
    TDI_CHECK(x->context, tdi_check_axis("diff", td_rank(x), &axis, &error));
    if (order < 0) return tdi_refuse(x->context, TD_ERROR_ARGUMENT, "diff: the order is negative: %d", order);
    if (order == 0) return tdi_again(x);

    td_scope scope = td_scope_begin(x->context);
    td_dims edge = td_shape(x);
    edge.values[axis] = 1;
    td_tensor *given[] = {prepend, x, append}, *parts[3];
    size_t count = 0;
    for (size_t i = 0; i < TDI_COUNT(given); i++) {
        if (given[i]) parts[count++] = td_rank(given[i]) ? given[i] : td_broadcast_to(given[i], edge);
    }
    if (count > 1) x = join("diff", parts, count, axis, false);
    if (order >= td_dim(x, axis)) return td_scope_end(scope, td_slice(x, axis, 0, 0, 1));
    for (; order > 0; order--) {
        td_scope step = td_scope_begin(scope.context);
        td_tensor *later = td_slice(x, axis, 1, TD_OPEN, 1), *earlier = td_slice(x, axis, 0, -1, 1);
        x = td_scope_end(step, (td_dtype_of(x) == TD_BOOL ? td_not_equal : td_subtract)(later, earlier));
    }
    return td_scope_end(scope, x);
}
