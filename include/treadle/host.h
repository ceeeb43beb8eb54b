// Host data in any layout, and tensors between contexts.
#ifndef TREADLE_HOST_H
#define TREADLE_HOST_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The strides, in elements, of a packed array whose last axis is the fastest, or whose first is.
TD_API td_dims td_row_major(td_dims shape);
TD_API td_dims td_column_major(td_dims shape);

/// As td_from_host, where element (i, j, ...) is element `offset + i * strides[0] + j * strides[1] + ...` of
/// the `size` bytes at `data`, which must hold them all. Strides may be negative or 0. Not for quantized
/// dtypes.
TD_API td_tensor *td_from_host_strided(td_context *context, td_dtype dtype, td_dims shape, td_dims strides,
                                       int64_t offset, const void *data, size_t size);

/// As td_read, into such a layout, in which no two elements may share a place. The bytes between the
/// elements are left alone. Native only.
TD_API td_status td_read_strided(td_tensor *x, td_dims strides, int64_t offset, void *data, size_t size,
                                 td_error *error);

/// As td_from_host, with the row-major bytes that start at `byte_offset` in a file, read a few MiB at a
/// time. A file that is missing or too short is TD_ERROR_IO. Native only.
TD_API td_tensor *td_from_file(td_context *context, td_dtype dtype, td_dims shape, const char *path,
                               uint64_t byte_offset);

typedef enum td_layout {
    TD_LAYOUT_PACKED = 0, ///< Only the tensor's elements, in row-major order.
    TD_LAYOUT_KEPT = 1,   ///< Its whole storage, under the same strides and offset.
} td_layout;

/// The present value of `x` in another context, through host memory; both contexts' statistics count it.
/// If `x` is there already, it is `x`, at no cost. Leaving a WebGPU context waits, and so is native only.
TD_API td_tensor *td_to_context(td_tensor *x, td_context *context, td_layout layout);

#ifdef __cplusplus
}
#endif

#endif
