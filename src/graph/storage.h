// The device memory behind a value.
#pragma once

#include "base/error.h"
#include "gpu/gpu.h"

/// Why the contents of a storage may be wrong. It passes from a kernel's inputs to its outputs.
typedef struct {
    uint64_t checks;      ///< Bit i: it depends on fault slot i (run/faults.h), which nobody has read yet.
    tdi_failure *failure; ///< A fault that is known.
} tdi_doubt;

/// Storage that does not fit one binding is a list of segments, all but the last of one size, which is
/// a power of two. Neighbours may be windows on one buffer.
typedef struct tdi_storage {
    uint32_t references;
    int64_t bytes;
    tdi_doubt doubt;
    struct tdi_storage *next_suspect, **suspect_link;
    size_t segment_count;
    tdi_binding segments[];
} tdi_storage;

/// What the nodes and storages of one context share.
typedef struct {
    const td_allocator *allocator;
    tdi_gpu *gpu;
    td_limits limits;
    uint64_t next_id;
    tdi_storage *suspects; ///< Those with unread checks.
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
void tdi_storage_set_doubt(tdi_graph *graph, tdi_storage *storage, tdi_doubt doubt);
