#include "graph/storage.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/arith.h"

// Far more than any device holds, and few enough that a mistaken size is refused at once.
enum { MOST_SEGMENTS = 4096 };

// NVIDIA's Vulkan driver reports a larger limit, but allocates less than 4 GiB at once.
static const int64_t LARGEST_BUFFER = (int64_t)3 << 30;

int64_t tdi_segment_bytes(const td_limits *limits, int64_t bytes) {
    uint64_t limit =
        limits->binding_bytes < limits->buffer_bytes ? limits->binding_bytes : limits->buffer_bytes;
    return (uint64_t)tdi_round_up(bytes, 16) <= limit ? bytes : tdi_power_below((int64_t)limit);
}

static tdi_storage *allocate(tdi_graph *graph, int64_t bytes, int64_t segment_count) {
    tdi_storage *storage =
        tdi_resize(graph->allocator, NULL, sizeof *storage + (size_t)segment_count * sizeof(tdi_binding));
    if (!storage) return NULL;
    storage->references = 1;
    storage->bytes = bytes;
    storage->unchecked_link = NULL;
    storage->segment_count = 0;
    tdi_taint_clear(&storage->taint);
    return storage;
}

static int64_t count_segments(const tdi_graph *graph, int64_t bytes) {
    return bytes ? tdi_ceil_divide(bytes, tdi_segment_bytes(&graph->limits, bytes)) : 1;
}

tdi_storage *tdi_storage_adopt(tdi_graph *graph, tdi_buffer *buffer, int64_t bytes) {
    int64_t count = count_segments(graph, bytes), step = tdi_segment_bytes(&graph->limits, bytes);
    tdi_storage *storage = allocate(graph, bytes, count);
    if (!storage) return NULL;
    // Binding all of a pooled buffer lets tensors of other sizes share its bind groups.
    int64_t end = (int64_t)buffer->size & ~(int64_t)3;
    if (count > 1 || buffer->size > graph->limits.binding_bytes) end = tdi_min(end, tdi_round_up(bytes, 16));
    for (int64_t i = 0; i < count; i++)
        storage->segments[i] =
            (tdi_binding){buffer, (uint64_t)(i * step), (uint64_t)(i + 1 < count ? step : end - i * step)};
    storage->segment_count = (size_t)count;
    return storage;
}

tdi_storage *tdi_storage_create(tdi_graph *graph, const tdi_buffer_request *request, td_error *error) {
    int64_t bytes = (int64_t)request->size, count = count_segments(graph, bytes);
    if (count > MOST_SEGMENTS) {
        tdi_fail(error, TD_ERROR_MEMORY, "allocate: %" PRId64 " bytes are more than a device holds", bytes);
        return NULL;
    }
    tdi_buffer_request part = *request;
    tdi_storage *storage;
    if (count == 1 ||
        (bytes <= LARGEST_BUFFER && (uint64_t)tdi_round_up(bytes, 16) <= graph->limits.buffer_bytes)) {
        part.size = bytes ? request->size : 16;
        tdi_buffer *buffer = tdi_buffer_acquire(graph->gpu, &part, error);
        if (!buffer) return NULL;
        storage = tdi_storage_adopt(graph, buffer, bytes);
        if (!storage) tdi_buffer_release(graph->gpu, buffer);
    } else {
        int64_t step = tdi_segment_bytes(&graph->limits, bytes);
        storage = allocate(graph, bytes, count);
        for (int64_t i = 0; storage && i < count; i++) {
            part.size = (uint64_t)tdi_round_up(tdi_min(step, bytes - i * step), 16);
            tdi_buffer *buffer = tdi_buffer_acquire(graph->gpu, &part, error);
            if (!buffer) {
                tdi_storage_release(graph, storage);
                return NULL;
            }
            storage->segments[storage->segment_count++] = (tdi_binding){buffer, 0, part.size};
        }
    }
    if (!storage) {
        tdi_fail_memory(error, "allocate");
        return NULL;
    }
    return storage;
}

tdi_storage *tdi_storage_retain(tdi_storage *storage) {
    storage->references++;
    return storage;
}

void tdi_storage_release(tdi_graph *graph, tdi_storage *storage) {
    if (!storage || --storage->references) return;
    tdi_storage_taint(graph, storage, NULL, NULL);
    for (size_t i = 0; i < storage->segment_count; i++)
        if (storage->segments[i].offset == 0) tdi_buffer_release(graph->gpu, storage->segments[i].buffer);
    tdi_free(graph->allocator, storage);
}

tdi_binding tdi_storage_locate(const tdi_storage *storage, int64_t offset, int64_t size) {
    int64_t step = (int64_t)storage->segments[0].size, index = storage->segment_count > 1 ? offset / step : 0;
    const tdi_binding *segment = &storage->segments[index];
    int64_t within = offset - index * step;
    if (storage->segment_count > 1) size = tdi_min(size, step - within);
    return (tdi_binding){segment->buffer, segment->offset + (uint64_t)within, (uint64_t)size};
}

void tdi_storage_taint(tdi_graph *graph, tdi_storage *storage, const tdi_checks *checks,
                       tdi_failure *failure) {
    tdi_taint *taint = &storage->taint;
    if (checks != &taint->checks) taint->checks.count = 0;
    if (checks) tdi_checks_unite(&taint->checks, checks);
    tdi_failure_retain(failure);
    tdi_failure_release(graph->allocator, taint->failure);
    taint->failure = failure;

    if (taint->checks.count && !storage->unchecked_link) {
        storage->next_unchecked = graph->unchecked;
        if (graph->unchecked) graph->unchecked->unchecked_link = &storage->next_unchecked;
        storage->unchecked_link = &graph->unchecked;
        graph->unchecked = storage;
    } else if (!taint->checks.count && storage->unchecked_link) {
        *storage->unchecked_link = storage->next_unchecked;
        if (storage->next_unchecked) storage->next_unchecked->unchecked_link = storage->unchecked_link;
        storage->unchecked_link = NULL;
    }
}
