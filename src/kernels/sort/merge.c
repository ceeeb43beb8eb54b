// A stable merge sort: tiles first, then a pass for each doubling of the sorted runs, or for few tiles one
// pass.
#include <stdio.h>

#include "kernels/sort/order.h"

enum { ROW, POSITION, TILE };

// The workgroup memory that every device has.
enum { MOST_TILE_BYTES = 16384 };

// The searches wait on memory, so small workgroups spread them over the device.
enum { SPLIT_INVOCATIONS = 32 };

// The tiles that an invocation searches side by side.
enum { RANK_SEARCHES = 8 };

typedef struct {
    int32_t descending, signed_zeros, merge, store_keys, positions;
    int32_t invocations, items;
    int32_t run; ///< The length of the runs that a merge takes, or that the first pass makes.
} sort_settings;

static int64_t tile_length(const sort_settings *settings) {
    return (int64_t)settings->invocations * settings->items;
}

// Returns the tiles of a row.
static int64_t configure_shared(tdi_setup *setup) {
    const sort_settings *settings = setup->settings;
    int64_t tiles = tdi_ceil_divide(setup->extents[POSITION], tile_length(settings));
    tdi_setup_order(setup, settings->descending, settings->signed_zeros);

    tdi_setup_constant(setup, "TILE", tile_length(settings));
    tdi_setup_uniform(setup, "rows", setup->extents[ROW]);
    tdi_setup_uniform(setup, "length", setup->extents[POSITION]);
    tdi_setup_uniform(setup, "tiles", tiles);
    tdi_setup_uniform(setup, "run", settings->run);
    return tiles;
}

static td_status configure_split(tdi_setup *setup, td_error *error) {
    (void)error;
    tdi_setup_constant(setup, "INVOCATIONS", SPLIT_INVOCATIONS);
    tdi_setup_workgroups(setup,
                         tdi_ceil_divide(setup->extents[ROW] * configure_shared(setup), SPLIT_INVOCATIONS));
    tdi_setup_include(setup, "kernels/sort/split.wgsl");
    return TD_OK;
}

static td_status configure_pass(tdi_setup *setup, td_error *error) {
    (void)error;
    const sort_settings *settings = setup->settings;
    const tdi_signature *signature = setup->kernel->signature;
    int64_t rows_in_tile = settings->merge ? 1 : tile_length(settings) / settings->run;
    tdi_setup_workgroups(setup, configure_shared(setup) * tdi_ceil_divide(setup->extents[ROW], rows_in_tile));
    if (!settings->merge) tdi_port_widen(setup, 0, 1, settings->items);
    for (uint32_t i = 0; i < signature->output_count; i++)
        tdi_port_widen(setup, (int)(signature->input_count + i), 1, settings->items);
    char text[32];
    snprintf(text, sizeof text, "load%d", settings->items);
    tdi_setup_define(setup, "load", text);
    snprintf(text, sizeof text, "store%d", settings->items);
    tdi_setup_define(setup, "store", text);
    tdi_setup_define(setup, "positions", settings->store_keys ? "second" : "first");
    tdi_setup_constant(setup, "INVOCATIONS", settings->invocations);
    tdi_setup_constant(setup, "ITEMS", settings->items);
    bool unrolled =
        settings->merge && setup->tuning->sort_unrolled && td_dtype_size(tdi_port_dtype(setup, 0)) == 4;
    tdi_setup_constant(setup, "PROBES", unrolled ? __builtin_ctzll((uint64_t)tile_length(settings)) : 0);
    tdi_setup_constant(setup, "SWAPS", settings->items - 1);
    tdi_setup_constant(setup, "MERGE", settings->merge);
    tdi_setup_constant(setup, "STORE_KEYS", settings->store_keys);
    tdi_setup_constant(setup, "POSITIONS", settings->positions);
    tdi_setup_include(setup, "kernels/sort/sort.wgsl");
    return TD_OK;
}

static td_status configure_rank(tdi_setup *setup, td_error *error) {
    (void)error;
    const sort_settings *settings = setup->settings;
    bool unrolled = setup->tuning->sort_unrolled && td_dtype_size(tdi_port_dtype(setup, 0)) == 4;
    int64_t probes = __builtin_ctzll((uint64_t)tile_length(settings)) + 1;
    const tdi_named constants[] = {{"INVOCATIONS", settings->invocations},
                                   {"SEARCHES", unrolled ? RANK_SEARCHES : 1},
                                   {"PROBES", unrolled ? probes : 1},
                                   {"STORE_KEYS", settings->store_keys},
                                   {"POSITIONS", settings->positions}};
    configure_shared(setup);
    tdi_setup_constants(setup, constants, TDI_COUNT(constants));
    tdi_setup_define(setup, "positions", settings->store_keys ? "second" : "first");
    tdi_setup_workgroups(
        setup, tdi_ceil_divide(setup->extents[ROW] * setup->extents[POSITION], settings->invocations));
    tdi_setup_include(setup, "kernels/sort/rank.wgsl");
    return TD_OK;
}

// Returns whichever of the two buffers holds the result.
static tdi_ordinal *sort_ordinals(tdi_ordinal *from, tdi_ordinal *to, int64_t length) {
    for (int64_t run = 1; run < length; run *= 2) {
        for (int64_t first = 0; first < length; first += 2 * run) {
            int64_t second = tdi_min(first + run, length), end = tdi_min(second + run, length);
            for (int64_t at = first, left = first, right = second; at < end; at++) {
                bool from_right = right < end && (left == second || tdi_before(&from[right], &from[left]));
                to[at] = from[from_right ? right++ : left++];
            }
        }
        tdi_ordinal *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

// The host sorts whole rows in the first pass, and stores only positions.
static td_status run_pass(tdi_cpu_call *call, td_error *error) {
    const sort_settings *settings = call->kernel->settings;
    int64_t length = call->kernel->extents[POSITION];
    tdi_ordinal *ordinals = TDI_NEW(call->arena, tdi_ordinal, length);
    tdi_ordinal *spare = TDI_NEW(call->arena, tdi_ordinal, length);
    int32_t *positions = TDI_NEW(call->arena, int32_t, length);
    if (call->arena->failed) return tdi_fail_memory(error, "sort");
    for (int64_t row = 0; row < call->kernel->extents[ROW]; row++) {
        tdi_load_ordinals(call, 0, row, 0, length, settings->descending, ordinals);
        const tdi_ordinal *sorted = sort_ordinals(ordinals, spare, length);
        for (int64_t i = 0; i < length; i++) positions[i] = sorted[i].position;
        tdi_cpu_store(call, (int)call->kernel->signature->input_count, (int64_t[]){row, 0}, 1, length,
                      positions);
    }
    return TD_OK;
}

static const tdi_template split_template = {"sort_split", (const char *const[]){"keys", "splits"}, 1 << ROW,
                                            configure_split, .run = NULL};

// The outputs are the keys, the positions, or both.
static const tdi_template pass_template = {
    "sort", (const char *const[]){"keys", "positions", "splits", "first", "second"}, 1 << ROW, configure_pass,
    .run = run_pass};

static const tdi_template rank_template = {"sort_rank",
                                           (const char *const[]){"keys", "positions", "first", "second"},
                                           1 << ROW, configure_rank, .run = NULL};

// Constants stand in for the ports that the kernel will not load.
static tdi_sorted sort_pass(td_context *context, const sort_settings *settings, td_dims shape,
                            tdi_sorted state) {
    tdi_port rows = {2, {ROW, POSITION}, {1, 1}, false, 0}, tiled = {2, {ROW, TILE}, {1, 1}, false, 0};
    td_dims tiles = TD_DIMS(shape.values[0], tdi_ceil_divide(shape.values[1], tile_length(settings)));
    tdi_input inputs[] = {
        {state.keys, rows},
        {state.positions ? state.positions : td_zeros(context, TD_I32, shape), rows},
        {NULL, tiled},
    };
    tdi_output splits = {TD_I32, tiles, tiled};
    tdi_template_call call = {&split_template, inputs, &splits, 1, 1, settings, sizeof *settings, 0};
    inputs[2].tensor = settings->merge ? tdi_apply(context, &call, NULL) : td_zeros(context, TD_I32, tiles);

    tdi_output outputs[] = {{td_dtype_of(state.keys), shape, rows}, {TD_I32, shape, rows}};
    td_tensor *results[2] = {NULL, NULL};
    call.template = &pass_template;
    call.input_count = TDI_COUNT(inputs);
    call.outputs = outputs + !settings->store_keys;
    call.output_count = (uint32_t)(settings->store_keys + settings->positions);
    td_tensor *first = tdi_apply(context, &call, results + !settings->store_keys);
    return tdi_is_poison(first) ? (tdi_sorted){first, first} : (tdi_sorted){results[0], results[1]};
}

// All the sorted tiles of each row become one run.
static tdi_sorted merge_by_rank(const sort_settings *settings, tdi_sorted state) {
    if (tdi_is_poison(state.keys)) return state;
    td_context *context = state.keys->context;
    td_dims shape = td_shape(state.keys);
    tdi_port rows = {2, {ROW, POSITION}, {1, 1}, false, 0};
    tdi_input inputs[] = {{state.keys, rows},
                          {state.positions ? state.positions : td_zeros(context, TD_I32, shape), rows}};
    tdi_output outputs[] = {{td_dtype_of(state.keys), shape, rows}, {TD_I32, shape, rows}};
    tdi_template_call call = {&rank_template,
                              inputs,
                              outputs + !settings->store_keys,
                              TDI_COUNT(inputs),
                              (uint32_t)(settings->store_keys + settings->positions),
                              settings,
                              sizeof *settings,
                              0};
    td_tensor *results[2] = {NULL, NULL};
    td_tensor *first = tdi_apply(context, &call, results + !settings->store_keys);
    return tdi_is_poison(first) ? (tdi_sorted){first, first} : (tdi_sorted){results[0], results[1]};
}

tdi_sorted tdi_merge_sort(td_tensor *x, bool descending, tdi_sort_results wanted) {
    td_context *context = x->context;
    td_dtype dtype = tdi_order_dtype(context, td_dtype_of(x));
    td_dims shape = td_shape(x);
    int64_t length = shape.values[1];
    bool keys = wanted & TDI_SORT_KEYS, positions = wanted & TDI_SORT_POSITIONS || tdi_on_host(context);
    tdi_tuning tuning = context->target->tuning;
    int32_t size = tdi_dtypes[dtype].size;
    int32_t items = 4 * (positions || size > 4 ? tuning.argsort_items : tuning.sort_items) / size;
    int64_t fitting = tdi_power_below(MOST_TILE_BYTES / items / (size + (positions ? 4 : 0)));
    sort_settings settings = {.descending = descending && dtype != TD_F32,
                              .signed_zeros = dtype == TD_F32,
                              .positions = positions,
                              .invocations = (int32_t)tdi_min(tuning.sort_invocations, fitting),
                              .items = items};
    tdi_sorted state = {td_astype(tdi_with_near_lines(x, 1), dtype), NULL};
    if (tdi_on_host(context)) {
        state = sort_pass(context, &settings, shape, state);
        return (tdi_sorted){tdi_pick_in_rows(x, state.positions), state.positions};
    }

    // Comparing is most of a sort's arithmetic, and these conversions fuse into the first and the last pass.
    if (dtype == TD_F32) state.keys = tdi_to_ordinals(state.keys, descending);
    int64_t sorted = tdi_min(tile_length(&settings), tdi_max(settings.items, tdi_power_above(length)));
    for (settings.run = (int32_t)sorted;; settings.run = (int32_t)sorted, sorted *= 2) {
        settings.store_keys = keys || sorted < length;
        state = sort_pass(context, &settings, shape, state);
        if (sorted >= length) break;
        if (!settings.merge && td_size(x) * tdi_ceil_divide(length, sorted) <= tuning.sort_rank_searches) {
            settings.store_keys = keys;
            state = merge_by_rank(&settings, state);
            break;
        }
        settings.merge = true;
    }
    if (keys && dtype == TD_F32) state.keys = tdi_from_ordinals(state.keys, descending);
    if (keys) state.keys = td_astype(state.keys, tdi_value_dtype(td_dtype_of(x)));
    return state;
}
