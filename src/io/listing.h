// What a format's parser builds: the tensors and metadata of a file, with the checks that all share.
#pragma once

#include "base/arena.h"
#include "io/escape.h"
#include "io/source.h"

// docs/files.md states these. They keep a refusal under a second and a listing within 64 MiB.
enum {
    TDI_MAX_TENSORS = 1 << 17,
    TDI_MAX_KEYS = 1 << 16,
    TDI_MAX_SHARDS = 1000,
    TDI_MAX_NAME_BYTES = 4096,
    TDI_MAX_LISTING_BYTES = 40 << 20,
    TDI_MAX_JSON_BYTES = 16 << 20,
    TDI_MAX_METADATA_DEPTH = 8,
    TDI_MAX_ZIP_DIRECTORY_BYTES = 8 << 20,
    // An npz is a zip bomb if it inflates to more than both this many bytes and this many times its size.
    TDI_BOMB_BYTES = 256 << 20,
    TDI_BOMB_RATIO = 100,
};

typedef struct {
    const char *name, *dtype_name;
    const char *refusal; ///< Why an archive's member has no dtype, if its name does not say.
    const int64_t *shape;
    uint64_t bytes;
    uint64_t offset;                ///< Of the data, in its part or in its member of an archive.
    uint64_t extent_at, extent;     ///< What it takes up in its part, for the check on overlaps.
    uint32_t part, member, ordinal; ///< `ordinal` is its place in the header.
    td_dtype dtype;
    uint8_t rank;
    bool big_endian, column_major;
} tdi_stored;

/// A container whose tensors are each behind a source of their own, read from start to end.
typedef struct {
    void *state;
    td_status (*open_member)(void *state, uint32_t member, tdi_source *source, td_error *error);
    void (*close)(void *state);
} tdi_archive;

struct td_file {
    td_file_desc desc;
    const char *name;
    td_format format;
    tdi_arena arena;
    size_t kept_bytes;
    char *spare_text; ///< Strings share blocks, since a vocabulary has a million short ones.
    size_t spare_size;
    TDI_LIST(tdi_source) parts; ///< A parser reads the last.
    TDI_LIST(tdi_stored) tensors;
    TDI_LIST(td_metadata) metadata;
    const tdi_stored **by_name;
    tdi_archive archive;
    struct tdi_readers *readers;
};

static inline const tdi_source *tdi_last_part(const td_file *file) {
    return &file->parts.items[file->parts.count - 1];
}

/// An empty listing, for td_file_close; NULL when memory runs out.
td_file *tdi_file_create(const td_file_desc *desc);

/// Memory that lasts as long as the file and counts toward TDI_MAX_LISTING_BYTES; NULL on failure.
void *tdi_keep(td_file *file, uint64_t count, size_t size, td_error *error);

/// As tdi_keep, for `size` bytes and a zero after them. They are copied from `text` unless it is NULL.
char *tdi_keep_text(td_file *file, const char *text, uint64_t size, td_error *error);

/// At most what such a text adds to a long listing.
uint64_t tdi_kept_text_bytes(uint64_t size);
td_status tdi_fail_listing(td_error *error);

/// Sets the shape of a tensor that has its name. With `block_bytes` for every `block` elements of the
/// last axis, sets `bytes` too.
td_status tdi_set_shape(td_file *file, tdi_stored *tensor, td_dims shape, uint64_t block,
                        uint64_t block_bytes, td_error *error);
td_dims tdi_stored_shape(const tdi_stored *tensor);
td_status tdi_fail_rank(td_error *error, const char *name, uint64_t rank);

/// Checks that the tensor's `bytes` at `start + offset` lie within `source`, and notes that place.
td_status tdi_place(tdi_stored *tensor, const tdi_source *source, uint64_t start, uint64_t offset,
                    td_error *error);

/// Both add to the listing of the last part.
td_status tdi_add_tensor(td_file *file, tdi_stored tensor, td_error *error);
td_status tdi_add_metadata(td_file *file, td_metadata item, td_error *error);

/// Puts the tensors from `first` on, which share a part, in the order of their data, and refuses overlaps.
td_status tdi_order_by_data(td_file *file, size_t first, td_error *error);

/// Ends the listing: indexes the names and refuses duplicates, among the keys too.
td_status tdi_index_names(td_file *file, td_error *error);

/// Refuses two equal names among `count` structs, `stride` bytes apart, that each begin with one.
td_status tdi_check_unique(const td_allocator *allocator, const void *items, size_t count, size_t stride,
                           const char *what, td_error *error);
