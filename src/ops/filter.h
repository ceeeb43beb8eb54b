// The core of td_convolve and td_correlate.
#pragma once

#include "ops/operation.h"

/// TDI_OPERATION_FILTER: for each row of the matrix `x`, the sum of products of `weights` with each window
/// that lies inside it. Both have one dtype, which the result keeps.
td_tensor *tdi_filter(td_tensor *x, td_tensor *weights);

/// A view of each window of `width` along the last axis, as two axes.
td_tensor *tdi_sliding_windows(td_tensor *x, int64_t width);

tdi_lowering tdi_decompose_filter;
