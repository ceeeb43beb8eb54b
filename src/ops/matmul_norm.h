// Finds an RMS norm that is still pending in a matmul's vector, so that the kernel which reads the vector can
// sum its squares too, which saves a dispatch.
#pragma once

#include "ops/ops.h"

/// If all of `vector` is `unscaled` times rsqrt(sum(squares) / count + epsilon), sets `*unscaled`, and in
/// `factor` the other three in that order. They are new f32 tensors: two vectors on `line`, and two scalars.
bool tdi_take_pending_norm(td_tensor *vector, tdi_port line, tdi_input *unscaled, tdi_input factor[3]);
