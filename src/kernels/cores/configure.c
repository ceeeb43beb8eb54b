#include "kernels/cores/cores.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "kernels/matmul/matmul.h"

enum { A, B, PRODUCT };
enum { BATCH = TDI_MATMUL_BATCH, ROW = TDI_MATMUL_ROW, COLUMN = TDI_MATMUL_COLUMN };
enum { RUN = 8, RUN_BYTES = 16, DOWN = 2, SMALLEST_TILE = 32 };

static bool is_usable_side(uint32_t side) { return side == 8 || side == 16; }

bool tdi_cores_find(const td_device_info *device, const tdi_subgroup_matrices *matrices, tdi_cores *cores) {
    const uint32_t needed = TD_FEATURE_SUBGROUP_MATRIX | TD_FEATURE_F16 | TD_FEATURE_SUBGROUPS;
    *cores = (tdi_cores){.subgroup_size = matrices->greatest_subgroup_size};
    if ((device->features & needed) != needed || !cores->subgroup_size || cores->subgroup_size > 64 ||
        device->limits.workgroup_invocations < 256)
        return false;
    for (const tdi_matrix_configuration *c = matrices->configurations;
         c < matrices->configurations + matrices->count; c++)
        if (c->component == TD_F16 && c->result == TD_F32 && is_usable_side(c->rows) &&
            is_usable_side(c->columns) && is_usable_side(c->depth) &&
            c->rows * c->columns * c->depth > cores->rows * cores->columns * cores->depth)
            *cores = (tdi_cores){c->rows, c->columns, c->depth, cores->subgroup_size};
    return cores->rows > 0;
}

void tdi_cores_setup(tdi_setup *setup) {
    const tdi_cores *cores = setup->settings;
    tdi_setup_subgroups(setup);
    // Offsets follow from subgroup_id, which the compiler cannot tell is the same within a subgroup.
    tdi_setup_directives(setup, "enable f16;\nenable chromium_experimental_subgroup_matrix;\n"
                                "diagnostic(off, chromium.subgroup_matrix_uniformity);\n");
    tdi_setup_constant(setup, "FRAGMENT_ROWS", cores->rows);
    tdi_setup_constant(setup, "FRAGMENT_COLUMNS", cores->columns);
    tdi_setup_constant(setup, "FRAGMENT_DEPTH", cores->depth);
    tdi_setup_include(setup, "kernels/cores/common.wgsl");
}

typedef struct {
    int64_t sides[2], depth, buffers;
} tiling;

static int64_t count_tiles(const tiling *tiles, const int64_t *extents) {
    return extents[BATCH] * tdi_ceil_divide(extents[ROW], tiles->sides[A]) *
           tdi_ceil_divide(extents[COLUMN], tiles->sides[B]);
}

static int64_t tile_bytes(const tiling *tiles, const bool along_depth[2]) {
    int64_t runs = 0;
    for (int side = A; side <= B; side++)
        runs += along_depth[side] ? tiles->sides[side] * (tiles->depth / RUN + 1)
                                  : tiles->depth * (tiles->sides[side] / RUN + 1);
    return tiles->buffers * runs * RUN_BYTES;
}

static bool has_quantized(const tdi_setup *setup) {
    return tdi_is_quantized(tdi_port_stored_dtype(setup, A)) ||
           tdi_is_quantized(tdi_port_stored_dtype(setup, B));
}

static tiling choose_tiling(const tdi_setup *setup, int64_t parts, const bool along_depth[2]) {
    const tdi_tuning *tuning = setup->tuning;
    const tdi_cores *cores = setup->settings;
    tiling tiles = {{tuning->cores_rows, tuning->cores_columns},
                    has_quantized(setup) ? tuning->cores_quantized_depth : tuning->cores_depth,
                    tuning->cores_buffers};
    for (int side = A; side <= B; side++)
        tiles.sides[side] =
            tdi_min(tiles.sides[side], tdi_max(tdi_power_above(setup->extents[ROW + side]), SMALLEST_TILE));
    while (count_tiles(&tiles, setup->extents) * parts < tuning->cores_tiles &&
           tdi_max(tiles.sides[A], tiles.sides[B]) > 64)
        tiles.sides[tiles.sides[A] > tiles.sides[B] ? A : B] /= 2;
    int64_t room = setup->device->limits.workgroup_bytes;
    while (DOWN * cores->rows * (tiles.sides[B] / 4 + 1) * RUN_BYTES > room) tiles.sides[B] /= 2;
    while (tile_bytes(&tiles, along_depth) > room)
        *(tiles.buffers > 1  ? &tiles.buffers
          : tiles.depth > 32 ? &tiles.depth
                             : &tiles.sides[tiles.sides[A] > tiles.sides[B] ? A : B]) /= 2;
    return tiles;
}

static void configure_side(tdi_setup *setup, int side, const tiling *tiles, bool along_depth,
                           int64_t invocations) {
    int coordinate = along_depth == (side == A) ? 2 : 1;
    // A quantized block's scales are decoded once for 32 values, if that leaves work for every invocation.
    int64_t elements = tiles->sides[side] * tiles->depth;
    bool is_wide = tdi_is_quantized(tdi_port_stored_dtype(setup, side)) && elements >= 32 * invocations &&
                   tdi_port_is_vector(setup, side, coordinate, 32);
    bool is_raw = tdi_port_f16_bits(setup, side, coordinate);
    tdi_port_widen(setup, side, coordinate, is_wide ? 32 : RUN);
    tdi_setup_constant(setup, side == A ? "A_FETCHES" : "B_FETCHES",
                       tdi_ceil_divide(elements / (is_wide ? 32 : RUN), invocations));
    const char *const meanings[][2] = {
        {"side", side == A ? "a" : "b"},
        {"lines", side == A ? "TILE_ROWS" : "TILE_COLUMNS"},
        {"count", side == A ? "rows" : "columns"},
        {"coordinates", side == A ? "line, k" : "k, line"},
        {"fragment", side == A ? "Left" : "Right"},
        {"order", coordinate == 2 ? "row_major" : "col_major"},
        {"alongDepth", along_depth ? "1" : "0"},
        {"raw", is_raw ? "1" : "0"},
        {"width", is_wide ? "32" : "8"},
        {"runs", is_wide ? "4" : "1"},
    };
    for (size_t i = 0; i < TDI_COUNT(meanings); i++) tdi_setup_define(setup, meanings[i][0], meanings[i][1]);
    tdi_setup_include(setup, "kernels/cores/matmul_side.wgsl");
}

void tdi_cores_configure_matmul(tdi_setup *setup, int64_t parts, const bool along_depth[2]) {
    const tdi_cores *cores = setup->settings;
    tiling tiles = choose_tiling(setup, parts, along_depth);
    int64_t own_columns = has_quantized(setup) ? setup->tuning->cores_quantized_subgroup_columns
                                               : setup->tuning->cores_subgroup_columns;
    int64_t across = tdi_min(tdi_max(tiles.sides[B] / own_columns, 2),
                             setup->device->limits.workgroup_invocations / DOWN / cores->subgroup_size);
    across = tdi_power_below(across);
    int64_t invocations = DOWN * across * cores->subgroup_size;
    tdi_setup_name(setup, "matmul_cores");
    tdi_cores_setup(setup);
    tdi_setup_constant(setup, "TILE_ROWS", tiles.sides[A]);
    tdi_setup_constant(setup, "TILE_COLUMNS", tiles.sides[B]);
    tdi_setup_constant(setup, "TILE_DEPTH", tiles.depth);
    tdi_setup_constant(setup, "BUFFERS", tiles.buffers);
    tdi_setup_constant(setup, "DOWN", DOWN);
    tdi_setup_constant(setup, "ACROSS", across);
    tdi_setup_constant(setup, "INVOCATIONS", invocations);
    tdi_setup_constant(setup, "ROW_FRAGMENTS", tiles.sides[A] / DOWN / cores->rows);
    tdi_setup_constant(setup, "COLUMN_FRAGMENTS", tiles.sides[B] / across / cores->columns);
    tdi_setup_constant(setup, "DEPTH_FRAGMENTS", tiles.depth / cores->depth);
    tdi_setup_uniform(setup, "row_tiles", tdi_ceil_divide(setup->extents[ROW], tiles.sides[A]));
    tdi_setup_uniform(setup, "column_tiles", tdi_ceil_divide(setup->extents[COLUMN], tiles.sides[B]));
    tdi_setup_workgroups(setup, parts * count_tiles(&tiles, setup->extents));
    tdi_port_widen(setup, PRODUCT, parts > 1 ? 3 : 2, 4);
    for (int side = A; side <= B; side++) configure_side(setup, side, &tiles, along_depth[side], invocations);
    tdi_setup_include(setup, "kernels/cores/matmul.wgsl");
}
