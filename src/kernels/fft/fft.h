// The two kernels that transform along one axis. Neither divides by the length.
#pragma once

#include "kernels/kernels.h"
#include "ops/science/fft.h"

/// The kernels spend a prime factor in multiplications on each element, so a larger one goes Bluestein's way.
enum { TDI_LARGEST_RADIX = 61 };

/// The least prime factor of a length above 1, or TDI_LARGEST_RADIX + 1 if that is less.
static inline int64_t tdi_least_factor(int64_t length) {
    int64_t factor = 2;
    while (length % factor && factor <= TDI_LARGEST_RADIX) factor++;
    return factor;
}

/// The longest transform of the general kernel, which takes any length of small factors on any device.
int64_t tdi_fft_general_capacity(const td_tensor *x);

/// `roots` is the table of exp(-2 pi i k / length).
td_tensor *tdi_fft_general(td_tensor *x, td_tensor *roots, int axis, bool inverse);

/// What the kernel that is compiled for one length can do in a single pass over memory.
typedef struct {
    int axis;
    int64_t length; ///< The input may be shorter, and is then padded with zeros.
    int64_t kept;   ///< The result is cut to this length.
    bool inverse;
    tdi_fft_symmetry symmetry; ///< A real signal has an even length.
    /// If not 0, term k is also multiplied by exp(-2 pi i k n / period), or its conjugate for an inverse,
    /// where n counts along the axis after `axis`.
    int64_t period;
} tdi_fft_pass;

/// Whether that kernel takes the pass, and the job is large enough to be worth compiling it.
bool tdi_fft_is_specialised(const td_tensor *x, tdi_fft_pass pass);
td_tensor *tdi_fft_specialised(td_tensor *x, tdi_fft_pass pass);

/// About the longest transform that it takes at full speed along an axis that is not contiguous; 0 if the
/// device does not use it.
int64_t tdi_fft_strided_capacity(const td_tensor *x);
