// Reductions over the invocations, or lanes, that share a row.
#pragma once

#include "wgsl/writer.h"

typedef struct {
    int invocations; ///< In the workgroup.
    int lanes;       ///< In a row.
    int spacing;     ///< Between a row's lanes: 1, or the rows in a workgroup.
} tdi_lanes;

/// Declares `fn name(value, local: u32, subgroup_size: u32)`, which gives each lane its row's result, the
/// same on every run. All of the workgroup must call it. It uses subgroups if the writer has enabled them.
void tdi_lanes_declare(tdi_writer *writer, const char *name, tdi_op op, td_dtype dtype, tdi_lanes lanes);
