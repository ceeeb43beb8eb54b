// Joining and repeating tensors.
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

#ifdef __cplusplus
}
#endif

#endif
