// The Fourier transform along one axis, without dividing by the length.
#pragma once

#include "ops/science/numeric.h"

enum { TDI_LONGEST_TRANSFORM = 1 << 29 };

typedef enum {
    TDI_FFT_COMPLEX,
    TDI_FFT_FROM_REAL, ///< Gives the first length / 2 + 1 terms.
    /// Takes those, and ignores the imaginary parts of the first and of the middle one.
    TDI_FFT_TO_REAL,
} tdi_fft_symmetry;

/// The input is of a working dtype.
typedef struct {
    int32_t axis, length;
    int32_t inverse;  ///< The exponent's sign is positive.
    int32_t symmetry; ///< A tdi_fft_symmetry.
} tdi_fft_settings;

td_tensor *tdi_fft(const char *op, td_tensor *x, tdi_fft_settings settings);

/// `x` cut short, or padded with zeros, along an axis.
td_tensor *tdi_resized(td_tensor *x, int axis, int64_t length);

/// For each of the first terms of a real signal's transform, along `axis` of `x`: whether it stands for its
/// conjugate too.
td_tensor *tdi_has_conjugate(td_tensor *x, int axis, int64_t length);
