// NumPy's choice of dtype for each elementwise op.
#include "ops/ops.h"

// What an op does with bools and integers that its scalar op does not take.
typedef enum {
    REFUSE,
    AS_INEXACT, ///< The narrowest float that holds each operand.
    AS_F64,
    AS_I8, ///< For bools.
} fallback;

static td_dtype operand_dtype(tdi_op op, fallback otherwise, td_tensor *const *operands, size_t count) {
    td_dtype dtype = tdi_result_dtype(operands, count);
    if (tdi_op_takes(op, dtype) || tdi_is_kind(dtype, TDI_KIND_FLOAT | TDI_KIND_COMPLEX)) return dtype;
    if (otherwise != AS_INEXACT) return otherwise == AS_F64 ? TD_F64 : otherwise == AS_I8 ? TD_I8 : dtype;
    bool all_strong = count == 2 && !operands[0]->weak && !operands[1]->weak;
    return all_strong ? td_promote_types(tdi_inexact_dtype(operands[0]->edge.dtype),
                                         tdi_inexact_dtype(operands[1]->edge.dtype))
                      : tdi_inexact_dtype(dtype);
}

static td_tensor *refuse_dtypes(const char *name, td_tensor *const *operands, size_t count) {
    return tdi_refuse(operands[0]->context, TD_ERROR_DTYPE, "%s: not defined for %s%s%s", name,
                      td_dtype_name(operands[0]->edge.dtype), count > 1 ? " and " : "",
                      count > 1 ? td_dtype_name(operands[1]->edge.dtype) : "");
}

// Operands that have the dtype already need no handle of their own.
static td_tensor *as(const char *name, td_tensor *x, td_dtype dtype) {
    return !tdi_is_poison(x) && tdi_value_dtype(x->edge.dtype) == dtype ? x : tdi_convert(name, x, dtype);
}

// A number that is an argument of a traced function stays weak through arithmetic with other numbers, as it
// would if the caller's language did that arithmetic.
static td_tensor *weak_if_numbers(td_tensor *result, td_tensor *const *operands, size_t count) {
    if (!operands[0]->weak || !operands[count - 1]->weak || tdi_is_poison(result)) return result;
    result->weak =
        tdi_node_is_traced(&result->context->graph, result->edge.node) && result->edge.dtype != TD_BOOL;
    return result;
}

static td_tensor *apply(const char *name, tdi_op op, fallback otherwise, td_tensor *const *operands,
                        size_t count) {
    td_tensor *converted[2];
    if (!tdi_accept(name, operands, count, converted)) return converted[0];
    td_dtype dtype = operand_dtype(op, otherwise, operands, count);
    if (!tdi_op_takes(op, dtype)) return refuse_dtypes(name, operands, count);
    td_scope scope = td_scope_begin(operands[0]->context);
    for (size_t i = 0; i < count; i++) converted[i] = as(name, operands[i], dtype);
    td_tensor *result = tdi_elementwise_named(name, op, tdi_op_result(op, dtype), converted, count);
    return td_scope_end(scope, weak_if_numbers(result, operands, count));
}

#define UNARY(name, OP, otherwise)                                                                           \
    td_tensor *td_##name(td_tensor *x) { return apply(#name, TDI_OP_##OP, otherwise, &x, 1); }
#define BINARY(name, OP, otherwise)                                                                          \
    td_tensor *td_##name(td_tensor *a, td_tensor *b) {                                                       \
        return apply(#name, TDI_OP_##OP, otherwise, TDI_TENSORS(a, b));                                      \
    }

// clang-format off
UNARY(abs, ABS, REFUSE)
UNARY(negative, NEGATIVE, REFUSE)
UNARY(sign, SIGN, REFUSE)
UNARY(signbit, SIGNBIT, AS_INEXACT)
UNARY(sqrt, SQRT, AS_INEXACT)
UNARY(rsqrt, RSQRT, AS_INEXACT)
UNARY(exp, EXP, AS_INEXACT)
UNARY(exp2, EXP2, AS_INEXACT)
UNARY(expm1, EXPM1, AS_INEXACT)
UNARY(log, LOG, AS_INEXACT)
UNARY(log2, LOG2, AS_INEXACT)
UNARY(log10, LOG10, AS_INEXACT)
UNARY(log1p, LOG1P, AS_INEXACT)
UNARY(sin, SIN, AS_INEXACT)
UNARY(cos, COS, AS_INEXACT)
UNARY(tan, TAN, AS_INEXACT)
UNARY(asin, ASIN, AS_INEXACT)
UNARY(acos, ACOS, AS_INEXACT)
UNARY(atan, ATAN, AS_INEXACT)
UNARY(sinh, SINH, AS_INEXACT)
UNARY(cosh, COSH, AS_INEXACT)
UNARY(tanh, TANH, AS_INEXACT)
UNARY(asinh, ASINH, AS_INEXACT)
UNARY(acosh, ACOSH, AS_INEXACT)
UNARY(atanh, ATANH, AS_INEXACT)
UNARY(erf, ERF, AS_INEXACT)
UNARY(erfc, ERFC, AS_INEXACT)
UNARY(sigmoid, SIGMOID, AS_INEXACT)
UNARY(bitwise_invert, BITWISE_INVERT, REFUSE)
BINARY(add, ADD, REFUSE)
BINARY(subtract, SUBTRACT, REFUSE)
BINARY(multiply, MULTIPLY, REFUSE)
BINARY(divide, DIVIDE, AS_F64)
BINARY(floor_divide, FLOOR_DIVIDE, AS_I8)
BINARY(remainder, REMAINDER, AS_I8)
BINARY(maximum, MAXIMUM, REFUSE)
BINARY(minimum, MINIMUM, REFUSE)
BINARY(atan2, ATAN2, AS_INEXACT)
BINARY(hypot, HYPOT, AS_INEXACT)
BINARY(copysign, COPYSIGN, AS_INEXACT)
BINARY(nextafter, NEXTAFTER, AS_INEXACT)
BINARY(logaddexp, LOGADDEXP, AS_INEXACT)
BINARY(bitwise_and, BITWISE_AND, REFUSE)
BINARY(bitwise_or, BITWISE_OR, REFUSE)
BINARY(bitwise_xor, BITWISE_XOR, REFUSE)
BINARY(bitwise_left_shift, BITWISE_LEFT_SHIFT, AS_I8)
BINARY(bitwise_right_shift, BITWISE_RIGHT_SHIFT, AS_I8)
// clang-format on

static bool has_kind(const td_tensor *x, unsigned kinds) { return tdi_is_kind(td_dtype_of(x), kinds); }
static bool is_whole(const td_tensor *x) { return has_kind(x, TDI_KIND_BOOL | TDI_KIND_INTEGER); }
static td_tensor *values_of(td_tensor *x) {
    return tdi_elementwise(TDI_OP_CAST, tdi_value_dtype(td_dtype_of(x)), &x, 1);
}

static td_tensor *all_of(const td_tensor *x, td_dtype dtype, bool one) {
    return (one ? td_ones : td_zeros)(x->context, dtype, td_shape(x));
}

static td_tensor *rounded(const char *name, tdi_op op, td_tensor *x) {
    return is_whole(x) ? values_of(x) : apply(name, op, REFUSE, &x, 1);
}

td_tensor *td_floor(td_tensor *x) { return rounded("floor", TDI_OP_FLOOR, x); }
td_tensor *td_ceil(td_tensor *x) { return rounded("ceil", TDI_OP_CEIL, x); }
td_tensor *td_trunc(td_tensor *x) { return rounded("trunc", TDI_OP_TRUNC, x); }
td_tensor *td_round(td_tensor *x) {
    return has_kind(x, TDI_KIND_BOOL) ? td_astype(x, TD_F16) : rounded("round", TDI_OP_ROUND, x);
}

// An integer's class follows from a comparison with itself, which keeps the faults that it depends on.
td_tensor *td_isnan(td_tensor *x) {
    return is_whole(x) ? td_not_equal(x, x) : apply("isnan", TDI_OP_ISNAN, REFUSE, &x, 1);
}
td_tensor *td_isinf(td_tensor *x) {
    return is_whole(x) ? td_not_equal(x, x) : apply("isinf", TDI_OP_ISINF, REFUSE, &x, 1);
}
td_tensor *td_isfinite(td_tensor *x) {
    return is_whole(x) ? td_equal(x, x) : apply("isfinite", TDI_OP_ISFINITE, REFUSE, &x, 1);
}

td_tensor *td_positive(td_tensor *x) {
    return has_kind(x, TDI_KIND_BOOL) ? refuse_dtypes("positive", &x, 1) : values_of(x);
}

td_tensor *td_real(td_tensor *x) {
    return has_kind(x, TDI_KIND_COMPLEX) ? apply("real", TDI_OP_REAL, REFUSE, &x, 1) : values_of(x);
}

td_tensor *td_imag(td_tensor *x) {
    if (tdi_is_poison(x) || has_kind(x, TDI_KIND_COMPLEX)) return apply("imag", TDI_OP_IMAG, REFUSE, &x, 1);
    return all_of(x, tdi_value_dtype(x->edge.dtype), false);
}

td_tensor *td_conj(td_tensor *x) {
    if (has_kind(x, TDI_KIND_BOOL)) return td_astype(x, TD_I8);
    return has_kind(x, TDI_KIND_COMPLEX) ? apply("conj", TDI_OP_CONJ, REFUSE, &x, 1) : values_of(x);
}

td_tensor *td_square(td_tensor *x) {
    return has_kind(x, TDI_KIND_BOOL) ? td_astype(x, TD_I8) : td_multiply(x, x);
}

td_tensor *td_reciprocal(td_tensor *x) {
    TDI_ACCEPT("reciprocal", x);
    if (has_kind(x, TDI_KIND_BOOL)) return td_astype(x, TD_I8);
    td_scope scope = td_scope_begin(x->context);
    td_tensor *one = tdi_constant(x->context, x->edge.dtype, 1);
    return td_scope_end(scope, is_whole(x) ? td_multiply(x, td_equal(td_abs(x), one)) : td_divide(one, x));
}

static bool is_constant(const td_tensor *x, double value) {
    if (!tdi_known_value(x) || td_rank(x)) return false;
    tdi_scalar wide = tdi_scalar_cast(td_dtype_of(x), TD_C128, *tdi_known_value(x));
    return wide.parts[0] == value && wide.parts[1] == 0;
}

static td_tensor *power(td_tensor *base, td_tensor *exponent, td_dtype dtype, bool may_be_negative) {
    TDI_ACCEPT("pow", base, exponent);
    if (is_constant(exponent, 2)) return td_multiply(base, base);
    if (is_constant(exponent, 3) && dtype != TD_F16 && dtype != TD_BF16)
        return td_multiply(td_multiply(base, base), base);
    td_tensor *result = tdi_elementwise(TDI_OP_POW, dtype, TDI_TENSORS(base, exponent));
    if (!may_be_negative) return result;
    td_tensor *zero = tdi_constant(base->context, dtype, 0);
    tdi_fault fault = {TD_ERROR_ARGUMENT, "pow",
                       "%s: integers to negative integer powers (%" PRId64 ") are not allowed"};
    return tdi_require(result, td_greater_equal(exponent, zero), exponent, zero, fault);
}

td_tensor *td_pow(td_tensor *a, td_tensor *b) {
    TDI_ACCEPT("pow", a, b);
    td_dtype dtype = operand_dtype(TDI_OP_POW, AS_I8, TDI_TENSORS(a, b));
    bool may_be_negative = tdi_is_kind(dtype, TDI_KIND_SIGNED) && has_kind(b, TDI_KIND_SIGNED);
    if (may_be_negative && b->weak && b->edge.node->value.integer < 0)
        return tdi_refuse(a->context, TD_ERROR_ARGUMENT,
                          "pow: integers to negative integer powers (%" PRId64 ") are not allowed",
                          b->edge.node->value.integer);
    td_scope scope = td_scope_begin(a->context);
    may_be_negative &= !b->weak || !tdi_known_value(b);
    td_tensor *result = power(as("pow", a, dtype), as("pow", b, dtype), dtype, may_be_negative);
    return td_scope_end(scope, weak_if_numbers(result, TDI_TENSORS(a, b)));
}

// Integers compare exactly, even where no dtype holds both.
static td_tensor *compare(const char *name, tdi_op op, td_tensor *a, td_tensor *b) {
    TDI_ACCEPT(name, a, b);
    td_context *context = a->context;
    td_dtype dtype = tdi_result_dtype(TDI_TENSORS(a, b));
    bool if_below = op != TDI_OP_EQUAL, if_above = op == TDI_OP_NOT_EQUAL;
    int excess = tdi_weak_excess(a, dtype) - tdi_weak_excess(b, dtype);
    if (!excess && (dtype != TD_F64 || !is_whole(a) || !is_whole(b)))
        return apply(name, op, REFUSE, TDI_TENSORS(a, b));
    td_scope scope = td_scope_begin(context);
    if (excess) {
        td_tensor *other = tdi_weak_excess(a, dtype) ? b : a;
        return td_scope_end(scope,
                            ((excess < 0 ? if_below : if_above) ? td_equal : td_not_equal)(other, other));
    }
    bool a_is_signed = has_kind(a, TDI_KIND_SIGNED);
    td_tensor *as_unsigned = apply(name, op, REFUSE, TDI_TENSORS(td_astype(a, TD_U64), td_astype(b, TD_U64)));
    td_tensor *is_negative =
        apply(name, TDI_OP_LESS, REFUSE, TDI_TENSORS(a_is_signed ? a : b, td_scalar_int(context, 0)));
    td_tensor *if_negative = tdi_constant(context, TD_BOOL, a_is_signed ? if_below : if_above);
    return td_scope_end(scope, td_where(is_negative, if_negative, as_unsigned));
}

td_tensor *td_equal(td_tensor *a, td_tensor *b) { return compare("equal", TDI_OP_EQUAL, a, b); }
td_tensor *td_not_equal(td_tensor *a, td_tensor *b) { return compare("not_equal", TDI_OP_NOT_EQUAL, a, b); }
td_tensor *td_less(td_tensor *a, td_tensor *b) { return compare("less", TDI_OP_LESS, a, b); }
td_tensor *td_less_equal(td_tensor *a, td_tensor *b) {
    return compare("less_equal", TDI_OP_LESS_EQUAL, a, b);
}
td_tensor *td_greater(td_tensor *a, td_tensor *b) { return compare("greater", TDI_OP_LESS, b, a); }
td_tensor *td_greater_equal(td_tensor *a, td_tensor *b) {
    return compare("greater_equal", TDI_OP_LESS_EQUAL, b, a);
}

static td_tensor *logical(const char *name, tdi_op op, td_tensor *const *operands, size_t count) {
    td_tensor *truths[2];
    if (!tdi_accept(name, operands, count, truths)) return truths[0];
    td_scope scope = td_scope_begin(operands[0]->context);
    for (size_t i = 0; i < count; i++) truths[i] = as(name, operands[i], TD_BOOL);
    return td_scope_end(scope, tdi_elementwise_named(name, op, TD_BOOL, truths, count));
}

td_tensor *td_logical_not(td_tensor *x) { return logical("logical_not", TDI_OP_BITWISE_INVERT, &x, 1); }
td_tensor *td_logical_and(td_tensor *a, td_tensor *b) {
    return logical("logical_and", TDI_OP_BITWISE_AND, TDI_TENSORS(a, b));
}
td_tensor *td_logical_or(td_tensor *a, td_tensor *b) {
    return logical("logical_or", TDI_OP_BITWISE_OR, TDI_TENSORS(a, b));
}
td_tensor *td_logical_xor(td_tensor *a, td_tensor *b) {
    return logical("logical_xor", TDI_OP_BITWISE_XOR, TDI_TENSORS(a, b));
}

td_tensor *td_where(td_tensor *condition, td_tensor *a, td_tensor *b) {
    TDI_ACCEPT("where", condition, a, b);
    td_dtype dtype = tdi_result_dtype(TDI_TENSORS(a, b));
    td_scope scope = td_scope_begin(a->context);
    td_tensor *operands[] = {as("where", condition, TD_BOOL), as("where", a, dtype), as("where", b, dtype)};
    return td_scope_end(scope, tdi_elementwise(TDI_OP_WHERE, dtype, operands, TDI_COUNT(operands)));
}

td_tensor *td_complex(td_tensor *real, td_tensor *imaginary) {
    TDI_ACCEPT("complex", real, imaginary);
    td_dtype dtype = td_promote_types(tdi_result_dtype(TDI_TENSORS(real, imaginary)), TD_F32);
    if (tdi_is_kind(dtype, TDI_KIND_COMPLEX)) return refuse_dtypes("complex", TDI_TENSORS(real, imaginary));
    td_scope scope = td_scope_begin(real->context);
    td_tensor *parts[] = {as("complex", real, dtype), as("complex", imaginary, dtype)};
    return td_scope_end(scope,
                        tdi_elementwise(TDI_OP_COMPLEX, tdi_op_result(TDI_OP_COMPLEX, dtype), parts, 2));
}

// As in PyTorch, the derivative is zero at a bound that is a number, and shared with one that is a tensor.
static td_tensor *bounded(tdi_op op, td_tensor *x, td_tensor *bound) {
    return tdi_with_slope(apply("clip", op, REFUSE, TDI_TENSORS(x, bound)),
                          bound->weak ? TDI_SLOPE_FLAT_AT_TIE : TDI_SLOPE_USUAL);
}

td_tensor *td_clip(td_tensor *x, td_tensor *low, td_tensor *high) {
    TDI_ACCEPT("clip", x, low, high);
    td_dtype dtype = tdi_result_dtype(TDI_TENSORS(x, low, high));
    td_scope scope = td_scope_begin(x->context);
    // A bound beyond the dtype's range has no effect.
    td_tensor *result = as("clip", x, dtype);
    if (tdi_weak_excess(low, dtype) >= 0) result = bounded(TDI_OP_MAXIMUM, result, low);
    if (tdi_weak_excess(high, dtype) <= 0) result = bounded(TDI_OP_MINIMUM, result, high);
    return td_scope_end(scope, result == x ? values_of(x) : result);
}
