// Choosing a backend and its limits; opening and closing.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/state.h"

static const td_limits baseline_limits = {.buffer_bytes = 256 << 20,
                                          .binding_bytes = 128 << 20,
                                          .storage_buffers = 8,
                                          .workgroup_bytes = 16384,
                                          .workgroup_invocations = 256,
                                          .workgroups_per_axis = 65535,
                                          .storage_alignment = 256,
                                          .uniform_alignment = 256};

// Kernels count bytes within a binding in 31 bits, and the pool's classes end at a terabyte.
static const td_limits treadle_limits = {.buffer_bytes = (uint64_t)1 << 40,
                                         .binding_bytes = (uint64_t)1 << 31,
                                         .storage_buffers = TDI_MAX_BINDINGS,
                                         .storage_alignment = 16,
                                         .uniform_alignment = 16};

static const struct limit {
    const char *name;
    size_t offset, size;
    bool is_alignment;        ///< So more is stricter.
    uint32_t least, greatest; ///< That a caller may ask for; 0 for no bound.
} limit_table[] = {
#define LIMIT(field, ...)                                                                                    \
    { #field, offsetof(td_limits, field), sizeof baseline_limits.field, __VA_ARGS__ }
    LIMIT(buffer_bytes, false, 256, 0),          LIMIT(binding_bytes, false, 256, 0),
    LIMIT(storage_buffers, false, 8, 0),         LIMIT(workgroup_bytes, false, 16384, 0),
    LIMIT(workgroup_invocations, false, 256, 0), LIMIT(workgroups_per_axis, false, 2, 0),
    LIMIT(storage_alignment, true, 4, 256),      LIMIT(uniform_alignment, true, 4, 256),
#undef LIMIT
};

static uint64_t limit_of(const td_limits *limits, const struct limit *limit) {
    const void *field = (const char *)limits + limit->offset;
    return limit->size == sizeof(uint64_t) ? *(const uint64_t *)field : *(const uint32_t *)field;
}

static bool is_stricter(const struct limit *limit, uint64_t value, uint64_t than) {
    return limit->is_alignment ? value > than : value < than;
}

static void tighten(td_limits *limits, const td_limits *bound) {
    for (const struct limit *limit = limit_table; limit < limit_table + TDI_COUNT(limit_table); limit++) {
        uint64_t value = limit_of(bound, limit);
        if (value && is_stricter(limit, value, limit_of(limits, limit)))
            memcpy((char *)limits + limit->offset, (const char *)bound + limit->offset, limit->size);
    }
}

static td_status check_wanted_limits(const td_limits *wanted, const td_device_info *info, td_error *error) {
    for (const struct limit *limit = limit_table; limit < limit_table + TDI_COUNT(limit_table); limit++) {
        uint64_t value = limit_of(wanted, limit), offered = limit_of(&info->limits, limit);
        if (!value) continue;
        if (limit->is_alignment && (value & (value - 1) || value < limit->least || value > limit->greatest))
            return tdi_fail(error, TD_ERROR_ARGUMENT,
                            "context_create: limits.%s is %" PRIu64 ", not a power of two from %u to %u",
                            limit->name, value, limit->least, limit->greatest);
        if (value < limit->least)
            return tdi_fail(error, TD_ERROR_ARGUMENT,
                            "context_create: limits.%s is %" PRIu64 ", and Treadle needs at least %u",
                            limit->name, value, limit->least);
        if (is_stricter(limit, offered, value))
            return tdi_fail(error, TD_ERROR_LIMIT,
                            "context_create: limits.%s is %" PRIu64 ", and %s offers %" PRIu64, limit->name,
                            value, info->name, offered);
    }
    return TD_OK;
}

static td_status settle_limits(tdi_gpu *gpu, const td_context_desc *desc, td_error *error) {
    td_limits *limits = &gpu->info.limits;
    TDI_TRY(check_wanted_limits(&desc->limits, &gpu->info, error));
    tighten(limits, &desc->limits);
    if (!tdi_gpu_is_host(gpu)) {
        tighten(limits, &treadle_limits);
        if (desc->flags & TD_CONTEXT_BASELINE) {
            tighten(limits, &baseline_limits);
            gpu->info.features = 0;
        }
    }
    if (limits->binding_bytes > limits->buffer_bytes) limits->binding_bytes = limits->buffer_bytes;
    limits->buffer_bytes -= limits->buffer_bytes % 256;
    limits->binding_bytes -= limits->binding_bytes % 256;
    return TD_OK;
}

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static td_status check_descriptor(const td_context_desc *desc, td_error *error) {
    if ((unsigned)desc->backend > TD_BACKEND_CPU || (unsigned)desc->graphics_api > TD_GRAPHICS_API_BROWSER ||
        (unsigned)desc->power > TD_POWER_HIGH)
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "context_create: unknown backend, graphics API or power: %d, %d, %d", desc->backend,
                        desc->graphics_api, desc->power);
    if ((unsigned)desc->driver > TD_DRIVER_WGPU_NATIVE)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "context_create: unknown driver: %d", desc->driver);
    if (desc->custom_device && (desc->instance || desc->adapter || desc->device || desc->driver))
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "context_create: a custom device goes with neither a driver nor webgpu.h's handles");
    if (desc->backend == TD_BACKEND_CPU && (desc->device || desc->custom_device))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "context_create: the CPU backend cannot adopt a device");
    if (desc->queue && !desc->device)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "context_create: a queue was given without its device");
    return TD_OK;
}

static td_status read_environment(td_context_desc *desc, td_error *error) {
    const char *backend = setting("TREADLE_BACKEND"), *limits = setting("TREADLE_LIMITS");
    if (desc->device || desc->custom_device || (desc->adapter && !desc->backend))
        desc->backend = TD_BACKEND_WEBGPU;
    if (backend && !desc->backend) {
        if (strcmp(backend, "webgpu") != 0 && strcmp(backend, "cpu") != 0)
            return tdi_fail(error, TD_ERROR_ARGUMENT,
                            "context_create: TREADLE_BACKEND is \"%s\"; it takes webgpu or cpu", backend);
        desc->backend = strcmp(backend, "cpu") == 0 ? TD_BACKEND_CPU : TD_BACKEND_WEBGPU;
    }
    if (limits && strcmp(limits, "baseline") == 0)
        desc->flags |= TD_CONTEXT_BASELINE;
    else if (limits && strcmp(limits, "full") != 0)
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "context_create: TREADLE_LIMITS is \"%s\"; it takes baseline or full", limits);
    if (!desc->adapter_name) desc->adapter_name = setting("TREADLE_ADAPTER");
    return TD_OK;
}

static td_device *open_device(const td_context_desc *desc, const td_allocator *allocator, td_error *error) {
    if (desc->backend == TD_BACKEND_CPU) return tdi_host_device_open(allocator, error);
    if (desc->custom_device) return desc->custom_device;
    td_error cause;
    td_device *device = tdi_driver_open(desc, allocator, &cause);
    if (device) return device;
    // Who asks for a certain adapter would rather hear that it is missing.
    bool is_particular = desc->backend || desc->adapter_name || desc->graphics_api;
    if (is_particular || cause.status != TD_ERROR_NO_ADAPTER) return tdi_pass(error, &cause), NULL;
    device = tdi_host_device_open(allocator, error);
    if (device)
        snprintf(device->info.fallback_reason, sizeof device->info.fallback_reason, "%.255s", cause.message);
    return device;
}

// After a failure, the caller's device is still the caller's.
static void leave_open(td_device *device) { (void)device; }

static td_status attach_device(tdi_gpu *gpu, const td_context_desc *desc, td_error *error) {
    td_device *device = open_device(desc, &gpu->own_allocator, error);
    if (!device) return TD_ERROR_DEVICE;
    bool is_built_in = device->allocator == &gpu->own_allocator;
    if (is_built_in) device->info.struct_size = sizeof device->info;
    if (!is_built_in && tdi_device_read_calls(device, &gpu->calls, error) != TD_OK) {
        if (!desc->custom_device) device->calls->close(device);
        return TD_ERROR_DEVICE;
    }
    if (!is_built_in) device->calls = &gpu->calls;
    device->owner = gpu;
    gpu->device = device;
    memcpy(&gpu->info, &device->info, (size_t)tdi_min((int64_t)device->info.struct_size, sizeof gpu->info));
    gpu->info.struct_size = sizeof gpu->info;
    if (!is_built_in) gpu->info.backend = TD_BACKEND_WEBGPU;
    return TD_OK;
}

tdi_gpu *tdi_gpu_open(const td_context_desc *given, const td_allocator *allocator, td_stats *stats,
                      td_error *error) {
    td_context_desc desc = *given;
    if (check_descriptor(&desc, error) != TD_OK || read_environment(&desc, error) != TD_OK) return NULL;
    uint32_t forced = 0;
    if (tdi_probes_force(&forced, setting("TREADLE_SAFE_PATHS"), error) != TD_OK) return NULL;
    tdi_gpu *gpu = tdi_alloc(allocator, sizeof *gpu);
    if (!gpu) return tdi_fail_memory(error, "context_create"), NULL;
    gpu->references = 1;
    gpu->own_allocator = *allocator;
    td_device *custom = desc.custom_device;
    const td_device_calls *given_calls = custom ? custom->calls : NULL;
    if (attach_device(gpu, &desc, error) != TD_OK) return tdi_free(allocator, gpu), NULL;

    gpu->allocator = gpu->pipelines.allocator = gpu->groups.allocator = &gpu->own_allocator;
    gpu->stats = stats;
    gpu->probes.known = gpu->probes.failed = forced;
    gpu->reuse = !(desc.flags & TD_CONTEXT_NO_REUSE);
    gpu->pool.budget = desc.memory_budget;
    tdi_gpu_set_label(gpu, NULL);
    tdi_pool_start(gpu);
    tdi_downloads_start(gpu);
    if (tdi_batch_start(gpu, error) == TD_OK && settle_limits(gpu, &desc, error) == TD_OK) return gpu;
    if (custom) gpu->calls.close = leave_open;
    tdi_gpu_close(gpu);
    if (custom) custom->calls = given_calls;
    return NULL;
}

void tdi_gpu_close(tdi_gpu *gpu) {
    if (!gpu) return;
    tdi_profile_discard(gpu);
    // The application may still want what the batch writes to its buffers.
    tdi_batch_submit(gpu);
    tdi_probes_cancel(gpu);
    tdi_downloads_cancel(gpu);
    tdi_groups_shrink(gpu, 0);
    tdi_map_free(&gpu->groups);
    tdi_pipelines_drop(gpu);
    tdi_gpu_trim(gpu, 0);
    tdi_block_release(gpu, gpu->held.page);
    tdi_block_release(gpu, gpu->batch.ring);
    tdi_free(gpu->allocator, gpu->held.writes.items);
    tdi_free(gpu->allocator, gpu->held.encoded.items);
    tdi_free(gpu->allocator, gpu->batch.groups.items);
    tdi_free(gpu->allocator, gpu->batch.uniforms);
    tdi_gpu_release(gpu);
}

void tdi_gpu_release(tdi_gpu *gpu) {
    if (--gpu->references) return;
    td_allocator allocator = gpu->own_allocator;
    gpu->device->calls->close(gpu->device);
    tdi_free(&allocator, gpu);
}

const td_device_info *tdi_gpu_info(const tdi_gpu *gpu) { return &gpu->info; }
td_device *tdi_gpu_device(tdi_gpu *gpu) { return gpu->device; }
const char *tdi_gpu_subgroup_directive(const tdi_gpu *gpu) {
    const char *directive = gpu->device->dialect.subgroup_directive;
    return directive ? directive : "";
}
const td_dialect *tdi_gpu_dialect(const tdi_gpu *gpu) { return &gpu->device->dialect; }
const td_subgroup_matrices *tdi_gpu_subgroup_matrices(const tdi_gpu *gpu) { return &gpu->device->matrices; }
td_status tdi_gpu_check(const tdi_gpu *gpu, td_error *error) { return tdi_device_check(gpu->device, error); }
