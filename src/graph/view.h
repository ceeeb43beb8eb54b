// Strided views.
#pragma once

#include "treadle/base.h"

/// Element (i, j, ...) lies at offset + i * strides[0] + j * strides[1] + ..., counted in elements.
typedef struct {
    int32_t rank;
    int64_t offset;
    int64_t shape[TD_MAX_RANK], strides[TD_MAX_RANK];
} tdi_view;

void tdi_view_row_major(tdi_view *view, int rank, const int64_t *shape);
int64_t tdi_view_size(const tdi_view *view);
td_dims tdi_view_shape(const tdi_view *view);

/// Whether the elements follow one another in row-major order, from any offset.
bool tdi_view_is_contiguous(const tdi_view *view);

/// The least and the greatest position of a view that is not empty; false if they overflow.
bool tdi_view_reach(const tdi_view *view, int64_t *least, int64_t *greatest);

/// False only if no two elements share a position.
bool tdi_view_may_overlap(const tdi_view *view);

/// Both return false, and leave `view` alone, if its strides cannot express the shape.
bool tdi_view_broadcast(tdi_view *view, int rank, const int64_t *shape);
bool tdi_view_reshape(tdi_view *view, int rank, const int64_t *shape);
