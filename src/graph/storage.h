// The device memory behind a value.
#pragma once

#include "gpu/gpu.h"
#include "graph/taint.h"

/// Storage that does not fit one binding is a list of segments, all but the last of one size, which is
/// a power of two. Neighbours may be windows on one buffer.
typedef struct tdi_storage {
    uint32_t references;
    int64_t bytes;
    struct tdi_storage *next_unchecked, **unchecked_link;
    tdi_taint taint;
    size_t segment_count;
    tdi_binding segments[];
} tdi_storage;

/// What the nodes and storages of one context share.
typedef struct {
    const td_allocator *allocator;
    tdi_gpu *gpu;
    td_limits limits;
    uint64_t next_id;
    uint64_t traced_from;   ///< The first id of the outermost open trace (transform/function.h), or 0.
    tdi_storage *unchecked; ///< Those with unread checks.
    int64_t pinned_bytes;   ///< Of the stored nodes that only pending work refers to.
} tdi_graph;

/// The size of the segments of a storage of `bytes`; `bytes` itself if one is enough.
int64_t tdi_segment_bytes(const td_limits *limits, int64_t bytes);

/// Storage of `request->size` bytes with any contents.
tdi_storage *tdi_storage_create(tdi_graph *graph, const tdi_buffer_request *request, td_error *error);

/// Storage over the first `bytes` of `buffer`, which it takes over unless it returns NULL.
tdi_storage *tdi_storage_adopt(tdi_graph *graph, tdi_buffer *buffer, int64_t bytes);
tdi_storage *tdi_storage_retain(tdi_storage *storage);
void tdi_storage_release(tdi_graph *graph, tdi_storage *storage);

/// Whether its bindings are whole multiples of 16 bytes.
static inline bool tdi_storage_is_padded(const tdi_storage *storage) {
    return storage->segments[storage->segment_count - 1].size % 16 == 0;
}

/// The piece of a buffer that holds as many as it can of the `size` bytes at `offset`.
tdi_binding tdi_storage_locate(const tdi_storage *storage, int64_t offset, int64_t size);

/// Either may be NULL, for none. `checks` may be the storage's own.
void tdi_storage_taint(tdi_graph *graph, tdi_storage *storage, const tdi_checks *checks,
                       tdi_failure *failure);
