// NumPy's sort order, for the kernels that sort and search on either backend.
#pragma once

#include "cpu/cpu.h"
#include "wgsl/template.h"

/// The dtype in which those kernels take values of `dtype`; the cast to it keeps their order.
td_dtype tdi_order_dtype(const td_context *context, td_dtype dtype);

/// Declares `Key` and `fn before(a: Key, b: Key) -> bool` for the dtype of port 0.
void tdi_setup_order(tdi_setup *setup, bool descending);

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

/// For the rows of a matrix that is not empty: the keys in order, and the i32 positions that they came from.
/// Either result may be NULL, which saves its work. Leaves intermediate results in the innermost scope.
void tdi_sort_rows(td_tensor *x, bool descending, td_tensor **keys, td_tensor **positions);

/// td_searchsorted as i32, for tensors of one dtype; the same about scopes.
td_tensor *tdi_search(td_tensor *sorted, td_tensor *values, bool right);
