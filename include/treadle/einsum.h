// Sums of products over named axes. Operands promote to one dtype, which the result has too.
#ifndef TREADLE_EINSUM_H
#define TREADLE_EINSUM_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// NumPy's einsum, as in "ij,jk->ik", "...ii->...i" or "ij,jk", for 1 to 512 operands. It contracts a pair at
/// a time, in the order that costs least, as batched matmul on the operands' own strides.
TD_API td_tensor *td_einsum(const char *subscripts, td_tensor *const *operands, size_t count);

/// The same with numbers for letters, for networks that need more than 52: `labels[i]` names the axes of
/// `operands[i]`, and `output` those of the result.
TD_API td_tensor *td_einsum_labels(td_tensor *const *operands, size_t count, const td_dims *labels,
                                   td_dims output);

/// Sums over `a_axes` of `a` paired with `b_axes` of `b`. The other axes of `a`, then of `b`, remain.
TD_API td_tensor *td_tensordot(td_tensor *a, td_tensor *b, td_dims a_axes, td_dims b_axes);

/// The sum of conj(a) * b along `axis` of each; the other axes broadcast.
TD_API td_tensor *td_vecdot(td_tensor *a, td_tensor *b, int axis);

/// The matrix of all products of two vectors.
TD_API td_tensor *td_outer(td_tensor *a, td_tensor *b);

#ifdef __cplusplus
}
#endif

#endif
