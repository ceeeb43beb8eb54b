// Size arithmetic.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// Both return false on overflow.
static inline bool tdi_checked_add(int64_t a, int64_t b, int64_t *sum) {
    return !__builtin_add_overflow(a, b, sum);
}
static inline bool tdi_checked_multiply(int64_t a, int64_t b, int64_t *product) {
    return !__builtin_mul_overflow(a, b, product);
}

static inline int64_t tdi_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t tdi_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t tdi_abs(int64_t a) { return a < 0 ? -a : a; }

/// For counts that are not negative.
static inline int64_t tdi_ceil_divide(int64_t count, int64_t unit) {
    return count / unit + (count % unit != 0);
}
static inline int64_t tdi_round_up(int64_t count, int64_t unit) {
    return tdi_ceil_divide(count, unit) * unit;
}

/// The least power of two that is at least `count`, and the greatest that is at most `count`.
static inline int64_t tdi_power_above(int64_t count) {
    return count <= 1 ? 1 : (int64_t)1 << (64 - __builtin_clzll((uint64_t)count - 1));
}
static inline int64_t tdi_power_below(int64_t count) {
    return count <= 1 ? 1 : (int64_t)1 << (63 - __builtin_clzll((uint64_t)count));
}
