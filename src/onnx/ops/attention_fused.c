// The attention ops that ONNX Runtime's optimiser puts in a model.
#include "onnx/ops/attention.h"

// A vector holds each batch's end, and maybe then its start. Else zeros mark the hidden keys. Hidden keys get
// a finite bias, so that a query that sees none attends to all.
static void apply_padding(tdo_call *call, tdo_attention *a, td_tensor *mask) {
    int64_t batch = td_dim(a->queries, 0);
    td_tensor *keys = tdo_steps(call, td_dim(a->keys, 2), 0, 1, 0), *is_seen = mask;
    if (td_rank(mask) == 1 && (td_size(mask) == batch || td_size(mask) == 2 * batch)) {
        is_seen = td_less(keys, td_expand_dims(td_slice(mask, 0, 0, batch, 1), 1));
        if (td_size(mask) > batch)
            is_seen = td_logical_and(
                is_seen, td_greater_equal(keys, td_expand_dims(td_slice(mask, 0, batch, TD_OPEN, 1), 1)));
    } else if (td_rank(mask) != 2 && td_rank(mask) != 3) {
        tdo_fail(call, TD_ERROR_UNSUPPORTED, "its mask has shape %s", tdi_show(td_shape(mask)).text);
    }
    is_seen = tdo_reshape_axes(call, is_seen, 1, 1, td_rank(is_seen) == 2 ? TD_DIMS(1, 1) : TD_DIMS(1));
    td_tensor *filter = td_astype(number(call, tdo_float(call, "mask_filter_value", -10000)), TD_F32);
    a->bias = biased(td_where(is_seen, number(call, 0), filter), a->bias);
}

static td_tensor *attend_padded(tdo_call *call, tdo_attention a, td_tensor *mask, td_tensor *bias) {
    a.scale = tdo_float(call, "scale", 0);
    a.is_causal = tdo_int(call, "unidirectional", 0) && td_dim(a.queries, 2) > 1;
    a.bias = bias;
    if (mask) apply_padding(call, &a, mask);
    return tdo_merge_heads(call, tdo_attend(call, a));
}

// Cuts the last axis of `x` into queries, keys and values.
static tdo_attention unpack(tdo_call *call, td_tensor *x, int64_t query_size, int64_t key_size, int64_t heads,
                            int64_t key_heads) {
    return (tdo_attention){
        .queries = tdo_split_heads(call, td_slice(x, -1, 0, query_size, 1), heads),
        .keys = tdo_split_heads(call, td_slice(x, -1, query_size, query_size + key_size, 1), key_heads),
        .values = tdo_split_heads(call, td_slice(x, -1, query_size + key_size, TD_OPEN, 1), key_heads)};
}

td_tensor *tdo_attend_projected(tdo_call *call, td_tensor *x, td_tensor *mask, td_tensor *past,
                                td_tensor *bias) {
    int64_t heads = tdo_positive(call, "num_heads", 0), third = td_dim(x, -1) / 3;
    td_dims sizes = tdo_list(call, "qkv_hidden_sizes", TDO_NO_SLOT).count
                        ? tdo_settings(call, "qkv_hidden_sizes", 3, 1)
                        : TD_DIMS(third, third);
    tdo_attention a = unpack(call, x, sizes.values[0], sizes.values[1], heads, heads);
    if (past) tdo_prepend_cache(&a, td_select(past, 0, 0), td_select(past, 0, 1));
    if (wants(call, 1)) call->out[1] = td_stack((td_tensor *[]){a.keys, a.values}, 2, 0);
    return attend_padded(call, a, mask, bias);
}

td_tensor *tdo_microsoft_Attention(tdo_call *call) {
    enum { INPUT, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS };
    td_tensor **in = call->in;
    return tdo_attend_projected(call, biased(td_matmul(in[INPUT], in[WEIGHTS]), in[BIAS]), in[MASK], in[PAST],
                                in[SCORE_BIAS]);
}

td_tensor *tdo_microsoft_MultiHeadAttention(tdo_call *call) {
    enum { QUERIES, KEYS, VALUES, BIAS, MASK, SCORE_BIAS, PAST_KEYS, PAST_VALUES };
    td_tensor **in = call->in, *parts[3];
    int64_t heads = tdo_positive(call, "num_heads", 0), used = 0;
    // An operand of five axes packs itself and those after it, as (batch, rows, heads, operands, features).
    int packed = td_rank(in[QUERIES]) == 5 ? QUERIES : td_rank(in[KEYS]) == 5 ? KEYS : BIAS;
    for (int i = QUERIES; i <= VALUES; i++) {
        if (i < packed && !in[i]) return tdo_fail(call, TD_ERROR_FORMAT, "input %d is missing", i);
        bool has_heads = i < packed && td_rank(in[i]) == 4;
        parts[i] = i >= packed ? td_swapaxes(td_select(in[packed], 3, i - packed), 1, 2)
                   : has_heads ? in[i]
                               : tdo_split_heads(call, in[i], heads);
        int64_t size = td_dim(parts[i], 1) * td_dim(parts[i], 3);
        // Keys and values that come by heads have their bias already.
        if (in[BIAS] && !has_heads)
            parts[i] = td_add(parts[i],
                              td_reshape(td_slice(in[BIAS], 0, used, used + size, 1), TD_DIMS(heads, 1, -1)));
        used += size;
    }
    tdo_attention a = {parts[QUERIES], parts[KEYS], parts[VALUES],
                       .scores = wants(call, 3) ? &call->out[3] : NULL, .stage = TDO_MASKED};
    tdo_prepend_cache(&a, in[PAST_KEYS], in[PAST_VALUES]);
    call->out[1] = a.keys, call->out[2] = a.values;
    return attend_padded(call, a, in[MASK], in[SCORE_BIAS]);
}

// A cache of `length` rows: those of `past` before `starts`, then `rows`, then zeros.
static td_tensor *extend_cache(tdo_call *call, td_tensor *past, td_tensor *rows, td_tensor *starts,
                               int64_t length) {
    td_tensor *places = td_subtract(tdo_steps(call, length, 0, 1, 1), starts), *zero = integer(call, 0);
    td_tensor *last = integer(call, td_dim(rows, 2) - 1);
    rows =
        td_where(td_less_equal(places, last), td_take_along_axis(rows, td_clip(places, zero, last), 2), zero);
    return past ? td_where(td_less(places, zero), tdo_crop(past, 2, 0, length), rows) : rows;
}

td_tensor *tdo_microsoft_GroupQueryAttention(tdo_call *call) {
    enum {
        QUERIES,
        KEYS,
        VALUES,
        PAST_KEYS,
        PAST_VALUES,
        LAST_KEYS,
        TOTAL,
        COSINES,
        SINES,
        POSITIONS,
        SCORE_BIAS,
        SINKS
    };
    td_tensor **in = call->in;
    int64_t heads = tdo_positive(call, "num_heads", 0), key_heads = tdo_positive(call, "kv_num_heads", 0);
    int64_t rows = td_dim(in[QUERIES], 1), total = tdo_int_input(call, TOTAL, 0),
            features = td_dim(in[QUERIES], 2) / (heads + 2 * key_heads);
    tdo_attention a =
        in[KEYS] ? (tdo_attention){.queries = tdo_split_heads(call, in[QUERIES], heads),
                                   .keys = tdo_split_heads(call, in[KEYS], key_heads),
                                   .values = tdo_split_heads(call, in[VALUES], key_heads)}
                 : unpack(call, in[QUERIES], heads * features, key_heads * features, heads, key_heads);
    if (total < rows || total > TDO_MOST_SETTING)
        return tdo_fail(call, TD_ERROR_ARGUMENT, "the total length is %" PRId64, total);
    // A first prompt is padded at its end. Later rows end at each batch's last key.
    td_tensor *last = td_reshape(in[LAST_KEYS], TD_DIMS(-1, 1, 1, 1));
    td_tensor *starts = td_multiply(td_add(last, integer(call, 1 - rows)), integer(call, total > rows));
    td_tensor *places = td_add(starts, tdo_steps(call, rows, 0, 1, 1));
    if (tdo_int(call, "do_rotary", 0)) {
        td_tensor *positions = in[POSITIONS] ? in[POSITIONS] : td_reshape(places, TD_DIMS(-1, rows));
        td_tensor *cosines = td_take(in[COSINES], positions, 0), *sines = td_take(in[SINES], positions, 0);
        a.queries = tdo_rotate(call, a.queries, cosines, sines, tdo_int(call, "rotary_interleaved", 0));
        a.keys = tdo_rotate(call, a.keys, cosines, sines, tdo_int(call, "rotary_interleaved", 0));
    }
    int64_t length = total > td_dim(in[PAST_KEYS], 2) ? total : td_dim(in[PAST_KEYS], 2),
            window = tdo_int(call, "local_window_size", -1);
    a.keys =
        td_slice(call->out[1] = extend_cache(call, in[PAST_KEYS], a.keys, starts, length), 2, 0, total, 1);
    a.values = td_slice(call->out[2] = extend_cache(call, in[PAST_VALUES], a.values, starts, length), 2, 0,
                        total, 1);
    td_tensor *keys = tdo_steps(call, total, 0, 1, 0);
    a.visible = td_less_equal(keys, td_minimum(places, last));
    if (window > 0) tdo_restrict(&a, td_less(td_subtract(places, keys), integer(call, window)));
    a.bias = in[SCORE_BIAS] ? td_slice(in[SCORE_BIAS], -1, 0, total, 1) : NULL;
    a.sinks = in[SINKS] ? in[SINKS] : tdo_int(call, "smooth_softmax", 0) == 1 ? number(call, 0) : NULL;
    a.scale = tdo_float(call, "scale", 0);
    a.softcap = tdo_float(call, "softcap", 0);
    return tdo_merge_heads(call, tdo_attend(call, a));
}
