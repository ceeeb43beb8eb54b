// Neighbouring order statistics of a long vector, without sorting it whole.
#pragma once

#include "ops/ops.h"

/// From this length on, selecting takes less time than sorting.
enum { TDI_SHORTEST_SELECTION = 1 << 22 };

/// A short ascending vector, whose element `j - offset` is element `j` of the sorted whole. An index that
/// lies past either end stands for that end.
typedef struct {
    td_tensor *sorted, *offset;
} tdi_selection;

/// Valid for `j` = `rank` and `rank` + 1, where `rank` is an int64 of rank 0. `x` is a real vector with no
/// NaN. Leaves its results in the innermost scope.
tdi_selection tdi_select_ranks(td_tensor *x, td_tensor *rank);
