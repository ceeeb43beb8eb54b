// Regions of interest, and the choice among boxes that overlap.
#include "onnx/ops/ops.h"

// The samples of each bin along one axis, as (regions, bins, samples).
typedef struct {
    td_tensor *places[2], *weights[2]; ///< Of the two neighbours.
    td_tensor *is_used;                ///< A region may have fewer samples than the largest.
    td_tensor *count;                  ///< For each region.
} samples;

// `corner` is 0 for x and 1 for y.
static samples sample_bins(tdo_call *call, int corner, int64_t bins, int64_t length) {
    bool is_centred = call->opset >= 16 &&
                      !tdo_choice(call, "coordinate_transformation_mode", "half_pixel output_half_pixel");
    td_tensor *boxes = times(tdo_append_axes(call->in[1], 2), tdo_float(call, "spatial_scale", 1));
    td_dtype dtype = td_dtype_of(boxes);
    td_tensor *start = td_select(boxes, 1, corner),
              *size = td_subtract(td_select(boxes, 1, corner + 2), start);
    td_tensor *bin =
        td_divide(is_centred ? size : td_maximum(size, number(call, 1)), number(call, (double)bins));
    int64_t most = tdo_int(call, "sampling_ratio", 0);
    samples found = {.count = most > 0 ? td_full(dtype, td_shape(bin), integer(call, most)) : td_ceil(bin)};
    if (most <= 0)
        most = tdo_read_count(call, td_maximum(td_max(found.count, TD_ALL_AXES, false), number(call, 1)));
    td_tensor *steps = td_iota(call->context, dtype, TD_DIMS(most));
    found.is_used = td_less(steps, found.count);
    found.count = td_maximum(found.count, number(call, 1));
    td_tensor *shares =
        td_add(td_iota(call->context, dtype, TD_DIMS(bins, 1)), td_divide(plus(steps, 0.5), found.count));
    td_tensor *at = td_add(plus(start, is_centred ? -0.5 : 0), td_multiply(shares, bin));
    td_tensor *is_near = td_logical_and(td_greater_equal(at, number(call, -1)),
                                        td_less_equal(at, number(call, (double)length)));
    at = td_clip(at, number(call, 0), number(call, (double)(length - 1)));
    found.places[0] = td_astype(at, TD_I32);
    found.places[1] = td_minimum(td_add(found.places[0], integer(call, 1)), integer(call, length - 1));
    td_tensor *rest = td_subtract(at, td_floor(at)), *counts = td_logical_and(is_near, found.is_used);
    found.weights[0] = td_where(counts, td_subtract(number(call, 1), rest), number(call, 0));
    found.weights[1] = td_where(counts, rest, number(call, 0));
    return found;
}

// Both broadcast to (regions, channels, bin rows, sample rows, bin columns, sample columns).
static td_tensor *as_rows(td_tensor *x) { return tdo_append_axes(td_expand_dims(x, 1), 2); }
static td_tensor *as_columns(tdo_call *call, td_tensor *x) {
    return tdo_reshape_axes(call, x, 1, 1, TD_DIMS(1, 1, 1));
}

td_tensor *tdo_op_RoiAlign(tdo_call *call) {
    td_tensor *x = call->in[0], *total = NULL;
    int64_t rows = tdo_positive(call, "output_height", 1), columns = tdo_positive(call, "output_width", 1);
    bool is_max = tdo_choice(call, "mode", "avg max");
    if (td_rank(x) != 4 || td_rank(call->in[1]) != 2 || td_dim(call->in[1], 1) != 4 ||
        td_rank(call->in[2]) != 1)
        return tdo_fail_shapes(call,
                               "pictures, four numbers for each region, and a picture's index for each");
    if (!td_size(call->in[1]))
        return td_zeros(call->context, td_dtype_of(x), TD_DIMS(0, td_dim(x, 1), rows, columns));
    samples down = sample_bins(call, 1, rows, td_dim(x, 2)),
            across = sample_bins(call, 0, columns, td_dim(x, 3));
    for (int corner = 0; corner < 4; corner++) {
        td_tensor *indices[] = {tdo_append_axes(call->in[2], 5), tdo_steps(call, td_dim(x, 1), 0, 1, 4),
                                as_rows(down.places[corner / 2]),
                                as_columns(call, across.places[corner % 2])};
        td_tensor *weights =
            td_multiply(as_rows(down.weights[corner / 2]), as_columns(call, across.weights[corner % 2]));
        td_tensor *part = td_multiply(td_index(x, indices, 4, TD_DIMS(0, 1, 2, 3)), weights);
        total = !corner ? part : is_max ? td_maximum(total, part) : td_add(total, part);
    }
    if (!is_max)
        return td_divide(td_sum(total, TD_DIMS(3, 5), false),
                         td_expand_dims(td_multiply(down.count, across.count), 1));
    td_tensor *is_used = td_logical_and(as_rows(down.is_used), as_columns(call, across.is_used));
    td_tensor *greatest = td_max(td_where(is_used, total, number(call, -INFINITY)), TD_DIMS(3, 5), false);
    return td_where(td_any(is_used, TD_DIMS(3, 5), false), greatest, number(call, 0));
}

// Which of the `length` places lie in each bin, as (regions, bins, length).
static td_tensor *bin_members(tdo_call *call, int corner, int64_t bins, int64_t length) {
    td_tensor *boxes = times(tdo_append_axes(call->in[1], 2), tdo_float(call, "spatial_scale", 1));
    boxes = td_copysign(td_floor(plus(td_abs(boxes), 0.5)), boxes);
    td_tensor *start = td_select(boxes, 1, 1 + corner);
    td_tensor *size =
        td_maximum(plus(td_subtract(td_select(boxes, 1, 3 + corner), start), 1), number(call, 1));
    td_tensor *bin = td_divide(size, number(call, (double)bins)),
              *index = td_iota(call->context, td_dtype_of(boxes), TD_DIMS(bins, 1));
    td_tensor *places = td_subtract(td_iota(call->context, td_dtype_of(boxes), TD_DIMS(length)), start);
    return td_logical_and(td_greater_equal(places, td_floor(td_multiply(index, bin))),
                          td_less(places, td_ceil(td_multiply(plus(index, 1), bin))));
}

td_tensor *tdo_op_MaxRoiPool(tdo_call *call) {
    td_tensor *x = call->in[0], *least = number(call, -INFINITY);
    tdo_required(call, "pooled_shape", TDO_ATTRIBUTE_INTS);
    td_dims bins = tdo_settings(call, "pooled_shape", 2, 1);
    if (td_rank(x) != 4 || td_rank(call->in[1]) != 2 || td_dim(call->in[1], 1) != 5)
        return tdo_fail_shapes(call, "pictures, and five numbers for each region");
    td_tensor *rows = td_expand_dims(bin_members(call, 1, bins.values[0], td_dim(x, 2)), 1);
    td_tensor *columns =
        td_expand_dims(td_expand_dims(bin_members(call, 0, bins.values[1], td_dim(x, 3)), 1), 1);
    x = td_take(x, td_astype(td_select(call->in[1], 1, 0), TD_I32), 0);
    x = td_max(td_where(td_expand_dims(rows, -1), td_expand_dims(x, 2), least), TD_DIMS(3), false);
    x = td_max(td_where(columns, td_expand_dims(x, 3), least), TD_DIMS(4), false);
    td_tensor *is_filled =
        td_logical_and(td_any(rows, TD_DIMS(-1), true), td_any(columns, TD_DIMS(-1), false));
    return td_where(is_filled, x, number(call, 0));
}

// Whether each box, along the last axis, overlaps each box that ranks before it, along the axis before.
static td_tensor *overlaps_earlier(tdo_call *call, td_tensor *const *low, td_tensor *const *high) {
    td_tensor *shared = number(call, 1), *area = shared;
    for (int i = 0; i < 2; i++) {
        td_tensor *side = td_subtract(td_minimum(td_expand_dims(high[i], -1), td_expand_dims(high[i], -2)),
                                      td_maximum(td_expand_dims(low[i], -1), td_expand_dims(low[i], -2)));
        shared = td_multiply(shared, td_relu(side));
        area = td_multiply(area, td_subtract(high[i], low[i]));
    }
    td_tensor *either = td_subtract(td_add(td_expand_dims(area, -1), td_expand_dims(area, -2)), shared);
    int64_t count = td_dim(area, -1);
    td_tensor *threshold = call->in[3] ? td_reshape(call->in[3], TD_NO_DIMS) : number(call, 0);
    return td_logical_and(td_less(tdo_steps(call, count, 0, 1, 1), tdo_steps(call, count, 0, 1, 0)),
                          td_greater(td_divide(shared, either), threshold));
}

// The greedy choice is the one fixed point of "keep each box that no kept box before it overlaps". After n
// rounds the first n boxes are settled; in practice a few rounds settle all, and only a count is read back.
static td_tensor *suppress(tdo_call *call, td_tensor *boxes, td_tensor *is_candidate, td_tensor *most) {
    enum { ROUNDS_PER_CHECK = 4 };
    td_tensor *low[2], *high[2], *kept = is_candidate;
    bool is_centred = tdo_int(call, "center_point_box", 0);
    for (int i = 0; i < 2; i++) {
        td_tensor *first = td_select(boxes, -1, i), *second = td_select(boxes, -1, i + 2);
        low[i] = is_centred ? td_subtract(first, times(second, 0.5)) : td_minimum(first, second);
        high[i] = is_centred ? td_add(first, times(second, 0.5)) : td_maximum(first, second);
    }
    for (int64_t round = 1; !has_failed(call); round++) {
        td_scope scope = td_scope_begin(call->context);
        td_tensor *is_covered = td_any(
            td_logical_and(overlaps_earlier(call, low, high), td_expand_dims(kept, -1)), TD_DIMS(-2), false);
        td_tensor *before = kept;
        kept = td_scope_end(scope, td_logical_and(is_candidate, td_logical_not(is_covered)));
        if (round % ROUNDS_PER_CHECK) continue;
        // What comes after the last box that is wanted need not settle.
        td_tensor *is_wanted =
            td_less(td_slice(td_cumulative_sum(kept, -1, TD_I32, true), -1, 0, -1, 1), most);
        td_tensor *has_changed =
            td_any(td_logical_and(is_wanted, td_not_equal(kept, before)), TD_ALL_AXES, false);
        if (!tdo_read_count(call, has_changed)) return td_logical_and(kept, is_wanted);
    }
    return NULL;
}

td_tensor *tdo_op_NonMaxSuppression(tdo_call *call) {
    td_tensor *boxes = call->in[0], *scores = call->in[1], *order = NULL;
    if (td_rank(boxes) != 3 || td_rank(scores) != 3 || td_dim(boxes, 2) != 4 ||
        td_dim(boxes, 1) != td_dim(scores, 2))
        return tdo_fail_shapes(call, "(batch, boxes, 4) and (batch, classes, boxes)");
    td_tensor *none = td_zeros(call->context, TD_I64, TD_DIMS(0, 3));
    if (!td_size(scores) || !call->in[2]) return none;
    td_tensor *threshold = call->in[4] ? td_reshape(call->in[4], TD_NO_DIMS) : number(call, -INFINITY);
    td_tensor *counts = td_count_nonzero(td_greater(scores, threshold), TD_DIMS(-1), false);
    int64_t count =
        call->in[4] ? tdo_read_count(call, td_max(counts, TD_ALL_AXES, false)) : td_dim(scores, 2);
    if (!count) return none;
    scores = td_top_k(scores, count, -1, true, &order);
    boxes = td_take_along_axis(td_expand_dims(boxes, 1), td_expand_dims(order, -1), 2);
    td_tensor *kept =
        suppress(call, boxes, td_greater(scores, threshold), td_reshape(call->in[2], TD_NO_DIMS));
    td_tensor *found =
        td_nonzero_padded(kept, tdo_read_count(call, td_count_nonzero(kept, TD_ALL_AXES, false)), NULL);
    td_tensor *columns[] = {td_select(found, 0, 0), td_select(found, 0, 1), td_select(found, 0, 2)};
    columns[2] = td_index(order, columns, 3, TD_DIMS(0, 1, 2));
    return td_stack(columns, 3, 1);
}
