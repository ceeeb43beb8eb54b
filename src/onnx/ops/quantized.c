// Ops on integers with a scale and a zero point. Products are summed exactly, in int32.
#include "onnx/ops/quantized.h"

#include "onnx/ops/attention.h"

static td_tensor *centred(td_tensor *x, td_tensor *zero_point) {
    td_dtype dtype = tdo_is_integer(td_dtype_of(x)) ? TD_I32 : TD_F32;
    return zero_point ? td_subtract(td_astype(x, dtype), td_astype(zero_point, dtype)) : td_astype(x, dtype);
}

td_tensor *tdo_dequantize(td_tensor *x, td_tensor *scale, td_tensor *zero_point) {
    return td_multiply(td_astype(centred(x, zero_point), TD_F32), scale);
}

// Rounds `x`, which is in units of the scale.
static td_tensor *to_codes(tdo_call *call, td_tensor *x, td_tensor *zero_point, td_dtype dtype,
                           const tdo_type *narrow) {
    call->narrow = narrow;
    zero_point = zero_point ? td_astype(zero_point, TD_F32) : NULL;
    if (narrow && narrow->exponent_bits)
        return tdo_round_to_narrow(biased(x, zero_point), narrow, tdo_int(call, "saturate", 1));
    x = biased(td_round(x), zero_point);
    if (!narrow) return td_astype(x, dtype);
    double span = ldexp(1, narrow->narrow_bits), least = dtype == TD_I8 ? -span / 2 : 0;
    return td_astype(td_clip(x, number(call, least), number(call, least + span - 1)), dtype);
}

// A parameter of one element as a scalar, and a vector along the axis that has `after` axes after it.
static td_tensor *along(td_tensor *parameter, int after) {
    if (td_size(parameter) == 1) return td_reshape(parameter, TD_NO_DIMS);
    return td_rank(parameter) == 1 ? tdo_append_axes(parameter, after) : parameter;
}

// The scale or the zero point of QuantizeLinear and DequantizeLinear, for each element.
static td_tensor *spread(tdo_call *call, td_tensor *parameter) {
    td_tensor *x = call->in[0];
    if (!parameter || td_size(parameter) == 1) return along(parameter, 0);
    int axis = tdo_first_axis(call, 1);
    if (!tdo_int(call, "block_size", 0)) return along(parameter, td_rank(x) - 1 - axis);
    return td_slice(td_repeat(parameter, tdo_positive(call, "block_size", 0), axis), axis, 0, td_dim(x, axis),
                    1);
}

td_tensor *tdo_op_QuantizeLinear(tdo_call *call) {
    const tdo_type *named = tdo_named_type(call, "output_dtype");
    const tdo_value *zero_point = call->values[2];
    td_dtype dtype = zero_point ? zero_point->dtype : named ? named->dtype : TD_U8;
    const tdo_type *narrow = zero_point ? zero_point->narrow : named && named->narrow_bits ? named : NULL;
    td_dtype precision = tdo_dtype(
        call, "precision", tdo_is_float(td_dtype_of(call->in[1])) ? td_dtype_of(call->in[1]) : TD_F32);
    td_tensor *x =
        td_divide(td_astype(call->in[0], precision), td_astype(spread(call, call->in[1]), precision));
    return to_codes(call, widened(x), spread(call, call->in[2]), dtype, narrow);
}

td_tensor *tdo_op_DequantizeLinear(tdo_call *call) {
    td_tensor *x = tdo_dequantize(call->in[0], spread(call, call->in[1]), spread(call, call->in[2]));
    return td_astype(x, tdo_dtype(call, "output_dtype", td_dtype_of(call->in[1])));
}

// Quantizes over the range of `x`, and sets the scale and the zero point in `parameters`.
static td_tensor *quantize_by_range(tdo_call *call, td_tensor *x, td_tensor **parameters) {
    td_tensor *zero = number(call, 0), *all = td_size(x) ? x : td_zeros(call->context, TD_F32, TD_NO_DIMS);
    td_tensor *low = td_minimum(td_min(all, TD_ALL_AXES, false), zero);
    td_tensor *range = td_subtract(td_maximum(td_max(all, TD_ALL_AXES, false), zero), low);
    parameters[0] = td_where(range, td_divide(range, number(call, UINT8_MAX)), number(call, 1));
    parameters[1] = td_astype(td_round(td_divide(td_negative(low), parameters[0])), TD_U8);
    return to_codes(call, td_divide(x, parameters[0]), parameters[1], TD_U8, NULL);
}

td_tensor *tdo_op_DynamicQuantizeLinear(tdo_call *call) {
    return quantize_by_range(call, call->in[0], call->out + 1);
}

td_tensor *tdo_round_to_bytes(tdo_call *call, td_tensor *x) {
    td_tensor *parameters[2], *codes = quantize_by_range(call, x, parameters);
    return tdo_dequantize(codes, parameters[0], parameters[1]);
}

static td_tensor *integer_product(td_tensor *a, td_tensor *a_zero, td_tensor *b, td_tensor *b_zero) {
    return td_matmul(centred(a, along(a_zero, 1)), centred(b, along(b_zero, 0)));
}

static td_tensor *scaled_sums(td_tensor *sums, td_tensor *first, td_tensor *second) {
    return td_multiply(td_astype(sums, TD_F32), td_multiply(widened(first), widened(second)));
}

// Sums of products of codes, as codes of the scale and the zero point at `output`.
static td_tensor *requantize(tdo_call *call, td_tensor *sums, td_tensor *first, td_tensor *second,
                             int output) {
    td_tensor *scale = td_divide(td_multiply(widened(first), widened(second)), along(call->in[output], 0));
    const tdo_value *zero_point = call->values[output + 1];
    return to_codes(call, td_multiply(td_astype(sums, TD_F32), scale), along(call->in[output + 1], 0),
                    zero_point->dtype, zero_point->narrow);
}

td_tensor *tdo_op_MatMulInteger(tdo_call *call) {
    return integer_product(call->in[0], call->in[2], call->in[1], call->in[3]);
}

td_tensor *tdo_op_QLinearMatMul(tdo_call *call) {
    td_tensor **in = call->in;
    return requantize(call, integer_product(in[0], in[2], in[3], in[5]), along(in[1], 1), along(in[4], 0), 6);
}

td_tensor *tdo_microsoft_MatMulIntegerToFloat(tdo_call *call) {
    td_tensor **in = call->in, *sums = integer_product(in[0], in[4], in[1], in[5]);
    return td_astype(biased(scaled_sums(sums, along(in[2], 1), along(in[3], 0)), in[6]), td_dtype_of(in[2]));
}

td_tensor *tdo_microsoft_DynamicQuantizeMatMul(tdo_call *call) {
    td_tensor **in = call->in, *parameters[2], *codes = quantize_by_range(call, in[0], parameters);
    return biased(
        scaled_sums(integer_product(codes, parameters[1], in[1], in[3]), parameters[0], along(in[2], 0)),
        in[4]);
}

td_tensor *tdo_microsoft_QAttention(tdo_call *call) {
    enum { INPUT, WEIGHTS, BIAS, INPUT_SCALE, WEIGHT_SCALE, MASK, INPUT_ZERO, WEIGHT_ZERO, PAST };
    td_tensor **in = call->in,
              *sums = integer_product(in[INPUT], in[INPUT_ZERO], in[WEIGHTS], in[WEIGHT_ZERO]);
    td_tensor *x = td_add(scaled_sums(sums, along(in[INPUT_SCALE], 0), along(in[WEIGHT_SCALE], 0)), in[BIAS]);
    return tdo_attend_projected(call, td_astype(x, td_dtype_of(in[BIAS])), in[MASK], in[PAST], NULL);
}

td_tensor *tdo_microsoft_QGemm(tdo_call *call) {
    td_tensor **in = call->in, *scale = times(along(in[1], 0), tdo_float(call, "alpha", 1));
    td_tensor *b = centred(in[3], along(in[5], tdo_int(call, "transB", 0) != 0));
    td_tensor *sums = biased(tdo_transposed_product(call, centred(in[0], along(in[2], 0)), b), in[6]);
    return in[7] && in[8] ? requantize(call, sums, scale, along(in[4], 0), 7)
                          : scaled_sums(sums, scale, along(in[4], 0));
}

static td_tensor *integer_convolution(tdo_call *call, td_tensor *x_zero, td_tensor *weight,
                                      td_tensor *weight_zero, td_tensor *bias) {
    return tdo_convolve(call, centred(call->in[0], along(x_zero, 0)),
                        centred(weight, along(weight_zero, td_rank(weight) - 1)), bias);
}

td_tensor *tdo_op_ConvInteger(tdo_call *call) {
    return integer_convolution(call, call->in[2], call->in[1], call->in[3], NULL);
}

td_tensor *tdo_op_QLinearConv(tdo_call *call) {
    td_tensor **in = call->in, *sums = integer_convolution(call, in[2], in[3], in[5], in[8]);
    return requantize(call, sums, along(in[1], 0), along(in[4], td_rank(in[3]) - 2), 6);
}

// The ops below dequantize, compute and quantize. An operand is codes, a scale and a zero point in a row.

static td_tensor *operand(tdo_call *call, size_t first) {
    return tdo_dequantize(call->in[first], along(call->in[first + 1], 0), along(call->in[first + 2], 0));
}

static td_tensor *result(tdo_call *call, td_tensor *x, size_t scale, size_t like) {
    return to_codes(call, td_divide(x, along(call->in[scale], 0)), along(call->in[scale + 1], 0),
                    td_dtype_of(call->in[like]), NULL);
}

td_tensor *tdo_microsoft_QLinearAdd(tdo_call *call) {
    return result(call, td_add(operand(call, 0), operand(call, 3)), 6, 0);
}
td_tensor *tdo_microsoft_QLinearMul(tdo_call *call) {
    return result(call, td_multiply(operand(call, 0), operand(call, 3)), 6, 0);
}
td_tensor *tdo_microsoft_QLinearSigmoid(tdo_call *call) {
    return result(call, td_sigmoid(operand(call, 0)), 3, 0);
}

td_tensor *tdo_microsoft_QLinearLeakyRelu(tdo_call *call) {
    return result(call, tdo_activate(call, "LeakyRelu", operand(call, 0), tdo_float(call, "alpha", NAN), NAN),
                  3, 0);
}

td_tensor *tdo_microsoft_QLinearSoftmax(tdo_call *call) {
    return result(call,
                  tdo_along_axis(call, td_softmax, operand(call, 0), tdo_first_axis(call, -1),
                                 tdo_int(call, "opset", 1)),
                  3, 0);
}

td_tensor *tdo_microsoft_QLinearAveragePool(tdo_call *call) {
    return result(call, tdo_average_pool(call, operand(call, 0)), 3, 0);
}

td_tensor *tdo_microsoft_QLinearGlobalAveragePool(tdo_call *call) {
    int shift = tdo_int(call, "channels_last", 0) != 0;
    return result(
        call, td_mean(operand(call, 0), tdo_axis_range(2 - shift, td_rank(call->in[0]) - shift), true), 3, 0);
}

td_tensor *tdo_microsoft_QLinearConcat(tdo_call *call) {
    size_t count = call->count / 3;
    td_tensor **parts = tdo_scratch(call, (int64_t)count, sizeof *parts);
    if (!parts) return NULL;
    for (size_t i = 0; i < count; i++) parts[i] = operand(call, 2 + 3 * i);
    return result(call, td_concat(parts, count, tdo_axis(call, tdo_int(call, "axis", 0), td_rank(parts[0]))),
                  0, 1);
}
