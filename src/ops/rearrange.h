// The settings of padding and rolling.
#pragma once

#include "ops/pick.h"

/// The inputs are the tensor and, unless it is zero, the constant to pad with: of its dtype, and of rank 0.
typedef struct {
    int64_t mode; ///< A td_pad_mode.
    int64_t before[TD_MAX_RANK], after[TD_MAX_RANK];
} tdi_pad_settings;

/// For each element of the padded tensor, where it comes from; negative if it is the constant.
tdi_picks tdi_padding_picks(td_tensor *x, const tdi_pad_settings *settings);

/// The inputs are the tensor, and a shift for each axis in `axes`: an integer of rank 0, from 0 to its
/// length.
typedef struct {
    uint32_t axes;
} tdi_roll_settings;
