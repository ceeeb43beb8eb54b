// Factorisations in place, by kernels of their own. All take batches of matrices of a working dtype, and
// return NULL if the device cannot run them at that size and dtype. The caller then composes them from ops.
#pragma once

#include "kernels/linalg/blocks.h"

/// Whether the device runs them in this dtype, at sizes that it can reach.
bool tdi_runs_blocked(const td_tensor *x);

/// `*ok` gets a 1 x 1 matrix for each: whether it was positive definite, or not singular.
td_tensor *tdi_blocked_cholesky(td_tensor *x, td_tensor **ok);
td_tensor *tdi_blocked_solve(td_tensor *a, td_tensor *b, td_tensor **ok);

/// A vector whose product is the determinant.
td_tensor *tdi_blocked_pivots(td_tensor *x);

/// As tdi_solve_triangular.
td_tensor *tdi_blocked_substitute(td_tensor *triangle, td_tensor *right, unsigned form);

/// As tdi_qr.
td_tensor *tdi_blocked_qr(td_tensor *x, int64_t q_columns, td_tensor **q);

/// The product H0 H1 ... of reflections I - t v v^H, where v number k is zero above row k.
typedef struct {
    td_tensor *vectors; ///< Each v is a column.
    td_tensor *factors; ///< One column of all t.
} tdi_blocked_reflections;

/// That product times `x`, which has its batch and dtype. It fits wherever the reduction that made it did.
td_tensor *tdi_blocked_reflect(tdi_blocked_reflections product, td_tensor *x);

/// Reduces a square `x`, whose largest element is about 1, to real bands, and returns them as
/// tdi_tridiagonal_eigenvalues takes them. A Hermitian matrix becomes tridiagonal. Any other becomes
/// bidiagonal, and its two bands lie in turn beside a diagonal of zeros; `*product` then has one more axis at
/// the end of its batch, for the left and the right reflections.
td_tensor *tdi_blocked_bands(td_tensor *x, bool is_hermitian, tdi_blocked_reflections *product);

/// Of a tridiagonal matrix with these rows as bands, scaled to about 1: a row of all its eigenvalues, and
/// unless `vectors` is NULL their eigenvectors as columns.
td_tensor *tdi_blocked_merges(td_tensor *diagonal, td_tensor *couplings, td_tensor **vectors);
