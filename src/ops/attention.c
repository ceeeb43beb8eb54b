#include "ops/attention.h"

#include <math.h>

// As in ops/attention.h.
typedef struct {
    td_dims batch;
    int64_t sharing, rows;
} operands;

static td_dims extended(td_dims shape, td_dims more) {
    for (int i = 0; i < more.count; i++) shape.values[shape.count++] = more.values[i];
    return shape;
}

static td_tensor *keep_where(td_tensor *condition, td_tensor *x, double otherwise) {
    return td_where(condition, x, td_scalar(td_context_of(x), otherwise));
}

tdi_type tdi_shape_of_attention(const tdi_call *call, size_t result) {
    tdi_type type = tdi_shape_of_input(call, result);
    type.shape.values[type.shape.count - 1] = td_dim(call->inputs[TDI_ATTENTION_VALUES], -1);
    return type;
}

static td_tensor *key_numbers(td_tensor *const *inputs) {
    return tdi_positions(inputs[0]->context, TD_DIMS(td_dim(inputs[TDI_ATTENTION_KEYS], -2)));
}

// What a cache holds past its end, even NaN, has no effect.
td_tensor *tdi_attention_seen(td_tensor *const *inputs, td_tensor *x) {
    td_tensor *most = td_max(inputs[TDI_ATTENTION_LIMITS], TD_ALL_AXES, false);
    return keep_where(td_less(td_expand_dims(key_numbers(inputs), -1), most), x, 0);
}

td_tensor *tdi_attention_weights(td_tensor *const *inputs) {
    td_tensor *keys = td_transpose(td_expand_dims(inputs[TDI_ATTENTION_KEYS], -3));
    td_tensor *scores = td_add(td_matmul(inputs[TDI_ATTENTION_QUERIES], keys), inputs[TDI_ATTENTION_MASK]);
    td_tensor *seen = td_less(key_numbers(inputs), td_expand_dims(inputs[TDI_ATTENTION_LIMITS], -1));
    scores = keep_where(seen, scores, -INFINITY);
    td_tensor *sees =
        td_not_equal(td_max(scores, TD_DIMS(-1), true), td_scalar(inputs[0]->context, -INFINITY));
    return keep_where(sees, td_softmax(keep_where(sees, scores, 0), -1), 0);
}

td_tensor *tdi_decompose_attention(const tdi_call *call) {
    td_tensor *values = tdi_attention_seen(call->inputs, call->inputs[TDI_ATTENTION_VALUES]);
    return td_matmul(tdi_attention_weights(call->inputs), td_expand_dims(values, -3));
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

static td_tensor *attend(const operands *o, td_tensor *const *given, const td_attention_desc *desc) {
    td_context *context = given[0]->context;
    td_dtype dtype = tdi_dtypes[tdi_result_dtype(given, 3)].compute;
    int64_t keys = td_dim(given[1], -2), features = td_dim(given[1], -1), columns = td_dim(given[2], -1);
    td_dims shape = by_heads(o, columns);
    if (!keys || !tdi_shape_size(&shape)) return td_zeros(context, dtype, shape);

    td_tensor *zero = tdi_constant(context, dtype, 0), *mask = desc->mask ? desc->mask : zero;
    td_tensor *scale = td_scalar(context, desc->scale != 0 ? desc->scale : 1 / sqrt((double)features));
    tdi_attention_settings settings = {td_dtype_of(given[0]), td_dtype_of(given[1]) == td_dtype_of(given[2])
                                                                  ? td_dtype_of(given[1])
                                                                  : TD_F32};
    td_tensor *inputs[TDI_ATTENTION_INPUTS];
    inputs[TDI_ATTENTION_QUERIES] = by_key_heads(o, td_multiply(td_astype(given[0], dtype), scale), features);
    inputs[TDI_ATTENTION_KEYS] =
        td_broadcast_to(td_astype(given[1], dtype), extended(o->batch, TD_DIMS(keys, features)));
    inputs[TDI_ATTENTION_VALUES] =
        td_broadcast_to(td_astype(given[2], dtype), extended(o->batch, TD_DIMS(keys, columns)));
    inputs[TDI_ATTENTION_MASK] = by_key_heads(
        o, td_dtype_of(mask) == TD_BOOL ? keep_where(mask, zero, -INFINITY) : td_astype(mask, dtype), keys);
    inputs[TDI_ATTENTION_LIMITS] = td_broadcast_to(limits_of(context, desc, o->rows, keys),
                                                   extended(o->batch, TD_DIMS(o->sharing, o->rows)));
    return td_reshape(tdi_operate(TDI_OPERATION_ATTENTION, "attention", inputs, TDI_ATTENTION_INPUTS,
                                  TDI_SETTINGS(settings)),
                      shape);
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
