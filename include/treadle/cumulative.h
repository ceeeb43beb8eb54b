// Running totals along an axis. Results repeat bit for bit on one adapter.
#ifndef TREADLE_CUMULATIVE_H
#define TREADLE_CUMULATIVE_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// `x` is cast to `dtype` first; with TD_DTYPE_DEFAULT, bools and integers widen to 64 bits. f16 and bf16
/// accumulate in f32. `include_initial` puts 0, or 1 for a product, in front.
TD_API td_tensor *td_cumulative_sum(td_tensor *x, int axis, td_dtype dtype, bool include_initial);
TD_API td_tensor *td_cumulative_prod(td_tensor *x, int axis, td_dtype dtype, bool include_initial);

/// NaN wins from where it occurs.
TD_API td_tensor *td_cumulative_max(td_tensor *x, int axis);
TD_API td_tensor *td_cumulative_min(td_tensor *x, int axis);

#ifdef __cplusplus
}
#endif

#endif
