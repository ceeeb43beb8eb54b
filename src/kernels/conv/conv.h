// The kernels of convolution. Each takes images and weights of one compute dtype, as in ops/conv.h.
#pragma once

#include "kernels/kernels.h"
#include "ops/conv.h"

/// Adds kernels/conv/padded.wgsl, and the uniforms that place the windows.
void tdi_setup_windows(tdi_setup *setup, const tdi_conv_settings *conv, td_dtype dtype);

/// The multiplications of the plain algorithm.
static inline double tdi_conv_products(const td_tensor *x, const td_tensor *weight,
                                       const tdi_conv_settings *conv) {
    return (double)(td_dim(x, 0) * conv->down.count * conv->across.count) * (double)td_size(weight);
}

/// These two give NULL for a job that does not suit them.
td_tensor *tdi_conv_direct(td_tensor *x, td_tensor *weight, const tdi_conv_settings *conv);
td_tensor *tdi_conv_winograd(td_tensor *x, td_tensor *weight, const tdi_conv_settings *conv);
