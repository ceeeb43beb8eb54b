// What the blocked factorisations share.
#pragma once

#include "kernels/kernels.h"
#include "ops/science/matrix.h"

/// Where a blocked algorithm cuts a length of at least 2: near the middle, and on a tile of matmul if it can.
int64_t tdi_split_point(int64_t length);

typedef enum { TDI_SINGULAR, TDI_INDEFINITE, TDI_UNCONVERGED } tdi_matrix_fault;

/// `x`, whose read fails with TD_ERROR_LINALG, naming the matrix, where `ok` is false.
td_tensor *tdi_require_matrices(const char *op, td_tensor *x, td_tensor *ok, tdi_matrix_fault fault);
