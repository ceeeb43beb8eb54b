// Reductions over any axes. With `keepdims` the reduced axes stay, with length 1.
#ifndef TREADLE_REDUCTION_H
#define TREADLE_REDUCTION_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Bools and integers widen to 64 bits, as in NumPy; f16 and bf16 accumulate in f32. Sums are
/// pairwise or better, and repeat bit for bit on one adapter.
TD_API td_tensor *td_sum(td_tensor *x, td_dims axes, bool keepdims);
TD_API td_tensor *td_prod(td_tensor *x, td_dims axes, bool keepdims);

/// NaN wins. Poisoned with TD_ERROR_SHAPE over an axis of length 0.
TD_API td_tensor *td_max(td_tensor *x, td_dims axes, bool keepdims);
TD_API td_tensor *td_min(td_tensor *x, td_dims axes, bool keepdims);

/// The int64 position of the first extreme or NaN, counted in row-major order over `axes`.
TD_API td_tensor *td_argmax(td_tensor *x, td_dims axes, bool keepdims);
TD_API td_tensor *td_argmin(td_tensor *x, td_dims axes, bool keepdims);

TD_API td_tensor *td_all(td_tensor *x, td_dims axes, bool keepdims);
TD_API td_tensor *td_any(td_tensor *x, td_dims axes, bool keepdims);
TD_API td_tensor *td_count_nonzero(td_tensor *x, td_dims axes, bool keepdims);
TD_API td_tensor *td_mean(td_tensor *x, td_dims axes, bool keepdims);

/// Two passes, about the mean; divides by the count less `correction`.
TD_API td_tensor *td_var(td_tensor *x, td_dims axes, double correction, bool keepdims);
TD_API td_tensor *td_std(td_tensor *x, td_dims axes, double correction, bool keepdims);

/// log(sum(exp(x))), without overflow.
TD_API td_tensor *td_logsumexp(td_tensor *x, td_dims axes, bool keepdims);

#ifdef __cplusplus
}
#endif

#endif
