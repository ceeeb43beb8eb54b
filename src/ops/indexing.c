// Reading by index tensors.
#include "ops/indexing.h"

static td_status check_indices(const char *op, td_tensor *x, int axis, td_tensor *indices,
                               td_tensor **checked, td_error *error) {
    TDI_TRY(td_check(indices, error));
    if (!tdi_is_kind(td_dtype_of(indices), TDI_KIND_INTEGER))
        return tdi_fail(error, TD_ERROR_DTYPE, "%s: indices must be integers, but are %s", op,
                        td_dtype_name(td_dtype_of(indices)));
    int64_t length = td_dim(x, axis);
    if (length == 0 && td_size(indices) > 0)
        return tdi_fail(error, TD_ERROR_INDEX, "%s: no index is in range for axis %d of shape %s", op, axis,
                        tdi_show(td_shape(x)).text);
    *checked = tdi_checked_indices(op, indices, length);
    return td_check(*checked, error);
}

static td_status check_indexed_axes(const char *op, int rank, size_t count, td_dims *axes, uint32_t *mask,
                                    td_error *error) {
    if (count == 0 || axes->count < 0 || (size_t)axes->count != count)
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "%s: needs an axis for each of one or more index tensors, but has "
                        "%d for %zu",
                        op, axes->count, count);
    TDI_TRY(tdi_check_axes(op, rank, *axes, mask, error));
    for (int i = 0; i < axes->count; i++) axes->values[i] += axes->values[i] < 0 ? rank : 0;
    return TD_OK;
}

td_status tdi_picks_by_index(const char *op, td_tensor *x, td_tensor *const *indices, size_t count,
                             td_dims axes, tdi_picks *picks, td_error *error) {
    uint32_t indexed = 0;
    td_dims block;
    TDI_TRY(check_indexed_axes(op, td_rank(x), count, &axes, &indexed, error));
    if (tdi_broadcast_shapes(op, indices, count, &block, error) != TD_OK) {
        if (error) error->status = TD_ERROR_INDEX; // As in NumPy.
        return TD_ERROR_INDEX;
    }
    int rank = td_rank(x) - axes.count + block.count;
    if (rank > TD_MAX_RANK)
        return tdi_fail(error, TD_ERROR_LIMIT, "%s: the rank would be %d, but the limit is %d", op, rank,
                        TD_MAX_RANK);

    int first = __builtin_ctz(indexed);
    if (indexed >> first != (1u << count) - 1) first = 0;
    *picks = (tdi_picks){.shape.count = rank};
    for (int i = 0; i < block.count; i++) picks->shape.values[first + i] = block.values[i];
    for (int axis = 0, kept = 0; axis < td_rank(x); axis++) {
        if (indexed >> axis & 1) continue;
        picks->places[axis] = kept < first ? kept : kept + block.count;
        picks->shape.values[picks->places[axis]] = td_dim(x, axis);
        kept++;
    }
    TDI_TRY(tdi_check_shape(op, picks->shape, error));
    for (int i = 0; i < axes.count; i++) {
        td_tensor **index = &picks->indices[axes.values[i]];
        TDI_TRY(check_indices(op, x, (int)axes.values[i], td_broadcast_to(indices[i], block), index, error));
        *index = tdi_with_unit_axes(*index, first, rank - first - block.count);
    }
    return TD_OK;
}

td_status tdi_picks_along_axis(const char *op, td_tensor *x, td_tensor *indices, int axis, tdi_picks *picks,
                               td_error *error) {
    TDI_TRY(tdi_check_axis(op, td_rank(x), &axis, error));
    *picks = tdi_picks_of(x);
    bool same_rank = td_rank(indices) == td_rank(x), fits = same_rank;
    for (int i = 0; fits && i < td_rank(x); i++) {
        int64_t length = td_dim(indices, i);
        if (i == axis || td_dim(x, i) == 1) picks->shape.values[i] = length;
        fits = length == picks->shape.values[i] || length == 1;
    }
    if (!fits)
        return tdi_fail(error, same_rank ? TD_ERROR_INDEX : TD_ERROR_SHAPE,
                        "%s: indices of shape %s do not fit shape %s along axis %d", op,
                        tdi_show(td_shape(indices)).text, tdi_show(td_shape(x)).text, axis);
    TDI_TRY(tdi_check_shape(op, picks->shape, error));
    return check_indices(op, x, axis, td_broadcast_to(indices, picks->shape), &picks->indices[axis], error);
}

bool tdi_accept_indices(const char *op, td_tensor *x, td_tensor *const *indices, size_t count,
                        td_tensor **poison) {
    if (!tdi_accept(op, &x, 1, poison)) return false;
    for (size_t i = 0; i < count; i++) {
        if (!tdi_accept(op, TDI_TENSORS(x, indices ? indices[i] : NULL), poison)) return false;
    }
    return true;
}

td_tensor *tdi_masked_rows(const char *op, td_tensor *x, td_tensor *mask) {
    TDI_ACCEPT(op, x, mask);
    if (td_dtype_of(mask) != TD_BOOL)
        return tdi_refuse(x->context, TD_ERROR_DTYPE, "%s: the mask must be bool, but is %s", op,
                          td_dtype_name(td_dtype_of(mask)));
    bool fits = td_rank(mask) <= td_rank(x);
    for (int axis = 0; fits && axis < td_rank(mask); axis++) fits = td_dim(mask, axis) == td_dim(x, axis);
    if (!fits)
        return tdi_refuse(x->context, TD_ERROR_INDEX, "%s: a mask of shape %s does not match shape %s", op,
                          tdi_show(td_shape(mask)).text, tdi_show(td_shape(x)).text);
    if (td_rank(mask) == 0) return td_expand_dims(x, 0);
    td_dims shape = TD_DIMS(td_size(mask));
    for (int axis = td_rank(mask); axis < td_rank(x); axis++) shape.values[shape.count++] = td_dim(x, axis);
    return td_reshape(x, shape);
}

// An empty result becomes a view of something that reads every index.
td_tensor *tdi_with_index_checks(td_tensor *result, const tdi_picks *picks) {
    td_tensor *witness = NULL;
    if (tdi_is_poison(result) || td_size(result) > 0) return result;
    for (int axis = 0; axis < TD_MAX_RANK; axis++) {
        if (!picks->indices[axis] || td_size(picks->indices[axis]) == 0) continue;
        td_tensor *least = td_min(picks->indices[axis], TD_ALL_AXES, false);
        witness = witness ? td_minimum(witness, least) : least;
    }
    return witness ? td_broadcast_to(td_astype(witness, td_dtype_of(result)), td_shape(result)) : result;
}

static td_tensor *index_by(const char *op, td_tensor *x, td_tensor *const *indices, size_t count,
                           td_dims axes) {
    td_tensor *poison;
    if (!tdi_accept_indices(op, x, indices, count, &poison)) return poison;
    td_scope scope = td_scope_begin(x->context);
    tdi_picks picks;
    td_error error;
    bool ok = tdi_picks_by_index(op, x, indices, count, axes, &picks, &error) == TD_OK;
    return td_scope_end(scope, ok ? tdi_with_index_checks(tdi_pick(x, &picks), &picks)
                                  : tdi_poison_with(x->context, &error));
}

td_tensor *td_index(td_tensor *x, td_tensor *const *indices, size_t count, td_dims axes) {
    return index_by("index", x, indices, count, axes);
}

td_tensor *td_take(td_tensor *x, td_tensor *indices, int axis) {
    return index_by("take", x, &indices, 1, TD_DIMS(axis));
}

td_tensor *td_take_along_axis(td_tensor *x, td_tensor *indices, int axis) {
    TDI_ACCEPT("take_along_axis", x, indices);
    td_scope scope = td_scope_begin(x->context);
    tdi_picks picks;
    td_error error;
    bool ok = tdi_picks_along_axis("take_along_axis", x, indices, axis, &picks, &error) == TD_OK;
    return td_scope_end(scope, ok ? tdi_with_index_checks(tdi_pick(x, &picks), &picks)
                                  : tdi_poison_with(x->context, &error));
}
