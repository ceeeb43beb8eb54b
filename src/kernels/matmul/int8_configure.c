#include "kernels/matmul/int8.h"

#include "base/arith.h"
#include "wgsl/quant.h"
#include "wgsl/writer.h"

enum { CODES, FACTORS, BLOCKS, PRODUCT };
enum { STAGED_RUN_BYTES = 40, LEAST_TILE = 32 };

bool tdi_int8_takes(td_dtype dtype) {
    return (dtype >= TD_Q4_0 && dtype <= TD_Q8_0) || dtype == TD_Q4_K || dtype == TD_Q5_K;
}

td_status tdi_int8_round_configure(tdi_setup *setup, td_error *error) {
    (void)error;
    enum { VALUES, SQUARES, RUN_LANES = 8 };
    int inputs = (int)setup->kernel->signature->input_count;
    bool normalises = inputs > SQUARES;
    int64_t rows = setup->extents[TDI_INT8_ROW], runs = setup->extents[TDI_INT8_ELEMENT] / TDI_INT8_RUN;
    int invocations = (int)tdi_workgroup_size(setup, setup->tuning->int8_round_invocations);
    tdi_setup_subgroups(setup);
    tdi_port_widen(setup, VALUES, 1, 4);
    tdi_port_widen(setup, inputs + FACTORS, 0, 2);
    if (normalises) {
        tdi_port_widen(setup, SQUARES, 1, 4);
        tdi_setup_reduction(setup, "sum_of_all", TDI_OP_ADD, TD_F32, invocations, invocations, 1);
    }
    tdi_setup_reduction(setup, "greatest_of_run", TDI_OP_MAXIMUM, TD_U32, invocations, RUN_LANES, 1);
    tdi_setup_reduction(setup, "sum_of_run", TDI_OP_ADD, TD_I32, invocations, RUN_LANES, 1);
    tdi_setup_constant(setup, "INVOCATIONS", invocations);
    tdi_setup_constant(setup, "NORMALISES", normalises);
    tdi_setup_uniform(setup, "rows", rows);
    tdi_setup_uniform(setup, "runs", runs);
    tdi_setup_workgroups(setup, tdi_ceil_divide(rows * runs * RUN_LANES, invocations));
    tdi_setup_include(setup, "kernels/matmul/int8_round.wgsl");
    return TD_OK;
}

typedef struct {
    int64_t rows, columns, own_rows, column_quads, staged;
} tiling;

static int64_t count_invocations(tiling tiles) {
    return tiles.rows / tiles.own_rows * (tiles.columns / 4 / tiles.column_quads);
}

static int64_t count_tiles(tiling tiles, int64_t rows, int64_t columns) {
    return tdi_ceil_divide(rows, tiles.rows) * tdi_ceil_divide(columns, tiles.columns);
}

static tiling choose_tiling(const tdi_setup *setup, int64_t rows, int64_t columns) {
    const tdi_tuning *tuning = setup->tuning;
    const td_limits *limits = &setup->device->limits;
    tiling tiles = {tuning->int8_tile_rows, tuning->int8_tile_columns, tuning->int8_own_rows,
                    tuning->int8_column_quads, tuning->int8_staged};
    tiles.rows = tdi_min(tiles.rows, tdi_max(tdi_power_above(rows), LEAST_TILE));
    // A small product keeps the device busy with less work for each invocation.
    while (count_tiles(tiles, rows, columns) * count_invocations(tiles) < tuning->int8_invocations &&
           tiles.own_rows * tiles.column_quads > 4) {
        bool narrower = tiles.column_quads > 1;
        int64_t *side = narrower ? &tiles.columns : &tiles.rows;
        *(narrower ? &tiles.column_quads : &tiles.own_rows) /= 2;
        *side = tdi_max(*side / 2, LEAST_TILE);
    }
    while (count_invocations(tiles) > limits->workgroup_invocations)
        *(tiles.rows > tiles.columns ? &tiles.rows : &tiles.columns) /= 2;
    while (tiles.staged > 1 &&
           tiles.staged * (tiles.rows + tiles.columns + 4) * STAGED_RUN_BYTES > limits->workgroup_bytes)
        tiles.staged /= 2;
    return tiles;
}

static void configure_tiled(tdi_setup *setup, int64_t rows, int64_t columns) {
    tiling tiles = choose_tiling(setup, rows, columns);
    int64_t invocations = count_invocations(tiles);
    tdi_port_widen(setup, PRODUCT, 1, 4);
    tdi_setup_constant(setup, "TILE_ROWS", tiles.rows);
    tdi_setup_constant(setup, "TILE_COLUMNS", tiles.columns);
    tdi_setup_constant(setup, "OWN_ROWS", tiles.own_rows);
    tdi_setup_constant(setup, "COLUMN_QUADS", tiles.column_quads);
    tdi_setup_constant(setup, "STAGED", tiles.staged);
    tdi_setup_constant(setup, "INVOCATIONS", invocations);
    tdi_setup_constant(setup, "A_FETCHES", tdi_ceil_divide(tiles.staged * tiles.rows, invocations));
    tdi_setup_constant(setup, "B_FETCHES", tdi_ceil_divide(tiles.staged * tiles.columns, invocations));
    tdi_setup_uniform(setup, "row_tiles", tdi_ceil_divide(rows, tiles.rows));
    tdi_setup_workgroups(setup, count_tiles(tiles, rows, columns));
    tdi_setup_include(setup, "kernels/matmul/int8_tiled.wgsl");
}

static void configure_gemv(tdi_setup *setup, int64_t runs, int64_t columns) {
    const tdi_tuning *tuning = setup->tuning;
    int64_t invocations = tdi_workgroup_size(setup, tuning->int8_gemv_invocations),
            outputs = tuning->int8_gemv_outputs;
    int64_t lanes = tdi_min(tuning->int8_gemv_lanes, invocations);
    tdi_setup_subgroups(setup);
    tdi_setup_reduction(setup, "sum_of_lanes", TDI_OP_ADD, TD_F32, (int)invocations, (int)lanes, 1);
    tdi_setup_constant(setup, "INVOCATIONS", invocations);
    tdi_setup_constant(setup, "LANES", lanes);
    tdi_setup_constant(setup, "OUTPUTS", outputs);
    tdi_setup_constant(setup, "STEPS",
                       tdi_min(tuning->int8_gemv_steps, tdi_power_above(tdi_ceil_divide(runs, lanes))));
    tdi_setup_workgroups(setup, tdi_ceil_divide(columns, invocations / lanes * outputs));
    tdi_setup_include(setup, "kernels/matmul/int8_gemv.wgsl");
}

td_status tdi_int8_product_configure(tdi_setup *setup, td_error *error) {
    (void)error;
    td_dtype dtype = *(const td_dtype *)setup->settings;
    int64_t rows = setup->extents[TDI_INT8_ROW], columns = setup->extents[TDI_INT8_ELEMENT];
    int64_t runs = setup->extents[TDI_INT8_FACTORS] / 2 / rows;
    tdi_port_widen(setup, CODES, 0, 4);
    tdi_port_widen(setup, FACTORS, 0, 2);
    tdi_port_widen(setup, BLOCKS, 0, 4);
    tdi_setup_constant(setup, "BLOCK_RUNS", (int64_t)td_dtype_block(dtype) / TDI_INT8_RUN);
    tdi_setup_constant(setup, "BLOCK_BYTES", (int64_t)td_dtype_size(dtype));
    tdi_setup_constant(setup, "HAS_OFFSETS", dtype != TD_Q4_0 && dtype != TD_Q5_0 && dtype != TD_Q8_0);
    tdi_setup_uniform(setup, "rows", rows);
    tdi_setup_uniform(setup, "columns", columns);
    tdi_setup_uniform(setup, "runs", runs);
    tdi_setup_uniform(setup, "last_word", setup->extents[TDI_INT8_WORDS] - 1);
    tdi_wgsl_quant_loads(&setup->writer->helpers, dtype, true, "b");
    tdi_setup_include(setup, "kernels/matmul/int8.wgsl");
    if (rows == 1)
        configure_gemv(setup, runs, columns);
    else
        configure_tiled(setup, rows, columns);
    return TD_OK;
}
