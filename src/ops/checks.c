// Checks of the arguments that many ops share.
#include "ops/ops.h"

bool tdi_accept(const char *op, td_tensor *const *tensors, size_t count, td_tensor **poison) {
    td_context *context = NULL;
    for (size_t i = 0; i < count && !context; i++) context = tensors[i] ? tensors[i]->context : NULL;
    for (size_t i = 0; i < count; i++) {
        td_tensor *x = tensors[i];
        if (!x)
            *poison = tdi_refuse(context, TD_ERROR_ARGUMENT, "%s: tensor argument %zu is NULL", op, i);
        else if (x->failure)
            *poison = tdi_again(x);
        else if (x->context != context)
            *poison = tdi_refuse(context, TD_ERROR_ARGUMENT,
                                 "%s: tensor arguments 0 and %zu belong to different contexts; move one with "
                                 "td_to_context",
                                 op, i);
        else
            continue;
        return false;
    }
    return true;
}

td_status tdi_check_dtype(const char *op, td_dtype dtype, td_error *error) {
    if (tdi_is_dtype(dtype)) return TD_OK;
    return tdi_fail(error, TD_ERROR_UNSUPPORTED, "%s: unsupported dtype %d", op, (int)dtype);
}

td_status tdi_choose_dtype(const char *op, td_dtype *dtype, td_dtype usual, td_error *error) {
    if (*dtype == TD_DTYPE_DEFAULT) *dtype = usual;
    TDI_TRY(tdi_check_dtype(op, *dtype, error));
    if (!tdi_is_quantized(*dtype)) return TD_OK;
    return tdi_fail(error, TD_ERROR_DTYPE,
                    "%s: cannot make %s values; make float32 ones and call td_quantize", op,
                    td_dtype_name(*dtype));
}

static td_status check_count(const char *op, const char *what, td_dims dims, td_error *error) {
    if (dims.count < 0)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: %s has the count %d", op, what, (int)dims.count);
    if (dims.count <= TD_MAX_RANK) return TD_OK;
    return tdi_fail(error, TD_ERROR_LIMIT, "%s: rank %d is more than the limit of %d", op, (int)dims.count,
                    TD_MAX_RANK);
}

td_status tdi_check_shape(const char *op, td_dims shape, td_error *error) {
    TDI_TRY(check_count(op, "the shape", shape, error));
    // Room for the widest dtype, and for sums of two positions.
    int64_t bytes = 32;
    for (int axis = 0; axis < shape.count; axis++) {
        if (shape.values[axis] < 0)
            return tdi_fail(error, TD_ERROR_SHAPE, "%s: negative length in the shape %s", op,
                            tdi_show(shape).text);
        if (!tdi_checked_multiply(bytes, tdi_max(shape.values[axis], 1), &bytes))
            return tdi_fail(error, TD_ERROR_LIMIT, "%s: the shape %s is too big: the limit is 2^58 elements",
                            op, tdi_show(shape).text);
    }
    return TD_OK;
}

static td_status refuse_axis(const char *op, int rank, int64_t axis, td_error *error) {
    return tdi_fail(error, TD_ERROR_AXIS, "%s: axis %" PRId64 " is out of range for rank %d", op, axis, rank);
}

td_status tdi_check_axis(const char *op, int rank, int *axis, td_error *error) {
    if (*axis < -rank || *axis >= rank) return refuse_axis(op, rank, *axis, error);
    if (*axis < 0) *axis += rank;
    return TD_OK;
}

td_status tdi_check_axes(const char *op, int rank, td_dims axes, uint32_t *mask, td_error *error) {
    *mask = axes.count == TD_ALL_AXES.count ? (1u << rank) - 1 : 0;
    if (axes.count == TD_ALL_AXES.count) return TD_OK;
    TDI_TRY(check_count(op, "the list of axes", axes, error));
    for (int i = 0; i < axes.count; i++) {
        int64_t axis = axes.values[i];
        if (axis < -rank || axis >= rank) return refuse_axis(op, rank, axis, error);
        uint32_t bit = 1u << (axis < 0 ? axis + rank : axis);
        if (*mask & bit)
            return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: repeated axis in %s", op, tdi_show(axes).text);
        *mask |= bit;
    }
    return TD_OK;
}

td_status tdi_broadcast_shapes(const char *op, td_tensor *const *tensors, size_t count, td_dims *shape,
                               td_error *error) {
    shape->count = 0;
    for (size_t i = 0; i < count; i++) shape->count = (int32_t)tdi_max(shape->count, td_rank(tensors[i]));
    for (int axis = 0; axis < shape->count; axis++) {
        size_t longest = 0;
        shape->values[axis] = 1;
        for (size_t i = 0; i < count; i++) {
            const tdi_view *view = &tensors[i]->edge.view;
            int own = axis - (shape->count - view->rank);
            if (own < 0 || view->shape[own] == 1 || view->shape[own] == shape->values[axis]) continue;
            if (shape->values[axis] != 1)
                return tdi_fail(error, TD_ERROR_SHAPE, "%s: the shapes %s and %s do not broadcast", op,
                                tdi_show(td_shape(tensors[longest])).text,
                                tdi_show(td_shape(tensors[i])).text);
            shape->values[axis] = view->shape[own];
            longest = i;
        }
    }
    return tdi_check_shape(op, *shape, error);
}
