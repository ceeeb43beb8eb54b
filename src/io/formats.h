// The four formats. A reader lists the file's last part; a writer writes one file.
#pragma once

#include "io/saving.h"

#define TDI_NPY_MAGIC "\x93NUMPY"

typedef struct {
    const char *name;
    td_status (*read)(td_file *file, td_error *error);
    td_status (*write)(tdi_saving *saving, const tdi_shard *shard, tdi_sink *sink, td_error *error);
    bool (*holds)(td_dtype dtype);
    bool has_names, has_metadata, has_shards;
} tdi_format;

/// NULL for a value that names no format.
const tdi_format *tdi_format_of(td_format format);

/// Tells the format from the first bytes, or says what else the file is. `is_index` is set for JSON,
/// which may be the index of safetensors shards.
td_status tdi_recognize(const tdi_source *source, td_format *format, bool *is_index, td_error *error);
td_status tdi_fail_checkpoint(td_error *error);

td_status tdi_read_npy(td_file *file, td_error *error);
td_status tdi_write_npy(tdi_saving *saving, const tdi_shard *shard, tdi_sink *sink, td_error *error);
bool tdi_npy_holds(td_dtype dtype);

/// Fills in a tensor that has its name from the npy file that `source` is.
td_status tdi_read_npy_header(td_file *file, const tdi_source *source, tdi_stored *tensor, td_error *error);
void tdi_append_npy_header(tdi_text *header, const tdi_planned *planned);

td_status tdi_read_npz(td_file *file, td_error *error);
td_status tdi_write_npz(tdi_saving *saving, const tdi_shard *shard, tdi_sink *sink, td_error *error);

td_status tdi_read_safetensors(td_file *file, td_error *error);
td_status tdi_write_safetensors(tdi_saving *saving, const tdi_shard *shard, tdi_sink *sink, td_error *error);
bool tdi_safetensors_holds(td_dtype dtype);

td_status tdi_read_gguf(td_file *file, td_error *error);
td_status tdi_write_gguf(tdi_saving *saving, const tdi_shard *shard, tdi_sink *sink, td_error *error);
bool tdi_gguf_holds(td_dtype dtype);
