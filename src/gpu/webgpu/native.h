// The device on wgpu-native, versions 27 and 29. That library ends the process on an error outside a
// scope, on a submit that is invalid, and in every function that it has not implemented.
#pragma once

#include <webgpu.h>
#include <wgpu.h>

#include "base/map.h"
#include "gpu/device.h"

typedef struct {
    tdi_device base;
    WGPUInstance instance;
    WGPUAdapter adapter;
    WGPUDevice device;
    WGPUQueue queue;
    WGPUQuerySet timestamps;
    WGPUCommandEncoder last_encoder;
    tdi_map layouts; ///< By binding count and writable bits.
    WGPUSubmissionIndex last_submission;
    void (*lock)(void *lock_user, bool acquire);
    void *lock_user;
} tdi_native;

extern const tdi_device_calls tdi_native_calls;

static inline tdi_native *tdi_native_of(tdi_device *device) { return (tdi_native *)device; }

// scope.c

/// Catches errors until tdi_scope_close, which returns the first, or the device's loss. `op` starts
/// its message. With `wgsl`, a validation error is a compile error in that text.
void tdi_scope_open(tdi_native *native);
td_status tdi_scope_close(tdi_native *native, const char *op, const char *wgsl, td_error *error);

/// The length of a string, for "%.*s".
int tdi_string_length(WGPUStringView text);

/// The bytes at the start of `text` that are UTF-8. Rust takes it on trust that a string is.
size_t tdi_utf8_prefix(const char *text);

/// The text as far as it is UTF-8; takes NULL.
WGPUStringView tdi_label(const char *text);
