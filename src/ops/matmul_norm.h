// Finds an RMS norm that is still pending in a matmul's vector. Its factor commutes with the product, so the
// matrix-vector kernel can sum the squares as it goes, which saves a dispatch.
#pragma once

#include "treadle/base.h"

/// The vector is `unscaled` times rsqrt(sum(squares) / count + epsilon). The last two have one element.
typedef struct {
    td_tensor *unscaled, *squares, *count, *epsilon;
} tdi_pending_norm;

/// Fills `norm` with new f32 tensors if all of `vector` has that form.
bool tdi_find_pending_norm(td_tensor *vector, tdi_pending_norm *norm);
