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
    TDI_ATTENTION_SPLIT,
    TDI_ATTENTION_GROUPS,
};

/// The input ports are those of the op, with `sharing` and the row as one coordinate. The result is (batch,
/// row, column). If the keys are split, the split is the first coordinate, here and of two more
/// outputs (batch, row): the total weight, and the greatest score, to which the weights are relative.
enum { TDI_ATTENTION_RESULT = TDI_ATTENTION_INPUTS };

enum { TDI_MOST_ATTENTION_FEATURES = 512 };

typedef struct {
    int64_t splits;      ///< That the keys are dealt into; each gives a result of its own.
    int64_t query_reads; ///< How often each query is loaded,
    int64_t key_reads;   ///< and each key or value.
} tdi_attention_schedule;

tdi_attention_schedule tdi_attention_schedule_for(const tdi_target *target, const int64_t *extents,
                                                  td_dtype dtype, bool on_cores);

/// What a query gives that sees no key, or has only scores of minus infinity.
typedef enum {
    TDI_VACANT_ZERO,
    TDI_VACANT_NAN,      ///< As a softmax does.
    TDI_VACANT_HIDES_NAN ///< Zero, and so does a query with NaN among its weights.
} tdi_vacancy;

/// Adds kernels/attention/common.wgsl.
void tdi_setup_attention(tdi_setup *setup, td_dtype dtype, tdi_vacancy vacancy);

/// Sets the grid: a workgroup for each of `row_groups` by `column_groups` in every batch and split.
void tdi_setup_jobs(tdi_setup *setup, int64_t row_groups, int64_t column_groups);
void tdi_attention_configure(tdi_setup *setup, tdi_vacancy vacancy);

/// The extents of the groups but the last, for the inputs of the op.
void tdi_attention_extents(td_tensor *const *inputs, int64_t extents[TDI_ATTENTION_GROUPS]);

/// Gives those inputs their ports.
void tdi_attention_ports(td_tensor *const *inputs, tdi_attention_schedule schedule, tdi_input *ports);

/// The op's result as (batch, row, column), by a kernel. On the host, `vacancy` is the first.
td_tensor *tdi_attend(td_tensor *const *inputs, const tdi_attention_settings *settings, tdi_vacancy vacancy);

/// Each query's greatest score, and the total of its weights relative to that, as (batch, row).
td_tensor *tdi_attention_statistics(td_tensor *const *inputs, td_tensor **total);

/// On the host, in one split.
td_status tdi_cpu_attention(tdi_cpu_call *call, td_error *error);
