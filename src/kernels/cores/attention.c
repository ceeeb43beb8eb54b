// The tiling of kernels/cores/attention.wgsl.
#include "kernels/attention/attention.h"

#include <math.h>

#include "kernels/cores/cores.h"

enum { ROW = TDI_ATTENTION_ROW, FEATURE = TDI_ATTENTION_FEATURE, COLUMN = TDI_ATTENTION_COLUMN };
enum { RUN = TDI_CORES_RUN, LARGEST_FRAGMENT = 16, MOST_SHARERS = 2, LEAST_ROWS = 32 };

// A subgroup's registers hold this many features of each query, and this many columns of its sums.
enum { MOST_FEATURES = 256, MOST_COLUMNS = 128, NARROW_HEAD = 64 };

typedef struct {
    int64_t rows, keys, columns, invocations;
} tiling;

static int64_t feature_runs(const int64_t *extents) {
    return tdi_round_up(extents[FEATURE], LARGEST_FRAGMENT) / RUN;
}

static int64_t tile_bytes(const tdi_target *target, const tiling *tile, const int64_t *extents) {
    int64_t key_pitch = feature_runs(extents) + 1;
    int64_t runs = tile->keys * (key_pitch + tile->columns / RUN + 1) + tile->rows * (tile->keys / RUN + 1);
    int64_t quads = tile->rows * (tile->keys / TDI_CORES_QUAD + 1);
    int64_t exchange = tile->invocations * 4, flags = 2 * TDI_CORES_VECTOR_BYTES;
    return tdi_cores_bytes(target, tdi_max(runs, tile->rows * key_pitch), quads, runs) + exchange + flags;
}

// It has no rows if none fits the device.
static tiling tiling_for(const tdi_target *target, const tdi_cores *cores, const int64_t *extents) {
    const tdi_tuning *tuning = &target->tuning;
    int64_t columns = tdi_ceil_divide(extents[COLUMN], tdi_ceil_divide(extents[COLUMN], MOST_COLUMNS));
    bool is_narrow = tdi_max(extents[FEATURE], columns) <= NARROW_HEAD;
    int64_t sharers = is_narrow ? tuning->cores_attention_sharers : MOST_SHARERS;
    int64_t rows = is_narrow ? tuning->cores_attention_rows : tuning->cores_wide_attention_rows;
    rows = tdi_min(rows, tdi_max(tdi_power_above(extents[ROW]), LEAST_ROWS));
    for (; rows * sharers >= cores->subgroup_size && rows >= LEAST_ROWS && extents[FEATURE] <= MOST_FEATURES;
         rows /= 2)
        for (int64_t keys = tuning->cores_attention_keys; keys >= LARGEST_FRAGMENT; keys /= 2) {
            tiling tile = {rows, keys, tdi_round_up(columns, LARGEST_FRAGMENT), rows * sharers};
            if (tile_bytes(target, &tile, extents) <= target->device->limits.workgroup_bytes) return tile;
        }
    return (tiling){0};
}

bool tdi_cores_fit_attention(const tdi_target *target, const tdi_cores *cores, const int64_t *extents) {
    return tiling_for(target, cores, extents).rows > 0;
}

static void configure_side(tdi_setup *setup, int port) {
    const tdi_cores *cores = setup->settings;
    bool is_keys = port == TDI_ATTENTION_KEYS;
    tdi_setup_define(setup, "side", is_keys ? "keys" : "values");
    tdi_setup_define(setup, "sideRuns", is_keys ? "FEATURE_RUNS" : "COLUMN_RUNS");
    tdi_setup_define(setup, "elements", is_keys ? "FEATURES" : "COLUMNS");
    tdi_setup_define(setup, "raw", tdi_port_bits(setup, port, 2, cores->component) ? "1" : "0");
    tdi_setup_include(setup, "kernels/cores/attention_side.wgsl");
}

// The queries come scaled, usually by 1 / sqrt(features). With that factor's mantissa taken out of them, and
// put back into the scores, 16-bit queries are not rounded a second time.
static tdi_scalar query_factor(int64_t features) {
    enum { MANTISSA = 0x007fffff, ONE = 0x3f800000 };
    union {
        float value;
        uint32_t bits;
    } scale = {(float)(1 / sqrt((double)features))};
    return (tdi_scalar){.words = {(scale.bits & MANTISSA) | ONE}};
}

int64_t tdi_cores_configure_attention(tdi_setup *setup, int64_t *rows) {
    const tdi_cores *cores = setup->settings;
    const int64_t *extents = setup->extents;
    tiling tile = tiling_for(setup->target, cores, extents);
    int64_t sharers = tile.invocations / tile.rows, subgroups = tile.invocations / cores->subgroup_size;
    const struct {
        const char *name;
        int64_t value;
    } constants[] = {
        {"INVOCATIONS", tile.invocations},
        {"ROWS", tile.rows},
        {"KEYS", tile.keys},
        {"FEATURES", extents[FEATURE]},
        {"COLUMNS", extents[COLUMN]},
        {"FEATURE_RUNS", feature_runs(extents)},
        {"COLUMN_RUNS", tile.columns / RUN},
        {"OWN_RUNS", tile.keys / sharers / RUN},
        {"OWN_QUADS", tile.keys / sharers / TDI_CORES_QUAD},
        {"QUERY_FETCHES", feature_runs(extents) / sharers},
        {"KEY_FETCHES", tdi_ceil_divide(tile.keys * feature_runs(extents), tile.invocations)},
        {"VALUE_FETCHES", tdi_ceil_divide(tile.keys * tile.columns / RUN, tile.invocations)},
        {"ROW_FRAGMENTS", tdi_ceil_divide(tile.rows / cores->rows, subgroups)},
        {"FEATURE_FRAGMENTS", feature_runs(extents) * RUN / cores->depth},
        {"KEY_FRAGMENTS", tile.keys / cores->columns},
        {"WEIGHT_FRAGMENTS", tile.keys / cores->depth},
        {"COLUMN_FRAGMENTS", tile.columns / cores->columns},
    };
    tdi_setup_name(setup, "attention_cores");
    tdi_cores_setup(setup);
    for (size_t i = 0; i < TDI_COUNT(constants); i++)
        tdi_setup_constant(setup, constants[i].name, constants[i].value);
    tdi_setup_uniform(setup, "rows", extents[ROW]);
    tdi_setup_scalar(setup, "unseen", TD_F32, (tdi_scalar){.words = {0xff800000}});
    tdi_setup_scalar(setup, "query_factor", TD_F32, query_factor(extents[FEATURE]));
    tdi_setup_define(setup, "job", extents[TDI_ATTENTION_SPLIT] > 1 ? "job.split, job.batch" : "job.batch");
    for (int port = TDI_ATTENTION_QUERIES; port <= TDI_ATTENTION_MASK; port++)
        tdi_port_widen(setup, port, 2, RUN);
    tdi_cores_widen_output(setup, TDI_ATTENTION_RESULT, (int)tdi_min(RUN, cores->columns / sharers),
                           TDI_CORES_QUAD);
    configure_side(setup, TDI_ATTENTION_KEYS);
    configure_side(setup, TDI_ATTENTION_VALUES);
    tdi_setup_include(setup, "kernels/cores/attention.wgsl");
    *rows = tile.rows;
    return tile.columns;
}
