// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) from elementwise ops, so that it fuses into its
// readers. Each element has a block of its own: the input is its position and the caller's counter, the key
// the seed.
#include <math.h>

#include "ops/pick.h"

enum { ROUNDS = 10 };
static const uint32_t multipliers[2] = {0xD2511F53, 0xCD9E8D57}, key_steps[2] = {0x9E3779B9, 0xBB67AE85};

typedef struct {
    td_tensor *words[4];
} block;

static td_tensor *shift_right(td_tensor *x, int bits) {
    return td_bitwise_right_shift(x, tdi_int_like(x, bits));
}

static td_tensor *multiply_high(td_tensor *a, td_tensor *b) {
    return tdi_elementwise(TDI_OP_MULTIPLY_HIGH, TD_U32, TDI_TENSORS(a, b));
}

static td_tensor *joined(td_tensor *low, td_tensor *high) {
    return td_bitwise_or(td_astype(low, TD_U64),
                         td_bitwise_left_shift(td_astype(high, TD_U64), tdi_int_like(high, 32)));
}

static block philox(uint64_t seed, td_tensor *counter, td_dims shape) {
    td_context *context = counter->context;
    td_tensor *position = td_iota(context, TD_I32, shape),
              *position_high = tdi_constant_int(context, TD_U32, 0);
    if (tdi_is_poison(position) || td_size(position) > INT32_MAX) {
        position = td_iota(context, TD_I64, shape);
        position_high = td_astype(shift_right(position, 32), TD_U32);
    }
    counter = td_astype(td_reshape(counter, TD_NO_DIMS), TD_U64);
    block state = {{td_astype(position, TD_U32), position_high, td_astype(counter, TD_U32),
                    td_astype(shift_right(counter, 32), TD_U32)}};
    td_tensor *factors[] = {tdi_constant_int(context, TD_U32, multipliers[0]),
                            tdi_constant_int(context, TD_U32, multipliers[1])};
    for (uint32_t round = 0; round < ROUNDS; round++) {
        block next;
        for (size_t half = 0; half < 2; half++) {
            td_tensor *key =
                tdi_constant_int(context, TD_U32, (uint32_t)(seed >> 32 * half) + round * key_steps[half]);
            td_tensor *other = state.words[2 - 2 * half], *factor = factors[1 - half];
            next.words[2 * half] =
                td_bitwise_xor(td_bitwise_xor(multiply_high(other, factor), state.words[2 * half + 1]), key);
            next.words[2 * half + 1] = td_multiply(other, factor);
        }
        state = next;
    }
    return state;
}

// NULL if the arguments are sound, else poison.
static td_tensor *refusal(const char *op, td_tensor *counter, td_dtype dtype, unsigned kinds, td_dims shape) {
    TDI_ACCEPT(op, counter);
    td_context *context = counter->context;
    TDI_CHECK(context, tdi_check_dtype(op, dtype, &error));
    TDI_CHECK(context, tdi_check_shape(op, shape, &error));
    if (!tdi_is_kind(dtype, kinds) || tdi_is_quantized(dtype))
        return tdi_refuse(context, TD_ERROR_DTYPE, "%s: cannot draw %s values", op, td_dtype_name(dtype));
    if (!tdi_is_kind(td_dtype_of(counter), TDI_KIND_INTEGER) || td_size(counter) != 1)
        return tdi_refuse(context, TD_ERROR_ARGUMENT,
                          "%s: the counter must be one integer, but is %s of shape %s", op,
                          td_dtype_name(td_dtype_of(counter)), tdi_show(td_shape(counter)).text);
    return NULL;
}

// A multiple of 2^-digits below 1, from the leading bits of a pair of words. Every step is exact.
static td_tensor *fraction(td_tensor *const *words, td_dtype dtype) {
    int digits = dtype == TD_F64 ? 53 : dtype == TD_F32 ? 24 : dtype == TD_F16 ? 11 : 8;
    td_tensor *bits = dtype == TD_F64 ? shift_right(joined(words[0], words[1]), 64 - digits)
                                      : shift_right(words[0], 32 - digits);
    td_tensor *whole = td_astype(bits, tdi_dtypes[dtype].compute);
    return td_astype(td_multiply(whole, td_scalar(td_context_of(whole), ldexp(1, -digits))), dtype);
}

td_tensor *td_random_bits(uint64_t seed, td_tensor *counter, td_dtype dtype, td_dims shape) {
    td_tensor *poison = refusal("random_bits", counter, dtype, TDI_KIND_BOOL | TDI_KIND_INTEGER, shape);
    if (poison || !counter) return poison;
    td_scope scope = td_scope_begin(counter->context);
    block state = philox(seed, counter, shape);
    td_tensor *bits = dtype == TD_BOOL            ? shift_right(state.words[0], 31)
                      : td_dtype_size(dtype) == 8 ? joined(state.words[0], state.words[1])
                                                  : state.words[0];
    return td_scope_end(scope, td_astype(bits, dtype));
}

td_tensor *td_random_uniform(uint64_t seed, td_tensor *counter, td_dtype dtype, td_dims shape) {
    td_tensor *poison = refusal("random_uniform", counter, dtype, TDI_KIND_FLOAT, shape);
    if (poison || !counter) return poison;
    td_scope scope = td_scope_begin(counter->context);
    block state = philox(seed, counter, shape);
    return td_scope_end(scope, fraction(state.words, dtype));
}

// Box and Muller's transform.
td_tensor *td_random_normal(uint64_t seed, td_tensor *counter, td_dtype dtype, td_dims shape) {
    td_tensor *poison = refusal("random_normal", counter, dtype, TDI_KIND_FLOAT, shape);
    if (poison || !counter) return poison;
    td_scope scope = td_scope_begin(counter->context);
    block state = philox(seed, counter, shape);
    td_dtype compute = tdi_dtypes[dtype].compute;
    td_tensor *tail = td_subtract(td_scalar(scope.context, 1), fraction(state.words, compute));
    td_tensor *radius = td_sqrt(tdi_times(td_log(tail), -2));
    td_tensor *half_turns = tdi_times(fraction(state.words + 2, compute), 2);
    return td_scope_end(
        scope, td_astype(td_multiply(radius, tdi_elementwise(TDI_OP_COSPI, compute, &half_turns, 1)), dtype));
}

// floor(state * range / 2^128) by long multiplication, so that the bias is below 2^-64 without a retry.
// `range` is given in one or two limbs of 32 bits, as u64.
static td_tensor *scaled(const block *state, td_tensor *const *range, size_t limbs, td_context *context) {
    td_tensor *mask = td_scalar_int(context, UINT32_MAX), *zero = tdi_constant_int(context, TD_U64, 0);
    td_tensor *partial[2] = {zero, zero};
    for (size_t word = 0; word < 4; word++) {
        td_tensor *carry = zero;
        for (size_t limb = 0; limb < limbs; limb++) {
            td_tensor *product = td_multiply(td_astype(state->words[word], TD_U64), range[limb]);
            td_tensor *sum = td_add(td_add(product, partial[limb]), carry);
            if (limb > 0) partial[limb - 1] = td_bitwise_and(sum, mask);
            carry = shift_right(sum, 32);
        }
        partial[limbs - 1] = carry;
    }
    return joined(partial[0], partial[1]);
}

td_tensor *td_random_integers(uint64_t seed, td_tensor *counter, td_dtype dtype, td_dims shape, int64_t low,
                              int64_t high) {
    const char *op = "random_integers";
    td_tensor *poison = refusal(op, counter, dtype, TDI_KIND_INTEGER, shape);
    if (poison || !counter) return poison;
    td_context *context = counter->context;
    if (low >= high)
        return tdi_refuse(context, TD_ERROR_ARGUMENT,
                          "%s: the range from %" PRId64 " to %" PRId64 " is empty", op, low, high);
    td_scope scope = td_scope_begin(context);
    td_tensor *least = tdi_convert(op, td_scalar_int(context, low), dtype);
    td_tensor *greatest = tdi_convert(op, td_scalar_int(context, high - 1), dtype);
    if (tdi_is_poison(greatest)) return td_scope_end(scope, greatest);
    block state = philox(seed, counter, shape);
    uint64_t range = (uint64_t)high - (uint64_t)low;
    td_tensor *limbs[] = {td_scalar_uint(context, range & UINT32_MAX), td_scalar_uint(context, range >> 32)};
    return td_scope_end(scope,
                        td_add(least, td_astype(scaled(&state, limbs, range >> 32 ? 2 : 1, context), dtype)));
}

td_tensor *td_random_between(uint64_t seed, td_tensor *counter, td_dtype dtype, td_dims shape,
                             td_tensor *least, td_tensor *greatest) {
    const char *op = "random_between";
    td_tensor *poison = refusal(op, counter, dtype, TDI_KIND_INTEGER, shape);
    if (poison || !counter) return poison;
    TDI_ACCEPT(op, counter, least, greatest);
    td_context *context = td_context_of(counter);
    const unsigned whole = TDI_KIND_BOOL | TDI_KIND_INTEGER;
    if (!tdi_is_kind(td_dtype_of(least), whole) || !tdi_is_kind(td_dtype_of(greatest), whole))
        return tdi_refuse(context, TD_ERROR_DTYPE, "%s: the bounds must be integers, not %s and %s", op,
                          td_dtype_name(td_dtype_of(least)), td_dtype_name(td_dtype_of(greatest)));
    td_scope scope = td_scope_begin(context);
    td_tensor *low = td_broadcast_to(tdi_convert(op, least, dtype), shape);
    td_tensor *high = td_broadcast_to(tdi_convert(op, greatest, dtype), shape);
    td_tensor *range = tdi_plus(td_subtract(td_astype(high, TD_U64), td_astype(low, TD_U64)), 1);
    td_tensor *limbs[] = {td_bitwise_and(range, td_scalar_int(context, UINT32_MAX)), shift_right(range, 32)};
    block state = philox(seed, counter, shape);
    // A range of 2^64 has wrapped round to zero.
    td_tensor *steps =
        td_where(range, scaled(&state, limbs, 2, context), joined(state.words[2], state.words[3]));
    tdi_fault fault = {TD_ERROR_ARGUMENT, op, "%s: the range from %" PRId64 " to %" PRId64 " is empty"};
    td_tensor *values = td_add(low, td_astype(steps, dtype));
    return td_scope_end(scope, tdi_require(values, td_less_equal(low, high), low, high, fault));
}
