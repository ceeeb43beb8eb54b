// Elementwise ops, with NumPy's broadcasting and promotion. Chains of them fuse into one kernel.
#ifndef TREADLE_ELEMENTWISE_H
#define TREADLE_ELEMENTWISE_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Converts as NumPy does, except that a float outside an integer's range saturates, and NaN gives 0.
TD_API td_tensor *td_astype(td_tensor *x, td_dtype dtype);

/// `a` where `condition` is not zero, else `b`.
TD_API td_tensor *td_where(td_tensor *condition, td_tensor *a, td_tensor *b);

/// The complex number with these real and imaginary parts.
TD_API td_tensor *td_complex(td_tensor *real, td_tensor *imaginary);

/// minimum(maximum(x, low), high). For a single bound, use td_maximum or td_minimum.
TD_API td_tensor *td_clip(td_tensor *x, td_tensor *low, td_tensor *high);

/// The functions of these names in the Array API standard.
TD_API td_tensor *td_abs(td_tensor *x);
TD_API td_tensor *td_negative(td_tensor *x);
TD_API td_tensor *td_positive(td_tensor *x);
TD_API td_tensor *td_sign(td_tensor *x);
TD_API td_tensor *td_signbit(td_tensor *x);
TD_API td_tensor *td_square(td_tensor *x);
TD_API td_tensor *td_sqrt(td_tensor *x);
TD_API td_tensor *td_reciprocal(td_tensor *x);
TD_API td_tensor *td_exp(td_tensor *x);
TD_API td_tensor *td_expm1(td_tensor *x);
TD_API td_tensor *td_log(td_tensor *x);
TD_API td_tensor *td_log2(td_tensor *x);
TD_API td_tensor *td_log10(td_tensor *x);
TD_API td_tensor *td_log1p(td_tensor *x);
TD_API td_tensor *td_sin(td_tensor *x);
TD_API td_tensor *td_cos(td_tensor *x);
TD_API td_tensor *td_tan(td_tensor *x);
TD_API td_tensor *td_asin(td_tensor *x);
TD_API td_tensor *td_acos(td_tensor *x);
TD_API td_tensor *td_atan(td_tensor *x);
TD_API td_tensor *td_sinh(td_tensor *x);
TD_API td_tensor *td_cosh(td_tensor *x);
TD_API td_tensor *td_tanh(td_tensor *x);
TD_API td_tensor *td_asinh(td_tensor *x);
TD_API td_tensor *td_acosh(td_tensor *x);
TD_API td_tensor *td_atanh(td_tensor *x);
TD_API td_tensor *td_floor(td_tensor *x);
TD_API td_tensor *td_ceil(td_tensor *x);
TD_API td_tensor *td_round(td_tensor *x);
TD_API td_tensor *td_trunc(td_tensor *x);
TD_API td_tensor *td_isnan(td_tensor *x);
TD_API td_tensor *td_isinf(td_tensor *x);
TD_API td_tensor *td_isfinite(td_tensor *x);
TD_API td_tensor *td_real(td_tensor *x);
TD_API td_tensor *td_imag(td_tensor *x);
TD_API td_tensor *td_conj(td_tensor *x);
TD_API td_tensor *td_bitwise_invert(td_tensor *x);
TD_API td_tensor *td_logical_not(td_tensor *x);
TD_API td_tensor *td_add(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_subtract(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_multiply(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_divide(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_floor_divide(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_remainder(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_pow(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_maximum(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_minimum(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_atan2(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_hypot(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_copysign(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_nextafter(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_logaddexp(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_equal(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_not_equal(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_less(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_less_equal(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_greater(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_greater_equal(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_bitwise_and(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_bitwise_or(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_bitwise_xor(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_bitwise_left_shift(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_bitwise_right_shift(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_logical_and(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_logical_or(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_logical_xor(td_tensor *a, td_tensor *b);

/// For real numbers only: 1 / sqrt(x), 2^x, the error function and its complement, 1 / (1 + e^-x).
TD_API td_tensor *td_rsqrt(td_tensor *x);
TD_API td_tensor *td_exp2(td_tensor *x);
TD_API td_tensor *td_erf(td_tensor *x);
TD_API td_tensor *td_erfc(td_tensor *x);
TD_API td_tensor *td_sigmoid(td_tensor *x);

#ifdef __cplusplus
}
#endif

#endif
