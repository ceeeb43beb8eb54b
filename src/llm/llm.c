// A model's life: its creation, its weights and its end.
#include "llm.h"

#include <stdlib.h>
#include <string.h>

static const td_llm_options usual_options = {sizeof usual_options, .temperature = 0.8, .top_k = 40,
                                             .top_p = 0.95};

td_llm *tdi_llm_create(td_error *error) {
    td_llm *self = malloc(sizeof *self);
    if (self)
        *self = (td_llm){.references = 1, .start_token = -1, .recommended = usual_options};
    else
        tdi_fail(error, TD_ERROR_MEMORY, "out of memory");
    return self;
}

void td_llm_close(td_llm *model) {
    if (!model || --model->references > 0) return;
    tdi_llm_network_destroy(&model->network);
    if (model->files) model->close_files(model->files);
    tdi_llm_tokenizer_destroy(&model->tokenizer);
    tdi_llm_pool_end(&model->results, NULL);
    tdi_llm_pool_end(&model->pool, NULL);
    free(model);
}

td_status tdi_llm_list_weights(td_llm *self, llm_pool *pool, const llm_source *source, llm_buffer *weights) {
    if (tdi_llm_match_weights(pool, &self->config, source, weights)) return pool->error.status;
    // Gemma 3's tokenizer ends with a placeholder for pictures, which the models that see none have no row
    // for.
    size_t count = self->tokenizer.token_count;
    td_string last = self->tokenizer.tokens[count - 1].text;
    if (llm_has_trait(&self->config, TRAIT_SANDWICH) && tdi_llm_is_listed(last, "<image_soft_token>"))
        count--;
    if (count > (size_t)self->config.vocabulary)
        tdi_llm_refuse(pool, TD_ERROR_FORMAT, "the tokenizer has %zu ids, but the embedding has only %d rows",
                       count, (int)self->config.vocabulary);
    return pool->error.status;
}

td_status tdi_llm_load_weights(td_llm *self, td_context *context, const llm_source *source,
                               llm_buffer weights, td_error *error) {
    if (!context) return tdi_fail(error, TD_ERROR_ARGUMENT, "the context is NULL");
    if (self->network.context) return tdi_fail(error, TD_ERROR_STATE, "the model has been loaded already");
    td_status status = tdi_llm_network_load(&self->network, context, &self->config, source, weights, error);
    if (status) tdi_llm_network_destroy(&self->network);
    return status;
}

static td_tensor *given_tensor(void *tensors, td_context *context, size_t index) {
    (void)context;
    return ((td_tensor *const *)tensors)[index];
}

td_status td_llm_load_tensors(td_llm *model, td_context *context, const char *const *names,
                              td_tensor *const *tensors, size_t count, td_error *error) {
    if (!model || (count && (!names || !tensors)))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "the model, the names or the tensors are NULL");
    llm_pool pool = {0};
    td_file_entry *entries = tdi_llm_allocate(&pool, count * sizeof *entries);
    for (size_t i = 0; i < count && !pool.error.status && !td_check(tensors[i], &pool.error); i++) {
        if (!names[i] || td_context_of(tensors[i]) != context)
            tdi_llm_refuse(&pool, TD_ERROR_ARGUMENT, "tensor %zu has no name, or is of another context", i);
        td_dtype dtype = td_dtype_of(tensors[i]);
        entries[i] = (td_file_entry){sizeof *entries, names[i], td_dtype_name(dtype), dtype,
                                     .shape = td_shape(tensors[i])};
    }
    llm_source source = {entries, count, given_tensor, (void *)tensors};
    llm_buffer weights = {0};
    if (!pool.error.status && !tdi_llm_list_weights(model, &pool, &source, &weights))
        tdi_llm_load_weights(model, context, &source, weights, &pool.error);
    return tdi_llm_pool_end(&pool, error);
}

void td_llm_describe(const td_llm *model, td_llm_info *info) {
    if (!model) return;
    const llm_config *config = &model->config;
    const llm_buffer *opening = &model->tokenizer.opening;
    td_llm_info own = {
        .family = config->is_gguf ? config->family->gguf_name : config->family->name,
        .context = config->context,
        .vocabulary = config->vocabulary,
        .opening_token = opening->size ? *(const int32_t *)opening->data : -1,
        .has_template = model->chat_template.kind == LLM_STRING,
        .weight_bytes = model->network.bytes,
        .end_tokens = (const int32_t *)model->end_tokens.data,
        .end_token_count = model->end_tokens.size / sizeof(int32_t),
    };
    tdi_llm_give_struct(info, &own, sizeof own);
}

void td_llm_default_options(const td_llm *model, td_llm_options *options) {
    tdi_llm_give_struct(options, model ? &model->recommended : &usual_options, sizeof usual_options);
}
