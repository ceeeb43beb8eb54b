// Making quantized tensors from values. td_from_host makes one from raw blocks.
#ifndef TREADLE_QUANTIZE_H
#define TREADLE_QUANTIZE_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Packs the values of `x`, as float32, into blocks along the last axis, on the device. For TD_Q4_0, TD_Q4_1,
/// TD_Q5_0, TD_Q5_1 and TD_Q8_0 the bytes are those of the gguf package, for each block that is finite and
/// either zero or somewhere above 1e-30. TD_Q4_K, TD_Q5_K and TD_Q6_K search for their scales, and are as
/// close to the values as llama.cpp's. Poisoned with TD_ERROR_SHAPE unless that axis is whole blocks, and
/// with TD_ERROR_UNSUPPORTED for another quantized dtype.
TD_API td_tensor *td_quantize(td_tensor *x, td_dtype dtype);

#ifdef __cplusplus
}
#endif

#endif
