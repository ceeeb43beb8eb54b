#include <math.h>
#include <stdio.h>

#include "base/arith.h"
#include "kernels/attention/panes.h"
#include "kernels/cores/cores.h"

enum {
    BATCH = TDI_ATTENTION_BATCH,
    ROW = TDI_ATTENTION_ROW,
    KEY = TDI_ATTENTION_KEY,
    FEATURE = TDI_ATTENTION_FEATURE,
    COLUMN = TDI_ATTENTION_COLUMN,
    SPLIT = TDI_ATTENTION_SPLIT,
};

// The least that a tile usually has.
enum { TILE_ROWS = 32, TILE_KEYS = 64 };

static bool is_tiled(const tdi_tuning *tuning, const int64_t *extents, td_dtype dtype) {
    // With many heads, even a tile that is half empty beats reading the keys for each query.
    int64_t least = tuning->attention_tiled_rows /
                    (tuning->attention_tiles && extents[BATCH] >= tuning->attention_tiles ? 4 : 1);
    return dtype == TD_F32 && extents[ROW] >= least;
}

tdi_attention_schedule tdi_attention_schedule_for(const tdi_target *target, const int64_t *extents,
                                                  td_dtype dtype, bool on_cores) {
    // Mesa 22 ends an invocation's loops after 65,535 iterations.
    enum { MOST_PRODUCTS_IN_A_SPLIT = 1 << 20, F64_FACTOR = 8 };
    tdi_tuning tuning = target->tuning;
    bool tiled = on_cores || is_tiled(&tuning, extents, dtype);
    int64_t row_groups = tiled ? tdi_ceil_divide(extents[ROW], TILE_ROWS) : extents[ROW], splits = 1;
    if (extents[KEY] > 2 * tuning.attention_split_keys)
        splits = tdi_min(extents[KEY] / tuning.attention_split_keys,
                         tdi_ceil_divide(tuning.attention_workgroups, extents[BATCH] * row_groups));
    int64_t products = extents[KEY] * (extents[FEATURE] + tdi_min(extents[COLUMN], 256) + 64) *
                       (dtype == TD_F64 ? F64_FACTOR : 1);
    if (target->caps_loops) splits = tdi_max(splits, tdi_ceil_divide(products, MOST_PRODUCTS_IN_A_SPLIT));
    splits = tdi_max(splits, 1);
    return (tdi_attention_schedule){
        splits, tiled && !on_cores ? tdi_ceil_divide(extents[KEY], TILE_KEYS) : splits, row_groups};
}

static void widen(tdi_setup *setup, int port, const char *constant, const char *placeholder, int64_t width) {
    char digits[24];
    snprintf(digits, sizeof digits, "%d", (int)width);
    tdi_port_widen(setup, port, 2, (int)width);
    tdi_setup_constant(setup, constant, width);
    tdi_setup_define(setup, placeholder, digits);
}

// Returns the columns of a workgroup.
static int64_t configure_row(tdi_setup *setup, td_dtype dtype) {
    const int64_t *extents = setup->extents;
    int64_t steps = dtype == TD_F32 ? setup->tuning->attention_steps : 1, widest = steps > 1 ? 8 : 4;
    int64_t invocations = tdi_workgroup_size(setup, setup->tuning->attention_invocations);
    invocations = tdi_min(invocations, dtype == TD_F32 ? 256 : 128);
    int64_t key_width = tdi_min(widest, extents[FEATURE] & -extents[FEATURE]);
    int64_t teams = tdi_min(tdi_power_above(tdi_ceil_divide(extents[COLUMN], widest)), invocations);
    tdi_setup_name(setup, "attention_row");
    tdi_setup_subgroups(setup);
    tdi_setup_constant(setup, "INVOCATIONS", invocations);
    tdi_setup_constant(setup, "FEATURES", extents[FEATURE]);
    tdi_setup_constant(setup, "TEAMS", teams);
    tdi_setup_constant(setup, "KEY_STEPS", tdi_divisor_up_to(extents[FEATURE] / key_width, steps));
    tdi_setup_constant(setup, "VALUE_STEPS", tdi_min(teams, steps));
    tdi_setup_constant(setup, "SUM_STEPS", tdi_min(invocations / teams, steps * steps));
    widen(setup, TDI_ATTENTION_KEYS, "KEY_WIDTH", "keywidth", key_width);
    widen(setup, TDI_ATTENTION_VALUES, "COLUMN_WIDTH", "columnwidth", widest);
    tdi_setup_reduction(setup, "greatest_of_all", TDI_OP_MAXIMUM, dtype, (int)invocations, (int)invocations,
                        1);
    tdi_setup_reduction(setup, "sum_of_all", TDI_OP_ADD, dtype, (int)invocations, (int)invocations, 1);
    tdi_setup_include(setup, "kernels/attention/row.wgsl");
    return teams * widest;
}

// Returns the columns of a workgroup.
static int64_t configure_tiled(tdi_setup *setup, int64_t *rows) {
    const int64_t *extents = setup->extents;
    tdi_panes panes = tdi_choose_panes(setup->target, extents[BATCH] * extents[SPLIT], extents[ROW],
                                       extents[COLUMN], false);
    bool is_split = setup->kernel->signature->output_count > 1;
    tdi_setup_name(setup, "attention_tiled");
    tdi_setup_panes(setup, panes);
    tdi_setup_score(setup, "score_keys", TDI_ATTENTION_QUERIES, TDI_ATTENTION_KEYS, "features");
    tdi_setup_weigh(setup, "weigh_values", TDI_ATTENTION_VALUES, "columns");
    tdi_port_widen(setup, TDI_ATTENTION_RESULT, is_split ? 3 : 2, 4);
    tdi_setup_define(setup, "job", is_split ? "job.split, job.batch" : "job.batch");
    tdi_setup_include(setup, "kernels/attention/tiled.wgsl");
    *rows = tdi_pane_rows(panes);
    return tdi_pane_columns(panes);
}

void tdi_setup_attention(tdi_setup *setup, td_dtype dtype, tdi_vacancy vacancy) {
    tdi_scalar vacant = {.parts = {vacancy == TDI_VACANT_NAN ? NAN : 0}};
    tdi_setup_dtype(setup, "T", dtype);
    tdi_setup_scalar(setup, "lowest", dtype,
                     dtype == TD_F32 ? (tdi_scalar){.words = {0xff7fffff}}
                                     : (tdi_scalar){.words = {0xffffffff, 0xffefffff}});
    tdi_setup_scalar(setup, "vacancy", dtype, tdi_scalar_cast(TD_F64, dtype, vacant));
    tdi_setup_constant(setup, "HIDES_NAN", vacancy == TDI_VACANT_HIDES_NAN);
    tdi_setup_include(setup, "kernels/attention/common.wgsl");
}

void tdi_setup_jobs(tdi_setup *setup, int64_t row_groups, int64_t column_groups) {
    const int64_t *extents = setup->extents;
    tdi_setup_uniform(setup, "keys", extents[KEY]);
    tdi_setup_uniform(setup, "columns", extents[COLUMN]);
    tdi_setup_uniform(setup, "splits", extents[SPLIT]);
    tdi_setup_uniform(setup, "row_groups", row_groups);
    tdi_setup_uniform(setup, "column_groups", column_groups);
    tdi_setup_workgroups(setup, extents[BATCH] * extents[SPLIT] * row_groups * column_groups);
}

void tdi_attention_configure(tdi_setup *setup, tdi_vacancy vacancy) {
    const int64_t *extents = setup->extents;
    td_dtype dtype = tdi_port_dtype(setup, TDI_ATTENTION_QUERIES);
    tdi_setup_constant(setup, "IS_SPLIT", setup->kernel->signature->output_count > 1);
    tdi_setup_attention(setup, dtype, vacancy);
    int64_t rows = 1;
    int64_t columns = setup->kernel->settings_size              ? tdi_cores_configure_attention(setup, &rows)
                      : is_tiled(setup->tuning, extents, dtype) ? configure_tiled(setup, &rows)
                                                                : configure_row(setup, dtype);
    tdi_setup_jobs(setup, tdi_ceil_divide(extents[ROW], rows), tdi_ceil_divide(extents[COLUMN], columns));
}
