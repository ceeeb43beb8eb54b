// Neighbouring order statistics of a long vector, without sorting it whole.
#pragma once

#include "ops/ops.h"

/// From this length on, selecting takes less time than sorting.
enum { TDI_SHORTEST_SELECTION = 1 << 22 };

/// The elements `rank` and, if there is one, `rank` + 1 of `x` in ascending order, as a vector of two. `x` is
/// a real vector with no NaN, and `rank` an int64 of rank 0. Leaves its temporaries in the innermost scope.
td_tensor *tdi_select_ranks(td_tensor *x, td_tensor *rank);
