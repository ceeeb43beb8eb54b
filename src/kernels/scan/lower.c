// Running totals in three steps: the total of each tile, the scan of those, and each tile's own scan.
#include <stdio.h>
#include <string.h>

#include "cpu/cpu.h"
#include "kernels/kernels.h"
#include "ops/scan.h"

enum { OUTER, POSITION, INNER, TILE };
enum { VALUES, KEYS, CARRIES, RESULT };
enum { COALESCED_SEQUENCES = 32 };

typedef struct {
    int32_t op, keyed, totals, invocations;
    int32_t lanes, items; ///< A tile has their product of elements.
} scan_settings;

static int64_t tile_length(const scan_settings *settings) {
    return (int64_t)settings->lanes * settings->items;
}

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const scan_settings *settings = setup->settings;
    int64_t sequences = setup->extents[OUTER] * setup->extents[INNER];
    int64_t tiles = tdi_ceil_divide(setup->extents[POSITION], tile_length(settings));
    char name[32];
    tdi_port_widen(setup, VALUES, 1, settings->items);
    snprintf(name, sizeof name, "load%d_values", settings->items);
    tdi_setup_define(setup, "load", name);
    if (!settings->totals) tdi_port_widen(setup, RESULT, 1, settings->items);
    snprintf(name, sizeof name, "store%d_result", settings->items);
    tdi_setup_define(setup, "store", name);
    tdi_setup_define(setup, "op", tdi_ops[settings->op].name);
    tdi_setup_dtype(setup, "T", tdi_port_dtype(setup, VALUES));
    tdi_setup_constant(setup, "INVOCATIONS", settings->invocations);
    tdi_setup_constant(setup, "ITEMS", settings->items);
    tdi_setup_constant(setup, "LATER_ITEMS", settings->items - 1);
    tdi_setup_constant(setup, "ALONG", setup->extents[INNER] == 1);
    tdi_setup_constant(setup, "KEYED", settings->keyed);
    tdi_setup_constant(setup, "TOTALS", settings->totals);
    tdi_setup_uniform(setup, "length", setup->extents[POSITION]);
    tdi_setup_uniform(setup, "inners", setup->extents[INNER]);
    tdi_setup_uniform(setup, "sequences", sequences);
    tdi_setup_uniform(setup, "lane_bits", __builtin_ctz((unsigned)settings->lanes));
    tdi_setup_uniform(setup, "tiles", tiles);
    tdi_setup_workgroups(setup, tiles * tdi_ceil_divide(sequences, settings->invocations / settings->lanes));
    tdi_setup_include(setup, "kernels/scan/scan.wgsl");
    return TD_OK;
}

// One tile on the host. Element 0 is the carry, if there is one.
typedef struct {
    tdi_op op;
    td_dtype dtype;
    char *values, *combined;
    int32_t *keys;
} host_tile;

static void scan_host_tile(const host_tile *tile, int64_t count) {
    size_t size = tdi_dtypes[tile->dtype].size;
    for (int64_t distance = 1; distance < count; distance *= 2) {
        char *later = tile->values + (size_t)distance * size;
        tdi_cpu_apply(tile->op, tile->dtype, tile->combined, tile->values, later, count - distance);
        if (!tile->keys) memcpy(later, tile->combined, (size_t)(count - distance) * size);
        for (size_t i = 0; tile->keys && i < (size_t)(count - distance); i++) {
            if (tile->keys[i] == tile->keys[i + (size_t)distance])
                memcpy(later + i * size, tile->combined + i * size, size);
        }
    }
}

static td_status run(tdi_cpu_call *call, td_error *error) {
    const scan_settings *settings = call->kernel->settings;
    const int64_t *extents = call->kernel->extents;
    int64_t length = tile_length(settings), room = length + 1 + TDI_CPU_LANES;
    host_tile tile = {.op = (tdi_op)settings->op, .dtype = tdi_cpu_port_dtype(call, VALUES)};
    tile.values = tdi_cpu_buffer(call->arena, tile.dtype, room);
    tile.combined = tdi_cpu_buffer(call->arena, tile.dtype, room);
    if (settings->keyed) tile.keys = tdi_cpu_buffer(call->arena, TD_I32, room);
    if (call->arena->failed) return tdi_fail_memory(error, "scan");

    int64_t size = tdi_dtypes[tile.dtype].size;
    for (int64_t sequence = 0; sequence < extents[OUTER] * extents[INNER]; sequence++) {
        for (int64_t start = 0; start < extents[POSITION]; start += length) {
            int64_t count = tdi_min(length, extents[POSITION] - start),
                    carried = !settings->totals && start > 0;
            int64_t at[] = {sequence / extents[INNER], start, sequence % extents[INNER]};
            int64_t tile_at[] = {at[0], start / length - carried, at[2]}, key_at = start - carried;
            if (carried) tdi_cpu_load(call, CARRIES, tile_at, 1, 1, tile.values);
            if (tile.keys) tdi_cpu_load(call, KEYS, &key_at, 0, carried + count, tile.keys);
            tdi_cpu_load(call, VALUES, at, 1, count, tile.values + carried * size);
            scan_host_tile(&tile, carried + count);
            if (settings->totals)
                tdi_cpu_store(call, RESULT, tile_at, 1, 1, tile.values + (count - 1) * size);
            else
                tdi_cpu_store(call, RESULT, at, 1, count, tile.values + carried * size);
        }
    }
    return TD_OK;
}

static const tdi_template scan_template = {
    .name = "scan",
    .port_names = (const char *const[]){"values", "keys", "carries", "result"},
    .separable = 1 << OUTER | 1 << INNER,
    .configure = configure,
    .run = run,
};

// Constants stand in for the ports that the kernel will not load.
static td_tensor *launch(const scan_settings *settings, td_tensor *x, int axis, td_tensor *keys,
                         td_tensor *carries) {
    TDI_ACCEPT("scan", x);
    td_context *context = x->context;
    tdi_port sequence = {
        3, {OUTER, POSITION, INNER}, {(uint8_t)axis, 1, (uint8_t)(td_rank(x) - 1 - axis)}, false, 0};
    tdi_port tiled = sequence;
    tiled.groups[1] = TILE;
    td_dims tiles = td_shape(x);
    tiles.values[axis] = tdi_max(1, td_dim(x, axis) / tile_length(settings));
    tdi_input inputs[] = {
        {x, sequence},
        {keys ? keys : td_zeros(context, TD_I32, TD_DIMS(td_dim(x, axis))), {1, {POSITION}, {1}, false, 8}},
        {carries ? carries : td_zeros(context, td_dtype_of(x), tiles), tiled},
    };
    tdi_output output = {td_dtype_of(x), settings->totals ? tiles : td_shape(x),
                         settings->totals ? tiled : sequence};
    tdi_template_call call = {&scan_template, inputs,           &output, TDI_COUNT(inputs), 1,
                              settings,       sizeof *settings, 0};
    return tdi_apply(context, &call, NULL);
}

static td_tensor *slice_keys(td_tensor *keys, int64_t start, int64_t stop, int64_t step) {
    return keys ? td_slice(keys, 0, start, stop, step) : NULL;
}

static td_tensor *scan(tdi_op op, td_tensor *x, int axis, td_tensor *keys);

// For an axis that reaches over more segments than a kernel can bind.
static td_tensor *scan_halves(tdi_op op, td_tensor *x, int axis, td_tensor *keys) {
    int64_t half = td_dim(x, axis) / 2;
    td_tensor *later_keys = slice_keys(keys, half, TD_OPEN, 1);
    td_tensor *first = scan(op, td_slice(x, axis, 0, half, 1), axis, slice_keys(keys, 0, half, 1));
    td_tensor *alone = scan(op, td_slice(x, axis, half, TD_OPEN, 1), axis, later_keys);
    td_tensor *second =
        tdi_elementwise(op, td_dtype_of(x), TDI_TENSORS(td_slice(first, axis, -1, TD_OPEN, 1), alone));
    if (keys) {
        td_tensor *joined = td_equal(later_keys, td_select(keys, 0, half - 1));
        second = td_where(tdi_with_unit_axes(joined, 0, td_rank(x) - 1 - axis), second, alone);
    }
    return td_concat(TDI_TENSORS(first, second), axis);
}

static td_tensor *scan(tdi_op op, td_tensor *x, int axis, td_tensor *keys) {
    TDI_ACCEPT("scan", x, keys ? keys : x);
    int64_t length = td_dim(x, axis), inners = 1;
    if (length == 1) return td_copy(x);
    for (int i = axis + 1; i < td_rank(x); i++) inners *= td_dim(x, i);
    if ((length - 1) * inners > tdi_span_limit(x->context, td_dtype_of(x)))
        return scan_halves(op, x, axis, keys);
    x = tdi_with_near_lines(x, axis);

    TDI_ACCEPT("scan", x);
    tdi_tuning tuning = tdi_target_of(x)->tuning;
    // Wide dtypes may be emulated, and each item is another copy of that code.
    int32_t items = td_dtype_size(td_dtype_of(x)) > 4 ? 4 : tuning.scan_items;
    // A lone sequence that nearly fits one tile is worth a longer one, which saves two dispatches.
    bool stretches = td_size(x) == length && items > 4 &&
                     length <= (int64_t)tuning.scan_invocations * tuning.scan_most_items;
    while (stretches && (int64_t)tuning.scan_invocations * items < length) items *= 2;
    scan_settings settings = {
        .op = op, .keyed = keys != NULL, .invocations = tuning.scan_invocations, .items = items};
    int64_t most_lanes = settings.invocations / tdi_min(COALESCED_SEQUENCES, tdi_power_above(inners));
    settings.lanes = (int32_t)tdi_min(most_lanes, tdi_power_above(tdi_ceil_divide(length, settings.items)));

    int64_t tile = tile_length(&settings), carried = (length - 1) / tile * tile;
    td_tensor *carries = NULL;
    if (carried > 0) {
        scan_settings first = settings;
        first.totals = true;
        td_tensor *totals =
            launch(&first, td_slice(x, axis, 0, carried, 1), axis, slice_keys(keys, 0, carried, 1), NULL);
        carries = scan(op, totals, axis, slice_keys(keys, tile - 1, carried, tile));
    }
    return launch(&settings, x, axis, keys, carries);
}

td_tensor *tdi_lower_scan(const tdi_call *call) {
    const tdi_scan_settings *settings = call->settings;
    return scan((tdi_op)settings->op, call->inputs[0], settings->axis,
                call->input_count > 1 ? call->inputs[1] : NULL);
}
