// Sums of products over any strided axes: what matmul, einsum and convolution come down to.
#pragma once

#include "ops/operation.h"

/// The settings of TDI_OPERATION_CONTRACT: how many axes each group has; any may be none. Its result has the
/// dtype that the operands compute in.
typedef struct {
    uint8_t batch, row, depth, column;
} tdi_contraction;

/// result[batch..., row..., column...] = the sum over depth of a[batch..., row..., depth...] times
/// b[batch..., depth..., column...], without copying either. Shared axes must have equal lengths, so
/// broadcast first; any may be 0. The operands have one dtype, a quantized one counting as f32, and so has
/// the result. f16 and bf16 accumulate in f32.
td_tensor *tdi_contract(td_tensor *a, td_tensor *b, tdi_contraction axes);

/// td_matmul, whose result stays in the dtype that it was summed in.
td_tensor *tdi_matmul_unrounded(td_tensor *a, td_tensor *b);
