// Writing by index tensors.
#include "ops/indexing.h"
#include "ops/scan.h"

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

static td_tensor *scatter(const char *op, td_tensor *x, const tdi_picks *picks, td_tensor *values,
                          td_scatter_mode mode) {
    td_context *context = x->context;
    if (mode < TD_SCATTER_SET || mode > TD_SCATTER_MINIMUM)
        return tdi_refuse(context, TD_ERROR_ARGUMENT, "%s: unknown mode %d", op, (int)mode);
    values = fitted_values(op, x, values, picks->shape);
    TDI_ACCEPT(op, values);
    td_tensor *result = tdi_scatter(op, x, picks, values, (int)mode);
    return td_size(values) ? result : tdi_with_index_checks(result, picks);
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

td_tensor *td_segment_sum(td_tensor *x, td_tensor *segments, int64_t count) {
    const char *op = "segment_sum";
    TDI_ACCEPT(op, x, segments);
    td_context *context = x->context;
    td_dims shape = TD_DIMS(count);
    bool fits = td_rank(segments) >= 1 && td_rank(segments) <= td_rank(x);
    for (int axis = 0; fits && axis < td_rank(x); axis++) {
        if (axis >= td_rank(segments))
            shape.values[shape.count++] = td_dim(x, axis);
        else
            fits = td_dim(segments, axis) == td_dim(x, axis);
    }
    if (!fits)
        return tdi_refuse(context, TD_ERROR_SHAPE,
                          "%s: segments of shape %s are not the leading axes of shape %s", op,
                          tdi_show(td_shape(segments)).text, tdi_show(td_shape(x)).text);
    td_scope scope = td_scope_begin(context);
    tdi_fault fault = {TD_ERROR_INDEX, op, "%s: the segment %" PRId64 " is not one of %" PRId64};
    td_tensor *ok = td_logical_and(td_logical_not(tdi_is_below(segments, 0)), tdi_is_below(segments, count));
    segments =
        tdi_require(td_where(ok, segments, tdi_int_like(x, 0)), ok, segments, tdi_int_like(x, count), fault);
    td_tensor *sums = td_scatter(td_zeros(context, tdi_compute_dtype(x), shape), &segments, 1, TD_DIMS(0), x,
                                 TD_SCATTER_ADD);
    return td_scope_end(scope, td_astype(sums, tdi_type_of(x).dtype));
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
            tdi_scan(op, TDI_OP_ADD, td_astype(chosen, td_size(mask) > INT32_MAX ? TD_I64 : TD_I32), 0, NULL);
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
