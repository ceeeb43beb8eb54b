// Ops that know how a tensor lies in its storage.
#include "ops/ops.h"

static int64_t storage_size(const td_tensor *x) {
    const tdi_dtype_row *row = &tdi_dtypes[x->edge.dtype];
    return tdi_node_bytes(tdi_node_of(x)) / row->size * row->block;
}

td_tensor *td_as_strided(td_tensor *x, td_dims shape, td_dims strides, int64_t offset) {
    TDI_ACCEPT("as_strided", x);
    TDI_CHECK(x->context, tdi_check_shape("as_strided", shape, &error));
    if (strides.count != shape.count)
        return tdi_refuse(x->context, TD_ERROR_ARGUMENT,
                          "as_strided: the strides %s do not match the shape %s", tdi_show(strides).text,
                          tdi_show(shape).text);
    tdi_view view;
    tdi_view_row_major(&view, shape.count, shape.values);
    if (!tdi_view_size(&view)) return tdi_view_of(x, x->edge.dtype, &view);
    int64_t size = storage_size(x), least, greatest;
    view.offset = offset;
    // The stride of an axis of length 1 means nothing, and a huge one would overflow later.
    for (int axis = 0; axis < view.rank; axis++)
        if (view.shape[axis] > 1 || (strides.values[axis] >= -size && strides.values[axis] <= size))
            view.strides[axis] = strides.values[axis];
    if (tdi_view_reach(&view, &least, &greatest) && least >= 0 && greatest < size)
        return tdi_view_of(x, x->edge.dtype, &view);
    return tdi_refuse(x->context, TD_ERROR_INDEX,
                      "as_strided: the shape %s with strides %s at offset %" PRId64
                      " reaches outside a storage of %" PRId64 " elements",
                      tdi_show(shape).text, tdi_show(strides).text, offset, size);
}

td_tensor *td_storage(td_tensor *x) {
    TDI_ACCEPT("storage", x);
    return td_as_strided(x, TD_DIMS(storage_size(x)), TD_DIMS(1), 0);
}

// Counts the same bytes in another dtype, if they are whole blocks of both.
static bool recount(int64_t *count, td_dtype from, td_dtype to) {
    const tdi_dtype_row *old = &tdi_dtypes[from], *new = &tdi_dtypes[to];
    int64_t bytes = *count / old->block * old->size;
    bool is_whole = *count % old->block == 0 && bytes % new->size == 0;
    *count = bytes / new->size *new->block;
    return is_whole;
}

static td_tensor *view_as(td_tensor *x, td_dtype dtype, int64_t length) {
    tdi_view view = x->edge.view;
    int last = view.rank - 1;
    bool fits =
        (view.strides[last] == 1 || view.shape[last] == 1) && recount(&view.offset, x->edge.dtype, dtype);
    for (int axis = 0; axis < last; axis++)
        fits &= recount(&view.strides[axis], x->edge.dtype, dtype) || view.shape[axis] == 1;
    view.shape[last] = length;
    view.strides[last] = 1;
    if (!tdi_view_size(&view)) return tdi_empty(x->context, dtype, tdi_view_shape(&view));
    return fits ? tdi_view_of(x, dtype, &view) : NULL;
}

td_tensor *td_bitcast(td_tensor *x, td_dtype dtype) {
    TDI_ACCEPT("bitcast", x);
    td_context *context = x->context;
    TDI_CHECK(context, tdi_check_dtype("bitcast", dtype, &error));
    td_dtype from = x->edge.dtype;
    const tdi_node *node = tdi_node_of(x);
    if (from == dtype) return tdi_view_of(x, dtype, &x->edge.view);
    if (tdi_dtypes[from].size == tdi_dtypes[dtype].size && !tdi_is_quantized(from) &&
        !tdi_is_quantized(dtype)) {
        // A view as another dtype would keep pending work from fusing.
        bool fuses = !x->variable && node->kind != TDI_NODE_STORED && node->dtype == from &&
                     from != TD_BOOL && dtype != TD_BOOL;
        return fuses ? tdi_elementwise(TDI_OP_BITCAST, dtype, &x, 1) : tdi_view_of(x, dtype, &x->edge.view);
    }
    td_dims shape = td_shape(x);
    if (!shape.count || !recount(&shape.values[shape.count - 1], from, dtype))
        return tdi_refuse(context, TD_ERROR_SHAPE, "bitcast: the last axis of %s %s is not whole %s of %s",
                          td_dtype_name(from), tdi_show(td_shape(x)).text,
                          tdi_is_quantized(from) || tdi_is_quantized(dtype) ? "blocks" : "elements",
                          td_dtype_name(dtype));
    TDI_CHECK(context, tdi_check_shape("bitcast", shape, &error));
    td_tensor *result = view_as(x, dtype, shape.values[shape.count - 1]);
    if (result) return result;
    if (tdi_is_quantized(from))
        return tdi_refuse(context, TD_ERROR_SHAPE,
                          "bitcast: the view with strides %s at offset %" PRId64 " cuts through %s blocks",
                          tdi_show(td_strides(x)).text, td_offset(x), td_dtype_name(from));
    td_scope scope = td_scope_begin(context);
    td_tensor *copy = tdi_elementwise(TDI_OP_CAST, from, &x, 1);
    return td_scope_end(scope,
                        tdi_is_poison(copy) ? copy : view_as(copy, dtype, shape.values[shape.count - 1]));
}

td_tensor *td_contiguous(td_tensor *x) {
    TDI_ACCEPT("contiguous", x);
    bool fills = tdi_view_is_contiguous(&x->edge.view) && td_offset(x) == 0 && td_size(x) == storage_size(x);
    return fills ? tdi_again(x) : tdi_elementwise(TDI_OP_CAST, tdi_value_dtype(x->edge.dtype), &x, 1);
}

td_tensor *td_copy(td_tensor *x) {
    TDI_ACCEPT("copy", x);
    td_tensor *copy = tdi_elementwise(TDI_OP_CAST, tdi_value_dtype(x->edge.dtype), &x, 1);
    if (!tdi_is_poison(copy)) copy->edge.node->usage = tdi_node_of(x)->usage;
    return copy;
}
