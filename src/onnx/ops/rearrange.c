// Ops that move elements about by their places alone.
#include "onnx/ops/ops.h"

td_tensor *tdo_op_Reshape(tdo_call *call) {
    td_dims shape = tdo_dims(call, NULL, 1);
    for (int axis = 0; axis < shape.count && !tdo_int(call, "allowzero", 0); axis++)
        if (!shape.values[axis])
            shape.values[axis] = td_dim(call->in[0], tdo_axis(call, axis, td_rank(call->in[0])));
    return td_reshape(call->in[0], shape);
}

td_tensor *tdo_op_Flatten(tdo_call *call) {
    td_dims shape = td_shape(call->in[0]);
    int axis = tdo_int(call, "axis", 1) == shape.count ? shape.count : tdo_first_axis(call, 1);
    return td_reshape(call->in[0],
                      TD_DIMS(tdo_size_of_axes(shape, 0, axis), tdo_size_of_axes(shape, axis, shape.count)));
}

td_tensor *tdo_op_Squeeze(tdo_call *call) {
    td_dims axes = tdo_dims(call, "axes", 1);
    return td_squeeze(call->in[0], axes.count ? axes : TD_ALL_AXES);
}

td_tensor *tdo_op_Unsqueeze(tdo_call *call) {
    td_dims axes = tdo_dims(call, "axes", 1);
    td_tensor *x = call->in[0];
    int rank = td_rank(x);
    return td_moveaxis(tdo_append_axes(x, axes.count), tdo_axis_range(rank, rank + axes.count), axes);
}

td_tensor *tdo_op_Transpose(tdo_call *call) {
    td_dims order = tdo_dims(call, "perm", TDO_NO_SLOT);
    int rank = td_rank(call->in[0]);
    if (!order.count)
        for (; order.count < rank; order.count++) order.values[order.count] = rank - 1 - order.count;
    return td_permute(call->in[0], order);
}

td_tensor *tdo_op_Expand(tdo_call *call) {
    td_dims own = td_shape(call->in[0]), asked = tdo_dims(call, NULL, 1);
    td_dims shape = own.count > asked.count ? own : asked, shorter = own.count > asked.count ? asked : own;
    for (int i = 0; i < shorter.count; i++) {
        int64_t *length = &shape.values[shape.count - shorter.count + i];
        if (*length == 1) *length = shorter.values[i];
        if (shorter.values[i] != 1 && shorter.values[i] != *length)
            return tdo_fail(call, TD_ERROR_SHAPE, "shape %s does not broadcast with %s", tdi_show(own).text,
                            tdi_show(asked).text);
    }
    return td_broadcast_to(call->in[0], shape);
}

td_tensor *tdo_op_Tile(tdo_call *call) { return td_tile(call->in[0], tdo_dims(call, NULL, 1)); }

td_tensor *tdo_op_Concat(tdo_call *call) {
    tdo_required(call, "axis", TDO_ATTRIBUTE_INT);
    int axis = tdo_first_axis(call, 0);
    // Exporters join empty tensors whose other lengths are anything.
    size_t kept = 0;
    for (size_t i = 0; i < call->count; i++)
        if (td_size(call->in[i]) || td_dim(call->in[i], axis)) call->in[kept++] = call->in[i];
    return kept > 1 ? td_concat(call->in, kept, axis) : call->in[0];
}

td_tensor *tdo_op_Split(tdo_call *call) {
    td_tensor *x = call->in[0];
    int axis = tdo_first_axis(call, 0);
    tdo_ints lengths = tdo_list(call, "split", 1);
    int64_t count = (int64_t)call->output_count, total = td_dim(x, axis), start = 0;
    if ((lengths.count && lengths.count != count) || tdo_int(call, "num_outputs", count) != count)
        return tdo_fail(call, TD_ERROR_SHAPE, "the number of parts is not that of its %" PRId64 " outputs",
                        count);
    for (int64_t i = 0, even = (total + count - 1) / count; i < count; i++) {
        int64_t left = total - start, length = lengths.count ? lengths.items[i] : even < left ? even : left;
        if (length < 0 || length > left || (i == count - 1 && length != left))
            return tdo_fail(call, TD_ERROR_SHAPE, "the parts do not add up to a length of %" PRId64, total);
        call->out[i] = td_slice(x, axis, start, start + length, 1);
        start += length;
    }
    return call->out[0];
}

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
    return value > high ? high : value < low ? low : value;
}

td_tensor *tdo_op_Slice(tdo_call *call) {
    td_tensor *x = call->in[0];
    td_dims starts = tdo_dims(call, "starts", 1), ends = tdo_dims(call, "ends", 2);
    td_dims axes = tdo_dims(call, "axes", 3), steps = tdo_dims(call, NULL, 4);
    if (ends.count != starts.count || (axes.count && axes.count != starts.count) ||
        (steps.count && steps.count != starts.count))
        return tdo_fail_shapes(call, "as many ends, axes and steps as starts");
    for (int i = 0; i < starts.count; i++) {
        int axis = tdo_axis(call, axes.count ? axes.values[i] : i, td_rank(call->in[0]));
        // Unlike in Python, a start before the axis is its first element when the step is negative.
        int64_t length = td_dim(x, axis), start = clamp(starts.values[i], -length, length);
        int64_t step = steps.count ? clamp(steps.values[i], -length - 1, length + 1) : 1;
        x = td_slice(x, axis, start, clamp(ends.values[i], -length - 1, length), step);
    }
    return x;
}

static td_dims listed_or_all_axes(tdo_call *call, const char *name, int input) {
    td_dims axes = tdo_dims(call, name, input);
    int rank = td_rank(call->in[0]);
    for (int i = 0; i < axes.count; i++) axes.values[i] = tdo_axis(call, axes.values[i], rank);
    return axes.count ? axes : tdo_axis_range(0, rank);
}

td_tensor *tdo_op_Pad(tdo_call *call) {
    static const td_pad_mode modes[] = {TD_PAD_CONSTANT, TD_PAD_REFLECT, TD_PAD_EDGE, TD_PAD_WRAP};
    td_pad_mode mode = modes[tdo_choice(call, "mode", "constant reflect edge wrap")];
    td_tensor *x = call->in[0], *value = call->in[2];
    tdo_ints pads = tdo_list(call, "pads", 1);
    td_dims axes = listed_or_all_axes(call, NULL, 3), before = {td_rank(x), {0}}, after = before;
    if (pads.count != 2 * axes.count) return tdo_fail_shapes(call, "two pads for each axis");
    bool grows = false;
    for (int i = 0; i < axes.count; i++) {
        int axis = (int)axes.values[i];
        int64_t first = pads.items[i], last = pads.items[axes.count + i], length = td_dim(x, axis);
        if (first < -TDO_MOST_SETTING || last < -TDO_MOST_SETTING)
            return tdo_fail_shapes(call, "pads above -2^30");
        // What is cut beyond the elements comes off the other side's padding.
        if (first < -length && last > 0) last += first + length, first = -length;
        if (last < -length && first > 0) first += last + length, last = -length;
        if ((first < 0 ? first : 0) + (last < 0 ? last : 0) < -length)
            return tdo_fail(call, TD_ERROR_SHAPE, "it cuts more than the %" PRId64 " elements of axis %d",
                            length, axis);
        if (first < 0 || last < 0)
            x = td_slice(x, axis, first < 0 ? -first : 0, last < 0 ? length + last : length, 1);
        before.values[axis] = first > 0 ? first : 0;
        after.values[axis] = last > 0 ? last : 0;
        grows |= first > 0 || last > 0;
    }
    if (call->opset < 11) value = number(call, tdo_float(call, "value", 0));
    return grows ? td_pad(x, before, after, mode, mode == TD_PAD_CONSTANT && td_size(value) ? value : NULL)
                 : x;
}

td_tensor *tdo_op_CenterCropPad(tdo_call *call) {
    td_tensor *x = call->in[0];
    td_dims axes = listed_or_all_axes(call, "axes", TDO_NO_SLOT), lengths = tdo_dims(call, NULL, 1);
    if (axes.count != lengths.count || tdo_element_count(lengths) < 0)
        return tdo_fail_shapes(call, "a length for each axis");
    for (int i = 0; i < axes.count; i++) {
        int axis = (int)axes.values[i];
        x = tdo_crop(x, axis, (td_dim(x, axis) - lengths.values[i]) / 2, lengths.values[i]);
    }
    return x;
}

td_tensor *tdo_op_Trilu(tdo_call *call) {
    return (tdo_int(call, "upper", 1) ? td_triu : td_tril)(call->in[0], tdo_int_input(call, 1, 0));
}

td_tensor *tdo_op_DepthToSpace(tdo_call *call) {
    td_tensor *x = call->in[0];
    int64_t block = tdo_positive(call, "blocksize", 0), channels = td_dim(x, 1) / (block * block);
    bool is_crd = tdo_choice(call, "mode", "DCR CRD");
    if (td_rank(x) != 4) return tdo_fail_shapes(call, "four axes");
    x = tdo_reshape_axes(call, x, 1, 2,
                         is_crd ? TD_DIMS(channels, block, block) : TD_DIMS(block, block, channels));
    x = td_permute(x, is_crd ? TD_DIMS(0, 1, 4, 2, 5, 3) : TD_DIMS(0, 3, 4, 1, 5, 2));
    return tdo_reshape_axes(call, x, 2, 6, TD_DIMS(td_dim(x, 2) * td_dim(x, 3), td_dim(x, 4) * td_dim(x, 5)));
}

td_tensor *tdo_op_SpaceToDepth(tdo_call *call) {
    td_tensor *x = call->in[0];
    int64_t block = tdo_positive(call, "blocksize", 0);
    if (td_rank(x) != 4) return tdo_fail_shapes(call, "four axes");
    x = tdo_reshape_axes(call, x, 2, 4, TD_DIMS(td_dim(x, 2) / block, block, td_dim(x, 3) / block, block));
    x = td_permute(x, tdo_choice(call, "mode", "DCR CRD") ? TD_DIMS(0, 1, 3, 5, 2, 4)
                                                          : TD_DIMS(0, 3, 5, 1, 2, 4));
    return tdo_reshape_axes(call, x, 1, 4, TD_DIMS(tdo_size_of_axes(td_shape(x), 1, 4)));
}
