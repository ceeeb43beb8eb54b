// Filters along the last axis, with NumPy's arguments.
#ifndef TREADLE_FILTER_H
#define TREADLE_FILTER_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Which results to give for a signal and a filter, of which the longer has n elements and the other m.
typedef enum td_filter_mode {
    TD_FILTER_FULL = 0,  ///< The n + m - 1 for which they overlap at all.
    TD_FILTER_SAME = 1,  ///< The n in the middle.
    TD_FILTER_VALID = 2, ///< The n - m + 1 for which they overlap completely.
} td_filter_mode;

/// The convolution of each row of `x` with the vector `taps`, as direct sums in their common dtype.
TD_API td_tensor *td_convolve(td_tensor *x, td_tensor *taps, td_filter_mode mode);

/// The cross-correlation: the same with `taps` reversed and conjugated.
TD_API td_tensor *td_correlate(td_tensor *x, td_tensor *taps, td_filter_mode mode);

#ifdef __cplusplus
}
#endif

#endif
