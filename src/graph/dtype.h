// What is known about each dtype.
#pragma once

#include "treadle/base.h"

enum { TDI_DTYPE_COUNT = TD_MXFP4 + 1 };

/// In the order of promotion; as bits, so that an op can list the kinds that it takes.
typedef enum {
    TDI_KIND_BOOL = 1,
    TDI_KIND_UNSIGNED = 2,
    TDI_KIND_SIGNED = 4,
    TDI_KIND_FLOAT = 8,
    TDI_KIND_COMPLEX = 16,
    TDI_KIND_INTEGER = TDI_KIND_UNSIGNED | TDI_KIND_SIGNED,
} tdi_kind;

typedef struct {
    const char *name;  ///< "float32"
    const char *brief; ///< "f32"; the suffix of its functions in WGSL.
    tdi_kind kind;
    uint16_t size, block; ///< `size` bytes hold `block` elements.
    /// What arithmetic runs in, before the result is rounded or wrapped: i32 for i8, f32 for f16.
    td_dtype compute;
} tdi_dtype_row;

extern const tdi_dtype_row tdi_dtypes[TDI_DTYPE_COUNT];

static inline bool tdi_is_dtype(td_dtype dtype) { return (int)dtype > 0 && (int)dtype < TDI_DTYPE_COUNT; }
static inline bool tdi_is_kind(td_dtype dtype, unsigned kinds) {
    return (tdi_dtypes[dtype].kind & kinds) != 0;
}
static inline bool tdi_is_quantized(td_dtype dtype) { return tdi_dtypes[dtype].block > 1; }

/// The dtype of the values that a load gives: f32 for a quantized one, else itself.
static inline td_dtype tdi_value_dtype(td_dtype dtype) { return tdi_is_quantized(dtype) ? TD_F32 : dtype; }

/// The dtype of a complex number's parts; a real dtype itself.
static inline td_dtype tdi_real_dtype(td_dtype dtype) {
    return dtype == TD_C64 ? TD_F32 : dtype == TD_C128 ? TD_F64 : dtype;
}

/// The narrowest float or complex dtype that holds `dtype`, which is what NumPy's `sin` gives.
static inline td_dtype tdi_inexact_dtype(td_dtype dtype) {
    return tdi_is_kind(dtype, TDI_KIND_FLOAT | TDI_KIND_COMPLEX) ? tdi_value_dtype(dtype)
                                                                 : td_promote_types(dtype, TD_F16);
}

/// The bytes of `count` elements, in whole blocks.
static inline int64_t tdi_byte_count(td_dtype dtype, int64_t count) {
    const tdi_dtype_row *row = &tdi_dtypes[dtype];
    return (row->block == 1 ? count : (count + row->block - 1) / row->block) * row->size;
}

/// One element in its dtype's byte layout, with zeros after it.
typedef union {
    uint8_t bytes[16];
    uint32_t words[4];
    int64_t integer;
    double parts[2];
} tdi_scalar;
