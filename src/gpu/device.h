// The implementations of the device table (treadle/device.h) that Treadle brings: webgpu.h (gpu/webgpu), a
// JavaScript host (gpu/web), the Rust driver (gpu/driver.c), and plain memory (gpu/host.c), whose table ends
// after `submit`.
#pragma once

#include <stdatomic.h>

#include "gpu/gpu.h"

#define TDI_CALLS_HEADER .version = TD_DEVICE_VERSION, .struct_size = sizeof(td_device_calls)

// The public header has plain integers, since C++ lacks _Atomic.
static inline td_map_state tdi_mapping_state(const td_mapping *mapping) {
    return (td_map_state)atomic_load((_Atomic int32_t *)&mapping->state);
}

static inline void tdi_mapping_set(td_mapping *mapping, td_map_state state) {
    atomic_store((_Atomic int32_t *)&mapping->state, state);
}

/// Notes the loss or error after which the device is not used again. The first one stays. Any thread
/// may call it.
void tdi_device_fail(td_device *device, const td_error *cause);

/// TD_OK, or that fault.
td_status tdi_device_check(const td_device *device, td_error *error);

/// The WebGPU that is linked in, from gpu/webgpu or gpu/web. The environment is already folded into `desc`.
/// TD_ERROR_NO_ADAPTER lets a default context fall back to the CPU.
td_device *tdi_device_open(const td_context_desc *desc, const td_allocator *allocator, td_error *error);

/// That, or the Rust driver, as `desc` and TREADLE_DRIVER choose.
td_device *tdi_driver_open(const td_context_desc *desc, const td_allocator *allocator, td_error *error);
td_device *tdi_host_device_open(const td_allocator *allocator, td_error *error);

/// Checks a table that was compiled apart from this library, and copies it with the entries that it lacks
/// set to NULL.
td_status tdi_device_read_calls(const td_device *device, td_device_calls *calls, td_error *error);

/// For tests, which inject faults by replacing its `calls`.
td_device *tdi_gpu_device(tdi_gpu *gpu);
