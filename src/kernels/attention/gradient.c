// The gradients of attention as two tiled kernels (kernels/attention/gradient.wgsl), after one for the
// statistics.
#include "kernels/attention/panes.h"

enum {
    BATCH = TDI_ATTENTION_BATCH,
    ROW = TDI_ATTENTION_ROW,
    KEY = TDI_ATTENTION_KEY,
    FEATURE = TDI_ATTENTION_FEATURE,
    COLUMN = TDI_ATTENTION_COLUMN,
    STATISTIC = TDI_ATTENTION_GROUPS,
};
enum { QUERIES = TDI_ATTENTION_QUERIES, KEYS = TDI_ATTENTION_KEYS, VALUES = TDI_ATTENTION_VALUES };
enum { COTANGENTS = TDI_ATTENTION_INPUTS, STATISTICS, FIRST, SECOND };

// Wider rows would repeat the scores too often. About how many rows share each load of the streamed operand.
enum { MOST_WIDTH = 256, TYPICAL_TILE = 64 };

// Mesa 22 ends an invocation's loops after 65,535 iterations, and one is about this many of a row's products.
enum { MOST_CAPPED_PRODUCTS = 1 << 20 };

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const int64_t *extents = setup->extents;
    bool of_queries = setup->kernel->signature->output_count == 1;
    int64_t rows = extents[of_queries ? ROW : KEY];
    int64_t width = of_queries ? extents[FEATURE] : tdi_max(extents[FEATURE], extents[COLUMN]);
    tdi_panes panes = tdi_choose_panes(setup->target, extents[BATCH], rows, width, true);
    tdi_setup_constant(setup, "OF_QUERIES", of_queries);
    tdi_setup_attention(setup, TD_F32, TDI_VACANT_ZERO);
    tdi_setup_panes(setup, panes);
    tdi_port_widen(setup, FIRST, 2, 4);
    if (of_queries) {
        tdi_setup_score(setup, "score_keys", QUERIES, KEYS, "features");
        tdi_setup_score(setup, "score_values", COTANGENTS, VALUES, "columns");
        tdi_setup_weigh(setup, "weigh_keys", KEYS, "features");
    } else {
        tdi_setup_score(setup, "score_keys", KEYS, QUERIES, "features");
        tdi_setup_score(setup, "score_values", VALUES, COTANGENTS, "columns");
        tdi_setup_weigh(setup, "weigh_cotangents", COTANGENTS, "columns");
        tdi_setup_weigh(setup, "weigh_queries", QUERIES, "features");
        tdi_port_widen(setup, SECOND, 2, 4);
    }
    tdi_setup_include(setup, "kernels/attention/gradient.wgsl");
    tdi_setup_jobs(setup, tdi_ceil_divide(rows, tdi_pane_rows(panes)),
                   tdi_ceil_divide(width, tdi_pane_columns(panes)));
    return TD_OK;
}

static const char *const port_names[] = {"queries",    "keys",       "values", "mask",  "limits",
                                         "cotangents", "statistics", "first",  "second"};
static const tdi_template of_queries = {"attention_query_gradient", port_names, 1U << BATCH | 1U << ROW,
                                        configure, .run = NULL};
static const tdi_template of_keys = {"attention_key_gradient", port_names, 1U << BATCH, configure,
                                     .run = NULL};

static bool suits_kernels(td_tensor *const *inputs, const int64_t *extents) {
    const tdi_target *target = tdi_target_of(inputs[0]);
    int64_t widest = tdi_max(extents[FEATURE], extents[COLUMN]),
            longest = tdi_max(extents[ROW], extents[KEY]);
    return !target->on_host && target->has_fast_kernels && td_dtype_of(inputs[QUERIES]) == TD_F32 &&
           extents[FEATURE] && widest <= MOST_WIDTH &&
           td_size(inputs[TDI_ATTENTION_MASK]) >= target->tuning.attention_gradient_scores &&
           (!target->caps_loops || longest * (2 * widest + TYPICAL_TILE) <= MOST_CAPPED_PRODUCTS);
}

td_tensor *tdi_lower_attention_gradient(const tdi_call *call) {
    td_tensor *const *given = call->inputs;
    td_context *context = given[0]->context;
    int64_t extents[TDI_ATTENTION_GROUPS] = {0};
    tdi_attention_extents(given, extents);
    if (!suits_kernels(given, extents)) return tdi_decompose_attention_gradient(call);

    td_dims results = TD_DIMS(extents[BATCH], extents[ROW], extents[COLUMN]);
    td_tensor *total, *greatest = td_expand_dims(tdi_attention_statistics(given, &total), -1);
    td_tensor *share = td_expand_dims(td_where(total, td_reciprocal(total), total), -1);
    td_tensor *cotangents =
        tdi_stored(td_multiply(td_reshape(given[TDI_ATTENTION_COTANGENT], results), share));
    td_tensor *deltas =
        td_sum(td_multiply(cotangents, td_reshape(given[TDI_ATTENTION_FORWARD], results)), TD_DIMS(-1), true);
    // In one tensor, which leaves the kernels within the eight bindings that every device has.
    td_tensor *statistics = tdi_stored(td_where(tdi_positions(context, TD_DIMS(2)), deltas, greatest));

    tdi_attention_schedule reads = {1, tdi_ceil_divide(extents[KEY], TYPICAL_TILE),
                                    tdi_ceil_divide(extents[ROW], TYPICAL_TILE)};
    tdi_input inputs[FIRST];
    tdi_attention_ports(given, reads, inputs);
    inputs[COTANGENTS] = (tdi_input){cotangents, {3, {BATCH, ROW, COLUMN}, {1, 1, 1}, .scratch = false}};
    inputs[STATISTICS] = (tdi_input){statistics, {3, {BATCH, ROW, STATISTIC}, {1, 1, 1}, .scratch = false}};
    tdi_output outputs[VALUES + 1];
    for (int i = QUERIES; i <= VALUES; i++)
        outputs[i] = (tdi_output){TD_F32, td_shape(given[i]), inputs[i].port};
    double work =
        4.0 * (double)td_size(given[TDI_ATTENTION_MASK]) * (double)(extents[FEATURE] + extents[COLUMN]);
    tdi_apply(context, &(tdi_template_call){&of_keys, inputs, &outputs[KEYS], FIRST, 2, NULL, 0, work},
              &call->results[KEYS]);
    return tdi_apply(context, &(tdi_template_call){&of_queries, inputs, outputs, FIRST, 1, NULL, 0, work},
                     NULL);
}
