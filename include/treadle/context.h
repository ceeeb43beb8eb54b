// Contexts: choosing a device, and what it has done.
#ifndef TREADLE_CONTEXT_H
#define TREADLE_CONTEXT_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum td_backend {
    TD_BACKEND_DEFAULT = 0, ///< TREADLE_BACKEND if set; else WebGPU, or the CPU without an adapter.
    TD_BACKEND_WEBGPU = 1,
    TD_BACKEND_CPU = 2,
} td_backend;

/// The native API beneath WebGPU.
typedef enum td_graphics_api {
    TD_GRAPHICS_API_DEFAULT = 0, ///< Any but OpenGL, whose integer arithmetic is wrong; or unknown.
    TD_GRAPHICS_API_VULKAN = 1,
    TD_GRAPHICS_API_METAL = 2,
    TD_GRAPHICS_API_D3D12 = 3,
    TD_GRAPHICS_API_BROWSER = 4,
} td_graphics_api;

/// The WebGPU implementation of a context that opens its own device. TREADLE_DRIVER, which is wgpu or
/// wgpu-native, overrides the first two. One that is asked for by name and not installed is
/// TD_ERROR_UNSUPPORTED.
typedef enum td_driver {
    TD_DRIVER_DEFAULT = 0, ///< wgpu-native, if it is linked in; else as TD_DRIVER_BEST.
    TD_DRIVER_BEST = 1,    ///< wgpu if it is installed; else wgpu-native.
    /// Treadle's Rust driver. It has tensor cores, but no webgpu.h handles to share.
    TD_DRIVER_WGPU = 2,
    TD_DRIVER_WGPU_NATIVE = 3,
} td_driver;

typedef enum td_power {
    TD_POWER_DEFAULT = 0, ///< As TD_POWER_HIGH.
    TD_POWER_LOW = 1,
    TD_POWER_HIGH = 2,
} td_power;

/// Optional device features. They change speed, never which ops and dtypes work.
typedef enum td_feature {
    TD_FEATURE_F16 = 1 << 0,
    TD_FEATURE_F64 = 1 << 1, ///< Native 64-bit floats and integers.
    TD_FEATURE_SUBGROUPS = 1 << 2,
    TD_FEATURE_TIMESTAMPS = 1 << 3,
    TD_FEATURE_SUBGROUP_MATRIX = 1 << 4,
} td_feature;

typedef enum td_context_flag {
    TD_CONTEXT_BASELINE = 1 << 0,        ///< As TREADLE_LIMITS=baseline: default limits, no feature.
    TD_CONTEXT_FAST_MATH = 1 << 1,       ///< The hardware's f32 functions, with WGSL's accuracy.
    TD_CONTEXT_NO_FUSION = 1 << 2,       ///< One kernel for each op.
    TD_CONTEXT_NO_FAST_KERNELS = 1 << 3, ///< Composites run as their decompositions.
    TD_CONTEXT_NO_REUSE = 1 << 4,        ///< No buffer is used for a second tensor.
    /// Where it is faster, a product of rows with a quantized matrix first rounds each 32 values of a
    /// row to 8 bits and a scale, as llama.cpp does. Results then differ by about 0.5% of their typical size.
    TD_CONTEXT_INT8_MATMUL = 1 << 5,
    /// Where the device has subgroup matrices, f32 products, convolution and attention may round their
    /// operands to f16.
    TD_CONTEXT_F16_MATMUL = 1 << 6,
} td_context_flag;

/// The device limits that Treadle works within. In a descriptor, zero means the adapter's best.
typedef struct td_limits {
    uint64_t buffer_bytes;
    uint64_t binding_bytes;
    uint32_t storage_buffers; ///< In one kernel.
    uint32_t workgroup_bytes;
    uint32_t workgroup_invocations;
    uint32_t workgroups_per_axis;
    uint32_t storage_alignment; ///< Of a binding's offset.
    uint32_t uniform_alignment;
    uint64_t reserved[4];
} td_limits;

/// Zero means default in every field.
typedef struct td_context_desc {
    size_t struct_size;
    td_backend backend;
    td_graphics_api graphics_api;
    td_power power;
    uint32_t flags;           ///< td_context_flag bits.
    const char *adapter_name; ///< Part of the adapter's name, in any case; else TREADLE_ADAPTER.
    td_limits limits;
    uint64_t memory_budget; ///< The most device bytes, live and pooled, that the context may hold.
    td_allocator allocator;

    /// The application's objects, which the context retains. With `device`, Treadle works on that
    /// device, within its limits and features, and leaves its callbacks alone. A device does not
    /// tell its adapter, so pass `adapter` too for a name and for kernels tuned to it.
    struct WGPUInstanceImpl *instance;
    struct WGPUAdapterImpl *adapter;
    struct WGPUDeviceImpl *device;
    struct WGPUQueueImpl *queue;

    /// Error scopes belong to a device, so contexts that share one across threads need one lock.
    /// Treadle calls `lock(lock_user, true)` before it opens a scope and `false` after closing it.
    void (*lock)(void *lock_user, bool acquire);
    void *lock_user;

    /// The caller's own td_device (treadle/device.h), to use in place of all the above. A context
    /// that is created closes it in the end; after a failure it is still the caller's.
    void *custom_device;
    td_driver driver;
} td_context_desc;

typedef struct td_device_info {
    size_t struct_size;
    td_backend backend;
    td_graphics_api graphics_api;
    uint32_t features; ///< td_feature bits.
    uint32_t vendor_id;
    bool is_software; ///< The adapter runs on the CPU.
    td_limits limits;
    char name[128];
    char driver[128];
    char fallback_reason[256]; ///< Why a default context runs on the CPU backend; else empty.
    char implementation[32];   ///< Of WebGPU: "wgpu", "wgpu-native", or empty.
    char missing_driver[256];  ///< Why TD_DRIVER_BEST did not get the wgpu driver; else empty.
} td_device_info;

/// Counts since the context was created.
typedef struct td_stats {
    size_t struct_size;
    uint64_t bytes_uploaded;
    uint64_t bytes_downloaded;
    uint64_t dispatches;
    uint64_t submits;
    uint64_t kernels_compiled;
    uint64_t buffers_created;
    uint64_t bytes_live;   ///< Device memory in use now.
    uint64_t bytes_pooled; ///< Device memory kept for reuse.
    uint64_t bytes_peak;   ///< The most that live and pooled have been together.
    uint64_t plans_built;  ///< Evaluations that missed the plan cache.
    uint64_t plans_cached;
    uint64_t kernels_cached;
    uint64_t bind_groups_cached;
} td_stats;

/// `desc` may be NULL. Returns NULL on failure; TD_ERROR_NO_ADAPTER says what to install.
TD_API td_context *td_context_create(const td_context_desc *desc, td_error *error);

/// Ends all scopes, fails pending reads and frees the device's memory. Tensors and programs that
/// are still retained give TD_ERROR_STATE from then on, and must still be released.
TD_API void td_context_destroy(td_context *context);

/// Fills as much of `info` as its `struct_size` says.
TD_API void td_context_info(const td_context *context, td_device_info *info);

/// Fills as much of `stats` as its `struct_size` says.
TD_API void td_context_stats(const td_context *context, td_stats *stats);

/// What WebGPU does not promise and Treadle's fastest kernels rely on. A small kernel tests each the first
/// time that it matters, and where the test fails, slower code gives the same results. TREADLE_SAFE_PATHS
/// makes probes fail: it is `all`, or a list with commas of these names in lower case, such as
/// `fma,sum_order`.
typedef enum td_probe {
    TD_PROBE_SUBGROUPS = 1 << 0,      ///< Subgroups are full, and follow the invocation index.
    TD_PROBE_FMA = 1 << 1,            ///< `fma` is fused, or f32 division and roots are exact without it.
    TD_PROBE_SUM_ORDER = 1 << 2,      ///< The compiler keeps the order of sums, and respects NaN.
    TD_PROBE_F64_DIVISION = 1 << 3,   ///< Native f64 division and roots are correctly rounded.
    TD_PROBE_F64_SUBNORMALS = 1 << 4, ///< Native f64 arithmetic keeps subnormals.
} td_probe;

/// Runs the probes that have not run, and returns the td_probe bits of those that failed. One for a feature
/// that the context lacks does not count. Where nothing can wait, a probe counts as failed until it answers.
TD_API uint32_t td_context_probe(td_context *context);

/// Frees pooled device memory until at most `keep_bytes` of it remain.
TD_API void td_context_trim(td_context *context, uint64_t keep_bytes);

/// Sets the descriptor's `memory_budget` anew, trimming the pool to fit; 0 lifts it.
TD_API void td_context_set_budget(td_context *context, uint64_t bytes);

/// Submits every pending assignment and all work that td_eval has started. Never waits.
TD_API td_status td_flush(td_context *context, td_error *error);

/// Runs the callbacks of the reads that have finished. Never waits.
TD_API void td_poll(td_context *context);

/// Flushes, and waits until the device is idle and every read has called back. Native only.
TD_API td_status td_synchronize(td_context *context, td_error *error);

#ifdef __cplusplus
}
#endif

#endif
