// The bounded cache of compiled kernels.
#include <string.h>

#include "gpu/state.h"

enum { MOST_PIPELINES = 1024 };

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

void tdi_gpu_each_pipeline(tdi_gpu *gpu, void (*visit)(void *user, const td_pipeline_desc *desc),
                           void *user) {
    for (tdi_entry *entry = gpu->pipelines.oldest; entry; entry = entry->newer)
        visit(user, &((const tdi_pipeline *)entry->value)->desc);
}
