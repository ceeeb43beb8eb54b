// ggml's reference quantizers as tensor ops. Every step is exact or rounded once, so that any device
// gives the reference's bytes.
#include "base/error.h"
#include "treadle.h"

enum { BLOCK = 32 };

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

static td_tensor *join_block(td_tensor *step, td_tensor *codes) {
    td_tensor *parts[] = {td_bitcast(td_astype(step, TD_F16), TD_U8), codes};
    return td_concat(parts, 2, 1);
}

static td_tensor *pack_q8_0(td_tensor *blocks) {
    td_tensor *step = divide_exactly(td_max(td_abs(blocks), TD_DIMS(1), true), number(blocks, 127));
    td_tensor *steps = in_steps(blocks, step), *magnitude = td_abs(steps), *below = td_floor(magnitude);
    // Halves round away from zero, where td_round would take the even neighbour.
    td_tensor *rounded = td_add(below, td_greater_equal(magnitude, td_add(below, number(blocks, 0.5))));
    return join_block(step, td_bitcast(td_astype(td_copysign(rounded, steps), TD_I8), TD_U8));
}

static td_tensor *pack_q4_0(td_tensor *blocks) {
    td_tensor *peak = td_take_along_axis(blocks, td_argmax(td_abs(blocks), TD_DIMS(1), true), 1);
    td_tensor *step = divide_exactly(peak, number(blocks, -8));
    // Limiting the product before the offset also keeps a driver from fusing the two roundings into one.
    td_tensor *steps = td_minimum(in_steps(blocks, step), number(blocks, 7));
    td_tensor *codes = td_astype(td_add(steps, number(blocks, 8.5)), TD_U8);
    td_tensor *low = td_slice(codes, 1, 0, BLOCK / 2, 1), *high = td_slice(codes, 1, BLOCK / 2, BLOCK, 1);
    return join_block(step,
                      td_bitwise_or(low, td_bitwise_left_shift(high, td_scalar_int(td_context_of(high), 4))));
}

static td_status check(td_tensor *x, td_dtype dtype, td_error *error) {
    TDI_TRY(td_check(x, error));
    if (dtype != TD_Q8_0 && dtype != TD_Q4_0)
        return tdi_fail(error, td_dtype_block(dtype) > 1 ? TD_ERROR_UNSUPPORTED : TD_ERROR_DTYPE,
                        "quantize: the dtype must be q8_0 or q4_0, not %s",
                        td_dtype_name(dtype) ? td_dtype_name(dtype) : "an unknown one");
    if (td_dtype_of(x) == TD_C64 || td_dtype_of(x) == TD_C128)
        return tdi_fail(error, TD_ERROR_DTYPE, "quantize: the values must be real, not %s",
                        td_dtype_name(td_dtype_of(x)));
    if (td_rank(x) == 0 || td_dim(x, -1) % BLOCK != 0)
        return tdi_fail(error, TD_ERROR_SHAPE, "quantize: the last axis must be a multiple of %d: shape %s",
                        BLOCK, tdi_show(td_shape(x)).text);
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
    td_tensor *blocks = td_reshape(td_astype(x, TD_F32), TD_DIMS(-1, BLOCK));
    td_tensor *packed = dtype == TD_Q8_0 ? pack_q8_0(blocks) : pack_q4_0(blocks);
    shape.values[shape.count - 1] = -1;
    return td_scope_end(scope, td_bitcast(td_reshape(packed, shape), dtype));
}
