// Sharing a device with the application: its buffers, textures and command encoders. On the CPU
// backend, a call that takes or gives a WebGPU object is TD_ERROR_UNSUPPORTED.
#ifndef TREADLE_INTEROP_H
#define TREADLE_INTEROP_H

#include "variable.h"

#ifdef __cplusplus
extern "C" {
#endif

/// WebGPU's buffer usage bits, with the same values. Treadle's own buffers always have the first three.
typedef enum td_usage {
    TD_USAGE_COPY_SRC = 0x4,
    TD_USAGE_COPY_DST = 0x8,
    TD_USAGE_STORAGE = 0x80,
    TD_USAGE_INDEX = 0x10,
    TD_USAGE_VERTEX = 0x20,
    TD_USAGE_UNIFORM = 0x40,
    TD_USAGE_INDIRECT = 0x100,
} td_usage;

typedef struct td_device_handles {
    size_t struct_size;
    struct WGPUInstanceImpl *instance; ///< These two are NULL if an adopted device came without them.
    struct WGPUAdapterImpl *adapter;
    struct WGPUDeviceImpl *device;
    struct WGPUQueueImpl *queue;
} td_device_handles;

/// Lends the context's WebGPU objects. Stop using them, and destroy any context that adopted them,
/// before this context is destroyed. On a device that Treadle made, an error outside the application's
/// own error scopes is ignored.
TD_API td_status td_context_lend(td_context *context, td_device_handles *handles, td_error *error);

/// The WGPUFeatureName values that Treadle can use, of those that `adapter` has (all, if it is NULL), for
/// the application to request. None is required. Fills up to `capacity` and returns how many there are.
/// Native only.
TD_API size_t td_wanted_features(struct WGPUAdapterImpl *adapter, uint32_t *features, size_t capacity);

/// Call this from an adopted device's lost callback; any thread may. From then on every call fails with
/// TD_ERROR_DEVICE_LOST and nothing is submitted. `reason` may be NULL.
TD_API void td_context_report_loss(td_context *context, const char *reason);

/// Names the compute passes that follow, for GPU debuggers. NULL restores "treadle".
TD_API void td_context_set_label(td_context *context, const char *label);

/// Where a tensor lies in a WebGPU buffer.
typedef struct td_buffer_view {
    size_t struct_size;
    struct WGPUBufferImpl *buffer;
    uint64_t byte_offset; ///< Of the element whose indices are all 0: any multiple of the element's size.
    td_dtype dtype;
    uint32_t usage; ///< Set by td_export: all that the buffer has.
    td_dims shape;
    td_dims strides;    ///< In elements, of any sign. With none, the layout is row-major.
    uint64_t byte_size; ///< Set by td_export: from `byte_offset` to the end of the furthest element.
} td_buffer_view;

/// A variable over the application's buffer, which is retained and not copied. Imports of one buffer are
/// views of one storage. The buffer needs the usage storage; td_read and td_write may need copy_src and
/// copy_dst. It must be of the context's device, and neither mapped nor destroyed while Treadle uses it,
/// which webgpu.h gives no way to check. Ops read it when they are submitted, so td_eval and td_flush
/// what should see the old contents before changing them.
TD_API td_tensor *td_import(td_context *context, const td_buffer_view *view);

/// A packed copy of `x` whose buffer will have these td_usage bits too, and `label`, which may be NULL.
/// Pending work is computed straight into it. td_copy and td_variable keep the usages.
TD_API td_tensor *td_with_usage(td_tensor *x, uint32_t usage, const char *label);

/// Evaluates `x`, flushes, and tells where it lies, copying nothing. The buffer is borrowed: it holds the
/// value while `x` lives, and follows a variable. A pending tensor gets the td_usage bits in `usage`; one
/// whose buffer exists without them is TD_ERROR_USAGE, and one that spans buffers is TD_ERROR_LIMIT.
TD_API td_status td_export(td_tensor *x, uint32_t usage, td_buffer_view *view, td_error *error);

/// Copies `x`, packed, into a new buffer, which the caller releases, and flushes. The buffer has the
/// WebGPU usages in `usage` (map_read is allowed) and copy_dst; its size is rounded up to 4 bytes.
TD_API struct WGPUBufferImpl *td_to_new_buffer(td_tensor *x, uint32_t usage, const char *label,
                                               td_error *error);

/// Copies `x`, packed, into the application's buffer, and flushes. The buffer needs the usage copy_dst
/// if offset and size are multiples of 4, or else storage.
TD_API td_status td_to_buffer(td_tensor *x, struct WGPUBufferImpl *buffer, uint64_t byte_offset,
                              td_error *error);

/// A copy of one layer of one mip level of a 2D texture with the usage copy_src, taken now. Channels come
/// in the order red, green, blue, alpha: (height, width, 4) of uint8 for rgba8unorm and bgra8unorm (sRGB
/// too, unconverted), of float16 for rgba16float and of float32 for rgba32float; (height, width) for
/// r32float.
TD_API td_tensor *td_from_texture(td_context *context, struct WGPUTextureImpl *texture, uint32_t mip_level,
                                  uint32_t layer);

/// The reverse, into a texture with the usage copy_dst, and flushes. With four channels in the texture, `x`
/// may have three, or one for grey, and alpha is then opaque. For the 8-bit formats floats run from 0 to 1
/// and integers from 0 to 255, and are clamped.
TD_API td_status td_to_texture(td_tensor *x, struct WGPUTextureImpl *texture, uint32_t mip_level,
                               uint32_t layer, td_error *error);

/// Adds one run of the program to the application's encoder, which must have no pass open. Treadle's own
/// pending work is submitted first. Programs may be encoded many times before one submit, and each sees
/// the td_write calls made before it, where those take no kernel. Treadle cannot see the submit, so submit
/// the encoder before using the program's variables in any other way; if you do not, the next encode into
/// it is TD_ERROR_STATE.
TD_API td_status td_program_encode(td_program *program, struct WGPUCommandEncoderImpl *encoder,
                                   td_error *error);

#ifdef __cplusplus
}
#endif

#endif
