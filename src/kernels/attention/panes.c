#include "kernels/attention/panes.h"

enum { QUAD = 4, QUAD_BYTES = 16, SPARE_QUADS = 2, LIMIT_BYTES = 32, FEWEST_ROWS = 32 };

// An invocation has registers for the sums of this many quads of columns.
enum { MOST_COLUMN_QUADS = 2 };

static int64_t streamed_rows(tdi_panes panes) { return QUAD * panes.streamed_quads * panes.across; }

static int64_t workgroup_bytes(tdi_panes panes) {
    int64_t left = QUAD * panes.across * (panes.row_quads * panes.down + SPARE_QUADS);
    int64_t right =
        panes.staged * (tdi_max(panes.streamed_quads, panes.column_quads) * panes.across + SPARE_QUADS);
    return (left + right) * QUAD_BYTES + LIMIT_BYTES;
}

tdi_panes tdi_choose_panes(const tdi_target *target, int64_t batch, int64_t rows, int64_t columns,
                           bool halves) {
    const tdi_tuning *tuning = &target->tuning;
    const td_limits *limits = &target->device->limits;
    tdi_panes panes = {.down = tuning->attention_down,
                       .across = tuning->attention_across,
                       .row_quads = 1,
                       .streamed_quads = tuning->attention_key_quads,
                       .staged = tuning->attention_staged};
    // Twice the invocations across take wide rows at once, where a second workgroup would repeat the scores.
    if (columns > QUAD * MOST_COLUMN_QUADS * panes.across) {
        panes.across *= 2;
        if (!halves) panes.row_quads = tuning->attention_wide_quads;
    }
    panes.column_quads = tdi_min(tdi_ceil_divide(columns, QUAD * panes.across), MOST_COLUMN_QUADS);
    while (tdi_pane_rows(panes) > FEWEST_ROWS &&
           (rows <= tdi_pane_rows(panes) / 2 ||
            batch * tdi_ceil_divide(rows, tdi_pane_rows(panes)) < tuning->attention_tiles))
        *(panes.row_quads > 1 ? &panes.row_quads : &panes.down) /= 2;
    while (panes.down * panes.across > limits->workgroup_invocations)
        *(panes.down > QUAD ? &panes.down : &panes.across) /= 2;
    panes.staged = tdi_min(panes.staged, QUAD * panes.across);
    while (workgroup_bytes(panes) > limits->workgroup_bytes)
        *(panes.row_quads > 1       ? &panes.row_quads
          : panes.staged > 2 * QUAD ? &panes.staged
                                    : &panes.down) /= 2;
    return panes;
}

void tdi_setup_panes(tdi_setup *setup, tdi_panes panes) {
    int64_t blocks = (tdi_pane_rows(panes) + streamed_rows(panes)) / QUAD * (panes.staged / QUAD);
    const tdi_named constants[] = {
        {"DOWN", panes.down},
        {"ACROSS", panes.across},
        {"ROW_QUADS", panes.row_quads},
        {"STREAMED_QUADS", panes.streamed_quads},
        {"COLUMN_QUADS", panes.column_quads},
        {"OWN_STREAMED", QUAD * panes.streamed_quads},
        {"OWN_COLUMNS", QUAD * panes.column_quads},
        {"STAGED", panes.staged},
        {"SCORE_FETCHES", tdi_ceil_divide(blocks, panes.down * panes.across)},
        {"WEIGH_FETCHES", tdi_ceil_divide(panes.staged * panes.column_quads, panes.down)},
    };
    tdi_setup_constants(setup, constants, TDI_COUNT(constants));
    tdi_setup_uniform(setup, "rows", setup->extents[TDI_ATTENTION_ROW]);
    tdi_setup_uniform(setup, "features", setup->extents[TDI_ATTENTION_FEATURE]);
    tdi_setup_scalar(setup, "hidden", TD_F32, tdi_op_identity(TDI_OP_MAXIMUM, TD_F32));
    tdi_setup_include(setup, "kernels/attention/panes.wgsl");
    tdi_setup_include(setup, "kernels/attention/limits.wgsl");
}

static void define_port(tdi_setup *setup, const char *placeholder, int port) {
    tdi_port_widen(setup, port, 2, QUAD);
    tdi_setup_define(setup, placeholder, setup->kernel->signature->template->port_names[port]);
}

void tdi_setup_score(tdi_setup *setup, const char *name, int left, int right, const char *depth) {
    define_port(setup, "left", left);
    define_port(setup, "right", right);
    tdi_setup_define(setup, "name", name);
    tdi_setup_define(setup, "depth", depth);
    tdi_setup_include(setup, "kernels/attention/score.wgsl");
}

void tdi_setup_weigh(tdi_setup *setup, const char *name, int right, const char *width) {
    define_port(setup, "right", right);
    tdi_setup_define(setup, "name", name);
    tdi_setup_define(setup, "width", width);
    tdi_setup_include(setup, "kernels/attention/weigh.wgsl");
}
