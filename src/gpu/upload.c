// Uploads. A queue write overtakes every command that is not submitted yet. For the batch a submit
// cures that. The application's encoder is out of reach, so a write to a buffer that it may use goes to
// fresh space in a page, and is copied from there when the buffer is next used.
#include <string.h>

#include "gpu/state.h"

enum {
    // A write's staging costs far more than its bytes.
    LEAST_COST = 16 << 10,
    PAGE_BYTES = 1 << 20,
    MOST_HELD = 4096,
};

static td_status write_chunks(tdi_gpu *gpu, tdi_block *block, uint64_t offset, const char *data, size_t size,
                              td_error *error) {
    td_device *device = gpu->device;
    while (size > 0) {
        char last_word[4] = {0};
        size_t length = size < TD_UPLOAD_CHUNK ? size - size % 4 : TD_UPLOAD_CHUNK;
        const char *from = length ? data : memcpy(last_word, data, size);
        TDI_TRY(tdi_gpu_check(gpu, error));
        TDI_TRY(device->calls->write(device, block->buffer.handle, offset, from, length ? length : 4, error));
        gpu->batch.bytes_written += length > LEAST_COST ? length : LEAST_COST;
        if (gpu->batch.bytes_written >= TD_UPLOAD_CHUNK) tdi_batch_submit(gpu);
        if (!length) break;
        offset += length, data += length, size -= length;
    }
    return TD_OK;
}

// No space in a page is used twice, since nothing tells when the application has submitted.
td_status tdi_held_reserve(tdi_gpu *gpu, uint64_t size, td_error *error) {
    if (gpu->held.page && size <= gpu->held.page->buffer.size - gpu->held.used) return TD_OK;
    td_error cause;
    tdi_block *page = tdi_block_create(gpu, size > PAGE_BYTES ? size : PAGE_BYTES,
                                       TDI_USAGE_COPY_SRC | TDI_USAGE_COPY_DST, "treadle writes", &cause);
    if (!page) return tdi_pass(error, &cause);
    tdi_block_release(gpu, gpu->held.page);
    gpu->held.page = page;
    gpu->held.used = 0;
    return TD_OK;
}

td_command tdi_held_command(const tdi_held_write *write) {
    return (td_command){.kind = TD_COMMAND_COPY,
                        .first = write->source->buffer.handle,
                        .second = write->target->buffer.handle,
                        .source_offset = write->source_offset,
                        .target_offset = write->target_offset,
                        .size = write->size};
}

// Removes the writes to `target` that lie within a range.
static void remove_held(tdi_gpu *gpu, tdi_block *target, uint64_t begin, uint64_t end) {
    size_t kept = 0;
    for (size_t i = 0; i < gpu->held.writes.count; i++) {
        tdi_held_write write = gpu->held.writes.items[i];
        if (write.target == target && write.target_offset >= begin &&
            write.target_offset + write.size <= end) {
            target->held_writes--;
            tdi_block_release(gpu, write.source);
        } else {
            gpu->held.writes.items[kept++] = write;
        }
    }
    gpu->held.writes.count = kept;
}

bool tdi_buffer_has_held_writes(tdi_buffer *buffer) { return tdi_block_of(buffer)->held_writes > 0; }
void tdi_held_drop(tdi_gpu *gpu, tdi_block *target) { remove_held(gpu, target, 0, UINT64_MAX); }

void tdi_held_apply(tdi_gpu *gpu, tdi_block *target) {
    if (!target->held_writes) return;
    tdi_block_note_use(gpu, target, true);
    // It may release buffers, and so change the list.
    tdi_downloads_issue(gpu);
    for (size_t i = 0; i < gpu->held.writes.count; i++) {
        const tdi_held_write *write = &gpu->held.writes.items[i];
        if (write->target != target) continue;
        td_command copy = tdi_held_command(write);
        tdi_batch_add(gpu, &copy, NULL, 0);
        write->source->batch = target->batch = gpu->batch.id;
    }
    tdi_held_drop(gpu, target);
}

void tdi_buffer_settle(tdi_gpu *gpu, tdi_buffer *buffer) {
    tdi_held_apply(gpu, tdi_block_of(buffer));
    tdi_block_note_use(gpu, tdi_block_of(buffer), false);
}

static td_status hold(tdi_gpu *gpu, tdi_block *target, uint64_t offset, const void *data, size_t size,
                      td_error *error) {
    uint64_t padded = (uint64_t)tdi_round_up((int64_t)size, 4);
    if (target->held_writes >= MOST_HELD)
        return tdi_fail(
            error, TD_ERROR_LIMIT,
            "write: %d writes to parts of one buffer already wait for a program to be encoded or run",
            MOST_HELD);
    if (!TDI_RESERVE(gpu->allocator, gpu->held.writes, 1) ||
        !TDI_RESERVE(gpu->allocator, gpu->held.encoded, 1))
        return tdi_fail_memory(error, "write");
    TDI_TRY(tdi_held_reserve(gpu, padded, error));
    tdi_held_write write = {gpu->held.page, target, gpu->held.used, offset, padded};
    TDI_TRY(write_chunks(gpu, write.source, write.source_offset, data, size, error));
    gpu->held.used += padded;
    write.source->references++;
    remove_held(gpu, target, offset, offset + padded);
    tdi_encoded_forget(gpu, target, offset, offset + padded);
    gpu->held.writes.items[gpu->held.writes.count++] = write;
    target->held_writes++;
    return TD_OK;
}

td_status tdi_gpu_upload(tdi_gpu *gpu, tdi_buffer *buffer, uint64_t offset, const void *data, size_t size,
                         td_error *error) {
    tdi_block *block = tdi_block_of(buffer);
    TDI_TRY(tdi_gpu_check(gpu, error));
    if (size == 0) return TD_OK;
    TDI_TRY(tdi_buffer_check_usage(buffer, TDI_USAGE_COPY_DST, "write", error));
    TDI_TRY(tdi_buffer_check_state(gpu, buffer, error));
    if (offset % 4 || offset > buffer->size || size > (buffer->size - offset) / 4 * 4)
        return tdi_fail(error, TD_ERROR_DEVICE,
                        "write: %zu bytes at offset %" PRIu64
                        " are not aligned, or not within a buffer of %" PRIu64,
                        size, offset, buffer->size);
    tdi_downloads_issue(gpu);
    if (block->encoded) {
        TDI_TRY(hold(gpu, block, offset, data, size, error));
    } else {
        if (tdi_batch_uses(gpu, block->batch)) tdi_batch_submit(gpu);
        TDI_TRY(write_chunks(gpu, block, offset, data, size, error));
    }
    gpu->stats->bytes_uploaded += size;
    return tdi_gpu_check(gpu, error);
}
