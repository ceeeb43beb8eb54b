// The tiling of kernels/cores/matmul.wgsl.
#include "kernels/cores/cores.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "kernels/matmul/matmul.h"

enum { A, B, PRODUCT };
enum { BATCH = TDI_MATMUL_BATCH, ROW = TDI_MATMUL_ROW, COLUMN = TDI_MATMUL_COLUMN };
enum { RUN = TDI_CORES_RUN, SMALLEST_TILE = 32, QUANTIZED_BLOCK = 32 };

typedef struct {
    int64_t sides[2], depth, buffers;
    int64_t subgroups[2]; ///< Along each side.
} tiling;

static int64_t count_tiles(const tiling *tiles, const int64_t *extents) {
    return extents[BATCH] * tdi_ceil_divide(extents[ROW], tiles->sides[A]) *
           tdi_ceil_divide(extents[COLUMN], tiles->sides[B]);
}

static int64_t tile_bytes(const tdi_setup *setup, const tiling *tiles, const bool along_depth[2]) {
    const tdi_cores *cores = setup->settings;
    int64_t runs = 0;
    for (int side = A; side <= B; side++)
        runs += along_depth[side] ? tiles->sides[side] * (tiles->depth / RUN + 1)
                                  : tiles->depth * (tiles->sides[side] / RUN + 1);
    int64_t quads = tiles->subgroups[A] * cores->rows * (tiles->sides[B] / TDI_CORES_QUAD + 1);
    return tdi_cores_bytes(setup->target, tiles->buffers * runs, quads, 0);
}

static bool has_quantized(const tdi_setup *setup) {
    return tdi_is_quantized(tdi_port_stored_dtype(setup, A)) ||
           tdi_is_quantized(tdi_port_stored_dtype(setup, B));
}

// Each gets a block of the tuned size, or a smaller one if there would be too few of them.
static void deal_to_subgroups(const tdi_setup *setup, tiling *tiles) {
    const tdi_tuning *tuning = setup->tuning;
    const tdi_cores *cores = setup->settings;
    int64_t most = setup->device->limits.workgroup_invocations / cores->subgroup_size;
    int64_t block[2] = {tuning->cores_subgroup_rows, has_quantized(setup)
                                                         ? tuning->cores_quantized_subgroup_columns
                                                         : tuning->cores_subgroup_columns};
    int64_t *counts = tiles->subgroups;
    for (int side = A; side <= B; side++) counts[side] = tdi_max(tiles->sides[side] / block[side], 1);
    while (counts[A] * counts[B] < tuning->cores_subgroups) {
        int side = tiles->sides[A] / counts[A] >= tiles->sides[B] / counts[B] ? A : B;
        if (tiles->sides[side] / counts[side] < SMALLEST_TILE) break;
        counts[side] *= 2;
    }
    while (counts[A] * counts[B] > most) counts[counts[A] > counts[B] ? A : B] /= 2;
}

static tiling choose_tiling(const tdi_setup *setup, int64_t splits, const bool along_depth[2]) {
    const tdi_tuning *tuning = setup->tuning;
    tiling tiles = {
        {tuning->cores_rows, tuning->cores_columns}, tuning->cores_depth, tuning->cores_buffers, {1, 1}};
    int64_t area = tiles.sides[A] * tiles.sides[B];
    for (int side = A; side <= B; side++)
        tiles.sides[side] =
            tdi_min(tiles.sides[side], tdi_max(tdi_power_above(setup->extents[ROW + side]), SMALLEST_TILE));
    while (2 * count_tiles(&tiles, setup->extents) * splits <= tuning->cores_tiles &&
           tdi_max(tiles.sides[A], tiles.sides[B]) > 2 * SMALLEST_TILE)
        tiles.sides[tiles.sides[A] > tiles.sides[B] ? A : B] /= 2;
    // Deep tiles wait at fewer barriers, and take registers that a second workgroup could have had.
    if (has_quantized(setup) || tiles.sides[A] * tiles.sides[B] < area ||
        count_tiles(&tiles, setup->extents) * splits <= tuning->cores_tiles)
        tiles.depth = tuning->cores_greater_depth;
    deal_to_subgroups(setup, &tiles);
    while (tile_bytes(setup, &tiles, along_depth) > setup->device->limits.workgroup_bytes) {
        *(tiles.buffers > 1  ? &tiles.buffers
          : tiles.depth > 32 ? &tiles.depth
                             : &tiles.sides[tiles.sides[A] > tiles.sides[B] ? A : B]) /= 2;
        deal_to_subgroups(setup, &tiles);
    }
    return tiles;
}

static void configure_side(tdi_setup *setup, int side, const tiling *tiles, bool along_depth,
                           int64_t invocations) {
    int coordinate = along_depth == (side == A) ? 2 : 1;
    // A quantized block's scales are decoded once for 32 values, if that leaves work for every invocation.
    int64_t elements = tiles->sides[side] * tiles->depth;
    bool is_wide = tdi_is_quantized(tdi_port_stored_dtype(setup, side)) &&
                   elements >= QUANTIZED_BLOCK * invocations &&
                   tdi_port_is_vector(setup, side, coordinate, QUANTIZED_BLOCK);
    bool is_raw = tdi_port_bits(setup, side, coordinate, ((const tdi_cores *)setup->settings)->component);
    tdi_port_widen(setup, side, coordinate, is_wide ? QUANTIZED_BLOCK : RUN);
    tdi_setup_constant(setup, side == A ? "A_FETCHES" : "B_FETCHES",
                       tdi_ceil_divide(elements / (is_wide ? QUANTIZED_BLOCK : RUN), invocations));
    static const char *const loads[2][2] = {{"left_by_columns", "left_by_rows"},
                                            {"right_by_columns", "right_by_rows"}};
    const char *const meanings[][2] = {
        {"side", side == A ? "a" : "b"},
        {"lines", side == A ? "TILE_ROWS" : "TILE_COLUMNS"},
        {"count", side == A ? "rows" : "columns"},
        {"coordinates", side == A ? "line, k" : "k, line"},
        {"fragment", side == A ? "Left" : "Right"},
        {"load", loads[side][coordinate == 2]},
        {"alongDepth", along_depth ? "1" : "0"},
        {"raw", is_raw ? "1" : "0"},
        {"width", is_wide ? "32" : "8"},
        {"runs", is_wide ? "4" : "1"},
    };
    for (size_t i = 0; i < TDI_COUNT(meanings); i++) tdi_setup_define(setup, meanings[i][0], meanings[i][1]);
    tdi_setup_include(setup, "kernels/cores/matmul_side.wgsl");
}

void tdi_cores_configure_matmul(tdi_setup *setup, int64_t splits, const bool along_depth[2]) {
    const tdi_cores *cores = setup->settings;
    tiling tiles = choose_tiling(setup, splits, along_depth);
    int64_t down = tiles.subgroups[A], across = tiles.subgroups[B];
    int64_t invocations = down * across * cores->subgroup_size;
    tdi_setup_name(setup, "matmul_cores");
    tdi_cores_setup(setup);
    tdi_setup_constant(setup, "TILE_ROWS", tiles.sides[A]);
    tdi_setup_constant(setup, "TILE_COLUMNS", tiles.sides[B]);
    tdi_setup_constant(setup, "TILE_DEPTH", tiles.depth);
    tdi_setup_constant(setup, "BUFFERS", tiles.buffers);
    tdi_setup_constant(setup, "DOWN", down);
    tdi_setup_constant(setup, "ACROSS", across);
    tdi_setup_constant(setup, "INVOCATIONS", invocations);
    tdi_setup_constant(setup, "ROW_FRAGMENTS", tiles.sides[A] / down / cores->rows);
    tdi_setup_constant(setup, "COLUMN_FRAGMENTS", tiles.sides[B] / across / cores->columns);
    tdi_setup_constant(setup, "DEPTH_FRAGMENTS", tiles.depth / cores->depth);
    tdi_setup_constant(setup, "RAGGED_DEPTH", setup->extents[TDI_MATMUL_DEPTH] % tiles.depth != 0);
    tdi_setup_uniform(setup, "row_tiles", tdi_ceil_divide(setup->extents[ROW], tiles.sides[A]));
    tdi_setup_uniform(setup, "column_tiles", tdi_ceil_divide(setup->extents[COLUMN], tiles.sides[B]));
    tdi_setup_workgroups(setup, splits * count_tiles(&tiles, setup->extents));
    tdi_cores_widen_output(setup, PRODUCT, RUN, 2);
    for (int side = A; side <= B; side++) configure_side(setup, side, &tiles, along_depth[side], invocations);
    tdi_setup_include(setup, "kernels/cores/matmul.wgsl");
}
