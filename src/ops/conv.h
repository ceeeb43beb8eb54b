// Convolution over two axes, which is what the others come down to.
#pragma once

#include "ops/window.h"

/// The inputs are (batch, channels, height, width) and (outputs, channels / groups, tap rows, tap columns),
/// of one dtype. The result has the dtype that they compute in.
typedef struct {
    tdi_slide down, across;
    int64_t groups;
} tdi_conv_settings;

td_tensor *tdi_conv(const char *op, td_tensor *x, td_tensor *weight, const tdi_conv_settings *settings);

/// The windows of `x` with its padding, as (groups, channels / groups, tap rows, tap columns, batch, rows,
/// columns).
td_tensor *tdi_conv_patches(td_tensor *x, const tdi_conv_settings *settings);

/// The same result as a product of the weights and those.
tdi_lowering tdi_decompose_conv;
