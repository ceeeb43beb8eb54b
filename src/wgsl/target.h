// All that lowering, planning and code generation ask about a device. A context resolves it once, from the
// adapter, its flags and the environment.
#pragma once

#include "gpu/gpu.h"
#include "wgsl/library.h"
#include "wgsl/tuning.h"

typedef struct tdi_target {
    const td_device_info *device;
    tdi_tuning tuning;

    bool on_host; ///< The CPU backend.
    bool fuses, reuses_buffers, has_fast_kernels, fast_math, may_round_to_f16, may_round_to_int8;

    /// It may be Mesa 22's lavapipe, which silently ends an invocation's loops after 65,535 iterations in
    /// all. An adopted device need not tell its adapter, and then counts as that.
    bool caps_loops;
    /// It may be wgpu on D3D12 with FXC, which has none of the optional features of shaders.
    bool may_be_fxc;
    bool has_native_f64;
    bool rounds_f16;          ///< Its pack2x16float rounds as IEEE 754 does, which WGSL does not promise.
    uint64_t most_operations; ///< In one launch, and in one submit.
    tdi_gpu *gpu;             ///< For probes (wgsl/probes.h).
    const td_dialect *dialect;
    const td_subgroup_matrices *matrices;
    tdi_library *library; ///< Made for the first shader.
} tdi_target;

/// `flags` are td_context_flag bits. `device` and `gpu` must outlast the target.
void tdi_target_resolve(tdi_target *target, const td_device_info *device, tdi_gpu *gpu, uint32_t flags);

/// About how many f32 instructions one arithmetic operation on `dtype` is worth.
int tdi_dtype_cost(const tdi_target *target, td_dtype dtype);
