// Radix selection. Each pass counts the next digit of the keys that share the digits found so far, and so
// finds one more digit of the wanted key. All shapes are fixed, and nothing waits.
#include "ops/order_statistic.h"

#include "ops/pick.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS }; // The counts fit the smallest workgroup memory.

// Unsigned integers of 32 or 64 bits, in the order of the elements.
static td_tensor *keys_of(td_tensor *x, int bits) {
    td_dtype dtype = td_dtype_of(x), wide = bits == 64 ? TD_I64 : TD_I32, keys = bits == 64 ? TD_U64 : TD_U32;
    if (tdi_is_kind(dtype, TDI_KIND_BOOL | TDI_KIND_UNSIGNED)) return td_astype(x, keys);
    td_tensor *flips = tdi_constant_int(td_context_of(x), wide, bits == 64 ? INT64_MIN : INT32_MIN);
    if (tdi_is_kind(dtype, TDI_KIND_INTEGER)) return td_astype(td_bitwise_xor(x, flips), keys);
    x = tdi_bitcast(td_astype(x, bits == 64 ? TD_F64 : TD_F32), wide);
    flips = td_bitwise_or(flips, td_bitwise_right_shift(x, tdi_int_like(x, bits - 1)));
    return td_astype(td_bitwise_xor(x, flips), keys);
}

td_tensor *tdi_select_ranks(td_tensor *x, td_tensor *rank) {
    TDI_ACCEPT("quantile", x, rank);
    td_context *context = td_context_of(x);
    int bits = td_dtype_size(tdi_value_dtype(td_dtype_of(x))) == 8 ? 64 : 32;
    td_tensor *keys = keys_of(x, bits), *zeros = td_zeros(context, TD_I64, TD_DIMS(DIGITS));
    td_tensor *found = tdi_constant_int(context, td_dtype_of(keys), 0), *equals = NULL;
    for (int shift = (bits - 1) / DIGIT_BITS * DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        td_tensor *places = tdi_int_like(keys, shift), *last = tdi_int_like(keys, DIGITS - 1);
        td_tensor *digits = td_astype(td_bitwise_and(td_bitwise_right_shift(keys, places), last), TD_I32);
        td_tensor *takes_part =
            td_less_equal(td_bitwise_right_shift(td_bitwise_xor(keys, found), places), last);
        td_tensor *counts =
            td_scatter(zeros, &digits, 1, TD_DIMS(0), td_astype(takes_part, TD_I64), TD_SCATTER_ADD);
        td_tensor *is_lower = td_less_equal(td_cumulative_sum(counts, 0, TD_DTYPE_DEFAULT, false), rank);
        td_tensor *digit = td_count_nonzero(is_lower, TD_ALL_AXES, false);
        rank = td_subtract(rank, td_sum(td_multiply(counts, is_lower), TD_ALL_AXES, false));
        found = td_bitwise_or(found, td_bitwise_left_shift(td_astype(digit, td_dtype_of(keys)), places));
        equals = td_take(counts, digit, 0);
    }
    td_tensor *greatest = td_bitwise_invert(tdi_constant_int(context, td_dtype_of(keys), 0));
    td_tensor *above = td_min(td_where(td_greater(keys, found), keys, greatest), TD_ALL_AXES, false);
    td_tensor *pair[] = {found, td_where(td_less(tdi_plus(rank, 1), equals), found, above)};
    td_tensor *matches = td_equal(keys, td_expand_dims(td_stack(pair, 2, 0), 1));
    td_tensor *positions = td_iota(context, TD_I32, td_shape(x));
    positions = td_where(matches, positions, tdi_int_like(positions, td_size(x) - 1));
    return td_take(x, td_min(positions, TD_DIMS(1), false), 0);
}
