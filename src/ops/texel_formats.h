// Texture formats, and the ops that turn their texels into channels and back.
#pragma once

#include "ops/ops.h"

typedef enum {
    TDI_TEXEL_UNORM,
    TDI_TEXEL_SNORM,
    TDI_TEXEL_UINT,
    TDI_TEXEL_SINT,
    TDI_TEXEL_FLOAT,
    TDI_TEXEL_UFLOAT
} tdi_texel_kind;

typedef struct {
    tdi_texel_kind kind;
    int channels;
    int bits[4];
    bool blue_first, is_depth;
    bool is_copyable; ///< WebGPU does not say how the others are stored.
    /// A texel is `lanes` elements of `dtype`: its channels, or one word that holds them all.
    td_dtype dtype;
    int lanes;
} tdi_texel_format;

/// From WebGPU's name. False for a format that Treadle does not take.
bool tdi_texel_format_of(const char *name, tdi_texel_format *format);

/// From (..., lanes) to (..., channels).
td_tensor *tdi_texels_decode(td_tensor *texels, const tdi_texel_format *format);

/// From real values of (..., 1), (..., 3) or (..., channels) to what broadcasts to (..., lanes). Where a
/// texel has a lane for alpha and `x` has no alpha, that lane is left to the caller.
td_tensor *tdi_texels_encode(td_tensor *x, const tdi_texel_format *format);

/// The code of an opaque alpha.
double tdi_texel_opaque(const tdi_texel_format *format);
