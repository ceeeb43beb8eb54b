#include <string.h>

#include "save.h"

#define TOKENIZER "tokenizer.ggml."

static void put_array(llm_metadata *self, const char *key, td_dtype dtype, const void *values, size_t count) {
    td_metadata item = {key, dtype ? TD_METADATA_NUMBER : TD_METADATA_STRING, dtype, true, count, values};
    tdi_llm_append(self->pool, &self->items, &item, sizeof item);
}

// A string has no dtype.
static void put(llm_metadata *self, const char *key, td_dtype dtype, const void *value, size_t size) {
    td_metadata item = {key,   dtype ? TD_METADATA_NUMBER : TD_METADATA_STRING,
                        dtype, false,
                        1,     tdi_llm_copy(self->pool, value, size)};
    tdi_llm_append(self->pool, &self->items, &item, sizeof item);
}

void tdi_llm_put_count(llm_metadata *self, const char *key, uint32_t value) {
    put(self, key, TD_U32, &value, sizeof value);
}
static void put_real(llm_metadata *self, const char *key, double value) {
    put(self, key, TD_F32, &(float){(float)value}, sizeof(float));
}
static void put_flag(llm_metadata *self, const char *key, bool value) {
    put(self, key, TD_BOOL, &value, sizeof value);
}
static void put_text(llm_metadata *self, const char *key, llm_value text) {
    if (text.kind == LLM_STRING)
        put(self, key, TD_DTYPE_DEFAULT, &(td_string){text.text, text.count}, sizeof(td_string));
}

static void refuse_if(llm_metadata *self, bool condition, const char *what) {
    if (condition)
        tdi_llm_refuse(self->pool, TD_ERROR_UNSUPPORTED, "GGUF cannot express this model's %s", what);
}

static const char *key(llm_metadata *self, const llm_config *config, const char *name) {
    return tdi_llm_format(self->pool, "%s.%s", config->family->gguf_name, name);
}

static bool is_named(const llm_config *config, const char *names) {
    return tdi_llm_is_listed(llm_string_of(tdi_llm_text(config->family->gguf_name)), names);
}

// Llama 3's scaling and LongRoPE's divisors are written as tensors.
static void put_rope(llm_metadata *self, const llm_config *config) {
    const llm_rope *rope = &config->ropes[0];
    tdi_llm_put_count(self, key(self, config, "rope.dimension_count"), config->rotary_width);
    put_real(self, key(self, config, "rope.freq_base"), rope->base);
    refuse_if(self,
              (rope->kind == ROPE_LLAMA3 && !is_named(config, "llama")) ||
                  (rope->kind == ROPE_LONG && !is_named(config, "llama phi3")),
              "rope_type");
    bool is_yarn = rope->kind == ROPE_YARN;
    refuse_if(self, is_yarn && (rope->low_turns != 1 || rope->high_turns != 32 || !rope->rounds_blend),
              "beta_slow, beta_fast or truncate");
    if (is_yarn || rope->kind == ROPE_LINEAR) {
        put_text(self, key(self, config, "rope.scaling.type"), tdi_llm_text(is_yarn ? "yarn" : "linear"));
        put_real(self, key(self, config, "rope.scaling.factor"), rope->factor);
    }
    if (is_yarn || rope->kind == ROPE_LONG)
        tdi_llm_put_count(self, key(self, config, "rope.scaling.original_context_length"),
                          rope->trained_context);
    double gain = rope->gain / (is_yarn ? tdi_llm_yarn_gain(rope->factor, 1) : 1);
    if (gain != 1) put_real(self, key(self, config, "rope.scaling.attn_factor"), gain);
    if (!llm_has_trait(config, TRAIT_SANDWICH)) return;
    refuse_if(self, config->ropes[1].kind != ROPE_PLAIN || gain != 1, "rope_parameters");
    put_real(self, key(self, config, "rope.freq_base_swa"), config->ropes[1].base);
}

static void put_layers(llm_metadata *self, const llm_config *config) {
    bool is_gemma = llm_has_trait(config, TRAIT_SANDWICH), slides = false;
    int32_t period = 1;
    while (period <= config->layers && config->slides[period - 1]) period++;
    for (int32_t i = 0; i < config->layers; i++) {
        slides |= config->slides[i];
        refuse_if(self, config->slides[i] != (is_gemma ? (i + 1) % period != 0 : config->slides[0]),
                  "layer_types or max_window_layers");
        refuse_if(self, config->experts && !config->has_experts[i], "decoder_sparse_step or mlp_only_layers");
    }
    if (slides) tdi_llm_put_count(self, key(self, config, "attention.sliding_window"), config->window);
    if (slides && is_gemma)
        tdi_llm_put_count(self, key(self, config, "attention.sliding_window_pattern"), period);
    if (config->logit_cap) put_real(self, key(self, config, "final_logit_softcapping"), config->logit_cap);
    if (!config->experts) return;
    refuse_if(self, !config->renormalizes, "norm_topk_prob");
    tdi_llm_put_count(self, key(self, config, "expert_count"), config->experts);
    tdi_llm_put_count(self, key(self, config, "expert_used_count"), config->chosen_experts);
    tdi_llm_put_count(self, key(self, config, "expert_feed_forward_length"), config->expert_width);
}

static void put_settings(llm_metadata *self, const llm_config *config) {
    const struct {
        const char *name;
        int32_t value;
    } sizes[] = {{"vocab_size", config->vocabulary},
                 {"context_length", config->context},
                 {"block_count", config->layers},
                 {"embedding_length", config->width},
                 {"feed_forward_length", config->hidden_width},
                 {"attention.head_count", config->heads},
                 {"attention.head_count_kv", config->key_heads},
                 {"attention.key_length", config->head_width},
                 {"attention.value_length", config->head_width}};
    put_text(self, "general.architecture", tdi_llm_text(config->family->gguf_name));
    for (size_t i = 0; i < LLM_COUNT(sizes); i++)
        tdi_llm_put_count(self, key(self, config, sizes[i].name), sizes[i].value);
    bool is_gpt2 = is_named(config, "gpt2");
    put_real(self,
             key(self, config, is_gpt2 ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon"),
             config->epsilon);
    refuse_if(self, config->attention_scale != tdi_llm_gguf_attention_scale(config),
              is_gpt2 ? "scale_attn_weights" : "query_pre_attn_scalar");
    if (is_gpt2) return;
    refuse_if(self, config->uses_gelu != llm_has_trait(config, TRAIT_SANDWICH), "activation");
    refuse_if(self, config->has_mix_bias && !is_named(config, "llama"), "attention_bias");
    refuse_if(self, config->heads * config->head_width != config->width && is_named(config, "qwen2 phi3"),
              "head_dim");
    put_rope(self, config);
    put_layers(self, config);
}

static bool is_text(td_string text, const char *wanted) {
    return tdi_llm_is_text(llm_bytes(text.text, text.size), wanted);
}

// Whether the steps do what SentencePiece does. Sets `prepends` if they put a space before a text.
static bool is_sentencepiece(const llm_tokenizer *tokenizer, bool *prepends) {
    bool replaces = false;
    for (const llm_step *step = tokenizer->steps; step < tokenizer->steps + tokenizer->step_count; step++) {
        bool seeks_spaces = !step->is_regular && is_text(step->sought, " ");
        if (step->kind == STEP_REPLACE && seeks_spaces && is_text(step->content, SPACE_MARK))
            replaces = true;
        else if (step->kind == STEP_PREPEND && is_text(step->content, SPACE_MARK))
            *prepends = true;
        else if (step->kind != STEP_ADDED && !(step->kind == STEP_SPLIT && seeks_spaces && replaces))
            return false;
    }
    for (size_t byte = 0; byte < LLM_COUNT(tokenizer->byte_tokens); byte++)
        if (tokenizer->byte_tokens[byte] < 0 && !tdi_llm_find_entry(tokenizer, &(char){(char)byte}, 1, 0))
            return false;
    return replaces;
}

// llama.cpp seeks an added token in the raw text.
static td_string added_spelling(llm_pool *pool, const llm_tokenizer *tokenizer, td_string text) {
    if (!tokenizer->decodes_spaces) return text;
    llm_step step = {STEP_REPLACE, {SPACE_MARK, strlen(SPACE_MARK)}, .content = {" ", 1}};
    return llm_string_of(
        tdi_llm_change_text(pool, &step, llm_bytes(text.text, text.size), false, &(llm_builder){0}));
}

// llama.cpp wants a token for each row of the embedding.
static void put_tokens(llm_metadata *self, const llm_tokenizer *tokenizer, int32_t count) {
    td_string *texts = tdi_llm_allocate(self->pool, count * sizeof *texts);
    int32_t *types = tdi_llm_allocate(self->pool, count * sizeof *types);
    for (int32_t id = 0; id < count && !self->pool->error.status; id++) {
        bool exists = tdi_llm_has_token(tokenizer, id);
        types[id] = !exists                    ? TYPE_UNUSED
                    : id == tokenizer->unknown ? TYPE_UNKNOWN
                                               : (int32_t)tokenizer->tokens[id].type;
        texts[id] = exists ? tokenizer->tokens[id].text
                           : llm_string_of(tdi_llm_text(tdi_llm_format(self->pool, "[PAD%d]", (int)id)));
        if (types[id] == TYPE_ADDED) texts[id] = added_spelling(self->pool, tokenizer, texts[id]);
    }
    put_array(self, TOKENIZER "tokens", TD_DTYPE_DEFAULT, texts, count);
    put_array(self, TOKENIZER "token_type", TD_I32, types, count);
}

// The merges in the order of their ranks, as llm_entry; one that a later one repeats has no text.
static llm_buffer ranked_merges(llm_pool *pool, const llm_tokenizer *tokenizer) {
    llm_buffer merges = {0};
    for (const llm_entry *entry = tokenizer->table; entry <= tokenizer->table + tokenizer->table_mask;
         entry++) {
        size_t end = ((size_t)entry->rank + 1) * sizeof *entry;
        if (entry->split && tdi_llm_append(pool, &merges, NULL, end > merges.size ? end - merges.size : 0))
            ((llm_entry *)merges.data)[entry->rank] = *entry;
    }
    return merges;
}

static void put_merges(llm_metadata *self, const llm_entry *merges, size_t count) {
    llm_buffer texts = {0};
    for (const llm_entry *merge = merges; count--; merge++) {
        if (!merge->text) continue;
        const char *text = tdi_llm_format(self->pool, "%.*s %.*s", merge->split, merge->text,
                                          merge->size - merge->split, merge->text + merge->split);
        tdi_llm_append(self->pool, &texts, &(td_string){text, strlen(text)}, sizeof(td_string));
    }
    put_array(self, TOKENIZER "merges", TD_DTYPE_DEFAULT, texts.data, texts.size / sizeof(td_string));
}

// A token scores the higher, the earlier the first merge that makes it.
static void put_scores(llm_metadata *self, const llm_entry *merges, size_t count, int32_t tokens) {
    float *scores = tdi_llm_allocate(self->pool, tokens * sizeof *scores);
    for (int32_t id = 0; scores && id < tokens; id++) scores[id] = -(float)count;
    for (size_t rank = count; scores && rank-- > 0;)
        if (merges[rank].text && merges[rank].id < tokens) scores[merges[rank].id] = -(float)rank;
    put_array(self, TOKENIZER "scores", TD_F32, scores, tokens);
}

// Only a model's name tells llama.cpp that added tokens take the white space after them.
static void put_stripping(llm_metadata *self, const td_llm *model) {
    const llm_tokenizer *tokenizer = &model->tokenizer;
    bool strips = false;
    for (const llm_step *step = tokenizer->steps; step < tokenizer->steps + tokenizer->step_count; step++)
        for (size_t i = 0; i < step->added.size / sizeof(llm_added); i++) {
            const llm_added *added = (const llm_added *)step->added.data + i;
            refuse_if(self, added->is_whole_word || added->strips_left,
                      "added tokens with single_word or lstrip");
            strips |= added->strips_right;
        }
    refuse_if(self, strips && !is_named(&model->config, "phi3"), "added tokens with rstrip");
    if (strips && tokenizer->decodes_spaces) put_text(self, "general.name", tdi_llm_text("Phi-3"));
}

static int32_t named_token(const td_llm *model, const char *name, int32_t otherwise) {
    llm_value text = tdi_llm_get(tdi_llm_collect(LLM_DICT, model->token_names), name);
    return text.count ? tdi_llm_token_id(&model->tokenizer, llm_string_of(text)) : otherwise;
}

// `around` is what a text gets before or after it.
static void put_special(llm_metadata *self, const char *id_key, const char *flag_key, int32_t id,
                        llm_buffer around) {
    refuse_if(self, around.size && (around.size != sizeof id || memcmp(around.data, &id, sizeof id) != 0),
              "post-processor");
    if (id >= 0) tdi_llm_put_count(self, id_key, id);
    put_flag(self, flag_key, around.size);
}

static void put_ends(llm_metadata *self, const td_llm *model) {
    static const char *const keys[] = {TOKENIZER "eot_token_id", TOKENIZER "eom_token_id"};
    const llm_tokenizer *tokenizer = &model->tokenizer;
    const int32_t *ends = (const int32_t *)model->end_tokens.data;
    size_t count = model->end_tokens.size / sizeof *ends, used = 0;
    int32_t start = tokenizer->opening.size ? *(const int32_t *)tokenizer->opening.data : model->start_token;
    int32_t end =
        named_token(model, "eos_token", count && tdi_llm_has_token(tokenizer, ends[0]) ? ends[0] : -1);
    put_special(self, TOKENIZER "bos_token_id", TOKENIZER "add_bos_token",
                named_token(model, "bos_token", start), tokenizer->opening);
    put_special(self, TOKENIZER "eos_token_id", TOKENIZER "add_eos_token", end, tokenizer->closing);
    for (size_t i = 0; i < count; i++) {
        if (ends[i] == end || !tdi_llm_has_token(tokenizer, ends[i]) ||
            tdi_llm_is_end_spelling(tokenizer->tokens[ends[i]].text))
            continue;
        refuse_if(self, used == LLM_COUNT(keys), "eos_token_id, which has more than three tokens");
        if (used < LLM_COUNT(keys)) tdi_llm_put_count(self, keys[used++], ends[i]);
    }
}

static void put_tokenizer(llm_metadata *self, const td_llm *model) {
    const llm_tokenizer *tokenizer = &model->tokenizer;
    const char *splitter = tdi_llm_gguf_splitter_name(tokenizer);
    bool prepends = false;
    refuse_if(self, !splitter && !is_sentencepiece(tokenizer, &prepends), "normalizer or pre-tokenizer");
    put_text(self, TOKENIZER "model", tdi_llm_text(splitter ? "gpt2" : "llama"));
    put_text(self, TOKENIZER "pre", tdi_llm_text(splitter ? splitter : "default"));
    put_tokens(self, tokenizer, model->config.vocabulary);
    llm_buffer merges = ranked_merges(self->pool, tokenizer);
    if (splitter) {
        put_merges(self, (const llm_entry *)merges.data, merges.size / sizeof(llm_entry));
    } else {
        put_scores(self, (const llm_entry *)merges.data, merges.size / sizeof(llm_entry),
                   model->config.vocabulary);
        put_flag(self, TOKENIZER "add_space_prefix", prepends);
    }
    if (tokenizer->unknown >= 0) tdi_llm_put_count(self, TOKENIZER "unknown_token_id", tokenizer->unknown);
    put_stripping(self, model);
    put_ends(self, model);
    put_text(self, "tokenizer.chat_template", model->chat_template);
    put_text(self, "tokenizer.chat_template.tool_use", model->tool_template);
}

static void put_sampling(llm_metadata *self, const td_llm_options *options) {
    td_llm_options usual = {.struct_size = sizeof usual};
    td_llm_default_options(NULL, &usual);
    if (options->temperature != usual.temperature)
        put_real(self, "general.sampling.temp", options->temperature);
    if (options->top_k != usual.top_k)
        put(self, "general.sampling.top_k", TD_I32, &options->top_k, sizeof options->top_k);
    if (options->top_p != usual.top_p)
        put_real(self, "general.sampling.top_p", options->top_p ? options->top_p : 1);
    if (options->min_p) put_real(self, "general.sampling.min_p", options->min_p);
    if (options->repetition_penalty)
        put_real(self, "general.sampling.penalty_repeat", options->repetition_penalty);
}

void tdi_llm_put_model(llm_metadata *self, const td_llm *model) {
    put_settings(self, &model->config);
    put_sampling(self, &model->recommended);
    put_tokenizer(self, model);
}
