#include "sequence.h"

#include <stdlib.h>
#include <string.h>

#include "architecture.h"

// Passes have few sizes, so that a new prompt finds its plans and kernels cached.
static const int32_t pass_sizes[] = {1, 8, 32, 128, 512};

// In a pass every expert takes every token, which multiplies its activations.
enum { MAX_EXPERT_ROWS = 1 << 14 };

td_tensor *tdi_llm_attend(const llm_pass *pass, int32_t layer, td_tensor *queries,
                          td_tensor *keys_and_values) {
    const llm_config *config = pass->config;
    td_context *context = pass->network->context;
    td_tensor *cache = pass->caches[layer];
    td_error error;
    if (td_assign_at(cache, 1, pass->start, td_swapaxes(keys_and_values, 0, 1), &error))
        return td_poison(context, error.status, error.message);

    td_tensor *keys = td_slice(cache, 0, 0, config->key_heads, 1);
    td_tensor *values = td_slice(cache, 0, config->key_heads, TD_OPEN, 1);
    td_attention_desc desc = {sizeof desc, config->attention_scale, .causal = true, .position = pass->start};
    if (config->slides[layer] && config->window < td_dim(cache, 1)) {
        td_tensor *ages = td_subtract(td_expand_dims(pass->positions, 1),
                                      td_iota(context, TD_I32, TD_DIMS(td_dim(cache, 1))));
        desc.mask = td_less(ages, td_scalar_int(context, config->window));
    }
    td_tensor *attended = td_attention(td_swapaxes(queries, 0, 1), keys, values, &desc);
    return td_reshape(td_swapaxes(attended, 0, 1), TD_DIMS(td_dim(queries, 0), -1));
}

// The last layer's output for the `count` tokens from `position` on.
static td_tensor *forward(const llm_sequence *self, int32_t count) {
    const llm_network *network = self->network;
    td_context *context = network->context;
    td_tensor *start = self->position;
    td_tensor *positions = count == 1 ? start : td_add(start, td_iota(context, TD_I32, TD_DIMS(count)));
    llm_pass pass = {network,      network->config, td_take(self->tokens, positions, 0), positions, start,
                     self->caches, self->is_long};
    const llm_architecture *architecture = network->config->family->architecture;
    // Only the newest output has a handle, so that the earlier ones can share their buffers.
    td_scope scope = td_scope_begin(context);
    td_tensor *x = td_retain(architecture->embed(&pass));
    for (int32_t index = 0; index < network->config->layers; index++) {
        td_scope_end(scope, NULL);
        scope = td_scope_begin(context);
        td_tensor *input = x;
        x = td_retain(architecture->layer(&pass, index, input));
        td_release(input);
    }
    td_tensor *output = td_scope_end(scope, x);
    td_release(x);
    return output;
}

static td_tensor *logits_of(const llm_sequence *self, td_tensor *x) {
    return self->network->config->family->architecture->logits(self->network, x);
}

// NaN counts as the greatest, so any among the logits is the one that is looked at.
static td_status build_step(td_context *context, void *user, td_error *error) {
    llm_sequence *self = user;
    td_status status = td_assign(self->logits, td_select(logits_of(self, forward(self, 1)), 0, 0), error);
    if (!status) status = td_assign(self->position, td_add(self->position, td_scalar_int(context, 1)), error);
    if (status) return status;
    td_tensor *best = td_astype(td_argmax(self->logits, TD_DIMS(0), true), TD_I32);
    td_tensor *token =
        td_where(td_isfinite(td_take(self->logits, best, 0)), best, td_scalar_int(context, -1));
    return td_assign_at(self->tokens, 0, self->position, token, error);
}

static void forget_step(llm_sequence *self) {
    td_program_destroy(self->step);
    self->step = NULL;
}

void tdi_llm_sequence_destroy(llm_sequence *self) {
    forget_step(self);
    for (int32_t layer = 0; self->caches && layer < self->network->config->layers; layer++)
        td_release(self->caches[layer]);
    td_release(self->tokens);
    td_release(self->position);
    td_release(self->logits);
    free(self->caches);
    free(self->history);
}

uint64_t tdi_llm_cache_bytes(const llm_sequence *self) {
    const llm_config *config = self->network->config;
    return (uint64_t)2 * config->key_heads * self->capacity * config->head_width *
           td_dtype_size(self->cache_dtype) * config->layers;
}

// Replaces a variable, if there is one, by one of this shape that starts with the same values along `axis`.
static td_status grow(llm_sequence *self, td_tensor **variable, td_dtype dtype, td_dims shape, int axis,
                      td_error *error) {
    if (td_dim(*variable, axis) >= shape.values[axis]) return TD_OK;
    td_context *context = self->network->context;
    td_scope scope = td_scope_begin(context);
    td_tensor *grown = td_variable(td_zeros(context, dtype, shape));
    td_status status = td_check(grown, error);
    if (!status && *variable)
        status = td_assign(td_slice(grown, axis, 0, td_dim(*variable, axis), 1), *variable, error);
    if (!status) status = td_eval(&grown, 1, error);
    if (!status) {
        td_release(*variable);
        *variable = td_retain(grown);
    }
    td_scope_end(scope, NULL);
    return status;
}

td_status tdi_llm_reserve(llm_sequence *self, int64_t capacity, td_error *error) {
    if (capacity <= self->capacity || self->capacity == self->limit) return TD_OK;
    if (capacity < 2 * (int64_t)self->capacity) capacity = 2 * (int64_t)self->capacity;
    if (capacity > self->limit) capacity = self->limit;
    const llm_config *config = self->network->config;
    int32_t *history = realloc(self->history, (size_t)(capacity + 1) * sizeof *history);
    if (history) self->history = history;
    if (!self->caches) self->caches = calloc(config->layers, sizeof(td_tensor *));
    if (!history || !self->caches) return tdi_fail(error, TD_ERROR_MEMORY, "out of memory");

    forget_step(self);
    td_status status = grow(self, &self->tokens, TD_I32, TD_DIMS(capacity + 1), 0, error);
    if (!status) status = grow(self, &self->position, TD_I32, TD_DIMS(1), 0, error);
    if (!status) status = grow(self, &self->logits, TD_F32, TD_DIMS(config->vocabulary), 0, error);
    td_dims shape = TD_DIMS(2 * (int64_t)config->key_heads, capacity, config->head_width);
    for (int32_t layer = 0; layer < config->layers && !status; layer++)
        status = grow(self, &self->caches[layer], self->cache_dtype, shape, 1, error);
    if (!status) status = td_flush(self->network->context, error);
    if (!status) self->capacity = (int32_t)capacity;
    return status;
}

void tdi_llm_truncate(llm_sequence *self, int32_t length) {
    if (length < self->length) self->length = length;
    if (self->cached > self->length) self->cached = self->length;
}

static td_status append(llm_sequence *self, const int32_t *tokens, int32_t count, td_error *error) {
    td_scope scope = td_scope_begin(self->network->context);
    td_tensor *place = td_slice(self->tokens, 0, self->length, self->length + count, 1);
    td_status status = td_write(place, tokens, count * sizeof *tokens, error);
    td_scope_end(scope, NULL);
    if (status) return status;
    memcpy(self->history + self->length, tokens, count * sizeof *tokens);
    self->length += count;
    return TD_OK;
}

td_status tdi_llm_replace_last(llm_sequence *self, int32_t token, td_error *error) {
    tdi_llm_truncate(self, self->length - 1);
    return append(self, &token, 1, error);
}

// A pass may run past the tokens, since what it leaves in the cache there is written again before any query
// sees it. It may not run past the cache, and at least half of it should be of use.
static int32_t pass_size(const llm_sequence *self, int32_t wanted, int32_t room) {
    int32_t size = 1, experts = self->network->config->experts;
    if (room > self->pass_tokens) room = self->pass_tokens;
    if (experts && room > MAX_EXPERT_ROWS / experts) room = MAX_EXPERT_ROWS / experts;
    for (size_t i = 0; i < LLM_COUNT(pass_sizes); i++)
        if (size < wanted && pass_sizes[i] <= room && (pass_sizes[i] <= 2 * wanted || size == 1))
            size = pass_sizes[i];
    return size;
}

td_status tdi_llm_set_tokens(llm_sequence *self, const int32_t *tokens, size_t count, int32_t more,
                             td_error *error) {
    int32_t vocabulary = self->network->config->vocabulary, shared = 0;
    if (count == 0) return tdi_fail(error, TD_ERROR_ARGUMENT, "there is no token to start from");
    if (count + (more > 0) > (size_t)self->limit)
        return tdi_fail(error, TD_ERROR_LIMIT,
                        "the prompt is too long: it has %zu tokens, and the %s context is %d", count,
                        self->limit == self->network->config->context ? "model's" : "conversation's",
                        (int)self->limit);
    for (size_t i = 0; i < count; i++)
        if (tokens[i] < 0 || tokens[i] >= vocabulary)
            return tdi_fail(error, TD_ERROR_INDEX, "token %d is outside the model's vocabulary of %d",
                            (int)tokens[i], (int)vocabulary);
    // The last token is always computed, for its logits.
    int32_t last = (int32_t)count - 1;
    while (shared < self->length && shared < last && self->history[shared] == tokens[shared]) shared++;
    tdi_llm_truncate(self, shared);

    int64_t reach = self->cached, end = (int64_t)count + more;
    while (reach < last) reach += pass_size(self, (int32_t)(last - reach), INT32_MAX);
    td_status status = end > self->capacity ? tdi_llm_reserve(self, reach > end ? reach : end, error) : TD_OK;
    return status ? status : append(self, tokens + shared, (int32_t)count - shared, error);
}

// LongRoPE turns every key of a long text by other angles, so crossing the line starts the cache anew.
bool tdi_llm_needs_pass(llm_sequence *self) {
    bool is_long =
        self->network->frequencies[0][true] && self->length > self->network->config->ropes[0].trained_context;
    if (is_long != self->is_long) {
        self->is_long = is_long;
        self->cached = 0;
        forget_step(self);
    }
    return self->cached < self->length - 1;
}

static td_status seek(llm_sequence *self, int32_t position, td_error *error) {
    if (position == self->device_position) return TD_OK;
    td_status status = td_write(self->position, &position, sizeof position, error);
    if (!status) self->device_position = position;
    return status;
}

// One pass towards token `end`. If there are `rows`, the last of them get the logits up to that token.
static td_status run_pass(llm_sequence *self, int32_t end, td_tensor *rows, td_error *error) {
    td_context *context = self->network->context;
    int32_t first = self->cached, wanted = end - first,
            size = pass_size(self, wanted, self->capacity - first);
    int32_t used = size < wanted ? size : wanted;
    td_status status = seek(self, first, error);
    if (status) return status;
    td_scope scope = td_scope_begin(context);
    td_tensor *x = forward(self, size);
    int64_t row = td_dim(rows, 0) - wanted, skipped = row < 0 ? -row : 0;
    status = td_check(x, error);
    if (!status && skipped < used)
        status = td_assign(td_slice(rows, 0, row + skipped, row + used, 1),
                           logits_of(self, td_slice(x, 0, skipped, used, 1)), error);
    td_scope_end(scope, NULL);
    if (!status) status = td_flush(context, error);
    if (!status) self->cached += used;
    return status;
}

td_status tdi_llm_pass_on(llm_sequence *self, td_error *error) {
    return run_pass(self, self->length - 1, NULL, error);
}

td_tensor *tdi_llm_score(llm_sequence *self, int32_t first) {
    td_context *context = self->network->context;
    td_tensor *rows = td_variable(
        td_zeros(context, TD_F32, TD_DIMS(self->length - first, self->network->config->vocabulary)));
    tdi_llm_needs_pass(self);
    if (self->cached > first) self->cached = first;
    td_error error;
    td_status status = td_check(rows, &error);
    while (!status && self->cached < self->length) status = run_pass(self, self->length, rows, &error);
    return status ? td_poison(context, status, error.message) : td_snapshot(rows);
}

td_status tdi_llm_prepare_step(llm_sequence *self, int64_t capacity, td_error *error) {
    td_status status = tdi_llm_reserve(self, capacity, error);
    if (status || self->step) return status;
    self->step = td_record(self->network->context, build_step, self, error);
    return self->step ? TD_OK : error->status;
}

td_status tdi_llm_step_on(llm_sequence *self, td_error *error) {
    td_context *context = self->network->context;
    td_status status = tdi_llm_prepare_step(self, self->length, error);
    if (!status) status = seek(self, self->length - 1, error);
    if (!status) status = td_program_run(self->step, error);
    if (status) return status;
    self->cached = self->device_position = self->length++;
    return td_flush(context, error);
}
