// The batch: commands gathered for one submit, with their uniforms.
#include <string.h>

#include "gpu/state.h"

// An integrated GPU does about 4 operations in the time that it moves a byte.
enum { MOST_GROUPS = 4096, OPERATIONS_PER_BYTE = 4 };

// This much takes the device longer than a submit takes the host, so it starts while more is being built.
// Once it has work in hand there is less hurry, so the batches grow until the next flush.
#define OPERATIONS_WORTH_A_SUBMIT ((uint64_t)1 << 25)
#define MOST_IN_HAND ((uint64_t)1 << 34)

_Static_assert((int)TDI_BATCH_COMMANDS <= (int)TD_MAX_TIMED, "a whole batch can be timed");

td_status tdi_batch_start(tdi_gpu *gpu, td_error *error) {
    gpu->batch.id = 1;
    gpu->batch.most_load = UINT64_MAX;
    if (tdi_gpu_is_host(gpu)) return TD_OK;
    gpu->batch.uniforms = tdi_alloc(gpu->allocator, TDI_RING_BYTES);
    if (!gpu->batch.uniforms) return tdi_fail_memory(error, "context_create");
    td_error cause;
    gpu->batch.ring = tdi_block_create(gpu, TDI_RING_BYTES + TDI_MAX_UNIFORM_BYTES,
                                       TDI_USAGE_UNIFORM | TDI_USAGE_COPY_DST, "treadle uniforms", &cause);
    return gpu->batch.ring ? TD_OK : tdi_pass(error, &cause);
}

void tdi_gpu_limit_submits(tdi_gpu *gpu, uint64_t operations) { gpu->batch.most_load = operations; }

void tdi_submit_list(tdi_gpu *gpu, const td_command_list *list) {
    td_error cause;
    if (tdi_gpu_check(gpu, NULL) != TD_OK) return;
    // What a skipped submit should have written would read back as zeros, so the failure must last.
    if (gpu->device->calls->submit(gpu->device, list, &cause) != TD_OK) tdi_device_fail(gpu->device, &cause);
    gpu->batch.bytes_written = 0;
    if (!tdi_gpu_is_host(gpu)) gpu->stats->submits++;
}

td_status tdi_submit_apart(tdi_gpu *gpu, const td_command_list *list, td_error *error) {
    td_error cause;
    TDI_TRY(tdi_gpu_check(gpu, error));
    if (gpu->device->calls->submit(gpu->device, list, &cause) == TD_OK) return TD_OK;
    if (cause.status == TD_ERROR_DEVICE_LOST) tdi_device_fail(gpu->device, &cause);
    return tdi_pass(error, &cause);
}

void tdi_batch_submit(tdi_gpu *gpu) {
    if (!gpu->batch.count && !gpu->batch.bytes_written) return;
    td_command_list list = {.commands = gpu->batch.commands, .count = gpu->batch.count, .label = gpu->label};
    uint32_t uniform_bytes = gpu->batch.uniform_bytes;
    // Emptied first, since a buffer that is released on the way must not submit it again.
    gpu->batch.id++;
    gpu->batch.count = gpu->batch.operations = gpu->batch.load = gpu->batch.uniform_bytes = 0;
    gpu->batch.has_recording = false;

    // A queue write comes after all earlier submits, so each batch can start the ring anew.
    td_error cause;
    td_device *device = gpu->device;
    if (uniform_bytes && tdi_gpu_check(gpu, NULL) == TD_OK &&
        device->calls->write(device, gpu->batch.ring->buffer.handle, 0, gpu->batch.uniforms, uniform_bytes,
                             &cause) != TD_OK)
        tdi_device_fail(device, &cause);
    if (gpu->profiler)
        tdi_profile_submit(gpu, &list, gpu->batch.pipelines);
    else
        tdi_submit_list(gpu, &list);
}

td_status tdi_gpu_submit(tdi_gpu *gpu, td_error *error) {
    for (size_t i = 0; i < gpu->held.writes.count;) {
        tdi_block *target = gpu->held.writes.items[i].target;
        if (target->buffer.shared)
            tdi_held_apply(gpu, target);
        else
            i++;
    }
    tdi_batch_submit(gpu);
    gpu->batch.in_hand = 0;
    return tdi_gpu_check(gpu, error);
}

static void make_room(tdi_gpu *gpu, uint32_t uniform_bytes, uint64_t load) {
    if (gpu->downloads.unissued) tdi_downloads_issue(gpu);
    if (gpu->batch.count == TDI_BATCH_COMMANDS || gpu->batch.uniform_bytes + uniform_bytes > TDI_RING_BYTES ||
        (gpu->batch.count && gpu->batch.load + load > gpu->batch.most_load))
        tdi_batch_submit(gpu);
}

void tdi_batch_add(tdi_gpu *gpu, const td_command *command, const tdi_pipeline *pipeline, uint64_t load) {
    make_room(gpu, 0, load);
    gpu->batch.pipelines[gpu->batch.count] = pipeline;
    gpu->batch.commands[gpu->batch.count++] = *command;
    gpu->batch.load += load;
    if (pipeline) gpu->stats->dispatches++;
}

bool tdi_work_is_empty(const tdi_work *work) {
    return work->pipeline ? !work->grid[0] || !work->grid[1] || !work->grid[2] : !work->bindings[0].size;
}

uint64_t tdi_work_load(const tdi_work *work) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < tdi_work_buffers(work); i++) bytes += work->bindings[i].size;
    // A kernel may touch little of what it binds, and no more than a word for each operation.
    if (work->pipeline && bytes / 4 > work->operations) bytes = 4 * work->operations;
    return work->operations + OPERATIONS_PER_BYTE * bytes;
}

td_command tdi_command_for(const tdi_work *work, void *group, uint32_t uniform_offset) {
    if (work->pipeline)
        return (td_command){.kind = TD_COMMAND_DISPATCH,
                            .first = work->pipeline->handle,
                            .second = group,
                            .uniform_offset = uniform_offset,
                            .grid = {work->grid[0], work->grid[1], work->grid[2]}};
    if (work->texels)
        return (td_command){.kind = TD_COMMAND_TEXTURE, .second = work->bindings[0].buffer->handle};
    const tdi_binding *source = &work->bindings[0], *target = &work->bindings[1];
    return (td_command){.kind = TD_COMMAND_COPY,
                        .first = source->buffer->handle,
                        .second = target->buffer->handle,
                        .source_offset = source->offset,
                        .target_offset = target->offset,
                        .size = source->size};
}

td_command tdi_clear_command(const tdi_binding *binding) {
    return (td_command){.kind = TD_COMMAND_CLEAR,
                        .second = binding->buffer->handle,
                        .target_offset = binding->offset,
                        .size = binding->size};
}

static void add_step(tdi_gpu *gpu, const tdi_work *work, tdi_group *group) {
    tdi_pipeline *pipeline = work->pipeline;

    uint32_t bytes = pipeline ? pipeline->desc.uniform_bytes : 0,
             alignment = gpu->info.limits.uniform_alignment;
    uint32_t slot = (bytes + alignment - 1) & ~(alignment - 1);
    for (uint32_t i = 0; work->cleared >> i; i++) {
        if (!(work->cleared >> i & 1)) continue;
        td_command clear = tdi_clear_command(&work->bindings[i]);
        tdi_batch_add(gpu, &clear, NULL, 0);
    }
    uint64_t load = tdi_work_load(work);
    make_room(gpu, slot, load);
    if (bytes) memcpy(gpu->batch.uniforms + gpu->batch.uniform_bytes, work->uniforms, bytes);
    td_command command = tdi_command_for(work, group ? group->handle : NULL, gpu->batch.uniform_bytes);
    tdi_batch_add(gpu, &command, pipeline, load);
    gpu->batch.operations += work->operations;
    gpu->batch.uniform_bytes += slot;
    if (pipeline && group) {
        pipeline->batch = group->batch = gpu->batch.id;
        pipeline->is_warm = true;
    }
    for (uint32_t i = 0; i < tdi_work_buffers(work); i++) {
        tdi_block *block = tdi_block_of(work->bindings[i].buffer);
        block->batch = gpu->batch.id;
        tdi_block_note_use(gpu, block, tdi_work_writes(work, i));
    }
}

static void apply_held_writes(tdi_gpu *gpu, const tdi_work *work) {
    for (uint32_t i = 0; i < tdi_work_buffers(work); i++)
        tdi_held_apply(gpu, tdi_block_of(work->bindings[i].buffer));
}

td_status tdi_gpu_enqueue(tdi_gpu *gpu, const tdi_work *work, size_t count, td_error *error) {
    TDI_TRY(tdi_gpu_check(gpu, error));
    // Whatever can free a buffer, and with it bind groups, comes before any group is looked up.
    if (gpu->downloads.unissued) tdi_downloads_issue(gpu);
    for (size_t i = 0; i < count && gpu->held.writes.count; i++)
        if (!tdi_work_is_empty(&work[i])) apply_held_writes(gpu, &work[i]);
    if (!TDI_RESERVE(gpu->allocator, gpu->batch.groups, count)) return tdi_fail_memory(error, "dispatch");

    td_error cause;
    td_status status = TD_OK;
    tdi_group **groups = gpu->batch.groups.items;
    for (size_t i = 0; i < count && status == TD_OK; i++) {
        groups[i] = NULL;
        if (tdi_work_is_empty(&work[i])) continue;
        status = (work[i].pipeline ? tdi_dispatch_check : tdi_work_check)(gpu, &work[i], &cause);
        if (status == TD_OK && work[i].pipeline && !(groups[i] = tdi_group_for(gpu, &work[i], &cause)))
            status = cause.status;
    }
    for (size_t i = 0; i < count && status == TD_OK; i++)
        if (!tdi_work_is_empty(&work[i])) add_step(gpu, &work[i], groups[i]);
    tdi_groups_shrink(gpu, MOST_GROUPS);
    if (tdi_gpu_is_host(gpu) || gpu->batch.operations >= OPERATIONS_WORTH_A_SUBMIT + gpu->batch.in_hand / 4) {
        gpu->batch.in_hand += gpu->batch.operations;
        if (gpu->batch.in_hand > MOST_IN_HAND) gpu->batch.in_hand = MOST_IN_HAND;
        tdi_batch_submit(gpu);
    }
    return status == TD_OK ? tdi_gpu_check(gpu, error) : tdi_pass(error, &cause);
}
