#include "kernels/attention/attention.h"

#include <stdio.h>

#include "base/arith.h"
#include "kernels/cores/cores.h"

enum {
    BATCH = TDI_ATTENTION_BATCH,
    ROW = TDI_ATTENTION_ROW,
    KEY = TDI_ATTENTION_KEY,
    FEATURE = TDI_ATTENTION_FEATURE,
    COLUMN = TDI_ATTENTION_COLUMN,
    PART = TDI_ATTENTION_PART,
};

// As in kernels/attention/tiled.wgsl.
enum { TILE_ROWS = 32, TILE_KEYS = 64, TILE_COLUMNS = 64, TILE_INVOCATIONS = 128 };

static bool is_tiled(const tdi_target *target, const tdi_tuning *tuning, const int64_t *extents,
                     td_dtype dtype) {
    return dtype == TD_F32 && extents[ROW] >= tuning->attention_tiled_rows &&
           target->device->limits.workgroup_invocations >= TILE_INVOCATIONS;
}

tdi_attention_schedule tdi_attention_schedule_for(const tdi_target *target, const int64_t *extents,
                                                  td_dtype dtype, bool on_cores) {
    // Mesa 22 ends an invocation's loops after 65,535 iterations.
    enum { MOST_PRODUCTS_IN_A_PART = 1 << 20, F64_FACTOR = 8 };
    tdi_tuning tuning = target->tuning;
    bool tiled = on_cores || is_tiled(target, &tuning, extents, dtype);
    int64_t row_groups = tiled ? tdi_ceil_divide(extents[ROW], TILE_ROWS) : extents[ROW], parts = 1;
    if (extents[KEY] > 2 * tuning.attention_part_keys)
        parts = tdi_min(extents[KEY] / tuning.attention_part_keys,
                        tdi_ceil_divide(tuning.attention_workgroups, extents[BATCH] * row_groups));
    int64_t products = extents[KEY] * (extents[FEATURE] + tdi_min(extents[COLUMN], 256) + 64) *
                       (dtype == TD_F64 ? F64_FACTOR : 1);
    if (target->caps_loops) parts = tdi_max(parts, tdi_ceil_divide(products, MOST_PRODUCTS_IN_A_PART));
    parts = tdi_max(parts, 1);
    return (tdi_attention_schedule){
        parts, tiled && !on_cores ? tdi_ceil_divide(extents[KEY], TILE_KEYS) : parts, row_groups};
}

// The greatest divisor of `count` that is at most `most`.
static int64_t divisor_up_to(int64_t count, int64_t most) {
    while (count % most) most--;
    return most;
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
    tdi_setup_constant(setup, "KEY_STEPS", divisor_up_to(extents[FEATURE] / key_width, steps));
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

static int64_t configure_tiled(tdi_setup *setup) {
    int64_t blocks = setup->extents[COLUMN] > TILE_COLUMNS ? 2 : 1, steps = setup->tuning->attention_steps;
    tdi_setup_name(setup, "attention_tiled");
    tdi_setup_constant(setup, "BLOCKS", blocks);
    tdi_setup_uniform(setup, "rows", setup->extents[ROW]);
    tdi_setup_uniform(setup, "features", setup->extents[FEATURE]);
    for (int port = TDI_ATTENTION_QUERIES; port <= TDI_ATTENTION_VALUES; port++)
        tdi_port_widen(setup, port, 2, 4);
    tdi_setup_constant(setup, "QUAD_STEPS", tdi_min(steps, 4));
    tdi_setup_constant(setup, "KEY_STEPS", tdi_min(steps * steps, 16));
    tdi_setup_include(setup, "kernels/attention/tiled.wgsl");
    return blocks * TILE_COLUMNS;
}

td_status tdi_attention_configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const int64_t *extents = setup->extents;
    td_dtype dtype = tdi_port_dtype(setup, TDI_ATTENTION_QUERIES);
    bool tiled = is_tiled(setup->target, setup->tuning, extents, dtype);
    tdi_setup_dtype(setup, "T", dtype);
    tdi_setup_scalar(setup, "lowest", dtype,
                     dtype == TD_F32 ? (tdi_scalar){.words = {0xff7fffff}}
                                     : (tdi_scalar){.words = {0xffffffff, 0xffefffff}});
    tdi_setup_constant(setup, "IN_PARTS", extents[PART] > 1);
    tdi_setup_include(setup, "kernels/attention/common.wgsl");
    int64_t rows = tiled ? TILE_ROWS : 1;
    int64_t columns = setup->kernel->settings_size ? tdi_cores_configure_attention(setup, &rows)
                      : tiled                      ? configure_tiled(setup)
                                                   : configure_row(setup, dtype);
    int64_t row_groups = tdi_ceil_divide(extents[ROW], rows),
            column_groups = tdi_ceil_divide(extents[COLUMN], columns);
    tdi_setup_uniform(setup, "keys", extents[KEY]);
    tdi_setup_uniform(setup, "columns", extents[COLUMN]);
    tdi_setup_uniform(setup, "parts", extents[PART]);
    tdi_setup_uniform(setup, "row_groups", row_groups);
    tdi_setup_uniform(setup, "column_groups", column_groups);
    tdi_setup_workgroups(setup, extents[BATCH] * extents[PART] * row_groups * column_groups);
    return TD_OK;
}
