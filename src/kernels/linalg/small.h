// Kernels that factorise a batch of small matrices in one dispatch, each in place in a work matrix, which
// starts as the m x n input with zeros below and to its right. Large factorisations are built on them.
#pragma once

#include <complex.h>

#include "ops/ops.h"

enum {
    /// Within these, no invocation nears the 65,535 iterations at which Mesa 22 ends its loops.
    TDI_WIDEST_PANEL = 64,
    TDI_PANEL_ELEMENTS = 1 << 15,
    TDI_LONGEST_COLUMN = 1 << 21,
    TDI_LARGEST_JACOBI = 32,
    TDI_MOST_SWEEPS = 24,
};

typedef enum {
    /// n x (n + k), from a matrix and a right side, which becomes the solution.
    TDI_SMALL_SOLVE,
    /// (m + 1) x (n + 1), with m >= n. L and U replace the input, and column n says where each row came from.
    /// Row m starts with the sign of that permutation, and ends with the determinant.
    TDI_SMALL_LU,
    TDI_SMALL_CHOLESKY,
    /// (m + 1) x (n + q): R, then q columns of Q. If q is 0, the reflections lie below R and their taus in
    /// row m.
    TDI_SMALL_QR,
    /// (2 m + 1) x 1: the same for one column, whose first `skipped` elements stay as they are; then v in
    /// full.
    TDI_SMALL_REFLECTION,
    /// (m + v + 2) x (n + q). With v = n, the eigenvectors or V start at row m + 1. The values are the last
    /// row.
    TDI_SMALL_EIGH,
    /// The same for m >= n, with q columns of U after the input.
    TDI_SMALL_SVD,
} tdi_small_kind;

/// Rows and columns from the first, up to but without the end.
typedef struct {
    int64_t first_row, end_row, first_column, end_column;
} tdi_window;

typedef struct {
    int64_t kind; ///< A tdi_small_kind, widened so that the struct has no padding.
    int64_t height, width, skipped;
    tdi_window kept; ///< All zeros means the whole.
} tdi_small_job;

/// The kept part of each work matrix. `right`, which may be NULL, has the batch and the dtype of `x`, a
/// working one. If a factorisation fails, all its elements are a NaN that tdi_small_succeeded knows.
td_tensor *tdi_factorise_small(td_tensor *x, td_tensor *right, tdi_small_job job);
td_tensor *tdi_small_succeeded(td_tensor *result);

/// Whether one kernel takes the LU or the QR factorisation of `x`; true of poison, which it passes on.
static inline bool tdi_is_panel(const td_tensor *x) {
    int64_t columns = td_dim(x, -1);
    return columns <= 1 || (columns <= TDI_WIDEST_PANEL && td_dim(x, -2) * columns <= TDI_PANEL_ELEMENTS);
}

/// A work matrix on the CPU backend, which has a single precision and a single kind of number for all dtypes.
typedef struct {
    double complex *elements;
    int64_t rows, columns; ///< Of the input.
    const tdi_small_job *job;
} tdi_host_matrix;

/// False if it fails.
bool tdi_factorise_on_host(const tdi_host_matrix *work);
