// Peeks: small reads that go straight to the device, past the queue of downloads and its callbacks.
#include <string.h>

#include "gpu/state.h"

td_status tdi_peek_after(tdi_gpu *gpu, tdi_peek *peek, const td_command *before, void *source,
                         uint64_t offset, size_t size, td_error *error) {
    td_device *device = gpu->device;
    td_mapping *mapping = &peek->mapping;
    td_error cause;
    if (!mapping->buffer)
        mapping->buffer = device->calls->create_buffer(device, size, TDI_USAGE_MAP_READ | TDI_USAGE_COPY_DST,
                                                       "treadle peek", &cause);
    if (!mapping->buffer) return tdi_pass(error, &cause);
    td_command commands[2];
    size_t count = 0;
    if (before) commands[count++] = *before;
    commands[count++] = (td_command){.kind = TD_COMMAND_COPY,
                                     .first = source,
                                     .second = mapping->buffer,
                                     .source_offset = offset,
                                     .size = size};
    TDI_TRY(tdi_submit_apart(
        gpu, &(td_command_list){.commands = commands, .count = count, .label = gpu->label}, error));
    mapping->size = size;
    tdi_mapping_set(mapping, TD_MAP_PENDING);
    device->calls->map(device, mapping);
    peek->is_under_way = true;
    return TD_OK;
}

td_status tdi_peek_start(tdi_gpu *gpu, tdi_peek *peek, const tdi_download *part, td_error *error) {
    if (gpu->batch.count) tdi_batch_submit(gpu);
    if (!tdi_gpu_is_host(gpu))
        return tdi_peek_after(gpu, peek, NULL, part->buffer->handle, part->offset, part->size, error);
    memcpy(part->into, (const char *)part->buffer->handle + part->offset, part->size);
    peek->is_under_way = true;
    return TD_OK;
}

td_map_state tdi_peek_poll(tdi_gpu *gpu, tdi_peek *peek, const tdi_download *part) {
    td_device *device = gpu->device;
    if (tdi_gpu_is_host(gpu)) return peek->is_under_way = false, TD_MAP_DONE;
    if (device->calls->poll && tdi_gpu_check(gpu, NULL) == TD_OK) device->calls->poll(device);
    td_map_state state = tdi_mapping_state(&peek->mapping);
    if (state == TD_MAP_PENDING) return state;
    if (state == TD_MAP_DONE &&
        device->calls->read_mapped(device, &peek->mapping, 0, part->into, part->size, NULL) != TD_OK)
        state = TD_MAP_FAILED;
    device->calls->unmap(device, &peek->mapping);
    peek->is_under_way = false;
    return state;
}

void tdi_peek_release(tdi_gpu *gpu, tdi_peek *peek) {
    td_device *device = gpu->device;
    if (!peek->mapping.buffer) return;
    if (peek->is_under_way) device->calls->unmap(device, &peek->mapping);
    device->calls->release(device, TD_OBJECT_BUFFER, peek->mapping.buffer);
    *peek = (tdi_peek){.is_under_way = false};
}
