// Indexing by tensors. Negative indices count from the end; one out of range fails the read.
#ifndef TREADLE_INDEXING_H
#define TREADLE_INDEXING_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The parts of `x` at `indices` along `axis`, which the shape of `indices` replaces.
TD_API td_tensor *td_take(td_tensor *x, td_tensor *indices, int axis);

/// Picks along `axis` anew for each place on the other axes, where `x` and `indices`, of one rank, broadcast.
TD_API td_tensor *td_take_along_axis(td_tensor *x, td_tensor *indices, int axis);

/// NumPy's integer-array indexing: `indices[i]` indexes axis `axes.values[i]`, and the `count` of them
/// broadcast together. Their shape replaces those axes if they are consecutive, and else comes first.
TD_API td_tensor *td_index(td_tensor *x, td_tensor *const *indices, size_t count, td_dims axes);

/// How a scatter combines an element with the values that land on it. Results repeat bit for bit.
typedef enum td_scatter_mode {
    TD_SCATTER_SET = 0, ///< The last value in row-major order wins.
    TD_SCATTER_ADD = 1,
    TD_SCATTER_MULTIPLY = 2,
    TD_SCATTER_MAXIMUM = 3,
    TD_SCATTER_MINIMUM = 4,
} td_scatter_mode;

/// A copy of `x` in which the elements that td_index would pick take `values`, broadcast to that shape and
/// cast to the dtype of `x`. Indices may repeat. To change a variable, td_assign the result to it.
TD_API td_tensor *td_scatter(td_tensor *x, td_tensor *const *indices, size_t count, td_dims axes,
                             td_tensor *values, td_scatter_mode mode);

/// The same for the elements that td_take_along_axis would pick.
TD_API td_tensor *td_scatter_along_axis(td_tensor *x, td_tensor *indices, int axis, td_tensor *values,
                                        td_scatter_mode mode);

/// A copy of `x` after NumPy's `x[mask] = values`, where the bool `mask` has the shape of the leading axes.
/// Reads nothing back: if `values` has neither one row nor a row for each true element, the read fails.
TD_API td_tensor *td_scatter_mask(td_tensor *x, td_tensor *mask, td_tensor *values);

/// For each of `count` segments, the sum of the parts of `x` that the integers `segments` put there. Those
/// have the shape of the leading axes of `x`, in any order. One outside 0 to `count` - 1 fails the read.
TD_API td_tensor *td_segment_sum(td_tensor *x, td_tensor *segments, int64_t count);

#ifdef __cplusplus
}
#endif

#endif
