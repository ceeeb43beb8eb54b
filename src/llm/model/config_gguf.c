// The settings in GGUF metadata, as llama.cpp reads them. A key under the architecture's name that is not
// accounted for here is refused.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "config.h"

#define COMMON_KEYS                                                                                          \
    "vocab_size context_length embedding_length block_count feed_forward_length attention.head_count "       \
    "attention.head_count_kv attention.key_length attention.value_length attention.causal "                  \
    "attention.layer_norm_epsilon attention.layer_norm_rms_epsilon tensor_data_layout"
#define LLAMA_KEYS                                                                                           \
    "attention.sliding_window expert_count expert_used_count expert_feed_forward_length "                    \
    "expert_shared_feed_forward_length rope.dimension_count rope.freq_base rope.scale_linear "               \
    "rope.scaling.type rope.scaling.factor rope.scaling.attn_factor rope.scaling.original_context_length "   \
    "rope.scaling.finetuned"
#define GEMMA_KEYS "attention.sliding_window_pattern rope.freq_base_swa final_logit_softcapping"

// Zero is how llama.cpp's converter says that a model lacks something.
static void account(const llm_config *config, const llm_settings *from) {
    size_t size = strlen(from->prefix);
    for (size_t i = 0; i < from->values.count; i++) {
        llm_value key = from->values.items[2 * i];
        if (strncmp(key.text, from->prefix, size) != 0 || !tdi_llm_is_true(from->values.items[2 * i + 1]))
            continue;
        td_string name = {key.text + size, key.count - size};
        bool is_read = tdi_llm_is_listed(name, COMMON_KEYS) ||
                       (config->family->rope_base && tdi_llm_is_listed(name, LLAMA_KEYS)) ||
                       (llm_has_trait(config, TRAIT_SANDWICH) && tdi_llm_is_listed(name, GEMMA_KEYS));
        tdi_llm_refuse_setting(from, name.text, !is_read);
    }
}

static llm_rope read_rope(const llm_config *config, const llm_settings *from) {
    llm_rope rope = {.base = tdi_llm_read_positive(from, "rope.freq_base", 1e4, 1e15),
                     .low_turns = 1,
                     .high_turns = 32,
                     .rounds_blend = true};
    td_string type = llm_string_of(tdi_llm_read_text(from, "rope.scaling.type", "linear"));
    tdi_llm_refuse_setting(from, "rope.scaling.type", !tdi_llm_is_listed(type, "none linear yarn longrope"));
    rope.factor = tdi_llm_read_positive(
        from, tdi_llm_setting(from, "rope.scaling.factor").kind ? "rope.scaling.factor" : "rope.scale_linear",
        0, 1e6);
    if (rope.factor == 0 || tdi_llm_is_listed(type, "none")) rope.factor = 1;
    rope.kind = tdi_llm_is_listed(type, "yarn") ? ROPE_YARN : ROPE_LINEAR;
    rope.trained_context =
        tdi_llm_read_count(from, "rope.scaling.original_context_length", config->context, 1, MAX_CONTEXT);
    rope.gain = tdi_llm_read_positive(from, "rope.scaling.attn_factor", 1, 1e3) *
                (rope.kind == ROPE_YARN ? tdi_llm_yarn_gain(rope.factor, 1) : 1);
    return rope;
}

// Only the largest Gemma 3, which llama.cpp knows by its depth, scales attention in another way.
double tdi_llm_gguf_attention_scale(const llm_config *config) {
    enum { LARGEST_LAYERS = 62 };
    bool is_largest = llm_has_trait(config, TRAIT_SANDWICH) && config->layers == LARGEST_LAYERS;
    return 1 / sqrt(is_largest ? config->width / config->heads : config->head_width);
}

static void read_gemma(llm_config *config, const llm_settings *from) {
    config->uses_gelu = true;
    config->logit_cap = tdi_llm_read_positive(from, "final_logit_softcapping", 0, 1e9);
    int32_t period = tdi_llm_read_count(from, "attention.sliding_window_pattern", 6, 1, INT32_MAX);
    for (int32_t i = 0; i < config->layers; i++) config->slides[i] &= (i + 1) % period != 0;
    config->ropes[1] = (llm_rope){.base = tdi_llm_read_positive(from, "rope.freq_base_swa", 1e4, 1e15),
                                  .factor = 1,
                                  .gain = tdi_llm_read_positive(from, "rope.scaling.attn_factor", 1, 1e3)};
}

static void read_llama(llm_config *config, const llm_settings *from) {
    config->rotary_width = tdi_llm_read_count(from, "rope.dimension_count", config->head_width, 1, MAX_HEADS);
    config->ropes[0] = config->ropes[1] = read_rope(config, from);
    config->window = tdi_llm_read_count(from, "attention.sliding_window", 0, 0, INT32_MAX);
    config->experts = tdi_llm_read_count(from, "expert_count", 0, 0, MAX_HEADS);
    config->chosen_experts =
        tdi_llm_read_count(from, "expert_used_count", 0, config->experts > 0, config->experts);
    int32_t share = llm_has_trait(config, TRAIT_EXPERTS) && config->experts ? config->chosen_experts : 1;
    config->expert_width =
        tdi_llm_read_count(from, "expert_feed_forward_length", config->hidden_width / share, 0, MAX_WIDTH);
    config->renormalizes = true;
    for (int32_t i = 0; i < config->layers; i++) {
        config->slides[i] = config->window > 0;
        config->has_experts[i] = config->experts > 0;
    }
    if (llm_has_trait(config, TRAIT_SANDWICH)) read_gemma(config, from);
}

td_status tdi_llm_configure_gguf(llm_pool *pool, llm_config *config, llm_value metadata) {
    const llm_family *family = tdi_llm_find_family(pool, tdi_llm_get(metadata, "general.architecture"), true);
    // GGUF says that the output layer is the embedding by leaving it out.
    *config = (llm_config){family, .is_gguf = true, .is_tied = true};
    if (!family) return pool->error.status;
    char prefix[32];
    snprintf(prefix, sizeof prefix, "%s.", family->gguf_name);
    llm_settings from = {pool, metadata, prefix}, general = {pool, metadata, "general."};
    tdi_llm_refuse_setting(&general, "type",
                           !tdi_llm_is_text(tdi_llm_read_text(&general, "type", "model"), "model"));
    account(config, &from);

    config->layers = tdi_llm_read_count(&from, "block_count", REQUIRED, 1, MAX_LAYERS);
    config->width = tdi_llm_read_count(&from, "embedding_length", REQUIRED, 1, MAX_WIDTH);
    config->hidden_width = tdi_llm_read_count(&from, "feed_forward_length", REQUIRED, 1, MAX_WIDTH);
    config->heads = tdi_llm_read_count(&from, "attention.head_count", REQUIRED, 1, MAX_HEADS);
    config->key_heads = tdi_llm_read_count(&from, "attention.head_count_kv", config->heads, 1, config->heads);
    config->head_width =
        tdi_llm_read_count(&from, "attention.key_length", config->width / config->heads, 1, MAX_HEADS);
    config->context = tdi_llm_read_count(&from, "context_length", REQUIRED, 1, MAX_CONTEXT);
    config->vocabulary = tdi_llm_read_count(&from, "vocab_size", 0, 0, MAX_CONTEXT);
    config->attention_scale = tdi_llm_gguf_attention_scale(config);
    int32_t value_width =
        tdi_llm_read_count(&from, "attention.value_length", config->head_width, 1, MAX_HEADS);
    tdi_llm_refuse_setting(&from, "attention.value_length", value_width != config->head_width);
    tdi_llm_refuse_setting(&from, "attention.causal", !tdi_llm_read_flag(&from, "attention.causal", true));
    bool is_gpt2 = family->architecture == &tdi_llm_gpt2;
    config->epsilon = tdi_llm_read_positive(
        &from, is_gpt2 ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon", family->epsilon,
        1);
    if (!is_gpt2) read_llama(config, &from);
    return tdi_llm_check_config(pool, config);
}
