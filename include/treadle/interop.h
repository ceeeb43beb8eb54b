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
/// before this context is destroyed.
TD_API td_status td_context_lend(td_context *context, td_device_handles *handles, td_error *error);

/// Runs inside the WebGPU call that went wrong, on its thread, and must call neither WebGPU nor Treadle.
/// `error` is valid only during the call.
typedef void (*td_error_handler)(void *user, const td_error *error);

/// Passes on the errors that the application makes on a lent device, outside its own error scopes. Without a
/// handler, or with NULL, they are ignored. An adopted device keeps its own callbacks: TD_ERROR_STATE. Native
/// only.
TD_API td_status td_context_set_error_handler(td_context *context, td_error_handler handler, void *user,
                                              td_error *error);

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

/// As a `layer`: all the layers of an array, or slices of a 3-D texture, along a first axis of the tensor.
#define TD_ALL_LAYERS 0xffffffffu

/// A copy of one layer of one mip level of a texture with the usage copy_src, taken now, or in each run if a
/// step is being recorded. A depth texture may have the usage texture_binding instead, and depth24plus needs
/// that. The shape is (height, width, channels), in the order red, green, blue, alpha, or (height, width) for
/// one channel. The dtype is that of a channel's bits: uint8 for rgba8unorm (sRGB too, unconverted). Depth
/// and rgb10a2unorm give float32 from 0 to 1, rgb10a2uint gives uint16, and rg11b10ufloat gives float16.
TD_API td_tensor *td_from_texture(td_context *context, struct WGPUTextureImpl *texture, uint32_t mip_level,
                                  uint32_t layer);

/// The reverse, into a texture with the usage copy_dst: now, with a flush, or in each run if a step is being
/// recorded. With three or four channels in the texture, `x` may have three, or one for grey, and alpha is
/// then opaque. For unorm formats floats run from 0 to 1, and for snorm from -1 to 1; integers are the stored
/// codes. Values that a format cannot hold are clamped. Of depth formats, WebGPU writes only depth16unorm.
TD_API td_status td_to_texture(td_tensor *x, struct WGPUTextureImpl *texture, uint32_t mip_level,
                               uint32_t layer, td_error *error);

/// From now on the program uses `replacement` wherever its step named `recorded`: for a surface's texture,
/// which is new in each frame. The two must agree in format and size. Compiles nothing.
TD_API td_status td_program_replace_texture(td_program *program, struct WGPUTextureImpl *recorded,
                                            struct WGPUTextureImpl *replacement, td_error *error);

/// Adds one run of the program to the application's encoder, which must have no pass open. Treadle's own
/// pending work is submitted first. Programs may be encoded many times before one submit, and each sees
/// the td_write calls made before it, where those take no kernel. Treadle cannot see the submit, so submit
/// the encoder before using the program's variables in any other way; if you do not, the next encode into
/// it is TD_ERROR_STATE. It starts with td_program_check, and returns an earlier run's fault without adding
/// anything; the next call goes on.
TD_API td_status td_program_encode(td_program *program, struct WGPUCommandEncoderImpl *encoder,
                                   td_error *error);

/// Tells Treadle that `encoder` will never be submitted, as on a skipped frame. The td_write calls that it
/// carried then take effect at their variables' next use. Call it where you would have submitted the encoder,
/// and before you release it. Treadle remembers the last 16 encoders; any other is taken to carry nothing.
TD_API td_status td_discard_encoder(td_context *context, struct WGPUCommandEncoderImpl *encoder,
                                    td_error *error);

#ifdef __cplusplus
}
#endif

#endif
