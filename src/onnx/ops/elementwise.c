// Arithmetic that differs from NumPy's, and casts.
#include "onnx/ops/ops.h"

// A quotient of integers is rounded towards zero.
static td_tensor *divide(tdo_call *call, td_tensor *a, td_tensor *b) {
    if (!tdo_is_integer(td_dtype_of(a))) return td_divide(a, b);
    td_tensor *quotient = td_floor_divide(a, b), *zero = integer(call, 0);
    if (!tdo_is_signed(td_dtype_of(a))) return quotient;
    td_tensor *is_inexact = td_not_equal(td_multiply(quotient, b), a);
    return td_add(quotient, td_logical_and(is_inexact, td_less(quotient, zero)));
}

td_tensor *tdo_op_Div(tdo_call *call) { return divide(call, call->in[0], call->in[1]); }

td_tensor *tdo_op_Mod(tdo_call *call) {
    td_tensor *a = call->in[0], *b = call->in[1];
    if (!tdo_int(call, "fmod", 0)) return td_remainder(a, b);
    if (tdo_is_float(td_dtype_of(a))) return td_copysign(td_remainder(td_abs(a), td_abs(b)), a);
    return td_subtract(a, td_multiply(divide(call, a, b), b));
}

td_tensor *tdo_op_Pow(tdo_call *call) {
    td_tensor *x = call->in[0], *y = call->in[1];
    const tdo_value *exponent = call->values[1];
    td_dtype dtype = td_dtype_of(x);
    // Spelled-out norms and GELU have these.
    if (exponent->bytes && exponent->count == 1 && exponent->shape.count <= td_rank(x)) {
        if (tdo_float_at(exponent, 0) == 2) return td_square(x);
        if (tdo_float_at(exponent, 0) == 3) return td_multiply(td_square(x), x);
    }
    if (tdo_is_integer(dtype) && tdo_is_float(exponent->dtype)) return td_pow(td_astype(x, TD_F64), y);
    return td_pow(x, td_astype(y, dtype));
}

td_tensor *tdo_op_Mean(tdo_call *call) {
    td_tensor *sum = call->in[0];
    for (size_t i = 1; i < call->count; i++) sum = td_add(sum, call->in[i]);
    return td_divide(sum, number(call, (double)call->count));
}

td_tensor *tdo_op_BitShift(tdo_call *call) {
    tdo_required(call, "direction", TDO_ATTRIBUTE_STRING);
    bool is_right = tdo_choice(call, "direction", "LEFT RIGHT");
    return (is_right ? td_bitwise_right_shift : td_bitwise_left_shift)(call->in[0], call->in[1]);
}

td_tensor *tdo_op_IsInf(tdo_call *call) {
    td_tensor *x = call->in[0], *found = td_isinf(x), *zero = number(call, 0);
    if (!tdo_int(call, "detect_negative", 1)) found = td_logical_and(found, td_greater(x, zero));
    return tdo_int(call, "detect_positive", 1) ? found : td_logical_and(found, td_less(x, zero));
}

td_tensor *tdo_op_Where(tdo_call *call) {
    td_tensor *condition = call->in[0], *unrounded = call->values[2]->unrounded;
    // This is how spelled-out attention clears the rows that see no key.
    if (unrounded && td_dim(condition, -1) == 1)
        call->unrounded = td_where(condition, call->in[1], unrounded);
    return td_where(condition, call->in[1], call->in[2]);
}

td_tensor *tdo_op_Clip(tdo_call *call) {
    td_tensor *x = call->in[0], *low = call->in[1], *high = call->in[2];
    if (tdo_attribute_of(call, "min", TDO_ATTRIBUTE_FLOAT)) low = number(call, tdo_float(call, "min", 0));
    if (tdo_attribute_of(call, "max", TDO_ATTRIBUTE_FLOAT)) high = number(call, tdo_float(call, "max", 0));
    if (low) x = td_maximum(x, td_reshape(td_astype(low, td_dtype_of(x)), TD_NO_DIMS));
    return high ? td_minimum(x, td_reshape(td_astype(high, td_dtype_of(x)), TD_NO_DIMS)) : x;
}

static td_tensor *cast(tdo_call *call, td_dtype dtype, const tdo_type *narrow) {
    td_tensor *x = call->in[0];
    call->narrow = narrow;
    if (dtype == td_dtype_of(x)) call->unrounded = call->values[0]->unrounded;
    if (!narrow) return td_astype(x, dtype);
    if (narrow->exponent_bits) return tdo_round_to_narrow(x, narrow, tdo_int(call, "saturate", 1));
    int64_t span = (int64_t)1 << narrow->narrow_bits, half = dtype == TD_I8 ? span / 2 : 0;
    td_tensor *wrapped =
        td_bitwise_and(td_add(td_astype(x, TD_I32), integer(call, half)), integer(call, span - 1));
    return td_astype(td_subtract(wrapped, integer(call, half)), dtype);
}

td_tensor *tdo_op_Cast(tdo_call *call) {
    const tdo_type *type = tdo_named_type(call, "to");
    if (!type) return tdo_fail(call, TD_ERROR_FORMAT, "the attribute \"to\" is missing");
    return cast(call, type->dtype, type->narrow_bits ? type : NULL);
}

td_tensor *tdo_op_CastLike(tdo_call *call) {
    return cast(call, call->values[1]->dtype, call->values[1]->narrow);
}

td_tensor *tdo_op_BitCast(tdo_call *call) {
    td_dtype from = call->values[0]->dtype, to = tdo_dtype(call, "to", TD_DTYPE_DEFAULT);
    if (call->values[0]->narrow)
        return tdo_fail(call, TD_ERROR_UNSUPPORTED, "its input is %s", call->values[0]->narrow->name);
    if (td_dtype_size(from) == td_dtype_size(to)) return td_bitcast(call->in[0], to);
    return tdo_fail(call, TD_ERROR_DTYPE, "the type is not as wide as %s", td_dtype_name(from));
}
