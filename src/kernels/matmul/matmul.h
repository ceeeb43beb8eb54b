// The matmul kernels, and which of them a product gets.
#pragma once

#include "cpu/cpu.h"
#include "wgsl/template.h"

/// The groups. Only the product of a split matmul has the last, as its first coordinate.
enum {
    TDI_MATMUL_BATCH,
    TDI_MATMUL_ROW,
    TDI_MATMUL_COLUMN,
    TDI_MATMUL_DEPTH,
    TDI_MATMUL_SPLIT,
    TDI_MATMUL_GROUPS
};

/// The ports are a(batch, row, depth), b(batch, depth, column) and product([split,] batch, row, column), all
/// of one compute dtype.
td_status tdi_matmul_configure(tdi_setup *setup, td_error *error);
td_status tdi_cpu_matmul(tdi_cpu_call *call, td_error *error);

/// Whether an unsplit product may have the inputs squares(batch, row, depth), count() and epsilon() too. It
/// is then multiplied by rsqrt(sum(squares) / count + epsilon).
bool tdi_matmul_can_normalise(const tdi_target *target, const int64_t *extents, td_dtype dtype,
                              td_dtype matrix);

/// The splits of the depth, for split-K: to occupy the device, and to bound each sum's length.
int64_t tdi_matmul_splits(const tdi_target *target, const int64_t *extents, td_dtype dtype, bool on_cores);
