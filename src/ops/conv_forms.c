// Convolution over three axes and transposed convolution, both as convolution over two.
#include "ops/pick.h"

enum { MOST_AXES = 3, MOST_SETTING = 1 << 30 };

// A descriptor's lists with a value for each spatial axis, and the operands with a batch axis.
typedef struct {
    const char *op;
    int rank;
    td_dims stride, padding, dilation, output_padding;
    int64_t groups;
    td_tensor *x, *weight;
} convolution;

static td_status spread(const convolution *c, const char *name, td_dims *list, int64_t least,
                        td_error *error) {
    TDI_TRY(tdi_check_list(c->op, name, *list, least, error));
    if (list->count > 1 && list->count != c->rank)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: %s %s does not match %d spatial axes", c->op, name,
                        tdi_show(*list).text, c->rank);
    for (int axis = 0; axis < list->count; axis++)
        if (list->values[axis] > MOST_SETTING)
            return tdi_fail(error, TD_ERROR_LIMIT, "%s: %s %s exceeds the limit of 2^30", c->op, name,
                            tdi_show(*list).text);
    for (int axis = list->count; axis < c->rank; axis++)
        list->values[axis] = list->count ? list->values[0] : least;
    list->count = c->rank;
    return TD_OK;
}

static td_status check(convolution *c, td_tensor *bias, bool is_transposed, td_error *error) {
    td_dims shape = td_shape(c->x), weight = td_shape(c->weight);
    bool has_ranks = c->rank >= 1 && c->rank <= MOST_AXES && weight.count == c->rank + 2 &&
                     (shape.count == c->rank + 1 || shape.count == c->rank + 2);
    int64_t channels = td_dim(c->x, -1 - c->rank);
    if (c->groups < 1 || c->groups > MOST_SETTING)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: groups is %" PRId64, c->op, c->groups);
    if (!has_ranks || !td_size(c->weight) || weight.values[0] % c->groups || channels % c->groups ||
        (is_transposed ? weight.values[0] != channels : weight.values[1] != channels / c->groups))
        return tdi_fail(error, TD_ERROR_SHAPE,
                        "%s: a weight of shape %s does not fit shape %s in %" PRId64 " groups", c->op,
                        tdi_show(weight).text, tdi_show(shape).text, c->groups);
    for (int axis = -c->rank; axis < 0; axis++)
        if (td_dim(c->x, axis) > MOST_SETTING || td_dim(c->weight, axis) > MOST_SETTING)
            return tdi_fail(error, TD_ERROR_LIMIT, "%s: a side of %s or of %s exceeds the limit of 2^30",
                            c->op, tdi_show(shape).text, tdi_show(weight).text);
    int64_t outputs = is_transposed ? weight.values[1] * c->groups : weight.values[0];
    if (bias && (td_rank(bias) != 1 || td_dim(bias, 0) != outputs))
        return tdi_fail(error, TD_ERROR_SHAPE, "%s: a bias of shape %s does not fit %" PRId64 " outputs",
                        c->op, tdi_show(td_shape(bias)).text, outputs);
    TDI_TRY(spread(c, "the stride", &c->stride, 1, error));
    TDI_TRY(spread(c, "the padding", &c->padding, 0, error));
    TDI_TRY(spread(c, "the output padding", &c->output_padding, 0, error));
    return spread(c, "the dilation", &c->dilation, 1, error);
}

static int64_t extent_of(const convolution *c, int axis) {
    return (td_dim(c->weight, 2 + axis) - 1) * c->dilation.values[axis] + 1;
}

static td_dims without_first(td_dims list) { return TD_DIMS(list.values[1], list.values[2]); }

// Each slice of the result is a picture whose channels are those of all the slices under the kernel.
static td_tensor *convolve_slices(const convolution *c, td_tensor *bias, bool same) {
    td_tensor *x = c->x, *weight = c->weight;
    td_context *context = x->context;
    int64_t extent = extent_of(c, 0), before = same ? (extent - 1) / 2 : c->padding.values[0];
    int64_t depth = td_dim(x, 2), taps = td_dim(weight, 2),
            slack = same ? depth - 1 : depth + 2 * before - extent;
    if (slack < 0 || !depth)
        return tdi_refuse(context, TD_ERROR_SHAPE,
                          "%s: a window of %" PRId64
                          " does not fit the depth of shape %s with padding %" PRId64,
                          c->op, extent, tdi_show(td_shape(x)).text, before);
    int64_t count = slack / c->stride.values[0] + 1, reach = depth + 2 * before + extent;
    td_tensor *slices = td_add(tdi_times(tdi_coordinates(context, 5, 0, count, reach), c->stride.values[0]),
                               tdi_times(tdi_coordinates(context, 5, 2, taps, reach), c->dilation.values[0]));
    slices = tdi_plus(slices, -before);
    tdi_picks picks = {TD_DIMS(td_dim(x, 0), count, td_dim(x, 1), taps, td_dim(x, 3), td_dim(x, 4)),
                       {[2] = tdi_index_if(tdi_is_below(slices, depth), slices)},
                       {0, 2, 0, 4, 5}};
    TDI_CHECK(context, tdi_check_shape(c->op, picks.shape, &error));
    td_tensor *pictures = td_reshape(
        tdi_pick(x, &picks), TD_DIMS(td_dim(x, 0) * count, td_dim(x, 1) * taps, td_dim(x, 3), td_dim(x, 4)));
    td_conv_desc desc = {sizeof desc,
                         without_first(c->stride),
                         without_first(c->padding),
                         without_first(c->dilation),
                         c->groups,
                         same};
    weight = td_reshape(weight, TD_DIMS(td_dim(weight, 0), -1, td_dim(weight, 3), td_dim(weight, 4)));
    td_tensor *sums = td_conv2d(pictures, weight, bias, &desc);
    sums = td_reshape(sums, TD_DIMS(td_dim(x, 0), count, td_dim(sums, 1), td_dim(sums, 2), td_dim(sums, 3)));
    return td_swapaxes(sums, 1, 2);
}

td_tensor *td_conv3d(td_tensor *x, td_tensor *weight, td_tensor *bias, const td_conv_desc *given) {
    TDI_ACCEPT("conv3d", x, weight, bias ? bias : x);
    td_context *context = x->context;
    td_conv_desc desc = {0};
    if (given && !tdi_read_descriptor(&desc, sizeof desc, given))
        return tdi_refuse(context, TD_ERROR_ARGUMENT, "conv3d: the descriptor's struct_size is wrong");
    convolution c = {
        "conv3d", 3, desc.stride, desc.padding, desc.dilation, {0}, desc.groups ? desc.groups : 1, x, weight};
    TDI_CHECK(context, check(&c, bias, false, &error));
    if (desc.same && (c.stride.values[0] != 1 || c.padding.values[0]))
        return tdi_refuse(context, TD_ERROR_ARGUMENT,
                          "conv3d: keeping the size needs stride 1 and no other padding");
    td_scope scope = td_scope_begin(context);
    c.x = tdi_with_unit_axes(x, 5 - td_rank(x), 0);
    td_tensor *result = tdi_is_poison(c.x) ? c.x : convolve_slices(&c, bias, desc.same);
    return td_scope_end(scope, td_rank(x) == 5 ? result : td_select(result, 0, 0));
}

// Cuts `x`, or pads it with zeros, to `length` along `axis`.
static td_tensor *with_length(td_tensor *x, int axis, int64_t length) {
    td_dims after = {td_rank(x), {0}};
    after.values[axis] = length - td_dim(x, axis);
    return after.values[axis] > 0 ? td_pad(x, TD_DIMS(0), after, TD_PAD_CONSTANT, NULL)
                                  : td_slice(x, axis, 0, length, 1);
}

// Replaces `axis` by two.
static td_tensor *split_axis(td_tensor *x, int axis, int64_t outer, int64_t inner) {
    td_dims shape = td_shape(td_expand_dims(x, axis));
    shape.values[axis] = outer;
    shape.values[axis + 1] = inner;
    return td_reshape(x, shape);
}

// Makes one axis of `axis` and the next.
static td_tensor *join_axes(td_tensor *x, int axis) {
    if (tdi_is_poison(x)) return x;
    td_dims shape = td_shape(x);
    shape.values[axis] *= shape.values[axis + 1];
    for (int i = axis + 1; i + 1 < shape.count; i++) shape.values[i] = shape.values[i + 1];
    shape.count--;
    return td_reshape(x, shape);
}

// The polyphase form: output stride * q + r takes only the taps r, r + stride, ..., so each phase r is an
// output channel of an ordinary convolution, and no product is spent on the gaps of a spread-out input.
static td_tensor *convolve_phases(const convolution *c) {
    td_conv_desc desc = {sizeof desc, .padding.count = c->rank, .dilation = c->dilation, .groups = c->groups};
    td_tensor *weight = split_axis(c->weight, 0, c->groups, td_dim(c->weight, 0) / c->groups);
    weight = join_axes(td_swapaxes(weight, 1, 2), 0);
    for (int i = 0, axis = 2; i < c->rank; i++, axis++) {
        int64_t stride = c->stride.values[i], extent = extent_of(c, i),
                taps = tdi_ceil_divide(extent, stride);
        desc.padding.values[i] = taps - 1;
        if (stride > 1) {
            weight = join_axes(with_length(td_expand_dims(weight, axis + 1), axis + 1, c->dilation.values[i]),
                               axis);
            weight = split_axis(with_length(weight, axis, taps * stride), axis, taps, stride);
            weight = join_axes(td_moveaxis(weight, TD_DIMS(axis + 1), TD_DIMS(1)), 0);
            desc.dilation.values[i] = 1;
        }
        weight = td_flip(weight, TD_DIMS(axis));
    }
    td_tensor *sums = (c->rank == 1   ? td_conv1d
                       : c->rank == 2 ? td_conv2d
                                      : td_conv3d)(c->x, weight, NULL, &desc);
    // The phases were joined to the channels one axis after another, and leave them in the reverse order.
    int64_t channels = td_dim(sums, 1);
    for (int i = c->rank - 1; i >= 0; i--) {
        int64_t stride = c->stride.values[i];
        sums = split_axis(sums, 1, channels /= stride, stride);
        sums = td_moveaxis(sums, TD_DIMS(2), TD_DIMS(3 + i));
    }
    for (int i = 0; i < c->rank; i++) sums = join_axes(sums, 2 + i);
    return sums;
}

static td_status transposed_lengths(const convolution *c, int64_t *lengths, td_error *error) {
    for (int i = 0; i < c->rank; i++) {
        int64_t length = td_dim(c->x, i - c->rank), extra = c->output_padding.values[i];
        if (extra >= tdi_max(c->stride.values[i], c->dilation.values[i]))
            return tdi_fail(error, TD_ERROR_ARGUMENT,
                            "%s: the output padding %s is not below the stride or the dilation", c->op,
                            tdi_show(c->output_padding).text);
        lengths[i] = (length - 1) * c->stride.values[i] + extent_of(c, i) - 2 * c->padding.values[i] + extra;
        if (!length || lengths[i] < 1)
            return tdi_fail(error, TD_ERROR_SHAPE, "%s: the padding %s leaves nothing of shape %s", c->op,
                            tdi_show(c->padding).text, tdi_show(td_shape(c->x)).text);
    }
    return TD_OK;
}

td_tensor *td_conv_transpose(td_tensor *x, td_tensor *weight, td_tensor *bias,
                             const td_conv_transpose_desc *given) {
    TDI_ACCEPT("conv_transpose", x, weight, bias ? bias : x);
    td_context *context = x->context;
    td_conv_transpose_desc desc = {0};
    if (given && !tdi_read_descriptor(&desc, sizeof desc, given))
        return tdi_refuse(context, TD_ERROR_ARGUMENT,
                          "conv_transpose: the descriptor's struct_size is wrong");
    convolution c = {
        "conv_transpose",    td_rank(weight) - 2,           desc.stride, desc.padding, desc.dilation,
        desc.output_padding, desc.groups ? desc.groups : 1, x,           weight};
    int64_t lengths[MOST_AXES];
    TDI_CHECK(context, check(&c, bias, true, &error));
    TDI_CHECK(context, transposed_lengths(&c, lengths, &error));
    td_dtype dtype = tdi_value_dtype(tdi_result_dtype(TDI_TENSORS(x, weight, bias ? bias : x)));

    td_scope scope = td_scope_begin(context);
    // The bias is added before f16 and bf16 are rounded.
    c.x = tdi_with_unit_axes(td_astype(x, tdi_dtypes[dtype].compute), c.rank + 2 - td_rank(x), 0);
    td_tensor *sums = convolve_phases(&c);
    for (int i = 0; i < c.rank; i++)
        sums = with_length(td_slice(sums, 2 + i, c.padding.values[i], TD_OPEN, 1), 2 + i, lengths[i]);
    if (bias) sums = td_add(sums, tdi_with_unit_axes(bias, 0, c.rank));
    return td_scope_end(scope, td_astype(td_rank(x) == c.rank + 2 ? sums : td_select(sums, 0, 0), dtype));
}
