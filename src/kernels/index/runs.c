// Totals by a stable sort of the keys. The rows stay where they are, and kernels/index/runs.wgsl reads each
// once.
#include "kernels/index/totals.h"
#include "ops/scan.h"
#include "ops/sort.h"

enum { RUN, ROW, COLUMN, BLOCK };
enum { STARTS, ENDS, SOURCES, VALUES, CARRIES, TOTALS };
enum { BLOCK_ROWS = 32, VECTOR_BYTES = 16 };

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    tdi_op op = (tdi_op) * (const int32_t *)setup->settings;
    td_dtype dtype = tdi_port_dtype(setup, VALUES);
    int width = VECTOR_BYTES / (int)tdi_max(4, tdi_dtypes[dtype].size);
    if (!tdi_port_is_vector(setup, VALUES, 1, width)) width = 1;
    int64_t invocations = tdi_workgroup_size(setup, setup->tuning->scatter_invocations);
    int64_t groups = tdi_ceil_divide(setup->extents[COLUMN], width);
    for (int port = VALUES; port <= TOTALS; port++) tdi_port_widen(setup, port, 1, width);
    tdi_setup_dtype(setup, "T", dtype);
    tdi_setup_define(setup, "op", tdi_ops[op].name);
    tdi_setup_scalar(setup, "identity", dtype, tdi_op_identity(op, dtype));
    tdi_setup_constant(setup, "INVOCATIONS", invocations);
    tdi_setup_constant(setup, "WIDTH", width);
    tdi_setup_constant(setup, "BLOCK", BLOCK_ROWS);
    tdi_setup_uniform(setup, "runs", setup->extents[RUN]);
    tdi_setup_uniform(setup, "column_groups", groups);
    tdi_setup_workgroups(setup, tdi_ceil_divide(setup->extents[RUN] * groups, invocations));
    tdi_setup_include(setup, "kernels/index/runs.wgsl");
    return TD_OK;
}

static const tdi_template runs_template = {
    .name = "scatter_runs",
    .port_names = (const char *const[]){"starts", "ends", "sources", "values", "carries", "totals"},
    .separable = 1 << RUN | 1 << COLUMN,
    .configure = configure,
};

// A constant stands in for the carries if no run needs one.
static td_tensor *combine_runs(const tdi_keyed_rows *rows, td_tensor *sources, td_tensor *starts,
                               td_tensor *ends, td_tensor *carries) {
    TDI_ACCEPT("scatter", rows->values, starts);
    td_context *context = starts->context;
    td_dtype dtype = td_dtype_of(rows->values);
    int64_t width = td_dim(rows->values, 1);
    int32_t op = rows->op;
    const tdi_input inputs[] = {
        {starts, {1, {RUN}, {1}, .reuse = tdi_reuse(width / 4)}},
        {ends, {1, {RUN}, {1}, .reuse = tdi_reuse(width / 4)}},
        {sources, {1, {ROW}, {1}, .reuse = tdi_reuse(width / 4)}},
        {rows->values, {2, {ROW, COLUMN}, {1, 1}, .reuse = 1}},
        {carries ? carries : td_zeros(context, dtype, TD_DIMS(1, width)),
         {2, {BLOCK, COLUMN}, {1, 1}, .reuse = 1}},
    };
    tdi_output output = {
        dtype, TD_DIMS(td_size(starts), width), {2, {RUN, COLUMN}, {1, 1}, .scratch = false}};
    tdi_template_call call = {&runs_template, inputs, &output, TDI_COUNT(inputs), 1, TDI_SETTINGS(op), 0};
    return tdi_apply(context, &call, NULL);
}

td_tensor *tdi_totals_by_sorting(const tdi_keyed_rows *rows) {
    TDI_ACCEPT("scatter", rows->keys, rows->values);
    td_context *context = rows->keys->context;
    tdi_sorted sorted = tdi_sort_rows(td_expand_dims(rows->keys, 0), false, TDI_SORT_BOTH);
    td_tensor *keys = td_select(sorted.keys, 0, 0), *sources = td_select(sorted.positions, 0, 0),
              *carries = NULL;
    td_tensor *bounds =
        tdi_search(keys, tdi_positions(context, TD_DIMS(rows->destinations + 1)), (tdi_search_side){0});
    int64_t blocks = (td_size(rows->keys) - 1) / BLOCK_ROWS;
    if (blocks) {
        // A block's carry is the total so far of the run that it ends in.
        td_tensor *last_keys = td_slice(keys, 0, BLOCK_ROWS - 1, blocks * BLOCK_ROWS, BLOCK_ROWS);
        td_tensor *firsts = tdi_times(tdi_positions(context, TD_DIMS(blocks)), BLOCK_ROWS);
        td_tensor *tails =
            combine_runs(rows, sources, td_maximum(firsts, tdi_pick_along(bounds, last_keys, 0)),
                         tdi_plus(firsts, BLOCK_ROWS), NULL);
        carries = tdi_scan("scatter", rows->op, tails, 0, last_keys);
    }
    return combine_runs(rows, sources, td_slice(bounds, 0, 0, -1, 1), td_slice(bounds, 0, 1, TD_OPEN, 1),
                        carries);
}
