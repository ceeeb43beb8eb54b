// Windows that slide over the last axes of a tensor, as convolution and pooling see them.
#pragma once

#include "ops/pick.h"

enum { TDI_MAX_SPATIAL = 2 };

typedef struct {
    int64_t length; ///< Of the input.
    int64_t kernel, stride, dilation;
    int64_t before, after; ///< Padding.
    int64_t count;         ///< Of windows.
} tdi_slide;

typedef struct {
    int64_t rank; ///< How many axes they slide over.
    tdi_slide axes[TDI_MAX_SPATIAL];
} tdi_windows;

/// As a descriptor gives them.
typedef struct {
    td_dims kernel, stride, padding, dilation;
    bool same, ceil_mode;
} tdi_window_lists;

/// Checks the lists, and that `x` is ([batch,] channels, `rank` more axes) with room for a window.
td_status tdi_windows_of(const char *op, td_tensor *x, int rank, const tdi_window_lists *lists,
                         tdi_windows *windows, td_error *error);

/// A view of shape (leading..., window..., tap...), for an `x` that has its padding already.
td_tensor *tdi_window_view(td_tensor *x, const tdi_windows *windows);

/// The settings of TDI_OPERATION_POOL, which works on the last axes of its input. The padding counts as zeros
/// in a sum, and not at all in a maximum. A maximum may have a second result: where in its channel each came
/// from, as i64.
typedef struct {
    tdi_windows windows;
    int64_t op; ///< A tdi_op: add or maximum.
} tdi_pool_settings;
