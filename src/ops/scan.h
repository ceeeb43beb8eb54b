// Running totals.
#pragma once

#include "ops/operation.h"

/// The inputs are the values and, optionally, the keys.
typedef struct {
    int32_t op; ///< A tdi_op.
    int32_t axis;
} tdi_scan_settings;

/// The running `op` (add, multiply, maximum or minimum) along `axis`, which is in range, in the dtype that
/// `x` computes in. With `keys`, a sorted i32 vector as long as the axis, each run of equal keys starts anew.
/// Leaves its intermediate results in the innermost scope.
td_tensor *tdi_scan(const char *name, tdi_op op, td_tensor *x, int axis, td_tensor *keys);
