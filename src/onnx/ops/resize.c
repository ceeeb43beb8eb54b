// Resizing and sampling.
#include "onnx/ops/ops.h"

enum { NEAREST, LINEAR, CUBIC };

// In the order of its words in `transformations`.
typedef enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL,
    TF_CROP
} transformation;
static const char transformations[] =
    "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
    "tf_half_pixel_for_nn tf_crop_and_resize";

typedef enum { ROUND_DOWN, ROUND_UP, FLOOR, CEILING } rounding;

typedef struct {
    int axis;
    int64_t from, to;
    double scale;
    double start, end; ///< Of the region of interest, as shares of the axis.
} stretch;

// Where output `i` lies in the input.
static double position_of(const stretch *s, transformation kind, double i) {
    double from = (double)s->from, to = (double)s->to, centred = (i + 0.5) / s->scale - 0.5;
    switch (kind) {
    case HALF_PIXEL: return centred;
    case HALF_PIXEL_SYMMETRIC: return centred + (from - to / s->scale) / 2;
    case PYTORCH_HALF_PIXEL: return to > 1 ? centred : 0;
    case ALIGN_CORNERS: return to > 1 ? i * (from - 1) / (to - 1) : 0;
    case ASYMMETRIC: return i / s->scale;
    case TF_HALF_PIXEL: return centred + 0.5;
    default: return (s->start + (s->end - s->start) * (to > 1 ? i / (to - 1) : 0.5)) * (from - 1);
    }
}

static int32_t nearest_place(float position, rounding way, int64_t length) {
    double place = way == ROUND_DOWN ? ceil(position - 0.5)
                   : way == ROUND_UP ? floor(position + 0.5)
                   : way == FLOOR    ? floorf(position)
                                     : ceilf(position);
    return (int32_t)fmin(fmax(place, 0), (double)(length - 1));
}

// The positions depend on shapes alone, so the host computes them.
static td_tensor *resize_axis(tdo_call *call, td_tensor *x, const stretch *s, int mode,
                              td_tensor **is_outside) {
    bool is_old = call->opset < 11;
    transformation kind =
        is_old ? ASYMMETRIC
               : (transformation)tdo_choice(call, "coordinate_transformation_mode", transformations);
    rounding way = !is_old        ? (rounding)tdo_choice(call, "nearest_mode",
                                                         "round_prefer_floor round_prefer_ceil floor ceil")
                   : s->scale < 1 ? CEILING
                                  : FLOOR;
    if (s->from == s->to && (kind == TF_CROP ? s->start == 0 && s->end == 1 : s->scale == 1)) return x;
    if (s->from < 1 || s->from > INT32_MAX) return tdo_fail_shapes(call, "sides from 1 to 2^31 - 1");
    double *positions = tdo_scratch(call, s->to, sizeof *positions);
    float *rounded = tdo_scratch(call, s->to, sizeof *rounded);
    int32_t *places = tdo_scratch(call, s->to, sizeof *places);
    if (has_failed(call)) return NULL;
    for (int64_t i = 0; i < s->to; i++) {
        rounded[i] = (float)(positions[i] = position_of(s, kind, (double)i));
        places[i] = nearest_place(rounded[i], way, s->from);
    }
    size_t count = (size_t)s->to;
    if (mode == NEAREST && kind != TF_CROP)
        return td_take(x, td_from_host(call->context, TD_I32, TD_DIMS(s->to), places, count * sizeof *places),
                       s->axis);
    td_tensor *at =
        td_dtype_of(x) == TD_F64
            ? td_from_host(call->context, TD_F64, TD_DIMS(s->to), positions, count * sizeof *positions)
            : td_from_host(call->context, TD_F32, TD_DIMS(s->to), rounded, count * sizeof *rounded);
    if (kind == TF_CROP) {
        td_tensor *outside =
            td_logical_or(td_less(at, number(call, 0)), td_greater(at, number(call, (double)(s->from - 1))));
        outside = tdo_append_axes(outside, td_rank(x) - 1 - s->axis);
        *is_outside = *is_outside ? td_logical_or(*is_outside, outside) : outside;
    }
    if (mode == NEAREST)
        return td_take(x, td_from_host(call->context, TD_I32, TD_DIMS(s->to), places, count * sizeof *places),
                       s->axis);
    td_resample_desc desc = {sizeof desc, mode == CUBIC ? TD_SAMPLING_CUBIC : TD_SAMPLING_LINEAR,
                             tdo_float(call, "cubic_coeff_a", -0.75),
                             tdo_int(call, "antialias", 0) && s->scale < 1 && s->to ? 1 / s->scale : 1,
                             tdo_int(call, "exclude_outside", 0)};
    return td_resample(x, at, s->axis, &desc);
}

static const tdo_value *unless_empty(const tdo_value *value) { return value && value->count ? value : NULL; }

static void keep_aspect_ratio(tdo_call *call, stretch *stretches, int count) {
    enum { STRETCH, NOT_LARGER };
    int policy = tdo_choice(call, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    double scale = NAN;
    for (int i = 0; i < count; i++) scale = (policy == NOT_LARGER ? fmin : fmax)(scale, stretches[i].scale);
    for (int i = 0; i < count && policy != STRETCH; i++) {
        stretches[i].scale = scale;
        stretches[i].to = (int64_t)fmin(scale * (double)stretches[i].from + 0.5, TDO_MOST_SETTING);
    }
}

// Returns how many axes are listed.
static int read_stretches(tdo_call *call, stretch *stretches) {
    td_dims shape = td_shape(call->in[0]), axes = tdo_dims(call, "axes", TDO_NO_SLOT);
    if (!axes.count) axes = tdo_axis_range(0, shape.count);
    const tdo_attribute *listed = tdo_attribute_of(call, "scales", TDO_ATTRIBUTE_FLOATS);
    const tdo_value *scales = unless_empty(call->values[call->opset < 11 ? 1 : 2]),
                    *sizes = unless_empty(call->values[3]);
    const tdo_value *region = call->opset < 11 ? NULL : unless_empty(call->values[1]);
    int64_t given = sizes    ? sizes->count
                    : scales ? scales->count
                    : listed ? (int64_t)listed->numbers.count
                             : -1;
    if (given != axes.count || (sizes && scales))
        return tdo_fail_shapes(call, "either a scale or a size for each axis"), 0;
    if (region && region->count != 2 * given) region = NULL;
    for (int i = 0; i < axes.count; i++) {
        int axis = tdo_axis(call, axes.values[i], shape.count);
        double from = (double)shape.values[axis];
        double scale = sizes    ? (from > 0 ? tdo_float_at(sizes, i) / from : 1)
                       : scales ? tdo_float_at(scales, i)
                                : listed->numbers.items[i];
        // The product is rounded to f32 first, so that 5 * 0.6f and 10 * 0.7f give 3 and 7.
        double to = sizes ? tdo_float_at(sizes, i) : scale == 1 ? from : floorf((float)(from * scale));
        if (!(to >= 0 && to <= TDO_MOST_SETTING))
            return tdo_fail(call, TD_ERROR_SHAPE, "axis %d would have a length of %g", axis, to), 0;
        stretches[i] = (stretch){axis,
                                 shape.values[axis],
                                 (int64_t)to,
                                 scale,
                                 region ? tdo_float_at(region, i) : 0,
                                 region ? tdo_float_at(region, given + i) : 1};
    }
    if (sizes) keep_aspect_ratio(call, stretches, axes.count);
    return axes.count;
}

td_tensor *tdo_op_Resize(tdo_call *call) {
    stretch stretches[TD_MAX_RANK];
    int count = read_stretches(call, stretches), mode = tdo_choice(call, "mode", "nearest linear cubic");
    td_tensor *x = call->in[0], *is_outside = NULL;
    for (int i = count - 1; i >= 0; i--) x = resize_axis(call, x, &stretches[i], mode, &is_outside);
    if (is_outside) x = td_where(is_outside, number(call, tdo_float(call, "extrapolation_value", 0)), x);
    return tdo_is_integer(call->values[0]->dtype) && mode != NEAREST ? td_round(x) : x;
}

td_tensor *tdo_op_Upsample(tdo_call *call) { return tdo_op_Resize(call); }

td_tensor *tdo_op_GridSample(tdo_call *call) {
    int mode =
        tdo_choice(call, "mode", call->opset < 20 ? "bilinear nearest bicubic" : "linear nearest cubic");
    return td_grid_sample(call->in[0], call->in[1], (td_sampling)mode,
                          (td_grid_padding)tdo_choice(call, "padding_mode", "zeros border reflection"),
                          tdo_int(call, "align_corners", 0));
}

td_tensor *tdo_op_AffineGrid(tdo_call *call) {
    td_tensor *theta = call->in[0];
    td_dims size = tdo_dims(call, NULL, 1);
    int rank = size.count - 2;
    if (rank < 2 || rank > 3 || td_rank(theta) != 3 || td_dim(theta, 1) != rank ||
        td_dim(theta, 2) != rank + 1)
        return tdo_fail_shapes(call, "2 x 3 or 3 x 4 matrices, and a size to match");
    theta = tdo_reshape_axes(call, theta, 1, 1, rank == 2 ? TD_DIMS(1, 1) : TD_DIMS(1, 1, 1));
    td_tensor *grid = td_select(theta, -1, rank);
    for (int i = 0; i < rank; i++) {
        int64_t length = size.values[size.count - 1 - i];
        double span = (double)length - (tdo_int(call, "align_corners", 0) && length > 1);
        td_tensor *line = td_iota(call->context, td_dtype_of(theta), TD_DIMS(length));
        line = td_divide(plus(times(line, 2), 1 - (double)length), number(call, span));
        grid = td_add(grid, td_multiply(td_select(theta, -1, i), tdo_append_axes(line, i + 1)));
    }
    return grid;
}
