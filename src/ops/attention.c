// Scaled dot-product attention: a kernel that never stores the scores, and its decomposition.
#include "wgsl/attention.h"

#include <math.h>

#include "cpu/attention.h"
#include "ops/cores.h"
#include "ops/ops.h"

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

// The operands in the working dtype. `batch` ends with the heads of keys, and the queries, the mask and the
// limits have two axes after it: the query heads that share one, and their rows.
typedef struct {
    td_dims batch;
    int64_t sharing, rows;
    bool may_round; ///< To f16.
    td_tensor *queries, *keys, *values, *mask, *limits;
} operands;

static td_dims extended(td_dims shape, td_dims more) {
    for (int i = 0; i < more.count; i++) shape.values[shape.count++] = more.values[i];
    return shape;
}

static td_tensor *keep_where(td_tensor *condition, td_tensor *x, double otherwise) {
    return td_where(condition, x, td_scalar(td_context_of(x), otherwise));
}

// The weighted mean of `values` along the first axis; zero where all weights are.
static td_tensor *merge_parts(td_tensor *values, td_tensor *totals, td_tensor *greatest) {
    // With a row for each element of the result, the three reductions share one kernel.
    greatest = td_broadcast_to(td_expand_dims(greatest, -1), td_shape(values));
    td_tensor *fades = td_exp(td_subtract(greatest, td_max(greatest, TD_DIMS(0), true)));
    td_tensor *weights = td_multiply(fades, td_expand_dims(totals, -1)),
              *total = td_sum(weights, TD_DIMS(0), false);
    return keep_where(total, td_divide(td_sum(td_multiply(weights, values), TD_DIMS(0), false), total), 0);
}

static uint16_t as_reuse(int64_t reads) { return (uint16_t)tdi_min(reads, UINT16_MAX); }

static td_tensor *run_kernel(const operands *o) {
    td_context *context = o->queries->context;
    td_dtype dtype = o->queries->edge.dtype;
    int64_t extents[TDI_ATTENTION_GROUPS] = {[BATCH] = tdi_shape_size(&o->batch),
                                             [ROW] = o->sharing * o->rows,
                                             [KEY] = td_dim(o->keys, -2),
                                             [FEATURE] = td_dim(o->keys, -1),
                                             [COLUMN] = td_dim(o->values, -1)};
    tdi_cores cores;
    bool on_cores = o->may_round && dtype == TD_F32 && tdi_has_cores(context, &cores) &&
                    tdi_attention_suits_cores(&context->info, extents);
    tdi_attention_schedule schedule = tdi_attention_schedule_for(&context->info, extents, dtype, on_cores);
    uint8_t batch = (uint8_t)o->batch.count;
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
         extended(TD_DIMS(schedule.parts), shape),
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
                                      tdi_dtype_cost(&context->info, dtype)};
    td_tensor *results[TDI_COUNT(in_parts)];
    tdi_apply(context, &call, results);
    return is_whole ? results[0] : merge_parts(results[0], results[1], results[2]);
}

static td_tensor *decompose(const operands *o) {
    td_context *context = o->queries->context;
    td_tensor *keys = tdi_positions(context, TD_DIMS(td_dim(o->keys, -2)));
    td_tensor *seen = td_less(keys, td_expand_dims(o->limits, -1));
    td_tensor *scores = td_add(td_matmul(o->queries, td_transpose(td_expand_dims(o->keys, -3))), o->mask);
    scores = keep_where(seen, scores, -INFINITY);
    td_tensor *blind = td_equal(td_max(scores, TD_DIMS(-1), true), td_scalar(context, -INFINITY));
    td_tensor *weights = keep_where(td_logical_not(blind), td_softmax(scores, -1), 0);
    // What a cache holds past its end, even NaN, has no effect.
    td_tensor *used = td_less(td_expand_dims(keys, -1), td_max(o->limits, TD_ALL_AXES, false));
    return td_matmul(weights, td_expand_dims(keep_where(used, o->values, 0), -3));
}

static td_status refuse_shapes(const char *cause, td_tensor *const *given, td_error *error) {
    return tdi_fail(error, TD_ERROR_SHAPE, "attention: %s: queries %s, keys %s, values %s", cause,
                    tdi_show(td_shape(given[0])).text, tdi_show(td_shape(given[1])).text,
                    tdi_show(td_shape(given[2])).text);
}

static int64_t length_or_one(const td_tensor *x, int from_end) {
    return td_rank(x) >= from_end ? td_dim(x, -from_end) : 1;
}

// Of the queries, keys and values in `given`.
static td_status find_batch(td_tensor *const *given, operands *o, td_error *error) {
    int rank = 3;
    for (int i = 0; i < 3; i++) {
        if (td_rank(given[i]) < 2) return refuse_shapes("each needs two axes or more", given, error);
        if (!tdi_is_kind(given[i]->edge.dtype, TDI_KIND_FLOAT))
            return tdi_fail(error, TD_ERROR_DTYPE, "attention: not defined for %s",
                            td_dtype_name(given[i]->edge.dtype));
        rank = (int)tdi_max(rank, td_rank(given[i]));
    }
    if (rank == TD_MAX_RANK)
        return tdi_fail(error, TD_ERROR_LIMIT, "attention: rank %d is more than its limit of %d", rank,
                        rank - 1);
    if (td_dim(given[0], -1) != td_dim(given[1], -1))
        return refuse_shapes("queries and keys differ in their features", given, error);
    if (td_dim(given[1], -2) != td_dim(given[2], -2))
        return refuse_shapes("keys and values differ in their rows", given, error);
    if (td_dim(given[0], -2) > 1 << 30 || td_dim(given[1], -2) > 1 << 30)
        return tdi_fail(error, TD_ERROR_LIMIT,
                        "attention: %" PRId64 " queries and %" PRId64 " keys; the limit is 2^30",
                        td_dim(given[0], -2), td_dim(given[1], -2));
    o->batch.count = rank - 2;
    for (int from_end = rank; from_end >= 3; from_end--) {
        int64_t *length = &o->batch.values[rank - from_end];
        *length = 1;
        for (int i = from_end == 3; i < 3; i++) {
            int64_t own = length_or_one(given[i], from_end);
            if (own != 1 && *length != 1 && own != *length)
                return refuse_shapes("the leading axes do not broadcast", given, error);
            if (own != 1) *length = own;
        }
    }
    int64_t heads = length_or_one(given[0], 3), key_heads = o->batch.values[rank - 3];
    if (heads != 1 && heads != key_heads && (!key_heads || heads % key_heads))
        return refuse_shapes("the query heads are not a multiple of the key heads", given, error);
    o->sharing = heads == 1 || heads == key_heads ? 1 : heads / key_heads;
    o->rows = td_dim(given[0], -2);
    return TD_OK;
}

static td_status check_options(const td_attention_desc *desc, td_dims scores, td_error *error) {
    const td_tensor *mask = desc->mask, *position = desc->position;
    TDI_TRY(tdi_check_shape("attention", scores, error));
    if (position &&
        (td_size(position) != 1 || !tdi_is_kind(position->edge.dtype, TDI_KIND_INTEGER) || !desc->causal))
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "attention: a position needs `causal`, and is one integer; this is %s %s",
                        td_dtype_name(position->edge.dtype), tdi_show(td_shape(position)).text);
    if (!mask) return TD_OK;
    tdi_view view = mask->edge.view;
    if (!tdi_is_kind(mask->edge.dtype, TDI_KIND_BOOL | TDI_KIND_FLOAT))
        return tdi_fail(error, TD_ERROR_DTYPE, "attention: a mask is bool or a float, not %s",
                        td_dtype_name(mask->edge.dtype));
    if (tdi_view_broadcast(&view, scores.count, scores.values)) return TD_OK;
    return tdi_fail(error, TD_ERROR_SHAPE, "attention: the mask %s does not broadcast to the scores' %s",
                    tdi_show(td_shape(mask)).text, tdi_show(scores).text);
}

// (..., heads, rows, last), for as many heads as the queries have.
static td_dims by_heads(const operands *o, int64_t last) {
    td_dims shape = o->batch;
    shape.values[shape.count - 1] *= o->sharing;
    return extended(shape, TD_DIMS(o->rows, last));
}

static td_tensor *by_key_heads(const operands *o, td_tensor *x, int64_t last) {
    return td_reshape(td_broadcast_to(x, by_heads(o, last)),
                      extended(o->batch, TD_DIMS(o->sharing, o->rows, last)));
}

static td_tensor *limits_of(td_context *context, const td_attention_desc *desc, int64_t rows, int64_t keys) {
    if (!desc->causal) return tdi_constant_int(context, TD_I32, keys);
    td_tensor *limits = td_add(tdi_positions(context, TD_DIMS(rows)), td_scalar_int(context, 1));
    if (!desc->position) return limits;
    td_tensor *position = td_clip(td_reshape(desc->position, TD_NO_DIMS), td_scalar_int(context, -rows),
                                  td_scalar_int(context, keys - 1));
    return td_add(limits, td_astype(position, TD_I32));
}

static td_tensor *attend(operands *o, td_tensor *const *given, const td_attention_desc *desc) {
    td_context *context = given[0]->context;
    td_dtype dtype = tdi_dtypes[tdi_result_dtype(given, 3)].compute;
    int64_t keys = td_dim(given[1], -2), features = td_dim(given[1], -1), columns = td_dim(given[2], -1);
    td_dims shape = by_heads(o, columns);
    if (!keys || !tdi_shape_size(&shape)) return td_zeros(context, dtype, shape);

    td_tensor *zero = tdi_constant(context, dtype, 0), *mask = desc->mask ? desc->mask : zero;
    td_tensor *scale = td_scalar(context, desc->scale != 0 ? desc->scale : 1 / sqrt((double)features));
    o->may_round = (td_dtype_of(given[1]) == TD_F16 && td_dtype_of(given[2]) == TD_F16 &&
                    td_dtype_of(given[0]) != TD_BF16) ||
                   context->flags & TD_CONTEXT_F16_MATMUL;
    o->queries = by_key_heads(o, td_multiply(td_astype(given[0], dtype), scale), features);
    o->keys = td_broadcast_to(td_astype(given[1], dtype), extended(o->batch, TD_DIMS(keys, features)));
    o->values = td_broadcast_to(td_astype(given[2], dtype), extended(o->batch, TD_DIMS(keys, columns)));
    o->mask = by_key_heads(
        o, td_dtype_of(mask) == TD_BOOL ? keep_where(mask, zero, -INFINITY) : td_astype(mask, dtype), keys);
    o->limits = td_broadcast_to(limits_of(context, desc, o->rows, keys),
                                extended(o->batch, TD_DIMS(o->sharing, o->rows)));
    TDI_ACCEPT("attention", o->queries, o->keys, o->values, o->mask, o->limits);
    bool has_kernel =
        !(context->flags & TD_CONTEXT_NO_FAST_KERNELS) && features && features <= TDI_MOST_ATTENTION_FEATURES;
    return td_reshape(has_kernel ? run_kernel(o) : decompose(o), shape);
}

td_tensor *td_attention(td_tensor *queries, td_tensor *keys, td_tensor *values,
                        const td_attention_desc *given_desc) {
    TDI_ACCEPT("attention", queries, keys, values);
    td_context *context = queries->context;
    td_attention_desc desc = {0};
    if (given_desc && !tdi_read_descriptor(&desc, sizeof desc, given_desc))
        return tdi_refuse(context, TD_ERROR_ARGUMENT,
                          "attention: struct_size is %zu; set it to sizeof(td_attention_desc)",
                          given_desc->struct_size);
    TDI_ACCEPT("attention", queries, desc.mask ? desc.mask : queries,
               desc.position ? desc.position : queries);
    td_tensor *const given[] = {queries, keys, values};
    operands o = {0};
    TDI_CHECK(context, find_batch(given, &o, &error));
    TDI_CHECK(context, check_options(&desc, by_heads(&o, td_dim(keys, -2)), &error));
    TDI_CHECK(context, tdi_check_shape("attention", by_heads(&o, td_dim(values, -1)), &error));
    td_scope scope = td_scope_begin(context);
    td_tensor *result = td_astype(attend(&o, given, &desc), tdi_value_dtype(queries->edge.dtype));
    bool has_heads = td_rank(queries) > 2 || td_rank(keys) > 2 || td_rank(values) > 2;
    return td_scope_end(scope, has_heads ? result : td_select(result, 0, 0));
}
