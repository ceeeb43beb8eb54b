// Two ways to combine the rows of a matrix that have equal keys. Both give the same result on every run.
#pragma once

#include "kernels/kernels.h"

typedef struct {
    tdi_op op;         ///< Add, multiply, maximum or minimum.
    td_tensor *keys;   ///< A vector of i32 below `destinations`; a negative one leaves its row out.
    td_tensor *values; ///< A row for each key, in a compute dtype.
    int64_t destinations;
} tdi_keyed_rows;

/// Both give a row for each destination, which is the op's identity if no key names it. The first takes any
/// op and dtype; the second needs no sort, and gives NULL for those that integer atomics cannot serve.
td_tensor *tdi_totals_by_sorting(const tdi_keyed_rows *rows);
td_tensor *tdi_totals_by_atomics(const tdi_keyed_rows *rows);

/// The most totals, or values for one kernel. These kernels cannot be cut, so each of their tensors must fit
/// a binding, even as 64-bit sums. Atomics take more values in several kernels.
static inline int64_t tdi_most_totalled(const td_tensor *values) {
    return tdi_span_limit(values->context, tdi_dtypes[td_dtype_of(values)].size > 8 ? TD_C128 : TD_I64) / 2;
}
