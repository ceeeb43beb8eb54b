// The numbers and keys of GGUF, for its reader and its writer.
#pragma once

#include "io/formats.h"

enum { TDI_GGUF_STRING = 8, TDI_GGUF_ARRAY = 9, TDI_GGUF_VALUE_TYPES = 13 };

#define TDI_GGUF_SPLIT_NUMBER "split.no"
#define TDI_GGUF_SPLIT_COUNT "split.count"
#define TDI_GGUF_SPLIT_TENSORS "split.tensors.count"

/// The dtype of each metadata value type; TD_DTYPE_DEFAULT for strings and arrays.
extern const td_dtype tdi_gguf_value_dtypes[TDI_GGUF_VALUE_TYPES];

/// ggml's number for a tensor's dtype, or -1.
int tdi_gguf_tensor_type(td_dtype dtype);

/// The alignment that this metadata sets for tensor data.
td_status tdi_gguf_alignment(const td_metadata *metadata, size_t count, uint64_t *alignment, td_error *error);
