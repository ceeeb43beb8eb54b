// Discrete Fourier transforms of any length, in n log n. Floats and complex numbers keep their precision,
// f16 and bf16 give that of f32, and integers that of f64.
#ifndef TREADLE_FFT_H
#define TREADLE_FFT_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Which direction divides by the length.
typedef enum td_fft_norm {
    TD_FFT_BACKWARD = 0,
    TD_FFT_ORTHO = 1, ///< Both, by its square root.
    TD_FFT_FORWARD = 2,
} td_fft_norm;

/// `x` is first cut, or padded with zeros, to `length` along `axis`; -1 leaves it as it is.
TD_API td_tensor *td_fft(td_tensor *x, int64_t length, int axis, td_fft_norm norm);
TD_API td_tensor *td_ifft(td_tensor *x, int64_t length, int axis, td_fft_norm norm);

/// From a real `x` to the first `length` / 2 + 1 terms, of which the others are conjugates.
TD_API td_tensor *td_rfft(td_tensor *x, int64_t length, int axis, td_fft_norm norm);
TD_API td_tensor *td_ihfft(td_tensor *x, int64_t length, int axis, td_fft_norm norm);

/// From such terms to `length` real numbers; for n terms, -1 means 2 (n - 1).
TD_API td_tensor *td_irfft(td_tensor *x, int64_t length, int axis, td_fft_norm norm);
TD_API td_tensor *td_hfft(td_tensor *x, int64_t length, int axis, td_fft_norm norm);

/// Along several axes, of which the last is the real one. `lengths` has an entry for each, or is TD_NO_DIMS.
/// With `lengths`, TD_ALL_AXES means as many of the last axes.
TD_API td_tensor *td_fftn(td_tensor *x, td_dims lengths, td_dims axes, td_fft_norm norm);
TD_API td_tensor *td_ifftn(td_tensor *x, td_dims lengths, td_dims axes, td_fft_norm norm);
TD_API td_tensor *td_rfftn(td_tensor *x, td_dims lengths, td_dims axes, td_fft_norm norm);
TD_API td_tensor *td_irfftn(td_tensor *x, td_dims lengths, td_dims axes, td_fft_norm norm);

/// The frequency of each term of td_fft, or of td_rfft, for `length` samples that lie `spacing` apart.
TD_API td_tensor *td_fftfreq(td_context *context, td_dtype dtype, int64_t length, double spacing);
TD_API td_tensor *td_rfftfreq(td_context *context, td_dtype dtype, int64_t length, double spacing);

/// Moves frequency zero to the middle of each of `axes`, and back.
TD_API td_tensor *td_fftshift(td_tensor *x, td_dims axes);
TD_API td_tensor *td_ifftshift(td_tensor *x, td_dims axes);

#ifdef __cplusplus
}
#endif

#endif
