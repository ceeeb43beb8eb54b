// NumPy's sort order, for the kernels that sort and search on either backend.
#pragma once

#include "cpu/cpu.h"
#include "wgsl/template.h"

/// The dtype in which those kernels take values of `dtype`; the cast to it keeps their order.
td_dtype tdi_order_dtype(const td_context *context, td_dtype dtype);

/// Declares `Key` and `fn before(a: Key, b: Key) -> bool` for the dtype of port 0. With `signed_zeros`, the
/// i32 keys -1 and 0 are equal.
void tdi_setup_order(tdi_setup *setup, bool descending, bool signed_zeros);

/// A value's place in the order, on the host.
typedef struct {
    uint64_t real, imaginary;
    uint32_t nan_parts;
    int32_t position;
} tdi_ordinal;

static inline bool tdi_before(const tdi_ordinal *a, const tdi_ordinal *b) {
    if (a->nan_parts != b->nan_parts) return a->nan_parts < b->nan_parts;
    return a->real != b->real ? a->real < b->real : a->imaginary < b->imaginary;
}

/// The ordinals of `count` elements from `start` on, in a row of a port with two coordinates.
void tdi_load_ordinals(tdi_cpu_call *call, int port, int64_t row, int64_t start, int64_t count,
                       bool descending, tdi_ordinal *ordinals);

typedef enum { TDI_SORT_KEYS = 1, TDI_SORT_POSITIONS = 2, TDI_SORT_BOTH = 3 } tdi_sort_results;

/// The keys in order, and the i32 positions that they came from. One that was not wanted may be NULL.
typedef struct {
    td_tensor *keys, *positions;
} tdi_sorted;

// These leave their intermediate results in the innermost scope.

/// Sorts each row of a matrix.
tdi_sorted tdi_sort_rows(td_tensor *x, bool descending, tdi_sort_results wanted);

/// The same for a matrix that is not empty, and takes at most half a span (ops/pick.h) in its order's dtype.
tdi_sorted tdi_merge_sort(td_tensor *x, bool descending, tdi_sort_results wanted);

typedef struct {
    bool right, descending;
} tdi_search_side;

/// td_searchsorted as i32, for tensors of one dtype.
td_tensor *tdi_search(td_tensor *sorted, td_tensor *values, tdi_search_side side);
