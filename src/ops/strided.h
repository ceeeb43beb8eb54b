// Checks of a layout that the caller describes, in host memory or in a buffer.
#pragma once

#include "graph/view.h"

/// Without strides the view is row-major.
td_status tdi_strided_view(const char *op, td_dims shape, td_dims strides, int64_t offset, tdi_view *view,
                           td_error *error);

/// TD_ERROR_INDEX unless every element lies within `bytes`.
td_status tdi_check_reach(const char *op, td_dtype dtype, const tdi_view *view, uint64_t bytes,
                          td_error *error);
