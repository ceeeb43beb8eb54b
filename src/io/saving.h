// What a format's writer is given: checked tensors, and their bytes a piece at a time.
#pragma once

#include "io/listing.h"

typedef struct {
    const char *name;
    const td_save_item *item;
    td_dtype dtype; ///< In the file.
    uint64_t bytes;
} tdi_planned;

typedef struct {
    td_save_desc desc;
    tdi_planned *tensors;
    uint64_t done, total;
    void *piece;
    size_t piece_capacity;
} tdi_saving;

/// The tensors of one file.
typedef struct {
    tdi_planned *tensors;
    size_t count;
    uint32_t number, total; ///< Shard `number`, from 0, of `total`.
} tdi_shard;

static inline td_dims tdi_planned_shape(const tdi_planned *planned) {
    return planned->item->tensor ? td_shape(planned->item->tensor) : planned->item->shape;
}

/// Reads one tensor back in row-major order.
typedef struct {
    tdi_saving *saving;
    const tdi_planned *planned;
    td_scope scope;
    td_tensor *tensor;
    td_dtype dtype;    ///< Of the elements that are read.
    uint64_t position; ///< In those elements.
} tdi_drain;

/// Must be followed by tdi_drain_end, even if it fails.
td_status tdi_drain_begin(tdi_drain *drain, tdi_saving *saving, const tdi_planned *planned, td_error *error);

/// Puts the next bytes in the saving's `piece`. `size` is 0 at the end.
td_status tdi_drain_next(tdi_drain *drain, size_t *size, td_error *error);
void tdi_drain_end(tdi_drain *drain);

td_status tdi_write_tensor(tdi_saving *saving, const tdi_planned *planned, tdi_sink *sink, td_error *error);

/// Writes and frees a header.
td_status tdi_write_text(tdi_text *text, tdi_sink *sink, td_error *error);
