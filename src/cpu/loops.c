// The scalar ops. A dtype without a loop for an op borrows that of a wider one, and rounds or wraps the
// result.
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "cpu/lanes.h"

// Signed arithmetic goes through unsigned types, where it wraps.
static int64_t floor_quotient(int64_t x, int64_t y) {
    if (y == 0) return 0;
    if (y == -1) return (int64_t)(0 - (uint64_t)x);
    return x / y - (x % y != 0 && (x < 0) != (y < 0));
}

static uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) power *= base;
    return power;
}

static uint64_t high_product(uint64_t x, uint64_t y) {
    uint64_t x_low = (uint32_t)x, y_low = (uint32_t)y, x_high = x >> 32, y_high = y >> 32;
    uint64_t middle = x_high * y_low + (x_low * y_low >> 32);
    return x_high * y_high + (middle >> 32) + (((uint32_t)middle + x_low * y_high) >> 32);
}

// For any float of at most 64 bits, given the bits of its sign and of its infinity.
static uint64_t next_bits(uint64_t x, uint64_t y, uint64_t sign, uint64_t infinity) {
    uint64_t from = x & ~sign, to = y & ~sign;
    if (from > infinity || to > infinity) return from > infinity ? x : y;
    if (x == y || (from | to) == 0) return y;
    if (from == 0) return (y & sign) | 1;
    return (x ^ y) & sign || to < from ? x - 1 : x + 1;
}

// Python's rule, in the operands' own precision: the quotient that goes with the exact remainder.
#define DEFINE_FLOOR_DIVIDE(name, Type, suffix)                                                              \
    static Type name(Type x, Type y) {                                                                       \
        if (y == 0) return x / y;                                                                            \
        Type rest = fmod##suffix(x, y), quotient = (x - rest) / y;                                           \
        if (rest != 0 && (y < 0) != (rest < 0)) quotient -= 1;                                               \
        if (quotient == 0) return copysign##suffix(0, x / y);                                                \
        Type whole = floor##suffix(quotient);                                                                \
        return quotient - whole > (Type)0.5 ? whole + 1 : whole;                                             \
    }
DEFINE_FLOOR_DIVIDE(floor_divide_F32, float, f)
DEFINE_FLOOR_DIVIDE(floor_divide_F64, double, )

// In double precision the cancellation costs no digit of a float, and exp is far quicker than tanh.
static float float_tanh(float x) {
    return fabsf(x) < 0x1p-13f ? x : copysignf((float)(1 - 2 / (exp(2.0 * fabsf(x)) + 1)), x);
}

// NumPy orders complex numbers by their real parts, then by their imaginary ones.
static bool complex_is_nan(tdi_c128 x) { return isnan(x.real) || isnan(x.imag); }
static bool complex_equal(tdi_c128 x, tdi_c128 y) { return x.real == y.real && x.imag == y.imag; }
static bool complex_less(tdi_c128 x, tdi_c128 y) {
    return !complex_is_nan(x) && !complex_is_nan(y) && (x.real == y.real ? x.imag < y.imag : x.real < y.real);
}

// Each row is FAST or SLOW(op, dtype, C type of the result, C type of the operands, expression).
#define ORDER_LOOPS(FAST, D, T)                                                                              \
    FAST(MAXIMUM, D, T, T, ((x > y) | IS_NAN_##D(x)) ? x : y)                                                \
    FAST(MINIMUM, D, T, T, ((x < y) | IS_NAN_##D(x)) ? x : y)                                                \
    FAST(EQUAL, D, uint8_t, T, x == y)                                                                       \
    FAST(NOT_EQUAL, D, uint8_t, T, x != y)                                                                   \
    FAST(LESS, D, uint8_t, T, x < y)                                                                         \
    FAST(LESS_EQUAL, D, uint8_t, T, x <= y)
#define IS_NAN_I32(x) false
#define IS_NAN_I64(x) false
#define IS_NAN_U64(x) false
#define IS_NAN_F32(x) ((x) != (x))
#define IS_NAN_F64(x) ((x) != (x))

#define BIT_LOOPS(FAST, D, U, ones)                                                                          \
    FAST(BITWISE_INVERT, D, U, U, x ^ (ones))                                                                \
    FAST(BITWISE_AND, D, U, U, (x) & (y))                                                                    \
    FAST(BITWISE_OR, D, U, U, x | y)                                                                         \
    FAST(BITWISE_XOR, D, U, U, x ^ y)

#define INTEGER_LOOPS(FAST, D, T, U)                                                                         \
    ORDER_LOOPS(FAST, D, T)                                                                                  \
    BIT_LOOPS(FAST, D, U, ~(U)0)                                                                             \
    FAST(ABS, D, U, T, x < 0 ? -(U)x : (U)x)                                                                 \
    FAST(NEGATIVE, D, U, U, -x)                                                                              \
    FAST(ADD, D, U, U, x + y)                                                                                \
    FAST(SUBTRACT, D, U, U, x - y)                                                                           \
    FAST(MULTIPLY, D, U, U, (x) * (y))                                                                       \
    FAST(BITWISE_LEFT_SHIFT, D, U, U, y < 8 * sizeof x ? x << y : 0)                                         \
    FAST(BITWISE_RIGHT_SHIFT, D, T, T, x >> ((U)y < 8 * sizeof x ? (U)y : 8 * sizeof x - 1))

#define FLOAT_LOOPS(FAST, SLOW, D, T, suffix, C, Complex)                                                    \
    ORDER_LOOPS(FAST, D, T)                                                                                  \
    FAST(ABS, D, T, T, fabs##suffix(x))                                                                      \
    FAST(NEGATIVE, D, T, T, -x)                                                                              \
    FAST(ADD, D, T, T, x + y)                                                                                \
    FAST(SUBTRACT, D, T, T, x - y)                                                                           \
    FAST(MULTIPLY, D, T, T, (x) * (y))                                                                       \
    FAST(DIVIDE, D, T, T, x / y)                                                                             \
    FAST(COMPLEX, D, Complex, T, ((Complex){x, y}))                                                          \
    SLOW(SQRT, D, T, T, sqrt##suffix(x))                                                                     \
    SLOW(EXP, D, T, T, exp##suffix(x))                                                                       \
    SLOW(FLOOR_DIVIDE, D, T, T, floor_divide_##D(x, y))                                                      \
    FAST(REAL, C, T, Complex, x.real)                                                                        \
    FAST(IMAG, C, T, Complex, x.imag)                                                                        \
    FAST(CONJ, C, Complex, Complex, ((Complex){x.real, -x.imag}))                                            \
    FAST(NEGATIVE, C, Complex, Complex, ((Complex){-x.real, -x.imag}))                                       \
    FAST(ADD, C, Complex, Complex, ((Complex){x.real + y.real, x.imag + y.imag}))                            \
    FAST(SUBTRACT, C, Complex, Complex, ((Complex){x.real - y.real, x.imag - y.imag}))                       \
    FAST(MULTIPLY, C, Complex, Complex,                                                                      \
         ((Complex){x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real}))

#define LOOPS(FAST, SLOW)                                                                                    \
    BIT_LOOPS(FAST, BOOL, uint8_t, 1)                                                                        \
    INTEGER_LOOPS(FAST, I32, int32_t, uint32_t)                                                              \
    INTEGER_LOOPS(FAST, I64, int64_t, uint64_t)                                                              \
    FAST(BITWISE_RIGHT_SHIFT, U32, uint32_t, uint32_t, y < 32 ? x >> y : 0)                                  \
    FAST(BIT_COUNT, U32, uint32_t, uint32_t, (uint32_t)__builtin_popcount(x))                                \
    FAST(MULTIPLY_HIGH, U32, uint32_t, uint32_t, (uint32_t)((uint64_t)x * y >> 32))                          \
    SLOW(SIGN, I64, int64_t, int64_t, (x > 0) - (x < 0))                                                     \
    SLOW(FLOOR_DIVIDE, I64, int64_t, int64_t, floor_quotient(x, y))                                          \
    SLOW(REMAINDER, I64, uint64_t, int64_t,                                                                  \
         y ? (uint64_t)x - (uint64_t)floor_quotient(x, y) * (uint64_t)y : 0)                                 \
    SLOW(POW, I64, uint64_t, int64_t,                                                                        \
         y >= 0 || x == 1 || x == -1 ? wrapping_power((uint64_t)x, (uint64_t)y) : 0)                         \
    ORDER_LOOPS(SLOW, U64, uint64_t)                                                                         \
    SLOW(ABS, U64, uint64_t, uint64_t, x)                                                                    \
    SLOW(SIGN, U64, uint64_t, uint64_t, x != 0)                                                              \
    SLOW(BITWISE_RIGHT_SHIFT, U64, uint64_t, uint64_t, y < 64 ? x >> y : 0)                                  \
    SLOW(MULTIPLY_HIGH, U64, uint64_t, uint64_t, high_product(x, y))                                         \
    SLOW(FLOOR_DIVIDE, U64, uint64_t, uint64_t, y ? x / y : 0)                                               \
    SLOW(REMAINDER, U64, uint64_t, uint64_t, y ? x % y : 0)                                                  \
    SLOW(POW, U64, uint64_t, uint64_t, wrapping_power(x, y))                                                 \
    SLOW(NEXTAFTER, F16, uint16_t, uint16_t, (uint16_t)next_bits(x, y, 0x8000, 0x7c00))                      \
    SLOW(NEXTAFTER, BF16, uint16_t, uint16_t, (uint16_t)next_bits(x, y, 0x8000, 0x7f80))                     \
    SLOW(NEXTAFTER, F32, uint32_t, uint32_t, (uint32_t)next_bits(x, y, 1u << 31, 0xffu << 23))               \
    SLOW(NEXTAFTER, F64, uint64_t, uint64_t, next_bits(x, y, 1ull << 63, 0x7ffull << 52))                    \
    FLOAT_LOOPS(FAST, SLOW, F32, float, f, C64, tdi_c64)                                                     \
    FLOAT_LOOPS(FAST, SLOW, F64, double, , C128, tdi_c128)                                                   \
    SLOW(TANH, F32, float, float, float_tanh(x))                                                             \
    FAST(SIGNBIT, F64, uint8_t, uint64_t, (uint8_t)(x >> 63))                                                \
    FAST(ISNAN, F64, uint8_t, double, x != x)                                                                \
    FAST(ISINF, F64, uint8_t, double, fabs(x) == INFINITY)                                                   \
    FAST(ISFINITE, F64, uint8_t, double, fabs(x) < INFINITY)                                                 \
    SLOW(ABS, C128, double, tdi_c128, hypot(x.real, x.imag))                                                 \
    SLOW(ISNAN, C128, uint8_t, tdi_c128, complex_is_nan(x))                                                  \
    SLOW(ISINF, C128, uint8_t, tdi_c128, fabs(x.real) == INFINITY || fabs(x.imag) == INFINITY)               \
    SLOW(ISFINITE, C128, uint8_t, tdi_c128, fabs(x.real) < INFINITY && fabs(x.imag) < INFINITY)              \
    SLOW(MAXIMUM, C128, tdi_c128, tdi_c128,                                                                  \
         !complex_is_nan(x) && (complex_is_nan(y) || complex_less(x, y)) ? y : x)                            \
    SLOW(MINIMUM, C128, tdi_c128, tdi_c128,                                                                  \
         !complex_is_nan(x) && (complex_is_nan(y) || complex_less(y, x)) ? y : x)                            \
    SLOW(EQUAL, C128, uint8_t, tdi_c128, complex_equal(x, y))                                                \
    SLOW(NOT_EQUAL, C128, uint8_t, tdi_c128, !complex_equal(x, y))                                           \
    SLOW(LESS, C128, uint8_t, tdi_c128, complex_less(x, y))                                                  \
    SLOW(LESS_EQUAL, C128, uint8_t, tdi_c128, complex_less(x, y) || complex_equal(x, y))

#define DEFINE_FAST(op, D, Result, Operand, expression) TDI_LOOP(loop_##op##_##D, Result, Operand, expression)
#define DEFINE_SLOW(op, D, Result, Operand, expression)                                                      \
    TDI_SLOW_LOOP(loop_##op##_##D, Result, Operand, expression)
LOOPS(DEFINE_FAST, DEFINE_SLOW)

// Whether the op gives the same bits for signed and for unsigned integers.
static bool ignores_sign(tdi_op op) {
    switch (op) {
    case TDI_OP_NEGATIVE:
    case TDI_OP_ADD:
    case TDI_OP_SUBTRACT:
    case TDI_OP_MULTIPLY:
    case TDI_OP_BITWISE_INVERT:
    case TDI_OP_BITWISE_AND:
    case TDI_OP_BITWISE_OR:
    case TDI_OP_BITWISE_XOR:
    case TDI_OP_BITWISE_LEFT_SHIFT: return true;
    default: return false;
    }
}

static tdi_cpu_loop *find_loop(tdi_op op, td_dtype dtype) {
    if ((dtype == TD_U32 || dtype == TD_U64) && ignores_sign(op)) dtype = dtype == TD_U32 ? TD_I32 : TD_I64;
#define CASE(ID, D, Result, Operand, expression)                                                             \
    case TD_##D *TDI_OP_COUNT + TDI_OP_##ID: return loop_##ID##_##D;
    switch (dtype * TDI_OP_COUNT + op) {
        LOOPS(CASE, CASE)
    default: return NULL;
    }
}

static td_dtype wider(td_dtype dtype) {
    if (dtype == TD_C64) return TD_C128;
    if (tdi_is_kind(dtype, TDI_KIND_FLOAT)) return dtype == TD_F32 ? TD_F64 : TD_F32;
    return tdi_dtypes[dtype].size < 4 ? TD_I32 : TD_I64;
}

static void apply_piece(tdi_op op, td_dtype dtype, void *result, const void *a, const void *b, int count);

static void apply_widened(tdi_op op, td_dtype dtype, void *result, const void *a, const void *b, int count) {
    tdi_cpu_piece wide_a, wide_b, wide_result;
    td_dtype wide = wider(dtype);
    // A slow loop leaves the padding alone, and the cast after it reads that.
    size_t size = tdi_dtypes[tdi_op_result(op, wide)].size;
    memset(wide_result.bytes + (size_t)count * size, 0, (size_t)(-count & (TDI_CPU_LANES - 1)) * size);
    tdi_cpu_convert(dtype, wide, &wide_a, a, count);
    if (b != a) tdi_cpu_convert(dtype, wide, &wide_b, b, count);
    apply_piece(op, wide, &wide_result, &wide_a, b != a ? &wide_b : &wide_a, count);
    tdi_cpu_convert(tdi_op_result(op, wide), tdi_op_result(op, dtype), result, &wide_result, count);
}

static void apply_piece(tdi_op op, td_dtype dtype, void *result, const void *a, const void *b, int count) {
    tdi_cpu_loop *loop = find_loop(op, dtype);
    if (loop)
        loop(result, a, b, count);
    else if (dtype == TD_F64)
        tdi_cpu_real_function(op, result, a, b, count);
    else if (dtype == TD_C128)
        tdi_cpu_complex_function(op, result, a, b, count);
    else
        apply_widened(op, dtype, result, a, b, count);
}

void tdi_cpu_apply(tdi_op op, td_dtype dtype, void *result, const void *a, const void *b, int64_t count) {
    int64_t size = tdi_dtypes[dtype].size, result_size = tdi_dtypes[tdi_op_result(op, dtype)].size;
    int64_t piece = find_loop(op, dtype) ? 1 << 20 : TDI_CPU_PIECE;
    for (int64_t done = 0; done < count; done += piece)
        apply_piece(op, dtype, (char *)result + done * result_size, (const char *)a + done * size,
                    (const char *)(b ? b : a) + done * size, (int)tdi_min(count - done, piece));
}

void *tdi_cpu_buffer(tdi_arena *arena, td_dtype dtype, int64_t count) {
    if ((uint64_t)count > SIZE_MAX / 2 / sizeof(tdi_c128)) {
        arena->failed = true;
        return NULL;
    }
    return tdi_arena_alloc(arena, (size_t)tdi_round_up(count, TDI_CPU_LANES) * tdi_dtypes[dtype].size);
}

// Each round combines the first half with the second, which keeps it both pairwise and vectorised.
static tdi_scalar reduce_block(tdi_op op, td_dtype dtype, const char *values, int64_t count) {
    tdi_scalar buffers[2][TDI_CPU_BLOCK + 2 * TDI_CPU_LANES], result = {0};
    size_t size = tdi_dtypes[dtype].size;
    // Halves that are whole vectors stay within the caller's padding.
    if (count % (2 * TDI_CPU_LANES) != 0) {
        values = memcpy(buffers[1], values, (size_t)count * size);
        memset((char *)buffers[1] + (size_t)count * size, 0, TDI_CPU_LANES * size);
    }
    for (int which = 0; count > 1; which ^= 1) {
        size_t pairs = (size_t)count / 2, kept = (size_t)count - pairs;
        char *next = (char *)buffers[which];
        memset(next + kept * size, 0, TDI_CPU_LANES * size);
        tdi_cpu_apply(op, dtype, next, values, values + kept * size, (int64_t)pairs);
        if (kept > pairs) memcpy(next + pairs * size, values + pairs * size, size);
        values = next;
        count = (int64_t)kept;
    }
    memcpy(&result, values, size);
    return result;
}

tdi_scalar tdi_cpu_reduce(tdi_op op, td_dtype dtype, const void *values, int64_t count) {
    if (count <= TDI_CPU_BLOCK) return reduce_block(op, dtype, values, count);
    size_t size = tdi_dtypes[dtype].size;
    int64_t half = tdi_round_up(count / 2, TDI_CPU_BLOCK);
    tdi_scalar first = tdi_cpu_reduce(op, dtype, values, half);
    tdi_scalar second = tdi_cpu_reduce(op, dtype, (const char *)values + (size_t)half * size, count - half);
    tdi_scalar both[2] = {first};
    memcpy((char *)both + size, &second, size);
    return reduce_block(op, dtype, (const char *)both, 2);
}

// A size known at compile time turns each memcpy into one move.
static inline void copy_each(size_t size, char *to, int64_t to_stride, const char *from, int64_t from_stride,
                             int64_t count) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride * (int64_t)size, from + i * from_stride * (int64_t)size, size);
}

void tdi_cpu_copy(size_t size, void *to, int64_t to_stride, const void *from, int64_t from_stride,
                  int64_t count) {
    if (to_stride == 1 && from_stride == 1) {
        memmove(to, from, (size_t)count * size);
        return;
    }
    switch (size) {
    case 1: copy_each(1, to, to_stride, from, from_stride, count); break;
    case 2: copy_each(2, to, to_stride, from, from_stride, count); break;
    case 4: copy_each(4, to, to_stride, from, from_stride, count); break;
    case 8: copy_each(8, to, to_stride, from, from_stride, count); break;
    default: copy_each(16, to, to_stride, from, from_stride, count); break;
    }
}
