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
TD_API td_tensor *td_conv3d(td_tensor *x, td_tensor *weight, td_tensor *bias, const td_conv_desc *desc);

typedef struct td_conv_transpose_desc {
    size_t struct_size;
    td_dims stride, padding, dilation; ///< Of the convolution that this is the transpose of.
    td_dims output_padding;            ///< Lengthens the result at its end; below the stride or the dilation.
    int64_t groups;                    ///< Zero means 1.
} td_conv_transpose_desc;

/// Transposed convolution with a `weight` of shape (channels, outputs / groups, kernel...), whose rank gives
/// the number of spatial axes: 1, 2 or 3. `bias` and `desc` may be NULL.
TD_API td_tensor *td_conv_transpose(td_tensor *x, td_tensor *weight, td_tensor *bias,
                                    const td_conv_transpose_desc *desc);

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

/// td_batch_norm by the batch's own statistics, which it also blends into two variables, with the share
/// `momentum`. The running variance is the unbiased one.
TD_API td_tensor *td_batch_norm_training(td_tensor *x, td_tensor *running_mean, td_tensor *running_variance,
                                         td_tensor *weight, td_tensor *bias, double momentum, double epsilon);

/// Normalises each of `groups` runs of channels, for each index of axis 0. `weight` and `bias` have a value
/// for each channel, and may be NULL. With a group for each channel this is instance norm.
TD_API td_tensor *td_group_norm(td_tensor *x, int64_t groups, td_tensor *weight, td_tensor *bias,
                                double epsilon);

/// Resamples the last two axes, without antialiasing. Bools and integers give float32.
TD_API td_tensor *td_resize_bilinear(td_tensor *x, int64_t height, int64_t width, bool align_corners);

typedef enum td_sampling {
    TD_SAMPLING_LINEAR = 0,
    TD_SAMPLING_NEAREST = 1,
    TD_SAMPLING_CUBIC = 2,
    TD_SAMPLING_NEAREST_EXACT = 3, ///< For td_interpolate: the nearest by the pixels' centres, as Pillow's.
} td_sampling;

typedef struct td_interpolate_desc {
    size_t struct_size;
    td_dims size;    ///< Of the result's spatial axes. With none, each length is multiplied by its `scale`.
    double scale[3]; ///< For each spatial axis, or zeros.
    td_sampling mode;
    bool align_corners, antialias; ///< Neither is for the nearest modes.
} td_interpolate_desc;

/// Resizes the 1, 2 or 3 axes after the batch and the channels. Linear and cubic sampling give float32 for
/// bools and integers.
TD_API td_tensor *td_interpolate(td_tensor *x, const td_interpolate_desc *desc);

typedef struct td_resample_desc {
    size_t struct_size;
    td_sampling mode;     ///< Linear or cubic.
    double cubic_a;       ///< The cubic filter's slope at 1: -0.75 in PyTorch and OpenCV, -0.5 in Pillow.
    double widening;      ///< Stretches the filter, against aliasing. Zero means 1.
    bool exclude_outside; ///< Places past the ends have no weight; else they repeat the end.
} td_resample_desc;

/// The values of `x` at a vector of float `positions` along `axis`, where element i lies at i. NULL for
/// `desc` is linear.
TD_API td_tensor *td_resample(td_tensor *x, td_tensor *positions, int axis, const td_resample_desc *desc);

/// What td_grid_sample finds outside the picture.
typedef enum td_grid_padding {
    TD_GRID_PADDING_ZEROS = 0,
    TD_GRID_PADDING_BORDER = 1,
    TD_GRID_PADDING_REFLECTION = 2,
} td_grid_padding;

/// Samples `x`, of shape (batch, channels, n spatial axes), at a `grid` of shape (batch, n axes, n). Its last
/// axis holds coordinates from -1 to 1, that of the last axis of `x` first. n is 1, 2 or 3.
TD_API td_tensor *td_grid_sample(td_tensor *x, td_tensor *grid, td_sampling mode, td_grid_padding padding,
                                 bool align_corners);

#ifdef __cplusplus
}
#endif

#endif
