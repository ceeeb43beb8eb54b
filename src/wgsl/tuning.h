// The numbers that choose and shape kernels on a device.
#pragma once

#include "treadle/context.h"

typedef struct {
#define TUNE(name, least, most, software, generic, nvidia) int32_t name;
#include "wgsl/tuning.def"
#undef TUNE
} tdi_tuning;

/// The device's column of the table, changed by TREADLE_TUNING: a list with commas of `name=value`, or of
/// another column's name. A value is brought within its range and down to a power of two.
tdi_tuning tdi_tuning_for(const td_device_info *device);

/// Whether the device may be lavapipe: an adopted one need not tell its adapter.
static inline bool tdi_may_be_lavapipe(const td_device_info *device) {
    return device->backend == TD_BACKEND_WEBGPU && device->graphics_api != TD_GRAPHICS_API_BROWSER &&
           (device->is_software || !device->vendor_id);
}

/// About how many f32 instructions one arithmetic operation on `dtype` is worth.
int tdi_dtype_cost(const td_device_info *device, td_dtype dtype);
