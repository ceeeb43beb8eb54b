// Kernels on subgroup matrices, which is how WebGPU offers tensor cores: f16 operands with f32 sums. A
// template whose settings are a tdi_cores uses them.
#pragma once

#include "gpu/gpu.h"
#include "wgsl/template.h"

typedef struct {
    uint32_t rows, columns, depth; ///< Of one fragment.
    uint32_t subgroup_size;        ///< The greatest that the driver may choose.
} tdi_cores;

/// False if the device has no fragment that the kernels can use, or too little room for them.
bool tdi_cores_find(const td_device_info *device, const tdi_subgroup_matrices *matrices, tdi_cores *cores);

/// The part of a configuration that all these kernels share (kernels/cores.wgsl).
void tdi_cores_setup(tdi_setup *setup);

/// The rest of a matmul's; `along_depth` says how each operand lies in memory.
void tdi_cores_configure_matmul(tdi_setup *setup, int64_t parts, const bool along_depth[2]);
