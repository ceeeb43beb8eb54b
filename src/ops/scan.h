// Running totals.
#pragma once

#include "graph/scalar.h"

/// The running `op` (add, multiply, maximum or minimum) along `axis`, which is in range, in the dtype that
/// `x` computes in. With `keys`, a sorted i32 vector as long as the axis, each run of equal keys starts anew.
/// Leaves its intermediate results in the innermost scope.
td_tensor *tdi_scan(tdi_op op, td_tensor *x, int axis, td_tensor *keys);
