// Promotion, weak scalars and casts.
#include "ops/ops.h"

static int kind_order(td_dtype dtype) {
    return tdi_is_kind(dtype, TDI_KIND_INTEGER) ? TDI_KIND_SIGNED : (int)tdi_dtypes[dtype].kind;
}

td_dtype tdi_result_dtype(td_tensor *const *tensors, size_t count) {
    td_dtype strong = TD_DTYPE_DEFAULT, weak = TD_DTYPE_DEFAULT;
    for (size_t i = 0; i < count; i++) {
        td_dtype dtype = tdi_value_dtype(td_dtype_of(tensors[i]));
        if (!dtype) return TD_DTYPE_DEFAULT;
        if (!tensors[i]->weak)
            strong = strong ? td_promote_types(strong, dtype) : dtype;
        else if (kind_order(dtype) > kind_order(weak) || (dtype == TD_U64 && weak == TD_I64))
            weak = dtype;
    }
    if (!strong || kind_order(weak) <= kind_order(strong)) return strong ? strong : weak;
    if (tdi_is_kind(strong, TDI_KIND_FLOAT)) return td_promote_types(strong, TD_C64);
    return weak;
}

int tdi_weak_excess(const td_tensor *x, td_dtype dtype) {
    if (!x->weak || !tdi_is_kind(x->edge.dtype, TDI_KIND_INTEGER) || !tdi_is_kind(dtype, TDI_KIND_INTEGER))
        return 0;
    int64_t value = x->edge.node->value.integer;
    bool is_signed = tdi_is_kind(dtype, TDI_KIND_SIGNED);
    uint64_t greatest = UINT64_MAX >> (64 - 8 * tdi_dtypes[dtype].size + is_signed);
    if (x->edge.dtype == TD_I64 && value < 0) return is_signed && ~(uint64_t)value <= greatest ? 0 : -1;
    return (uint64_t)value > greatest;
}

td_tensor *tdi_convert(const char *op, td_tensor *x, td_dtype dtype) {
    TDI_ACCEPT(op, x);
    td_dtype from = x->edge.dtype;
    const tdi_node *node = tdi_node_of(x);
    if (from == dtype && !x->weak) return td_snapshot(x);
    if (tdi_weak_excess(x, dtype)) {
        bool is_negative = from == TD_I64 && node->value.integer < 0;
        uint64_t bits = (uint64_t)node->value.integer;
        return tdi_refuse(x->context, TD_ERROR_OVERFLOW,
                          "%s: the integer %s%" PRIu64 " is out of bounds for %s", op, is_negative ? "-" : "",
                          is_negative ? -bits : bits, td_dtype_name(dtype));
    }
    if (tdi_known_value(x))
        return tdi_filled(x->context, dtype, td_shape(x), tdi_scalar_cast(from, dtype, node->value));
    return tdi_elementwise(TDI_OP_CAST, dtype, &x, 1);
}

td_tensor *td_astype(td_tensor *x, td_dtype dtype) {
    TDI_ACCEPT("astype", x);
    if (dtype == TD_DTYPE_DEFAULT) dtype = tdi_value_dtype(x->edge.dtype);
    TDI_CHECK(x->context, tdi_check_dtype("astype", dtype, &error));
    return tdi_is_quantized(dtype) && dtype != x->edge.dtype ? td_quantize(x, dtype)
                                                             : tdi_convert("astype", x, dtype);
}

td_tensor *td_snapshot(td_tensor *x) {
    TDI_ACCEPT("snapshot", x);
    if (!x->variable) return tdi_again(x);
    tdi_edge edge = tdi_edge_of(x);
    return tdi_tensor_of_edge(x->context, &edge);
}
