// Interpolation and least squares. Integers give float64.
#ifndef TREADLE_FITTING_H
#define TREADLE_FITTING_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The piecewise linear function through the ascending vector `knots` and its `values`, at each of `x`.
/// Outside the knots it is `left` or `right`, of one element each; NULL means the nearest value.
TD_API td_tensor *td_interp(td_tensor *x, td_tensor *knots, td_tensor *values, td_tensor *left,
                            td_tensor *right);

/// The shortest x that minimises |a x - b|, by the SVD. `b` is a vector if its rank is 1, and else matrices
/// whose batch broadcasts with that of `a`. Singular values of at most `rcond` times the largest count as
/// zero; a negative one means the longer side times the dtype's epsilon. The outputs may be NULL: the squared
/// residual of each column, the int64 rank of `a`, and its singular values.
TD_API td_tensor *td_lstsq(td_tensor *a, td_tensor *b, double rcond, td_tensor **residuals, td_tensor **rank,
                           td_tensor **singular_values);

#ifdef __cplusplus
}
#endif

#endif
