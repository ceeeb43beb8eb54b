// Products of matrices, with NumPy's broadcasting.
#include "ops/contract.h"

static td_dims contracted_shape(const td_tensor *a, const td_tensor *b, tdi_contraction axes) {
    td_dims shape = td_shape(a);
    shape.count = axes.batch + axes.row;
    for (int axis = axes.batch + axes.depth; axis < td_rank(b); axis++)
        shape.values[shape.count++] = td_dim(b, axis);
    return shape;
}

tdi_type tdi_shape_of_contract(const tdi_call *call, size_t result) {
    (void)result;
    const td_tensor *a = call->inputs[0], *b = call->inputs[1];
    return (tdi_type){tdi_compute_dtype(a), contracted_shape(a, b, *(const tdi_contraction *)call->settings)};
}

static td_tensor *contract_unrounded(td_tensor *a, td_tensor *b, tdi_contraction axes) {
    TDI_ACCEPT("matmul", a, b);
    int rank = axes.batch + axes.row + axes.column;
    if (rank > TD_MAX_RANK)
        return tdi_refuse(a->context, TD_ERROR_LIMIT,
                          "matmul: the result would have %d axes; the limit is %d", rank, TD_MAX_RANK);
    if (td_size(a) == 0 || td_size(b) == 0)
        return td_zeros(a->context, tdi_compute_dtype(a), contracted_shape(a, b, axes));
    return tdi_operate(TDI_OPERATION_CONTRACT, "matmul", TDI_TENSORS(a, b), TDI_SETTINGS(axes));
}

td_tensor *tdi_contract(td_tensor *a, td_tensor *b, tdi_contraction axes) {
    TDI_ACCEPT("matmul", a, b);
    td_scope scope = td_scope_begin(a->context);
    return td_scope_end(scope, td_astype(contract_unrounded(a, b, axes), tdi_value_dtype(td_dtype_of(a))));
}

// The length of the batch axis that is `from_end` before the matrix axes; 1 if `x` has none such.
static int64_t batch_length(const td_tensor *x, int from_end) {
    return from_end < td_rank(x) - 2 ? td_dim(x, td_rank(x) - 3 - from_end) : 1;
}

static td_tensor *with_batch(td_tensor *x, td_dims batch) {
    batch.values[batch.count++] = td_dim(x, -2);
    batch.values[batch.count++] = td_dim(x, -1);
    return td_broadcast_to(x, batch);
}

// Broadcasts the batch axes of two operands of rank 2 or more, which `shown_a` and `shown_b` stand for.
static td_tensor *multiply_batches(td_tensor *a, td_tensor *b, td_dims shown_a, td_dims shown_b) {
    TDI_ACCEPT("matmul", a, b);
    if (td_dim(a, -1) != td_dim(b, -2))
        return tdi_refuse(a->context, TD_ERROR_SHAPE, "matmul: inner sizes differ: %s @ %s",
                          tdi_show(shown_a).text, tdi_show(shown_b).text);
    td_dims batch = {.count = (int32_t)tdi_max(td_rank(a), td_rank(b)) - 2};
    int folded = 0;
    for (int from_end = 0; from_end < batch.count; from_end++) {
        int64_t of_a = batch_length(a, from_end), of_b = batch_length(b, from_end);
        if (of_a != of_b && of_a != 1 && of_b != 1)
            return tdi_refuse(a->context, TD_ERROR_SHAPE, "matmul: the batch axes do not broadcast: %s @ %s",
                              tdi_show(shown_a).text, tdi_show(shown_b).text);
        batch.values[batch.count - 1 - from_end] = of_a == 1 ? of_b : of_a;
        folded += of_b == 1 && folded == from_end;
    }
    // The last batch axes, over which `b` stays the same, count as rows: one tall product reads it less
    // often.
    a = with_batch(a, batch);
    batch.count -= folded;
    for (; folded && td_rank(b) > 2 && td_dim(b, -3) == 1; folded--) b = td_squeeze(b, TD_DIMS(-3));
    return contract_unrounded(
        a, with_batch(b, batch),
        (tdi_contraction){(uint8_t)batch.count, (uint8_t)(td_rank(a) - 1 - batch.count), 1, 1});
}

static td_tensor *as_operand(td_tensor *x, td_dtype dtype, int vector_axis) {
    if (tdi_value_dtype(td_dtype_of(x)) != dtype) x = tdi_convert("matmul", x, dtype);
    return td_rank(x) == 1 ? td_expand_dims(x, vector_axis) : x;
}

td_tensor *tdi_matmul_unrounded(td_tensor *a, td_tensor *b) {
    TDI_ACCEPT("matmul", a, b);
    if (td_rank(a) == 0 || td_rank(b) == 0)
        return tdi_refuse(a->context, TD_ERROR_SHAPE, "matmul: an operand has no axes: %s @ %s",
                          tdi_show(td_shape(a)).text, tdi_show(td_shape(b)).text);
    td_scope scope = td_scope_begin(a->context);
    td_dtype dtype = td_promote_types(td_dtype_of(a), td_dtype_of(b));
    td_tensor *product =
        multiply_batches(as_operand(a, dtype, 0), as_operand(b, dtype, 1), td_shape(a), td_shape(b));
    if (td_rank(a) == 1) product = td_squeeze(product, TD_DIMS(-2));
    if (td_rank(b) == 1) product = td_squeeze(product, TD_DIMS(-1));
    return td_scope_end(scope, product);
}

td_tensor *td_matmul(td_tensor *a, td_tensor *b) {
    TDI_ACCEPT("matmul", a, b);
    td_scope scope = td_scope_begin(a->context);
    td_dtype dtype = tdi_value_dtype(td_promote_types(td_dtype_of(a), td_dtype_of(b)));
    return td_scope_end(scope, td_astype(tdi_matmul_unrounded(a, b), dtype));
}
