// Views, which rearrange a tensor and copy nothing. Negative axes count from the end.
#ifndef TREADLE_VIEW_H
#define TREADLE_VIEW_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// An end of a slice that is left out, as in Python's `x[:3]`.
#define TD_OPEN INT64_MIN

/// One length may be -1. Copies, as NumPy does, if the strides cannot express the new shape.
TD_API td_tensor *td_reshape(td_tensor *x, td_dims shape);

/// Poisoned unless `axes` names each axis once.
TD_API td_tensor *td_permute(td_tensor *x, td_dims axes);

/// Swaps the last two axes.
TD_API td_tensor *td_transpose(td_tensor *x);
TD_API td_tensor *td_swapaxes(td_tensor *x, int first, int second);
TD_API td_tensor *td_moveaxis(td_tensor *x, td_dims from, td_dims to);

/// Python's `start:stop:step` along one axis: ends may be negative, past the axis, or TD_OPEN.
TD_API td_tensor *td_slice(td_tensor *x, int axis, int64_t start, int64_t stop, int64_t step);

/// The part at `index`, which may be negative, without that axis.
TD_API td_tensor *td_select(td_tensor *x, int axis, int64_t index);
TD_API td_tensor *td_flip(td_tensor *x, td_dims axes);
TD_API td_tensor *td_broadcast_to(td_tensor *x, td_dims shape);
TD_API td_tensor *td_expand_dims(td_tensor *x, int axis);

/// Drops axes of length 1; with TD_ALL_AXES, all that have it.
TD_API td_tensor *td_squeeze(td_tensor *x, td_dims axes);

/// The diagonal `offset` places above the main one of the last two axes, as the last axis.
TD_API td_tensor *td_diagonal(td_tensor *x, int64_t offset);

/// Any view of the storage under `x`, in the terms of td_strides and td_offset. Poisoned with
/// TD_ERROR_INDEX if it reaches outside the storage.
TD_API td_tensor *td_as_strided(td_tensor *x, td_dims shape, td_dims strides, int64_t offset);

/// The whole storage under `x`, as one axis.
TD_API td_tensor *td_storage(td_tensor *x);

/// The same bytes as another dtype. If the sizes differ, the last axis grows or shrinks, as with
/// NumPy's `view`, and `x` is copied first unless that axis is contiguous and aligned.
TD_API td_tensor *td_bitcast(td_tensor *x, td_dtype dtype);

/// `x` if it fills its storage in row-major order, else a copy that does.
TD_API td_tensor *td_contiguous(td_tensor *x);

/// A row-major copy in storage of its own, with the buffer usages of `x`.
TD_API td_tensor *td_copy(td_tensor *x);

#ifdef __cplusplus
}
#endif

#endif
