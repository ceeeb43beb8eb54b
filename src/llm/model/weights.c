// Reading, joining and keeping weights.
#include "weights.h"

#include <stdlib.h>

td_tensor *tdi_llm_join_rows(td_tensor **parts, size_t count) {
    td_dtype dtype = td_dtype_of(parts[0]);
    bool is_packed = td_dtype_block(dtype) > 1;
    for (size_t i = 0; i < count; i++) is_packed &= td_dtype_of(parts[i]) == dtype;
    if (count == 1 || !is_packed) return count == 1 ? parts[0] : td_concat(parts, count, 0);
    // Blocks go as bytes, or they would become floats.
    for (size_t i = 0; i < count; i++) parts[i] = td_bitcast(parts[i], TD_U8);
    return td_bitcast(td_concat(parts, count, 0), dtype);
}

static td_tensor *stack_experts(const llm_source *source, td_context *context, const llm_weight *weight) {
    size_t count = (size_t)weight->shape[0];
    td_tensor **parts = calloc(count, sizeof *parts);
    if (!parts) return td_poison(context, TD_ERROR_MEMORY, "out of memory");
    for (size_t i = 0; i < count; i++) parts[i] = source->load(source->user, context, weight->entries[i]);
    td_tensor *stacked = td_reshape(tdi_llm_join_rows(parts, count), tdi_llm_weight_shape(weight));
    free(parts);
    return stacked;
}

td_tensor *tdi_llm_read_weight(const llm_source *source, td_context *context, const llm_weight *weight) {
    if (weight->layout == LAYOUT_APART) return stack_experts(source, context, weight);
    td_tensor *x = source->load(source->user, context, weight->entries[0]);
    if (weight->layout == LAYOUT_LESS_ONE) return td_add(td_astype(x, TD_F32), td_scalar(context, 1));
    return weight->layout == LAYOUT_TRANSPOSED ? td_transpose(x) : x;
}

static td_status keep(llm_network *self, td_tensor **place, td_tensor *x, td_error *error) {
    td_status status = td_eval(&x, 1, error);
    if (status) return status;
    self->bytes += (uint64_t)td_size(x) / td_dtype_block(td_dtype_of(x)) * td_dtype_size(td_dtype_of(x));
    *place = td_retain(x);
    return TD_OK;
}

// The weights from `first` to `end` fill one role.
static td_status load_role(llm_network *self, const llm_source *source, const llm_weight *first,
                           const llm_weight *end, td_error *error) {
    td_tensor *weights[LLM_MAX_PARTS] = {0}, *biases[LLM_MAX_PARTS] = {0};
    size_t count = 0;
    td_status status = TD_OK;
    for (const llm_weight *each = first; each < end && !status; each++) {
        td_tensor *x = tdi_llm_read_weight(source, self->context, each);
        *(each->is_bias ? &biases[count - 1] : &weights[count++]) = x;
        status = td_check(x, error);
    }
    llm_parts *parts = &self->layers[first->layer][first->role];
    for (size_t start = 0, stop = 1; stop <= count && !status; stop++) {
        if (stop < count && td_dtype_of(weights[stop]) == td_dtype_of(weights[start]) &&
            td_dtype_of(biases[stop]) == td_dtype_of(biases[start]))
            continue;
        if (biases[start])
            status = keep(self, &parts->biases[parts->count], tdi_llm_join_rows(biases + start, stop - start),
                          error);
        if (!status)
            status = keep(self, &parts->weights[parts->count],
                          tdi_llm_join_rows(weights + start, stop - start), error);
        parts->count++;
        start = stop;
    }
    return status;
}

static td_status make_frequencies(llm_network *self, bool slides, bool is_long, td_error *error) {
    const llm_rope *rope = &self->config->ropes[slides];
    td_tensor *stored = self->layers[0][is_long ? ROLE_LONG_DIVISORS : ROLE_DIVISORS].weights[0];
    if (is_long && !stored && !rope->divisors[1]) return TD_OK;
    int32_t width = self->config->rotary_width, pairs = width / 2;
    float values[MAX_HEADS / 2];
    for (int32_t pair = 0; pair < pairs; pair++) {
        double divisor =
            rope->divisors[is_long] ? rope->divisors[is_long][pair] : tdi_llm_rope_divisor(rope, pair, width);
        values[pair] = (float)(tdi_llm_rope_frequency(rope, pair, width) / divisor);
    }
    td_tensor *x = td_from_host(self->context, TD_F32, TD_DIMS(pairs), values, pairs * sizeof *values);
    return keep(self, &self->frequencies[slides][is_long], stored ? td_divide(x, stored) : x, error);
}

static td_status make_tables(llm_network *self, td_error *error) {
    int64_t key_heads = self->config->key_heads;
    td_tensor *is_key = td_less(td_iota(self->context, TD_I32, TD_DIMS(2 * key_heads)),
                                td_scalar_int(self->context, key_heads));
    td_status status = keep(self, &self->is_key, td_astype(is_key, TD_I32), error);
    for (int i = 0; i < 4 && !status; i++) status = make_frequencies(self, i / 2, i % 2, error);
    return status;
}

td_status tdi_llm_network_load(llm_network *self, td_context *context, const llm_config *config,
                               const llm_source *source, llm_buffer weights, td_error *error) {
    *self = (llm_network){context, config, .layers = calloc(config->layers, sizeof *self->layers)};
    td_status status = self->layers ? TD_OK : tdi_fail(error, TD_ERROR_MEMORY, "out of memory");
    const llm_weight *first = (const llm_weight *)weights.data, *last = first + weights.size / sizeof *first;
    for (const llm_weight *end = first; first < last && !status; first = end) {
        while (end < last && end->role == first->role && end->layer == first->layer) end++;
        td_scope scope = td_scope_begin(context);
        status = load_role(self, source, first, end, error);
        td_scope_end(scope, NULL);
    }
    td_scope scope = td_scope_begin(context);
    if (!status && config->rotary_width) status = make_tables(self, error);
    td_scope_end(scope, NULL);
    if (!status) status = td_flush(context, error);
    // The matrices that were joined have left their buffers in the pool.
    td_context_trim(context, 0);
    return status;
}

void tdi_llm_network_destroy(llm_network *self) {
    for (int32_t layer = 0; self->layers && layer < self->config->layers; layer++)
        for (const llm_parts *parts = self->layers[layer]; parts < self->layers[layer] + ROLE_COUNT; parts++)
            for (size_t i = 0; i < parts->count; i++) {
                td_release(parts->weights[i]);
                td_release(parts->biases[i]);
            }
    for (int i = 0; i < 4; i++) td_release(self->frequencies[i / 2][i % 2]);
    td_release(self->is_key);
    free(self->layers);
    *self = (llm_network){0};
}

td_tensor *tdi_llm_apply(const llm_parts *parts, td_tensor *x) {
    td_tensor *outputs[LLM_MAX_PARTS] = {0};
    for (size_t i = 0; i < parts->count; i++) outputs[i] = td_linear(x, parts->weights[i], parts->biases[i]);
    return parts->count == 1 ? outputs[0] : td_concat(outputs, parts->count, -1);
}
