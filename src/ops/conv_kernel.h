// The tuned kernel for f32 convolution on a GPU.
#pragma once

#include "ops/window.h"

/// Both take (batch, channels, height, width) and (outputs, channels / groups, tap rows, tap columns).
bool tdi_conv_kernel_suits(td_tensor *x, td_tensor *weight, const tdi_windows *windows, int64_t groups);
td_tensor *tdi_conv_kernel(td_tensor *x, td_tensor *weight, const tdi_windows *windows, int64_t groups);
