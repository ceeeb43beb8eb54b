// Recordings: steps made ready once, to join the batch or the application's encoder many times.
#include <string.h>

#include "base/arena.h"
#include "gpu/state.h"

// The device idles until the first submit, and the host until the last part is done, while a submit costs the
// host as much as 7 dispatches. Small kernels run no slower than they are encoded, so the parts are equal.
enum { PART = 40 };

struct tdi_recording {
    tdi_arena arena;
    size_t count, dispatches;
    td_command *commands;
    tdi_pipeline **pipelines;
    uint64_t *operations, all_operations;
    void *prepared; ///< Its next run, already encoded.
    bool was_awaited;
    tdi_block *uniforms;
    tdi_map used, written; ///< Buffers, each its own key.
};

void tdi_recording_destroy(tdi_gpu *gpu, tdi_recording *recording) {
    if (!recording) return;
    if (gpu->batch.has_recording) tdi_batch_submit(gpu);
    if (gpu->last_run == recording) gpu->last_run = NULL;
    if (recording->prepared)
        gpu->device->calls->release(gpu->device, TD_OBJECT_PREPARED, recording->prepared);
    for (size_t i = 0; i < recording->count; i++) {
        if (!recording->pipelines[i]) continue;
        gpu->device->calls->release(gpu->device, TD_OBJECT_GROUP, recording->commands[i].second);
        tdi_pipeline_release(gpu, recording->pipelines[i]);
    }
    tdi_block_release(gpu, recording->uniforms);
    tdi_map_free(&recording->used);
    tdi_map_free(&recording->written);
    tdi_arena_free(&recording->arena);
    tdi_free(gpu->allocator, recording);
}

static uint32_t slot_size(const tdi_gpu *gpu, const tdi_work *work) {
    if (!work->pipeline || tdi_work_is_empty(work)) return 0;
    return (uint32_t)tdi_round_up(work->pipeline->desc.uniform_bytes, gpu->info.limits.uniform_alignment);
}

static td_status make_uniforms(tdi_gpu *gpu, tdi_recording *recording, const tdi_work *work, size_t count,
                               td_error *error) {
    uint64_t size = 0, most = tdi_min((int64_t)gpu->device->info.limits.buffer_bytes, INT32_MAX);
    for (size_t i = 0; i < count; i++) size += slot_size(gpu, &work[i]);
    if (size + TDI_MAX_UNIFORM_BYTES > most)
        return tdi_fail(error, TD_ERROR_LIMIT, "record: the parameters of %zu steps do not fit one buffer",
                        count);
    recording->uniforms =
        tdi_block_create(gpu, size + TDI_MAX_UNIFORM_BYTES, TDI_USAGE_UNIFORM | TDI_USAGE_COPY_DST,
                         "treadle program uniforms", error);
    if (!recording->uniforms) return error->status;
    unsigned char *bytes = tdi_alloc(gpu->allocator, (size_t)size), *at = bytes;
    if (!bytes) return tdi_fail_memory(error, "record");
    for (size_t i = 0; i < count; at += slot_size(gpu, &work[i++]))
        if (slot_size(gpu, &work[i])) memcpy(at, work[i].uniforms, work[i].pipeline->desc.uniform_bytes);
    td_status status = tdi_gpu_upload(gpu, &recording->uniforms->buffer, 0, bytes, (size_t)size, error);
    // Like the ring's, these bytes are not the caller's data.
    if (status == TD_OK) gpu->stats->bytes_uploaded -= size;
    tdi_free(gpu->allocator, bytes);
    return status;
}

static bool uses(tdi_recording *recording, const tdi_block *block) {
    return tdi_map_find(&recording->used, &block, sizeof(tdi_block *)) != NULL;
}

static bool include(tdi_map *blocks, tdi_block *block) {
    return tdi_map_find(blocks, &block, sizeof(tdi_block *)) ||
           tdi_map_add(blocks, &block, sizeof(tdi_block *), block);
}

static td_status add_step(tdi_gpu *gpu, tdi_recording *recording, const tdi_work *work,
                          uint32_t uniform_offset, td_error *error) {
    TDI_TRY(tdi_work_check(gpu, work, error));
    for (uint32_t i = 0; i < tdi_work_buffers(work); i++) {
        tdi_block *block = tdi_block_of(work->bindings[i].buffer);
        if (!include(&recording->used, block) ||
            (tdi_work_writes(work, i) && !include(&recording->written, block)))
            return tdi_fail_memory(error, "record");
    }
    void *group = NULL;
    if (work->pipeline) {
        if (!(group = tdi_group_create(gpu, work, recording->uniforms, error))) return error->status;
        work->pipeline->references++;
        recording->dispatches++;
    }
    for (uint32_t i = 0; work->cleared >> i; i++)
        if (work->cleared >> i & 1)
            recording->commands[recording->count++] = tdi_clear_command(&work->bindings[i]);
    recording->pipelines[recording->count] = work->pipeline;
    recording->operations[recording->count] = work->operations;
    recording->all_operations += work->operations;
    recording->commands[recording->count++] = tdi_command_for(work, group, uniform_offset);
    return TD_OK;
}

static td_status fill(tdi_gpu *gpu, tdi_recording *recording, const tdi_work *work, size_t count,
                      td_error *error) {
    TDI_TRY(tdi_gpu_check(gpu, error));
    size_t most = count + 1;
    for (size_t i = 0; i < count; i++) most += (size_t)__builtin_popcount(work[i].cleared);
    recording->commands = TDI_NEW(&recording->arena, td_command, most);
    recording->pipelines = TDI_NEW(&recording->arena, tdi_pipeline *, most);
    recording->operations = TDI_NEW(&recording->arena, uint64_t, most);
    if (recording->arena.failed) return tdi_fail_memory(error, "record");
    if (!tdi_gpu_is_host(gpu)) TDI_TRY(make_uniforms(gpu, recording, work, count, error));
    uint32_t offset = 0;
    for (size_t i = 0; i < count; offset += slot_size(gpu, &work[i++]))
        if (!tdi_work_is_empty(&work[i])) TDI_TRY(add_step(gpu, recording, &work[i], offset, error));
    // Now, so that a frame which writes an input and encodes need not create it.
    return gpu->device->adopted || gpu->lent ? tdi_held_reserve(gpu, 4, error) : TD_OK;
}

tdi_recording *tdi_recording_create(tdi_gpu *gpu, const tdi_work *work, size_t count, td_error *error) {
    tdi_recording *recording = tdi_alloc(gpu->allocator, sizeof *recording);
    if (!recording) return tdi_fail_memory(error, "record"), NULL;
    recording->arena.allocator = recording->used.allocator = recording->written.allocator = gpu->allocator;
    td_error cause;
    if (fill(gpu, recording, work, count, &cause) == TD_OK) return recording;
    tdi_recording_destroy(gpu, recording);
    return tdi_pass(error, &cause), NULL;
}

// Calls `settle`, which removes them from the list, for the targets of held writes that it uses.
static void settle_held_writes(tdi_gpu *gpu, tdi_recording *recording,
                               void (*settle)(tdi_gpu *, tdi_block *)) {
    for (size_t i = 0; i < gpu->held.writes.count;) {
        tdi_block *target = gpu->held.writes.items[i].target;
        if (uses(recording, target))
            settle(gpu, target);
        else
            i++;
    }
}

// A loop that runs a program and waits for its result would otherwise leave the device idle while the host
// encodes, and the host while the device works. One wait is not yet a loop.
void tdi_recording_anticipate(tdi_gpu *gpu) {
    tdi_recording *recording = gpu->last_run;
    gpu->last_run = NULL;
    if (!recording || recording->prepared || !gpu->device->calls->prepare) return;
    if (recording->was_awaited && recording->count >= PART / 2 &&
        recording->all_operations <= TDI_MOST_OPERATIONS) {
        td_command_list list = {
            .commands = recording->commands, .count = recording->count, .label = gpu->label};
        recording->prepared = gpu->device->calls->prepare(gpu->device, &list);
    }
    recording->was_awaited = true;
}

static void submit_prepared(tdi_gpu *gpu, tdi_recording *recording) {
    tdi_downloads_issue(gpu);
    if (gpu->batch.count) tdi_batch_submit(gpu);
    tdi_submit_list(gpu, &(td_command_list){.prepared = recording->prepared});
    gpu->device->calls->release(gpu->device, TD_OBJECT_PREPARED, recording->prepared);
    recording->prepared = NULL;
    gpu->stats->dispatches += recording->dispatches;
}

static td_status check_buffers(const tdi_gpu *gpu, const tdi_recording *recording, td_error *error) {
    if (!gpu->device->calls->check_buffer) return TD_OK;
    for (const tdi_entry *entry = recording->used.oldest; entry; entry = entry->newer)
        TDI_TRY(tdi_buffer_check_state(gpu, &((const tdi_block *)entry->value)->buffer, error));
    return TD_OK;
}

td_status tdi_recording_run(tdi_gpu *gpu, tdi_recording *recording, td_error *error) {
    TDI_TRY(tdi_gpu_check(gpu, error));
    TDI_TRY(check_buffers(gpu, recording, error));
    settle_held_writes(gpu, recording, tdi_held_apply);
    if (gpu->encoder.number) {
        for (tdi_entry *entry = recording->used.oldest; entry; entry = entry->newer)
            tdi_block_note_use(gpu, entry->value, false);
        for (tdi_entry *entry = recording->written.oldest; entry; entry = entry->newer)
            tdi_block_note_use(gpu, entry->value, true);
    }
    gpu->last_run = recording;
    if (recording->prepared && !gpu->profiler) {
        submit_prepared(gpu, recording);
        return tdi_gpu_check(gpu, error);
    }
    for (size_t i = 0; i < recording->count; i++) {
        if (i && i % PART == 0 && recording->count - i >= PART / 2) tdi_batch_submit(gpu);
        tdi_batch_add(gpu, &recording->commands[i], recording->pipelines[i], recording->operations[i]);
        gpu->batch.has_recording = true;
    }
    if (tdi_gpu_is_host(gpu)) tdi_batch_submit(gpu);
    return tdi_gpu_check(gpu, error);
}

static td_status encode_held_writes(tdi_gpu *gpu, tdi_recording *recording, void *encoder, td_error *error) {
    for (size_t i = 0; i < gpu->held.writes.count; i++) {
        if (!uses(recording, gpu->held.writes.items[i].target)) continue;
        gpu->held.writes.items[i].target->encoded_write = gpu->encoder.number;
        td_command copy = tdi_held_command(&gpu->held.writes.items[i]);
        td_command_list list = {.commands = &copy, .count = 1, .encoder = encoder};
        TDI_TRY(gpu->device->calls->submit(gpu->device, &list, error));
    }
    return TD_OK;
}

// Meeting an encoder again is the one proof that it has not been submitted.
static td_status enter_encoder(tdi_gpu *gpu, const tdi_recording *recording, void *encoder, td_error *error) {
    const td_device_calls *calls = gpu->device->calls;
    if (!calls->is_same_encoder || !calls->is_same_encoder(gpu->device, encoder)) {
        gpu->encoder.number++;
        gpu->encoder.overtaken = false;
    }
    if (gpu->encoder.overtaken)
        return tdi_fail(
            error, TD_ERROR_STATE,
            "program_encode: since the last encode into this encoder, an assignment, a read or a td_write "
            "that takes a kernel has used that program's variables, and runs before the encoder; submit "
            "the encoder before such work");
    for (tdi_entry *entry = recording->used.oldest; entry; entry = entry->newer)
        ((tdi_block *)entry->value)->encoded = gpu->encoder.number;
    for (tdi_entry *entry = recording->written.oldest; entry; entry = entry->newer)
        ((tdi_block *)entry->value)->encoded_write = gpu->encoder.number;
    return TD_OK;
}

td_status tdi_recording_encode(tdi_gpu *gpu, tdi_recording *recording, void *encoder, td_error *error) {
    tdi_downloads_issue(gpu);
    // Queue writes need no submit of ours: they precede the application's.
    if (gpu->batch.count) tdi_batch_submit(gpu);
    TDI_TRY(tdi_gpu_check(gpu, error));
    TDI_TRY(check_buffers(gpu, recording, error));
    TDI_TRY(enter_encoder(gpu, recording, encoder, error));

    TDI_TRY(encode_held_writes(gpu, recording, encoder, error));
    td_command_list list = {
        .commands = recording->commands, .count = recording->count, .label = gpu->label, .encoder = encoder};
    TDI_TRY(gpu->device->calls->submit(gpu->device, &list, error));
    settle_held_writes(gpu, recording, tdi_held_drop);
    gpu->stats->dispatches += recording->dispatches;
    return TD_OK;
}
