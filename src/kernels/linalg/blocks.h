// What the blocked factorisations share.
#pragma once

#include "kernels/kernels.h"
#include "ops/science/matrix.h"

/// Where a blocked algorithm cuts a length of at least 2: near the middle, and on a tile of matmul if it can.
int64_t tdi_split_point(int64_t length);

static inline int64_t tdi_batch_size(const td_tensor *x) { return td_size(x) / tdi_rows(x) / tdi_columns(x); }

/// Whether matrices of this size are better off in one kernel than in a blocked factorisation.
bool tdi_is_small(const td_tensor *x, int64_t size);

static inline td_dtype tdi_bits_dtype(td_dtype real) { return real == TD_F32 ? TD_U32 : TD_U64; }

static inline td_tensor *tdi_reinterpreted(td_tensor *x, td_dtype dtype) {
    return tdi_elementwise(TDI_OP_BITCAST, dtype, TDI_TENSORS(x));
}

/// The power of two that takes the largest part along `axes`, which are kept, to about 1; NaN if one is not
/// finite. Both it and its reciprocal are normal numbers.
td_tensor *tdi_unit_scale(td_tensor *x, td_dims axes);

/// Undoes tdi_scaled.
td_tensor *tdi_unscaled(td_tensor *x, td_tensor *scale);

typedef enum { TDI_SINGULAR, TDI_INDEFINITE, TDI_UNCONVERGED } tdi_matrix_fault;

/// `x`, whose read fails with TD_ERROR_LINALG, naming the matrix, where `ok` is false.
td_tensor *tdi_require_matrices(const char *op, td_tensor *x, td_tensor *ok, tdi_matrix_fault fault);
