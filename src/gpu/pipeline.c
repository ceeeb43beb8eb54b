// The bounded cache of compiled kernels, and their warm-up.
#include <string.h>

#include "gpu/state.h"

enum { MOST_PIPELINES = 1024, WARM_UP_BINDING_BYTES = 256 };

tdi_pipeline *tdi_pipeline_retain(tdi_pipeline *pipeline) { return pipeline->references++, pipeline; }

void tdi_pipeline_release(tdi_gpu *gpu, tdi_pipeline *pipeline) {
    if (!pipeline || --pipeline->references > 0) return;
    if (tdi_batch_uses(gpu, pipeline->batch)) tdi_batch_submit(gpu);
    gpu->device->calls->release(gpu->device, TD_OBJECT_PIPELINE, pipeline->handle);
    tdi_free(gpu->allocator, pipeline);
}

static void shrink_cache(tdi_gpu *gpu, size_t keep) {
    while (gpu->pipelines.count > keep) {
        tdi_pipeline_release(gpu, gpu->pipelines.oldest->value);
        tdi_map_remove(&gpu->pipelines, gpu->pipelines.oldest);
    }
    gpu->stats->kernels_cached = gpu->pipelines.count;
}

void tdi_pipelines_drop(tdi_gpu *gpu) {
    shrink_cache(gpu, 0);
    tdi_map_free(&gpu->pipelines);
    for (int i = 0; i < 2; i++) tdi_block_release(gpu, gpu->warm_up.buffers[i]);
}

tdi_pipeline *tdi_pipeline_find(tdi_gpu *gpu, const void *key, size_t key_size) {
    tdi_entry *entry = tdi_map_find(&gpu->pipelines, key, key_size);
    tdi_pipeline *pipeline = entry ? entry->value : NULL;
    if (pipeline) pipeline->references++;
    return pipeline;
}

static td_status check_pipeline(const tdi_gpu *gpu, const char *name, const td_pipeline_desc *desc,
                                td_error *error) {
    TDI_TRY(tdi_gpu_check(gpu, error));
    if (tdi_gpu_is_host(gpu))
        return tdi_fail(error, TD_ERROR_UNSUPPORTED, "%s: the CPU backend does not run WGSL", name);
    if (desc->binding_count > gpu->info.limits.storage_buffers)
        return tdi_fail(error, TD_ERROR_LIMIT, "%s: %u buffers are past the limit storage_buffers, %u", name,
                        desc->binding_count, gpu->info.limits.storage_buffers);
    if (desc->uniform_bytes > TDI_MAX_UNIFORM_BYTES)
        return tdi_fail(error, TD_ERROR_LIMIT, "%s: %u bytes of parameters are past the limit, %d", name,
                        desc->uniform_bytes, TDI_MAX_UNIFORM_BYTES);
    return TD_OK;
}

tdi_pipeline *tdi_pipeline_create(tdi_gpu *gpu, const void *key, size_t key_size,
                                  const td_pipeline_desc *desc, td_error *error) {
    const char *name = desc->name ? desc->name : "kernel";
    if (check_pipeline(gpu, name, desc, error) != TD_OK) return NULL;
    size_t name_size = strlen(name) + 1, wgsl_size = strlen(desc->wgsl) + 1;
    tdi_pipeline *pipeline = tdi_alloc(gpu->allocator, sizeof *pipeline + name_size + wgsl_size);
    if (!pipeline) return tdi_fail_memory(error, name), NULL;
    char *strings = (char *)(pipeline + 1);
    pipeline->desc = *desc;
    pipeline->desc.name = memcpy(strings, name, name_size);
    pipeline->desc.wgsl = memcpy(strings + name_size, desc->wgsl, wgsl_size);
    pipeline->handle = gpu->device->calls->create_pipeline(gpu->device, &pipeline->desc, error);
    if (!pipeline->handle) return tdi_free(gpu->allocator, pipeline), NULL;
    gpu->stats->kernels_compiled++;

    // A cache that cannot grow is no error.
    bool cached = !tdi_map_find(&gpu->pipelines, key, key_size) &&
                  tdi_map_add(&gpu->pipelines, key, key_size, pipeline);
    pipeline->references = cached ? 2 : 1;
    shrink_cache(gpu, MOST_PIPELINES);
    return pipeline;
}

td_status tdi_pipeline_await(const tdi_gpu *gpu, tdi_pipeline *pipeline, td_error *error) {
    td_device *device = gpu->device;
    if (!pipeline->is_compiled && device->calls->await_pipeline)
        TDI_TRY(device->calls->await_pipeline(device, pipeline->handle, error));
    pipeline->is_compiled = true;
    return TD_OK;
}

td_status tdi_pipeline_check(const tdi_gpu *gpu, const tdi_pipeline *pipeline, td_error *error) {
    td_device *device = gpu->device;
    return device->calls->check_pipeline ? device->calls->check_pipeline(device, pipeline->handle, error)
                                         : TD_OK;
}

bool tdi_pipeline_is_unproven(const tdi_gpu *gpu, const tdi_pipeline *pipeline) {
    return gpu->device->calls->check_pipeline && !pipeline->desc.is_trusted && !pipeline->is_proven;
}

void tdi_pipeline_prove(tdi_pipeline *pipeline) { pipeline->is_proven = true; }

// Some drivers, such as lavapipe, make a kernel's machine code only at its first dispatch, even an empty one.
td_status tdi_warm_up(tdi_gpu *gpu, const tdi_work *work, td_error *error) {
    tdi_pipeline *pipeline = work->pipeline;
    if (pipeline->is_warm || !tdi_gpu_can_wait(gpu)) return TD_OK;
    td_error cause;
    tdi_binding bindings[TDI_MAX_BINDINGS];
    for (uint32_t i = 0; i < pipeline->desc.binding_count; i++) {
        tdi_block **block = &gpu->warm_up.buffers[pipeline->desc.writable >> i & 1];
        if (!*block)
            *block = tdi_block_create(gpu, (uint64_t)TDI_MAX_BINDINGS * WARM_UP_BINDING_BYTES,
                                      TDI_USAGE_STORAGE, "treadle warm-up", &cause);
        if (!*block) return tdi_pass(error, &cause);
        bindings[i] =
            (tdi_binding){&(*block)->buffer, (uint64_t)i * WARM_UP_BINDING_BYTES, WARM_UP_BINDING_BYTES};
    }
    tdi_work empty = {.pipeline = pipeline, .bindings = bindings, .texels = work->texels};
    void *group = tdi_group_create(gpu, &empty, gpu->batch.ring, &cause);
    if (!group) return tdi_pass(error, &cause);
    td_command dispatch = tdi_command_for(&empty, group, 0);
    td_command_list list = {.commands = &dispatch, .count = 1, .label = "treadle warm-up"};
    td_status status = tdi_submit_apart(gpu, &list, error);
    gpu->device->calls->release(gpu->device, TD_OBJECT_GROUP, group);
    if (status == TD_OK) pipeline->is_warm = gpu->warm_up.is_under_way = true;
    return status;
}

void tdi_warm_up_wait(tdi_gpu *gpu) {
    if (gpu->warm_up.is_under_way && tdi_gpu_check(gpu, NULL) == TD_OK)
        gpu->device->calls->wait(gpu->device, NULL);
    gpu->warm_up.is_under_way = false;
}

td_status tdi_pipelines_warm_up(tdi_gpu *gpu, tdi_pipeline *const *pipelines, size_t count, td_error *error) {
    for (size_t i = 0; i < count; i++) {
        TDI_TRY(tdi_pipeline_await(gpu, pipelines[i], error));
        TDI_TRY(tdi_pipeline_check(gpu, pipelines[i], error));
        TDI_TRY(tdi_warm_up(gpu, &(tdi_work){.pipeline = pipelines[i]}, error));
    }
    tdi_warm_up_wait(gpu);
    return TD_OK;
}

void tdi_gpu_each_pipeline(tdi_gpu *gpu, void (*visit)(void *user, const td_pipeline_desc *desc),
                           void *user) {
    for (tdi_entry *entry = gpu->pipelines.oldest; entry; entry = entry->newer)
        visit(user, &((const tdi_pipeline *)entry->value)->desc);
}
