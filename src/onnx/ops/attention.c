#include "onnx/ops/attention.h"

td_tensor *tdo_split_heads(tdo_call *call, td_tensor *x, int64_t heads) {
    if (td_check(x, NULL) != TD_OK) return x;
    if (td_rank(x) != 3 || heads < 1 || td_dim(x, 2) % heads)
        return tdo_fail_shapes(call, "features that make whole heads");
    return td_swapaxes(tdo_reshape_axes(call, x, 2, 3, TD_DIMS(heads, td_dim(x, 2) / heads)), 1, 2);
}

td_tensor *tdo_merge_heads(tdo_call *call, td_tensor *x) {
    return tdo_reshape_axes(call, td_swapaxes(x, 1, 2), 2, 4, TD_DIMS(td_dim(x, 1) * td_dim(x, 3)));
}

void tdo_restrict(tdo_attention *attention, td_tensor *visible) {
    attention->visible = attention->visible ? td_logical_and(attention->visible, visible) : visible;
}

void tdo_prepend_cache(tdo_attention *attention, td_tensor *keys, td_tensor *values) {
    if (!keys && !values) return;
    attention->position = td_dim(keys, 2);
    attention->keys = td_concat((td_tensor *[]){keys, attention->keys}, 2, 2);
    attention->values = td_concat((td_tensor *[]){values, attention->values}, 2, 2);
}

static td_tensor *for_each_query_head(td_tensor *x, td_tensor *queries) {
    return td_dim(x, 1) ? td_repeat(widened(x), td_dim(queries, 1) / td_dim(x, 1), 1) : x;
}

static td_tensor *attend_in_steps(tdo_call *call, tdo_attention a) {
    td_tensor *stages[TDO_NORMALISED + 1], *least = number(call, -INFINITY), *zero = number(call, 0);
    int64_t rows = td_dim(a.queries, 2), keys = td_dim(a.keys, 2);
    td_tensor *scores = td_matmul(widened(a.queries), td_transpose(for_each_query_head(a.keys, a.queries)));
    scores = stages[TDO_SCALED] =
        times(scores, a.scale != 0 ? a.scale : 1 / sqrt((double)td_dim(a.queries, 3)));
    scores = stages[TDO_CAPPED] =
        a.softcap > 0 ? times(td_tanh(times(scores, 1 / a.softcap)), a.softcap) : scores;
    if (a.is_causal)
        tdo_restrict(&a,
                     td_less_equal(tdo_steps(call, keys, 0, 1, 0), tdo_steps(call, rows, a.position, 1, 1)));
    scores = biased(scores, a.bias);
    scores = stages[TDO_MASKED] = a.visible ? td_where(a.visible, scores, least) : scores;
    if (a.sinks) {
        td_tensor *sinks =
            td_full(td_dtype_of(scores), td_shape(td_slice(scores, 3, 0, 1, 1)), tdo_append_axes(a.sinks, 2));
        scores = td_concat((td_tensor *[]){scores, sinks}, 2, 3);
    }
    // A query that sees no key gives zeros.
    td_tensor *sees = td_any(td_not_equal(scores, least), TD_DIMS(3), true);
    scores = td_where(sees, td_softmax(td_where(sees, scores, zero), 3), zero);
    scores = stages[TDO_NORMALISED] = td_slice(scores, 3, 0, keys, 1);
    if (a.scores) *a.scores = td_astype(stages[a.stage], td_dtype_of(a.queries));
    return td_astype(td_matmul(scores, for_each_query_head(a.values, a.queries)), td_dtype_of(a.queries));
}

td_tensor *tdo_attend(tdo_call *call, tdo_attention a) {
    td_tensor *operands[] = {a.queries, a.keys, a.values};
    for (size_t i = 0; i < TDI_COUNT(operands); i++) {
        if (td_check(operands[i], NULL) != TD_OK) return operands[i];
        if (td_rank(operands[i]) != 4) return tdo_fail_shapes(call, "queries, keys and values with heads");
    }
    if (a.scores || a.softcap > 0 || a.sinks) return attend_in_steps(call, a);
    td_attention_desc desc = {sizeof desc, a.scale, a.is_causal, a.bias ? a.bias : a.visible,
                              a.is_causal && a.position ? integer(call, a.position) : NULL};
    if (a.bias && a.visible) desc.mask = td_where(a.visible, a.bias, number(call, -INFINITY));
    return td_attention(a.queries, a.keys, a.values, &desc);
}

// Keys that a short mask does not reach are hidden.
static void apply_mask(tdo_call *call, tdo_attention *a, td_tensor *mask) {
    int64_t keys = td_dim(a->keys, 2), given = td_dim(mask, -1);
    if (td_rank(mask) && given < keys) {
        tdo_restrict(a, td_less(tdo_steps(call, keys, 0, 1, 0), integer(call, given)));
        mask = tdo_crop(mask, td_rank(mask) - 1, 0, keys);
    }
    if (td_dtype_of(mask) == TD_BOOL)
        tdo_restrict(a, mask);
    else
        a->bias = td_astype(mask, td_dtype_of(a->queries));
}

// `lengths`, which may be NULL, says how much of each batch's keys is filled. The queries are the last of
// those.
static void apply_places(tdo_call *call, tdo_attention *a, td_tensor *lengths) {
    int64_t rows = td_dim(a->queries, 2), left = tdo_int(call, "left_window_size", -1),
            right = tdo_int(call, "right_window_size", -1);
    td_tensor *keys = tdo_steps(call, td_dim(a->keys, 2), 0, 1, 0);
    td_tensor *places = tdo_steps(call, rows, lengths ? -rows : a->position, 1, 1);
    if (lengths) {
        lengths = tdo_append_axes(td_astype(lengths, TD_I32), 3);
        places = td_add(places, lengths);
        tdo_restrict(a, td_less(keys, lengths));
        if (a->is_causal) right = 0;
        a->is_causal = false;
    }
    if (left >= 0) tdo_restrict(a, td_less_equal(td_subtract(places, keys), integer(call, left)));
    if (right >= 0) tdo_restrict(a, td_less_equal(td_subtract(keys, places), integer(call, right)));
}

td_tensor *tdo_op_Attention(tdo_call *call) {
    enum { QUERIES, KEYS, VALUES, MASK, PAST_KEYS, PAST_VALUES, LENGTHS };
    td_tensor **in = call->in;
    int64_t stage = tdo_int(call, "qk_matmul_output_mode", 0);
    if (stage < 0 || stage > TDO_NORMALISED)
        return tdo_fail(call, TD_ERROR_FORMAT, "qk_matmul_output_mode is %" PRId64, stage);
    tdo_attention a = {in[QUERIES],
                       in[KEYS],
                       in[VALUES],
                       .is_causal = tdo_int(call, "is_causal", 0),
                       .scale = tdo_float(call, "scale", 0),
                       .softcap = tdo_float(call, "softcap", 0),
                       .scores = wants(call, 3) ? &call->out[3] : NULL,
                       .stage = (tdo_stage)stage};
    bool is_merged = td_rank(a.queries) == 3;
    if (is_merged) {
        a.queries = tdo_split_heads(call, a.queries, tdo_positive(call, "q_num_heads", 0));
        a.keys = tdo_split_heads(call, a.keys, tdo_positive(call, "kv_num_heads", 0));
        a.values = tdo_split_heads(call, a.values, tdo_positive(call, "kv_num_heads", 0));
    }
    tdo_prepend_cache(&a, in[PAST_KEYS], in[PAST_VALUES]);
    call->out[1] = a.keys, call->out[2] = a.values;
    if (in[MASK]) apply_mask(call, &a, in[MASK]);
    apply_places(call, &a, in[LENGTHS]);
    if (tdo_float(call, "scale", 1) == 0) a.queries = times(a.queries, 0);
    if (tdo_dtype(call, "softmax_precision", TD_F32) == TD_F64) a.queries = td_astype(a.queries, TD_F64);
    td_tensor *result = td_astype(tdo_attend(call, a), call->values[QUERIES]->dtype);
    if (a.scores) *a.scores = td_astype(*a.scores, call->values[QUERIES]->dtype);
    return is_merged ? tdo_merge_heads(call, result) : result;
}

td_tensor *tdo_rotate(tdo_call *call, td_tensor *x, td_tensor *cosines, td_tensor *sines,
                      bool is_interleaved) {
    int64_t pairs = td_dim(cosines, -1);
    int member = is_interleaved ? -1 : -2;
    td_tensor *own = tdo_reshape_axes(call, widened(td_slice(x, 3, 0, 2 * pairs, 1)), 3, 4,
                                      is_interleaved ? TD_DIMS(pairs, 2) : TD_DIMS(2, pairs));
    td_tensor *other =
        td_multiply(td_flip(own, TD_DIMS(member)), td_expand_dims(td_expand_dims(sines, -3), member));
    other = td_where(tdo_steps(call, 2, 0, 1, !is_interleaved), other, td_negative(other));
    td_tensor *turned = td_add(td_multiply(own, td_expand_dims(td_expand_dims(cosines, -3), member)), other);
    turned = td_astype(tdo_reshape_axes(call, turned, 3, 5, TD_DIMS(2 * pairs)), td_dtype_of(x));
    if (2 * pairs == td_dim(x, 3)) return turned;
    return td_concat((td_tensor *[]){turned, td_slice(x, 3, 2 * pairs, TD_OPEN, 1)}, 2, 3);
}

// `positions` may be NULL.
static td_tensor *embed(tdo_call *call, td_tensor *const *tables, td_tensor *positions, int64_t heads) {
    td_tensor *x = call->in[0], *angles[2];
    bool is_merged = td_rank(x) == 3;
    if (is_merged) x = tdo_split_heads(call, x, heads);
    int64_t features = tdo_int(call, "rotary_embedding_dim", 0);
    for (int i = 0; i < 2; i++)
        angles[i] = td_slice(positions ? td_take(tables[i], positions, 0) : tables[i], -1, 0,
                             (features ? features : td_dim(x, 3)) / 2, 1);
    x = tdo_rotate(call, x, angles[0], angles[1], tdo_int(call, "interleaved", 0));
    return is_merged ? tdo_merge_heads(call, x) : x;
}

td_tensor *tdo_op_RotaryEmbedding(tdo_call *call) {
    return embed(call, call->in + 1, call->in[3], tdo_int(call, "num_heads", 0));
}

td_tensor *tdo_microsoft_RotaryEmbedding(tdo_call *call) {
    td_tensor *x = call->in[0], *positions = call->in[1];
    int64_t heads = tdo_int(call, "num_heads", 0), pairs = td_dim(call->in[2], -1);
    if (tdo_float(call, "scale", 1) != 1) return tdo_fail(call, TD_ERROR_UNSUPPORTED, "its scale is not 1");
    if (td_rank(positions) < 2) positions = td_add(positions, tdo_steps(call, td_dim(x, -2), 0, 1, 0));
    return embed(call, call->in + 2, positions, heads || !pairs ? heads : td_dim(x, 2) / (2 * pairs));
}
