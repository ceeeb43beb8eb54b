// Householder's reflections, on matrices of a working dtype.
#pragma once

#include "kernels/linalg/blocks.h"

/// The product H0 H1 ... of reflections I - tau v v^H. Each v is 1 on the diagonal of `packed`, and its
/// column there below that.
typedef struct {
    td_tensor *packed;
    td_tensor *taus; ///< A row.
} tdi_reflections;

/// That product, or its adjoint, times `x`.
td_tensor *tdi_reflect(tdi_reflections product, td_tensor *x, bool adjoint);

/// R, and unless `q_columns` is 0, as many columns of Q: the shorter side of `x`, or its rows. R has as many
/// rows. `x` is not empty.
td_tensor *tdi_qr(td_tensor *x, int64_t q_columns, td_tensor **q);
