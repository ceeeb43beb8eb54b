// Recordings: steps made ready once, to join the batch or the application's encoder many times.
#include <string.h>

#include "gpu/recording.h"

// The device idles until the first submit, and the host until the last part is done, while a submit costs the
// host as much as 7 dispatches. Small kernels run no slower than they are encoded, so the parts are equal.
enum { PART = 40 };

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
    for (size_t i = 0; i < recording->texture_count; i++) {
        tdi_texture_release(gpu, recording->textures[i].recorded);
        tdi_texture_release(gpu, recording->textures[i].copy.texture);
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
    bool has_dispatch = false;
    for (size_t i = 0; i < count; i++) {
        size += slot_size(gpu, &work[i]);
        has_dispatch |= work[i].pipeline != NULL;
    }
    if (!has_dispatch) return TD_OK;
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

static bool include(tdi_map *blocks, tdi_block *block) {
    return tdi_map_find(blocks, &block, sizeof(tdi_block *)) ||
           tdi_map_add(blocks, &block, sizeof(tdi_block *), block);
}

// The step is the last of the commands.
static void add_texture_step(tdi_gpu *gpu, tdi_recording *recording, const tdi_work *work) {
    tdi_texture_step *step = &recording->textures[recording->texture_count++];
    *step = (tdi_texture_step){*work->texels, work->texels->texture, work->bindings[0], recording->count - 1};
    step->copy.offset = step->rows.offset;
    tdi_texture_retain(gpu, step->recorded);
    tdi_texture_retain(gpu, step->copy.texture);
    if (!work->pipeline) recording->commands[step->command].first = &step->copy;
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
        TDI_TRY(tdi_warm_up(gpu, work, error));
        if (!(group = tdi_group_create(gpu, work, recording->uniforms, error))) return error->status;
        work->pipeline->references++;
        recording->dispatches++;
    }
    for (uint32_t i = 0; work->cleared >> i; i++)
        if (work->cleared >> i & 1)
            recording->commands[recording->count++] = tdi_clear_command(&work->bindings[i]);
    recording->pipelines[recording->count] = work->pipeline;
    recording->loads[recording->count] = tdi_work_load(work);
    recording->all_load += recording->loads[recording->count];
    recording->commands[recording->count++] = tdi_command_for(work, group, uniform_offset);
    if (work->texels) add_texture_step(gpu, recording, work);
    return TD_OK;
}

static td_status fill(tdi_gpu *gpu, tdi_recording *recording, const tdi_work *work, size_t count,
                      td_error *error) {
    TDI_TRY(tdi_gpu_check(gpu, error));
    size_t most = count + 1, textures = 0;
    for (size_t i = 0; i < count; i++) {
        most += (size_t)__builtin_popcount(work[i].cleared);
        textures += work[i].texels != NULL;
    }
    recording->textures = TDI_NEW(&recording->arena, tdi_texture_step, textures + 1);
    recording->commands = TDI_NEW(&recording->arena, td_command, most);
    recording->pipelines = TDI_NEW(&recording->arena, tdi_pipeline *, most);
    recording->loads = TDI_NEW(&recording->arena, uint64_t, most);
    if (recording->arena.failed) return tdi_fail_memory(error, "record");
    if (!tdi_gpu_is_host(gpu)) TDI_TRY(make_uniforms(gpu, recording, work, count, error));
    uint32_t offset = 0;
    for (size_t i = 0; i < count; offset += slot_size(gpu, &work[i++]))
        if (!tdi_work_is_empty(&work[i])) TDI_TRY(add_step(gpu, recording, &work[i], offset, error));
    tdi_warm_up_wait(gpu);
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

void tdi_recording_settle_writes(tdi_gpu *gpu, tdi_recording *recording,
                                 void (*settle)(tdi_gpu *, tdi_block *)) {
    for (size_t i = 0; i < gpu->held.writes.count;) {
        tdi_block *target = gpu->held.writes.items[i].target;
        if (tdi_recording_uses(recording, target))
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
    if (!recording || recording->prepared || recording->texture_count || !gpu->device->calls->prepare) return;
    if (recording->was_awaited && recording->count >= PART / 2 &&
        recording->all_load <= gpu->batch.most_load) {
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

td_status tdi_recording_check(const tdi_gpu *gpu, const tdi_recording *recording, td_error *error) {
    TDI_TRY(tdi_gpu_check(gpu, error));
    for (size_t i = 0; i < recording->count; i++)
        if (recording->pipelines[i] && !recording->pipelines[i]->desc.is_trusted)
            TDI_TRY(tdi_pipeline_check(gpu, recording->pipelines[i], error));
    if (!gpu->device->calls->check_buffer) return TD_OK;
    for (const tdi_entry *entry = recording->used.oldest; entry; entry = entry->newer)
        TDI_TRY(tdi_buffer_check_state(gpu, &((const tdi_block *)entry->value)->buffer, error));
    return TD_OK;
}

// The application may have destroyed a texture. Apart from the batch, that fails this run and not the device.
static td_status submit_texture_steps(tdi_gpu *gpu, const td_command *commands, size_t count,
                                      td_error *error) {
    tdi_downloads_issue(gpu);
    if (gpu->batch.count) tdi_batch_submit(gpu);
    gpu->stats->submits++;
    for (size_t i = 0; i < count; i++) gpu->stats->dispatches += commands[i].kind == TD_COMMAND_DISPATCH;
    td_command_list list = {.commands = commands, .count = count, .label = gpu->label};
    return tdi_submit_apart(gpu, &list, error);
}

td_status tdi_recording_run(tdi_gpu *gpu, tdi_recording *recording, td_error *error) {
    TDI_TRY(tdi_recording_check(gpu, recording, error));
    tdi_recording_settle_writes(gpu, recording, tdi_held_apply);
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
    const tdi_texture_step *step = recording->textures, *end = step + recording->texture_count;
    for (size_t i = 0; i < recording->count; i++) {
        size_t first = i;
        while (step < end && step->command == i) step++, i++;
        if (i > first) TDI_TRY(submit_texture_steps(gpu, &recording->commands[first], i - first, error));
        if (i == recording->count) break;
        if (i && i % PART == 0 && recording->count - i >= PART / 2) tdi_batch_submit(gpu);
        tdi_batch_add(gpu, &recording->commands[i], recording->pipelines[i], recording->loads[i]);
        gpu->batch.has_recording = true;
    }
    if (tdi_gpu_is_host(gpu)) tdi_batch_submit(gpu);
    return tdi_gpu_check(gpu, error);
}

static td_status check_replacement(tdi_gpu *gpu, const tdi_recording *recording, void *recorded,
                                   void *replacement, td_error *error) {
    const char *op = "program_replace_texture";
    td_texture_info is = tdi_texture_describe(gpu, replacement);
    bool is_used = false;
    for (size_t i = 0; recording && i < recording->texture_count; i++) {
        const tdi_texture_step *step = &recording->textures[i];
        if (step->recorded != recorded) continue;
        is_used = true;
        TDI_TRY(tdi_texture_check_usage(&is,
                                        recording->pipelines[step->command] ? TDI_TEXTURE_BINDING
                                        : step->copy.to_texture             ? TDI_TEXTURE_COPY_DST
                                                                            : TDI_TEXTURE_COPY_SRC,
                                        op, error));
    }
    if (!is_used)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the program's step did not use the texture `recorded`",
                        op);
    td_texture_info was = tdi_texture_describe(gpu, recorded);
    if (strcmp(was.format, is.format) == 0 && was.width == is.width && was.height == is.height &&
        was.layers == is.layers && was.mip_levels == is.mip_levels && was.samples == is.samples &&
        was.dimensions == is.dimensions)
        return TD_OK;
#define TEXTURE "%u-D %s of %u x %u x %u with %u mip levels and %u samples"
#define FIELDS(info)                                                                                         \
    (info).dimensions, (info).format, (info).width, (info).height, (info).layers, (info).mip_levels,         \
        (info).samples
    return tdi_fail(error, TD_ERROR_SHAPE,
                    "%s: the step was recorded for a " TEXTURE ", not a " TEXTURE "; record it again", op,
                    FIELDS(was), FIELDS(is));
}

td_status tdi_recording_replace_texture(tdi_gpu *gpu, tdi_recording *recording, void *recorded,
                                        void *replacement, td_error *error) {
    TDI_TRY(check_replacement(gpu, recording, recorded, replacement, error));
    for (size_t i = 0; i < recording->texture_count; i++) {
        tdi_texture_step *step = &recording->textures[i];
        if (step->recorded != recorded || step->copy.texture == replacement) continue;
        td_texture_copy copy = step->copy;
        copy.texture = replacement;
        tdi_work work = {
            .pipeline = recording->pipelines[step->command], .bindings = &step->rows, .texels = &copy};
        if (work.pipeline) {
            void *group = tdi_group_create(gpu, &work, recording->uniforms, error);
            if (!group) return TD_ERROR_DEVICE;
            gpu->device->calls->release(gpu->device, TD_OBJECT_GROUP,
                                        recording->commands[step->command].second);
            recording->commands[step->command].second = group;
        }
        tdi_texture_retain(gpu, replacement);
        tdi_texture_release(gpu, step->copy.texture);
        step->copy = copy;
    }
    return TD_OK;
}
