// Gathering and scattering by the values of a tensor.
#include "onnx/ops/ops.h"

td_tensor *tdo_op_Gather(tdo_call *call) {
    const tdo_value *indices = call->values[1];
    int axis = tdo_first_axis(call, 0);
    if (!indices->bytes || indices->count != 1) return td_take(call->in[0], call->in[1], axis);
    return tdo_reshape_axes(call, td_select(call->in[0], axis, tdo_int_at(indices, 0)), axis, axis,
                            indices->shape);
}

// For each axis of the first input, where the elements of the second lie: along `axis` at their values, and
// elsewhere at their own places.
static bool index_elements(tdo_call *call, td_tensor **indices) {
    td_dims shape = td_shape(call->in[1]);
    int axis = tdo_first_axis(call, 0);
    if (shape.count != td_rank(call->in[0])) tdo_fail_shapes(call, "data and indices of one rank");
    for (int i = 0; i < shape.count; i++)
        indices[i] = i == axis ? call->in[1] : tdo_steps(call, shape.values[i], 0, 1, shape.count - 1 - i);
    return !has_failed(call);
}

td_tensor *tdo_op_GatherElements(tdo_call *call) {
    td_tensor *x = call->in[0], *indices[TD_MAX_RANK];
    return index_elements(call, indices)
               ? td_index(x, indices, (size_t)td_rank(x), tdo_axis_range(0, td_rank(x)))
               : NULL;
}

static td_tensor *scatter(tdo_call *call, td_tensor *const *indices, int count) {
    enum { MEAN = 5 };
    static const td_scatter_mode modes[] = {TD_SCATTER_SET, TD_SCATTER_ADD, TD_SCATTER_MULTIPLY,
                                            TD_SCATTER_MAXIMUM, TD_SCATTER_MINIMUM};
    int mode = tdo_choice(call, "reduction", "none add mul max min mean");
    td_tensor *x = call->in[0];
    td_dims axes = tdo_axis_range(0, count);
    if (mode != MEAN) return td_scatter(x, indices, (size_t)count, axes, call->in[2], modes[mode]);
    td_dtype dtype = td_dtype_of(x), wide = tdo_is_signed(dtype)    ? TD_I64
                                            : tdo_is_integer(dtype) ? TD_U64
                                                                    : td_dtype_of(widened(x));
    td_tensor *sums =
        td_scatter(td_astype(x, wide), indices, (size_t)count, axes, call->in[2], TD_SCATTER_ADD);
    td_tensor *counts = td_scatter(td_ones(call->context, wide, td_shape(x)), indices, (size_t)count, axes,
                                   integer(call, 1), TD_SCATTER_ADD);
    return td_astype((tdo_is_integer(dtype) ? td_floor_divide : td_divide)(sums, counts), dtype);
}

td_tensor *tdo_op_ScatterElements(tdo_call *call) {
    td_tensor *indices[TD_MAX_RANK];
    return index_elements(call, indices) ? scatter(call, indices, td_rank(call->in[0])) : NULL;
}

td_tensor *tdo_op_Scatter(tdo_call *call) { return tdo_op_ScatterElements(call); }

// The indices of the leading axes, from tuples along the last axis of the second input. Returns how many.
static int index_tuples(tdo_call *call, td_tensor **indices) {
    td_tensor *tuples = call->in[1];
    int64_t batch = tdo_int(call, "batch_dims", 0), length = td_dim(tuples, -1);
    if (batch < 0 || batch >= td_rank(tuples) || batch + length > td_rank(call->in[0]) || batch + length < 1)
        return tdo_fail_shapes(call, "tuples of indices that the data has axes for"), 0;
    for (int i = 0; i < batch; i++)
        indices[i] = tdo_steps(call, td_dim(tuples, i), 0, 1, td_rank(tuples) - 2 - i);
    for (int i = 0; i < length; i++) indices[batch + i] = td_select(tuples, -1, i);
    return (int)(batch + length);
}

td_tensor *tdo_op_GatherND(tdo_call *call) {
    td_tensor *indices[TD_MAX_RANK];
    int count = index_tuples(call, indices);
    return count ? td_index(call->in[0], indices, (size_t)count, tdo_axis_range(0, count)) : NULL;
}

td_tensor *tdo_op_ScatterND(tdo_call *call) {
    td_tensor *indices[TD_MAX_RANK];
    int count = index_tuples(call, indices);
    return count ? scatter(call, indices, count) : NULL;
}

td_tensor *tdo_op_TensorScatter(tdo_call *call) {
    td_tensor *cache = call->in[0], *update = call->in[1];
    int axis = tdo_first_axis(call, -2), rank = td_rank(cache);
    if (!axis || td_rank(update) != rank)
        return tdo_fail_shapes(call, "one rank, and a batch before the axis");
    td_tensor *places = tdo_steps(call, td_dim(update, axis), 0, 1, rank - 1 - axis);
    places = call->in[2] ? td_add(places, tdo_append_axes(call->in[2], rank - 1)) : places;
    if (tdo_choice(call, "mode", "linear circular"))
        places = td_remainder(places, integer(call, td_dim(cache, axis)));
    return td_scatter_along_axis(cache, td_broadcast_to(places, td_shape(update)), axis, update,
                                 TD_SCATTER_SET);
}

td_tensor *tdo_op_ReverseSequence(tdo_call *call) {
    td_tensor *x = call->in[0];
    int rank = td_rank(x), time = tdo_axis(call, tdo_int(call, "time_axis", 0), rank);
    int batch = tdo_axis(call, tdo_int(call, "batch_axis", 1), rank);
    td_tensor *steps = tdo_steps(call, td_dim(x, time), 0, 1, rank - 1 - time);
    td_tensor *last = tdo_append_axes(td_subtract(call->in[1], integer(call, 1)), rank - 1 - batch);
    return td_take_along_axis(x, td_where(td_less_equal(steps, last), td_subtract(last, steps), steps), time);
}

td_tensor *tdo_op_TopK(tdo_call *call) {
    int64_t k = call->opset < 10 ? tdo_int(call, "k", -1) : tdo_int_input(call, 1, -1);
    return td_top_k(call->in[0], k, tdo_first_axis(call, -1), tdo_int(call, "largest", 1), &call->out[1]);
}

// The ops below have shapes that depend on the data, and read one count back.

td_tensor *tdo_op_NonZero(tdo_call *call) {
    td_tensor *x = call->in[0];
    int64_t count = tdo_read_count(call, td_count_nonzero(x, TD_ALL_AXES, false));
    return td_rank(x) ? td_nonzero_padded(x, count, NULL)
                      : td_zeros(call->context, TD_I64, TD_DIMS(0, count));
}

td_tensor *tdo_op_Compress(tdo_call *call) {
    bool has_axis = tdo_attribute_of(call, "axis", TDO_ATTRIBUTE_INT);
    td_tensor *x = has_axis ? call->in[0] : td_reshape(call->in[0], TD_DIMS(td_size(call->in[0])));
    int axis = has_axis ? tdo_first_axis(call, 0) : 0;
    if (td_rank(call->in[1]) != 1) return tdo_fail_shapes(call, "a vector as its condition");
    td_tensor *mask = td_slice(call->in[1], 0, 0, td_dim(x, axis), 1);
    int64_t count = tdo_read_count(call, td_count_nonzero(mask, TD_ALL_AXES, false));
    return td_take(x, td_select(td_nonzero_padded(mask, count, NULL), 0, 0), axis);
}

// Numbers that order the slices along `axis` as a dictionary would, and are equal where those are.
static td_tensor *rank_slices(tdo_call *call, td_tensor *x, int axis) {
    enum { MOST_COLUMNS = 1024 };
    int64_t count = td_dim(x, axis), columns = count ? td_size(x) / count : 0;
    if (columns > MOST_COLUMNS)
        return tdo_fail(call, TD_ERROR_LIMIT, "a slice has more than %d elements", MOST_COLUMNS);
    td_tensor *rows = td_reshape(td_moveaxis(x, TD_DIMS(axis), TD_DIMS(0)), TD_DIMS(count, columns));
    td_tensor *order = td_iota(call->context, TD_I64, TD_DIMS(count));
    for (int64_t column = columns; column--;)
        order = td_take(order, td_argsort(td_take(td_select(rows, 1, column), order, 0), 0, false), 0);
    td_tensor *sorted = td_take(rows, order, 0);
    td_tensor *differs =
        td_any(td_not_equal(sorted, td_roll(sorted, TD_DIMS(1), TD_DIMS(0))), TD_DIMS(1), false);
    return td_take(td_cumulative_sum(differs, 0, TD_I32, false), td_argsort(order, 0, false), 0);
}

td_tensor *tdo_op_Unique(tdo_call *call) {
    bool has_axis = tdo_attribute_of(call, "axis", TDO_ATTRIBUTE_INT);
    td_tensor *x = has_axis ? call->in[0] : td_reshape(call->in[0], TD_DIMS(td_size(call->in[0])));
    int axis = has_axis ? tdo_first_axis(call, 0) : 0;
    td_tensor *keys = has_axis ? rank_slices(call, x, axis) : x, *first = NULL, *inverse = NULL,
              *counts = NULL, *found = NULL;
    td_tensor *padded = td_unique_padded(keys, td_dim(x, axis), &first, &inverse, &counts, &found);
    if (td_check(padded, NULL) != TD_OK) return padded;
    int64_t count = tdo_read_count(call, found);
    first = td_slice(first, 0, 0, count, 1);
    counts = td_slice(counts, 0, 0, count, 1);
    if (!tdo_int(call, "sorted", 1)) {
        td_tensor *order = td_argsort(first, 0, false);
        first = td_take(first, order, 0);
        counts = td_take(counts, order, 0);
        inverse = td_take(td_argsort(order, 0, false), inverse, 0);
    }
    call->out[1] = first, call->out[2] = inverse, call->out[3] = counts;
    return td_take(x, first, axis);
}
