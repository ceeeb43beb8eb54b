// Gathering along axes by computed indices, which the ops that move elements about are built on.
#pragma once

#include "ops/operation.h"

/// Where each element of a result comes from. Each axis of the source is either indexed or kept.
typedef struct {
    td_dims shape; ///< Of the result.
    /// By axis of the source: i32 or i64 indices below its length that broadcast to `shape`, or NULL.
    td_tensor *indices[TD_MAX_RANK];
    int places[TD_MAX_RANK]; ///< The axis of the result that a kept axis becomes.
} tdi_picks;

/// Picks that keep every axis of `x` where it is.
tdi_picks tdi_picks_of(const td_tensor *x);

/// Of TDI_OPERATION_PICK and TDI_OPERATION_SCATTER. Their inputs are the source, the indices of the indexed
/// axes in order, and for a scatter its values, which have the picks' shape.
typedef struct {
    uint32_t indexed; ///< A bit for each axis of the source.
    int32_t rank;
    int8_t places[TD_MAX_RANK];
    int32_t mode; ///< Of a scatter: a td_scatter_mode, or TDI_SCATTER_DISTINCT.
    int64_t shape[TD_MAX_RANK];
} tdi_pick_settings;

/// As TD_SCATTER_SET, where no two picks name one element.
enum { TDI_SCATTER_DISTINCT = -1 };

/// The picks that a call of either op was made with.
tdi_picks tdi_picks_in(const tdi_call *call);

/// `x`, in which the elements picked are combined with `values`; a negative index is left out. The values
/// have the dtype of `x` and the picks' shape, and `x` has fewer than 2^31 elements.
td_tensor *tdi_scatter(const char *op, td_tensor *x, const tdi_picks *picks, td_tensor *values, int mode);

/// The elements picked, or zero where an index is negative. Takes any strides and sizes, and fuses into its
/// readers.
td_tensor *tdi_pick(td_tensor *x, const tdi_picks *picks);

/// tdi_pick along one axis, which the shape of `indices` replaces. The result's rank must be in range.
td_tensor *tdi_pick_along(td_tensor *x, td_tensor *indices, int axis);

/// From each row of a matrix, the elements at that row of `columns`.
td_tensor *tdi_pick_in_rows(td_tensor *x, td_tensor *columns);

/// 0 to `length` - 1 along `axis`, in a tensor of `rank` whose other lengths are 1. It is i32 if numbers up
/// to twice `reach` fit, and else i64.
td_tensor *tdi_coordinates(td_context *context, int rank, int axis, int64_t length, int64_t reach);

/// A view of `x` with `before` and `after` more axes of length 1. The rank must stay in range.
td_tensor *tdi_with_unit_axes(td_tensor *x, int before, int after);

/// td_scope_end for several results, of which any may be NULL.
void tdi_scope_end_all(td_scope scope, td_tensor **keep, size_t count);

/// Checks a list that a caller gave: its count, and that no value is below `least`.
td_status tdi_check_list(const char *op, const char *name, td_dims list, int64_t least, td_error *error);

/// Elementwise arithmetic with a number, in the dtype of `x`.
static inline td_tensor *tdi_int_like(td_tensor *x, int64_t value) {
    return td_scalar_int(td_context_of(x), value);
}
static inline td_tensor *tdi_plus(td_tensor *x, int64_t term) {
    return term == 0 ? x : td_add(x, tdi_int_like(x, term));
}
static inline td_tensor *tdi_times(td_tensor *x, int64_t factor) {
    return factor == 1 ? x : td_multiply(x, tdi_int_like(x, factor));
}
static inline td_tensor *tdi_is_below(td_tensor *x, int64_t bound) {
    return td_less(x, tdi_int_like(x, bound));
}

/// `indices` where `ok`, and else -1.
static inline td_tensor *tdi_index_if(td_tensor *ok, td_tensor *indices) {
    return td_where(ok, indices, tdi_int_like(indices, -1));
}
