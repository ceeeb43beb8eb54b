// A stable merge sort: tiles first, then a pass for each doubling of the sorted runs.
#include <stdio.h>

#include "ops/order.h"
#include "ops/pick.h"

enum { ROW, POSITION, TILE };

// Keys and their positions then fit the 16 KiB of workgroup memory that every device has.
enum { MOST_TILE_BYTES = 8192 };

typedef struct {
    int32_t descending, merge, store_keys, positions;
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
    tdi_setup_order(setup, settings->descending);
    tdi_setup_constant(setup, "INVOCATIONS", settings->invocations);
    tdi_setup_constant(setup, "ITEMS", settings->items);
    tdi_setup_constant(setup, "TILE", tile_length(settings));
    tdi_setup_uniform(setup, "rows", setup->extents[ROW]);
    tdi_setup_uniform(setup, "length", setup->extents[POSITION]);
    tdi_setup_uniform(setup, "tiles", tiles);
    tdi_setup_uniform(setup, "run", settings->run);
    return tiles;
}

static td_status configure_split(tdi_setup *setup, td_error *error) {
    (void)error;
    const sort_settings *settings = setup->settings;
    tdi_setup_workgroups(
        setup, tdi_ceil_divide(setup->extents[ROW] * configure_shared(setup), settings->invocations));
    tdi_setup_include(setup, "kernels/sort_split.wgsl");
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
    tdi_setup_constant(setup, "SWAPS", settings->items - 1);
    tdi_setup_constant(setup, "MERGE", settings->merge);
    tdi_setup_constant(setup, "STORE_KEYS", settings->store_keys);
    tdi_setup_constant(setup, "POSITIONS", settings->positions);
    tdi_setup_include(setup, "kernels/sort.wgsl");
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

typedef struct {
    td_tensor *keys, *positions;
} sort_state;

// Constants stand in for the ports that the kernel will not load.
static sort_state sort_pass(td_context *context, const sort_settings *settings, td_dims shape,
                            sort_state state) {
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
    return tdi_is_poison(first) ? (sort_state){first, first} : (sort_state){results[0], results[1]};
}

static sort_state sort_rows(td_tensor *x, bool descending, bool keys, bool positions) {
    td_context *context = x->context;
    td_dtype dtype = tdi_order_dtype(context, td_dtype_of(x));
    td_dims shape = td_shape(x);
    int64_t length = shape.values[1], limit = tdi_span_limit(context, dtype);
    if (length > limit) {
        td_tensor *poison = tdi_refuse(context, TD_ERROR_LIMIT,
                                       "sort: an axis of %" PRId64 " %s values is past the "
                                       "%" PRId64 " that this device's binding size allows",
                                       length, td_dtype_name(td_dtype_of(x)), limit);
        return (sort_state){poison, poison};
    }
    sort_state state = {td_astype(x, dtype), NULL};
    tdi_tuning tuning = tdi_tuning_for(&context->info);
    int32_t item_bytes = 4 * tuning.sort_items;
    sort_settings settings = {.descending = descending,
                              .positions = positions || tdi_on_host(context),
                              .invocations =
                                  (int32_t)tdi_min(tuning.sort_invocations, MOST_TILE_BYTES / item_bytes),
                              .items = item_bytes / tdi_dtypes[dtype].size};
    if (tdi_on_host(context)) {
        state = sort_pass(context, &settings, shape, state);
        tdi_picks picks = tdi_picks_of(x);
        picks.indices[1] = state.positions;
        return (sort_state){tdi_pick(x, &picks), state.positions};
    }
    int64_t sorted = tdi_min(tile_length(&settings), tdi_max(settings.items, tdi_power_above(length)));
    for (settings.run = (int32_t)sorted;; settings.run = (int32_t)sorted, sorted *= 2) {
        settings.store_keys = keys || sorted < length;
        state = sort_pass(context, &settings, shape, state);
        if (sorted >= length) return state;
        settings.merge = true;
    }
}

void tdi_sort_rows(td_tensor *x, bool descending, td_tensor **keys, td_tensor **positions) {
    sort_state state = tdi_is_poison(x) ? (sort_state){x, x} : sort_rows(x, descending, keys, positions);
    if (keys) *keys = tdi_is_poison(x) ? x : td_astype(state.keys, tdi_value_dtype(td_dtype_of(x)));
    if (positions) *positions = state.positions;
}

// The first `k` of each sorted line, or all if it is NULL. Returns poison, or NULL after setting those of
// `results` (values, positions) that are wanted.
static td_tensor *sort_axis(const char *op, td_tensor *x, int axis, bool descending, const int64_t *k,
                            const bool *wanted, td_tensor **results) {
    td_context *context = x->context;
    TDI_CHECK(context, tdi_check_axis(op, td_rank(x), &axis, &error));
    int64_t length = td_dim(x, axis);
    if (k && (*k < 0 || *k > length))
        return tdi_refuse(context, TD_ERROR_ARGUMENT, "%s: k is %" PRId64 ", but axis %d has length %" PRId64,
                          op, *k, axis, length);
    td_scope scope = td_scope_begin(context);
    td_tensor *lines = td_swapaxes(x, axis, -1);
    if (td_size(x) > 0)
        tdi_sort_rows(td_reshape(lines, TD_DIMS(-1, length)), descending, wanted[0] ? &results[0] : NULL,
                      wanted[1] ? &results[1] : NULL);
    for (int i = 0; i < 2; i++) {
        if (!wanted[i]) continue;
        td_tensor *sorted = td_size(x) > 0 ? td_reshape(results[i], td_shape(lines)) : lines;
        sorted = td_swapaxes(td_slice(sorted, -1, 0, k ? *k : length, 1), axis, -1);
        results[i] = td_contiguous(td_astype(sorted, i ? TD_I64 : tdi_value_dtype(td_dtype_of(x))));
    }
    tdi_scope_end_all(scope, results, 2);
    return NULL;
}

static td_tensor *sort_one(const char *op, td_tensor *x, int axis, bool descending, bool positions) {
    TDI_ACCEPT(op, x);
    td_tensor *results[2] = {NULL, NULL};
    td_tensor *poison = sort_axis(op, x, axis, descending, NULL, (bool[]){!positions, positions}, results);
    return poison ? poison : results[positions];
}

td_tensor *td_sort(td_tensor *x, int axis, bool descending) {
    return sort_one("sort", x, axis, descending, false);
}

td_tensor *td_argsort(td_tensor *x, int axis, bool descending) {
    return sort_one("argsort", x, axis, descending, true);
}

td_tensor *td_top_k(td_tensor *x, int64_t k, int axis, bool largest, td_tensor **indices) {
    td_tensor *results[2] = {NULL, NULL}, *poison = NULL;
    if (tdi_accept("top_k", &x, 1, &poison))
        poison = sort_axis("top_k", x, axis, largest, &k, (bool[]){true, indices != NULL}, results);
    if (indices) *indices = poison ? poison : results[1];
    return poison ? poison : results[0];
}
