// Values between a tensor's elements: resampling along an axis, resizing, and sampling at a grid.
#include <math.h>

#include "ops/pick.h"

enum { MOST_AXES = 3, MOST_WIDENING = 1 << 20 };

#define PYTORCH_CUBIC_A (-0.75)
#define PILLOW_CUBIC_A (-0.5)

static td_tensor *like(td_tensor *x, double value) { return td_scalar(td_context_of(x), value); }

static td_tensor *times_plus(td_tensor *x, double factor, double term) {
    return td_add(td_multiply(x, like(x, factor)), like(x, term));
}

static td_tensor *clamped(td_tensor *x, double low, double high) {
    return td_clip(x, like(x, low), like(x, high));
}

static td_dtype sampled_dtype(td_tensor *x) {
    td_dtype dtype = tdi_value_dtype(td_dtype_of(x));
    return tdi_is_kind(dtype, TDI_KIND_FLOAT | TDI_KIND_COMPLEX) ? dtype : TD_F32;
}

static td_dtype position_dtype(td_tensor *x) { return tdi_real_dtype(tdi_dtypes[sampled_dtype(x)].compute); }

// Keys's cubic convolution kernel.
static td_tensor *cubic(td_tensor *distance, double a) {
    td_tensor *near =
        td_add(td_multiply(times_plus(distance, a + 2, -a - 3), td_square(distance)), like(distance, 1));
    td_tensor *rest = td_minimum(times_plus(distance, 1, -2), like(distance, 0));
    td_tensor *far = td_multiply(times_plus(distance, a, -a), td_square(rest));
    return td_where(td_less(distance, like(distance, 1)), near, far);
}

// The whole positions round each of `positions`, along a new last axis, and their weights.
typedef struct {
    td_tensor *places, *weights;
} filter;

static filter filter_at(td_tensor *positions, td_sampling mode, double cubic_a, double widening) {
    positions = td_expand_dims(positions, -1);
    if (mode == TD_SAMPLING_NEAREST) return (filter){td_round(positions), like(positions, 1)};
    int64_t radius = (int64_t)ceil((mode == TD_SAMPLING_CUBIC ? 2 : 1) * widening);
    td_tensor *steps = td_iota(td_context_of(positions), td_dtype_of(positions), TD_DIMS(2 * radius));
    steps = td_add(steps, like(steps, (double)(1 - radius)));
    td_tensor *whole = td_floor(positions), *offsets = td_subtract(steps, td_subtract(positions, whole));
    // Unlike abs and maximum, these give the derivative to the right of a whole position, as PyTorch does.
    td_tensor *distance = td_where(td_greater(steps, like(steps, 0)), offsets, td_negative(offsets));
    if (widening > 1) distance = td_divide(distance, like(distance, widening));
    td_tensor *weights = mode == TD_SAMPLING_CUBIC ? cubic(distance, cubic_a) : times_plus(distance, -1, 1);
    if (mode == TD_SAMPLING_LINEAR && widening > 1) weights = td_maximum(weights, like(weights, 0));
    return (filter){td_add(whole, steps), weights};
}

static td_tensor *is_inside(td_tensor *places, int64_t length) {
    return td_logical_and(td_greater_equal(places, like(places, 0)),
                          td_less(places, like(places, (double)length)));
}

// NaN gives 0.
static td_tensor *nearest_index(td_tensor *places, int64_t length) {
    return td_clip(td_astype(places, TD_I32), tdi_int_like(places, 0), tdi_int_like(places, length - 1));
}

static td_status check_length(const char *op, td_tensor *x, int axis, td_error *error) {
    if (td_dim(x, axis) >= 1 && td_dim(x, axis) <= INT32_MAX) return TD_OK;
    return tdi_fail(error, td_dim(x, axis) ? TD_ERROR_LIMIT : TD_ERROR_SHAPE,
                    "%s: axis %d of shape %s must have 1 to 2^31 - 1 elements", op, axis,
                    tdi_show(td_shape(x)).text);
}

static td_tensor *resample(td_tensor *x, td_tensor *positions, int axis, const td_resample_desc *desc) {
    double widening = fmax(desc->widening, 1);
    filter found = filter_at(td_astype(positions, position_dtype(x)), desc->mode, desc->cubic_a, widening);
    td_tensor *weights = found.weights;
    if (desc->exclude_outside)
        weights = td_where(is_inside(found.places, td_dim(x, axis)), weights, like(weights, 0));
    if (desc->exclude_outside || widening > 1) {
        td_tensor *total = td_sum(weights, TD_DIMS(-1), true);
        weights = td_divide(weights, td_where(total, total, like(total, 1)));
    }
    td_tensor *values = tdi_pick_along(x, nearest_index(found.places, td_dim(x, axis)), axis);
    weights = tdi_with_unit_axes(weights, 0, td_rank(x) - 1 - axis);
    return td_sum(td_multiply(td_astype(values, tdi_dtypes[sampled_dtype(x)].compute), weights),
                  TD_DIMS(axis + 1), false);
}

td_tensor *td_resample(td_tensor *x, td_tensor *positions, int axis, const td_resample_desc *given) {
    TDI_ACCEPT("resample", x, positions);
    td_context *context = x->context;
    td_resample_desc desc = {0};
    if (given && !tdi_read_descriptor(&desc, sizeof desc, given))
        return tdi_refuse(context, TD_ERROR_ARGUMENT, "resample: the descriptor's struct_size is wrong");
    if (desc.mode != TD_SAMPLING_LINEAR && desc.mode != TD_SAMPLING_CUBIC)
        return tdi_refuse(context, TD_ERROR_ARGUMENT, "resample: mode %d is not linear or cubic",
                          (int)desc.mode);
    if (desc.widening != 0 && !(desc.widening >= 1 && desc.widening <= MOST_WIDENING))
        return tdi_refuse(context, TD_ERROR_ARGUMENT, "resample: the widening is %g, not from 1 to 2^20",
                          desc.widening);
    TDI_CHECK(context, tdi_check_axis("resample", td_rank(x), &axis, &error));
    TDI_CHECK(context, check_length("resample", x, axis, &error));
    if (td_rank(positions) != 1 || !tdi_is_kind(td_dtype_of(positions), TDI_KIND_FLOAT))
        return tdi_refuse(context, TD_ERROR_ARGUMENT,
                          "resample: the positions are %s %s, not a vector of floats",
                          td_dtype_name(td_dtype_of(positions)), tdi_show(td_shape(positions)).text);
    if (td_rank(x) == TD_MAX_RANK)
        return tdi_refuse(context, TD_ERROR_LIMIT, "resample: rank %d is more than its limit of %d",
                          TD_MAX_RANK, TD_MAX_RANK - 1);
    td_scope scope = td_scope_begin(context);
    return td_scope_end(scope, td_astype(resample(x, positions, axis, &desc), sampled_dtype(x)));
}

static bool is_nearest(td_sampling mode) {
    return mode == TD_SAMPLING_NEAREST || mode == TD_SAMPLING_NEAREST_EXACT;
}

// Leaves a length for each spatial axis in `size`.
static td_status check_interpolation(td_tensor *x, td_interpolate_desc *desc, td_error *error) {
    int rank = td_rank(x) - 2;
    td_dims *size = &desc->size;
    if ((unsigned)desc->mode > TD_SAMPLING_NEAREST_EXACT)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "interpolate: unknown mode %d", (int)desc->mode);
    if (is_nearest(desc->mode) && (desc->align_corners || desc->antialias))
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "interpolate: align_corners and antialias need a linear or cubic mode");
    TDI_TRY(tdi_check_list("interpolate", "the size", *size, 1, error));
    if (rank < 1 || rank > MOST_AXES || (size->count > 1 && size->count != rank))
        return tdi_fail(error, TD_ERROR_SHAPE,
                        "interpolate: shape %s is not a batch, channels and 1 to 3 axes, for the size %s",
                        tdi_show(td_shape(x)).text, tdi_show(*size).text);
    for (int i = 0; i < rank; i++) {
        TDI_TRY(check_length("interpolate", x, 2 + i, error));
        if (!size->count == (desc->scale[i] == 0))
            return tdi_fail(error, TD_ERROR_ARGUMENT,
                            "interpolate: needs either a size or a scale for each axis");
        double length = size->count ? (double)size->values[size->count == 1 ? 0 : i]
                                    : floor((double)td_dim(x, 2 + i) * desc->scale[i]);
        if (!(length >= 1 && length <= INT32_MAX))
            return tdi_fail(error, TD_ERROR_SHAPE, "interpolate: cannot resize axis %d of shape %s to %g",
                            2 + i, tdi_show(td_shape(x)).text, length);
        size->values[i] = (int64_t)length;
    }
    return TD_OK;
}

static td_tensor *interpolate_axis(td_tensor *x, int axis, const td_interpolate_desc *desc) {
    int64_t from = td_dim(x, axis), to = desc->size.values[axis - 2];
    double scale = desc->scale[axis - 2], step = scale != 0 ? 1 / scale : (double)from / (double)to;
    if (tdi_is_poison(x) || (from == to && step == 1)) return x;
    if (is_nearest(desc->mode)) {
        // Which element is the nearest hangs on PyTorch's rounding to f32.
        td_tensor *places = td_iota(x->context, TD_F32, TD_DIMS(to));
        places = td_add(places, like(x, desc->mode == TD_SAMPLING_NEAREST ? 0 : 0.5));
        return tdi_pick_along(x, nearest_index(td_multiply(places, like(x, step)), from), axis);
    }
    if (desc->align_corners) step = to > 1 ? (double)(from - 1) / (double)(to - 1) : 0;
    td_resample_desc sampling = {sizeof sampling, desc->mode,
                                 desc->antialias ? PILLOW_CUBIC_A : PYTORCH_CUBIC_A,
                                 desc->antialias ? step : 1, desc->antialias};
    double first = desc->align_corners && !desc->antialias ? 0 : (step - 1) / 2;
    return resample(x, times_plus(td_iota(x->context, position_dtype(x), TD_DIMS(to)), step, first), axis,
                    &sampling);
}

td_tensor *td_interpolate(td_tensor *x, const td_interpolate_desc *given) {
    TDI_ACCEPT("interpolate", x);
    td_context *context = x->context;
    td_interpolate_desc desc = {0};
    if (!given || !tdi_read_descriptor(&desc, sizeof desc, given))
        return tdi_refuse(context, TD_ERROR_ARGUMENT, "interpolate: needs a descriptor with its struct_size");
    TDI_CHECK(context, check_interpolation(x, &desc, &error));
    td_dtype dtype = is_nearest(desc.mode) ? tdi_value_dtype(td_dtype_of(x)) : sampled_dtype(x);
    td_scope scope = td_scope_begin(context);
    for (int axis = td_rank(x) - 1; axis >= 2; axis--) x = interpolate_axis(x, axis, &desc);
    return td_scope_end(scope, td_astype(td_snapshot(x), dtype));
}

static td_tensor *brought_inside(td_tensor *places, int64_t length, td_grid_padding padding,
                                 bool align_corners) {
    if (padding == TD_GRID_PADDING_ZEROS) return places;
    double margin = align_corners ? 0 : 0.5, span = (double)(length - 1) + 2 * margin;
    if (padding == TD_GRID_PADDING_REFLECTION && span > 0) {
        td_tensor *phase = td_remainder(times_plus(places, 1, margin), like(places, 2 * span));
        places = times_plus(td_abs(times_plus(phase, 1, -span)), -1, span - margin);
    }
    return clamped(places, 0, (double)(length - 1));
}

// `grid` is (batch, points, rank). The taps of each spatial axis get an axis of their own.
static td_tensor *sample_points(td_tensor *x, td_tensor *grid, td_sampling mode, td_grid_padding padding,
                                bool align_corners) {
    int rank = td_rank(x) - 2;
    tdi_picks picks = {.shape = TD_DIMS(td_dim(x, 0), td_dim(x, 1), td_dim(grid, 1)), .places = {0, 1}};
    td_tensor *weights = like(x, 1);
    td_dims taps = {0};
    for (int i = 0; i < rank; i++) {
        int64_t length = td_dim(x, 2 + i);
        double middle = (double)(length - 1) / 2;
        td_tensor *positions =
            times_plus(td_select(grid, 2, rank - 1 - i), align_corners ? middle : middle + 0.5, middle);
        if (mode != TD_SAMPLING_CUBIC) positions = brought_inside(positions, length, padding, align_corners);
        filter found = filter_at(positions, mode, PYTORCH_CUBIC_A, 1);
        if (mode == TD_SAMPLING_CUBIC)
            found.places = brought_inside(found.places, length, padding, align_corners);
        td_dims shape = {3 + rank, {td_dim(x, 0), 1, td_dim(grid, 1), 1, 1, 1}};
        shape.values[3 + i] = picks.shape.values[picks.shape.count++] = td_dim(found.places, -1);
        taps.values[taps.count++] = 3 + i;
        td_tensor *inside = is_inside(found.places, length);
        picks.indices[2 + i] = td_reshape(tdi_index_if(inside, td_astype(found.places, TD_I32)), shape);
        weights = td_multiply(weights, td_reshape(td_where(inside, found.weights, like(x, 0)), shape));
        TDI_ACCEPT("grid_sample", picks.indices[2 + i]);
    }
    TDI_CHECK(x->context, tdi_check_shape("grid_sample", picks.shape, &error));
    td_tensor *values = td_astype(tdi_pick(x, &picks), tdi_dtypes[sampled_dtype(x)].compute);
    return td_sum(mode == TD_SAMPLING_NEAREST ? values : td_multiply(values, weights), taps, false);
}

td_tensor *td_grid_sample(td_tensor *x, td_tensor *grid, td_sampling mode, td_grid_padding padding,
                          bool align_corners) {
    TDI_ACCEPT("grid_sample", x, grid);
    td_context *context = x->context;
    int rank = td_rank(x) - 2;
    if ((unsigned)mode > TD_SAMPLING_CUBIC || (unsigned)padding > TD_GRID_PADDING_REFLECTION)
        return tdi_refuse(context, TD_ERROR_ARGUMENT, "grid_sample: unknown mode %d or padding %d", (int)mode,
                          (int)padding);
    if (rank < 1 || rank > MOST_AXES || td_rank(grid) != td_rank(x) || td_dim(grid, -1) != rank ||
        td_dim(grid, 0) != td_dim(x, 0))
        return tdi_refuse(context, TD_ERROR_SHAPE, "grid_sample: a grid of shape %s does not fit shape %s",
                          tdi_show(td_shape(grid)).text, tdi_show(td_shape(x)).text);
    if (!tdi_is_kind(td_dtype_of(grid), TDI_KIND_FLOAT))
        return tdi_refuse(context, TD_ERROR_DTYPE, "grid_sample: the grid is %s, not floats",
                          td_dtype_name(td_dtype_of(grid)));
    td_dims shape = td_shape(x);
    int64_t points = 1;
    for (int i = 0; i < rank; i++) {
        TDI_CHECK(context, check_length("grid_sample", x, 2 + i, &error));
        points *= shape.values[2 + i] = td_dim(grid, 1 + i);
    }
    td_scope scope = td_scope_begin(context);
    grid = td_reshape(td_astype(grid, position_dtype(x)), TD_DIMS(td_dim(x, 0), points, rank));
    td_tensor *result = sample_points(x, grid, mode, padding, align_corners);
    return td_scope_end(scope, td_reshape(td_astype(result, sampled_dtype(x)), shape));
}
