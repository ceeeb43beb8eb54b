// Quantizers as tensor ops; cpu/quant.c lists each format's fields. For blocks of 32, every step is exact or
// rounded once, so that any device gives the bytes of ggml's reference. The K formats search for their
// scales.
#include "base/error.h"
#include "treadle.h"

static td_tensor *number(td_tensor *beside, double value) { return td_scalar(td_context_of(beside), value); }

// A GPU's float32 division may be off by two units in the last place. There is one for each block.
static td_tensor *divide_exactly(td_tensor *a, td_tensor *b) {
    return td_astype(td_divide(td_astype(a, TD_F64), td_astype(b, TD_F64)), TD_F32);
}

static td_tensor *in_steps(td_tensor *blocks, td_tensor *step) {
    td_tensor *zero = number(step, 0);
    td_tensor *inverse = td_where(td_equal(step, zero), zero, divide_exactly(number(step, 1), step));
    return td_multiply(blocks, inverse);
}

static td_tensor *half_bytes(td_tensor *x) { return td_bitcast(td_astype(x, TD_F16), TD_U8); }

static td_tensor *as_half(td_tensor *x) { return td_astype(td_astype(x, TD_F16), TD_F32); }

#define JOIN(...)                                                                                            \
    td_concat((td_tensor *[]){__VA_ARGS__}, sizeof((td_tensor *[]){__VA_ARGS__}) / sizeof(td_tensor *), 1)

// Bits `low` to `low` + `bits` of each code. Each run of `span` bytes gets `span` codes in its lowest bits,
// the next `span` in the bits above them, and so on.
static td_tensor *pack_fields(td_tensor *codes, int low, int bits, int span) {
    td_context *context = td_context_of(codes);
    int64_t blocks = td_dim(codes, 0);
    td_tensor *fields = td_bitwise_right_shift(td_astype(codes, TD_I32), td_scalar_int(context, low));
    fields = td_reshape(td_bitwise_and(fields, td_scalar_int(context, (1 << bits) - 1)),
                        TD_DIMS(blocks, -1, 8 / bits, span));
    td_tensor *places =
        td_multiply(td_iota(context, TD_I32, TD_DIMS(8 / bits, 1)), td_scalar_int(context, bits));
    td_tensor *bytes = td_astype(td_sum(td_bitwise_left_shift(fields, places), TD_DIMS(2), false), TD_U8);
    return td_reshape(bytes, TD_DIMS(blocks, -1));
}

// Of the greatest magnitude along the last axis, with its sign.
static td_tensor *peak_of(td_tensor *x) {
    return td_take_along_axis(x, td_argmax(td_abs(x), TD_DIMS(-1), true), -1);
}

static td_tensor *pack_q8_0(td_tensor *blocks) {
    td_tensor *step = divide_exactly(td_max(td_abs(blocks), TD_DIMS(1), true), number(blocks, 127));
    td_tensor *steps = in_steps(blocks, step), *magnitude = td_abs(steps), *below = td_floor(magnitude);
    // Halves round away from zero, where td_round would take the even neighbour.
    td_tensor *rounded = td_add(below, td_greater_equal(magnitude, td_add(below, number(blocks, 0.5))));
    return JOIN(half_bytes(step), td_bitcast(td_astype(td_copysign(rounded, steps), TD_I8), TD_U8));
}

// The codes of a block of 32: any fifth bits, and then the low four.
static td_tensor *pack_small_codes(td_tensor *codes, int bits) {
    td_tensor *low = pack_fields(codes, 0, 4, 16);
    return bits == 4 ? low : JOIN(pack_fields(codes, 4, 1, 1), low);
}

// Q4_0 and Q5_0. Limiting a product before its offset also keeps a driver from fusing the two roundings into
// one.
static td_tensor *pack_centered(td_tensor *blocks, int bits) {
    double middle = 1 << (bits - 1);
    td_tensor *step = divide_exactly(peak_of(blocks), number(blocks, -middle));
    td_tensor *steps = td_minimum(in_steps(blocks, step), number(blocks, middle - 1));
    return JOIN(half_bytes(step), pack_small_codes(td_add(steps, number(blocks, middle + 0.5)), bits));
}

// Q4_1 and Q5_1.
static td_tensor *pack_from_least(td_tensor *blocks, int bits) {
    td_tensor *most = number(blocks, (1 << bits) - 1), *least = td_min(blocks, TD_DIMS(1), true);
    td_tensor *step = divide_exactly(td_subtract(td_max(blocks, TD_DIMS(1), true), least), most);
    td_tensor *steps = td_minimum(in_steps(td_subtract(blocks, least), step), most);
    return JOIN(half_bytes(step), half_bytes(least),
                pack_small_codes(td_add(steps, number(blocks, 0.5)), bits));
}

static td_tensor *ratio(td_tensor *a, td_tensor *b) {
    return td_where(td_equal(b, number(b, 0)), number(b, 0), td_divide(a, b));
}

static td_tensor *nearest_codes(td_tensor *x, td_tensor *step, double least, double most) {
    return td_minimum(td_maximum(td_round(ratio(x, step)), number(x, least)), number(x, most));
}

static td_tensor *group_sum(td_tensor *a, td_tensor *b) {
    return td_sum(td_multiply(a, b), TD_DIMS(-1), true);
}

// Values are about scale * code - depth. A larger `merit` is a smaller weighted squared error.
typedef struct {
    td_tensor *scale, *depth, *merit;
} fit;

// The least-squares fit to given codes. A depth may not be negative.
static fit fit_codes(td_tensor *x, td_tensor *weights, td_tensor *codes, bool has_depth) {
    td_tensor *weighted = td_multiply(weights, codes), *zero = number(x, 0);
    td_tensor *code_code = group_sum(weighted, codes), *code_x = group_sum(weighted, x);
    td_tensor *scale = ratio(code_x, code_code);
    if (!has_depth) return (fit){scale, zero, td_multiply(scale, code_x)};
    td_tensor *total = td_sum(weights, TD_DIMS(-1), true), *sum_x = group_sum(weights, x),
              *sum_code = group_sum(weights, codes);
    td_tensor *determinant = td_subtract(td_multiply(total, code_code), td_square(sum_code));
    td_tensor *depth =
        ratio(td_subtract(td_multiply(sum_code, code_x), td_multiply(code_code, sum_x)), determinant);
    // Where all codes are equal, the determinant is only rounding.
    td_tensor *is_flat = td_less_equal(determinant, td_multiply(td_square(sum_code), number(x, 1e-5)));
    depth = td_maximum(td_where(is_flat, td_negative(ratio(sum_x, total)), depth), zero);
    scale = td_maximum(ratio(td_add(code_x, td_multiply(depth, sum_code)), code_code), zero);
    return (fit){scale, depth, td_subtract(td_multiply(scale, code_x), td_multiply(depth, sum_x))};
}

// The best fit among the codes that come from dividing each group's range into about `steps` steps. As in
// ggml, large values weigh more.
static fit search(td_tensor *groups, int steps, bool has_depth) {
    enum { TRIALS_EACH_WAY = 4 };
    const double spacing = 0.25;
    // Scaled to at most 1, so that no sum of cubes leaves the range of float32.
    td_tensor *size = td_max(td_abs(groups), TD_DIMS(-1), true), *x = ratio(groups, size);
    td_tensor *weights = td_add(td_abs(x), td_sqrt(td_mean(td_square(x), TD_DIMS(-1), true)));
    td_tensor *least = has_depth ? td_minimum(td_min(x, TD_DIMS(-1), true), number(x, 0)) : number(x, 0);
    td_tensor *range = has_depth ? td_subtract(td_max(x, TD_DIMS(-1), true), least) : td_negative(peak_of(x));
    fit best = {0};
    for (int trial = -TRIALS_EACH_WAY; trial <= TRIALS_EACH_WAY; trial++) {
        td_tensor *step = td_divide(range, number(x, steps + spacing * trial));
        td_tensor *codes =
            nearest_codes(td_subtract(x, least), step, has_depth ? 0 : -steps, has_depth ? steps : steps - 1);
        fit next = fit_codes(x, weights, codes, has_depth);
        td_tensor *is_better = best.merit ? td_greater(next.merit, best.merit) : NULL;
        best = !is_better
                   ? next
                   : (fit){td_where(is_better, next.scale, best.scale),
                           td_where(is_better, next.depth, best.depth), td_maximum(next.merit, best.merit)};
    }
    return (fit){td_multiply(best.scale, size), td_multiply(best.depth, size), NULL};
}

// Each group's value as a whole number of `*unit`, a float16 that the block shares.
static td_tensor *to_factors(td_tensor *values, double least, double most, td_tensor **unit) {
    values = td_squeeze(values, TD_DIMS(-1));
    *unit = as_half(td_divide(peak_of(values), number(values, least < 0 ? least : most)));
    return nearest_codes(values, *unit, least, most);
}

static td_tensor *for_groups(td_tensor *factors, td_tensor *unit) {
    return td_expand_dims(td_multiply(factors, unit), -1);
}

// The first four groups' factors have six bits of a byte, below the top two of the last four groups'.
static td_tensor *pack_six_bits(td_tensor *factors) {
    td_tensor *tops = td_floor(td_divide(td_slice(factors, 1, 4, 8, 1), number(factors, 16)));
    return td_astype(td_add(td_slice(factors, 1, 0, 4, 1), td_multiply(tops, number(factors, 64))), TD_U8);
}

// Q4_K and Q5_K.
static td_tensor *pack_groups_with_depths(td_tensor *blocks, int bits) {
    int most = (1 << bits) - 1;
    td_tensor *groups = td_reshape(blocks, TD_DIMS(-1, 8, 32)), *scale_unit, *depth_unit;
    fit best = search(groups, most, true);
    td_tensor *scales = to_factors(best.scale, 0, 63, &scale_unit),
              *depths = to_factors(best.depth, 0, 63, &depth_unit);
    td_tensor *codes = nearest_codes(td_add(groups, for_groups(depths, depth_unit)),
                                     for_groups(scales, scale_unit), 0, most);
    td_tensor *nibbles =
        pack_fields(JOIN(td_slice(scales, 1, 4, 8, 1), td_slice(depths, 1, 4, 8, 1)), 0, 4, 4);
    td_tensor *head = JOIN(half_bytes(scale_unit), half_bytes(depth_unit), pack_six_bits(scales),
                           pack_six_bits(depths), nibbles);
    td_tensor *low = pack_fields(codes, 0, 4, 32);
    return bits == 4 ? JOIN(head, low) : JOIN(head, pack_fields(codes, 4, 1, 32), low);
}

static td_tensor *pack_q6_k(td_tensor *blocks) {
    td_tensor *groups = td_reshape(blocks, TD_DIMS(-1, 16, 16)), *unit;
    td_tensor *scales = to_factors(search(groups, 32, false).scale, -128, 127, &unit);
    td_tensor *codes = td_add(nearest_codes(groups, for_groups(scales, unit), -32, 31), number(blocks, 32));
    return JOIN(pack_fields(codes, 0, 4, 64), pack_fields(codes, 4, 2, 32),
                td_bitcast(td_astype(scales, TD_I8), TD_U8), half_bytes(unit));
}

static td_tensor *pack(td_tensor *blocks, td_dtype dtype) {
    switch (dtype) {
    case TD_Q4_0: return pack_centered(blocks, 4);
    case TD_Q5_0: return pack_centered(blocks, 5);
    case TD_Q4_1: return pack_from_least(blocks, 4);
    case TD_Q5_1: return pack_from_least(blocks, 5);
    case TD_Q4_K: return pack_groups_with_depths(blocks, 4);
    case TD_Q5_K: return pack_groups_with_depths(blocks, 5);
    case TD_Q6_K: return pack_q6_k(blocks);
    default: return pack_q8_0(blocks);
    }
}

static td_status check(td_tensor *x, td_dtype dtype, td_error *error) {
    TDI_TRY(td_check(x, error));
    int block = (int)td_dtype_block(dtype);
    if ((dtype < TD_Q4_0 || dtype > TD_Q8_0) && (dtype < TD_Q4_K || dtype > TD_Q6_K))
        return tdi_fail(
            error, block > 1 ? TD_ERROR_UNSUPPORTED : TD_ERROR_DTYPE,
            "quantize: the dtype must be q4_0, q4_1, q5_0, q5_1, q8_0, q4_k, q5_k or q6_k, not %s",
            td_dtype_name(dtype) ? td_dtype_name(dtype) : "an unknown one");
    if (td_dtype_of(x) == TD_C64 || td_dtype_of(x) == TD_C128)
        return tdi_fail(error, TD_ERROR_DTYPE, "quantize: the values must be real, not %s",
                        td_dtype_name(td_dtype_of(x)));
    if (td_rank(x) == 0 || td_dim(x, -1) % block != 0)
        return tdi_fail(error, TD_ERROR_SHAPE, "quantize: the last axis must be a multiple of %d: shape %s",
                        block, tdi_show(td_shape(x)).text);
    return TD_OK;
}

td_tensor *td_quantize(td_tensor *x, td_dtype dtype) {
    td_context *context = td_context_of(x);
    td_error error;
    if (!context) return NULL;
    if (check(x, dtype, &error) != TD_OK) return td_poison(context, error.status, error.message);
    td_dims shape = td_shape(x);
    if (td_size(x) == 0) return td_from_host(context, dtype, shape, "", 0);

    td_scope scope = td_scope_begin(context);
    td_tensor *blocks = td_reshape(td_astype(x, TD_F32), TD_DIMS(-1, (int64_t)td_dtype_block(dtype)));
    td_tensor *packed = pack(blocks, dtype);
    shape.values[shape.count - 1] = -1;
    return td_scope_end(scope, td_bitcast(td_reshape(packed, shape), dtype));
}
