// Downloads, and waiting. The bytes travel through staging buffers a chunk at a time. A caller that
// waits keeps a few chunks in flight, so that the device fills one while the host empties another and
// the same staging memory serves throughout. Anything that could change a source first has all the
// remaining chunks submitted.
#include <string.h>

#include "gpu/state.h"

enum {
    CHUNK_BYTES = 8 << 20,
    SMALLEST_CHUNK = 4096,
    CHUNKS_IN_FLIGHT = 3,
    MOST_SPARE_BYTES = (CHUNKS_IN_FLIGHT + 1) * CHUNK_BYTES,
    MOST_SPARE_CHUNKS = 32,
};

typedef struct {
    size_t part, done;
} cursor;

typedef struct {
    tdi_link link;
    tdi_block *staging;
    td_mapping mapping;
    cursor start;
} chunk;

typedef struct {
    tdi_link link, chunks;
    size_t in_flight;
    cursor next;   ///< The first byte that no chunk holds.
    bool unissued; ///< It has references to its sources, and counts in `downloads.unissued`.
    td_error error;
    void (*done)(void *user, const td_error *error);
    void *user;
    size_t count;
    tdi_download parts[];
} download;

/// The stretch of one part that one copy brings: `size` bytes, `lead` bytes into whole words.
typedef struct {
    const tdi_download *part;
    size_t from, size, lead, padded;
} piece;

static bool next_piece(const download *job, cursor *at, size_t room, piece *found) {
    if (at->part == job->count || room == 0) return false;
    const tdi_download *part = &job->parts[at->part];
    size_t lead = (size_t)((part->offset + at->done) % 4), left = part->size - at->done;
    size_t size = left < room - lead ? left : room - lead;
    *found = (piece){part, at->done, size, lead, (lead + size + 3) / 4 * 4};
    *at = size == left ? (cursor){at->part + 1, 0} : (cursor){at->part, at->done + size};
    return true;
}

void tdi_downloads_start(tdi_gpu *gpu) {
    tdi_link_clear(&gpu->downloads.pending);
    tdi_link_clear(&gpu->downloads.spare_chunks);
}

static void leave_spares(tdi_gpu *gpu, chunk *spare) {
    tdi_link_remove(&spare->link);
    gpu->downloads.spare_bytes -= (size_t)spare->staging->buffer.size;
    gpu->downloads.spare_count--;
}

static void destroy_chunk(tdi_gpu *gpu, chunk *old) {
    tdi_block_release(gpu, old->staging);
    tdi_free(gpu->allocator, old);
}

static void shrink_spares(tdi_gpu *gpu, size_t keep_bytes) {
    while (gpu->downloads.spare_bytes > keep_bytes || gpu->downloads.spare_count > MOST_SPARE_CHUNKS) {
        chunk *oldest = TDI_OWNER(gpu->downloads.spare_chunks.next, chunk, link);
        leave_spares(gpu, oldest);
        destroy_chunk(gpu, oldest);
    }
}

void tdi_downloads_trim(tdi_gpu *gpu) { shrink_spares(gpu, 0); }

static chunk *take_chunk(tdi_gpu *gpu, size_t size, td_error *error) {
    tdi_link *spares = &gpu->downloads.spare_chunks;
    uint64_t capacity = (uint64_t)tdi_max(tdi_power_above((int64_t)size), SMALLEST_CHUNK);
    for (tdi_link *link = spares->previous; link != spares; link = link->previous) {
        chunk *spare = TDI_OWNER(link, chunk, link);
        if (spare->staging->buffer.size == capacity) return leave_spares(gpu, spare), spare;
    }
    chunk *made = tdi_alloc(gpu->allocator, sizeof *made);
    if (!made) return tdi_fail_memory(error, "read"), NULL;
    made->staging =
        tdi_block_create(gpu, capacity, TDI_USAGE_MAP_READ | TDI_USAGE_COPY_DST, "treadle read", error);
    if (!made->staging) return tdi_free(gpu->allocator, made), NULL;
    return made;
}

static void retire_chunk(tdi_gpu *gpu, download *job, chunk *used) {
    bool sound = tdi_mapping_state(&used->mapping) == TD_MAP_DONE;
    gpu->device->calls->unmap(gpu->device, &used->mapping);
    tdi_link_remove(&used->link);
    job->in_flight--;
    if (!sound) {
        destroy_chunk(gpu, used);
        return;
    }
    tdi_link_before(&gpu->downloads.spare_chunks, &used->link);
    gpu->downloads.spare_bytes += (size_t)used->staging->buffer.size;
    gpu->downloads.spare_count++;
    shrink_spares(gpu, MOST_SPARE_BYTES);
}

// The batch holds nothing newer than the download, so its copies may join it.
static void issue_chunk(tdi_gpu *gpu, download *job) {
    piece found;
    size_t size = 0;
    for (cursor at = job->next; next_piece(job, &at, CHUNK_BYTES - size, &found);) size += found.padded;
    chunk *made = take_chunk(gpu, size, &job->error);
    if (!made) return;

    made->start = job->next;
    // These copies change no source, so they need not wait for those of other downloads.
    size_t unissued = gpu->downloads.unissued;
    gpu->downloads.unissued = 0;
    for (size_t used = 0; next_piece(job, &job->next, size - used, &found); used += found.padded) {
        td_command copy = {.kind = TD_COMMAND_COPY,
                           .first = found.part->buffer->handle,
                           .second = made->staging->buffer.handle,
                           .source_offset = found.part->offset + found.from - found.lead,
                           .target_offset = used,
                           .size = found.padded};
        tdi_batch_add(gpu, &copy, NULL, 0);
    }
    gpu->downloads.unissued = unissued;
    tdi_batch_submit(gpu);
    if (tdi_gpu_check(gpu, &job->error) != TD_OK) {
        destroy_chunk(gpu, made);
        return;
    }

    made->mapping.buffer = made->staging->buffer.handle;
    made->mapping.size = size;
    tdi_mapping_set(&made->mapping, TD_MAP_PENDING);
    gpu->device->calls->map(gpu->device, &made->mapping);
    tdi_link_before(&job->chunks, &made->link);
    job->in_flight++;
}

static void issue(tdi_gpu *gpu, download *job, size_t most_in_flight) {
    if (!job->unissued) return;
    while (!job->error.status && job->next.part < job->count && job->in_flight < most_in_flight)
        issue_chunk(gpu, job);
    if (!job->error.status && job->next.part < job->count) return;
    job->unissued = false;
    gpu->downloads.unissued--;
    for (size_t i = 0; i < job->count; i++) tdi_buffer_release(gpu, job->parts[i].buffer);
}

void tdi_downloads_issue(tdi_gpu *gpu) {
    tdi_link *pending = &gpu->downloads.pending;
    for (tdi_link *link = pending->previous; gpu->downloads.unissued && link != pending;
         link = link->previous)
        issue(gpu, TDI_OWNER(link, download, link), SIZE_MAX);
}

static td_status check_part(const tdi_gpu *gpu, const tdi_download *part, td_error *error) {
    TDI_TRY(tdi_buffer_check_state(gpu, part->buffer, error));
    uint64_t whole_words = part->buffer->size / 4 * 4;
    TDI_TRY(tdi_buffer_check_usage(part->buffer, TDI_USAGE_COPY_SRC, "read", error));
    if (part->offset <= whole_words && part->size <= whole_words - part->offset) return TD_OK;
    return tdi_fail(error, TD_ERROR_DEVICE,
                    "read: %zu bytes at offset %" PRIu64 " are not within a buffer of %" PRIu64, part->size,
                    part->offset, part->buffer->size);
}

td_status tdi_gpu_download(tdi_gpu *gpu, const tdi_download *parts, size_t count,
                           void (*done)(void *user, const td_error *error), void *user, td_error *error) {
    TDI_TRY(tdi_gpu_check(gpu, error));
    for (size_t i = 0; i < count; i++)
        if (parts[i].size) TDI_TRY(check_part(gpu, &parts[i], error));
    download *job = tdi_alloc(gpu->allocator, sizeof *job + count * sizeof *parts);
    if (!job) return tdi_fail_memory(error, "read");
    job->done = done;
    job->user = user;
    tdi_link_clear(&job->chunks);

    // Without a wait there is no pipeline, and the application may write what it shares at any time.
    bool all_at_once = !tdi_gpu_can_wait(gpu);
    for (const tdi_download *part = parts; part < parts + count; part++) {
        if (!part->size) continue;
        tdi_block *source = tdi_block_of(part->buffer);
        gpu->stats->bytes_downloaded += part->size;
        if (tdi_gpu_is_host(gpu)) {
            memcpy(part->into, (const char *)part->buffer->handle + part->offset, part->size);
            continue;
        }
        tdi_buffer_settle(gpu, part->buffer);
        source->references++;
        all_at_once |= source->buffer.shared || source->encoded != 0;
        job->parts[job->count++] = *part;
    }
    job->unissued = true;
    gpu->downloads.unissued++;
    tdi_link_before(&gpu->downloads.pending, &job->link);
    issue(gpu, job, all_at_once ? SIZE_MAX : CHUNKS_IN_FLIGHT);
    tdi_batch_submit(gpu);
    return TD_OK;
}

static void empty_chunk(tdi_gpu *gpu, download *job, chunk *full) {
    piece found;
    cursor at = full->start;
    for (size_t used = 0; !job->error.status && next_piece(job, &at, full->mapping.size - used, &found);
         used += found.padded)
        gpu->device->calls->read_mapped(gpu->device, &full->mapping, used + found.lead,
                                        (char *)found.part->into + found.from, found.size, &job->error);
}

// Takes in the chunks that have arrived, and tells whether the download has ended.
static bool advance(tdi_gpu *gpu, download *job) {
    if (!job->error.status) tdi_gpu_check(gpu, &job->error);
    while (job->in_flight) {
        chunk *first = TDI_OWNER(job->chunks.next, chunk, link);
        int state = tdi_mapping_state(&first->mapping);
        if (state == TD_MAP_PENDING && !job->error.status) return false;
        if (state == TD_MAP_FAILED && !job->error.status)
            tdi_fail(&job->error, TD_ERROR_DEVICE, "read: the device could not map %zu bytes",
                     first->mapping.size);
        empty_chunk(gpu, job, first);
        retire_chunk(gpu, job, first);
        issue(gpu, job, CHUNKS_IN_FLIGHT);
    }
    issue(gpu, job, CHUNKS_IN_FLIGHT);
    return !job->in_flight;
}

// Downloads end in the order of their start. A callback may start or end others, or close the
// device, which leaves it faulted and with nothing pending.
static void finish_arrived(tdi_gpu *gpu) {
    while (!tdi_link_empty(&gpu->downloads.pending)) {
        download *job = TDI_OWNER(gpu->downloads.pending.next, download, link);
        if (!advance(gpu, job)) return;
        tdi_link_remove(&job->link);
        download ended = *job;
        tdi_free(gpu->allocator, job);
        ended.done(ended.user, ended.error.status ? &ended.error : NULL);
    }
}

void tdi_gpu_poll(tdi_gpu *gpu) {
    if (tdi_link_empty(&gpu->downloads.pending)) return;
    tdi_downloads_issue(gpu);
    if (gpu->device->calls->poll && tdi_gpu_check(gpu, NULL) == TD_OK) gpu->device->calls->poll(gpu->device);
    gpu->references++;
    finish_arrived(gpu);
    tdi_gpu_release(gpu);
}

bool tdi_gpu_can_wait(const tdi_gpu *gpu) { return tdi_gpu_is_host(gpu) || gpu->device->calls->wait; }

td_status tdi_gpu_wait(tdi_gpu *gpu, td_error *error) {
    if (!tdi_gpu_can_wait(gpu))
        return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                        "nothing can wait for the device here; read asynchronously");
    td_device *device = gpu->device;
    gpu->references++;
    if (tdi_gpu_submit(gpu, NULL) == TD_OK) tdi_recording_anticipate(gpu);
    for (finish_arrived(gpu); !tdi_link_empty(&gpu->downloads.pending); finish_arrived(gpu)) {
        download *job = TDI_OWNER(gpu->downloads.pending.next, download, link);
        device->calls->wait(device, &TDI_OWNER(job->chunks.next, chunk, link)->mapping);
    }
    if (tdi_gpu_submit(gpu, NULL) == TD_OK && device->calls->wait) device->calls->wait(device, NULL);
    td_status status = tdi_gpu_check(gpu, error);
    tdi_gpu_release(gpu);
    return status;
}

void tdi_downloads_cancel(tdi_gpu *gpu) {
    td_error ended;
    tdi_fail(&ended, TD_ERROR_CANCELLED, "read: the context was destroyed first");
    tdi_device_fail(gpu->device, &ended);
    finish_arrived(gpu);
}
