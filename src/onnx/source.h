// The bytes of a model and of its external data, wherever they are.
#pragma once

#include "base/error.h"
#include "treadle_onnx.h"

/// Start one as `{.desc = desc}`.
typedef struct {
    td_onnx_desc desc;
    bool has_file, has_external;
    int file, external;        ///< Descriptors.
    const char *external_name; ///< Of `external`, which stays open since weights mostly share a file.
} tdo_source;

/// Sets `desc.size` for a path.
td_status tdo_source_open(tdo_source *source, td_error *error);

/// `file` is NULL for the model itself, and must outlive the source.
td_status tdo_source_read(tdo_source *source, const char *file, uint64_t offset, void *into, size_t size,
                          td_error *error);
void tdo_source_close(tdo_source *source);

/// Whether a path is relative and has no "..".
bool tdo_stays_in_folder(const char *path);
