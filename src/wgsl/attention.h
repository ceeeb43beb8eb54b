// Chooses and configures the attention kernels.
#pragma once

#include "graph/attention.h"
#include "wgsl/template.h"

enum { TDI_MOST_ATTENTION_FEATURES = 512 };

typedef struct {
    int64_t parts;       ///< That the keys are dealt into; each gives a result of its own.
    int64_t query_reads; ///< How often each query is loaded,
    int64_t key_reads;   ///< and each key or value.
} tdi_attention_schedule;

/// Whether the shape suits the kernel on subgroup matrices (wgsl/cores.h).
bool tdi_attention_suits_cores(const td_device_info *device, const int64_t *extents);

tdi_attention_schedule tdi_attention_schedule_for(const td_device_info *device, const int64_t *extents,
                                                  td_dtype dtype, bool on_cores);
td_status tdi_attention_configure(tdi_setup *setup, td_error *error);
