// The sequence, its cache of keys and values, and the passes that extend them.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "architecture.h"

// Passes have few sizes, so that a new prompt finds its plans and kernels cached.
static const int32_t pass_sizes[] = {1, 8, 32, 128, 512};

struct llm_model {
    td_context *context;
    llm_config config;
    llm_loader loader;
    void *weights;
    td_tensor *tokens, *logits, **caches;
    td_tensor *position; ///< Of the next pass's first token.
    td_program *step;
    int32_t capacity, length;
    int32_t cached;          ///< The tokens whose keys and values are in the caches.
    int32_t device_position; ///< What `position` holds.
};

td_status llm_fail(td_error *error, td_status status, const char *format, ...) {
    if (!error) return status;
    *error = (td_error){.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}

td_tensor *llm_attend(const llm_pass *pass, int32_t layer, td_tensor *queries, td_tensor *keys_and_values) {
    td_tensor *cache = pass->caches[layer];
    td_error error;
    if (td_assign_at(cache, 1, pass->start, td_swapaxes(keys_and_values, 0, 1), &error))
        return td_poison(pass->context, error.status, error.message);

    td_tensor *keys = td_slice(cache, 0, 0, pass->config->key_heads, 1);
    td_tensor *values = td_slice(cache, 0, pass->config->key_heads, TD_OPEN, 1);
    td_attention_desc desc = {.struct_size = sizeof desc, .causal = true, .position = pass->start};
    td_tensor *attended = td_attention(td_swapaxes(queries, 0, 1), keys, values, &desc);
    return td_reshape(td_swapaxes(attended, 0, 1), TD_DIMS(td_dim(queries, 0), -1));
}

// The last layer's output for the `count` tokens from `position` on.
static td_tensor *forward(const llm_model *model, int32_t count) {
    td_tensor *start = model->position;
    td_tensor *positions =
        count == 1 ? start : td_add(start, td_iota(model->context, TD_I32, TD_DIMS(count)));
    llm_pass pass = {model->context, &model->config, td_take(model->tokens, positions, 0),
                     positions,      start,          model->caches};
    const llm_architecture *architecture = model->config.architecture;
    // Only the newest output has a handle, so that the earlier ones can share their buffers.
    td_scope scope = td_scope_begin(model->context);
    td_tensor *x = td_retain(architecture->embed(model->weights, &pass));
    for (int32_t index = 0; index < model->config.layers; index++) {
        td_scope_end(scope, NULL);
        scope = td_scope_begin(model->context);
        td_tensor *input = x;
        x = td_retain(architecture->layer(model->weights, &pass, index, input));
        td_release(input);
    }
    td_tensor *output = td_scope_end(scope, x);
    td_release(x);
    return output;
}

static td_tensor *logits_of(const llm_model *model, td_tensor *x) {
    return model->config.architecture->logits(model->weights, &model->config, x);
}

static td_status build_step(td_context *context, void *user, td_error *error) {
    llm_model *model = user;
    td_status status = td_assign(model->logits, td_select(logits_of(model, forward(model, 1)), 0, 0), error);
    if (!status)
        status = td_assign(model->position, td_add(model->position, td_scalar_int(context, 1)), error);
    if (status) return status;
    return td_assign_at(model->tokens, 0, model->position, td_argmax(model->logits, TD_DIMS(0), true), error);
}

static td_tensor *new_variable(llm_model *model, td_dtype dtype, td_dims shape) {
    return td_retain(td_variable(td_zeros(model->context, dtype, shape)));
}

static td_status load(llm_model *model, td_dtype cache_dtype, td_error *error) {
    const llm_config *config = &model->config;
    config->architecture->load(model->weights, &model->loader);
    if (model->loader.error.status)
        return llm_fail(error, model->loader.error.status, "%s", model->loader.error.message);

    td_dims cache_shape = TD_DIMS(2 * (int64_t)config->key_heads, model->capacity, config->head_width);
    for (int32_t layer = 0; layer < config->layers; layer++)
        model->caches[layer] = new_variable(model, cache_dtype, cache_shape);
    model->tokens = new_variable(model, TD_I32, TD_DIMS(model->capacity + 1));
    model->position = new_variable(model, TD_I32, TD_DIMS(1));
    model->logits = new_variable(model, TD_F32, TD_DIMS(td_dim(model->loader.kept[0], 0)));
    return td_flush(model->context, error);
}

llm_model *llm_create(td_context *context, const llm_config *config, const llm_source *source,
                      int32_t capacity, td_dtype cache_dtype, td_error *error) {
    if (capacity < 1 || capacity > config->context) {
        llm_fail(error, TD_ERROR_LIMIT, "a context of %d tokens was asked for, but the model's is 1 to %d",
                 (int)capacity, (int)config->context);
        return NULL;
    }
    const llm_architecture *architecture = config->architecture;
    llm_model *model = calloc(1, sizeof *model);
    if (model) {
        *model = (llm_model){.context = context, .config = *config, .capacity = capacity};
        model->loader = (llm_loader){.context = context, .config = &model->config, .source = source};
        model->weights = calloc(1, architecture->model_size + config->layers * architecture->layer_size);
        model->caches = calloc(config->layers, sizeof(td_tensor *));
    }
    td_scope scope = td_scope_begin(context);
    td_status status = model && model->weights && model->caches
                           ? load(model, cache_dtype, error)
                           : llm_fail(error, TD_ERROR_MEMORY, "out of memory");
    td_scope_end(scope, NULL);
    // The matrices that were joined have left their buffers in the pool.
    td_context_trim(context, 0);
    if (model && !status && (model->step = td_record(context, build_step, model, error))) return model;
    llm_destroy(model);
    return NULL;
}

void llm_destroy(llm_model *model) {
    if (!model) return;
    td_program_destroy(model->step);
    for (int32_t layer = 0; model->caches && layer < model->config.layers; layer++)
        td_release(model->caches[layer]);
    td_release(model->tokens);
    td_release(model->position);
    td_release(model->logits);
    llm_unload(&model->loader);
    free(model->caches);
    free(model->weights);
    free(model);
}

int32_t llm_vocabulary(const llm_model *model) { return (int32_t)td_size(model->logits); }
int32_t llm_length(const llm_model *model) { return model->length; }
td_tensor *llm_tokens(const llm_model *model) { return model->tokens; }
td_tensor *llm_logits(const llm_model *model) { return model->logits; }
uint64_t llm_weight_bytes(const llm_model *model) { return model->loader.bytes; }

uint64_t llm_cache_bytes(const llm_model *model) {
    td_tensor *cache = model->caches[0];
    return (uint64_t)td_size(cache) * td_dtype_size(td_dtype_of(cache)) * model->config.layers;
}

void llm_truncate(llm_model *model, int32_t length) {
    if (length < model->length) model->length = length > 0 ? length : 0;
    if (model->cached > model->length) model->cached = model->length;
}

static td_status seek(llm_model *model, int32_t position, td_error *error) {
    if (position == model->device_position) return TD_OK;
    td_status status = td_write(model->position, &position, sizeof position, error);
    if (!status) model->device_position = position;
    return status;
}

static td_status append(llm_model *model, const int32_t *tokens, int32_t count, td_error *error) {
    if (count < 1) return llm_fail(error, TD_ERROR_ARGUMENT, "there is no token to feed");
    if (count > model->capacity + 1 - model->length)
        return llm_fail(error, TD_ERROR_LIMIT, "%d tokens after %d do not fit in a context of %d", (int)count,
                        (int)model->length, (int)model->capacity);
    for (int32_t i = 0; i < count; i++)
        if (tokens[i] < 0 || tokens[i] >= llm_vocabulary(model))
            return llm_fail(error, TD_ERROR_INDEX, "token %d is outside the model's vocabulary of %d",
                            (int)tokens[i], (int)llm_vocabulary(model));
    td_scope scope = td_scope_begin(model->context);
    td_tensor *place = td_slice(model->tokens, 0, model->length, model->length + count, 1);
    td_status status = td_write(place, tokens, count * sizeof *tokens, error);
    td_scope_end(scope, NULL);
    if (!status) model->length += count;
    return status;
}

// A pass may run past the tokens, since what it leaves in the cache there is written again before any
// query sees it. It may not run past the cache, and at least half of it should be of use.
static int32_t pass_size(int32_t wanted, int32_t room) {
    int32_t size = 1;
    for (size_t i = 0; i < sizeof pass_sizes / sizeof *pass_sizes; i++)
        if (size < wanted && pass_sizes[i] <= room && (pass_sizes[i] <= 2 * wanted || size == 1))
            size = pass_sizes[i];
    return size;
}

int32_t llm_capacity_for(const llm_config *config, int32_t prompt, int32_t count) {
    int64_t reach = 0;
    while (reach < prompt - 1) reach += pass_size((int32_t)(prompt - 1 - reach), INT32_MAX);
    if (reach < (int64_t)prompt + count) reach = (int64_t)prompt + count;
    return reach < config->context ? (int32_t)reach : config->context;
}

// The sum of -log(probability) that the first `count` rows give to the tokens after `first`.
static td_tensor *surprise(const llm_model *model, td_tensor *x, int32_t first, int32_t count) {
    td_tensor *rows = logits_of(model, td_slice(x, 0, 0, count, 1));
    int64_t vocabulary = llm_vocabulary(model);
    td_tensor *row_starts = td_arange_int(model->context, TD_I32, 0, count * vocabulary, vocabulary);
    td_tensor *places = td_add(row_starts, td_slice(model->tokens, 0, first + 1, first + 1 + count, 1));
    td_tensor *chosen = td_take(td_reshape(rows, TD_DIMS(-1)), places, 0);
    return td_sum(td_subtract(td_logsumexp(rows, TD_DIMS(1), false), chosen), TD_ALL_AXES, false);
}

// Logits are computed only for `total`, a variable or NULL.
static td_status feed(llm_model *model, const int32_t *tokens, int32_t count, td_tensor *total,
                      td_error *error) {
    // The first new token is scored by the logits of the one before it.
    if (total && model->length > 0) model->cached = model->length - 1;
    td_status status = append(model, tokens, count, error);
    while (!status && model->cached < model->length - 1) {
        int32_t first = model->cached;
        int32_t wanted = model->length - 1 - first, size = pass_size(wanted, model->capacity - first);
        int32_t used = size < wanted ? size : wanted;
        if ((status = seek(model, first, error))) break;
        td_scope scope = td_scope_begin(model->context);
        td_tensor *x = forward(model, size);
        status = total ? td_assign(total, td_add(total, surprise(model, x, first, used)), error)
                       : td_check(x, error);
        td_scope_end(scope, NULL);
        if (!status) status = td_flush(model->context, error);
        if (!status) model->cached += used;
    }
    return status;
}

td_status llm_feed(llm_model *model, const int32_t *tokens, int32_t count, td_error *error) {
    return feed(model, tokens, count, NULL, error);
}

td_tensor *llm_surprise(llm_model *model, const int32_t *tokens, int32_t count) {
    td_tensor *total = td_variable(td_zeros(model->context, TD_F32, TD_NO_DIMS));
    td_error error;
    if (feed(model, tokens, count, total, &error))
        return td_poison(model->context, error.status, error.message);
    return total;
}

td_status llm_step(llm_model *model, td_error *error) {
    if (model->length == 0) return llm_fail(error, TD_ERROR_STATE, "a step needs a token to follow");
    if (model->length > model->capacity)
        return llm_fail(error, TD_ERROR_LIMIT, "the context of %d tokens is full", (int)model->capacity);
    td_status status = seek(model, model->length - 1, error);
    if (!status) status = td_program_run(model->step, error);
    if (status) return status;
    model->cached = model->device_position = model->length++;
    return td_flush(model->context, error);
}
