// Bytes through mapped buffers, in both directions.
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "gpu/webgpu/native.h"

enum { LEAST_STREAMED = 4 << 20 };

// A chunk is part of a transfer that no cache holds, which memcpy cannot know. Stores that bypass the
// cache spare it reading the target first.
static void copy_chunk(char *into, const char *from, size_t size) {
#ifdef __SSE2__
    enum { LINE = 64, PAGE = 4096, PAGES = 4 };
    if (size >= LEAST_STREAMED) {
        size_t head = -(uintptr_t)into % LINE;
        memcpy(into, from, head);
        into += head, from += head, size -= head;
        for (size_t run = (size_t)PAGES * PAGE; size >= 2 * run; into += run, from += run, size -= run)
            for (size_t line = 0; line < run / LINE; line++) {
                // The hardware prefetches within a page, so walking several keeps more loads in flight.
                _mm_prefetch(from + run + line % PAGES * PAGE + line / PAGES * LINE, _MM_HINT_T1);
                const __m128i *source = (const __m128i *)(from + line * LINE);
                __m128i *target = (__m128i *)(into + line * LINE);
                __m128i a = _mm_loadu_si128(source), b = _mm_loadu_si128(source + 1);
                __m128i c = _mm_loadu_si128(source + 2), d = _mm_loadu_si128(source + 3);
                _mm_stream_si128(target, a), _mm_stream_si128(target + 1, b);
                _mm_stream_si128(target + 2, c), _mm_stream_si128(target + 3, d);
            }
        _mm_sfence();
    }
#endif
    memcpy(into, from, size);
}

static void on_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *user, void *unused) {
    (void)message, (void)unused;
    td_mapping *mapping = user;
    tdi_mapping_set(mapping, status == WGPUMapAsyncStatus_Success ? TD_MAP_DONE : TD_MAP_FAILED);
}

static void request_mapping(tdi_native *native, td_mapping *mapping, WGPUMapMode mode) {
    WGPUBufferMapCallbackInfo answer = {
        .mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_mapped, .userdata1 = mapping};
    mapping->submission = native->last_submission;
    tdi_mapping_set(mapping, TD_MAP_PENDING);
    tdi_scope_open(native);
    wgpuBufferMapAsync(mapping->buffer, mode, 0, mapping->size, answer);
    // A refusal reaches the callback too.
    tdi_scope_close(native, "map", NULL, NULL);
}

void tdi_native_map(td_device *device, td_mapping *mapping) {
    request_mapping(tdi_native_of(device), mapping, WGPUMapMode_Read);
}

td_status tdi_native_read_mapped(td_device *device, td_mapping *mapping, size_t offset, void *into,
                                 size_t size, td_error *error) {
    (void)device;
    const char *bytes = wgpuBufferGetConstMappedRange(mapping->buffer, 0, mapping->size);
    if (!bytes) return tdi_fail(error, TD_ERROR_DEVICE, "read: the staging buffer is not mapped");
    copy_chunk(into, bytes + offset, size);
    return TD_OK;
}

void tdi_native_unmap(td_device *device, td_mapping *mapping) {
    tdi_native *native = tdi_native_of(device);
    if (tdi_mapping_state(mapping) == TD_MAP_FAILED) return;
    tdi_scope_open(native);
    wgpuBufferUnmap(mapping->buffer);
    tdi_scope_close(native, "unmap", NULL, NULL);
    // Unmapping answers a pending request at once, unless the device is lost, when a poll does, or
    // another thread's poll has taken the request and is about to.
    while (tdi_mapping_state(mapping) == TD_MAP_PENDING) wgpuDevicePoll(native->device, true, NULL);
}

// A staging buffer that is mapped for writing; NULL if the device is still copying from all of them.
static td_mapping *ready_staging(tdi_native *native) {
    wgpuDevicePoll(native->device, false, NULL);
    for (td_mapping *slot = native->staging; slot < native->staging + TDI_COUNT(native->staging); slot++) {
        if (slot->buffer && tdi_mapping_state(slot) == TD_MAP_DONE) return slot;
        if (slot->buffer) continue;
        slot->size = TD_UPLOAD_CHUNK;
        slot->buffer = tdi_native_calls.create_buffer(&native->base, slot->size,
                                                      WGPUBufferUsage_MapWrite | WGPUBufferUsage_CopySrc,
                                                      "treadle upload", NULL);
        if (slot->buffer) request_mapping(native, slot, WGPUMapMode_Write);
        break;
    }
    return NULL;
}

// A whole chunk goes faster through staging of our own, which is neither created anew nor filled by memcpy.
td_status tdi_native_write(td_device *device, void *buffer, uint64_t offset, const void *data, size_t size,
                           td_error *error) {
    tdi_native *native = tdi_native_of(device);
    td_mapping *slot = size == TD_UPLOAD_CHUNK ? ready_staging(native) : NULL;
    char *bytes = slot ? wgpuBufferGetMappedRange(slot->buffer, 0, size) : NULL;
    if (!bytes) {
        tdi_scope_open(native);
        wgpuQueueWriteBuffer(native->queue, buffer, offset, data, size);
        return tdi_scope_close(native, "write", NULL, error);
    }
    copy_chunk(bytes, data, size);
    tdi_native_unmap(device, slot);
    td_command copy = {.kind = TD_COMMAND_COPY,
                       .first = slot->buffer,
                       .second = buffer,
                       .target_offset = offset,
                       .size = size};
    td_status status =
        tdi_native_calls.submit(device, &(td_command_list){.commands = &copy, .count = 1}, error);
    request_mapping(native, slot, WGPUMapMode_Write);
    return status;
}

void tdi_native_drop_staging(tdi_native *native) {
    for (td_mapping *slot = native->staging; slot < native->staging + TDI_COUNT(native->staging); slot++) {
        if (!slot->buffer) continue;
        tdi_native_unmap(&native->base, slot);
        wgpuBufferRelease(slot->buffer);
    }
}
