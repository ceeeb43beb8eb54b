// Affine quantization. Scales and zero points broadcast, and a NULL zero point is 0.
#pragma once

#include "onnx/ops/ops.h"

/// In f32, or in the scale's dtype if that is wider.
td_tensor *tdo_dequantize(td_tensor *x, td_tensor *scale, td_tensor *zero_point);

/// The values that DynamicQuantizeLinear's results stand for.
td_tensor *tdo_round_to_bytes(tdo_call *call, td_tensor *x);
