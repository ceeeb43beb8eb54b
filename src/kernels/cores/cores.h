// Kernels on subgroup matrices, which is how WebGPU offers tensor cores: f16 operands with f32 sums. A
// template whose settings are a tdi_cores uses them.
#pragma once

#include "kernels/kernels.h"

typedef struct {
    uint32_t rows, columns, depth; ///< Of one fragment.
    uint32_t subgroup_size;        ///< The greatest that the driver may choose.
} tdi_cores;

/// False if the device has no fragment that the kernels can use, or too little room for them.
bool tdi_cores_find(const td_device_info *device, const tdi_subgroup_matrices *matrices, tdi_cores *cores);

/// The part of a configuration that all these kernels share (kernels/cores/common.wgsl).
void tdi_cores_setup(tdi_setup *setup);

/// The rest of a matmul's; `along_depth` says how each operand lies in memory.
void tdi_cores_configure_matmul(tdi_setup *setup, int64_t parts, const bool along_depth[2]);

/// Whether the context has them, and may use kernels of its own.
bool tdi_has_cores(const td_context *context, tdi_cores *cores);

/// Whether a product of these operands, with that many rows and columns, should run on them.
bool tdi_cores_take_product(const td_tensor *a, const td_tensor *b, int64_t rows, int64_t columns,
                            tdi_cores *cores);

/// Brings f32 values into f16's range: rounds `*x` divided by a power of two, one for each run over the axes
/// in `depth`, and returns those powers, with the same rank.
td_tensor *tdi_fit_f16(td_tensor **x, uint32_t depth);
