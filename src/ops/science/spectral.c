// Eigenvalues and singular values, and what follows from them.
#include "ops/science/matrix.h"

static tdi_type type_of_values(const td_tensor *x) {
    return (tdi_type){tdi_real_dtype(td_dtype_of(x)),
                      tdi_vectors_shape(x, tdi_min(tdi_rows(x), tdi_columns(x)))};
}

static td_tensor *no_values(td_tensor *x) {
    if (tdi_is_poison(x)) return x;
    tdi_type type = type_of_values(x);
    return td_zeros(x->context, type.dtype, type.shape);
}

tdi_type tdi_shape_of_eigh(const tdi_call *call, size_t result) {
    return result ? tdi_type_of(call->inputs[0]) : type_of_values(call->inputs[0]);
}

// Here and below, vectors are computed only where they have a place to go.
static td_tensor *eigh(const char *op, td_tensor *x, bool upper, td_tensor **results, size_t count) {
    x = tdi_as_matrices(op, x, true);
    if (upper) x = tdi_adjoint(x);
    return tdi_operate_several(&(tdi_call){TDI_OPERATION_EIGH, op, &x, 1, TDI_NO_SETTINGS, results, count});
}

td_tensor *td_eigh(td_tensor *x, bool upper, td_tensor **eigenvectors) {
    td_scope scope = td_scope_begin(td_context_of(x));
    td_tensor *results[2];
    size_t count = eigenvectors ? 2 : 1;
    eigh("eigh", x, upper, results, count);
    return tdi_deliver(scope, results, &eigenvectors, count);
}

td_tensor *td_eigvalsh(td_tensor *x, bool upper) {
    td_scope scope = td_scope_begin(td_context_of(x));
    td_tensor *values;
    return td_scope_end(scope, eigh("eigvalsh", x, upper, &values, 1));
}

tdi_type tdi_shape_of_svd(const tdi_call *call, size_t result) {
    const td_tensor *x = call->inputs[0];
    if (result == 0) return type_of_values(x);
    int64_t rows = result == 1 ? tdi_rows(x) : tdi_columns(x);
    return (tdi_type){td_dtype_of(x),
                      tdi_batch_shape(x, rows, *(const bool *)call->settings ? rows : tdi_columns(x))};
}

typedef struct {
    td_tensor *left, *right; ///< U and V.
} bases;

static td_tensor *svd(const char *op, td_tensor *x, bool full, bases *vectors) {
    int64_t rows = tdi_rows(x), columns = tdi_columns(x), count = tdi_min(rows, columns);
    if (td_size(x) == 0) {
        if (vectors)
            *vectors = (bases){tdi_identity_like(x, rows, full ? rows : count),
                               tdi_identity_like(x, columns, full ? columns : count)};
        return no_values(x);
    }
    bool is_wide = rows < columns;
    td_tensor *tall = is_wide ? tdi_adjoint(x) : x, *results[3];
    tdi_operate_several(
        &(tdi_call){TDI_OPERATION_SVD, op, &tall, 1, TDI_SETTINGS(full), results, vectors ? 3 : 1});
    if (vectors) *vectors = (bases){results[1 + is_wide], results[2 - is_wide]};
    return results[0];
}

td_tensor *td_svd(td_tensor *x, bool full_matrices, td_tensor **s, td_tensor **vh) {
    td_scope scope = td_scope_begin(td_context_of(x));
    bases vectors;
    td_tensor *values = svd("svd", tdi_as_matrices("svd", x, false), full_matrices, &vectors);
    td_tensor *results[] = {vectors.left, values, tdi_adjoint(vectors.right)};
    return tdi_deliver(scope, results, (td_tensor * *const[]){s, vh}, TDI_COUNT(results));
}

td_tensor *td_svdvals(td_tensor *x) {
    td_scope scope = td_scope_begin(td_context_of(x));
    return td_scope_end(scope, svd("svdvals", tdi_as_matrices("svdvals", x, false), false, NULL));
}

// Which of the singular values of `x` count.
static td_tensor *significant(td_tensor *x, td_tensor *values, td_tensor *rtol) {
    double longer = (double)tdi_max(tdi_rows(x), tdi_columns(x));
    if (!rtol) rtol = tdi_number(x, longer * tdi_epsilon(td_dtype_of(x)));
    if (td_rank(rtol)) rtol = td_expand_dims(rtol, -1);
    return td_greater(values, td_multiply(tdi_column_range(values, 0, 1), rtol));
}

td_tensor *td_pinv(td_tensor *x, td_tensor *rtol) {
    td_scope scope = td_scope_begin(td_context_of(x));
    x = tdi_as_matrices("pinv", x, false);
    bases vectors;
    td_tensor *values = svd("pinv", x, false, &vectors);
    td_tensor *inverses = td_where(significant(x, values, rtol), td_reciprocal(values), tdi_number(x, 0));
    return td_scope_end(
        scope, td_matmul(tdi_scaled(vectors.right, td_expand_dims(inverses, -2)), tdi_adjoint(vectors.left)));
}

td_tensor *td_matrix_rank(td_tensor *x, td_tensor *rtol) {
    td_scope scope = td_scope_begin(td_context_of(x));
    x = tdi_as_matrices("matrix_rank", x, false);
    return td_scope_end(scope, td_count_nonzero(significant(x, svd("matrix_rank", x, false, NULL), rtol),
                                                TD_DIMS(-1), false));
}
