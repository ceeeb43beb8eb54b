// Linear algebra on the last two axes; the axes before them are a batch. Factorisations and norms work in
// f32, f64, complex64 or complex128: f16 and bf16 become f32, and integers f64. A matrix that cannot be
// factorised is found on the device, and fails the read with TD_ERROR_LINALG. A `td_tensor **` may be NULL.
#ifndef TREADLE_LINALG_H
#define TREADLE_LINALG_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The x with a x = b, by LU with partial pivoting. `b` is a vector if its rank is 1, and else matrices whose
/// batch broadcasts with that of `a`. A pivot of exactly zero fails the read.
TD_API td_tensor *td_solve(td_tensor *a, td_tensor *b);
TD_API td_tensor *td_inv(td_tensor *x);
TD_API td_tensor *td_det(td_tensor *x);

/// The determinant's sign, which is 0 for a singular matrix, and the logarithm of its magnitude.
TD_API td_tensor *td_slogdet(td_tensor *x, td_tensor **logabsdet);

/// The lower L with L L^H = x, from the lower triangle of `x`; with `upper`, L^H from the upper triangle.
TD_API td_tensor *td_cholesky(td_tensor *x, bool upper);

/// Q and R, by Householder reflections, with LAPACK's signs. Q is square if `complete`, and else has as many
/// columns as the shorter side of `x`.
TD_API td_tensor *td_qr(td_tensor *x, bool complete, td_tensor **r);

/// The ascending eigenvalues of the Hermitian matrix that the lower triangle of `x` gives, or the upper one,
/// and its eigenvectors as columns. An element that is not finite fails the read.
TD_API td_tensor *td_eigh(td_tensor *x, bool upper, td_tensor **eigenvectors);
TD_API td_tensor *td_eigvalsh(td_tensor *x, bool upper);

/// U, descending S and Vh with x = U diag(S) Vh; U and Vh are square if `full_matrices`. An element that is
/// not finite fails the read.
TD_API td_tensor *td_svd(td_tensor *x, bool full_matrices, td_tensor **s, td_tensor **vh);
TD_API td_tensor *td_svdvals(td_tensor *x);

/// Both count singular values of at most `rtol` times the largest as zero. `rtol` broadcasts with the batch;
/// NULL means the longer side times the dtype's epsilon. The rank is int64.
TD_API td_tensor *td_pinv(td_tensor *x, td_tensor *rtol);
TD_API td_tensor *td_matrix_rank(td_tensor *x, td_tensor *rtol);

/// By repeated squaring, in the dtype of `x`; a negative exponent inverts first.
TD_API td_tensor *td_matrix_power(td_tensor *x, int64_t exponent);

/// The sum of td_diagonal, after a cast to `dtype` unless that is TD_DTYPE_DEFAULT.
TD_API td_tensor *td_trace(td_tensor *x, int64_t offset, td_dtype dtype);

/// The cross product along `axis` of each, which must have length 3; the other axes broadcast.
TD_API td_tensor *td_cross(td_tensor *a, td_tensor *b, int axis);

/// sum(|x|^order)^(1 / order) over `axes`. Order 0 counts what is not zero, and an infinite one takes the
/// largest or the smallest magnitude.
TD_API td_tensor *td_vector_norm(td_tensor *x, td_dims axes, double order, bool keepdims);

/// The comments give NumPy's `ord`.
typedef enum td_norm {
    TD_NORM_FROBENIUS = 0,
    TD_NORM_NUCLEAR = 1,
    TD_NORM_MAX_COLUMN_SUM = 2,     ///< 1
    TD_NORM_MIN_COLUMN_SUM = 3,     ///< -1
    TD_NORM_MAX_SINGULAR_VALUE = 4, ///< 2
    TD_NORM_MIN_SINGULAR_VALUE = 5, ///< -2
    TD_NORM_MAX_ROW_SUM = 6,        ///< inf
    TD_NORM_MIN_ROW_SUM = 7,        ///< -inf
} td_norm;

TD_API td_tensor *td_matrix_norm(td_tensor *x, td_norm norm, bool keepdims);

#ifdef __cplusplus
}
#endif

#endif
