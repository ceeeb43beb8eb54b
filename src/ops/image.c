// Batch norm and resizing.
#include "ops/pick.h"

// With `statistics`, those of the batch go there. The result lies in the innermost scope, with all that it
// took.
static td_tensor *batch_norm(td_tensor *x, td_tensor *mean, td_tensor *variance, td_tensor *weight,
                             td_tensor *bias, double epsilon, td_tensor **statistics) {
    TDI_ACCEPT("batch_norm", x, mean ? mean : x, variance ? variance : x, weight ? weight : x,
               bias ? bias : x);
    td_context *context = x->context;
    if (td_rank(x) < 2)
        return tdi_refuse(context, TD_ERROR_SHAPE, "batch_norm: shape %s has no channels",
                          tdi_show(td_shape(x)).text);
    if (!mean != !variance)
        return tdi_refuse(context, TD_ERROR_ARGUMENT,
                          "batch_norm: needs both a mean and a variance, or neither");
    td_tensor **vectors[] = {&mean, &variance, &weight, &bias};
    for (size_t i = 0; i < TDI_COUNT(vectors); i++) {
        td_tensor *vector = *vectors[i];
        if (vector && (td_rank(vector) != 1 || td_dim(vector, 0) != td_dim(x, 1)))
            return tdi_refuse(context, TD_ERROR_SHAPE,
                              "batch_norm: shape %s does not match the channels of shape %s",
                              tdi_show(td_shape(vector)).text, tdi_show(td_shape(x)).text);
    }

    td_dtype dtype = tdi_inexact_dtype(td_dtype_of(x)), compute = tdi_dtypes[dtype].compute;
    td_dims others = {0};
    for (int axis = 0; axis < td_rank(x); axis++) {
        if (axis != 1) others.values[others.count++] = axis;
    }
    x = td_astype(x, compute);
    for (size_t i = 0; i < TDI_COUNT(vectors); i++) {
        if (*vectors[i])
            *vectors[i] = tdi_with_unit_axes(td_astype(*vectors[i], compute), 0, others.count - 1);
    }
    if (!mean || statistics) {
        mean = td_mean(x, others, true);
        variance = td_mean(td_square(td_subtract(x, mean)), others, true);
    }
    if (statistics) statistics[0] = mean, statistics[1] = variance;
    td_tensor *scale = td_rsqrt(td_add(variance, td_scalar(context, epsilon)));
    td_tensor *result = td_multiply(td_subtract(x, mean), weight ? td_multiply(scale, weight) : scale);
    return td_astype(bias ? td_add(result, bias) : result, dtype);
}

td_tensor *td_batch_norm(td_tensor *x, td_tensor *mean, td_tensor *variance, td_tensor *weight,
                         td_tensor *bias, double epsilon) {
    td_scope scope = td_scope_begin(td_context_of(x));
    return td_scope_end(scope, batch_norm(x, mean, variance, weight, bias, epsilon, NULL));
}

static td_status follow_batch(td_tensor *running, td_tensor *fresh, double keep, double share,
                              td_error *error) {
    td_context *context = running->context;
    fresh = td_reshape(td_stop_gradient(fresh), td_shape(running));
    td_tensor *kept = td_multiply(td_astype(running, td_dtype_of(fresh)), td_scalar(context, keep));
    return td_assign(running, td_add(kept, td_multiply(fresh, td_scalar(context, share))), error);
}

td_tensor *td_batch_norm_training(td_tensor *x, td_tensor *running_mean, td_tensor *running_variance,
                                  td_tensor *weight, td_tensor *bias, double momentum, double epsilon) {
    TDI_ACCEPT("batch_norm", x, running_mean, running_variance);
    td_context *context = x->context;
    if (!td_is_variable(running_mean) || !td_is_variable(running_variance))
        return tdi_refuse(context, TD_ERROR_ARGUMENT,
                          "batch_norm: in training, the running statistics must be variables");
    double count = (double)td_size(x) / (double)td_dim(x, 1);
    if (td_rank(x) >= 2 && !(count > 1))
        return tdi_refuse(context, TD_ERROR_SHAPE,
                          "batch_norm: training needs more than one value for each channel, not shape %s",
                          tdi_show(td_shape(x)).text);
    td_scope scope = td_scope_begin(context);
    td_tensor *statistics[2] = {0},
              *result = batch_norm(x, running_mean, running_variance, weight, bias, epsilon, statistics);
    td_error error;
    if (!tdi_is_poison(result) &&
        (follow_batch(running_mean, statistics[0], 1 - momentum, momentum, &error) != TD_OK ||
         follow_batch(running_variance, statistics[1], 1 - momentum, momentum * count / (count - 1),
                      &error) != TD_OK))
        result = tdi_poison_with(context, &error);
    return td_scope_end(scope, result);
}

// The two neighbours of each output along one axis, and the weight of the second.
typedef struct {
    td_tensor *indices[2], *weight;
} neighbours;

// Positions are exact fractions, so that no rounding moves a sample on a long axis.
static neighbours neighbours_of(td_context *context, int axis, int64_t from, int64_t to, bool align_corners,
                                td_dtype dtype) {
    td_tensor *place = tdi_coordinates(context, 2, axis, to, from * to);
    td_tensor *numerator =
        align_corners ? tdi_times(place, from - 1) : tdi_plus(tdi_times(place, 2 * from), from - to);
    td_tensor *denominator = td_scalar_int(context, align_corners ? tdi_max(to - 1, 1) : 2 * to);
    numerator = td_maximum(numerator, td_scalar_int(context, 0));
    td_tensor *first = td_floor_divide(numerator, denominator);
    td_tensor *rest = td_subtract(numerator, td_multiply(first, denominator));
    return (neighbours){{first, td_minimum(tdi_plus(first, 1), td_scalar_int(context, from - 1))},
                        td_divide(td_astype(rest, dtype), denominator)};
}

static td_tensor *blend(td_tensor *const *pair, td_tensor *weight) {
    return td_add(td_multiply(pair[0], td_subtract(tdi_int_like(weight, 1), weight)),
                  td_multiply(pair[1], weight));
}

td_tensor *td_resize_bilinear(td_tensor *x, int64_t height, int64_t width, bool align_corners) {
    TDI_ACCEPT("resize_bilinear", x);
    td_context *context = x->context;
    int rank = td_rank(x);
    int64_t rows = td_dim(x, -2), columns = td_dim(x, -1);
    if (rows == 0 || columns == 0 || height < 1 || width < 1)
        return tdi_refuse(context, TD_ERROR_SHAPE,
                          "resize_bilinear: cannot resize shape %s to (%" PRId64 ", %" PRId64 ")",
                          tdi_show(td_shape(x)).text, height, width);
    if (tdi_max(tdi_max(rows, columns), tdi_max(height, width)) > INT32_MAX)
        return tdi_refuse(context, TD_ERROR_LIMIT, "resize_bilinear: a side exceeds the limit of 2^31 - 1");
    bool inexact = tdi_is_kind(td_dtype_of(x), TDI_KIND_FLOAT | TDI_KIND_COMPLEX);
    td_dtype dtype = inexact ? tdi_value_dtype(td_dtype_of(x)) : TD_F32, compute = tdi_dtypes[dtype].compute;

    td_scope scope = td_scope_begin(context);
    neighbours down = neighbours_of(context, 0, rows, height, align_corners, tdi_real_dtype(compute));
    neighbours across = neighbours_of(context, 1, columns, width, align_corners, tdi_real_dtype(compute));
    tdi_picks picks = tdi_picks_of(x);
    picks.shape.values[rank - 2] = height;
    picks.shape.values[rank - 1] = width;
    td_tensor *lines[2], *corners[2];
    for (int row = 0; row < 2; row++) {
        for (int column = 0; column < 2; column++) {
            picks.indices[rank - 2] = down.indices[row];
            picks.indices[rank - 1] = across.indices[column];
            corners[column] = td_astype(tdi_pick(x, &picks), compute);
        }
        lines[row] = blend(corners, across.weight);
    }
    return td_scope_end(scope, td_astype(blend(lines, down.weight), dtype));
}
