// Binary search in a sorted vector.
#include "kernels/sort/order.h"

// The group of no axes lets tdi_load_ordinals serve these ports too.
enum { QUERY, POSITION, UNIT };
enum { SORTED, VALUES, PLACES };
enum { INVOCATIONS = 256 };

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const tdi_search_side *side = setup->settings;
    tdi_setup_order(setup, side->descending, false);
    tdi_setup_constant(setup, "INVOCATIONS", INVOCATIONS);
    tdi_setup_constant(setup, "RIGHT", side->right);
    tdi_setup_uniform(setup, "queries", setup->extents[QUERY]);
    tdi_setup_uniform(setup, "length", setup->extents[POSITION]);
    tdi_setup_workgroups(setup, tdi_ceil_divide(setup->extents[QUERY], INVOCATIONS));
    tdi_setup_include(setup, "kernels/sort/search.wgsl");
    return TD_OK;
}

static int32_t search_ordinals(const tdi_ordinal *sorted, int64_t length, const tdi_ordinal *value,
                               bool right) {
    int64_t low = 0, high = length;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (right ? !tdi_before(value, &sorted[middle]) : tdi_before(&sorted[middle], value))
            low = middle + 1;
        else
            high = middle;
    }
    return (int32_t)low;
}

static td_status run(tdi_cpu_call *call, td_error *error) {
    const int64_t *extents = call->kernel->extents;
    const tdi_search_side *side = call->kernel->settings;
    tdi_ordinal *sorted = TDI_NEW(call->arena, tdi_ordinal, extents[POSITION]), values[TDI_CPU_BLOCK];
    if (!sorted) return tdi_fail_memory(error, "searchsorted");
    tdi_load_ordinals(call, SORTED, 0, 0, extents[POSITION], side->descending, sorted);
    for (int64_t start = 0; start < extents[QUERY]; start += TDI_CPU_BLOCK) {
        int64_t count = tdi_min(TDI_CPU_BLOCK, extents[QUERY] - start);
        int32_t places[TDI_CPU_BLOCK];
        tdi_load_ordinals(call, VALUES, 0, start, count, side->descending, values);
        for (int64_t i = 0; i < count; i++)
            places[i] = search_ordinals(sorted, extents[POSITION], &values[i], side->right);
        tdi_cpu_store(call, PLACES, &start, 0, count, places);
    }
    return TD_OK;
}

static const tdi_template search_template = {
    .name = "searchsorted",
    .port_names = (const char *const[]){"sorted", "values", "places"},
    .separable = 1 << QUERY,
    .configure = configure,
    .run = run,
};

td_tensor *tdi_lower_search(const tdi_call *call) {
    td_tensor *sorted = call->inputs[0], *values = call->inputs[1];
    tdi_search_side side = *(const tdi_search_side *)call->settings;
    td_context *context = sorted->context;
    td_dtype dtype = tdi_order_dtype(context, td_dtype_of(sorted));
    int64_t length = td_size(sorted);
    if (length > tdi_span_limit(context, dtype)) {
        return td_add(tdi_search(td_slice(sorted, 0, 0, length / 2, 1), values, side),
                      tdi_search(td_slice(sorted, 0, length / 2, TD_OPEN, 1), values, side));
    }
    uint8_t rank = (uint8_t)td_rank(values);
    uint16_t reuse = (uint16_t)tdi_min(UINT16_MAX, td_size(values) * 32 / length);
    tdi_input inputs[] = {
        {td_astype(tdi_with_near_lines(sorted, 0), dtype), {2, {UNIT, POSITION}, {0, 1}, false, reuse}},
        {td_astype(values, dtype), {2, {UNIT, QUERY}, {0, rank}, false, 0}},
    };
    tdi_output output = {TD_I32, td_shape(values), {1, {QUERY}, {rank}, false, 0}};
    tdi_template_call search = {&search_template, inputs, &output, TDI_COUNT(inputs), 1, &side,
                                sizeof side,      0};
    return tdi_apply(context, &search, NULL);
}
