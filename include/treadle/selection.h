// Ops whose shape depends on the data. Each comes in three forms:
//
// - The plain one waits for a count. Native only, and TD_ERROR_STATE while recording.
// - The async one hands its results to a callback, on the terms of td_read_async. Not while recording.
// - The padded one waits for nothing. Its results have `capacity` entries, cut off or filled with zeros, and
//   `*count`, unless NULL, gets the true number as an int64 tensor of rank 0.
#ifndef TREADLE_SELECTION_H
#define TREADLE_SELECTION_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The results belong to a scope that ends when the callback returns: td_retain those to keep. On failure
/// `error` is set and there are none.
typedef void (*td_results_callback)(void *user, td_tensor *const *results, size_t count,
                                    const td_error *error);

/// The int64 coordinates of the elements that are not zero, in row-major order, with shape (rank, count).
TD_API td_tensor *td_nonzero(td_tensor *x);
TD_API td_status td_nonzero_async(td_tensor *x, td_results_callback callback, void *user, td_error *error);
TD_API td_tensor *td_nonzero_padded(td_tensor *x, int64_t capacity, td_tensor **count);

/// NumPy's `x[mask]`: the bool `mask` has the shape of the leading axes, which become one.
TD_API td_tensor *td_compress(td_tensor *x, td_tensor *mask);
TD_API td_status td_compress_async(td_tensor *x, td_tensor *mask, td_results_callback callback, void *user,
                                   td_error *error);
TD_API td_tensor *td_compress_padded(td_tensor *x, td_tensor *mask, int64_t capacity, td_tensor **count);

/// Repeats element i along `axis` `repeats[i]` times; a single integer serves all. A negative one fails the
/// read.
TD_API td_tensor *td_repeat_by(td_tensor *x, td_tensor *repeats, int axis);
TD_API td_status td_repeat_by_async(td_tensor *x, td_tensor *repeats, int axis, td_results_callback callback,
                                    void *user, td_error *error);
TD_API td_tensor *td_repeat_by_padded(td_tensor *x, td_tensor *repeats, int axis, int64_t capacity,
                                      td_tensor **count);

/// The distinct values of `x`, sorted; each NaN is distinct. The others are int64 and may be NULL: where each
/// value first occurs in row-major order, which value each element of `x` is, and how often each occurs. The
/// callback gets all four, in this order.
TD_API td_tensor *td_unique(td_tensor *x, td_tensor **indices, td_tensor **inverse, td_tensor **counts);
TD_API td_status td_unique_async(td_tensor *x, td_results_callback callback, void *user, td_error *error);
TD_API td_tensor *td_unique_padded(td_tensor *x, int64_t capacity, td_tensor **indices, td_tensor **inverse,
                                   td_tensor **counts, td_tensor **count);

#ifdef __cplusplus
}
#endif

#endif
