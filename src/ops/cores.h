// When an op may run on subgroup matrices, whose operands are f16.
#pragma once

#include "wgsl/cores.h"

/// Whether the context has them, and may use kernels of its own.
bool tdi_has_cores(const td_context *context, tdi_cores *cores);

/// Whether a product of these operands, with that many rows and columns, should run on them.
bool tdi_cores_take_product(const td_tensor *a, const td_tensor *b, int64_t rows, int64_t columns,
                            tdi_cores *cores);

/// Brings f32 values into f16's range: rounds `*x` divided by a power of two, one for each run over the axes
/// in `depth`, and returns those powers, with the same rank.
td_tensor *tdi_fit_f16(td_tensor **x, uint32_t depth);
