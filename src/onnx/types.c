#include "onnx/types.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"

// In the order of TensorProto.DataType.
static const tdo_type types[] = {
    {.name = "undefined"},
    {.dtype = TD_F32},
    {.dtype = TD_U8},
    {.dtype = TD_I8},
    {.dtype = TD_U16},
    {.dtype = TD_I16},
    {.dtype = TD_I32},
    {.dtype = TD_I64},
    {.name = "string"},
    {.dtype = TD_BOOL},
    {.dtype = TD_F16},
    {.dtype = TD_F64},
    {.dtype = TD_U32},
    {.dtype = TD_U64},
    {.dtype = TD_C64},
    {.dtype = TD_C128},
    {.dtype = TD_BF16},
    {"float8e4m3fn", TD_F32, 8, 4, 3, 7, TDO_NAN_AT_TOP},
    {"float8e4m3fnuz", TD_F32, 8, 4, 3, 8, TDO_NAN_AT_NEGATIVE_ZERO},
    {"float8e5m2", TD_F32, 8, 5, 2, 15, TDO_IEEE},
    {"float8e5m2fnuz", TD_F32, 8, 5, 2, 16, TDO_NAN_AT_NEGATIVE_ZERO},
    {.name = "uint4", .dtype = TD_U8, .narrow_bits = 4},
    {.name = "int4", .dtype = TD_I8, .narrow_bits = 4},
    {"float4e2m1", TD_F32, 4, 2, 1, 1, TDO_FINITE},
    {.name = "float8e8m0"},
    {.name = "uint2", .dtype = TD_U8, .narrow_bits = 2},
    {.name = "int2", .dtype = TD_I8, .narrow_bits = 2},
    {.name = "float6e2m3"},
    {.name = "float6e3m2"},
};

const tdo_type *tdo_type_of(int64_t code) {
    static const tdo_type unknown = {.name = "unknown"};
    return code >= 0 && code < (int64_t)TDI_COUNT(types) ? &types[code] : &unknown;
}

const char *tdo_type_name(const tdo_type *type) {
    return type->name ? type->name : td_dtype_name(type->dtype);
}

td_dtype tdo_packed_dtype(const char *format) {
    static const char prefix[] = "gguf:";
    td_dtype dtype = strncmp(format, prefix, strlen(prefix)) ? TD_DTYPE_DEFAULT
                                                             : td_dtype_from_name(format + strlen(prefix));
    return td_dtype_block(dtype) > 1 ? dtype : TD_DTYPE_DEFAULT;
}

static float narrow_float(const tdo_type *type, int code) {
    int sign = 1 << (type->narrow_bits - 1), magnitude = code & (sign - 1), one = 1 << type->mantissa_bits;
    int exponent = magnitude >> type->mantissa_bits, mantissa = magnitude & (one - 1);
    float value = ldexpf((float)(exponent ? one + mantissa : mantissa),
                         (exponent ? exponent : 1) - type->bias - type->mantissa_bits);
    if (type->specials == TDO_IEEE && exponent == (1 << type->exponent_bits) - 1)
        value = mantissa ? NAN : INFINITY;
    if (type->specials == TDO_NAN_AT_TOP && magnitude == sign - 1) value = NAN;
    if (type->specials == TDO_NAN_AT_NEGATIVE_ZERO && code == sign) value = NAN;
    return code & sign ? -value : value;
}

td_tensor *tdo_unpack_codes(td_tensor *bytes, int bits) {
    if (bits == 8 || !td_rank(bytes)) return bytes;
    td_context *context = td_context_of(bytes);
    td_dims shape = td_shape(bytes);
    shape.values[shape.count - 1] *= 8 / bits;
    td_tensor *shifts = td_multiply(td_iota(context, TD_U8, TD_DIMS(8 / bits)), td_scalar_int(context, bits));
    td_tensor *codes = td_bitwise_right_shift(td_expand_dims(bytes, -1), shifts);
    return td_reshape(td_bitwise_and(codes, td_scalar_int(context, (1 << bits) - 1)), shape);
}

td_tensor *tdo_decode_narrow(td_tensor *bytes, const tdo_type *type, td_dims shape, int64_t count) {
    td_context *context = td_context_of(bytes);
    int bits = type->narrow_bits;
    td_tensor *codes = td_reshape(td_slice(tdo_unpack_codes(bytes, bits), 0, 0, count, 1), shape);
    if (type->dtype == TD_U8) return codes;
    if (type->dtype == TD_I8) {
        td_tensor *sign = td_scalar_int(context, 1 << (bits - 1));
        return td_subtract(td_bitwise_xor(td_astype(codes, TD_I8), sign), sign);
    }
    float table[256];
    for (int code = 0; code < 1 << bits; code++) table[code] = narrow_float(type, code);
    return td_take(td_from_host(context, TD_F32, TD_DIMS(1 << bits), table, sizeof(float) << bits), codes, 0);
}

td_tensor *tdo_round_to_narrow(td_tensor *x, const tdo_type *type, bool saturates) {
    enum { F32_EXPONENT = 0x7f800000 };
    td_context *context = td_context_of(x);
    int top = (1 << (type->narrow_bits - 1)) - 1;
    while (!isfinite(narrow_float(type, top))) top--;
    double largest = narrow_float(type, top);
    x = td_astype(x, TD_F32);
    td_tensor *size = td_minimum(td_abs(x), td_scalar(context, 2 * largest));
    td_tensor *power =
        td_bitcast(td_bitwise_and(td_bitcast(size, TD_U32), td_scalar_int(context, F32_EXPONENT)), TD_F32);
    td_tensor *step = td_multiply(td_maximum(power, td_scalar(context, ldexp(1, 1 - type->bias))),
                                  td_scalar(context, ldexp(1, -type->mantissa_bits)));
    size = td_multiply(td_round(td_divide(size, step)), step);
    double beyond = saturates || type->specials == TDO_FINITE ? largest
                    : type->specials == TDO_IEEE              ? INFINITY
                                                              : NAN;
    size = td_where(td_greater(size, td_scalar(context, largest)), td_scalar(context, beyond), size);
    td_tensor *rounded = td_copysign(size, x), *zero = td_scalar(context, 0);
    if (type->specials == TDO_NAN_AT_NEGATIVE_ZERO) return td_where(td_equal(size, zero), zero, rounded);
    return type->specials == TDO_FINITE ? td_where(td_isnan(x), zero, rounded) : rounded;
}
