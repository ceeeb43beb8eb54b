// Products as kernels.
#pragma once

#include "kernels/kernels.h"
#include "ops/contract.h"

/// A vector that is `unscaled` times rsqrt(sum(squares) / count + epsilon): two f32 vectors and two scalars.
/// The kernel that reads the vector can sum the squares too, which saves a dispatch.
typedef struct {
    td_tensor *unscaled, *squares, *count, *epsilon;
} tdi_norm;

/// Makes a template's inputs of those four: `*unscaled`, and the others in `factor`. The vectors get `port`.
void tdi_norm_inputs(const tdi_norm *norm, tdi_port port, tdi_input *unscaled, tdi_input factor[3]);

/// The lowering of a call of TDI_OPERATION_CONTRACT. `norm`, unless it is NULL, is its first operand again.
td_tensor *tdi_lower_product(const tdi_call *call, const tdi_norm *norm);

typedef struct {
    td_tensor *a, *b;
    tdi_contraction axes;
    tdi_type result;
    const tdi_norm *norm;
} tdi_product;

/// With a quantized matrix, in 8-bit integers; NULL unless the context allows that, the operands suit it, and
/// it is faster on the device.
td_tensor *tdi_lower_int8_product(const tdi_product *product);
