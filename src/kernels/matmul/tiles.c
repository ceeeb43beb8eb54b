#include "kernels/matmul/tiles.h"

#include "base/arith.h"

enum { BATCH = TDI_MATMUL_BATCH, ROW = TDI_MATMUL_ROW, COLUMN = TDI_MATMUL_COLUMN, DEPTH = TDI_MATMUL_DEPTH };
enum { QUAD = 4, BLOCK = QUAD * QUAD, SMALLEST_TILE = 16 };

// The most elements by which kernels/matmul/side.wgsl shifts a quad of depths, and all of them together.
enum { SKEW = QUAD, LEAST_SKEWS = 8 };

typedef struct {
    int64_t rows, columns, depth;    ///< Of a workgroup's tile.
    int64_t row_quads, column_quads; ///< Of one invocation.
    int64_t k_groups;                ///< Sets of invocations that split the tile's depth.
    int64_t buffers;
} tiling;

bool tdi_lies_along_depth(const tdi_setup *setup, tdi_side side) {
    int port = (int)side;
    if (tdi_port_is_vector(setup, port, tdi_depth_coordinate(side), QUAD)) return true;
    int64_t across = tdi_abs(tdi_port_stride(setup, port, tdi_outer_coordinate(side)));
    return !across || across > 2 * tdi_abs(tdi_port_stride(setup, port, tdi_depth_coordinate(side)));
}

static int64_t count_tiles(tiling tiles, const int64_t *extents) {
    return extents[BATCH] * tdi_ceil_divide(extents[ROW], tiles.rows) *
           tdi_ceil_divide(extents[COLUMN], tiles.columns);
}

static int64_t count_invocations(tiling tiles) {
    return tiles.rows / (QUAD * tiles.row_quads) * (tiles.columns / (QUAD * tiles.column_quads)) *
           tiles.k_groups;
}

static int64_t workgroup_elements(tiling tiles) {
    int64_t skews = 2 * SKEW * tdi_max(LEAST_SKEWS, tiles.depth / QUAD);
    int64_t exchange = tiles.k_groups > 1 ? BLOCK * count_invocations(tiles) : 0;
    return tiles.buffers * ((tiles.rows + tiles.columns) * tiles.depth + skews) + exchange;
}

static int64_t fit_side(int64_t extent, int64_t most) {
    return tdi_max(SMALLEST_TILE, tdi_min(tdi_power_above(extent), most));
}

// Transposes and shrinks a tiling until it suits the product's shape and the device.
static tiling fit_tiling(tiling tiles, const td_limits *limits, const int64_t *extents, td_dtype dtype) {
    if (extents[tiles.rows > tiles.columns ? ROW : COLUMN] <= tdi_min(tiles.rows, tiles.columns) / 2)
        tiles = (tiling){tiles.columns,   tiles.rows,     tiles.depth,  tiles.column_quads,
                         tiles.row_quads, tiles.k_groups, tiles.buffers};
    tiles.rows = fit_side(extents[ROW], tiles.rows);
    tiles.columns = fit_side(extents[COLUMN], tiles.columns);
    tiles.row_quads = tdi_min(tiles.row_quads, tiles.rows / SMALLEST_TILE);
    tiles.column_quads = tdi_min(tiles.column_quads, tiles.columns / SMALLEST_TILE);
    tiles.k_groups = tdi_min(tiles.k_groups, tiles.depth / QUAD);
    int64_t room = limits->workgroup_bytes / tdi_max(4, tdi_dtypes[dtype].size);
    while (tiles.k_groups > 1 && (count_invocations(tiles) > limits->workgroup_invocations ||
                                  workgroup_elements(tiles) > room || tiles.depth >= 2 * extents[DEPTH])) {
        tiles.k_groups /= 2;
        tiles.depth /= 2;
    }
    while (count_invocations(tiles) > limits->workgroup_invocations)
        *(tiles.rows / tiles.row_quads > tiles.columns / tiles.column_quads ? &tiles.rows : &tiles.columns) /=
            2;
    while (tiles.depth > QUAD && workgroup_elements(tiles) > room)
        *(tiles.buffers > 1 ? &tiles.buffers : &tiles.depth) /= 2;
    return tiles;
}

// Whether there are enough tiles, and they keep the processors busy for most of the time that they take.
static bool fills_device(const tdi_tuning *tuning, int64_t tiles, int64_t enough) {
    return !enough || (tiles >= enough && 4 * tiles >= 3 * tdi_round_up(tiles, tuning->processors));
}

static tiling small_tiling(const tdi_tuning *tuning) {
    return (tiling){tuning->small_rows,   tuning->small_columns, tuning->small_depth, 1, 1, 1,
                    tuning->small_buffers};
}

// The largest tiling that fills the device. If there is at most a tile for each processor, its invocations
// split the depth too. Arithmetic on 64-bit integers is too long to unroll as far as in the large size.
static tiling choose_tiling(const tdi_target *target, const int64_t *extents, td_dtype dtype,
                            int64_t splits) {
    const tdi_tuning *tuning = &target->tuning;
    const td_limits *limits = &target->device->limits;
    tiling large = {tuning->large_rows,      tuning->large_columns,      tuning->large_depth,
                    tuning->large_row_quads, tuning->large_column_quads, 1,
                    tuning->large_buffers};
    tiling wide = {tuning->wide_rows,
                   tuning->wide_columns,
                   tuning->wide_depth,
                   tuning->wide_row_quads,
                   tuning->wide_column_quads,
                   1,
                   1};
    tiling medium = {
        tuning->medium_rows,  tuning->medium_columns, tuning->medium_depth, tuning->medium_row_quads, 1, 1,
        tuning->small_buffers};
    bool is_wide = dtype == TD_F64 || dtype == TD_C64;
    if (is_wide || tdi_dtypes[dtype].size <= 4) {
        tiling tiles = fit_tiling(is_wide ? wide : large, limits, extents, dtype);
        if (fills_device(tuning, count_tiles(tiles, extents) * splits, tuning->large_tiles)) return tiles;
    }
    tiling tiles = fit_tiling(medium, limits, extents, dtype);
    if (fills_device(tuning, count_tiles(tiles, extents) * splits, tuning->medium_tiles)) return tiles;
    for (int64_t doubled = 1; tuning->k_groups > 1 && doubled <= 2; doubled++) {
        tiles = (tiling){tuning->small_rows,
                         doubled * tuning->small_columns,
                         tuning->k_groups * tuning->k_group_depth,
                         doubled,
                         1,
                         tuning->k_groups,
                         1};
        tiles = fit_tiling(tiles, limits, extents, dtype);
        if (count_tiles(tiles, extents) * splits <= tuning->processors) return tiles;
    }
    return fit_tiling(small_tiling(tuning), limits, extents, dtype);
}

int64_t tdi_splits_for_one_wave(const tdi_tuning *tuning, const int64_t *extents) {
    int64_t tiles = count_tiles(small_tiling(tuning), extents), depth = extents[DEPTH];
    int64_t splits =
        depth < tuning->split_from ? 1 : tdi_min(tuning->processors / tiles, depth / tuning->split_depth);
    int64_t work = depth * tdi_ceil_divide(tiles, tuning->processors) / tdi_max(splits, 1);
    return tuning->k_groups > 1 && tiles <= 2 * tuning->processors && work <= tuning->k_group_most_depth
               ? tdi_max(splits, 1)
               : 0;
}

void tdi_setup_tiles(tdi_setup *setup, const int64_t *extents, td_dtype dtype, int64_t splits) {
    tiling tiles = choose_tiling(setup->target, extents, dtype, splits);
    int64_t invocations = count_invocations(tiles);
    double products =
        (double)extents[BATCH] * (double)extents[ROW] * (double)extents[COLUMN] * (double)extents[DEPTH];
    bool fetches_both = (tiles.rows + tiles.columns) * tiles.depth / BLOCK > invocations;
    const tdi_named constants[] = {
        {"TILE_ROWS", tiles.rows},
        {"TILE_COLUMNS", tiles.columns},
        {"TILE_DEPTH", tiles.depth},
        {"ROW_QUADS", tiles.row_quads},
        {"COLUMN_QUADS", tiles.column_quads},
        {"K_GROUPS", tiles.k_groups},
        {"GROUP_DEPTH", tiles.depth / tiles.k_groups},
        {"JOINS_GROUPS", tiles.k_groups > 1},
        {"BUFFERS", tiles.buffers},
        {"PATCH_COLUMNS", setup->tuning->patch_columns},
        {"INVOCATIONS", invocations},
        {"A_FETCHES", tdi_ceil_divide(tiles.rows * tiles.depth / BLOCK, invocations)},
        {"B_FETCHES", tdi_ceil_divide(tiles.columns * tiles.depth / BLOCK, invocations)},
        {"BOTH", fetches_both},
        {"IS_F32", dtype == TD_F32},
        {"EVEN", products >= setup->tuning->even_products && extents[DEPTH] % tiles.depth == 0},
    };
    tdi_setup_constants(setup, constants, TDI_COUNT(constants));
    tdi_setup_define(setup, "bNext", fetches_both ? "b_next" : "a_next");
    tdi_setup_text(setup, tdi_dtypes[dtype].size <= 4 || dtype == TD_F64
                              ? "alias Quad = vec4<Value_$T>;"
                              : "alias Quad = array<Value_$T, 4>;");
    tdi_setup_uniform(setup, "row_tiles", tdi_ceil_divide(extents[ROW], tiles.rows));
    tdi_setup_uniform(setup, "column_tiles", tdi_ceil_divide(extents[COLUMN], tiles.columns));
    tdi_setup_workgroups(setup, splits * count_tiles(tiles, extents));
    tdi_setup_include(setup, "kernels/matmul/tiled.wgsl");
}

void tdi_setup_side(tdi_setup *setup, tdi_side side, const char *fetch) {
    bool is_a = side == TDI_SIDE_A, along_depth = !fetch && tdi_lies_along_depth(setup, side);
    if (!fetch)
        tdi_port_widen(setup, (int)side, (along_depth ? tdi_depth_coordinate : tdi_outer_coordinate)(side),
                       QUAD);
    tdi_setup_define(setup, "side", is_a ? "a" : "b");
    tdi_setup_define(setup, "length", is_a ? "TILE_ROWS" : "TILE_COLUMNS");
    tdi_setup_define(setup, "quads", is_a ? "ROW_QUADS" : "COLUMN_QUADS");
    tdi_setup_define(setup, "count", is_a ? "rows" : "columns");
    tdi_setup_define(setup, "coordinates", is_a ? "outer, k" : "k, outer");
    tdi_setup_define(setup, "alongDepth", along_depth ? "1" : "0");
    tdi_setup_include(setup, "kernels/matmul/side.wgsl");
    tdi_setup_include(setup, fetch ? fetch : "kernels/matmul/fetch.wgsl");
}
