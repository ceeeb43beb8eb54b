// Sorting along an axis, top-k and searching.
#include "ops/sort.h"

#include "ops/pick.h"

tdi_type tdi_shape_of_sort(const tdi_call *call, size_t result) {
    const tdi_sort_settings *settings = call->settings;
    tdi_type type = tdi_type_of(call->inputs[0]);
    if (result == 1 || settings->wanted == TDI_SORT_POSITIONS) type.dtype = TD_I32;
    type.shape.values[1] = settings->kept;
    return type;
}

static tdi_sorted sort_rows(const char *op, td_tensor *x, tdi_sort_settings settings) {
    if (td_dim(x, 1) > INT32_MAX)
        x = tdi_refuse(x->context, TD_ERROR_LIMIT,
                       "sort: a line of %" PRId64 " elements exceeds the limit of 2^31 - 1", td_dim(x, 1));
    td_tensor *results[2];
    size_t count = settings.wanted == TDI_SORT_BOTH ? 2 : 1;
    tdi_operate_several(&(tdi_call){TDI_OPERATION_SORT, op, &x, 1, TDI_SETTINGS(settings), results, count});
    return (tdi_sorted){results[0], results[count - 1]};
}

tdi_sorted tdi_sort_rows(td_tensor *x, bool descending, tdi_sort_results wanted) {
    return sort_rows("sort", x, (tdi_sort_settings){td_dim(x, 1), descending, (int32_t)wanted});
}

// The first `k` of each sorted line, or all if it is NULL; positions are i64.
static tdi_sorted sort_axis(const char *op, td_tensor *x, int axis, bool descending, const int64_t *k,
                            tdi_sort_results wanted) {
    td_tensor *poison = NULL;
    td_error error;
    if (!tdi_accept(op, &x, 1, &poison)) return (tdi_sorted){poison, poison};
    int64_t length = td_dim(x, axis), kept = k ? *k : length;
    if (tdi_check_axis(op, td_rank(x), &axis, &error) != TD_OK)
        poison = tdi_poison_with(x->context, &error);
    else if (kept < 0 || kept > length)
        poison = tdi_refuse(x->context, TD_ERROR_ARGUMENT,
                            "%s: k is %" PRId64 ", but axis %d has length %" PRId64, op, kept, axis, length);
    if (poison) return (tdi_sorted){poison, poison};

    td_scope scope = td_scope_begin(x->context);
    td_tensor *lines = td_swapaxes(x, axis, -1);
    td_tensor *rows = td_reshape(lines, TD_DIMS(td_size(x) / tdi_max(length, 1), length));
    tdi_sorted sorted = sort_rows(op, rows, (tdi_sort_settings){kept, descending, (int32_t)wanted});
    td_dims shape = td_shape(lines);
    shape.values[td_rank(x) - 1] = kept;
    td_tensor *results[] = {wanted & TDI_SORT_KEYS ? sorted.keys : NULL,
                            wanted & TDI_SORT_POSITIONS ? sorted.positions : NULL};
    for (int i = 0; i < 2; i++) {
        if (!results[i]) continue;
        td_tensor *result = td_swapaxes(td_reshape(results[i], shape), axis, -1);
        results[i] = td_contiguous(i ? td_astype(result, TD_I64) : result);
    }
    tdi_scope_end_all(scope, results, 2);
    return (tdi_sorted){results[0], results[1]};
}

td_tensor *td_sort(td_tensor *x, int axis, bool descending) {
    return sort_axis("sort", x, axis, descending, NULL, TDI_SORT_KEYS).keys;
}

td_tensor *td_argsort(td_tensor *x, int axis, bool descending) {
    return sort_axis("argsort", x, axis, descending, NULL, TDI_SORT_POSITIONS).positions;
}

td_tensor *td_top_k(td_tensor *x, int64_t k, int axis, bool largest, td_tensor **indices) {
    tdi_sorted top = sort_axis("top_k", x, axis, largest, &k, indices ? TDI_SORT_BOTH : TDI_SORT_KEYS);
    if (indices) *indices = top.positions;
    return top.keys;
}

tdi_type tdi_shape_of_search(const tdi_call *call, size_t result) {
    (void)result;
    return (tdi_type){TD_I32, td_shape(call->inputs[1])};
}

td_tensor *tdi_search(td_tensor *sorted, td_tensor *values, tdi_search_side side) {
    TDI_ACCEPT("searchsorted", sorted, values);
    td_context *context = sorted->context;
    int64_t length = td_size(sorted);
    if (length > INT32_MAX)
        return tdi_refuse(context, TD_ERROR_LIMIT,
                          "searchsorted: %" PRId64 " elements exceed the limit of 2^31 - 1", length);
    if (length == 0 || td_size(values) == 0) return td_zeros(context, TD_I32, td_shape(values));
    return tdi_operate(TDI_OPERATION_SEARCH, "searchsorted", TDI_TENSORS(sorted, values), TDI_SETTINGS(side));
}

td_tensor *td_searchsorted(td_tensor *sorted, td_tensor *values, bool right) {
    TDI_ACCEPT("searchsorted", sorted, values);
    if (td_rank(sorted) != 1)
        return tdi_refuse(sorted->context, TD_ERROR_SHAPE, "searchsorted: needs a vector, but has shape %s",
                          tdi_show(td_shape(sorted)).text);
    // NumPy makes a number an array here, so it is not weak.
    td_dtype dtype =
        td_promote_types(tdi_value_dtype(td_dtype_of(sorted)), tdi_value_dtype(td_dtype_of(values)));
    td_scope scope = td_scope_begin(sorted->context);
    td_tensor *places =
        tdi_search(td_astype(sorted, dtype), td_astype(values, dtype), (tdi_search_side){.right = right});
    return td_scope_end(scope, td_astype(places, TD_I64));
}
