// Making quantized tensors from values. td_from_host makes one from raw blocks.
#ifndef TREADLE_QUANTIZE_H
#define TREADLE_QUANTIZE_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Packs the values of `x`, as float32, into TD_Q8_0 or TD_Q4_0 blocks along the last axis, on the
/// device. The bytes are those of the gguf package, for each block that is finite and either zero or
/// somewhere above 1e-30. Poisoned with TD_ERROR_SHAPE unless that axis is a
/// multiple of 32, and with TD_ERROR_UNSUPPORTED for another quantized dtype.
TD_API td_tensor *td_quantize(td_tensor *x, td_dtype dtype);

#ifdef __cplusplus
}
#endif

#endif
