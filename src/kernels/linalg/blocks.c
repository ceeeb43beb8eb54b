#include "kernels/linalg/blocks.h"

#include <float.h>
#include <math.h>

#include "kernels/linalg/small.h"

int64_t tdi_split_point(int64_t length) {
    enum { TILE = 32 };
    return length > TILE ? tdi_round_up(length / 2, TILE) : length / 2;
}

bool tdi_is_small(const td_tensor *x, int64_t size) {
    // A large batch hardly feels a few more dispatches. But padded, a workspace may be many times its matrix.
    enum { LARGE_BATCH = 4096, WORKSPACE_IN_SQUARES = 8 };
    int64_t largest = tdi_target_of(x)->tuning.linalg_small, batch = tdi_batch_size(x),
            padded = tdi_power_above(size);
    if (size <= (batch < LARGE_BATCH ? largest : largest * 3 / 4)) return true;
    return size <= TDI_WIDEST_PANEL &&
           batch > tdi_span_limit(x->context, td_dtype_of(x)) / (WORKSPACE_IN_SQUARES * padded * padded);
}

// The bits of the least normal number; those of the others that are powers of two are its multiples.
static int64_t exponent_unit(td_dtype real) {
    return (int64_t)1 << ((real == TD_F32 ? FLT_MANT_DIG : DBL_MANT_DIG) - 1);
}
static int64_t bits_of_one(td_dtype real) {
    return exponent_unit(real) * ((real == TD_F32 ? FLT_MAX_EXP : DBL_MAX_EXP) - 1);
}

td_tensor *tdi_unit_scale(td_tensor *x, td_dims axes) {
    TDI_ACCEPT("eigh", x);
    td_dtype real = tdi_real_dtype(td_dtype_of(x));
    int64_t unit = exponent_unit(real), largest_power = 2 * bits_of_one(real);
    td_tensor *parts = tdi_is_complex(x) ? td_maximum(td_abs(td_real(x)), td_abs(td_imag(x))) : td_abs(x);
    td_tensor *largest = td_max(parts, axes, true);
    td_tensor *bits = td_bitwise_and(tdi_reinterpreted(largest, tdi_bits_dtype(real)),
                                     tdi_int_like(x, largest_power + unit));
    bits = td_minimum(td_maximum(bits, tdi_int_like(x, unit)), tdi_int_like(x, largest_power - unit));
    td_tensor *scale = tdi_reinterpreted(td_subtract(tdi_int_like(x, largest_power), bits), real);
    return tdi_stored(td_where(td_isfinite(largest), scale, tdi_number(x, NAN)));
}

td_tensor *tdi_unscaled(td_tensor *x, td_tensor *scale) {
    if (!tdi_is_complex(x)) return td_divide(x, scale);
    return td_complex(td_divide(td_real(x), scale), td_divide(td_imag(x), scale));
}

td_tensor *tdi_require_matrices(const char *op, td_tensor *x, td_tensor *ok, tdi_matrix_fault fault) {
#define FORMATS(cause)                                                                                       \
    { "%s: the matrix " cause, "%s: matrix %" PRId64 " of a batch of %" PRId64 " " cause }
    static const char *const formats[][2] = {
        [TDI_SINGULAR] = FORMATS("is singular"),
        [TDI_INDEFINITE] = FORMATS("is not positive definite"),
        [TDI_UNCONVERGED] = FORMATS("did not converge; an element may be NaN or infinite"),
    };
    TDI_ACCEPT(op, x, ok);
    td_tensor *numbers = td_iota(x->context, TD_I64, tdi_batch_shape(x, 1, 1));
    return tdi_require(x, ok, numbers, tdi_constant_int(x->context, TD_I64, td_size(numbers)),
                       (tdi_fault){TD_ERROR_LINALG, op, formats[fault][td_rank(x) > 2]});
}
