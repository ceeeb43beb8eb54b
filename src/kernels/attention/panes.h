// The building blocks of tiled attention and of its gradients (kernels/attention/panes.wgsl).
#pragma once

#include "kernels/attention/attention.h"

typedef struct {
    int64_t down, across;                            ///< The invocations.
    int64_t row_quads, streamed_quads, column_quads; ///< Of one invocation.
    int64_t staged;
} tdi_panes;

static inline int64_t tdi_pane_rows(tdi_panes panes) { return 4 * panes.row_quads * panes.down; }
static inline int64_t tdi_pane_columns(tdi_panes panes) { return 4 * panes.column_quads * panes.across; }

/// For `batch` jobs of `rows` by `columns` sums. With `halves`, an invocation holds one quad of rows,
/// since it has two sets of scores.
tdi_panes tdi_choose_panes(const tdi_target *target, int64_t batch, int64_t rows, int64_t columns,
                           bool halves);

/// Adds the panes and the limits, after kernels/attention/common.wgsl.
void tdi_setup_panes(tdi_setup *setup, tdi_panes panes);

/// Declare `fn name`, from kernels/attention/score.wgsl and weigh.wgsl. `depth` and `width` name the uniform
/// that has the length of the ports' rows.
void tdi_setup_score(tdi_setup *setup, const char *name, int left, int right, const char *depth);
void tdi_setup_weigh(tdi_setup *setup, const char *name, int right, const char *width);
