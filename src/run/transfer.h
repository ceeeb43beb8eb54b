// Bytes between the host and a storage.
#pragma once

#include "run/context.h"

/// As tdi_gpu_upload, across segments.
td_status tdi_upload(td_context *context, tdi_storage *storage, int64_t offset, const void *data, size_t size,
                     td_error *error);

/// Reads as td_read_async does: `callback` gets any fault that the storage depends on.
td_status tdi_download_async(td_context *context, tdi_storage *storage, int64_t offset, void *data,
                             size_t size, td_read_callback callback, void *user, td_error *error);

/// The same, and waits.
td_status tdi_download_now(td_context *context, tdi_storage *storage, int64_t offset, void *data, size_t size,
                           td_error *error);
