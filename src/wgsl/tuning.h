// The numbers that choose and shape kernels on a device.
#pragma once

#include "treadle/context.h"

enum { TDI_NVIDIA_VENDOR = 0x10de };

#define RENAMED(former, name)

typedef struct {
#define TUNE(name, least, most, software, generic, nvidia) int32_t name;
#include "wgsl/tuning.def"
#undef TUNE
} tdi_tuning;

/// The device's column of the table, changed by TREADLE_TUNING: a list with commas of `name=value`, or of
/// another column's name. A value is brought within its range and down to a power of two.
tdi_tuning tdi_tuning_for(const td_device_info *device);
