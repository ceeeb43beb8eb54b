// Tensors made from nothing. They take no memory until something needs their bytes.
#ifndef TREADLE_CREATION_H
#define TREADLE_CREATION_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Weak scalars, as Python's numbers are to NumPy: beside a tensor of their kind or a wider one they
/// take its dtype, and alone they are float64, int64, uint64 and complex128. An integer that the
/// dtype cannot hold is TD_ERROR_OVERFLOW.
TD_API td_tensor *td_scalar(td_context *context, double value);
TD_API td_tensor *td_scalar_int(td_context *context, int64_t value);
TD_API td_tensor *td_scalar_uint(td_context *context, uint64_t value);
TD_API td_tensor *td_scalar_complex(td_context *context, double real, double imaginary);

TD_API td_tensor *td_zeros(td_context *context, td_dtype dtype, td_dims shape);
TD_API td_tensor *td_ones(td_context *context, td_dtype dtype, td_dims shape);

/// `value`, cast to `dtype` and broadcast to `shape`.
TD_API td_tensor *td_full(td_dtype dtype, td_dims shape, td_tensor *value);

/// 0, 1, 2, ... in row-major order.
TD_API td_tensor *td_iota(td_context *context, td_dtype dtype, td_dims shape);

/// From `start` up to but without `stop`. The integer form is exact over all of int64.
TD_API td_tensor *td_arange(td_context *context, td_dtype dtype, double start, double stop, double step);
TD_API td_tensor *td_arange_int(td_context *context, td_dtype dtype, int64_t start, int64_t stop,
                                int64_t step);

/// `count` even steps between two tensors of rank 0, which may be complex.
TD_API td_tensor *td_linspace(td_dtype dtype, td_tensor *start, td_tensor *stop, int64_t count,
                              bool endpoint);

/// Ones on the diagonal that lies `diagonal` places above the main one.
TD_API td_tensor *td_eye(td_context *context, td_dtype dtype, int64_t rows, int64_t columns,
                         int64_t diagonal);

#ifdef __cplusplus
}
#endif

#endif
