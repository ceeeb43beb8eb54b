// Views: new shapes and strides over the same storage.
#include "ops/ops.h"

static td_tensor *with_view(td_tensor *x, const tdi_view *view) {
    return tdi_view_of(x, x->edge.dtype, view);
}

static void append_axis(tdi_view *view, int64_t length, int64_t stride) {
    view->shape[view->rank] = length;
    view->strides[view->rank++] = stride;
}

static tdi_view without_axes(const tdi_view *from, uint32_t mask) {
    tdi_view view = {.offset = from->offset};
    for (int axis = 0; axis < from->rank; axis++)
        if (!(mask >> axis & 1)) append_axis(&view, from->shape[axis], from->strides[axis]);
    return view;
}

static td_status complete_shape(const td_tensor *x, td_dims *shape, td_error *error) {
    td_dims known = *shape;
    int open = -1;
    for (int axis = 0; axis < known.count && axis < TD_MAX_RANK && open < 0; axis++)
        if (known.values[axis] == -1) known.values[open = axis] = 1;
    TDI_TRY(tdi_check_shape("reshape", known, error));
    int64_t size = td_size(x), given = tdi_shape_size(&known);
    if (open < 0 ? given != size : given == 0 || size % given != 0)
        return tdi_fail(error, TD_ERROR_SHAPE,
                        "reshape: the %" PRId64 " elements of %s do not make the shape %s", size,
                        tdi_show(td_shape(x)).text, tdi_show(*shape).text);
    if (open >= 0) shape->values[open] = size / given;
    return TD_OK;
}

td_tensor *td_reshape(td_tensor *x, td_dims shape) {
    TDI_ACCEPT("reshape", x);
    TDI_CHECK(x->context, complete_shape(x, &shape, &error));
    tdi_view view = x->edge.view;
    if (tdi_view_reshape(&view, shape.count, shape.values)) return with_view(x, &view);
    td_tensor *copy = tdi_elementwise(TDI_OP_CAST, tdi_value_dtype(x->edge.dtype), &x, 1);
    if (!tdi_is_poison(copy)) tdi_view_row_major(&copy->edge.view, shape.count, shape.values);
    return copy;
}

td_tensor *td_permute(td_tensor *x, td_dims axes) {
    TDI_ACCEPT("permute", x);
    const tdi_view *from = &x->edge.view;
    if (axes.count != from->rank)
        return tdi_refuse(x->context, TD_ERROR_ARGUMENT,
                          "permute: the axes %s do not name each axis of %s once", tdi_show(axes).text,
                          tdi_show(td_shape(x)).text);
    uint32_t mask;
    TDI_CHECK(x->context, tdi_check_axes("permute", from->rank, axes, &mask, &error));
    tdi_view view = {.offset = from->offset};
    for (int i = 0; i < axes.count; i++) {
        int64_t axis = axes.values[i] < 0 ? axes.values[i] + from->rank : axes.values[i];
        append_axis(&view, from->shape[axis], from->strides[axis]);
    }
    return with_view(x, &view);
}

static td_tensor *swap(const char *op, td_tensor *x, int first, int second) {
    TDI_ACCEPT(op, x);
    const tdi_view *from = &x->edge.view;
    TDI_CHECK(x->context, tdi_check_axis(op, from->rank, &first, &error));
    TDI_CHECK(x->context, tdi_check_axis(op, from->rank, &second, &error));
    tdi_view view = {.offset = from->offset};
    for (int i = 0; i < from->rank; i++) {
        int axis = i == first ? second : i == second ? first : i;
        append_axis(&view, from->shape[axis], from->strides[axis]);
    }
    return with_view(x, &view);
}

td_tensor *td_transpose(td_tensor *x) { return swap("transpose", x, -2, -1); }
td_tensor *td_swapaxes(td_tensor *x, int first, int second) { return swap("swapaxes", x, first, second); }

td_tensor *td_moveaxis(td_tensor *x, td_dims from, td_dims to) {
    TDI_ACCEPT("moveaxis", x);
    int rank = td_rank(x);
    uint32_t moved, taken;
    TDI_CHECK(x->context, tdi_check_axes("moveaxis", rank, from, &moved, &error));
    TDI_CHECK(x->context, tdi_check_axes("moveaxis", rank, to, &taken, &error));
    if (from.count != to.count || from.count < 0)
        return tdi_refuse(x->context, TD_ERROR_ARGUMENT, "moveaxis: %s and %s are not lists of one length",
                          tdi_show(from).text, tdi_show(to).text);
    td_dims axes = {.count = rank};
    for (int i = 0; i < to.count; i++) axes.values[(to.values[i] + rank) % rank] = from.values[i];
    for (int place = 0, axis = 0; place < rank; place++) {
        if (taken >> place & 1) continue;
        while (moved >> axis & 1) axis++;
        axes.values[place] = axis++;
    }
    return td_permute(x, axes);
}

// Python's rule for an end of a slice, which may lie from `least` to `least` + `length`.
static int64_t slice_end(int64_t end, int64_t length, int64_t least, int64_t if_open) {
    if (end == TD_OPEN) return if_open;
    return tdi_min(tdi_max(end < 0 ? end + length : end, least), least + length);
}

td_tensor *td_slice(td_tensor *x, int axis, int64_t start, int64_t stop, int64_t step) {
    TDI_ACCEPT("slice", x);
    tdi_view view = x->edge.view;
    TDI_CHECK(x->context, tdi_check_axis("slice", view.rank, &axis, &error));
    if (step == 0) return tdi_refuse(x->context, TD_ERROR_ARGUMENT, "slice: the step is 0");
    int64_t length = view.shape[axis], least = step > 0 ? 0 : -1;
    start = slice_end(start, length, least, step > 0 ? 0 : length - 1);
    stop = slice_end(stop, length, least, step > 0 ? length : -1);
    int64_t distance = step > 0 ? stop - start : start - stop;
    view.shape[axis] = distance > 0 ? tdi_abs((distance - 1) / step) + 1 : 0;
    if (view.shape[axis] > 0) view.offset += start * view.strides[axis];
    if (view.shape[axis] > 1) view.strides[axis] *= step;
    return with_view(x, &view);
}

td_tensor *td_select(td_tensor *x, int axis, int64_t index) {
    TDI_ACCEPT("select", x);
    const tdi_view *from = &x->edge.view;
    TDI_CHECK(x->context, tdi_check_axis("select", from->rank, &axis, &error));
    int64_t length = from->shape[axis];
    if (index < -length || index >= length)
        return tdi_refuse(x->context, TD_ERROR_INDEX,
                          "select: index %" PRId64 " is out of bounds for axis %d of length %" PRId64, index,
                          axis, length);
    tdi_view view = without_axes(from, 1u << axis);
    view.offset += (index < 0 ? index + length : index) * from->strides[axis];
    return with_view(x, &view);
}

td_tensor *td_flip(td_tensor *x, td_dims axes) {
    TDI_ACCEPT("flip", x);
    tdi_view view = x->edge.view;
    uint32_t mask;
    TDI_CHECK(x->context, tdi_check_axes("flip", view.rank, axes, &mask, &error));
    for (int axis = 0; axis < view.rank; axis++) {
        if (!(mask >> axis & 1) || view.shape[axis] < 2) continue;
        view.offset += (view.shape[axis] - 1) * view.strides[axis];
        view.strides[axis] *= -1;
    }
    return with_view(x, &view);
}

td_tensor *td_broadcast_to(td_tensor *x, td_dims shape) {
    TDI_ACCEPT("broadcast_to", x);
    TDI_CHECK(x->context, tdi_check_shape("broadcast_to", shape, &error));
    tdi_view view = x->edge.view;
    if (tdi_view_broadcast(&view, shape.count, shape.values)) return with_view(x, &view);
    return tdi_refuse(x->context, TD_ERROR_SHAPE, "broadcast_to: the shape %s does not broadcast to %s",
                      tdi_show(td_shape(x)).text, tdi_show(shape).text);
}

td_tensor *td_expand_dims(td_tensor *x, int axis) {
    TDI_ACCEPT("expand_dims", x);
    const tdi_view *from = &x->edge.view;
    TDI_CHECK(x->context, tdi_check_axis("expand_dims", from->rank + 1, &axis, &error));
    if (from->rank == TD_MAX_RANK)
        return tdi_refuse(x->context, TD_ERROR_LIMIT, "expand_dims: rank %d is more than the limit of %d",
                          TD_MAX_RANK + 1, TD_MAX_RANK);
    tdi_view view = {.offset = from->offset};
    for (int i = 0; i <= from->rank; i++) {
        if (i == axis) append_axis(&view, 1, i < from->rank ? from->shape[i] * from->strides[i] : 1);
        if (i < from->rank) append_axis(&view, from->shape[i], from->strides[i]);
    }
    return with_view(x, &view);
}

td_tensor *td_squeeze(td_tensor *x, td_dims axes) {
    TDI_ACCEPT("squeeze", x);
    const tdi_view *from = &x->edge.view;
    uint32_t mask;
    TDI_CHECK(x->context, tdi_check_axes("squeeze", from->rank, axes, &mask, &error));
    for (int axis = 0; axis < from->rank; axis++) {
        if (!(mask >> axis & 1) || from->shape[axis] == 1) continue;
        if (axes.count != TD_ALL_AXES.count)
            return tdi_refuse(x->context, TD_ERROR_SHAPE, "squeeze: axis %d of %s does not have length 1",
                              axis, tdi_show(td_shape(x)).text);
        mask &= ~(1u << axis);
    }
    tdi_view view = without_axes(from, mask);
    return with_view(x, &view);
}

td_tensor *td_diagonal(td_tensor *x, int64_t offset) {
    TDI_ACCEPT("diagonal", x);
    tdi_view view = x->edge.view;
    if (view.rank < 2)
        return tdi_refuse(x->context, TD_ERROR_SHAPE, "diagonal: the shape %s has fewer than two axes",
                          tdi_show(td_shape(x)).text);
    view.rank -= 2;
    const int64_t *shape = view.shape + view.rank, *strides = view.strides + view.rank;
    int64_t row = -tdi_max(tdi_min(offset, 0), -shape[0]), column = tdi_min(tdi_max(offset, 0), shape[1]);
    int64_t length = tdi_min(shape[0] - row, shape[1] - column);
    if (length) view.offset += row * strides[0] + column * strides[1];
    append_axis(&view, length, length > 1 ? strides[0] + strides[1] : 1);
    return with_view(x, &view);
}
