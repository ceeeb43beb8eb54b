// Attention as one kernel, or for few queries and many keys as splits that a second kernel merges.
#include "kernels/attention/attention.h"
#include "kernels/cores/cores.h"

enum {
    BATCH = TDI_ATTENTION_BATCH,
    ROW = TDI_ATTENTION_ROW,
    KEY = TDI_ATTENTION_KEY,
    FEATURE = TDI_ATTENTION_FEATURE,
    COLUMN = TDI_ATTENTION_COLUMN,
    SPLIT = TDI_ATTENTION_SPLIT,
};

static const char *const port_names[] = {"queries", "keys",   "values", "mask",
                                         "limits",  "result", "total",  "greatest"};

static td_status configure(tdi_setup *setup, td_error *error);

// One for each tdi_vacancy.
static const tdi_template templates[] = {
    {"attention", port_names, 1U << BATCH | 1U << ROW, configure, .run = tdi_cpu_attention},
    {"attention", port_names, 1U << BATCH | 1U << ROW, configure, .run = NULL},
    {"attention", port_names, 1U << BATCH | 1U << ROW, configure, .run = NULL},
};

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    tdi_attention_configure(setup, (tdi_vacancy)(setup->kernel->signature->template - templates));
    return TD_OK;
}

// The weighted mean of `values` along the first axis.
static td_tensor *merge_splits(td_tensor *values, td_tensor *totals, td_tensor *greatest,
                               tdi_vacancy vacancy) {
    // With a row for each element of the result, the three reductions share one kernel.
    greatest = td_broadcast_to(td_expand_dims(greatest, -1), td_shape(values));
    td_tensor *fades = td_exp(td_subtract(greatest, td_max(greatest, TD_DIMS(0), true)));
    td_tensor *weights = td_multiply(fades, td_expand_dims(totals, -1)),
              *total = td_sum(weights, TD_DIMS(0), false), *zero = tdi_int_like(total, 0);
    td_tensor *mean = td_divide(td_sum(td_multiply(weights, values), TD_DIMS(0), false), total);
    if (vacancy == TDI_VACANT_HIDES_NAN) mean = td_where(td_isnan(total), zero, mean);
    return vacancy == TDI_VACANT_NAN ? mean : td_where(total, mean, zero);
}

void tdi_attention_extents(td_tensor *const *inputs, int64_t extents[TDI_ATTENTION_GROUPS]) {
    const td_tensor *limits = inputs[TDI_ATTENTION_LIMITS], *keys = inputs[TDI_ATTENTION_KEYS];
    extents[ROW] = td_dim(limits, -2) * td_dim(limits, -1);
    extents[BATCH] = td_size(limits) / extents[ROW];
    extents[KEY] = td_dim(keys, -2);
    extents[FEATURE] = td_dim(keys, -1);
    extents[COLUMN] = td_dim(inputs[TDI_ATTENTION_VALUES], -1);
}

void tdi_attention_ports(td_tensor *const *inputs, tdi_attention_schedule schedule, tdi_input *ports) {
    uint8_t batch = (uint8_t)(td_rank(inputs[TDI_ATTENTION_KEYS]) - 2);
    const tdi_port all[TDI_ATTENTION_INPUTS] = {
        {3, {BATCH, ROW, FEATURE}, {batch, 2, 1}, .reuse = tdi_reuse(schedule.query_reads)},
        {3, {BATCH, KEY, FEATURE}, {batch, 1, 1}, .reuse = tdi_reuse(schedule.key_reads)},
        {3, {BATCH, KEY, COLUMN}, {batch, 1, 1}, .reuse = tdi_reuse(schedule.key_reads)},
        {3, {BATCH, ROW, KEY}, {batch, 2, 1}, .reuse = 1},
        {2, {BATCH, ROW}, {batch, 2}, .reuse = 1},
    };
    for (int i = 0; i < TDI_ATTENTION_INPUTS; i++) ports[i] = (tdi_input){inputs[i], all[i]};
}

// Gives the whole result and returns false, or the three outputs of the splits. Without `settings` it always
// gives those, and rounds nothing.
static bool run_kernel(td_tensor *const *given, const tdi_attention_settings *settings, tdi_vacancy vacancy,
                       td_tensor *results[3]) {
    td_context *context = given[0]->context;
    td_dtype dtype = given[0]->edge.dtype;
    int64_t extents[TDI_ATTENTION_GROUPS] = {0};
    tdi_attention_extents(given, extents);
    tdi_cores cores;
    bool on_cores =
        settings && dtype == TD_F32 && tdi_cores_take_attention(context->target, settings, extents, &cores);
    tdi_attention_schedule schedule = tdi_attention_schedule_for(context->target, extents, dtype, on_cores);
    tdi_input inputs[TDI_ATTENTION_INPUTS];
    tdi_attention_ports(given, schedule, inputs);
    td_dims shape = TD_DIMS(extents[BATCH], extents[ROW], extents[COLUMN]),
            each_row = TD_DIMS(schedule.splits, extents[BATCH], extents[ROW]);
    const tdi_output whole = {dtype, shape, {3, {BATCH, ROW, COLUMN}, {1, 1, 1}, .scratch = false}};
    const tdi_output of_splits[] = {
        {dtype,
         TD_DIMS(schedule.splits, extents[BATCH], extents[ROW], extents[COLUMN]),
         {4, {SPLIT, BATCH, ROW, COLUMN}, {1, 1, 1, 1}, .scratch = false}},
        {dtype, each_row, {3, {SPLIT, BATCH, ROW}, {1, 1, 1}, .scratch = false}},
        {dtype, each_row, {3, {SPLIT, BATCH, ROW}, {1, 1, 1}, .scratch = false}},
    };
    bool is_whole = settings && (schedule.splits == 1 || tdi_on_host(context));
    tdi_template_call call = {.template = &templates[is_whole ? vacancy : TDI_VACANT_ZERO],
                              .inputs = inputs,
                              .input_count = TDI_COUNT(inputs),
                              .outputs = is_whole ? &whole : of_splits,
                              .output_count = is_whole ? 1 : TDI_COUNT(of_splits),
                              .settings = &cores,
                              .settings_size = on_cores ? sizeof cores : 0,
                              .work = 2.0 * (double)td_size(given[TDI_ATTENTION_MASK]) *
                                      (double)(extents[FEATURE] + extents[COLUMN]) *
                                      tdi_dtype_cost(context->target, dtype)};
    tdi_apply(context, &call, results);
    return !is_whole;
}

td_tensor *tdi_attend(td_tensor *const *inputs, const tdi_attention_settings *settings, tdi_vacancy vacancy) {
    td_tensor *results[3];
    return run_kernel(inputs, settings, vacancy, results)
               ? merge_splits(results[0], results[1], results[2], vacancy)
               : results[0];
}

td_tensor *tdi_attention_statistics(td_tensor *const *inputs, td_tensor **total) {
    td_tensor *narrow[TDI_ATTENTION_INPUTS], *results[3];
    for (int i = 0; i < TDI_ATTENTION_INPUTS; i++)
        narrow[i] = i == TDI_ATTENTION_VALUES ? td_slice(inputs[i], -1, 0, 1, 1) : inputs[i];
    if (tdi_is_poison(narrow[TDI_ATTENTION_VALUES])) return *total = narrow[TDI_ATTENTION_VALUES];
    run_kernel(narrow, NULL, TDI_VACANT_ZERO, results);
    td_tensor *greatest = td_max(results[2], TD_DIMS(0), false);
    *total = td_sum(td_multiply(td_exp(td_subtract(results[2], greatest)), results[1]), TD_DIMS(0), false);
    return greatest;
}

td_tensor *tdi_lower_attention(const tdi_call *call) {
    int64_t features = td_dim(call->inputs[TDI_ATTENTION_KEYS], -1);
    if (!tdi_target_of(call->inputs[0])->has_fast_kernels || !features ||
        features > TDI_MOST_ATTENTION_FEATURES)
        return tdi_decompose_attention(call);
    return td_reshape(tdi_attend(call->inputs, call->settings, TDI_VACANT_ZERO),
                      tdi_shape_of_attention(call, 0).shape);
}
