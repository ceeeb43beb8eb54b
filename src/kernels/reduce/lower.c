// A long reduction runs in stages, so that the whole device works on it and no
// invocation adds up a long run.
#include "kernels/kernels.h"
#include "ops/reduction.h"

enum {
    LONGEST_ROW = 1 << 16,
    ROW_PART = 1 << 14,
    // Where neighbours in memory belong to different rows, few invocations share each row.
    LONGEST_COLUMN = 1 << 10,
    COLUMN_PART = 1 << 8,
};

static td_tensor *reduce_node(tdi_op op, td_tensor *x, uint32_t mask, int64_t length) {
    const tdi_view *from = &x->edge.view;
    tdi_edge edge = tdi_edge_of(x);
    td_dims shape = td_shape(x);
    int place = 0;
    for (uint32_t reduced = 0; reduced < 2; reduced++)
        for (int axis = 0; axis < from->rank; axis++) {
            if ((mask >> axis & 1) != reduced) continue;
            edge.view.shape[place] = from->shape[axis];
            edge.view.strides[place++] = from->strides[axis];
            if (reduced) shape.values[axis] = 1;
        }
    td_dtype dtype = tdi_value_dtype(edge.dtype);
    if (length == 1) return tdi_elementwise(TDI_OP_CAST, dtype, &x, 1);
    tdi_node *node = tdi_node_create(&x->context->graph, TDI_NODE_REDUCE, dtype, td_size(x) / length, 1, 0);
    if (node) {
        node->op = op;
        node->span = length;
        tdi_node_connect(node, &edge);
    }
    return tdi_tensor_of_node(x->context, node, shape.count, shape.values);
}

// Each call halves an axis.
// NOLINTNEXTLINE(misc-no-recursion)
static td_tensor *reduce_at_once(tdi_op op, td_tensor *x, uint32_t mask, int64_t length) {
    TDI_ACCEPT("reduce", x);
    int axis = 0;
    if (tdi_segments_reached(x, mask, &axis) <= TDI_MOST_SEGMENTS_REACHED)
        return reduce_node(op, x, mask, length);
    int64_t half = td_dim(x, axis) / 2, first = length / td_dim(x, axis) * half;
    td_tensor *halves[] = {reduce_at_once(op, td_slice(x, axis, 0, half, 1), mask, first),
                           reduce_at_once(op, td_slice(x, axis, half, TD_OPEN, 1), mask, length - first)};
    for (int i = 0; i < 2; i++) tdi_stored(halves[i]);
    return tdi_elementwise(op, tdi_value_dtype(x->edge.dtype), halves, 2);
}

// The length that the first stage should reduce; `length` itself if one stage is enough.
static int64_t first_stage_length(const td_tensor *x, uint32_t mask, int64_t length) {
    const tdi_view *view = &x->edge.view;
    int finest = -1;
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] > 1 && view->strides[axis] &&
            (finest < 0 || tdi_abs(view->strides[axis]) < tdi_abs(view->strides[finest])))
            finest = axis;
    bool across = finest >= 0 && !(mask >> finest & 1);
    if (across && length > LONGEST_COLUMN && td_size(x) >= tdi_target_of(x)->tuning.staged_column_elements)
        return COLUMN_PART;
    return length > LONGEST_ROW ? ROW_PART : length;
}

// A divisor of `length` within a factor of 2 of `wanted`, or else `wanted`.
static int64_t part_length(int64_t length, int64_t wanted) {
    if (length <= 2 * wanted) return length;
    for (int64_t step = wanted >= 64 ? 4 : 1; step > 0; step -= 3)
        for (int64_t away = 0; away <= wanted / 2; away += step) {
            if (length % (wanted + 2 * away) == 0) return wanted + 2 * away;
            if (length % (wanted - away) == 0) return wanted - away;
        }
    return wanted;
}

// Keeps the reduced axes. Each call leaves at most 2/COLUMN_PART of the length, or a lesser remainder.
// NOLINTNEXTLINE(misc-no-recursion)
static td_tensor *reduce(tdi_op op, td_tensor *x, uint32_t mask) {
    TDI_ACCEPT("reduce", x);
    td_dims shape = td_shape(x), result = shape;
    int64_t length = 1;
    for (int axis = 0; axis < shape.count; axis++)
        if (mask >> axis & 1) {
            length *= shape.values[axis];
            result.values[axis] = 1;
        }
    int64_t wanted = first_stage_length(x, mask, length), inner = 1;
    if (wanted == length) return reduce_at_once(op, x, mask, length);

    // The first stage takes the last reduced axes whole, and a part of the one before them.
    int axis = shape.count - 1;
    for (; !(mask >> axis & 1) || inner * shape.values[axis] <= wanted; axis--)
        if (mask >> axis & 1) inner *= shape.values[axis];
    int64_t part = part_length(shape.values[axis], wanted / inner), even = shape.values[axis] / part * part;
    uint32_t later = mask >> axis << axis;
    if (part == shape.values[axis]) return reduce(op, reduce_at_once(op, x, later, inner * part), mask);

    td_tensor *head = td_slice(x, axis, 0, even, 1);
    td_dims split = {0};
    uint32_t first_mask = 0, second_mask = 0;
    for (int i = 0; i < shape.count; i++) {
        // Leaving out the axes of length 1 makes room for the new one.
        if (shape.values[i] == 1) continue;
        if (split.count + (i == axis) >= TD_MAX_RANK)
            return reduce(op, reduce_at_once(op, x, later, inner * shape.values[axis]), mask);
        if (i == axis) {
            second_mask |= 1u << split.count;
            split.values[split.count++] = even / part;
        }
        *(i >= axis ? &first_mask : &second_mask) |= (mask >> i & 1) << split.count;
        split.values[split.count++] = i == axis ? part : shape.values[i];
    }
    head = td_reshape(head, split);
    TDI_ACCEPT("reduce", head);
    td_tensor *total =
        td_reshape(reduce(op, reduce_at_once(op, head, first_mask, inner * part), second_mask), result);
    if (even == shape.values[axis]) return total;
    td_tensor *rest = reduce(op, td_slice(x, axis, even, TD_OPEN, 1), mask);
    return tdi_elementwise(op, tdi_value_dtype(x->edge.dtype), TDI_TENSORS(total, rest));
}

td_tensor *tdi_lower_reduce(const tdi_call *call) {
    const tdi_reduce_settings *settings = call->settings;
    return reduce((tdi_op)settings->op, call->inputs[0], settings->axes);
}
