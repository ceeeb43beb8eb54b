// The page's way into tools/llm/model, the same code that treadle-llm runs.
#include "model/llm.h"

#define IMPORT(name) __attribute__((import_module("checkpoint"), import_name(#name)))
#define EXPORT(name) __attribute__((export_name(#name)))

IMPORT(number) bool checkpoint_number(void *user, const char *key, double *value);
IMPORT(text) const char *checkpoint_text(void *user, const char *key);
IMPORT(tensor) td_tensor *checkpoint_tensor(void *user, td_context *context, const char *name);

static const llm_source source = {
    .number = checkpoint_number, .text = checkpoint_text, .tensor = checkpoint_tensor};

/// The most tokens that the model can see, or 0 and an error if the settings do not suit.
EXPORT(model_context) int32_t model_context(td_error *error) {
    llm_config config;
    return llm_configure(&config, &source, error) == TD_OK ? config.context : 0;
}

EXPORT(model_create) llm_model *model_create(td_context *context, int32_t capacity, td_error *error) {
    llm_config config;
    if (llm_configure(&config, &source, error) != TD_OK) return NULL;
    return llm_create(context, &config, &source, capacity, TD_F32, error);
}

EXPORT(model_start)
td_status model_start(llm_model *model, const int32_t *prompt, int32_t count, td_error *error) {
    llm_truncate(model, 0);
    return llm_feed(model, prompt, count, error);
}

EXPORT(model_step) td_status model_step(llm_model *model, td_error *error) { return llm_step(model, error); }
EXPORT(model_tokens) td_tensor *model_tokens(llm_model *model) { return llm_tokens(model); }
EXPORT(model_logits) td_tensor *model_logits(llm_model *model) { return llm_logits(model); }

/// Puts a token drawn from `logits` in the place of the one that the last step chose.
EXPORT(model_resample)
td_status model_resample(llm_model *model, const float *logits, double temperature, uint64_t seed,
                         td_error *error) {
    llm_sampler sampler = {.temperature = temperature, .top_k = 40, .state = seed};
    int32_t token = llm_sample(&sampler, logits, llm_vocabulary(model));
    if (token < 0) return llm_fail(error, TD_ERROR_MEMORY, "out of memory");
    llm_truncate(model, llm_length(model) - 1);
    return llm_feed(model, &token, 1, error);
}
