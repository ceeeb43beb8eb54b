// ONNX's element types.
#pragma once

#include "treadle.h"

enum { TDO_FLOAT = 1, TDO_UINT8 = 2, TDO_INT32 = 6, TDO_DOUBLE = 11 };

/// Which bit patterns of a narrow float are not numbers.
typedef enum { TDO_FINITE, TDO_IEEE, TDO_NAN_AT_TOP, TDO_NAN_AT_NEGATIVE_ZERO } tdo_specials;

/// A narrow type has no dtype of its own: inside a model, its values are held exactly by a wider one.
typedef struct {
    const char *name; ///< NULL if it is the dtype's.
    td_dtype dtype;   ///< TD_DTYPE_DEFAULT if Treadle cannot hold it.
    uint8_t narrow_bits, exponent_bits, mantissa_bits, bias;
    tdo_specials specials;
} tdo_type;

/// Never NULL.
const tdo_type *tdo_type_of(int64_t code);
const char *tdo_type_name(const tdo_type *type);

/// The quantized dtype of a format such as "gguf:q4_0"; TD_DTYPE_DEFAULT if Treadle has none.
td_dtype tdo_packed_dtype(const char *format);

static inline bool tdo_is_float(td_dtype dtype) { return dtype >= TD_F16 && dtype <= TD_F64; }
static inline bool tdo_is_integer(td_dtype dtype) { return dtype >= TD_I8 && dtype <= TD_U64; }
static inline bool tdo_is_signed(td_dtype dtype) { return dtype >= TD_I8 && dtype <= TD_I64; }
static inline bool tdo_is_half(td_dtype dtype) { return dtype == TD_F16 || dtype == TD_BF16; }

/// The codes of `bits` bits, which divides 8, in the last axis of uint8 `bytes`, lowest first.
td_tensor *tdo_unpack_codes(td_tensor *bytes, int bits);

/// The values of a narrow type from its packed bytes.
td_tensor *tdo_decode_narrow(td_tensor *bytes, const tdo_type *type, td_dims shape, int64_t count);

/// The nearest value of a narrow float; past its range, the largest if `saturates`, else infinity or NaN.
td_tensor *tdo_round_to_narrow(td_tensor *x, const tdo_type *type, bool saturates);
