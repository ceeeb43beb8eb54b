// NumPy's sort order, for the kernels that sort and search on either backend.
#pragma once

#include "cpu/cpu.h"
#include "kernels/kernels.h"
#include "ops/sort.h"

/// The dtype in which those kernels take values of `dtype`; the cast to it keeps their order.
td_dtype tdi_order_dtype(const td_context *context, td_dtype dtype);

/// Declares `Key` and `fn before(a: Key, b: Key) -> bool` for the dtype of port 0. With `signed_zeros`, the
/// i32 keys -1 and 0 are equal.
void tdi_setup_order(tdi_setup *setup, bool descending, bool signed_zeros);

/// f32 values as i32 in the same order or its reverse, and back. NaN is the greatest; the zeros are -1 and 0.
td_tensor *tdi_to_ordinals(td_tensor *x, bool descending);
td_tensor *tdi_from_ordinals(td_tensor *ordinals, bool descending);

/// The same for floats of any size, one way: the zeros are equal.
td_tensor *tdi_order_keys(td_tensor *x, bool descending);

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

/// Sorts each row of a matrix that is not empty, and takes at most half a span (kernels/kernels.h) in its
/// order's dtype.
tdi_sorted tdi_merge_sort(td_tensor *x, bool descending, tdi_sort_results wanted);
