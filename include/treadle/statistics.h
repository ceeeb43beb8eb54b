// Order statistics and histograms. None of them waits for the device.
#ifndef TREADLE_STATISTICS_H
#define TREADLE_STATISTICS_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// NumPy's methods of the same names. The first nine are those of Hyndman and Fan.
typedef enum td_quantile_method {
    TD_QUANTILE_LINEAR = 0,
    TD_QUANTILE_INVERTED_CDF = 1,
    TD_QUANTILE_AVERAGED_INVERTED_CDF = 2,
    TD_QUANTILE_CLOSEST_OBSERVATION = 3,
    TD_QUANTILE_INTERPOLATED_INVERTED_CDF = 4,
    TD_QUANTILE_HAZEN = 5,
    TD_QUANTILE_WEIBULL = 6,
    TD_QUANTILE_MEDIAN_UNBIASED = 7,
    TD_QUANTILE_NORMAL_UNBIASED = 8,
    TD_QUANTILE_LOWER = 9,
    TD_QUANTILE_HIGHER = 10,
    TD_QUANTILE_NEAREST = 11,
    TD_QUANTILE_MIDPOINT = 12,
} td_quantile_method;

/// The quantiles `q` of the real numbers along `axes`, with the axes of `q` first. A method that picks an
/// element keeps the dtype of `x`. A `q` outside [0, 1] fails the read. NaN wins, but the second form leaves
/// it out.
TD_API td_tensor *td_quantile(td_tensor *x, td_tensor *q, td_dims axes, td_quantile_method method,
                              bool keepdims);
TD_API td_tensor *td_nanquantile(td_tensor *x, td_tensor *q, td_dims axes, td_quantile_method method,
                                 bool keepdims);

/// The middle element along `axes`, or the mean of the two; NaN if there is none. Integers give float64. NaN
/// wins, but the second form leaves it out.
TD_API td_tensor *td_median(td_tensor *x, td_dims axes, bool keepdims);
TD_API td_tensor *td_nanmedian(td_tensor *x, td_dims axes, bool keepdims);

/// How often each of 0 to `length` - 1 occurs in the integers `x`, as int64; with `weights`, which may be
/// NULL and else have the shape of `x`, the sum of theirs. Any other integer fails the read.
TD_API td_tensor *td_bincount(td_tensor *x, td_tensor *weights, int64_t length);

/// The same for the bins between the ascending `edges`. A bin holds its left edge, and the last its right
/// edge too. Values outside them, and NaN, are left out.
TD_API td_tensor *td_histogram(td_tensor *x, td_tensor *edges, td_tensor *weights);

#ifdef __cplusplus
}
#endif

#endif
