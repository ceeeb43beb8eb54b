// Linear systems, determinants, and the factorisations into triangles.
#include "ops/science/matrix.h"

tdi_type tdi_shape_of_solve(const tdi_call *call, size_t result) {
    (void)result;
    return tdi_type_of(call->inputs[1]);
}

td_tensor *tdi_solve_triangular(td_tensor *triangle, td_tensor *right, unsigned form) {
    return tdi_operate(TDI_OPERATION_SUBSTITUTE, "solve", TDI_TENSORS(triangle, right), TDI_SETTINGS(form));
}

// `b` has the whole batch, and the dtype of `a`.
static td_tensor *solve(const char *op, td_tensor *a, td_tensor *b) {
    return tdi_operate(TDI_OPERATION_SOLVE, op, TDI_TENSORS(a, b), TDI_NO_SETTINGS);
}

static td_tensor *solve_broadcast(td_tensor *a, td_tensor *b) {
    a = tdi_as_matrices("solve", a, true);
    TDI_ACCEPT("solve", a);
    bool is_vector = td_rank(b) == 1;
    if (td_dim(b, is_vector ? -1 : -2) != tdi_rows(a) || td_rank(b) == 0)
        return tdi_refuse(a->context, TD_ERROR_SHAPE,
                          "solve: a right side of shape %s does not fit matrices of shape %s",
                          tdi_show(td_shape(b)).text, tdi_show(td_shape(a)).text);
    if (is_vector) b = td_expand_dims(b, -1);
    td_tensor *batches[] = {td_zeros(a->context, TD_BOOL, tdi_vectors_shape(a, -1)),
                            td_zeros(a->context, TD_BOOL, tdi_vectors_shape(b, -1))};
    TDI_ACCEPT("solve", b, batches[0], batches[1]);
    td_dims shape;
    TDI_CHECK(a->context, tdi_broadcast_shapes("solve", batches, 2, &shape, &error));
    shape.values[shape.count++] = tdi_rows(b);
    shape.values[shape.count++] = tdi_columns(b);
    td_dtype dtype = td_promote_types(td_dtype_of(a), tdi_working_dtype(td_dtype_of(b)));
    td_tensor *x = solve("solve", td_astype(a, dtype), td_broadcast_to(td_astype(b, dtype), shape));
    return is_vector ? td_select(x, -1, 0) : x;
}

td_tensor *td_solve(td_tensor *a, td_tensor *b) {
    TDI_ACCEPT("solve", a, b);
    td_scope scope = td_scope_begin(a->context);
    return td_scope_end(scope, solve_broadcast(a, b));
}

td_tensor *td_inv(td_tensor *x) {
    td_scope scope = td_scope_begin(td_context_of(x));
    x = tdi_as_matrices("inv", x, true);
    return td_scope_end(scope, solve("inv", x, tdi_identity_like(x, tdi_rows(x), tdi_rows(x))));
}

td_tensor *td_cholesky(td_tensor *x, bool upper) {
    td_scope scope = td_scope_begin(td_context_of(x));
    x = tdi_as_matrices("cholesky", x, true);
    // The transpose of the upper triangle is the lower one of the conjugate, whose factor is U transposed.
    if (upper) x = td_transpose(x);
    td_tensor *lower = tdi_operate(TDI_OPERATION_CHOLESKY, "cholesky", &x, 1, TDI_NO_SETTINGS);
    return td_scope_end(scope, upper ? td_transpose(lower) : lower);
}

tdi_type tdi_shape_of_det(const tdi_call *call, size_t result) {
    const td_tensor *x = call->inputs[0];
    return (tdi_type){result ? tdi_real_dtype(td_dtype_of(x)) : td_dtype_of(x), tdi_vectors_shape(x, -1)};
}

static bool has_no_rows(const td_tensor *x) { return !tdi_is_poison(x) && !tdi_rows(x); }

td_tensor *td_slogdet(td_tensor *x, td_tensor **logabsdet) {
    td_scope scope = td_scope_begin(td_context_of(x));
    x = tdi_as_matrices("slogdet", x, true);
    td_tensor *results[2];
    if (has_no_rows(x)) {
        results[0] = td_ones(x->context, td_dtype_of(x), tdi_vectors_shape(x, -1));
        results[1] = td_zeros(x->context, tdi_real_dtype(td_dtype_of(x)), tdi_vectors_shape(x, -1));
    } else {
        tdi_operate_several(
            &(tdi_call){TDI_OPERATION_SLOGDET, "slogdet", &x, 1, TDI_NO_SETTINGS, results, 2});
    }
    return tdi_deliver(scope, results, &logabsdet, TDI_COUNT(results));
}

td_tensor *td_det(td_tensor *x) {
    td_scope scope = td_scope_begin(td_context_of(x));
    x = tdi_as_matrices("det", x, true);
    return td_scope_end(scope, has_no_rows(x)
                                   ? td_ones(x->context, td_dtype_of(x), tdi_vectors_shape(x, -1))
                                   : tdi_operate(TDI_OPERATION_DET, "det", &x, 1, TDI_NO_SETTINGS));
}

tdi_type tdi_shape_of_qr(const tdi_call *call, size_t result) {
    const td_tensor *x = call->inputs[0];
    int64_t inner = *(const int64_t *)call->settings;
    return (tdi_type){td_dtype_of(x), result ? tdi_batch_shape(x, tdi_rows(x), inner)
                                             : tdi_batch_shape(x, inner, tdi_columns(x))};
}

td_tensor *td_qr(td_tensor *x, bool complete, td_tensor **r) {
    td_scope scope = td_scope_begin(td_context_of(x));
    x = tdi_as_matrices("qr", x, false);
    int64_t rows = tdi_rows(x), inner = complete ? rows : tdi_min(rows, tdi_columns(x));
    td_tensor *factors[2];
    if (td_size(x)) {
        tdi_operate_several(&(tdi_call){TDI_OPERATION_QR, "qr", &x, 1, TDI_SETTINGS(inner), factors, 2});
    } else {
        factors[0] = tdi_zeros_like(x, inner, tdi_columns(x));
        factors[1] = tdi_identity_like(x, rows, inner);
    }
    return tdi_deliver(scope, (td_tensor *[]){factors[1], factors[0]}, &r, TDI_COUNT(factors));
}
