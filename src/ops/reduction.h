// The settings of the ops that work over some axes of their one input.
#pragma once

#include "ops/operation.h"

/// The results of TDI_OPERATION_REDUCE and TDI_OPERATION_ARGMAX keep those axes, with length 1.
typedef struct {
    /// A tdi_op. For a reduction: add, multiply, maximum or minimum. For a position: one of the last two. For
    /// TDI_OPERATION_SOFTMAX: exp, or log for its logarithm.
    int32_t op;
    uint32_t axes; ///< A bit for each.
} tdi_reduce_settings;

/// How many elements those axes span.
int64_t tdi_reduced_length(const td_tensor *x, uint32_t axes);
