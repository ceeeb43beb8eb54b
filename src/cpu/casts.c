// Casts. A few have a loop of their own; the others take steps, of which only the last can round.
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "cpu/cpu.h"
#include "cpu/lanes.h"

static inline uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static const uint32_t SIGN = 0x80000000u, INFINITE = 0x7f800000u;
enum { HALF_REBIAS = (127 - 15) << 23, HALF_SHIFT = 23 - 10 };

static inline float from_half(uint16_t half) {
    uint32_t magnitude = half & 0x7fffu, shifted = magnitude << HALF_SHIFT;
    uint32_t is_special = -(uint32_t)(magnitude >= 0x7c00), is_small = -(uint32_t)(magnitude < 0x400);
    uint32_t normal = (shifted + HALF_REBIAS) | (is_special & INFINITE);
    uint32_t small = bits_of((float)(int32_t)magnitude * 0x1p-24f);
    return float_of((half & 0x8000u) << 16 | (small & is_small) | (normal & ~is_small));
}

static inline uint32_t shift_to_even(uint32_t bits, int shift) {
    return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static inline uint16_t to_half(float value) {
    uint32_t magnitude = bits_of(value) & ~SIGN;
    uint32_t half = shift_to_even(magnitude - HALF_REBIAS, HALF_SHIFT);
    // The last place of 0.5 is the least subnormal half, so the addition does the rounding.
    if (magnitude < bits_of(0x1p-14f)) half = bits_of(float_of(magnitude) + 0.5f) - bits_of(0.5f);
    if (magnitude >= bits_of(0x1p16f)) half = magnitude > INFINITE ? 0x7e00 : 0x7c00;
    return (uint16_t)(half | (bits_of(value) & SIGN) >> 16);
}

static inline uint16_t to_brain(float value) {
    uint32_t bits = bits_of(value);
    return (uint16_t)((bits & ~SIGN) > INFINITE ? bits >> 16 | 0x40 : shift_to_even(bits, 16));
}

// Rounding to odd keeps in the last bit whether anything was lost, so a second rounding is still right.
static float round_to_odd(double value) {
    float rounded = (float)value;
    if (rounded == value || isnan(value)) return rounded;
    return float_of((bits_of(rounded) - (fabsf(rounded) > fabs(value))) | 1);
}

static double integer_to_odd(uint64_t value) {
    const uint64_t lost = (1 << 11) - 1;
    return (double)(value >> 53 && value & lost ? (value & ~lost) | (lost + 1) : value);
}

// The bounds are powers of two, which a double holds exactly.
#define SATURATE(Type, least, most)                                                                          \
    (x >= 2.0 * (double)((most) / 2 + 1) ? (most) : x <= (double)(least) ? (least) : x == x ? (Type)x : 0)

// CAST(from, to, C type of from, C type of to, expression). An integer result is listed as signed, and
// serves the unsigned dtype of its size too, unless that has a row.
#define CASTS(CAST)                                                                                          \
    CAST(I8, I32, int8_t, int32_t, x)                                                                        \
    CAST(U8, I32, uint8_t, int32_t, x)                                                                       \
    CAST(BOOL, I32, uint8_t, int32_t, x != 0)                                                                \
    CAST(BOOL, BOOL, uint8_t, uint8_t, x != 0)                                                               \
    CAST(I16, I32, int16_t, int32_t, x)                                                                      \
    CAST(U16, I32, uint16_t, int32_t, x)                                                                     \
    CAST(I32, BOOL, int32_t, uint8_t, x != 0)                                                                \
    CAST(I32, I8, uint32_t, uint8_t, (uint8_t)x)                                                             \
    CAST(I32, I16, uint32_t, uint16_t, (uint16_t)x)                                                          \
    CAST(I32, I64, int32_t, int64_t, x)                                                                      \
    CAST(I32, F32, int32_t, float, (float)x)                                                                 \
    CAST(I32, F64, int32_t, double, x)                                                                       \
    CAST(U32, I64, uint32_t, int64_t, x)                                                                     \
    CAST(I64, BOOL, int64_t, uint8_t, x != 0)                                                                \
    CAST(I64, I32, uint64_t, uint32_t, (uint32_t)x)                                                          \
    CAST(I64, BF16, uint64_t, uint16_t,                                                                      \
         to_brain(round_to_odd(x >> 63 ? -integer_to_odd(-x) : integer_to_odd(x))))                          \
    CAST(I64, F32, int64_t, float, (float)x)                                                                 \
    CAST(I64, F64, int64_t, double, (double)x)                                                               \
    CAST(U64, BF16, uint64_t, uint16_t, to_brain(round_to_odd(integer_to_odd(x))))                           \
    CAST(U64, F32, uint64_t, float, (float)x)                                                                \
    CAST(U64, F64, uint64_t, double, (double)x)                                                              \
    CAST(F16, F32, uint16_t, float, from_half(x))                                                            \
    CAST(BF16, F32, uint16_t, uint32_t, (uint32_t)x << 16)                                                   \
    CAST(F32, F16, float, uint16_t, to_half(x))                                                              \
    CAST(F32, BF16, float, uint16_t, to_brain(x))                                                            \
    CAST(F32, F64, float, double, x)                                                                         \
    CAST(F32, C64, float, tdi_c64, ((tdi_c64){x, 0}))                                                        \
    CAST(F64, BOOL, double, uint8_t, x != 0)                                                                 \
    CAST(F64, I8, double, int8_t, SATURATE(int8_t, INT8_MIN, INT8_MAX))                                      \
    CAST(F64, I16, double, int16_t, SATURATE(int16_t, INT16_MIN, INT16_MAX))                                 \
    CAST(F64, I32, double, int32_t, SATURATE(int32_t, INT32_MIN, INT32_MAX))                                 \
    CAST(F64, I64, double, int64_t, SATURATE(int64_t, INT64_MIN, INT64_MAX))                                 \
    CAST(F64, U8, double, uint8_t, SATURATE(uint8_t, 0, UINT8_MAX))                                          \
    CAST(F64, U16, double, uint16_t, SATURATE(uint16_t, 0, UINT16_MAX))                                      \
    CAST(F64, U32, double, uint32_t, SATURATE(uint32_t, 0, UINT32_MAX))                                      \
    CAST(F64, U64, double, uint64_t, SATURATE(uint64_t, 0, UINT64_MAX))                                      \
    CAST(F64, F16, double, uint16_t, to_half(round_to_odd(x)))                                               \
    CAST(F64, BF16, double, uint16_t, to_brain(round_to_odd(x)))                                             \
    CAST(F64, F32, double, float, (float)x)                                                                  \
    CAST(F64, C128, double, tdi_c128, ((tdi_c128){x, 0}))                                                    \
    CAST(C64, F32, tdi_c64, float, x.real)                                                                   \
    CAST(C64, C128, tdi_c64, tdi_c128, ((tdi_c128){x.real, x.imag}))                                         \
    CAST(C128, BOOL, tdi_c128, uint8_t, x.real != 0 || x.imag != 0)                                          \
    CAST(C128, F64, tdi_c128, double, x.real)                                                                \
    CAST(C128, C64, tdi_c128, tdi_c64, ((tdi_c64){(float)x.real, (float)x.imag}))

#define DEFINE(from, to, From, To, expression) TDI_LOOP(cast_##from##_##to, To, From, expression)
CASTS(DEFINE)

static tdi_cpu_loop *find_loop(td_dtype from, td_dtype to) {
#define CASE(source, target, From, To, expression)                                                           \
    case TD_##source *TDI_DTYPE_COUNT + TD_##target: return cast_##source##_##target;
    switch (from * TDI_DTYPE_COUNT + to) {
        CASTS(CASE)
    default: return NULL;
    }
}

static td_dtype as_signed(td_dtype dtype) {
    return tdi_is_kind(dtype, TDI_KIND_UNSIGNED) ? dtype - TD_U8 + TD_I8 : dtype;
}

// The dtype to pass through, for a pair without a loop.
static td_dtype next_step(td_dtype from, td_dtype to) {
    if (from == TD_C64) return to == TD_BOOL ? TD_C128 : TD_F32;
    if (from == TD_C128) return TD_F64;
    if (tdi_is_kind(to, TDI_KIND_COMPLEX)) return tdi_real_dtype(to);
    if (tdi_is_kind(from, TDI_KIND_FLOAT)) return from == TD_F32 ? TD_F64 : TD_F32;
    if (tdi_dtypes[from].size < 4 || !tdi_is_kind(to, TDI_KIND_FLOAT)) return TD_I32;
    return from == TD_U32 ? TD_I64 : TD_F64;
}

static void convert_piece(td_dtype from, td_dtype to, void *result, const void *values, int count) {
    if (tdi_dtypes[from].kind <= TDI_KIND_SIGNED && tdi_dtypes[to].kind <= TDI_KIND_SIGNED) {
        // Integers wrap, so signedness matters only in one that grows.
        to = as_signed(to);
        if (tdi_dtypes[to].size <= tdi_dtypes[from].size) from = as_signed(from);
    }
    tdi_cpu_loop *loop = find_loop(from, to);
    if (loop) {
        loop(result, values, values, count);
    } else if (from == to) {
        memcpy(result, values, (size_t)tdi_round_up(count, TDI_CPU_LANES) * tdi_dtypes[to].size);
    } else {
        tdi_cpu_piece between;
        td_dtype step = next_step(from, to);
        convert_piece(from, step, &between, values, count);
        convert_piece(step, to, result, &between, count);
    }
}

void tdi_cpu_convert(td_dtype from, td_dtype to, void *result, const void *values, int64_t count) {
    for (int64_t done = 0; done < count; done += TDI_CPU_PIECE)
        convert_piece(from, to, (char *)result + done * tdi_dtypes[to].size,
                      (const char *)values + done * tdi_dtypes[from].size,
                      (int)tdi_min(count - done, TDI_CPU_PIECE));
}

tdi_scalar tdi_scalar_cast(td_dtype from, td_dtype to, tdi_scalar value) {
    tdi_scalar values[TDI_CPU_LANES] = {value}, results[TDI_CPU_LANES], result = {0};
    convert_piece(from, to, results, values, 1);
    memcpy(&result, results, tdi_dtypes[to].size);
    return result;
}
