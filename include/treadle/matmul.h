// Matrix products.
#ifndef TREADLE_MATMUL_H
#define TREADLE_MATMUL_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// NumPy's matmul: leading axes broadcast, and a vector counts as a row or a column. Takes any
/// strides and quantized operands without a copy; elementwise ops before and after it fuse into it.
/// f16 and bf16 accumulate in f32. With TD_FEATURE_SUBGROUP_MATRIX, a product of a quantized matrix and many
/// rows keeps 11 bits of each factor, as f16 does.
TD_API td_tensor *td_matmul(td_tensor *a, td_tensor *b);

#ifdef __cplusplus
}
#endif

#endif
