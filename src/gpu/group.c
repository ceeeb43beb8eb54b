// What a step may bind, and the cache of bind groups.
#include "gpu/state.h"

static td_status check_range(const tdi_binding *binding, const char *name, uint64_t alignment, uint64_t unit,
                             td_error *error) {
    uint64_t size = binding->buffer->size;
    if (binding->offset <= size && binding->size <= size - binding->offset &&
        binding->offset % alignment == 0 && binding->size % unit == 0)
        return TD_OK;
    return tdi_fail(error, TD_ERROR_DEVICE,
                    "%s: %" PRIu64 " bytes at offset %" PRIu64
                    " are not aligned, or not within a buffer of %" PRIu64,
                    name, binding->size, binding->offset, size);
}

static td_status check_copy(const tdi_gpu *gpu, const tdi_work *work, td_error *error) {
    tdi_binding source = work->bindings[0], target = work->bindings[1];
    uint64_t unit = tdi_gpu_is_host(gpu) ? 1 : 4;
    target.size = source.size;
    if (source.buffer->handle == target.buffer->handle)
        return tdi_fail(error, TD_ERROR_DEVICE, "copy: the source and the target are one buffer");
    TDI_TRY(tdi_buffer_check_usage(source.buffer, TDI_USAGE_COPY_SRC, "copy", error));
    TDI_TRY(tdi_buffer_check_usage(target.buffer, TDI_USAGE_COPY_DST, "copy", error));
    TDI_TRY(tdi_buffer_check_state(gpu, source.buffer, error));
    TDI_TRY(tdi_buffer_check_state(gpu, target.buffer, error));
    TDI_TRY(check_range(&source, "copy", unit, unit, error));
    return check_range(&target, "copy", unit, unit, error);
}

// A buffer has one usage in a dispatch, even at separate ranges, and written ranges must not overlap.
static bool conflict(const tdi_binding *a, bool a_is_written, const tdi_binding *b, bool b_is_written) {
    if (a->buffer->handle != b->buffer->handle) return false;
    bool overlap = a->offset < b->offset + b->size && b->offset < a->offset + a->size;
    return a_is_written != b_is_written || (a_is_written && overlap);
}

static td_status check_bindings(const tdi_gpu *gpu, const tdi_work *work, td_error *error) {
    const td_pipeline_desc *desc = &work->pipeline->desc;
    const td_limits *limits = &gpu->info.limits;
    for (uint32_t i = 0; i < desc->binding_count; i++) {
        const tdi_binding *binding = &work->bindings[i];
        TDI_TRY(tdi_buffer_check_usage(binding->buffer, TDI_USAGE_STORAGE, desc->name, error));
        TDI_TRY(check_range(binding, desc->name, limits->storage_alignment, 4, error));
        if (binding->size == 0)
            return tdi_fail(error, TD_ERROR_DEVICE, "%s: binding %u is empty", desc->name, i);
        if (binding->size > limits->binding_bytes)
            return tdi_fail(error, TD_ERROR_LIMIT,
                            "%s: a binding of %" PRIu64 " bytes is past the limit binding_bytes, %" PRIu64,
                            desc->name, binding->size, limits->binding_bytes);
        for (uint32_t j = 0; j < i; j++)
            if (conflict(binding, desc->writable >> i & 1, &work->bindings[j], desc->writable >> j & 1))
                return tdi_fail(error, TD_ERROR_DEVICE,
                                "%s: bindings %u and %u are one buffer, which is written", desc->name, j, i);
    }
    return TD_OK;
}

td_status tdi_dispatch_check(const tdi_gpu *gpu, const tdi_work *work, td_error *error) {
    TDI_TRY(tdi_pipeline_await(gpu, work->pipeline, error));
    TDI_TRY(tdi_pipeline_check(gpu, work->pipeline, error));
    for (uint32_t i = 0; i < work->pipeline->desc.binding_count; i++)
        TDI_TRY(tdi_buffer_check_state(gpu, work->bindings[i].buffer, error));
    uint32_t most = gpu->info.limits.workgroups_per_axis;
    const uint32_t *grid = work->grid;
    if (grid[0] <= most && grid[1] <= most && grid[2] <= most) return TD_OK;
    return tdi_fail(error, TD_ERROR_LIMIT,
                    "%s: a grid of (%u, %u, %u) workgroups is past the limit workgroups_per_axis, %u",
                    work->pipeline->desc.name, grid[0], grid[1], grid[2], most);
}

td_status tdi_work_check(const tdi_gpu *gpu, const tdi_work *work, td_error *error) {
    if (!work->pipeline && work->texels) return check_range(work->bindings, "texture", 256, 4, error);
    if (!work->pipeline) return check_copy(gpu, work, error);
    TDI_TRY(tdi_dispatch_check(gpu, work, error));
    return check_bindings(gpu, work, error);
}

void *tdi_group_create(tdi_gpu *gpu, const tdi_work *work, const tdi_block *uniforms, td_error *error) {
    // The same window for every kernel, so that a group does not depend on the size of the uniforms.
    td_group_entry entries[2 + TDI_MAX_BINDINGS] = {
        {.size = TDI_MAX_UNIFORM_BYTES, .buffer = uniforms->buffer.handle}};
    uint32_t count = work->pipeline->desc.binding_count;
    for (uint32_t i = 0; i < count; i++) {
        const tdi_binding *binding = &work->bindings[i];
        entries[i + 1] = (td_group_entry){
            .offset = binding->offset, .size = binding->size, .buffer = binding->buffer->handle};
    }
    if (work->texels)
        entries[++count] = (td_group_entry){.texture = work->texels->texture,
                                            .mip_level = work->texels->mip_level,
                                            .layer = work->texels->first_layer};
    return gpu->device->calls->create_group(gpu->device, work->pipeline->handle, entries, count + 1, error);
}

tdi_group *tdi_group_for(tdi_gpu *gpu, const tdi_work *work, td_error *error) {
    const td_pipeline_desc *desc = &work->pipeline->desc;
    uint64_t key[1 + 3 * TDI_MAX_BINDINGS], *end = key;
    *end++ = desc->writable;
    for (uint32_t i = 0; i < desc->binding_count; i++) {
        *end++ = tdi_block_of(work->bindings[i].buffer)->serial;
        *end++ = work->bindings[i].offset;
        *end++ = work->bindings[i].size;
    }
    size_t key_size = (size_t)(end - key) * sizeof *key;
    tdi_entry *entry = tdi_map_find(&gpu->groups, key, key_size);
    if (entry) return entry->value;

    if (check_bindings(gpu, work, error) != TD_OK) return NULL;
    tdi_group *group = tdi_alloc(gpu->allocator, sizeof *group + desc->binding_count * sizeof *group->uses);
    entry = group ? tdi_map_add(&gpu->groups, key, key_size, group) : NULL;
    if (!entry) tdi_fail_memory(error, desc->name);
    if (!entry || !(group->handle = tdi_group_create(gpu, work, gpu->batch.ring, error))) {
        if (entry) tdi_map_remove(&gpu->groups, entry);
        return tdi_free(gpu->allocator, group), NULL;
    }
    group->entry = entry;
    group->count = desc->binding_count;
    for (uint32_t i = 0; i < group->count; i++) {
        group->uses[i].group = group;
        tdi_link_before(&tdi_block_of(work->bindings[i].buffer)->groups, &group->uses[i].link);
    }
    gpu->stats->bind_groups_cached = gpu->groups.count;
    return group;
}

static void drop(tdi_gpu *gpu, tdi_group *group) {
    for (uint32_t i = 0; i < group->count; i++) tdi_link_remove(&group->uses[i].link);
    tdi_map_remove(&gpu->groups, group->entry);
    gpu->stats->bind_groups_cached = gpu->groups.count;
    if (group->batch == gpu->batch.id) tdi_batch_submit(gpu);
    gpu->device->calls->release(gpu->device, TD_OBJECT_GROUP, group->handle);
    tdi_free(gpu->allocator, group);
}

void tdi_groups_shrink(tdi_gpu *gpu, size_t keep) {
    while (gpu->groups.count > keep) drop(gpu, gpu->groups.oldest->value);
}

void tdi_groups_forget(tdi_gpu *gpu, tdi_block *block) {
    while (!tdi_link_empty(&block->groups))
        drop(gpu, TDI_OWNER(block->groups.next, struct tdi_group_use, link)->group);
}
