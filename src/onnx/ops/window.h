// Windows that slide over the axes after a batch and channels, as convolution and pooling set them.
#pragma once

#include "onnx/ops/ops.h"

enum { TDO_MOST_SPATIAL = 8 };

/// Each list has a value for each spatial axis.
typedef struct {
    int rank;
    td_dims lengths, kernel, stride, dilation, before, after;
    td_dims extent; ///< Of the dilated kernel.
    td_dims count;  ///< Of windows.
} tdo_windows;

/// Reads kernel_shape, unless `kernel` has axes, and strides, dilations and pads. False after a failure.
bool tdo_read_windows(tdo_call *call, td_dims lengths, td_dims kernel, tdo_windows *windows);

/// The same, and then applies auto_pad and ceil_mode, and counts the windows.
bool tdo_fit_windows(tdo_call *call, td_dims lengths, td_dims kernel, tdo_windows *windows);

/// The lengths of the axes after the first two.
td_dims tdo_spatial(const td_tensor *x);

bool tdo_is_symmetric(const tdo_windows *windows);

/// Where each tap lies along spatial `axis`, shaped to broadcast to (window..., tap...). Padding is outside.
td_tensor *tdo_tap_places(const tdo_call *call, const tdo_windows *windows, int axis);

/// Each tap's row-major position in its channel, or 0 where `*is_inside` is false.
td_tensor *tdo_tap_offsets(const tdo_call *call, const tdo_windows *windows, td_tensor **is_inside);
