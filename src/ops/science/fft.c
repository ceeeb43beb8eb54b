// NumPy's transforms, an axis at a time.
#include "ops/science/fft.h"

#include <math.h>

typedef struct {
    const char *op;
    bool inverse;
    tdi_fft_symmetry symmetry; ///< Along the last of the axes.
} variant;

// The transform's length along each of its axes, which are not negative.
typedef struct {
    td_dims axes, lengths;
} extent;

static td_status check_length(const char *op, int64_t length, td_error *error) {
    if (length < 1)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the length must be at least 1, not %" PRId64, op,
                        length);
    if (length <= TDI_LONGEST_TRANSFORM) return TD_OK;
    return tdi_fail(error, TD_ERROR_LIMIT, "%s: the length %" PRId64 " is more than %d", op, length,
                    TDI_LONGEST_TRANSFORM);
}

static td_status resolve(variant kind, td_tensor *x, extent *along, td_error *error) {
    td_dims *axes = &along->axes, *lengths = &along->lengths;
    bool has_lengths = lengths->count > 0;
    if (has_lengths) TDI_TRY(tdi_check_list(kind.op, "lengths", *lengths, INT64_MIN, error));
    if (axes->count == TD_ALL_AXES.count) {
        axes->count = has_lengths ? lengths->count : td_rank(x);
        for (int i = 0; i < axes->count; i++) axes->values[i] = i - axes->count;
    }
    TDI_TRY(tdi_check_list(kind.op, "axes", *axes, INT64_MIN, error));
    if (has_lengths && lengths->count != axes->count)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the lengths %s do not match the axes %s", kind.op,
                        tdi_show(*lengths).text, tdi_show(*axes).text);
    if (kind.symmetry != TDI_FFT_COMPLEX && axes->count == 0)
        return tdi_fail(error, TD_ERROR_AXIS, "%s: needs an axis", kind.op);
    for (int i = 0; i < axes->count; i++) {
        int axis = (int)tdi_max(INT32_MIN, tdi_min(axes->values[i], INT32_MAX));
        TDI_TRY(tdi_check_axis(kind.op, td_rank(x), &axis, error));
        axes->values[i] = axis;
        bool is_half = kind.symmetry == TDI_FFT_TO_REAL && i == axes->count - 1;
        if (!has_lengths || lengths->values[i] == -1)
            lengths->values[i] = is_half ? 2 * (td_dim(x, axis) - 1) : td_dim(x, axis);
        TDI_TRY(check_length(kind.op, lengths->values[i], error));
    }
    return TD_OK;
}

td_tensor *tdi_resized(td_tensor *x, int axis, int64_t length) {
    if (length <= td_dim(x, axis)) return td_slice(x, axis, 0, length, 1);
    td_dims after = {.count = td_rank(x)};
    after.values[axis] = length - td_dim(x, axis);
    return td_pad(x, TD_DIMS(0), after, TD_PAD_CONSTANT, NULL);
}

td_tensor *tdi_has_conjugate(td_tensor *x, int axis, int64_t length) {
    TDI_ACCEPT("fft", x);
    td_tensor *twice = tdi_times(tdi_coordinates(x->context, td_rank(x), axis, td_dim(x, axis), length), 2);
    return td_logical_and(td_greater(twice, tdi_int_like(x, 0)), tdi_is_below(twice, length));
}

tdi_type tdi_shape_of_fft(const tdi_call *call, size_t result) {
    const tdi_fft_settings *settings = call->settings;
    tdi_type type = tdi_shape_of_input(call, result);
    type.dtype = settings->symmetry == TDI_FFT_TO_REAL ? tdi_real_dtype(type.dtype)
                                                       : td_promote_types(type.dtype, TD_C64);
    type.shape.values[settings->axis] =
        settings->symmetry == TDI_FFT_FROM_REAL ? settings->length / 2 + 1 : settings->length;
    return type;
}

td_tensor *tdi_fft(const char *op, td_tensor *x, tdi_fft_settings settings) {
    x = tdi_resized(x, settings.axis,
                    settings.symmetry == TDI_FFT_TO_REAL ? settings.length / 2 + 1 : settings.length);
    return tdi_operate(TDI_OPERATION_FFT, op, &x, 1, TDI_SETTINGS(settings));
}

static td_tensor *transform_axes(variant kind, td_tensor *x, extent along, td_fft_norm norm) {
    if (norm != TD_FFT_BACKWARD && norm != TD_FFT_ORTHO && norm != TD_FFT_FORWARD)
        return tdi_refuse(x->context, TD_ERROR_ARGUMENT, "%s: %d is no td_fft_norm", kind.op, (int)norm);
    if (kind.symmetry == TDI_FFT_FROM_REAL && tdi_is_complex(x))
        return tdi_refuse(x->context, TD_ERROR_DTYPE, "%s: takes real numbers, not %s", kind.op,
                          td_dtype_name(td_dtype_of(x)));
    TDI_CHECK(x->context, resolve(kind, x, &along, &error));
    td_dtype dtype = tdi_working_dtype(td_dtype_of(x));
    x = td_astype(x, kind.symmetry == TDI_FFT_FROM_REAL ? dtype : td_promote_types(dtype, TD_C64));
    double size = 1;
    for (int step = 0, last = along.axes.count - 1; step <= last; step++) {
        // The real axis comes first on the way out, and last on the way back.
        int i = kind.symmetry == TDI_FFT_TO_REAL ? step : last - step, axis = (int)along.axes.values[i];
        int64_t length = along.lengths.values[i];
        tdi_fft_symmetry symmetry = i == last ? kind.symmetry : TDI_FFT_COMPLEX;
        x = tdi_fft(kind.op, x, (tdi_fft_settings){axis, (int32_t)length, kind.inverse, (int32_t)symmetry});
        size *= (double)length;
    }
    if (norm == TD_FFT_ORTHO) return tdi_scaled(x, tdi_number(x, 1 / sqrt(size)));
    return (norm == TD_FFT_BACKWARD) == kind.inverse ? tdi_scaled(x, tdi_number(x, 1 / size)) : x;
}

static td_tensor *transform(variant kind, td_tensor *x, td_dims lengths, td_dims axes, td_fft_norm norm) {
    TDI_ACCEPT(kind.op, x);
    td_scope scope = td_scope_begin(x->context);
    return td_scope_end(scope, transform_axes(kind, x, (extent){axes, lengths}, norm));
}

td_tensor *td_fft(td_tensor *x, int64_t length, int axis, td_fft_norm norm) {
    return transform((variant){"fft", false, TDI_FFT_COMPLEX}, x, TD_DIMS(length), TD_DIMS(axis), norm);
}

td_tensor *td_ifft(td_tensor *x, int64_t length, int axis, td_fft_norm norm) {
    return transform((variant){"ifft", true, TDI_FFT_COMPLEX}, x, TD_DIMS(length), TD_DIMS(axis), norm);
}

td_tensor *td_rfft(td_tensor *x, int64_t length, int axis, td_fft_norm norm) {
    return transform((variant){"rfft", false, TDI_FFT_FROM_REAL}, x, TD_DIMS(length), TD_DIMS(axis), norm);
}

td_tensor *td_ihfft(td_tensor *x, int64_t length, int axis, td_fft_norm norm) {
    return transform((variant){"ihfft", true, TDI_FFT_FROM_REAL}, x, TD_DIMS(length), TD_DIMS(axis), norm);
}

td_tensor *td_irfft(td_tensor *x, int64_t length, int axis, td_fft_norm norm) {
    return transform((variant){"irfft", true, TDI_FFT_TO_REAL}, x, TD_DIMS(length), TD_DIMS(axis), norm);
}

td_tensor *td_hfft(td_tensor *x, int64_t length, int axis, td_fft_norm norm) {
    return transform((variant){"hfft", false, TDI_FFT_TO_REAL}, x, TD_DIMS(length), TD_DIMS(axis), norm);
}

td_tensor *td_fftn(td_tensor *x, td_dims lengths, td_dims axes, td_fft_norm norm) {
    return transform((variant){"fftn", false, TDI_FFT_COMPLEX}, x, lengths, axes, norm);
}

td_tensor *td_ifftn(td_tensor *x, td_dims lengths, td_dims axes, td_fft_norm norm) {
    return transform((variant){"ifftn", true, TDI_FFT_COMPLEX}, x, lengths, axes, norm);
}

td_tensor *td_rfftn(td_tensor *x, td_dims lengths, td_dims axes, td_fft_norm norm) {
    return transform((variant){"rfftn", false, TDI_FFT_FROM_REAL}, x, lengths, axes, norm);
}

td_tensor *td_irfftn(td_tensor *x, td_dims lengths, td_dims axes, td_fft_norm norm) {
    return transform((variant){"irfftn", true, TDI_FFT_TO_REAL}, x, lengths, axes, norm);
}

static td_tensor *frequencies(const char *op, td_context *context, td_dtype dtype, int64_t length,
                              double spacing, bool is_half) {
    TDI_CHECK(context, tdi_context_check(context, op, false, &error));
    TDI_CHECK(context, check_length(op, length, &error));
    if (dtype == TD_DTYPE_DEFAULT) dtype = TD_F64;
    TDI_CHECK(context, tdi_check_dtype(op, dtype, &error));
    if (!tdi_is_kind(dtype, TDI_KIND_FLOAT) || tdi_is_quantized(dtype))
        return tdi_refuse(context, TD_ERROR_DTYPE, "%s: frequencies are real floats, not %s", op,
                          td_dtype_name(dtype));
    td_scope scope = td_scope_begin(context);
    td_tensor *turns = td_iota(context, TD_I32, TD_DIMS(is_half ? length / 2 + 1 : length));
    if (!is_half) turns = td_where(tdi_is_below(turns, (length + 1) / 2), turns, tdi_plus(turns, -length));
    td_tensor *step = td_scalar(context, 1 / ((double)length * spacing));
    return td_scope_end(scope,
                        td_astype(td_multiply(td_astype(turns, tdi_working_dtype(dtype)), step), dtype));
}

td_tensor *td_fftfreq(td_context *context, td_dtype dtype, int64_t length, double spacing) {
    return frequencies("fftfreq", context, dtype, length, spacing, false);
}

td_tensor *td_rfftfreq(td_context *context, td_dtype dtype, int64_t length, double spacing) {
    return frequencies("rfftfreq", context, dtype, length, spacing, true);
}

static td_tensor *shift(const char *op, td_tensor *x, td_dims axes, int direction) {
    TDI_ACCEPT(op, x);
    uint32_t mask;
    TDI_CHECK(x->context, tdi_check_axes(op, td_rank(x), axes, &mask, &error));
    td_dims named = {0}, shifts = {0};
    for (int axis = 0; axis < td_rank(x); axis++) {
        if (!(mask >> axis & 1)) continue;
        named.values[named.count++] = axis;
        shifts.values[shifts.count++] = direction * (td_dim(x, axis) / 2);
    }
    return td_roll(x, shifts, named);
}

td_tensor *td_fftshift(td_tensor *x, td_dims axes) { return shift("fftshift", x, axes, 1); }
td_tensor *td_ifftshift(td_tensor *x, td_dims axes) { return shift("ifftshift", x, axes, -1); }
