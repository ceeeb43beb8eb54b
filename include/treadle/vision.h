// Convolution, pooling and resizing, with the layouts and arguments of torch.nn.functional: tensors are
// (batch, channels, height, width), or (batch, channels, length), and the batch axis may be left out. A list
// in a descriptor has a value for each spatial axis, one for all, or none for the default.
#ifndef TREADLE_VISION_H
#define TREADLE_VISION_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct td_conv_desc {
    size_t struct_size;
    td_dims stride, padding, dilation; ///< 1, 0 and 1 by default.
    int64_t groups;                    ///< Zero means 1.
    bool same;                         ///< Pads so that the size stays; for stride 1, without `padding`.
} td_conv_desc;

/// Cross-correlation with a `weight` of shape (outputs, channels / groups, kernel...). `bias` and `desc` may
/// be NULL. Elementwise ops after it, such as batch norm, fuse into it.
TD_API td_tensor *td_conv1d(td_tensor *x, td_tensor *weight, td_tensor *bias, const td_conv_desc *desc);
TD_API td_tensor *td_conv2d(td_tensor *x, td_tensor *weight, td_tensor *bias, const td_conv_desc *desc);

typedef struct td_pool_desc {
    size_t struct_size;
    td_dims kernel;       ///< Required.
    td_dims stride;       ///< The kernel's size by default.
    td_dims padding;      ///< At most half of the kernel.
    td_dims dilation;     ///< For a maximum only.
    bool ceil_mode;       ///< Keeps a last window that overhangs the end.
    bool exclude_padding; ///< An average counts only real elements: torch's count_include_pad=False.
    int64_t divisor;      ///< Of an average, in place of the count, unless zero.
} td_pool_desc;

/// NaN wins. `*indices`, unless NULL, gets the int64 row-major position of each maximum in its channel.
TD_API td_tensor *td_max_pool1d(td_tensor *x, const td_pool_desc *desc, td_tensor **indices);
TD_API td_tensor *td_max_pool2d(td_tensor *x, const td_pool_desc *desc, td_tensor **indices);
TD_API td_tensor *td_avg_pool1d(td_tensor *x, const td_pool_desc *desc);
TD_API td_tensor *td_avg_pool2d(td_tensor *x, const td_pool_desc *desc);

/// (x - mean) / sqrt(variance + epsilon) * weight + bias, with a value for each index of axis 1. If `mean`
/// and `variance` are NULL they are those of the batch. `weight` and `bias` may be NULL.
TD_API td_tensor *td_batch_norm(td_tensor *x, td_tensor *mean, td_tensor *variance, td_tensor *weight,
                                td_tensor *bias, double epsilon);

/// Resamples the last two axes, without antialiasing. Bools and integers give float32.
TD_API td_tensor *td_resize_bilinear(td_tensor *x, int64_t height, int64_t width, bool align_corners);

#ifdef __cplusplus
}
#endif

#endif
