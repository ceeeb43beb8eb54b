// A length that fits a workgroup's memory takes one kernel. A longer one is split into factors (Cooley and
// Tukey), and one with a large prime factor becomes a convolution of a better length (Bluestein).
#include <math.h>

#include "kernels/fft/fft.h"

static bool has_small_factors(int64_t length) {
    while (length > 1 && tdi_least_factor(length) <= TDI_LARGEST_RADIX) length /= tdi_least_factor(length);
    return length == 1;
}

// exp(-2 pi i `numerators` / `period`), or its conjugate, for integers from 0 up to the period.
static td_tensor *roots_of_unity(td_tensor *numerators, int64_t period, td_dtype dtype, bool conjugate) {
    td_dtype real = tdi_real_dtype(dtype);
    // The nearer to zero an angle is, the less its rounding matters.
    td_tensor *centred =
        td_where(tdi_is_below(numerators, period / 2 + 1), numerators, tdi_plus(numerators, -period));
    td_tensor *half_turns =
        td_divide(td_astype(centred, real), tdi_number(centred, (double)period / (conjugate ? 2 : -2)));
    return td_complex(tdi_elementwise(TDI_OP_COSPI, real, TDI_TENSORS(half_turns)),
                      tdi_elementwise(TDI_OP_SINPI, real, TDI_TENSORS(half_turns)));
}

// 0, 1, 2, ... along one axis of `x`, in a shape that broadcasts.
static td_tensor *counting(td_tensor *x, int axis, int64_t length, td_dtype dtype) {
    td_dims shape = {.count = td_rank(x)};
    for (int i = 0; i < shape.count; i++) shape.values[i] = i == axis ? length : 1;
    return td_iota(td_context_of(x), dtype, shape);
}

static tdi_fft_pass whole_pass(int axis, int64_t length, bool inverse) {
    return (tdi_fft_pass){.axis = axis, .length = length, .kept = length, .inverse = inverse};
}

// Of a first pass of this length: the stages that it and the rest take, and to break ties, how far it is from
// an even share of `passes`.
static double cost_of_split(int64_t first, int64_t length, double passes, const tdi_tuning *tuning) {
    double bits = log2((double)first), rest = log2((double)length) - bits,
           stage_bits = log2(tuning->fft_radix);
    return ceil(bits / stage_bits) + ceil(rest / stage_bits - 1e-9) +
           fabs(bits - (bits + rest) / passes) / stage_bits;
}

// Among the factors that lead to the fewest passes.
static int64_t first_factor(const td_tensor *x, int64_t length) {
    const tdi_tuning *tuning = &tdi_target_of(x)->tuning;
    int64_t capacity = tdi_fft_strided_capacity(x), best = 0, largest = 0;
    capacity = capacity ? tdi_max(capacity, TDI_LARGEST_RADIX) : tdi_fft_general_capacity(x);
    double passes = fmax(ceil(log2((double)length) / log2((double)capacity)), 2);
    for (int64_t factor = 2; factor <= capacity && factor < length; factor++) {
        if (length % factor) continue;
        largest = factor;
        if ((double)length > (double)factor * pow((double)capacity, passes - 1)) continue;
        if (!best ||
            cost_of_split(factor, length, passes, tuning) <= cost_of_split(best, length, passes, tuning))
            best = factor;
    }
    return best ? best : largest;
}

static td_tensor *transform(td_tensor *x, tdi_fft_pass pass);

// Each level leaves a shorter length or a simpler one.
// NOLINTBEGIN(misc-no-recursion)

// With n = n1 second + n2 and k = k2 first + k1: transforms over n1, multiplies by the roots of n2 k1, and
// transforms over n2.
static td_tensor *by_factors(td_tensor *x, int axis, bool inverse) {
    int64_t length = td_dim(x, axis), first = first_factor(x, length), second = length / first;
    td_dims shape = td_shape(x), split = {.count = shape.count + 1};
    for (int i = 0; i < shape.count; i++) split.values[i + (i > axis)] = shape.values[i];
    split.values[axis] = first;
    split.values[axis + 1] = second;
    x = td_reshape(x, split);
    tdi_fft_pass pass = whole_pass(axis, first, inverse);
    if (tdi_fft_is_specialised(x, pass)) {
        pass.period = length;
        x = tdi_fft_specialised(x, pass);
    } else {
        td_tensor *products =
            td_multiply(counting(x, axis, first, TD_I32), counting(x, axis + 1, second, TD_I32));
        x = td_multiply(transform(x, pass),
                        tdi_stored(roots_of_unity(products, length, td_dtype_of(x), inverse)));
    }
    return td_reshape(transform(td_swapaxes(x, axis, axis + 1), whole_pass(axis, second, inverse)), shape);
}

// The shortest of a few fast lengths that is at least `least`.
static int64_t convolution_length(int64_t least) {
    static const int sixteenths[] = {9, 10, 12, 14};
    int64_t power = tdi_power_above(least);
    for (size_t i = 0; i < TDI_COUNT(sixteenths); i++)
        if (power / 16 * sixteenths[i] >= least) return power / 16 * sixteenths[i];
    return power;
}

// Since 2 n k = n^2 + k^2 - (k - n)^2, the sum over n is a convolution with a chirp.
static td_tensor *by_convolution(td_tensor *x, tdi_fft_pass pass) {
    int axis = pass.axis;
    int64_t length = pass.length, period = convolution_length(2 * length - 1);
    td_tensor *places = counting(x, axis, period, TD_I64);
    td_tensor *distances = td_minimum(places, td_subtract(tdi_int_like(places, period), places));
    td_tensor *squares =
        td_astype(td_remainder(td_multiply(distances, distances), tdi_int_like(places, 2 * length)), TD_I32);
    td_tensor *chirp = tdi_stored(td_where(tdi_is_below(distances, length),
                                           roots_of_unity(squares, 2 * length, td_dtype_of(x), pass.inverse),
                                           tdi_number(x, 0)));
    tdi_fft_pass forth = whole_pass(axis, period, false), back = whole_pass(axis, period, true);
    back.kept = pass.kept;
    td_tensor *response = transform(tdi_scaled(td_conj(chirp), tdi_number(x, 1 / (double)period)), forth);
    td_tensor *spectrum = transform(td_multiply(x, tdi_resized(chirp, axis, td_dim(x, axis))), forth);
    td_tensor *convolved = transform(td_multiply(tdi_stored(spectrum), response), back);
    return td_multiply(convolved, tdi_resized(chirp, axis, pass.kept));
}

// Of a complex `x`.
static td_tensor *transform(td_tensor *x, tdi_fft_pass pass) {
    TDI_ACCEPT("fft", x);
    if (pass.length == 1) return x;
    if (tdi_fft_is_specialised(x, pass)) return tdi_fft_specialised(x, pass);
    if (!has_small_factors(pass.length)) return by_convolution(x, pass);
    if (td_dim(x, pass.axis) < pass.length) x = tdi_stored(tdi_resized(x, pass.axis, pass.length));
    TDI_ACCEPT("fft", x);
    if (pass.length > tdi_fft_general_capacity(x))
        return tdi_resized(by_factors(x, pass.axis, pass.inverse), pass.axis, pass.kept);
    td_tensor *numbers = td_iota(x->context, TD_I32, TD_DIMS(pass.length));
    td_tensor *roots = tdi_stored(roots_of_unity(numbers, pass.length, td_dtype_of(x), false));
    return tdi_resized(tdi_fft_general(x, roots, pass.axis, pass.inverse), pass.axis, pass.kept);
}
// NOLINTEND(misc-no-recursion)

// Leads from the transform of a real signal's pairs to twice that of the signal, or back. `x` has the terms
// from 0 to half the signal's length, and so has the result.
static td_tensor *untangled(td_tensor *x, int axis, bool is_back) {
    int64_t half = td_dim(x, axis) - 1;
    td_tensor *opposite = td_conj(td_flip(x, TD_DIMS(axis)));
    // A quarter turn, and k / half of a half turn.
    td_tensor *numerators = tdi_plus(tdi_times(counting(x, axis, half + 1, TD_I32), 2), half);
    td_tensor *roots = roots_of_unity(numerators, 4 * half, td_dtype_of(x), is_back);
    return td_add(td_add(x, opposite), td_multiply(td_subtract(x, opposite), roots));
}

static td_tensor *from_pairs(td_tensor *x, tdi_fft_pass pass) {
    int axis = pass.axis;
    td_tensor *pairs = td_complex(td_slice(x, axis, 0, TD_OPEN, 2), td_slice(x, axis, 1, TD_OPEN, 2));
    td_dims after = {.count = td_rank(x)};
    after.values[axis] = 1;
    x = td_pad(transform(pairs, whole_pass(axis, pass.length / 2, false)), TD_DIMS(0), after, TD_PAD_WRAP,
               NULL);
    TDI_ACCEPT("fft", x);
    x = tdi_scaled(untangled(x, axis, false), tdi_number(x, 0.5));
    return pass.inverse ? td_conj(x) : x;
}

// Leaves the pairs along an axis of their own.
static td_tensor *to_pairs(td_tensor *x, tdi_fft_pass pass) {
    int axis = pass.axis;
    int64_t half = pass.length / 2;
    x = td_where(tdi_has_conjugate(x, axis, pass.length), pass.inverse ? x : td_conj(x), td_real(x));
    TDI_ACCEPT("fft", x);
    x = tdi_stored(tdi_resized(untangled(x, axis, true), axis, half));
    x = td_expand_dims(transform(x, whole_pass(axis, half, true)), axis + 1);
    return td_where(counting(x, axis + 1, 2, TD_I32), td_imag(x), td_real(x));
}

static td_tensor *transform_any(td_tensor *x, tdi_fft_pass pass) {
    TDI_ACCEPT("fft", x);
    tdi_fft_symmetry symmetry = pass.symmetry;
    if (symmetry != TDI_FFT_COMPLEX && pass.length % 2 == 0) {
        if (tdi_fft_is_specialised(x, pass)) return tdi_fft_specialised(x, pass);
        if (pass.length > tdi_fft_general_capacity(x))
            return (symmetry == TDI_FFT_FROM_REAL ? from_pairs : to_pairs)(x, pass);
    }
    pass.symmetry = TDI_FFT_COMPLEX;
    if (symmetry != TDI_FFT_TO_REAL)
        return transform(td_astype(x, td_promote_types(td_dtype_of(x), TD_C64)), pass);
    // A term and its conjugate add up to twice its real part.
    return td_real(
        transform(td_where(tdi_has_conjugate(x, pass.axis, pass.length), td_add(x, x), td_real(x)), pass));
}

td_tensor *tdi_lower_fft(const tdi_call *call) {
    enum { MOST_SPLITS = 8 };
    const tdi_fft_settings *settings = call->settings;
    td_tensor *x = call->inputs[0];
    td_dims shape = tdi_shape_of_fft(call, 0).shape;
    tdi_fft_pass pass = {.axis = settings->axis,
                         .length = settings->length,
                         .kept = shape.values[settings->axis],
                         .inverse = settings->inverse,
                         .symmetry = (tdi_fft_symmetry)settings->symmetry};
    if (pass.symmetry != TDI_FFT_FROM_REAL) x = td_astype(x, td_promote_types(td_dtype_of(x), TD_C64));
    // Each split into factors takes an axis more.
    if (td_rank(x) + MOST_SPLITS > TD_MAX_RANK) {
        int64_t outer = 1;
        for (int i = 0; i < pass.axis; i++) outer *= td_dim(x, i);
        x = td_reshape(x, TD_DIMS(outer, td_dim(x, pass.axis), -1));
        pass.axis = 1;
    }
    return td_reshape(transform_any(x, pass), shape);
}
