#include "ops/strided.h"

#include "ops/ops.h"

td_status tdi_strided_view(const char *op, td_dims shape, td_dims strides, int64_t offset, tdi_view *view,
                           td_error *error) {
    TDI_TRY(tdi_check_shape(op, shape, error));
    if (strides.count && strides.count != shape.count)
        return tdi_fail(error, TD_ERROR_SHAPE, "%s: the shape %s has %d strides", op, tdi_show(shape).text,
                        strides.count);
    tdi_view_row_major(view, shape.count, shape.values);
    if (tdi_view_size(view) == 0) return TD_OK;
    view->offset = offset;
    // The stride of an axis of length 1 never counts, and so may be anything.
    for (int axis = 0; axis < strides.count; axis++)
        if (shape.values[axis] > 1) view->strides[axis] = strides.values[axis];
    return TD_OK;
}

td_status tdi_check_reach(const char *op, td_dtype dtype, const tdi_view *view, uint64_t bytes,
                          td_error *error) {
    int64_t least, greatest;
    uint64_t room = bytes / tdi_dtypes[dtype].size * tdi_dtypes[dtype].block;
    if (tdi_view_size(view) == 0) return TD_OK;
    if (!tdi_view_reach(view, &least, &greatest))
        return tdi_fail(error, TD_ERROR_INDEX, "%s: the strides of the shape %s overflow", op,
                        tdi_show(tdi_view_shape(view)).text);
    if (least >= 0 && (uint64_t)greatest < room) return TD_OK;
    return tdi_fail(error, TD_ERROR_INDEX,
                    "%s: a view of shape %s reaches from element %" PRId64 " to %" PRId64 ", and %" PRIu64
                    " bytes hold %" PRIu64 " of %s",
                    op, tdi_show(tdi_view_shape(view)).text, least, greatest, bytes, room,
                    td_dtype_name(dtype));
}
