// Eigenvalues and eigenvectors of real symmetric tridiagonal matrices.
#pragma once

#include "kernels/linalg/blocks.h"

/// `bands` has two rows: the diagonal, and the one next to it with
/// a zero at the end. Returns a row of the ascending eigenvalues from number `first` on. `*vectors`, unless
/// that is NULL, gets their eigenvectors as columns.
td_tensor *tdi_tridiagonal_eigenvalues(td_tensor *bands, int64_t first, td_tensor **vectors);
