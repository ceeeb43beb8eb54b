// The values of ggml's quantized blocks.
#pragma once

#include "treadle/base.h"

enum { TDI_MAX_BLOCK = 256 };

/// Writes the td_dtype_block(dtype) values of one block, which may lie at any address.
void tdi_cpu_dequantize(td_dtype dtype, const void *block, float *values);
