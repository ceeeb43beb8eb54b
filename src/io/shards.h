// How shards are named, and the index that lists those of safetensors.
#pragma once

#include "io/saving.h"

#define TDI_INDEX_ENDING ".index.json"

/// "-00001-of-00003" for shard 0 of 3.
typedef struct {
    char text[32];
} tdi_suffix;
tdi_suffix tdi_shard_suffix(uint32_t number, uint32_t total);

/// The end of `path` that names a format, with its dot; else empty.
const char *tdi_extension(const char *path);

/// Appends the path of a shard of the file at `path`.
void tdi_append_shard_path(tdi_text *text, const char *path, const tdi_shard *shard);

typedef struct {
    const char *name;
    uint32_t shard;
} tdi_indexed;

/// The lists are the caller's to free; the names are the file's.
typedef struct {
    TDI_LIST(const char *) shards; ///< Relative to the index, and never outside its folder.
    TDI_LIST(tdi_indexed) tensors;
    bool has_map;
} tdi_index;

/// Reads the file's last part as an index.
td_status tdi_read_index(td_file *file, tdi_index *index, td_error *error);

/// `name` is that of the whole file, without its folder.
td_status tdi_write_index(const tdi_saving *saving, const char *name, const tdi_shard *shards, tdi_sink *sink,
                          td_error *error);
