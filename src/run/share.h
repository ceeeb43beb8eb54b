// What the calls that share WebGPU objects with the application have in common.
#pragma once

#include "run/context.h"

/// As tdi_context_check, and the backend must be WebGPU.
td_status tdi_sharing_check(const td_context *context, const char *op, bool runs, td_error *error);

/// Evaluates `x` and gives its storage, unless that is known to be wrong.
td_status tdi_storage_of(td_tensor *x, tdi_storage **storage, td_error *error);

/// Copies the first `bytes` between the storages of two contexts that share a device. A fault that the source
/// may depend on is read first, and returned.
td_status tdi_copy_on_device(td_context *from, tdi_storage *source, td_context *to, tdi_storage *target,
                             int64_t bytes, td_error *error);
