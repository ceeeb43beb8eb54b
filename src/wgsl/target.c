#include "wgsl/target.h"

#include <string.h>

void tdi_target_resolve(tdi_target *target, const td_device_info *device, tdi_gpu *gpu, uint32_t flags) {
    bool on_host = device->backend == TD_BACKEND_CPU;
    *target = (tdi_target){
        .device = device,
        .tuning = tdi_tuning_for(device),
        .on_host = on_host,
        .fuses = !(flags & TD_CONTEXT_NO_FUSION),
        .reuses_buffers = !(flags & TD_CONTEXT_NO_REUSE),
        .has_fast_kernels = !(flags & TD_CONTEXT_NO_FAST_KERNELS),
        .fast_math = flags & TD_CONTEXT_FAST_MATH,
        .may_round_to_f16 = flags & TD_CONTEXT_F16_MATMUL,
        .may_round_to_int8 = flags & TD_CONTEXT_INT8_MATMUL,
        .caps_loops = !on_host && device->graphics_api != TD_GRAPHICS_API_BROWSER &&
                      (device->is_software || !device->vendor_id),
        .may_be_fxc = strncmp(device->implementation, "wgpu", 4) == 0 &&
                      !(device->features & ~(uint32_t)TD_FEATURE_TIMESTAMPS),
        .has_native_f64 = device->features & TD_FEATURE_F64,
        .rounds_f16 =
            device->vendor_id == TDI_NVIDIA_VENDOR && device->graphics_api == TD_GRAPHICS_API_VULKAN,
        .gpu = gpu,
        .dialect = tdi_gpu_dialect(gpu),
        .matrices = tdi_gpu_subgroup_matrices(gpu),
    };
    target->most_operations = (uint64_t)target->tuning.submit_megaoperations << 20;
    tdi_gpu_limit_submits(gpu, target->most_operations);
}

int tdi_dtype_cost(const tdi_target *target, td_dtype dtype) {
    int f64 = target->has_native_f64 ? 4 : 64;
    switch (dtype) {
    case TD_I64:
    case TD_U64:
    case TD_C64: return 4;
    case TD_F64: return f64;
    case TD_C128: return 4 * f64;
    default: return 1;
    }
}
