// Writing by index tensors. A stable sort by destination brings repeated indices together, a scan combines
// each run, and its last element is the only one to write: no atomics, so every dtype works and results
// repeat.
#include "ops/indexing.h"
#include "ops/order.h"
#include "ops/scan.h"

static const tdi_op combining_ops[] = {
    [TD_SCATTER_ADD] = TDI_OP_ADD,
    [TD_SCATTER_MULTIPLY] = TDI_OP_MULTIPLY,
    [TD_SCATTER_MAXIMUM] = TDI_OP_MAXIMUM,
    [TD_SCATTER_MINIMUM] = TDI_OP_MINIMUM,
};

// `values` in the dtype of `x`, broadcast to `shape`. As in NumPy, it may have further leading axes of
// length 1.
static td_tensor *fitted_values(const char *op, td_tensor *x, td_tensor *values, td_dims shape) {
    td_tensor *fitted = tdi_convert(op, values, tdi_value_dtype(td_dtype_of(x)));
    while (td_rank(fitted) > shape.count && td_dim(fitted, 0) == 1) fitted = td_select(fitted, 0, 0);
    if (tdi_is_poison(fitted)) return fitted;
    tdi_view view = fitted->edge.view;
    if (!tdi_view_broadcast(&view, shape.count, shape.values))
        return tdi_refuse(x->context, TD_ERROR_SHAPE, "%s: values of shape %s do not broadcast to %s", op,
                          tdi_show(td_shape(values)).text, tdi_show(shape).text);
    return tdi_view_of(fitted, fitted->edge.dtype, &view);
}

// The picks as a list of destinations, each with a block of the kept axes.
typedef struct {
    tdi_view region; ///< (destination, kept...) in a row-major copy; the first stride is 0.
    td_dims order;   ///< The picks' axes: those of the indices, then the kept ones.
    td_tensor *keys; ///< Each destination's offset from the region, or -1.
    int64_t span;
} scatter_layout;

static scatter_layout lay_out(td_tensor *x, const tdi_picks *picks) {
    tdi_view whole;
    tdi_view_row_major(&whole, td_rank(x), x->edge.view.shape);
    scatter_layout layout = {.region = {.rank = 1, .shape = {1}}, .span = 1};
    td_dims destinations = picks->shape;
    td_tensor *least = tdi_constant_int(x->context, TD_I32, 0);
    layout.keys = least;
    uint32_t kept = 0;
    for (int axis = 0; axis < whole.rank; axis++) {
        td_tensor *index = picks->indices[axis];
        if (index) {
            layout.keys = td_add(layout.keys, tdi_times(index, whole.strides[axis]));
            least = td_minimum(least, index);
            layout.span += (whole.shape[axis] - 1) * whole.strides[axis];
            continue;
        }
        kept |= 1u << picks->places[axis];
        destinations.values[picks->places[axis]] = 1;
        layout.region.shape[layout.region.rank] = whole.shape[axis];
        layout.region.strides[layout.region.rank++] = whole.strides[axis];
    }
    for (uint32_t pass = 0; pass < 2; pass++) {
        for (int axis = 0; axis < destinations.count; axis++) {
            if ((kept >> axis & 1) == pass) layout.order.values[layout.order.count++] = axis;
        }
    }
    td_tensor *keys = td_where(tdi_is_below(least, 0), least, layout.keys);
    layout.keys = td_reshape(td_broadcast_to(keys, destinations), TD_DIMS(1, -1));
    layout.region.shape[0] = td_size(layout.keys);
    return layout;
}

static td_tensor *scatter(const char *op, td_tensor *x, const tdi_picks *picks, td_tensor *values,
                          td_scatter_mode mode) {
    td_context *context = x->context;
    if (mode < TD_SCATTER_SET || mode > TD_SCATTER_MINIMUM)
        return tdi_refuse(context, TD_ERROR_ARGUMENT, "%s: unknown mode %d", op, (int)mode);
    if (td_size(x) > INT32_MAX)
        return tdi_refuse(context, TD_ERROR_LIMIT, "%s: %" PRId64 " elements exceed the limit of 2^31 - 1",
                          op, td_size(x));
    values = fitted_values(op, x, values, picks->shape);
    TDI_ACCEPT(op, values);
    td_dtype dtype = td_dtype_of(values);
    td_tensor *result = td_copy(td_astype(x, dtype));
    if (td_size(values) == 0) return tdi_with_index_checks(result, picks);

    scatter_layout layout = lay_out(x, picks);
    TDI_ACCEPT(op, layout.keys);
    td_dims listed = tdi_view_shape(&layout.region);

    tdi_sorted sorted = tdi_sort_rows(layout.keys, false, TDI_SORT_BOTH);
    td_tensor *keys = td_select(sorted.keys, 0, 0), *sources = td_select(sorted.positions, 0, 0);
    values = tdi_pick_along(td_reshape(td_permute(values, layout.order), listed), sources, 0);
    if (mode != TD_SCATTER_SET) {
        td_tensor *totals = tdi_scan(combining_ops[mode], values, 0, keys);
        td_tensor *present = td_reshape(td_permute(tdi_pick(x, picks), layout.order), listed);
        present = td_astype(tdi_pick_along(present, sources, 0),
                            tdi_is_poison(totals) ? dtype : td_dtype_of(totals));
        values = td_astype(
            tdi_elementwise(combining_ops[mode], td_dtype_of(totals), TDI_TENSORS(present, totals)), dtype);
    }
    td_tensor *next = td_pad(td_slice(keys, 0, 1, TD_OPEN, 1), TD_DIMS(0), TD_DIMS(1), TD_PAD_CONSTANT,
                             td_scalar_int(context, -1));
    td_tensor *offsets = tdi_index_if(td_not_equal(keys, next), keys);
    return tdi_put(result, layout.region, values, tdi_with_unit_axes(offsets, 0, listed.count - 1),
                   layout.span);
}

td_tensor *td_scatter(td_tensor *x, td_tensor *const *indices, size_t count, td_dims axes, td_tensor *values,
                      td_scatter_mode mode) {
    td_tensor *poison;
    if (!tdi_accept_indices("scatter", x, indices, count, &poison)) return poison;
    TDI_ACCEPT("scatter", x, values);
    td_scope scope = td_scope_begin(x->context);
    tdi_picks picks;
    td_error error;
    bool ok = tdi_picks_by_index("scatter", x, indices, count, axes, &picks, &error) == TD_OK;
    return td_scope_end(scope, ok ? scatter("scatter", x, &picks, values, mode)
                                  : tdi_poison_with(x->context, &error));
}

td_tensor *td_scatter_along_axis(td_tensor *x, td_tensor *indices, int axis, td_tensor *values,
                                 td_scatter_mode mode) {
    const char *op = "scatter_along_axis";
    TDI_ACCEPT(op, x, indices, values);
    td_scope scope = td_scope_begin(x->context);
    tdi_picks picks;
    td_error error;
    if (tdi_picks_along_axis(op, x, indices, axis, &picks, &error) != TD_OK)
        return td_scope_end(scope, tdi_poison_with(x->context, &error));
    // The destinations differ along every axis, so none can be kept.
    for (int other = 0; other < td_rank(x); other++) {
        if (!picks.indices[other])
            picks.indices[other] = tdi_coordinates(x->context, td_rank(x), other, td_dim(x, other), 0);
    }
    return td_scope_end(scope, scatter(op, x, &picks, values, mode));
}

static td_tensor *scatter_mask(td_tensor *x, td_tensor *mask, td_tensor *values) {
    const char *op = "scatter_mask";
    td_tensor *rows = tdi_masked_rows(op, x, mask);
    TDI_ACCEPT(op, rows);
    td_dims shape = td_shape(rows);
    int64_t given = shape.values[0] = td_rank(values) < shape.count ? 1 : td_dim(values, -shape.count);
    values = fitted_values(op, x, values, shape);
    td_tensor *chosen = td_reshape(mask, TD_DIMS(td_size(mask)));
    if (given != 1 && td_size(rows) > 0) {
        td_tensor *totals =
            tdi_scan(TDI_OP_ADD, td_astype(chosen, td_size(mask) > INT32_MAX ? TD_I64 : TD_I32), 0, NULL);
        td_tensor *count = td_astype(td_select(totals, 0, -1), TD_I64), *bound = tdi_int_like(count, given);
        td_tensor *ok = td_equal(count, bound);
        values = tdi_pick_along(values, tdi_index_if(ok, tdi_plus(totals, -1)), 0);
        tdi_fault fault = {TD_ERROR_SHAPE, op,
                           "%s: the mask picks %" PRId64 " rows, but %" PRId64 " are given"};
        chosen = tdi_require(chosen, ok, count, bound, fault);
    } else if (given != 1 && !tdi_is_poison(values)) {
        if (given > td_size(mask))
            return tdi_refuse(x->context, TD_ERROR_SHAPE,
                              "%s: a mask of shape %s cannot pick %" PRId64 " rows", op,
                              tdi_show(td_shape(mask)).text, given);
        values = rows;
    }
    return td_reshape(td_where(tdi_with_unit_axes(chosen, 0, shape.count - 1), values, rows), td_shape(x));
}

td_tensor *td_scatter_mask(td_tensor *x, td_tensor *mask, td_tensor *values) {
    TDI_ACCEPT("scatter_mask", x, mask, values);
    td_scope scope = td_scope_begin(x->context);
    return td_scope_end(scope, scatter_mask(x, mask, values));
}
