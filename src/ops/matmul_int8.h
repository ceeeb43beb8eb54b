// Products of many rows with a quantized matrix, under TD_CONTEXT_INT8_MATMUL.
#pragma once

#include "ops/contract.h"

/// The float32 contraction of two sound operands that are not empty, with the given shape; NULL unless the
/// context allows it, the operands suit it, and it is faster on the device.
td_tensor *tdi_contract_int8(td_tensor *a, td_tensor *b, tdi_contraction axes, td_dims shape);
