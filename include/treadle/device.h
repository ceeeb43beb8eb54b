// The device table: all that Treadle asks of a WebGPU implementation. Implement it to run Treadle on a device
// of your own, and pass the record as td_context_desc.custom_device. Treadle validates every argument first,
// and calls from one thread at a time. Programs that only use tensors do not need this header.
#ifndef TREADLE_DEVICE_H
#define TREADLE_DEVICE_H

#include "context.h"

/// Changes whenever a layout or a meaning here does. New entries go at the end of the table, and are
/// optional, so they leave it as it is.
#define TD_DEVICE_VERSION 1
#define TD_MAX_BINDINGS 16
#define TD_MAX_UNIFORM_BYTES 4096
/// The most dispatches in a timed list.
#define TD_MAX_TIMED 512
/// The most bytes in one write.
#define TD_UPLOAD_CHUNK 4194304

#ifdef __cplusplus
extern "C" {
#endif

typedef struct td_device td_device;

typedef enum td_object_kind {
    TD_OBJECT_BUFFER = 0,
    TD_OBJECT_PIPELINE = 1,
    TD_OBJECT_GROUP = 2,
    TD_OBJECT_PREPARED = 3,
    TD_OBJECT_TEXTURE = 4,
    TD_OBJECT_ENCODER = 5,
} td_object_kind;

typedef enum td_command_kind {
    TD_COMMAND_DISPATCH = 0, ///< `first` is a pipeline and `second` a bind group.
    TD_COMMAND_COPY = 1,     ///< From the buffer `first` to the buffer `second`.
    TD_COMMAND_CLEAR = 2,    ///< Zeroes `size` bytes of the buffer `second`, from `target_offset`.
    TD_COMMAND_TEXTURE = 3,  ///< `first` is a td_texture_copy, to or from the buffer `second`.
} td_command_kind;

typedef struct td_command {
    uint64_t source_offset; ///< These three are of a copy or a clear.
    uint64_t target_offset;
    uint64_t size;
    uint32_t kind;           ///< A td_command_kind.
    uint32_t uniform_offset; ///< These two are of a dispatch.
    uint32_t grid[3];
    void *first;
    void *second;
} td_command;

typedef struct td_command_list {
    const td_command *commands;
    size_t count;      ///< With none, a submit only starts the writes that came before it.
    const char *label; ///< Of the passes.
    void *encoder;     ///< The application's, to add to. If NULL, the commands are submitted.
    /// If not NULL, a buffer that receives two 64-bit ticks for each dispatch: its start and its end.
    void *timestamps;
    void *prepared; ///< If not NULL, it is submitted after the commands, and is then good only to release.
} td_command_list;

/// A kernel's entry point is `main`. In group 0, binding 0 is TD_MAX_UNIFORM_BYTES of uniforms at a dynamic
/// offset, and storage buffer i is binding i + 1.
typedef struct td_pipeline_desc {
    const char *name;
    const char *wgsl;
    uint32_t binding_count;
    uint32_t writable; ///< Bit i: storage buffer i is read_write.
    uint32_t uniform_bytes;
    bool is_trusted;    ///< It holds no user's text, so it needs no bounds checks and its loops end.
    bool depth_texture; ///< One more binding follows the buffers: a texture_depth_2d.
} td_pipeline_desc;

typedef struct td_group_entry {
    uint64_t offset;
    uint64_t size;
    void *buffer;
    void *texture; ///< If not NULL, the depth of one level and layer of it is bound, and no buffer.
    uint32_t mip_level;
    uint32_t layer;
} td_group_entry;

typedef enum td_map_state {
    TD_MAP_PENDING = 0,
    TD_MAP_DONE = 1,
    TD_MAP_FAILED = 2,
} td_map_state;

/// A request to read the first `size` bytes of a staging buffer.
typedef struct td_mapping {
    int32_t state; ///< A td_map_state. Any thread may set it, by an atomic store.
    void *buffer;
    size_t size;
    uint64_t submission; ///< The device's own note of what the request waits for.
} td_mapping;

typedef struct td_texture_info {
    char format[32]; ///< As WebGPU spells it: "rgba8unorm-srgb".
    uint32_t usage;  ///< WebGPU's texture usage bits.
    uint32_t width;
    uint32_t height;
    uint32_t layers; ///< Or the depth.
    uint32_t mip_levels;
    uint32_t samples;
    uint32_t dimensions; ///< 1, 2 or 3.
} td_texture_info;

/// Whole rows of one mip level. In the buffer, each layer's `height` rows follow the last one's.
typedef struct td_texture_copy {
    uint64_t offset; ///< In the buffer: a multiple of 256, as is `row_bytes`.
    void *texture;
    uint32_t row_bytes;
    uint32_t mip_level;
    uint32_t first_layer;
    uint32_t first_row;
    uint32_t width;
    uint32_t height;
    uint32_t layers;
    bool to_texture; ///< Else from it.
    bool depth_only; ///< That aspect, rather than all.
} td_texture_copy;

/// A creation returns NULL on failure. An entry may be NULL only where it says so.
typedef struct td_device_calls {
    uint32_t version;     ///< TD_DEVICE_VERSION.
    uint32_t struct_size; ///< Entries past it count as NULL.
    void (*close)(td_device *device);

    /// `usage` has WebGPU's bits. `label` may be NULL.
    void *(*create_buffer)(td_device *device, uint64_t size, uint32_t usage, const char *label,
                           td_error *error);

    /// Work that was submitted or encoded keeps the object alive.
    void (*release)(td_device *device, td_object_kind kind, void *object);

    /// Takes effect after all earlier submits and before the next. Offset and size are multiples of 4.
    td_status (*write)(td_device *device, void *buffer, uint64_t offset, const void *data, size_t size,
                       td_error *error);
    td_status (*submit)(td_device *device, const td_command_list *list, td_error *error);

    /// The layout is explicit, and depends on `binding_count` and `writable` alone. A compile error's `line`
    /// counts in `desc->wgsl`.
    void *(*create_pipeline)(td_device *device, const td_pipeline_desc *desc, td_error *error);

    /// Tells the mistakes found in a kernel since create_pipeline returned, without waiting. May be NULL.
    td_status (*check_pipeline)(td_device *device, void *pipeline, td_error *error);

    /// Entry i is binding i. The group serves every pipeline that has this one's layout.
    void *(*create_group)(td_device *device, void *pipeline, const td_group_entry *entries, uint32_t count,
                          td_error *error);

    /// Asks for the bytes as the submits so far leave them. Whether it works or not, `unmap` follows.
    void (*map)(td_device *device, td_mapping *mapping);
    td_status (*read_mapped)(td_device *device, td_mapping *mapping, size_t offset, void *into, size_t size,
                             td_error *error);

    /// Cancels a request that is pending. The device does not touch `mapping` afterwards.
    void (*unmap)(td_device *device, td_mapping *mapping);

    /// Lets finished requests change their state. NULL where an event loop does that.
    void (*poll)(td_device *device);

    /// Blocks until `mapping` is settled, or with NULL until the device is idle. NULL in a browser.
    void (*wait)(td_device *device, const td_mapping *mapping);

    /// Adds a reference to the application's buffer, and tells its size and usage. The buffers, textures and
    /// encoders of interop.h reach the table as they were given. These two are NULL if it shares nothing.
    void (*adopt_buffer)(td_device *device, void *buffer, uint64_t *size, uint32_t *usage);
    void (*describe_texture)(td_device *device, void *texture, td_texture_info *info);

    /// Adds a reference to the application's texture or encoder. Equal objects have equal handles. May be
    /// NULL if it shares nothing.
    void (*retain)(td_device *device, td_object_kind kind, void *object);

    /// Encodes commands for one later submit, and returns NULL if that fails. May be NULL.
    void *(*prepare)(td_device *device, const td_command_list *list);

    /// For a device that compiles in the background: waits for that, before the pipeline's first use. All of
    /// a plan's pipelines are created before the first is awaited. May be NULL.
    td_status (*await_pipeline)(td_device *device, void *pipeline, td_error *error);

    /// Refuses a buffer that the application has destroyed or mapped, before work uses it. May be NULL.
    td_status (*check_buffer)(td_device *device, void *buffer, td_error *error);

    /// Passes on the errors that no scope catches, if the device is not the application's; a NULL `handler`
    /// ignores them. May be NULL.
    void (*set_error_handler)(td_device *device, void (*handler)(void *user, const td_error *error),
                              void *user);

    /// Whether `other`, which has the same entry here, can adopt this device's buffers under their own
    /// handles. May be NULL.
    bool (*shares_device)(td_device *device, td_device *other);

    /// Whether it is the encoder of the last call. A new one must not pass for it. May be NULL.
    bool (*is_same_encoder)(td_device *device, void *encoder);
} td_device_calls;

typedef enum td_matrix_syntax {
    TD_MATRICES_NONE = 0,
    TD_MATRICES_TINT = 1, ///< chromium_experimental_subgroup_matrix.
    TD_MATRICES_NAGA = 2, ///< wgpu_cooperative_matrix, on arrays of vec4<f16>.
    /// The same on arrays of vec4<f32> that hold the operands' bits, for which the device retypes naga's
    /// output. The operands are bfloat16 in a kernel that declares `alias BrainFloatOperands`.
    TD_MATRICES_NAGA_WORDS = 3,
} td_matrix_syntax;

/// The WGSL that the device's compiler takes. A directive is a whole line, or NULL if none is needed.
typedef struct td_dialect {
    const char *subgroup_directive;
    const char *f64_directive;
    td_matrix_syntax matrix_syntax;
} td_dialect;

/// A product that subgroup matrices can do: (rows, depth) by (depth, columns).
typedef struct td_matrix_configuration {
    td_dtype component;
    td_dtype result;
    uint32_t rows;
    uint32_t columns;
    uint32_t depth;
} td_matrix_configuration;

typedef struct td_subgroup_matrices {
    uint32_t least_subgroup_size;
    uint32_t greatest_subgroup_size;
    uint32_t count;
    td_matrix_configuration configurations[32];
} td_subgroup_matrices;

typedef enum td_fault_state {
    TD_FAULT_NONE = 0,
    TD_FAULT_BEING_WRITTEN = 1,
    TD_FAULT_SET = 2,
} td_fault_state;

/// A device's record, which is usually the start of its implementation's own struct. Zero what you do not
/// set.
struct td_device {
    const td_device_calls *calls;
    td_dialect dialect;
    td_subgroup_matrices matrices; ///< Of use with TD_FEATURE_SUBGROUP_MATRIX.
    double nanoseconds_per_tick;
    bool adopted; ///< The application submits work to it too.

    /// What td_context_lend gives, if the device is made of webgpu.h's objects.
    struct WGPUInstanceImpl *instance;
    struct WGPUAdapterImpl *adapter;
    struct WGPUDeviceImpl *device;
    struct WGPUQueueImpl *queue;

    /// The loss after which the device is not used again. To report one, from any thread, exchange
    /// `fault_state` atomically from NONE to BEING_WRITTEN, fill `fault`, and store SET.
    int32_t fault_state;
    td_error fault;

    const td_allocator *allocator; ///< These two are Treadle's to set.
    void *owner;

    td_device_info info; ///< Its own limits and features, which a context may lower. Set `struct_size`.
};

#ifdef __cplusplus
}
#endif

#endif
