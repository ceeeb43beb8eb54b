#include "ops/science/numeric.h"

td_dtype tdi_working_dtype(td_dtype dtype) {
    return tdi_is_kind(dtype, TDI_KIND_FLOAT | TDI_KIND_COMPLEX) ? td_promote_types(dtype, TD_F32) : TD_F64;
}

td_tensor *tdi_scaled(td_tensor *x, td_tensor *factor) {
    if (!tdi_is_complex(x)) return td_multiply(x, factor);
    return td_complex(td_multiply(td_real(x), factor), td_multiply(td_imag(x), factor));
}

td_tensor *tdi_sum_in_dtype(td_tensor *x, uint32_t mask) {
    TDI_ACCEPT("sum", x);
    td_dtype dtype = tdi_value_dtype(td_dtype_of(x));
    return td_astype(tdi_reduce(TDI_OP_ADD, td_astype(x, tdi_dtypes[dtype].compute), mask, false), dtype);
}

td_tensor *tdi_deliver(td_scope scope, td_tensor **results, td_tensor **const *outputs, size_t count) {
    for (size_t failed = 0; failed < count; failed++) {
        if (!tdi_is_poison(results[failed])) continue;
        for (size_t i = 0; i < count; i++) results[i] = results[failed];
        break;
    }
    for (size_t i = 1; i < count; i++)
        if (!outputs[i - 1]) results[i] = NULL;
    tdi_scope_end_all(scope, results, count);
    for (size_t i = 1; i < count; i++)
        if (outputs[i - 1]) *outputs[i - 1] = results[i];
    return results[0];
}

td_status tdi_align_vectors(const char *op, td_tensor *pair[2], int axis, td_error *error) {
    for (int side = 0; side < 2; side++)
        TDI_TRY(tdi_check_axis(op, td_rank(pair[side]), &(int){axis}, error));
    if (td_dim(pair[0], axis) != td_dim(pair[1], axis))
        return tdi_fail(error, TD_ERROR_SHAPE, "%s: shapes %s and %s differ along axis %d", op,
                        tdi_show(td_shape(pair[0])).text, tdi_show(td_shape(pair[1])).text, axis);
    for (int side = 0; side < 2; side++) {
        pair[side] = td_moveaxis(pair[side], TD_DIMS(axis), TD_DIMS(-1));
        TDI_TRY(td_check(pair[side], error));
    }
    return tdi_broadcast_shapes(op, pair, 2, &(td_dims){0}, error);
}

td_tensor *tdi_hand_over(td_tensor *carried) {
    td_tensor *result = carried ? tdi_again(carried) : NULL;
    td_release(carried);
    return result;
}
