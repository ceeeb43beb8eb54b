// Counter-based random numbers (Philox4x32-10). An element depends only on `seed`, `counter` and its
// row-major position, so every backend gives one stream. `counter` is an integer tensor of one element: give
// each draw another value. In a recorded program, keep it in a variable that the step adds to.
#ifndef TREADLE_RANDOM_H
#define TREADLE_RANDOM_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Uniform over all values of an integer dtype or bool.
TD_API td_tensor *td_random_bits(uint64_t seed, td_tensor *counter, td_dtype dtype, td_dims shape);

/// Uniform in [0, 1), for a real float dtype.
TD_API td_tensor *td_random_uniform(uint64_t seed, td_tensor *counter, td_dtype dtype, td_dims shape);

/// Standard normal, for a real float dtype. Backends agree to within the accuracy of log and cos.
TD_API td_tensor *td_random_normal(uint64_t seed, td_tensor *counter, td_dtype dtype, td_dims shape);

/// Uniform from `low` up to but without `high`, for an integer dtype that holds them all.
TD_API td_tensor *td_random_integers(uint64_t seed, td_tensor *counter, td_dtype dtype, td_dims shape,
                                     int64_t low, int64_t high);

/// Uniform from `least` to `greatest`, both included: integers that broadcast to `shape`, and are cast to
/// `dtype`. Reaches all of int64 and uint64. A `least` above its `greatest` fails the read.
TD_API td_tensor *td_random_between(uint64_t seed, td_tensor *counter, td_dtype dtype, td_dims shape,
                                    td_tensor *least, td_tensor *greatest);

#ifdef __cplusplus
}
#endif

#endif
