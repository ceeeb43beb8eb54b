// Joining, repeating and padding tensors.
#ifndef TREADLE_MANIPULATION_H
#define TREADLE_MANIPULATION_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Joins `count` tensors, at least one, along an axis that they have, promoting their dtypes.
TD_API td_tensor *td_concat(td_tensor *const *parts, size_t count, int axis);

/// Joins tensors of one shape along a new axis.
TD_API td_tensor *td_stack(td_tensor *const *parts, size_t count, int axis);

/// Fills `parts` with a view for each index of `axis`, whose length `count` must be.
TD_API td_status td_unstack(td_tensor *x, int axis, td_tensor **parts, size_t count, td_error *error);

/// Repeats the whole of `x`. The shorter of `repetitions` and the shape gains leading ones.
TD_API td_tensor *td_tile(td_tensor *x, td_dims repetitions);

/// Repeats each element `count` times along `axis`. For counts in a tensor, see td_repeat_by.
TD_API td_tensor *td_repeat(td_tensor *x, int64_t count, int axis);

/// Shifts elements towards the end of each of `axes`, wrapping round. One shift serves all axes, and one
/// axis all shifts. With TD_ALL_AXES it rolls the elements in row-major order.
TD_API td_tensor *td_roll(td_tensor *x, td_dims shifts, td_dims axes);

/// What a b c becomes with two elements more on each side.
typedef enum td_pad_mode {
    TD_PAD_CONSTANT = 0,  ///< 0 0 a b c 0 0
    TD_PAD_EDGE = 1,      ///< a a a b c c c
    TD_PAD_REFLECT = 2,   ///< c b a b c b a
    TD_PAD_SYMMETRIC = 3, ///< b a a b c c b
    TD_PAD_WRAP = 4,      ///< b c a b c a b
} td_pad_mode;

/// `before` and `after` hold a width for each axis, or one for all; a width may exceed the axis. `value`, of
/// one element, is cast to the dtype of `x` for TD_PAD_CONSTANT; NULL means zero.
TD_API td_tensor *td_pad(td_tensor *x, td_dims before, td_dims after, td_pad_mode mode, td_tensor *value);

/// Zeros above (tril) or below (triu) the diagonal that lies `diagonal` places above the main one of the
/// last two axes.
TD_API td_tensor *td_tril(td_tensor *x, int64_t diagonal);
TD_API td_tensor *td_triu(td_tensor *x, int64_t diagonal);

/// Fills `grids` with `count` views of one shape, in which `lines[i]`, flattened, runs along axis i.
/// `cartesian` swaps the first two axes, as NumPy's "xy" does.
TD_API td_status td_meshgrid(td_tensor *const *lines, size_t count, bool cartesian, td_tensor **grids,
                             td_error *error);

/// Differences of neighbours along `axis`, taken `order` times; for bools, whether they differ. `prepend`
/// and `append` may be NULL, and are joined to `x` first; one of rank 0 is broadcast.
TD_API td_tensor *td_diff(td_tensor *x, int order, int axis, td_tensor *prepend, td_tensor *append);

#ifdef __cplusplus
}
#endif

#endif
