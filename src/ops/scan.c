#include "ops/scan.h"

#include "ops/pick.h"

td_tensor *tdi_scan(const char *name, tdi_op op, td_tensor *x, int axis, td_tensor *keys) {
    TDI_ACCEPT(name, x);
    bool is_bool = td_dtype_of(x) == TD_BOOL, is_any = op == TDI_OP_ADD || op == TDI_OP_MAXIMUM;
    if (is_bool) op = is_any ? TDI_OP_MAXIMUM : TDI_OP_MINIMUM;
    tdi_scan_settings settings = {(int32_t)op, axis};
    td_tensor *inputs[] = {td_astype(x, is_bool ? TD_U32 : tdi_compute_dtype(x)), keys};
    td_tensor *totals = tdi_operate(TDI_OPERATION_SCAN, name, inputs, keys ? 2 : 1, TDI_SETTINGS(settings));
    return is_bool ? td_astype(totals, TD_BOOL) : totals;
}

static td_tensor *cumulative(const char *name, tdi_op op, td_tensor *x, int axis, td_dtype dtype,
                             bool initial) {
    TDI_ACCEPT(name, x);
    td_context *context = x->context;
    int rank = td_rank(x);
    TDI_CHECK(context, tdi_check_axis(name, rank ? rank : 1, &axis, &error));
    if (dtype == TD_DTYPE_DEFAULT) {
        dtype = td_dtype_of(x);
        if (tdi_is_kind(dtype, TDI_KIND_BOOL | TDI_KIND_SIGNED)) dtype = TD_I64;
        if (tdi_is_kind(dtype, TDI_KIND_UNSIGNED)) dtype = TD_U64;
    }
    TDI_CHECK(context, tdi_check_dtype(name, dtype, &error));
    dtype = tdi_value_dtype(dtype);

    td_scope scope = td_scope_begin(context);
    x = tdi_convert(name, rank ? x : tdi_with_unit_axes(x, 1, 0), dtype);
    td_tensor *totals = td_astype(tdi_scan(name, op, x, axis, NULL), dtype);
    if (initial && !tdi_is_poison(totals)) {
        td_dims edge = td_shape(totals);
        edge.values[axis] = 1;
        totals = td_concat(TDI_TENSORS((op == TDI_OP_ADD ? td_zeros : td_ones)(context, dtype, edge), totals),
                           axis);
    }
    return td_scope_end(scope, totals);
}

td_tensor *td_cumulative_sum(td_tensor *x, int axis, td_dtype dtype, bool include_initial) {
    return cumulative("cumulative_sum", TDI_OP_ADD, x, axis, dtype, include_initial);
}

td_tensor *td_cumulative_prod(td_tensor *x, int axis, td_dtype dtype, bool include_initial) {
    return cumulative("cumulative_prod", TDI_OP_MULTIPLY, x, axis, dtype, include_initial);
}

td_tensor *td_cumulative_max(td_tensor *x, int axis) {
    return cumulative("cumulative_max", TDI_OP_MAXIMUM, x, axis, td_dtype_of(x), false);
}

td_tensor *td_cumulative_min(td_tensor *x, int axis) {
    return cumulative("cumulative_min", TDI_OP_MINIMUM, x, axis, td_dtype_of(x), false);
}
