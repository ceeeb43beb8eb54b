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
