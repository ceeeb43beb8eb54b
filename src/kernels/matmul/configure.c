#include "kernels/matmul/matmul.h"

#include "base/arith.h"
#include "kernels/cores/cores.h"

enum { A, B, SQUARES };
enum { BATCH = TDI_MATMUL_BATCH, ROW = TDI_MATMUL_ROW, COLUMN = TDI_MATMUL_COLUMN, DEPTH = TDI_MATMUL_DEPTH };

enum {
    // Keeps rounding errors small, and a loop well within the 65,535 iterations that Mesa 22 allows.
    LONGEST_PART = 8192,
    // A part starts at a multiple of every load's width and every tile's depth.
    PART_UNIT = 64,
    SMALLEST_TILE = 16,
    // A dtype that costs this much is bound by its arithmetic, whatever the tiling.
    EMULATED_COST = 16,
    TINY_SIDE = 8,
    TINY_DEPTH = 32,
};

typedef enum { PLAIN, LINES, TILED } family;

typedef struct {
    int64_t rows, columns, depth;
    int64_t row_quads, column_quads, buffers;
} tiling;

// Where each port has the depth and its other matrix axis among its coordinates.
static int depth_coordinate(int port) { return port == A ? 2 : 1; }
static int line_coordinate(int port) { return port == A ? 1 : 2; }

static int product_port(const tdi_setup *setup) { return (int)setup->kernel->signature->input_count; }
static bool normalises(const tdi_setup *setup) { return product_port(setup) > SQUARES; }

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return tdi_max(least, tdi_min(value, most));
}

static family choose_family(const tdi_tuning *tuning, const tdi_target *target, const int64_t *extents,
                            td_dtype dtype) {
    int64_t rows = extents[ROW], columns = extents[COLUMN];
    double products = (double)extents[BATCH] * (double)rows * (double)columns * (double)extents[DEPTH];
    if (products <= tuning->plain_products || tdi_dtype_cost(target, dtype) >= EMULATED_COST) return PLAIN;
    if (tdi_min(rows, columns) <= TINY_SIDE && extents[DEPTH] <= TINY_DEPTH) return PLAIN;
    return tdi_min(rows, columns) <= tuning->line_vectors ? LINES : TILED;
}

static int64_t count_tiles(tiling tiles, const int64_t *extents) {
    return extents[BATCH] * tdi_ceil_divide(extents[ROW], tiles.rows) *
           tdi_ceil_divide(extents[COLUMN], tiles.columns);
}

static int64_t count_invocations(tiling tiles) {
    return tiles.rows / (4 * tiles.row_quads) * (tiles.columns / (4 * tiles.column_quads));
}

// Turns and shrinks a tiling until it suits the product's shape and the device.
static tiling fit_tiling(tiling tiles, const td_limits *limits, const int64_t *extents, td_dtype dtype) {
    if (tiles.rows > tiles.columns ? extents[ROW] <= tiles.rows / 2 : extents[COLUMN] <= tiles.columns / 2)
        tiles = (tiling){tiles.columns,      tiles.rows,      tiles.depth,
                         tiles.column_quads, tiles.row_quads, tiles.buffers};
    tiles.rows = clamp(tdi_power_above(extents[ROW]), SMALLEST_TILE, tiles.rows);
    tiles.columns = clamp(tdi_power_above(extents[COLUMN]), SMALLEST_TILE, tiles.columns);
    tiles.row_quads = tdi_min(tiles.row_quads, tiles.rows / SMALLEST_TILE);
    tiles.column_quads = tdi_min(tiles.column_quads, tiles.columns / SMALLEST_TILE);
    while (count_invocations(tiles) > limits->workgroup_invocations)
        *(tiles.rows / tiles.row_quads > tiles.columns / tiles.column_quads ? &tiles.rows : &tiles.columns) /=
            2;
    int64_t size = tdi_max(4, tdi_dtypes[dtype].size), most_skew = 16 * 4;
    while (tiles.depth > 4 &&
           tiles.buffers * ((tiles.rows + tiles.columns) * tiles.depth + most_skew) * size >
               limits->workgroup_bytes)
        *(tiles.buffers > 1 ? &tiles.buffers : &tiles.depth) /= 2;
    return tiles;
}

// The largest tiling that gives enough tiles. Arithmetic on 64-bit integers is too long to unroll as far.
static tiling choose_tiling(const tdi_tuning *tuning, const tdi_target *target, const int64_t *extents,
                            td_dtype dtype, int64_t parts) {
    tiling large = {tuning->large_rows,      tuning->large_columns,      tuning->large_depth,
                    tuning->large_row_quads, tuning->large_column_quads, tuning->large_buffers};
    tiling wide = {tuning->wide_rows,      tuning->wide_columns,      tuning->wide_depth,
                   tuning->wide_row_quads, tuning->wide_column_quads, 1};
    const tiling sizes[] = {
        dtype == TD_F64 || dtype == TD_C64 ? wide : large,
        {tuning->medium_rows, tuning->medium_columns, tuning->medium_depth, tuning->medium_row_quads, 1,
         tuning->small_buffers},
        {tuning->small_rows, tuning->small_columns, tuning->small_depth, 1, 1, tuning->small_buffers},
    };
    const int64_t enough[] = {tuning->large_tiles, tuning->medium_tiles, 0};
    for (int size = tdi_dtypes[dtype].size > 4 && dtype != TD_F64 && dtype != TD_C64;; size++) {
        tiling tiles = fit_tiling(sizes[size], &target->device->limits, extents, dtype);
        if (count_tiles(tiles, extents) * parts >= enough[size]) return tiles;
    }
}

static int64_t part_depth(int64_t depth, int64_t parts) {
    return tdi_round_up(tdi_ceil_divide(depth, parts), PART_UNIT);
}

int64_t tdi_matmul_parts(const tdi_target *target, const int64_t *extents, td_dtype dtype, bool on_cores) {
    tdi_tuning tuning = target->tuning;
    if (on_cores) tuning.split_results = tuning.cores_split_results;
    int64_t depth = extents[DEPTH], results = extents[BATCH] * extents[ROW] * extents[COLUMN];
    int64_t parts = depth > 2 * LONGEST_PART ? tdi_ceil_divide(depth, LONGEST_PART) : 1;
    family kind = choose_family(&tuning, target, extents, dtype);
    // The lanes of a matrix-vector kernel split the depth among themselves already.
    int64_t lanes = kind == LINES ? tuning.line_lanes : 1;
    if (tuning.split_results && depth >= tuning.split_from * (kind == LINES ? 16 : 1))
        parts = tdi_max(parts, tdi_min(tuning.split_results / lanes / results,
                                       depth / tuning.split_depth / tdi_min(lanes, 16)));
    return tdi_ceil_divide(depth, part_depth(depth, parts));
}

bool tdi_matmul_can_normalise(const tdi_target *target, const int64_t *extents, td_dtype dtype,
                              td_dtype matrix) {
    if (dtype != TD_F32 || extents[BATCH] != 1 || extents[ROW] != 1) return false;
    tdi_tuning tuning = target->tuning;
    int64_t most =
        tdi_is_quantized(matrix) ? tuning.normalised_quantized_products : tuning.normalised_products;
    return extents[COLUMN] * extents[DEPTH] <= most &&
           choose_family(&tuning, target, extents, dtype) == LINES;
}

static void configure_plain(tdi_setup *setup, int64_t parts) {
    int64_t invocations = tdi_workgroup_size(setup, setup->tuning->map_invocations);
    int64_t results = parts * setup->extents[BATCH] * setup->extents[ROW] * setup->extents[COLUMN];
    tdi_setup_constant(setup, "INVOCATIONS", invocations);
    tdi_setup_uniform(setup, "results", results);
    tdi_setup_workgroups(setup, tdi_ceil_divide(results, invocations));
    tdi_setup_include(setup, "kernels/matmul/plain.wgsl");
}

static bool lies_along_depth(const tdi_setup *setup, int port) {
    if (tdi_port_is_vector(setup, port, depth_coordinate(port), 4)) return true;
    int64_t line_stride = tdi_abs(tdi_port_stride(setup, port, line_coordinate(port)));
    return !line_stride || line_stride > 2 * tdi_abs(tdi_port_stride(setup, port, depth_coordinate(port)));
}

// A whole vector of the matrix, or one element: widths between would give a growing size more kernels.
static int run_width(const tdi_setup *setup, int matrix, bool along_depth) {
    td_dtype stored = tdi_port_stored_dtype(setup, matrix);
    int width = tdi_is_quantized(stored) ? (along_depth ? setup->tuning->quantized_width : 4)
                                         : (int)tdi_min(8, 16 / tdi_dtypes[stored].size);
    int coordinate = along_depth ? depth_coordinate(matrix) : line_coordinate(matrix);
    bool divides = !along_depth || setup->extents[DEPTH] % width == 0;
    return divides && tdi_port_is_vector(setup, matrix, coordinate, width) ? width : 1;
}

static void configure_lines(tdi_setup *setup, int64_t parts) {
    const tdi_tuning *tuning = setup->tuning;
    const int64_t *extents = setup->extents;
    int matrix = extents[ROW] > extents[COLUMN] ? A : B, vector = A + B - matrix;
    int64_t line_count = tdi_max(extents[ROW], extents[COLUMN]),
            vector_count = tdi_min(extents[ROW], extents[COLUMN]);
    int64_t vectors = tdi_power_above(vector_count), all_lines = parts * extents[BATCH] * line_count;
    bool along_depth = lies_along_depth(setup, matrix);
    int width = run_width(setup, matrix, along_depth), run = along_depth ? width : 1;
    int64_t runs = tdi_power_above(tdi_ceil_divide(tdi_ceil_divide(extents[DEPTH], parts), run));

    // Few lines get more lanes each; many share each load of the vector.
    bool is_many = all_lines >= tuning->many_lines;
    int64_t shared = width >= 16 || vectors > 1 ? tuning->quantized_lines
                     : is_many                  ? tuning->shared_lines
                                                : 1;
    int64_t lines = along_depth ? tdi_min(shared, tdi_max(1, 16 / vectors)) : width;
    int64_t invocations =
        tdi_workgroup_size(setup, along_depth ? tuning->line_invocations : tuning->across_invocations);
    int64_t size = tdi_max(4, tdi_dtypes[tdi_port_dtype(setup, product_port(setup))].size);
    while (2 * invocations * (lines * vectors + normalises(setup)) * size >
           setup->device->limits.workgroup_bytes)
        invocations /= 2;
    int64_t lanes = !along_depth ? invocations / tuning->across_teams
                    : is_many    ? tuning->line_lanes
                                 : tuning->few_line_lanes;
    lanes = clamp(tdi_min(lanes, runs), 1, invocations);
    int64_t steps =
        clamp(runs / lanes, 1, tuning->line_elements / ((along_depth ? lines : 1) * width * vectors));
    int64_t groups = tdi_ceil_divide(line_count, invocations / lanes * lines);

    tdi_port_widen(setup, matrix, along_depth ? depth_coordinate(matrix) : line_coordinate(matrix), width);
    tdi_port_widen(setup, vector, depth_coordinate(vector), run);
    if (normalises(setup)) tdi_port_widen(setup, SQUARES, depth_coordinate(A), run);
    tdi_setup_constant(setup, "NORMALISES", normalises(setup));
    tdi_setup_constant(setup, "MATRIX_IS_A", matrix == A);
    tdi_setup_constant(setup, "ALONG_DEPTH", along_depth);
    tdi_setup_constant(setup, "INVOCATIONS", invocations);
    tdi_setup_constant(setup, "LANES", lanes);
    int64_t adjacent = !along_depth ? invocations : width >= 16 ? tuning->quantized_teams : 1;
    tdi_setup_constant(setup, "ADJACENT_TEAMS", tdi_min(adjacent, invocations / lanes));
    tdi_setup_constant(setup, "LANE_RUN", tdi_min(lanes, tuning->lane_run));
    tdi_setup_constant(setup, "LINES", lines);
    tdi_setup_constant(setup, "VECTORS", vectors);
    tdi_setup_constant(setup, "WIDTH", width);
    tdi_setup_constant(setup, "RUN", run);
    tdi_setup_constant(setup, "STEPS", tdi_min(steps, tuning->line_steps));
    tdi_setup_uniform(setup, "lines", line_count);
    tdi_setup_uniform(setup, "vectors", vector_count);
    tdi_setup_uniform(setup, "line_groups", groups);
    tdi_setup_workgroups(setup, parts * extents[BATCH] * groups);
    tdi_setup_include(setup, "kernels/matmul/lines.wgsl");
}

static void configure_side(tdi_setup *setup, int port, tiling tiles) {
    bool along_depth = lies_along_depth(setup, port);
    int64_t blocks = (port == A ? tiles.rows : tiles.columns) * tiles.depth / 16;
    tdi_port_widen(setup, port, along_depth ? depth_coordinate(port) : line_coordinate(port), 4);
    tdi_setup_constant(setup, port == A ? "A_FETCHES" : "B_FETCHES",
                       tdi_ceil_divide(blocks, count_invocations(tiles)));
    tdi_setup_define(setup, "side", port == A ? "a" : "b");
    tdi_setup_define(setup, "lines", port == A ? "TILE_ROWS" : "TILE_COLUMNS");
    tdi_setup_define(setup, "quads", port == A ? "ROW_QUADS" : "COLUMN_QUADS");
    tdi_setup_define(setup, "count", port == A ? "rows" : "columns");
    tdi_setup_define(setup, "coordinates", port == A ? "line, k" : "k, line");
    tdi_setup_define(setup, "alongDepth", along_depth ? "1" : "0");
    tdi_setup_include(setup, "kernels/matmul/side.wgsl");
}

static void configure_tiled(tdi_setup *setup, int64_t parts) {
    td_dtype dtype = tdi_port_dtype(setup, product_port(setup));
    tiling tiles = choose_tiling(setup->tuning, setup->target, setup->extents, dtype, parts);
    tdi_setup_constant(setup, "TILE_ROWS", tiles.rows);
    tdi_setup_constant(setup, "TILE_COLUMNS", tiles.columns);
    tdi_setup_constant(setup, "TILE_DEPTH", tiles.depth);
    tdi_setup_constant(setup, "ROW_QUADS", tiles.row_quads);
    tdi_setup_constant(setup, "COLUMN_QUADS", tiles.column_quads);
    tdi_setup_constant(setup, "BUFFERS", tiles.buffers);
    tdi_setup_constant(setup, "PATCH_COLUMNS", setup->tuning->patch_columns);
    tdi_setup_constant(setup, "INVOCATIONS", count_invocations(tiles));
    bool fetches_both = (tiles.rows + tiles.columns) * tiles.depth / 16 > count_invocations(tiles);
    tdi_setup_constant(setup, "BOTH", fetches_both);
    tdi_setup_define(setup, "bNext", fetches_both ? "b_next" : "a_next");
    tdi_setup_constant(setup, "IS_F32", dtype == TD_F32);
    tdi_setup_text(setup, tdi_dtypes[dtype].size <= 4 || dtype == TD_F64
                              ? "alias Quad = vec4<Value_$T>;"
                              : "alias Quad = array<Value_$T, 4>;");
    tdi_setup_uniform(setup, "row_tiles", tdi_ceil_divide(setup->extents[ROW], tiles.rows));
    tdi_setup_uniform(setup, "column_tiles", tdi_ceil_divide(setup->extents[COLUMN], tiles.columns));
    tdi_setup_workgroups(setup, parts * count_tiles(tiles, setup->extents));
    tdi_port_widen(setup, product_port(setup), parts > 1 ? 3 : 2, 4);
    configure_side(setup, A, tiles);
    configure_side(setup, B, tiles);
    tdi_setup_include(setup, "kernels/matmul/tiled.wgsl");
}

td_status tdi_matmul_configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const int64_t *extents = setup->extents;
    bool is_split = setup->kernel->signature->ports[product_port(setup)].coordinate_count == 4;
    int64_t parts = is_split ? extents[TDI_MATMUL_PART] : 1;
    td_dtype dtype = tdi_port_dtype(setup, product_port(setup));
    tdi_setup_dtype(setup, "T", dtype);
    tdi_setup_define(setup, "slice", is_split ? "slice.part, slice.batch" : "slice.batch");
    tdi_setup_constant(setup, "SPLIT", is_split);
    tdi_setup_uniform(setup, "batches", extents[BATCH]);
    tdi_setup_uniform(setup, "rows", extents[ROW]);
    tdi_setup_uniform(setup, "columns", extents[COLUMN]);
    tdi_setup_uniform(setup, "depth", extents[DEPTH]);
    tdi_setup_uniform(setup, "part_depth", part_depth(extents[DEPTH], parts));
    tdi_setup_include(setup, "kernels/matmul/common.wgsl");
    if (setup->kernel->settings_size) {
        tdi_cores_configure_matmul(setup, parts,
                                   (bool[]){lies_along_depth(setup, A), lies_along_depth(setup, B)});
        return TD_OK;
    }
    switch (normalises(setup) ? LINES : choose_family(setup->tuning, setup->target, extents, dtype)) {
    case PLAIN: configure_plain(setup, parts); break;
    case LINES: configure_lines(setup, parts); break;
    case TILED: configure_tiled(setup, parts); break;
    }
    return TD_OK;
}
