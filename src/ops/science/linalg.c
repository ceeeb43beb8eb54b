// The linear algebra that needs no factorisation of its own: powers, traces, cross products and norms.
#include <math.h>

#include "ops/science/matrix.h"

static td_tensor *matrix_power(td_tensor *x, int64_t exponent) {
    td_tensor *checked = tdi_as_matrices("matrix_power", x, true);
    TDI_ACCEPT("matrix_power", checked);
    if (exponent == 0) return td_copy(tdi_identity_like(x, tdi_rows(x), tdi_rows(x)));
    td_tensor *square = exponent < 0 ? td_inv(x) : x, *power = square;
    bool started = false;
    for (uint64_t rest = exponent < 0 ? -(uint64_t)exponent : (uint64_t)exponent; rest; rest >>= 1) {
        if (rest & 1) power = started ? td_matmul(power, square) : square;
        started |= rest & 1;
        if (rest > 1) square = td_matmul(square, square);
    }
    return power;
}

td_tensor *td_matrix_power(td_tensor *x, int64_t exponent) {
    td_scope scope = td_scope_begin(td_context_of(x));
    return td_scope_end(scope, matrix_power(x, exponent));
}

static td_tensor *trace(td_tensor *x, int64_t offset, td_dtype dtype) {
    td_tensor *checked = tdi_as_matrices("trace", x, false);
    TDI_ACCEPT("trace", checked);
    td_tensor *diagonal = td_diagonal(x, offset);
    if (dtype == TD_DTYPE_DEFAULT) return td_sum(diagonal, TD_DIMS(-1), false);
    return tdi_sum_in_dtype(td_astype(diagonal, dtype), 1u << (td_rank(x) - 2));
}

td_tensor *td_trace(td_tensor *x, int64_t offset, td_dtype dtype) {
    td_scope scope = td_scope_begin(td_context_of(x));
    return td_scope_end(scope, trace(x, offset, dtype));
}

static td_tensor *cross(td_tensor *a, td_tensor *b, int axis) {
    td_tensor *pair[] = {a, b}, *components[3];
    TDI_CHECK(a->context, tdi_align_vectors("cross", pair, axis, &error));
    if (td_dim(a, axis) != 3)
        return tdi_refuse(a->context, TD_ERROR_SHAPE, "cross: axis %d of shape %s must have length 3", axis,
                          tdi_show(td_shape(a)).text);
    for (int i = 0; i < 3; i++) {
        int next = (i + 1) % 3, last = (i + 2) % 3;
        components[i] = td_subtract(td_multiply(td_select(pair[0], -1, next), td_select(pair[1], -1, last)),
                                    td_multiply(td_select(pair[0], -1, last), td_select(pair[1], -1, next)));
    }
    return td_stack(components, 3, axis);
}

td_tensor *td_cross(td_tensor *a, td_tensor *b, int axis) {
    TDI_ACCEPT("cross", a, b);
    td_scope scope = td_scope_begin(a->context);
    return td_scope_end(scope, cross(a, b, axis));
}

// Of magnitudes, so the largest of none is zero.
static td_tensor *extreme(td_tensor *x, td_dims axes, bool largest, bool keepdims) {
    if (!largest) return td_min(x, axes, keepdims);
    return td_size(x) ? td_max(x, axes, keepdims) : td_sum(x, axes, keepdims);
}

// `x` has a working dtype.
static td_tensor *vector_norm(td_tensor *x, td_dims axes, double order, bool keepdims) {
    if (order == 0) return td_count_nonzero(x, axes, keepdims);
    if (order == 1) return td_sum(td_abs(x), axes, keepdims);
    if (isinf(order)) return extreme(td_abs(x), axes, order > 0, keepdims);
    if (order == 2) {
        td_tensor *squares =
            tdi_is_complex(x) ? td_add(td_square(td_real(x)), td_square(td_imag(x))) : td_square(x);
        return tdi_with_slope(td_sqrt(td_sum(squares, axes, keepdims)), TDI_SLOPE_FLAT_AT_ZERO);
    }
    td_tensor *powers = tdi_with_slope(td_pow(td_abs(x), tdi_number(x, order)), TDI_SLOPE_FLAT_AT_ZERO);
    return tdi_with_slope(td_pow(td_sum(powers, axes, keepdims), tdi_number(x, 1 / order)),
                          TDI_SLOPE_FLAT_AT_ZERO);
}

static td_dtype norm_dtype(const td_tensor *x) {
    td_dtype dtype = tdi_value_dtype(td_dtype_of(x));
    return tdi_is_kind(dtype, TDI_KIND_FLOAT | TDI_KIND_COMPLEX) ? tdi_real_dtype(dtype) : TD_F64;
}

td_tensor *td_vector_norm(td_tensor *x, td_dims axes, double order, bool keepdims) {
    TDI_ACCEPT("vector_norm", x);
    TDI_CHECK(x->context, tdi_check_axes("vector_norm", td_rank(x), axes, &(uint32_t){0}, &error));
    td_scope scope = td_scope_begin(x->context);
    td_tensor *norm = vector_norm(td_astype(x, tdi_working_dtype(td_dtype_of(x))), axes, order, keepdims);
    return td_scope_end(scope, td_astype(norm, norm_dtype(x)));
}

static td_tensor *matrix_norm(td_tensor *x, td_norm norm) {
    TDI_ACCEPT("matrix_norm", x);
    const td_dims last = TD_DIMS(-1);
    switch (norm) {
    case TD_NORM_FROBENIUS: return vector_norm(x, TD_DIMS(-2, -1), 2, false);
    case TD_NORM_NUCLEAR: return td_sum(td_svdvals(x), last, false);
    case TD_NORM_MAX_COLUMN_SUM:
    case TD_NORM_MIN_COLUMN_SUM:
        return extreme(td_sum(td_abs(x), TD_DIMS(-2), false), last, norm == TD_NORM_MAX_COLUMN_SUM, false);
    case TD_NORM_MAX_SINGULAR_VALUE:
    case TD_NORM_MIN_SINGULAR_VALUE:
        return extreme(td_svdvals(x), last, norm == TD_NORM_MAX_SINGULAR_VALUE, false);
    case TD_NORM_MAX_ROW_SUM:
    case TD_NORM_MIN_ROW_SUM:
        return extreme(td_sum(td_abs(x), last, false), last, norm == TD_NORM_MAX_ROW_SUM, false);
    }
    return tdi_refuse(x->context, TD_ERROR_ARGUMENT, "matrix_norm: %d is no td_norm", (int)norm);
}

td_tensor *td_matrix_norm(td_tensor *x, td_norm norm, bool keepdims) {
    TDI_ACCEPT("matrix_norm", x);
    td_scope scope = td_scope_begin(x->context);
    td_tensor *result = td_astype(matrix_norm(tdi_as_matrices("matrix_norm", x, false), norm), norm_dtype(x));
    return td_scope_end(scope, keepdims ? td_reshape(result, tdi_batch_shape(x, 1, 1)) : result);
}
