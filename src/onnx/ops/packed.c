// Weights of a few bits each, in blocks that share a scale. They stay packed in memory.
#include "onnx/ops/quantized.h"

static int bits_of(tdo_call *call) {
    int64_t bits = tdo_int(call, "bits", 4);
    if (bits == 2 || bits == 4 || bits == 8) return (int)bits;
    tdo_fail(call, TD_ERROR_UNSUPPORTED, "bits is %" PRId64 ", not 2, 4 or 8", bits);
    return 8;
}

// One for each block along the last axis. Without any, the zero is the middle code.
static td_tensor *unpack_zero_points(tdo_call *call, td_tensor *given, int64_t blocks) {
    if (!given) return integer(call, 1 << (bits_of(call) - 1));
    return td_dtype_of(given) == TD_U8 ? td_slice(tdo_unpack_codes(given, bits_of(call)), -1, 0, blocks, 1)
                                       : given;
}

td_tensor *tdo_microsoft_MatMulNBits(tdo_call *call) {
    enum { INPUT, CODES, SCALES, ZERO_POINTS, BIAS = 5 };
    td_tensor **in = call->in;
    int64_t depth = tdo_positive(call, "K", 0), outputs = tdo_positive(call, "N", 0),
            block = tdo_positive(call, "block_size", 0);
    int64_t blocks = (depth + block - 1) / block;
    td_tensor *codes = tdo_unpack_codes(
        td_reshape(in[CODES], TD_DIMS(outputs, blocks, block * bits_of(call) / 8)), bits_of(call));
    td_tensor *zeros = unpack_zero_points(
        call, in[ZERO_POINTS] ? td_reshape(in[ZERO_POINTS], TD_DIMS(outputs, -1)) : NULL, blocks);
    td_tensor *weight =
        tdo_dequantize(td_astype(codes, TD_F32), td_reshape(in[SCALES], TD_DIMS(outputs, blocks, 1)),
                       td_expand_dims(zeros, -1));
    return td_linear(
        in[INPUT], td_slice(td_reshape(weight, TD_DIMS(outputs, blocks * block)), 1, 0, depth, 1), in[BIAS]);
}

td_tensor *tdo_microsoft_MatMulBnb4(tdo_call *call) {
    // The FP4 and NF4 types of QLoRA (Dettmers et al., 2023).
    static const float tables[2][16] = {{0, 1 / 192.0f, 2 / 3.0f, 1, 1 / 3.0f, 0.5f, 1 / 6.0f, 0.25f, 0,
                                         -1 / 192.0f, -2 / 3.0f, -1, -1 / 3.0f, -0.5f, -1 / 6.0f, -0.25f},
                                        {-1, -0.6961928f, -0.52507305f, -0.39491749f, -0.28444138f,
                                         -0.18477343f, -0.091050036f, 0, 0.0795803f, 0.1609302f, 0.2461123f,
                                         0.33791524f, 0.44070983f, 0.562617f, 0.72295684f, 1}};
    int64_t depth = tdo_positive(call, "K", 0), outputs = tdo_positive(call, "N", 0);
    td_tensor *table = td_from_host(call->context, TD_F32, TD_DIMS(16),
                                    tables[tdo_int(call, "quant_type", 1) != 0], sizeof tables[0]);
    td_tensor *codes = td_flip(tdo_unpack_codes(td_reshape(call->in[1], TD_DIMS(-1, 1)), 4), TD_DIMS(1));
    td_tensor *scales = td_repeat(call->in[2], tdo_positive(call, "block_size", 0), 0);
    codes = td_slice(td_reshape(codes, TD_DIMS(-1)), 0, 0, outputs * depth, 1);
    td_tensor *weight = td_multiply(td_take(table, codes, 0), td_slice(scales, 0, 0, outputs * depth, 1));
    return td_linear(call->in[0], td_reshape(weight, TD_DIMS(outputs, depth)), NULL);
}

td_tensor *tdo_microsoft_GatherBlockQuantized(tdo_call *call) {
    td_tensor *codes = call->in[0], *indices = call->in[1], *scales = call->in[2], *zeros = call->in[3];
    int rank = td_rank(codes), axis = tdo_axis(call, tdo_int(call, "gather_axis", 0), rank);
    int blocked = tdo_axis(call, tdo_int(call, "quantize_axis", 1), rank);
    int64_t block = tdo_positive(call, "block_size", 128);
    bool is_packed = !call->values[0]->narrow, gathers_first = axis != blocked;
    if (is_packed && blocked != rank - 1)
        return tdo_fail(call, TD_ERROR_FORMAT, "packed bytes have blocks along their last axis");
    if (gathers_first) {
        codes = td_take(codes, indices, axis), scales = td_take(scales, indices, axis);
        zeros = zeros ? td_take(zeros, indices, axis) : NULL;
        if (blocked > axis) blocked += td_rank(indices) - 1;
    }
    if (is_packed)
        codes = tdo_unpack_codes(codes, bits_of(call)),
        zeros = unpack_zero_points(call, zeros, td_dim(scales, -1));
    td_tensor *owners =
        td_floor_divide(tdo_steps(call, td_dim(codes, blocked), 0, 1, 0), integer(call, block));
    td_tensor *x = tdo_dequantize(codes, td_take(scales, owners, blocked),
                                  td_rank(zeros) ? td_take(zeros, owners, blocked) : zeros);
    return td_astype(gathers_first ? x : td_take(x, indices, axis), td_dtype_of(call->in[2]));
}

// GGUF's formats are the core's quantized dtypes.
td_tensor *tdo_op_DequantizePacked(tdo_call *call) {
    const tdo_attribute *format = tdo_required(call, "format", TDO_ATTRIBUTE_STRING);
    if (!format) return NULL;
    td_tensor *x = td_reshape(td_bitcast(call->in[0], tdo_packed_dtype(format->string)),
                              tdo_dims(call, "shape", TDO_NO_SLOT));
    return td_astype(x, tdo_dtype(call, "output_dtype", TD_F32));
}

// Reads the last axis of `x` as a stream of bits, `from` in each element, and gives `count` elements of `to`.
static td_tensor *regroup_bits(tdo_call *call, td_tensor *x, int64_t from, int64_t to, int64_t count) {
    int axis = td_rank(x) - 1;
    td_tensor *bits = td_bitwise_right_shift(td_expand_dims(td_astype(x, TD_U32), -1),
                                             td_iota(call->context, TD_U32, TD_DIMS(from)));
    bits = tdo_reshape_axes(call, td_bitwise_and(bits, integer(call, 1)), axis, axis + 2,
                            TD_DIMS(td_dim(x, axis) * from));
    bits = tdo_reshape_axes(call, tdo_crop(bits, axis, 0, count * to), axis, axis + 1, TD_DIMS(count, to));
    return td_sum(td_bitwise_left_shift(bits, td_iota(call->context, TD_U32, TD_DIMS(to))), TD_DIMS(-1),
                  false);
}

static td_tensor *repack(tdo_call *call, bool packs) {
    td_dims axis = TD_DIMS(tdo_first_axis(call, -1));
    td_tensor *x = td_moveaxis(call->in[0], axis, TD_DIMS(-1));
    td_dtype word = packs ? tdo_dtype(call, "output_type", TD_U8) : td_dtype_of(x);
    int64_t bits = tdo_positive(call, "bits", 0), word_bits = word == TD_U32 ? 32 : 8;
    int64_t codes = packs ? td_dim(x, -1) : tdo_int_input(call, 1, 0);
    if (bits > 8 || codes < 0 || codes > INT32_MAX || !td_rank(x))
        return tdo_fail_shapes(call, "up to 2^31 codes of up to 8 bits");
    int64_t words = (codes * bits + word_bits - 1) / word_bits;
    if (!packs && words != td_dim(x, -1))
        return tdo_fail_shapes(call, "the words that its count of codes takes");
    x = packs ? regroup_bits(call, x, bits, word_bits, words) : regroup_bits(call, x, word_bits, bits, codes);
    return td_moveaxis(td_astype(x, packs ? word : TD_U8), TD_DIMS(-1), axis);
}

td_tensor *tdo_op_Pack(tdo_call *call) { return repack(call, true); }
td_tensor *tdo_op_Unpack(tdo_call *call) { return repack(call, false); }
