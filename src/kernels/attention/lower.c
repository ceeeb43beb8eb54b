// Attention as one kernel, or for few queries and many keys as parts that a second kernel merges.
#include "kernels/attention/attention.h"
#include "kernels/cores/cores.h"

enum {
    BATCH = TDI_ATTENTION_BATCH,
    ROW = TDI_ATTENTION_ROW,
    KEY = TDI_ATTENTION_KEY,
    FEATURE = TDI_ATTENTION_FEATURE,
    COLUMN = TDI_ATTENTION_COLUMN,
    PART = TDI_ATTENTION_PART,
};

static const tdi_template attention_template = {
    .name = "attention",
    .port_names =
        (const char *const[]){"queries", "keys", "values", "mask", "limits", "result", "total", "greatest"},
    .separable = 1U << BATCH | 1U << ROW,
    .configure = tdi_attention_configure,
    .run = tdi_cpu_attention,
};

typedef struct {
    td_tensor *queries, *keys, *values, *mask, *limits;
    const tdi_attention_settings *settings;
} operands;

// The weighted mean of `values` along the first axis; zero where all weights are.
static td_tensor *merge_parts(td_tensor *values, td_tensor *totals, td_tensor *greatest) {
    // With a row for each element of the result, the three reductions share one kernel.
    greatest = td_broadcast_to(td_expand_dims(greatest, -1), td_shape(values));
    td_tensor *fades = td_exp(td_subtract(greatest, td_max(greatest, TD_DIMS(0), true)));
    td_tensor *weights = td_multiply(fades, td_expand_dims(totals, -1)),
              *total = td_sum(weights, TD_DIMS(0), false);
    td_tensor *mean = td_divide(td_sum(td_multiply(weights, values), TD_DIMS(0), false), total);
    return td_where(total, mean, tdi_int_like(total, 0));
}

static uint16_t as_reuse(int64_t reads) { return (uint16_t)tdi_min(reads, UINT16_MAX); }

static td_tensor *run_kernel(const operands *o) {
    td_context *context = o->queries->context;
    td_dtype dtype = o->queries->edge.dtype;
    int64_t rows = td_dim(o->limits, -2) * td_dim(o->limits, -1);
    int64_t extents[TDI_ATTENTION_GROUPS] = {[BATCH] = td_size(o->limits) / rows,
                                             [ROW] = rows,
                                             [KEY] = td_dim(o->keys, -2),
                                             [FEATURE] = td_dim(o->keys, -1),
                                             [COLUMN] = td_dim(o->values, -1)};
    tdi_cores cores;
    bool on_cores =
        dtype == TD_F32 && tdi_cores_take_attention(context->target, o->settings, extents, &cores);
    tdi_attention_schedule schedule = tdi_attention_schedule_for(context->target, extents, dtype, on_cores);
    uint8_t batch = (uint8_t)(td_rank(o->keys) - 2);
    const tdi_input inputs[] = {
        {o->queries, {3, {BATCH, ROW, FEATURE}, {batch, 2, 1}, .reuse = as_reuse(schedule.query_reads)}},
        {o->keys, {3, {BATCH, KEY, FEATURE}, {batch, 1, 1}, .reuse = as_reuse(schedule.key_reads)}},
        {o->values, {3, {BATCH, KEY, COLUMN}, {batch, 1, 1}, .reuse = as_reuse(schedule.key_reads)}},
        {o->mask, {3, {BATCH, ROW, KEY}, {batch, 2, 1}, .reuse = 1}},
        {o->limits, {2, {BATCH, ROW}, {batch, 2}, .reuse = 1}},
    };
    td_dims shape = TD_DIMS(extents[BATCH], extents[ROW], extents[COLUMN]),
            each_row = TD_DIMS(schedule.parts, extents[BATCH], extents[ROW]);
    const tdi_output whole = {dtype, shape, {3, {BATCH, ROW, COLUMN}, {1, 1, 1}, .scratch = false}};
    const tdi_output in_parts[] = {
        {dtype,
         TD_DIMS(schedule.parts, extents[BATCH], extents[ROW], extents[COLUMN]),
         {4, {PART, BATCH, ROW, COLUMN}, {1, 1, 1, 1}, .scratch = false}},
        {dtype, each_row, {3, {PART, BATCH, ROW}, {1, 1, 1}, .scratch = false}},
        {dtype, each_row, {3, {PART, BATCH, ROW}, {1, 1, 1}, .scratch = false}},
    };
    bool is_whole = schedule.parts == 1 || tdi_on_host(context);
    tdi_template_call call = {.template = &attention_template,
                              .inputs = inputs,
                              .input_count = TDI_COUNT(inputs),
                              .outputs = is_whole ? &whole : in_parts,
                              .output_count = is_whole ? 1 : TDI_COUNT(in_parts),
                              .settings = &cores,
                              .settings_size = on_cores ? sizeof cores : 0,
                              .work = 2.0 * (double)td_size(o->mask) *
                                      (double)(extents[FEATURE] + extents[COLUMN]) *
                                      tdi_dtype_cost(context->target, dtype)};
    td_tensor *results[TDI_COUNT(in_parts)];
    tdi_apply(context, &call, results);
    return is_whole ? results[0] : merge_parts(results[0], results[1], results[2]);
}

td_tensor *tdi_lower_attention(const tdi_call *call) {
    td_tensor *const *inputs = call->inputs;
    const tdi_target *target = tdi_target_of(inputs[0]);
    int64_t features = td_dim(inputs[TDI_ATTENTION_KEYS], -1);
    if (!target->has_fast_kernels || !features || features > TDI_MOST_ATTENTION_FEATURES)
        return tdi_decompose_attention(call);
    operands given = {inputs[TDI_ATTENTION_QUERIES], inputs[TDI_ATTENTION_KEYS],
                      inputs[TDI_ATTENTION_VALUES],  inputs[TDI_ATTENTION_MASK],
                      inputs[TDI_ATTENTION_LIMITS],  call->settings};
    return td_reshape(run_kernel(&given), tdi_shape_of_attention(call, 0).shape);
}
