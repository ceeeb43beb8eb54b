// NumPy's reductions and statistics.
#include "ops/reduction.h"

#include <math.h>

int64_t tdi_reduced_length(const td_tensor *x, uint32_t axes) {
    int64_t length = 1;
    for (int axis = 0; axis < td_rank(x); axis++) length *= axes >> axis & 1 ? td_dim(x, axis) : 1;
    return length;
}

static td_dims reduced_shape(const td_tensor *x, uint32_t axes, bool keepdims) {
    td_dims shape = {0};
    for (int axis = 0; axis < td_rank(x); axis++)
        if (keepdims || !(axes >> axis & 1))
            shape.values[shape.count++] = axes >> axis & 1 ? 1 : td_dim(x, axis);
    return shape;
}

tdi_type tdi_shape_of_reduce(const tdi_call *call, size_t result) {
    (void)result;
    const td_tensor *x = call->inputs[0];
    const tdi_reduce_settings *settings = call->settings;
    return (tdi_type){tdi_value_dtype(td_dtype_of(x)), reduced_shape(x, settings->axes, true)};
}

tdi_type tdi_shape_of_argmax(const tdi_call *call, size_t result) {
    return (tdi_type){TD_I64, tdi_shape_of_reduce(call, result).shape};
}

td_tensor *tdi_reduce(tdi_op op, td_tensor *x, uint32_t mask, bool keepdims) {
    TDI_ACCEPT("reduce", x);
    td_dtype dtype = tdi_value_dtype(td_dtype_of(x));
    td_dims shape = reduced_shape(x, mask, keepdims);
    if (!td_size(x))
        return tdi_filled(x->context, dtype, shape,
                          op == TDI_OP_ADD ? (tdi_scalar){0} : tdi_op_identity(op, dtype));
    tdi_reduce_settings settings = {(int32_t)op, mask};
    td_scope scope = td_scope_begin(x->context);
    td_tensor *result = tdi_reduced_length(x, mask) == 1 ? tdi_elementwise(TDI_OP_CAST, dtype, &x, 1)
                                                         : tdi_operate(TDI_OPERATION_REDUCE, tdi_ops[op].name,
                                                                       &x, 1, TDI_SETTINGS(settings));
    return td_scope_end(scope, keepdims ? result : td_reshape(result, shape));
}

typedef struct {
    const char *name;
    td_context *context;
    td_tensor *x;
    td_dtype dtype;
    uint32_t mask;
    int64_t length;
    bool keepdims;
    tdi_op op;
    double correction;
} reduction;

static td_tensor *reduce(const reduction *r, tdi_op op, td_tensor *x) {
    return tdi_reduce(op, x, r->mask, r->keepdims);
}

static td_tensor *run(td_tensor *(*build)(const reduction *), reduction r, td_tensor *x, td_dims axes,
                      bool keepdims) {
    TDI_ACCEPT(r.name, x);
    r.context = x->context;
    TDI_CHECK(r.context, tdi_check_axes(r.name, td_rank(x), axes, &r.mask, &error));
    r.x = x;
    r.dtype = tdi_value_dtype(x->edge.dtype);
    r.keepdims = keepdims;
    r.length = tdi_reduced_length(x, r.mask);
    td_scope scope = td_scope_begin(r.context);
    return td_scope_end(scope, build(&r));
}

static bool is_inexact(td_dtype dtype) { return tdi_is_kind(dtype, TDI_KIND_FLOAT | TDI_KIND_COMPLEX); }

// NumPy starts a sum from +0, so that one of negative zeros is positive.
static td_tensor *from_zero(td_tensor *sum) {
    return is_inexact(td_dtype_of(sum)) ? td_add(sum, td_scalar(td_context_of(sum), 0)) : sum;
}

static td_tensor *accumulate(const reduction *r) {
    td_dtype result = is_inexact(r->dtype)                       ? r->dtype
                      : tdi_is_kind(r->dtype, TDI_KIND_UNSIGNED) ? TD_U64
                                                                 : TD_I64;
    td_tensor *total = reduce(r, r->op, td_astype(r->x, tdi_dtypes[result].compute));
    return td_astype(r->op == TDI_OP_ADD ? from_zero(total) : total, result);
}

td_tensor *td_sum(td_tensor *x, td_dims axes, bool keepdims) {
    return run(accumulate, (reduction){.name = "sum", .op = TDI_OP_ADD}, x, axes, keepdims);
}

td_tensor *td_prod(td_tensor *x, td_dims axes, bool keepdims) {
    return run(accumulate, (reduction){.name = "prod", .op = TDI_OP_MULTIPLY}, x, axes, keepdims);
}

static td_tensor *refuse_empty(const reduction *r) {
    return tdi_refuse(r->context, TD_ERROR_SHAPE, "%s: no element to choose along an axis of length 0 in %s",
                      r->name, tdi_show(td_shape(r->x)).text);
}

static td_tensor *extreme(const reduction *r) { return r->length ? reduce(r, r->op, r->x) : refuse_empty(r); }

td_tensor *td_max(td_tensor *x, td_dims axes, bool keepdims) {
    return run(extreme, (reduction){.name = "max", .op = TDI_OP_MAXIMUM}, x, axes, keepdims);
}

td_tensor *td_min(td_tensor *x, td_dims axes, bool keepdims) {
    return run(extreme, (reduction){.name = "min", .op = TDI_OP_MINIMUM}, x, axes, keepdims);
}

static td_tensor *position_of_extreme(const reduction *r) {
    if (!r->length) return refuse_empty(r);
    tdi_reduce_settings settings = {(int32_t)r->op, r->mask};
    return td_reshape(tdi_operate(TDI_OPERATION_ARGMAX, r->name, &r->x, 1, TDI_SETTINGS(settings)),
                      reduced_shape(r->x, r->mask, r->keepdims));
}

td_tensor *td_argmax(td_tensor *x, td_dims axes, bool keepdims) {
    return run(position_of_extreme, (reduction){.name = "argmax", .op = TDI_OP_MAXIMUM}, x, axes, keepdims);
}

td_tensor *td_argmin(td_tensor *x, td_dims axes, bool keepdims) {
    return run(position_of_extreme, (reduction){.name = "argmin", .op = TDI_OP_MINIMUM}, x, axes, keepdims);
}

static td_tensor *truth(const reduction *r) { return reduce(r, r->op, td_astype(r->x, TD_BOOL)); }

td_tensor *td_all(td_tensor *x, td_dims axes, bool keepdims) {
    return run(truth, (reduction){.name = "all", .op = TDI_OP_MINIMUM}, x, axes, keepdims);
}

td_tensor *td_any(td_tensor *x, td_dims axes, bool keepdims) {
    return run(truth, (reduction){.name = "any", .op = TDI_OP_MAXIMUM}, x, axes, keepdims);
}

static td_tensor *count(const reduction *r) {
    td_tensor *ones = td_astype(td_astype(r->x, TD_BOOL), r->length > INT32_MAX ? TD_I64 : TD_I32);
    return td_astype(reduce(r, TDI_OP_ADD, ones), TD_I64);
}

td_tensor *td_count_nonzero(td_tensor *x, td_dims axes, bool keepdims) {
    return run(count, (reduction){.name = "count_nonzero"}, x, axes, keepdims);
}

static td_dtype mean_dtype(const reduction *r) { return is_inexact(r->dtype) ? r->dtype : TD_F64; }
static td_tensor *widened(const reduction *r) { return td_astype(r->x, tdi_dtypes[mean_dtype(r)].compute); }

static td_tensor *average(const reduction *r, td_tensor *x, double divisor, bool keepdims) {
    return td_divide(tdi_reduce(TDI_OP_ADD, x, r->mask, keepdims), td_scalar(r->context, divisor));
}

static td_tensor *mean(const reduction *r) {
    td_tensor *sum = from_zero(reduce(r, TDI_OP_ADD, widened(r)));
    return td_astype(td_divide(sum, td_scalar(r->context, (double)r->length)), mean_dtype(r));
}

td_tensor *td_mean(td_tensor *x, td_dims axes, bool keepdims) {
    return run(mean, (reduction){.name = "mean"}, x, axes, keepdims);
}

static td_tensor *spread(const reduction *r) {
    td_tensor *x = widened(r), *away = td_subtract(x, average(r, x, (double)r->length, true));
    td_tensor *squares = tdi_is_kind(r->dtype, TDI_KIND_COMPLEX)
                             ? td_add(td_square(td_real(away)), td_square(td_imag(away)))
                             : td_square(away);
    td_tensor *variance = average(r, squares, fmax((double)r->length - r->correction, 0), r->keepdims);
    return td_astype(r->op == TDI_OP_SQRT ? tdi_with_slope(td_sqrt(variance), TDI_SLOPE_FLAT_AT_ZERO)
                                          : variance,
                     tdi_real_dtype(mean_dtype(r)));
}

td_tensor *td_var(td_tensor *x, td_dims axes, double correction, bool keepdims) {
    return run(spread, (reduction){.name = "var", .op = TDI_OP_CAST, .correction = correction}, x, axes,
               keepdims);
}

td_tensor *td_std(td_tensor *x, td_dims axes, double correction, bool keepdims) {
    return run(spread, (reduction){.name = "std", .op = TDI_OP_SQRT, .correction = correction}, x, axes,
               keepdims);
}

static td_tensor *log_of_sum(const reduction *r) {
    if (tdi_is_kind(r->dtype, TDI_KIND_COMPLEX))
        return tdi_refuse(r->context, TD_ERROR_DTYPE, "logsumexp: not defined for %s",
                          td_dtype_name(r->dtype));
    td_tensor *x = widened(r), *greatest = td_stop_gradient(tdi_reduce(TDI_OP_MAXIMUM, x, r->mask, true));
    td_tensor *shift = td_where(td_isfinite(greatest), greatest, td_scalar(r->context, 0));
    td_tensor *logarithm = td_log(reduce(r, TDI_OP_ADD, td_exp(td_subtract(x, shift))));
    TDI_ACCEPT("logsumexp", logarithm);
    return td_astype(td_add(logarithm, td_reshape(shift, td_shape(logarithm))), mean_dtype(r));
}

td_tensor *td_logsumexp(td_tensor *x, td_dims axes, bool keepdims) {
    return run(log_of_sum, (reduction){.name = "logsumexp"}, x, axes, keepdims);
}
