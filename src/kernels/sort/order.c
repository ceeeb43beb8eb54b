#include "kernels/sort/order.h"

td_dtype tdi_order_dtype(const td_context *context, td_dtype dtype) {
    if (!tdi_on_host(context)) return dtype == TD_BOOL ? TD_U32 : tdi_dtypes[dtype].compute;
    if (tdi_is_kind(dtype, TDI_KIND_COMPLEX)) return TD_C128;
    return tdi_is_kind(dtype, TDI_KIND_FLOAT)    ? TD_F64
           : tdi_is_kind(dtype, TDI_KIND_SIGNED) ? TD_I64
                                                 : TD_U64;
}

void tdi_setup_order(tdi_setup *setup, bool descending, bool signed_zeros) {
    td_dtype dtype = tdi_port_dtype(setup, 0), part = tdi_real_dtype(dtype);
    tdi_setup_dtype(setup, "T", dtype);
    tdi_setup_dtype(setup, "P", part);
    tdi_setup_constant(setup, "SINGLE", part == TD_F32);
    tdi_setup_constant(setup, "INEXACT", tdi_is_kind(part, TDI_KIND_FLOAT));
    tdi_setup_constant(setup, "COMPLEX", dtype != part);
    tdi_setup_constant(setup, "DESCENDING", descending);
    tdi_setup_constant(setup, "SIGNED_ZEROS", signed_zeros);
    tdi_setup_include(setup, "kernels/sort/order.wgsl");
}

// Turns the bits of f32 values into i32 values in the same order, and back.
static td_tensor *mirror_negatives(td_tensor *bits, bool descending, bool back) {
    if (descending && back) bits = td_bitwise_invert(bits);
    bits = td_where(tdi_is_below(bits, 0), td_bitwise_xor(bits, tdi_int_like(bits, INT32_MAX)), bits);
    return descending && !back ? td_bitwise_invert(bits) : bits;
}

td_tensor *tdi_to_ordinals(td_tensor *x, bool descending) {
    return td_where(td_isnan(x), tdi_int_like(x, INT32_MAX),
                    mirror_negatives(tdi_bitcast(x, TD_I32), descending, false));
}

td_tensor *tdi_from_ordinals(td_tensor *ordinals, bool descending) {
    enum { QUIET_NAN_BITS = 0x7fc00000 };
    td_tensor *bits =
        td_where(tdi_is_below(ordinals, INT32_MAX), mirror_negatives(ordinals, descending, true),
                 tdi_int_like(ordinals, QUIET_NAN_BITS));
    return tdi_bitcast(bits, TD_F32);
}

td_tensor *tdi_order_keys(td_tensor *x, bool descending) {
    x = td_astype(x, tdi_compute_dtype(x));
    bool is_wide = td_dtype_of(x) == TD_F64;
    td_dtype dtype = is_wide ? TD_I64 : TD_I32;
    td_tensor *greatest = tdi_constant_int(td_context_of(x), dtype, is_wide ? INT64_MAX : INT32_MAX);
    td_tensor *magnitude = td_bitwise_and(tdi_bitcast(x, dtype), greatest), *negated = td_negative(magnitude);
    return td_where(
        td_isnan(x), greatest,
        td_where(td_signbit(x), descending ? magnitude : negated, descending ? negated : magnitude));
}

#define SIGN_BIT ((uint64_t)1 << 63)

static bool is_nan_bits(uint64_t bits) { return (bits & ~SIGN_BIT) > 0x7ff0000000000000u; }

static uint64_t float_ordinal(uint64_t bits) {
    return is_nan_bits(bits) ? 0 : bits & SIGN_BIT ? SIGN_BIT - (bits & ~SIGN_BIT) : SIGN_BIT + bits;
}

static tdi_ordinal ordinal_of(td_dtype dtype, const uint64_t *words) {
    if (dtype == TD_U64) return (tdi_ordinal){.real = words[0]};
    if (dtype == TD_I64) return (tdi_ordinal){.real = words[0] ^ SIGN_BIT};
    uint64_t imaginary = dtype == TD_C128 ? words[1] : 0;
    return (tdi_ordinal){float_ordinal(words[0]), float_ordinal(imaginary),
                         2u * is_nan_bits(words[0]) + is_nan_bits(imaginary), 0};
}

void tdi_load_ordinals(tdi_cpu_call *call, int port, int64_t row, int64_t start, int64_t count,
                       bool descending, tdi_ordinal *ordinals) {
    td_dtype dtype = tdi_cpu_port_dtype(call, port);
    uint64_t words[2 * TDI_CPU_BLOCK], flip = descending ? UINT64_MAX : 0;
    for (int64_t done = 0; done < count; done += TDI_CPU_BLOCK) {
        int64_t block = tdi_min(TDI_CPU_BLOCK, count - done);
        tdi_cpu_load(call, port, (int64_t[]){row, start + done}, 1, block, words);
        for (int64_t i = 0; i < block; i++) {
            tdi_ordinal *ordinal = &ordinals[done + i];
            *ordinal = ordinal_of(dtype, &words[dtype == TD_C128 ? 2 * i : i]);
            ordinal->real ^= flip;
            ordinal->imaginary ^= flip;
            ordinal->position = (int32_t)(start + done + i);
        }
    }
}
