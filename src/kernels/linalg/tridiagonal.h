// Eigenvalues and eigenvectors of real symmetric tridiagonal matrices.
#pragma once

#include "kernels/linalg/blocks.h"

/// The greatest power of two that is at most the largest part in each matrix, as a 1 x 1 matrix: 0 if all are
/// zero, and infinite if one is not finite.
td_tensor *tdi_magnitude(td_tensor *x);

/// `x` over its tdi_magnitude, exactly.
td_tensor *tdi_normalised(td_tensor *x, td_tensor *magnitude);

/// `bands` has two rows, of more than TDI_LARGEST_JACOBI elements: the diagonal, and the one next to it with
/// a zero at the end. Returns a row of the ascending eigenvalues from number `first` on. `*vectors`, unless
/// that is NULL, gets their eigenvectors as columns.
td_tensor *tdi_tridiagonal_eigenvalues(td_tensor *bands, int64_t first, td_tensor **vectors);
