// The attention kernels, which never store the scores.
#pragma once

#include "cpu/cpu.h"
#include "kernels/kernels.h"
#include "ops/attention.h"

/// The groups.
enum {
    TDI_ATTENTION_BATCH,
    TDI_ATTENTION_ROW,
    TDI_ATTENTION_KEY,
    TDI_ATTENTION_FEATURE,
    TDI_ATTENTION_COLUMN,
    TDI_ATTENTION_PART,
    TDI_ATTENTION_GROUPS,
};

/// The input ports are those of the op, with `sharing` and the row as one coordinate. The result is (batch,
/// row, column). If the keys are dealt into parts, the part is the first coordinate, here and of two more
/// outputs (batch, row): the total weight, and the greatest score, to which the weights are relative.
enum { TDI_ATTENTION_RESULT = TDI_ATTENTION_INPUTS };

enum { TDI_MOST_ATTENTION_FEATURES = 512 };

typedef struct {
    int64_t parts;       ///< That the keys are dealt into; each gives a result of its own.
    int64_t query_reads; ///< How often each query is loaded,
    int64_t key_reads;   ///< and each key or value.
} tdi_attention_schedule;

tdi_attention_schedule tdi_attention_schedule_for(const tdi_target *target, const int64_t *extents,
                                                  td_dtype dtype, bool on_cores);
td_status tdi_attention_configure(tdi_setup *setup, td_error *error);

/// On the host, in one part.
td_status tdi_cpu_attention(tdi_cpu_call *call, td_error *error);
