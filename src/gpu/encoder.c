// The application's encoders: adding a recording to one, and taking back what one carried if it is discarded.
#include "gpu/recording.h"

// Nothing tells when an encoder has been submitted, so its writes are remembered until this many have
// followed.
enum { REMEMBERED_ENCODERS = 16 };

static void keep(tdi_gpu *gpu, tdi_encoded_write entry) {
    entry.write.source->references++;
    gpu->device->calls->retain(gpu->device, TD_OBJECT_ENCODER, entry.encoder);
    gpu->held.encoded.items[gpu->held.encoded.count++] = entry;
}

static void forget(tdi_gpu *gpu, size_t index) {
    tdi_encoded_write entry = gpu->held.encoded.items[index];
    gpu->held.encoded.items[index] = gpu->held.encoded.items[--gpu->held.encoded.count];
    gpu->device->calls->release(gpu->device, TD_OBJECT_ENCODER, entry.encoder);
    tdi_block_release(gpu, entry.write.source);
}

void tdi_encoded_forget(tdi_gpu *gpu, const tdi_block *target, uint64_t begin, uint64_t end) {
    for (size_t i = gpu->held.encoded.count; i-- > 0;) {
        tdi_encoded_write *entry = &gpu->held.encoded.items[i];
        uint64_t first = entry->write.target_offset, last = first + entry->write.size;
        if (entry->write.target != target || last <= begin || first >= end) continue;
        tdi_encoded_write tail = *entry;
        if (last > end) {
            tail.write.source_offset += end - first;
            tail.write.target_offset = end;
            tail.write.size = last - end;
        }
        if (first < begin) {
            entry->write.size = begin - first;
            if (last > end) keep(gpu, tail);
        } else if (last > end) {
            *entry = tail;
        } else {
            forget(gpu, i);
        }
    }
}

td_status tdi_gpu_discard_encoder(tdi_gpu *gpu, void *encoder, td_error *error) {
    if (!TDI_RESERVE(gpu->allocator, gpu->held.writes, gpu->held.encoded.count))
        return tdi_fail_memory(error, "discard_encoder");
    for (size_t i = gpu->held.encoded.count; i-- > 0;) {
        if (gpu->held.encoded.items[i].encoder != encoder) continue;
        tdi_held_write write = gpu->held.encoded.items[i].write;
        write.source->references++;
        write.target->held_writes++;
        gpu->held.writes.items[gpu->held.writes.count++] = write;
        forget(gpu, i);
    }
    return TD_OK;
}

static td_status encode_held_writes(tdi_gpu *gpu, tdi_recording *recording, void *encoder, td_error *error) {
    // Each may also cut an earlier one in two.
    if (!TDI_RESERVE(gpu->allocator, gpu->held.encoded, 2 * gpu->held.writes.count))
        return tdi_fail_memory(error, "program_encode");
    for (size_t i = 0; i < gpu->held.writes.count; i++) {
        tdi_held_write write = gpu->held.writes.items[i];
        if (!tdi_recording_uses(recording, write.target)) continue;
        write.target->encoded_write = gpu->encoder.number;
        td_command copy = tdi_held_command(&write);
        td_command_list list = {.commands = &copy, .count = 1, .encoder = encoder};
        TDI_TRY(gpu->device->calls->submit(gpu->device, &list, error));
        tdi_encoded_forget(gpu, write.target, write.target_offset, write.target_offset + write.size);
        if (gpu->device->calls->retain) keep(gpu, (tdi_encoded_write){write, encoder, gpu->encoder.number});
    }
    return TD_OK;
}

// Meeting an encoder again is the one proof that it has not been submitted.
static td_status enter_encoder(tdi_gpu *gpu, const tdi_recording *recording, void *encoder, td_error *error) {
    const td_device_calls *calls = gpu->device->calls;
    if (!calls->is_same_encoder || !calls->is_same_encoder(gpu->device, encoder)) {
        gpu->encoder.number++;
        gpu->encoder.overtaken = false;
        for (size_t i = gpu->held.encoded.count; i-- > 0;)
            if (gpu->held.encoded.items[i].encoder_number + REMEMBERED_ENCODERS <= gpu->encoder.number)
                forget(gpu, i);
    }
    if (gpu->encoder.overtaken)
        return tdi_fail(
            error, TD_ERROR_STATE,
            "program_encode: since the last encode into this encoder, an assignment, a read or a td_write "
            "that takes a kernel has used that program's variables, and runs before the encoder; submit "
            "the encoder before such work");
    for (tdi_entry *entry = recording->used.oldest; entry; entry = entry->newer) {
        tdi_block *block = entry->value;
        if (!block->buffer.is_unordered) block->encoded = gpu->encoder.number;
    }
    for (tdi_entry *entry = recording->written.oldest; entry; entry = entry->newer) {
        tdi_block *block = entry->value;
        block->encoded_write = block->encoded;
    }
    return TD_OK;
}

td_status tdi_recording_encode(tdi_gpu *gpu, tdi_recording *recording, void *encoder, td_error *error) {
    tdi_downloads_issue(gpu);
    // Queue writes need no submit of ours: they precede the application's.
    if (gpu->batch.count) tdi_batch_submit(gpu);
    TDI_TRY(tdi_recording_check(gpu, recording, error));
    TDI_TRY(enter_encoder(gpu, recording, encoder, error));

    TDI_TRY(encode_held_writes(gpu, recording, encoder, error));
    td_command_list list = {
        .commands = recording->commands, .count = recording->count, .label = gpu->label, .encoder = encoder};
    TDI_TRY(gpu->device->calls->submit(gpu->device, &list, error));
    tdi_recording_settle_writes(gpu, recording, tdi_held_drop);
    gpu->stats->dispatches += recording->dispatches;
    return TD_OK;
}
