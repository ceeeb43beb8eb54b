// Sorting and searching, in NumPy's order. Both leave their intermediate results in the innermost scope.
#pragma once

#include "ops/operation.h"

typedef enum { TDI_SORT_KEYS = 1, TDI_SORT_POSITIONS = 2, TDI_SORT_BOTH = 3 } tdi_sort_results;

/// The input is a matrix. The results are those wanted, in this order, for the first `kept` of each row.
typedef struct {
    int64_t kept;
    int32_t descending;
    int32_t wanted; ///< A tdi_sort_results.
} tdi_sort_settings;

/// The keys in order, and the i32 positions that they came from. One that was not wanted may be NULL.
typedef struct {
    td_tensor *keys, *positions;
} tdi_sorted;

/// Sorts each row of a matrix, stably.
tdi_sorted tdi_sort_rows(td_tensor *x, bool descending, tdi_sort_results wanted);

/// The settings of TDI_OPERATION_SEARCH, whose inputs are a sorted vector and values of its dtype.
typedef struct {
    bool right, descending;
} tdi_search_side;

/// td_searchsorted as i32, for tensors of one dtype.
td_tensor *tdi_search(td_tensor *sorted, td_tensor *values, tdi_search_side side);
