#include "ops/science/matrix.h"

td_dims tdi_batch_shape(const td_tensor *x, int64_t rows, int64_t columns) {
    td_dims shape = tdi_vectors_shape(x, rows);
    shape.values[shape.count++] = columns;
    return shape;
}

td_dims tdi_vectors_shape(const td_tensor *x, int64_t length) {
    td_dims shape = td_shape(x);
    shape.count = (int32_t)tdi_max(shape.count - 2, 0);
    if (length >= 0) shape.values[shape.count++] = length;
    return shape;
}

td_tensor *tdi_zeros_like(td_tensor *x, int64_t rows, int64_t columns) {
    TDI_ACCEPT("zeros", x);
    return td_zeros(x->context, td_dtype_of(x), tdi_batch_shape(x, rows, columns));
}

td_tensor *tdi_identity_like(td_tensor *x, int64_t rows, int64_t columns) {
    TDI_ACCEPT("eye", x);
    td_dtype dtype = tdi_value_dtype(td_dtype_of(x));
    return td_broadcast_to(td_eye(x->context, dtype, rows, columns, 0), tdi_batch_shape(x, rows, columns));
}

td_tensor *tdi_diagonal_numbers(td_tensor *x) {
    TDI_ACCEPT("eye", x);
    return td_subtract(td_iota(x->context, TD_I32, TD_DIMS(tdi_columns(x))),
                       td_iota(x->context, TD_I32, TD_DIMS(tdi_rows(x), 1)));
}

td_tensor *tdi_as_matrices(const char *op, td_tensor *x, bool square) {
    TDI_ACCEPT(op, x);
    if (td_rank(x) < 2 || (square && tdi_rows(x) != tdi_columns(x)))
        return tdi_refuse(x->context, TD_ERROR_SHAPE, "%s: takes %smatrices, not shape %s", op,
                          square ? "square " : "", tdi_show(td_shape(x)).text);
    return td_astype(x, tdi_working_dtype(td_dtype_of(x)));
}

td_tensor *tdi_hermitian_from_lower(td_tensor *x) {
    td_tensor *numbers = tdi_diagonal_numbers(x),
              *mirrored = td_where(tdi_is_below(numbers, 0), x, tdi_adjoint(x));
    return tdi_is_complex(x) ? td_where(numbers, mirrored, td_real(x)) : mirrored;
}
