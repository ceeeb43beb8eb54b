// The device on wgpu-native, versions 27 and 29. That library ends the process on an error outside a
// scope, on a submit that is invalid, and in every function that it has not implemented.
#pragma once

#include <webgpu.h>
#include <wgpu.h>

#include "base/map.h"
#include "gpu/device.h"

// The headers state no version, but only those of 29 have initializers.
#ifdef WGPU_PASS_TIMESTAMP_WRITES_INIT
#define TDI_WGPU_VERSION 29
#else
#define TDI_WGPU_VERSION 27
#endif

typedef struct {
    td_device base;
    WGPUInstance instance;
    WGPUAdapter adapter;
    WGPUDevice device;
    WGPUQueue queue;
    WGPUQuerySet timestamps;
    td_mapping staging[3]; ///< For uploads; made as they are needed.
    WGPUCommandEncoder last_encoder;
    tdi_map layouts;                   ///< By binding count, writable bits and depth texture.
    struct tdi_native_kernel *backlog; ///< Those that are still to be compiled.
    WGPUSubmissionIndex last_submission;
    void (*error_handler)(void *user, const td_error *error);
    void *error_user;
    void (*lock)(void *lock_user, bool acquire);
    void *lock_user;
} tdi_native;

extern const td_device_calls tdi_native_calls;

static inline tdi_native *tdi_native_of(td_device *device) { return (tdi_native *)device; }

// pipelines.c

typedef struct tdi_native_kernel {
    WGPUComputePipeline pipeline;     ///< NULL until it is compiled.
    WGPUBindGroupLayout group_layout; ///< These two are borrowed from the device's layouts.
    WGPUPipelineLayout layout;
    const char *name, *wgsl; ///< Borrowed from the pipeline cache, which keeps them with the kernel.
    struct tdi_native_kernel *next;
} tdi_native_kernel;

void *tdi_native_create_pipeline(td_device *device, const td_pipeline_desc *desc, td_error *error);
td_status tdi_native_await_pipeline(td_device *device, void *pipeline, td_error *error);
void tdi_native_release_pipeline(tdi_native *native, tdi_native_kernel *kernel);
void tdi_native_drop_layouts(tdi_native *native);

// textures.c

void tdi_native_describe_texture(td_device *device, void *texture, td_texture_info *info);

// transfer.c

td_status tdi_native_write(td_device *device, void *buffer, uint64_t offset, const void *data, size_t size,
                           td_error *error);
void tdi_native_map(td_device *device, td_mapping *mapping);
td_status tdi_native_read_mapped(td_device *device, td_mapping *mapping, size_t offset, void *into,
                                 size_t size, td_error *error);
void tdi_native_unmap(td_device *device, td_mapping *mapping);
void tdi_native_drop_staging(tdi_native *native);

// scope.c

/// Catches errors until tdi_scope_close, which returns the first, or the device's loss. `op` starts
/// its message. With `wgsl`, a validation error is a compile error in that text.
void tdi_scope_open(tdi_native *native);
td_status tdi_scope_close(tdi_native *native, const char *op, const char *wgsl, td_error *error);

/// A device's callback for the errors that no scope catches; `user` is the tdi_native.
void tdi_native_on_uncaptured(const WGPUDevice *device, WGPUErrorType type, WGPUStringView message,
                              void *user, void *unused);

/// The length of a string, for "%.*s".
int tdi_string_length(WGPUStringView text);

/// The bytes at the start of `text` that are UTF-8. Rust takes it on trust that a string is.
size_t tdi_utf8_prefix(const char *text);

/// The text as far as it is UTF-8; takes NULL.
WGPUStringView tdi_label(const char *text);
