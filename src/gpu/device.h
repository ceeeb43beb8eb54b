// The narrow interface to a device. Behind it sit webgpu.h (gpu/webgpu), a JavaScript host (gpu/web)
// or plain memory (gpu/host.c). Its callers validate everything, and only `wait` may block.
#pragma once

#include <stdatomic.h>

#include "gpu/gpu.h"

typedef struct tdi_device tdi_device;

typedef enum {
    TDI_OBJECT_BUFFER,
    TDI_OBJECT_PIPELINE,
    TDI_OBJECT_GROUP,
    TDI_OBJECT_PREPARED,
} tdi_object_kind;

typedef enum {
    TDI_COMMAND_DISPATCH, ///< `first` is a pipeline and `second` a bind group.
    TDI_COMMAND_COPY,     ///< From the buffer `first` to the buffer `second`.
    TDI_COMMAND_CLEAR,    ///< Zeroes `size` bytes of the buffer `second`, from `target_offset`.
} tdi_command_kind;

typedef struct {
    uint64_t source_offset, target_offset, size; ///< Of a copy or a clear.
    uint32_t kind;
    uint32_t uniform_offset, grid[3]; ///< Of a dispatch.
    void *first, *second;
} tdi_command;

/// The most bytes in one write. Only a submit frees a write's staging memory, and pieces of this size reuse
/// it at the best rate.
enum { TDI_UPLOAD_CHUNK = 4 << 20 };

/// The most dispatches in a timed list.
enum { TDI_MAX_TIMED = 512 };

typedef struct {
    const tdi_command *commands;
    size_t count;      ///< With none, a submit only starts the writes that came before it.
    const char *label; ///< Of the passes.
    void *encoder;     ///< The application's, to add to. If NULL, the commands are submitted.
    /// If not NULL, a buffer that receives two 64-bit ticks for each dispatch: its start and its end.
    void *timestamps;
    void *prepared; ///< If not NULL, it is submitted after the commands, and is then good only to release.
} tdi_command_list;

typedef struct {
    uint64_t offset, size;
    void *buffer;
} tdi_group_entry;

typedef enum { TDI_MAP_PENDING, TDI_MAP_DONE, TDI_MAP_FAILED } tdi_map_state;

/// A request to read the first `size` bytes of a staging buffer.
typedef struct {
    atomic_int state; ///< A tdi_map_state, which any thread that polls the device may set.
    void *buffer;
    size_t size;
    uint64_t submission; ///< The device's own note of what the request waits for.
} tdi_mapping;

/// A creation returns NULL on failure. The CPU backend leaves NULL all that follows `submit`.
typedef struct {
    void (*close)(tdi_device *device);
    void *(*create_buffer)(tdi_device *device, uint64_t size, uint32_t usage, const char *label,
                           td_error *error);

    /// Work that was submitted or encoded keeps the object alive.
    void (*release)(tdi_device *device, tdi_object_kind kind, void *object);

    /// Takes effect after all earlier submits and before the next. Offset and size are multiples of 4.
    td_status (*write)(tdi_device *device, void *buffer, uint64_t offset, const void *data, size_t size,
                       td_error *error);
    td_status (*submit)(tdi_device *device, const tdi_command_list *list, td_error *error);

    /// The layout is explicit, and depends on `binding_count` and `writable` alone.
    void *(*create_pipeline)(tdi_device *device, const tdi_pipeline_desc *desc, td_error *error);

    /// A browser finds a kernel's mistakes after create_pipeline has returned. NULL elsewhere.
    td_status (*check_pipeline)(tdi_device *device, void *pipeline, td_error *error);

    /// Entry i is binding i. The group serves every pipeline that has this one's layout.
    void *(*create_group)(tdi_device *device, void *pipeline, const tdi_group_entry *entries, uint32_t count,
                          td_error *error);

    /// Asks for the bytes as the submits so far leave them. Whether it works or not, `unmap` follows.
    void (*map)(tdi_device *device, tdi_mapping *mapping);
    td_status (*read_mapped)(tdi_device *device, tdi_mapping *mapping, size_t offset, void *into, size_t size,
                             td_error *error);

    /// Cancels a request that is pending. The device does not touch `mapping` afterwards.
    void (*unmap)(tdi_device *device, tdi_mapping *mapping);

    /// Lets finished requests change their state. NULL where an event loop does that.
    void (*poll)(tdi_device *device);

    /// Blocks until `mapping` is settled, or with NULL until the device is idle. NULL in a browser.
    void (*wait)(tdi_device *device, const tdi_mapping *mapping);

    /// Adds a reference to the application's buffer, and tells its size and usage.
    void (*adopt_buffer)(tdi_device *device, void *buffer, uint64_t *size, uint32_t *usage);
    void (*describe_texture)(tdi_device *device, void *texture, tdi_texture_info *info);

    /// Submits one copy between `buffer` and a texture; `copy->buffer` is not the device's to read.
    td_status (*copy_texture)(tdi_device *device, void *buffer, const tdi_texture_copy *copy,
                              td_error *error);
    /// Whether it is the encoder of the last call. The device retains it until then, so that a new one
    /// cannot pass for it.
    bool (*is_same_encoder)(tdi_device *device, void *encoder);
    /// Encodes commands for one later submit; NULL if that fails. Used only on a device that can wait.
    void *(*prepare)(tdi_device *device, const tdi_command_list *list);
} tdi_device_calls;

/// The start of each implementation's own struct.
struct tdi_device {
    const tdi_device_calls *calls;
    const td_allocator *allocator;
    td_device_info info; ///< The device's own limits and features, which the context may lower.
    const char *subgroup_directive;
    tdi_subgroup_matrices matrices;
    double nanoseconds_per_tick;
    tdi_handles handles;
    bool adopted;

    /// Where an event loop settles mappings, the device calls tdi_gpu_poll on this after each.
    tdi_gpu *owner;

    atomic_int fault_state; ///< Set through tdi_device_fail, as is `fault`.
    td_error fault;
};

/// Notes the loss or error after which the device is not used again. The first one stays. Any thread
/// may call it.
void tdi_device_fail(tdi_device *device, const td_error *cause);

/// TD_OK, or that fault.
td_status tdi_device_check(const tdi_device *device, td_error *error);

/// The platform's WebGPU, from gpu/webgpu or gpu/web. The environment is already folded into `desc`.
/// TD_ERROR_NO_ADAPTER lets a default context fall back to the CPU.
tdi_device *tdi_device_open(const td_context_desc *desc, const td_allocator *allocator, td_error *error);
tdi_device *tdi_host_device_open(const td_allocator *allocator, td_error *error);

/// For tests, which inject faults by replacing its `calls`.
tdi_device *tdi_gpu_device(tdi_gpu *gpu);
