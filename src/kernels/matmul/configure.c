#include "base/arith.h"
#include "kernels/cores/cores.h"
#include "kernels/matmul/tiles.h"

#define A TDI_SIDE_A
#define B TDI_SIDE_B
enum { SQUARES = 2 };
enum { BATCH = TDI_MATMUL_BATCH, ROW = TDI_MATMUL_ROW, COLUMN = TDI_MATMUL_COLUMN, DEPTH = TDI_MATMUL_DEPTH };

enum {
    // Keeps rounding errors small, and a loop well within the 65,535 iterations that Mesa 22 allows.
    LONGEST_SPLIT = 8192,
    // A split starts at a multiple of every load's width and every tile's depth.
    SPLIT_UNIT = 128,
    TINY_SIDE = 8,
    TINY_DEPTH = 32,
};

typedef enum { PLAIN, GEMV, TILED } family;

static int product_port(const tdi_setup *setup) { return (int)setup->kernel->signature->input_count; }
static bool normalises(const tdi_setup *setup) { return product_port(setup) > SQUARES; }

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return tdi_max(least, tdi_min(value, most));
}

static family choose_family(const tdi_tuning *tuning, const tdi_target *target, const int64_t *extents,
                            td_dtype dtype) {
    int64_t rows = extents[ROW], columns = extents[COLUMN];
    double products = (double)extents[BATCH] * (double)rows * (double)columns * (double)extents[DEPTH];
    if (products <= tuning->plain_products || tdi_dtype_cost(target, dtype) >= TDI_EMULATED_COST)
        return PLAIN;
    if (tdi_min(rows, columns) <= TINY_SIDE && extents[DEPTH] <= TINY_DEPTH) return PLAIN;
    return tdi_min(rows, columns) <= tuning->gemv_vectors ? GEMV : TILED;
}

static int64_t depth_of_split(int64_t depth, int64_t splits) {
    return tdi_round_up(tdi_ceil_divide(depth, splits), SPLIT_UNIT);
}

// `lanes` invocations split each sum among themselves already.
static int64_t count_splits(const tdi_tuning *tuning, const int64_t *extents, int64_t enough, int64_t lanes) {
    enum { MOST_COUNTED_LANES = 16 };
    int64_t depth = extents[DEPTH], results = extents[BATCH] * extents[ROW] * extents[COLUMN];
    int64_t splits = depth > 2 * LONGEST_SPLIT ? tdi_ceil_divide(depth, LONGEST_SPLIT) : 1;
    if (depth >= tuning->split_from * (lanes > 1 ? MOST_COUNTED_LANES : 1))
        splits = tdi_max(splits, tdi_min(enough / lanes / results,
                                         depth / tuning->split_depth / tdi_min(lanes, MOST_COUNTED_LANES)));
    return tdi_ceil_divide(depth, depth_of_split(depth, splits));
}

int64_t tdi_tile_splits(const tdi_target *target, const int64_t *extents) {
    const tdi_tuning *tuning = &target->tuning;
    int64_t splits = tdi_splits_for_one_wave(tuning, extents);
    if (splits) return tdi_ceil_divide(extents[DEPTH], depth_of_split(extents[DEPTH], splits));
    // Once there is a second dispatch, twice the sums cost little more, and earn a larger tiling.
    bool is_few = extents[BATCH] * extents[ROW] * extents[COLUMN] <= tuning->split_results / 2;
    return count_splits(tuning, extents, is_few ? 2 * (int64_t)tuning->split_results : 0, 1);
}

int64_t tdi_matmul_splits(const tdi_target *target, const int64_t *extents, td_dtype dtype, bool on_cores) {
    const tdi_tuning *tuning = &target->tuning;
    family kind = choose_family(tuning, target, extents, dtype);
    if (kind == TILED && !on_cores) return tdi_tile_splits(target, extents);
    return count_splits(tuning, extents, on_cores ? tuning->cores_split_results : tuning->split_results,
                        kind == GEMV ? tuning->gemv_lanes : 1);
}

bool tdi_matmul_can_normalise(const tdi_target *target, const int64_t *extents, td_dtype dtype,
                              td_dtype matrix) {
    if (dtype != TD_F32 || extents[BATCH] != 1 || extents[ROW] != 1) return false;
    tdi_tuning tuning = target->tuning;
    int64_t most =
        tdi_is_quantized(matrix) ? tuning.normalised_quantized_products : tuning.normalised_products;
    return extents[COLUMN] * extents[DEPTH] <= most && choose_family(&tuning, target, extents, dtype) == GEMV;
}

static void configure_plain(tdi_setup *setup, int64_t splits) {
    int64_t invocations = tdi_workgroup_size(setup, setup->tuning->map_invocations);
    int64_t results = splits * setup->extents[BATCH] * setup->extents[ROW] * setup->extents[COLUMN];
    tdi_setup_constant(setup, "INVOCATIONS", invocations);
    tdi_setup_uniform(setup, "results", results);
    tdi_setup_workgroups(setup, tdi_ceil_divide(results, invocations));
    tdi_setup_include(setup, "kernels/matmul/plain.wgsl");
}

// A whole vector of the matrix, or one element: widths between would give a growing size more kernels.
static int run_width(const tdi_setup *setup, tdi_side matrix, bool along_depth) {
    td_dtype stored = tdi_port_stored_dtype(setup, matrix);
    int width = tdi_is_quantized(stored) ? (along_depth ? setup->tuning->quantized_width : 4)
                                         : (int)tdi_min(8, 16 / tdi_dtypes[stored].size);
    int coordinate = along_depth ? tdi_depth_coordinate(matrix) : tdi_outer_coordinate(matrix);
    bool divides = !along_depth || setup->extents[DEPTH] % width == 0;
    return divides && tdi_port_is_vector(setup, matrix, coordinate, width) ? width : 1;
}

static void configure_gemv(tdi_setup *setup, int64_t splits) {
    const tdi_tuning *tuning = setup->tuning;
    const int64_t *extents = setup->extents;
    tdi_side matrix = extents[ROW] > extents[COLUMN] ? A : B, vector = matrix == A ? B : A;
    int64_t output_count = tdi_max(extents[ROW], extents[COLUMN]),
            vector_count = tdi_min(extents[ROW], extents[COLUMN]);
    int64_t vectors = tdi_power_above(vector_count), all_outputs = splits * extents[BATCH] * output_count;
    bool along_depth = tdi_lies_along_depth(setup, matrix);
    int width = run_width(setup, matrix, along_depth), run = along_depth ? width : 1;
    int64_t runs = tdi_power_above(tdi_ceil_divide(tdi_ceil_divide(extents[DEPTH], splits), run));

    // Few outputs get more lanes each; many share each load of the vector.
    bool is_many = all_outputs >= tuning->gemv_many_outputs;
    int64_t shared = width >= 16 || vectors > 1 ? tuning->gemv_quantized_outputs
                     : is_many                  ? tuning->gemv_outputs
                                                : 1;
    int64_t outputs = along_depth ? tdi_min(shared, tdi_max(1, 16 / vectors)) : width;
    int64_t invocations =
        tdi_workgroup_size(setup, along_depth ? tuning->gemv_invocations : tuning->across_invocations);
    int64_t size = tdi_max(4, tdi_dtypes[tdi_port_dtype(setup, product_port(setup))].size);
    while (2 * invocations * (outputs * vectors + normalises(setup)) * size >
           setup->device->limits.workgroup_bytes)
        invocations /= 2;
    int64_t lanes = !along_depth ? invocations / tuning->across_teams
                    : is_many    ? tuning->gemv_lanes
                                 : tuning->gemv_few_lanes;
    lanes = clamp(tdi_min(lanes, runs), 1, invocations);
    int64_t steps =
        clamp(runs / lanes, 1, tuning->gemv_elements / ((along_depth ? outputs : 1) * width * vectors));
    int64_t groups = tdi_ceil_divide(output_count, invocations / lanes * outputs);

    tdi_port_widen(setup, matrix, along_depth ? tdi_depth_coordinate(matrix) : tdi_outer_coordinate(matrix),
                   width);
    tdi_port_widen(setup, vector, tdi_depth_coordinate(vector), run);
    if (normalises(setup)) tdi_port_widen(setup, SQUARES, tdi_depth_coordinate(A), run);
    tdi_setup_constant(setup, "NORMALISES", normalises(setup));
    tdi_setup_constant(setup, "MATRIX_IS_A", matrix == A);
    tdi_setup_constant(setup, "ALONG_DEPTH", along_depth);
    tdi_setup_constant(setup, "INVOCATIONS", invocations);
    tdi_setup_constant(setup, "LANES", lanes);
    int64_t adjacent = !along_depth ? invocations : width >= 16 ? tuning->quantized_teams : 1;
    tdi_setup_constant(setup, "ADJACENT_TEAMS", tdi_min(adjacent, invocations / lanes));
    tdi_setup_constant(setup, "LANE_RUN", tdi_min(lanes, tuning->lane_run));
    tdi_setup_constant(setup, "OUTPUTS", outputs);
    tdi_setup_constant(setup, "VECTORS", vectors);
    tdi_setup_constant(setup, "WIDTH", width);
    tdi_setup_constant(setup, "RUN", run);
    tdi_setup_constant(setup, "STEPS", tdi_min(steps, tuning->gemv_steps));
    tdi_setup_uniform(setup, "outputs", output_count);
    tdi_setup_uniform(setup, "vectors", vector_count);
    tdi_setup_uniform(setup, "output_groups", groups);
    tdi_setup_workgroups(setup, splits * extents[BATCH] * groups);
    tdi_setup_include(setup, "kernels/matmul/gemv.wgsl");
}

static void configure_tiled(tdi_setup *setup, td_dtype dtype, int64_t splits) {
    tdi_port_widen(setup, product_port(setup), splits > 1 ? 3 : 2, 4);
    tdi_setup_tiles(setup, setup->extents, dtype, splits);
    tdi_setup_side(setup, TDI_SIDE_A, NULL);
    tdi_setup_side(setup, TDI_SIDE_B, NULL);
    tdi_setup_include(setup, "kernels/matmul/put.wgsl");
}

void tdi_setup_product(tdi_setup *setup, const int64_t *extents, td_dtype dtype, int64_t splits) {
    tdi_setup_dtype(setup, "T", dtype);
    tdi_setup_define(setup, "slice", splits > 1 ? "slice.split, slice.batch" : "slice.batch");
    tdi_setup_constant(setup, "SPLIT", splits > 1);
    tdi_setup_uniform(setup, "batches", extents[BATCH]);
    tdi_setup_uniform(setup, "rows", extents[ROW]);
    tdi_setup_uniform(setup, "columns", extents[COLUMN]);
    tdi_setup_uniform(setup, "depth", extents[DEPTH]);
    tdi_setup_uniform(setup, "depth_of_split", depth_of_split(extents[DEPTH], splits));
    tdi_setup_include(setup, "kernels/matmul/common.wgsl");
}

td_status tdi_matmul_configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const int64_t *extents = setup->extents;
    bool is_split = setup->kernel->signature->ports[product_port(setup)].coordinate_count == 4;
    int64_t splits = is_split ? extents[TDI_MATMUL_SPLIT] : 1;
    td_dtype dtype = tdi_port_dtype(setup, product_port(setup));
    tdi_setup_product(setup, extents, dtype, splits);
    if (setup->kernel->settings_size) {
        tdi_cores_configure_matmul(setup, splits,
                                   (bool[]){tdi_lies_along_depth(setup, A), tdi_lies_along_depth(setup, B)});
        return TD_OK;
    }
    switch (normalises(setup) ? GEMV : choose_family(setup->tuning, setup->target, extents, dtype)) {
    case PLAIN: configure_plain(setup, splits); break;
    case GEMV: configure_gemv(setup, splits); break;
    case TILED: configure_tiled(setup, dtype, splits); break;
    }
    return TD_OK;
}
