// The complex Fourier transform along one axis.
#pragma once

#include "ops/ops.h"

enum { TDI_LONGEST_TRANSFORM = 1 << 29 };

/// Of a complex tensor that is not empty, along an axis that is not negative, without dividing by the length.
/// Leaves its intermediate results in the innermost scope.
td_tensor *tdi_transform(td_tensor *x, int axis, bool inverse);
