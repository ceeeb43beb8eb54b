// Tensors made from nothing.
#include <math.h>

#include "ops/ops.h"

static td_tensor *weak(td_context *context, td_dtype dtype, tdi_scalar value) {
    td_tensor *x = tdi_filled(context, dtype, TD_NO_DIMS, value);
    if (!tdi_is_poison(x)) x->weak = true;
    return x;
}

static tdi_scalar of_integer(int64_t value) {
    tdi_scalar scalar = {0};
    scalar.integer = value;
    return scalar;
}

td_tensor *td_scalar(td_context *context, double value) {
    return weak(context, TD_F64, (tdi_scalar){.parts = {value}});
}
td_tensor *td_scalar_int(td_context *context, int64_t value) {
    return weak(context, TD_I64, of_integer(value));
}
td_tensor *td_scalar_uint(td_context *context, uint64_t value) {
    return weak(context, TD_U64, of_integer((int64_t)value));
}

td_tensor *td_scalar_complex(td_context *context, double real, double imaginary) {
    return weak(context, TD_C128, (tdi_scalar){.parts = {real, imaginary}});
}

static td_status check(const char *op, td_dtype *dtype, td_dtype usual, td_dims shape, td_error *error) {
    TDI_TRY(tdi_choose_dtype(op, dtype, usual, error));
    return tdi_check_shape(op, shape, error);
}

static td_tensor *filled(const char *op, td_context *context, td_dtype dtype, td_dims shape, int64_t value) {
    TDI_CHECK(context, check(op, &dtype, TD_F64, shape, &error));
    return tdi_filled(context, dtype, shape, tdi_scalar_cast(TD_I64, dtype, of_integer(value)));
}

td_tensor *td_zeros(td_context *context, td_dtype dtype, td_dims shape) {
    return filled("zeros", context, dtype, shape, 0);
}
td_tensor *td_ones(td_context *context, td_dtype dtype, td_dims shape) {
    return filled("ones", context, dtype, shape, 1);
}

td_tensor *td_full(td_dtype dtype, td_dims shape, td_tensor *value) {
    TDI_ACCEPT("full", value);
    td_context *context = value->context;
    TDI_CHECK(context, check("full", &dtype, tdi_value_dtype(value->edge.dtype), shape, &error));
    td_scope scope = td_scope_begin(context);
    td_tensor *spread = td_broadcast_to(tdi_convert("full", value, dtype), shape);
    const tdi_scalar *known = tdi_is_poison(spread) ? NULL : tdi_known_value(spread);
    return td_scope_end(scope, known ? tdi_filled(context, dtype, shape, *known)
                                     : tdi_elementwise(TDI_OP_CAST, dtype, &spread, 1));
}

td_tensor *td_iota(td_context *context, td_dtype dtype, td_dims shape) {
    TDI_CHECK(context, check("iota", &dtype, TD_I64, shape, &error));
    td_scope scope = td_scope_begin(context);
    return td_scope_end(scope, td_astype(tdi_positions(context, shape), dtype));
}

// first + i * step, in the dtype of those two.
static td_tensor *progression(td_tensor *first, td_tensor *step, int64_t count) {
    TDI_ACCEPT("arange", first, step);
    if (count <= 1) return td_full(first->edge.dtype, TD_DIMS(count), first);
    return td_add(first, td_multiply(td_iota(first->context, first->edge.dtype, TD_DIMS(count)), step));
}

static td_status check_arange(td_dtype *dtype, td_dtype usual, bool has_step, double count, td_error *error) {
    TDI_TRY(tdi_choose_dtype("arange", dtype, usual, error));
    if (!has_step) return tdi_fail(error, TD_ERROR_ARGUMENT, "arange: the step is 0");
    if (isnan(count)) return tdi_fail(error, TD_ERROR_ARGUMENT, "arange: the length is not a number");
    if (count >= 0x1p58)
        return tdi_fail(error, TD_ERROR_LIMIT, "arange: %g elements are more than the limit of 2^58", count);
    if (*dtype == TD_BOOL && count > 2)
        return tdi_fail(error, TD_ERROR_DTYPE, "arange: %g values are more than bool has", count);
    return TD_OK;
}

td_tensor *td_arange(td_context *context, td_dtype dtype, double start, double stop, double step) {
    double length = step == 0 ? 0 : ceil((stop - start) / step);
    if (length == 0 && stop != start && (stop > start) == (step > 0)) length = 1;
    TDI_CHECK(context, check_arange(&dtype, TD_F64, step != 0, length, &error));
    // As in NumPy, the step is the difference of the first two elements.
    td_dtype working = dtype == TD_BOOL ? TD_I32 : tdi_dtypes[dtype].compute;
    td_scope scope = td_scope_begin(context);
    td_tensor *first = td_astype(tdi_constant(context, dtype, start), working);
    td_tensor *second = td_astype(tdi_constant(context, dtype, start + step), working);
    return td_scope_end(
        scope,
        td_astype(progression(first, td_subtract(second, first), length > 0 ? (int64_t)length : 0), dtype));
}

td_tensor *td_arange_int(td_context *context, td_dtype dtype, int64_t start, int64_t stop, int64_t step) {
    uint64_t count = 0;
    if (step > 0 && stop > start) count = ((uint64_t)stop - (uint64_t)start - 1) / (uint64_t)step + 1;
    if (step < 0 && stop < start) count = ((uint64_t)start - (uint64_t)stop - 1) / -(uint64_t)step + 1;
    TDI_CHECK(context, check_arange(&dtype, TD_I64, step != 0, (double)count, &error));
    if (start == 0 && step == 1) return td_iota(context, dtype, TD_DIMS((int64_t)count));
    bool is_integer = tdi_is_kind(dtype, TDI_KIND_INTEGER);
    td_dtype working = is_integer ? dtype : TD_I64;
    td_scope scope = td_scope_begin(context);
    td_tensor *first = tdi_convert("arange", td_scalar_int(context, count ? start : 0), working);
    return td_scope_end(
        scope,
        td_astype(progression(first, tdi_constant_int(context, working, step), (int64_t)count), dtype));
}

td_tensor *td_linspace(td_dtype dtype, td_tensor *start, td_tensor *stop, int64_t count, bool endpoint) {
    TDI_ACCEPT("linspace", start, stop);
    td_context *context = start->context;
    if (td_rank(start) || td_rank(stop))
        return tdi_refuse(context, TD_ERROR_SHAPE,
                          "linspace: the ends must have rank 0, not the shapes %s and %s",
                          tdi_show(td_shape(start)).text, tdi_show(td_shape(stop)).text);
    td_dtype working = tdi_result_dtype(TDI_TENSORS(start, stop));
    if (!tdi_is_kind(working, TDI_KIND_FLOAT | TDI_KIND_COMPLEX)) working = TD_F64;
    TDI_CHECK(context, check("linspace", &dtype, working, TD_DIMS(count), &error));

    td_scope scope = td_scope_begin(context);
    td_tensor *first = td_astype(start, working), *last = td_astype(stop, working);
    td_tensor *positions = tdi_positions(context, TD_DIMS(count)), *i = td_astype(positions, working);
    td_tensor *steps = tdi_constant_int(context, working, tdi_max(count - endpoint, 1));
    td_tensor *distance = td_subtract(last, first), *step = td_divide(distance, steps);
    // A step may underflow where its multiples do not.
    td_tensor *values =
        td_add(td_where(step, td_multiply(i, step), td_multiply(td_divide(i, steps), distance)), first);
    if (endpoint && count > 1)
        values = td_where(td_equal(positions, td_scalar_int(context, count - 1)), last, values);
    if (tdi_is_kind(dtype, TDI_KIND_INTEGER)) values = td_floor(values);
    return td_scope_end(scope, td_astype(values, dtype));
}

td_tensor *td_eye(td_context *context, td_dtype dtype, int64_t rows, int64_t columns, int64_t diagonal) {
    TDI_CHECK(context, check("eye", &dtype, TD_F64, TD_DIMS(rows, columns), &error));
    td_scope scope = td_scope_begin(context);
    td_tensor *above =
        td_subtract(tdi_positions(context, TD_DIMS(columns)), tdi_positions(context, TD_DIMS(rows, 1)));
    return td_scope_end(scope, td_astype(td_equal(above, td_scalar_int(context, diagonal)), dtype));
}
