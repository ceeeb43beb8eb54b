// Batches of matrices as tensors. Like ops, these pass poison on and give their results to the innermost
// scope.
#pragma once

#include "ops/science/numeric.h"

static inline int64_t tdi_rows(const td_tensor *x) { return td_dim(x, -2); }
static inline int64_t tdi_columns(const td_tensor *x) { return td_dim(x, -1); }

/// Views from the first row or column up to but without the end, which may be TD_OPEN.
static inline td_tensor *tdi_row_range(td_tensor *x, int64_t first, int64_t end) {
    return td_slice(x, -2, first, end, 1);
}
static inline td_tensor *tdi_column_range(td_tensor *x, int64_t first, int64_t end) {
    return td_slice(x, -1, first, end, 1);
}
static inline td_tensor *tdi_block(td_tensor *x, int64_t first_row, int64_t end_row, int64_t first_column,
                                   int64_t end_column) {
    return tdi_column_range(tdi_row_range(x, first_row, end_row), first_column, end_column);
}

static inline td_tensor *tdi_above(td_tensor *top, td_tensor *bottom) {
    return td_concat(TDI_TENSORS(top, bottom), -2);
}
static inline td_tensor *tdi_beside(td_tensor *left, td_tensor *right) {
    return td_concat(TDI_TENSORS(left, right), -1);
}
static inline td_tensor *tdi_adjoint(td_tensor *x) { return tdi_conjugate(td_transpose(x)); }

/// The batch of `x`, with matrices of another size.
td_dims tdi_batch_shape(const td_tensor *x, int64_t rows, int64_t columns);

/// The batch of `x` with a vector in place of each matrix, or with a negative `length` a number.
td_dims tdi_vectors_shape(const td_tensor *x, int64_t length);

/// With the batch and the dtype of `x`.
td_tensor *tdi_zeros_like(td_tensor *x, int64_t rows, int64_t columns);
td_tensor *tdi_identity_like(td_tensor *x, int64_t rows, int64_t columns);

/// Each element's column less its row, as i32 of shape (rows, columns).
td_tensor *tdi_diagonal_numbers(td_tensor *x);

/// `x` in its working dtype, if it is a batch of matrices, and square ones if it must be.
td_tensor *tdi_as_matrices(const char *op, td_tensor *x, bool square);

/// The whole Hermitian matrix that has the lower triangle of `x`.
td_tensor *tdi_hermitian_from_lower(td_tensor *x);

// The factorisations take a batch of matrices of a working dtype, which is not empty:
//
//   op         settings            results
//   CHOLESKY                       L, from the lower triangle
//   DET
//   SLOGDET                        the sign, the logarithm
//   SOLVE                          for a right side with the whole batch, to which the matrices broadcast
//   QR         columns, an int64   R, which has that many rows; Q, which has that many columns
//   EIGH                           the values, from the lower triangle; optionally the vectors
//   SVD        full, a bool        of a tall or square matrix: the values; optionally U and V

typedef enum { TDI_LOWER = 0, TDI_UPPER = 1, TDI_UNIT_DIAGONAL = 2 } tdi_triangle;

/// TDI_OPERATION_SUBSTITUTE, whose settings are `form`: the solution of `triangle` x = `right`, which have
/// one batch. `form` has tdi_triangle bits, and says which elements are read.
td_tensor *tdi_solve_triangular(td_tensor *triangle, td_tensor *right, unsigned form);
