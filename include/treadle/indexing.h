// Indexing by tensors. Negative indices count from the end; one out of range fails the read.
#ifndef TREADLE_INDEXING_H
#define TREADLE_INDEXING_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The parts of `x` at `indices` along `axis`, which the shape of `indices` replaces.
TD_API td_tensor *td_take(td_tensor *x, td_tensor *indices, int axis);

#ifdef __cplusplus
}
#endif

#endif
