// config.json, as transformers reads it. Each key that changes a family's logits there is read or refused
// here. transformers keeps any other key without a look, so its value may be anything.
#include <math.h>

#include "config.h"

static llm_settings inner(const llm_settings *from, const char *key) {
    llm_value value = tdi_llm_setting(from, key);
    tdi_llm_refuse_setting(from, key, llm_is_given(value) && value.kind != LLM_DICT);
    return (llm_settings){from->pool, value, ""};
}

static bool is_given(const llm_settings *from, const char *key) {
    return llm_is_given(tdi_llm_setting(from, key));
}

// Some keys have a default only if they are absent: null means "none", or "as the other sizes imply".
static double unless_null(const llm_settings *from, const char *key, int32_t absent, double null) {
    return !tdi_llm_setting(from, key).kind && absent ? absent : null;
}

static const float *read_divisors(const llm_settings *from, const char *key, int32_t pairs) {
    llm_value list = tdi_llm_setting(from, key);
    float *divisors = tdi_llm_allocate(from->pool, pairs * sizeof *divisors);
    for (int32_t i = 0; divisors && i < pairs; i++) {
        llm_value item = tdi_llm_at(list, i);
        divisors[i] = llm_is_number(item) ? (float)llm_number(item) : 0;
        if (!(divisors[i] > 0) || list.count != (size_t)pairs)
            tdi_llm_refuse(from->pool, TD_ERROR_FORMAT, "%s must be %d positive numbers", key, (int)pairs);
    }
    return divisors;
}

static double read_unless_zero(const llm_settings *from, const char *key, double otherwise) {
    return tdi_llm_is_true(tdi_llm_setting(from, key)) ? tdi_llm_read_positive(from, key, otherwise, 1e6)
                                                       : otherwise;
}

static void read_yarn(const llm_settings *own, const llm_settings *outer, llm_rope *rope) {
    double weight = read_unless_zero(own, "mscale", 0),
           all_weight = read_unless_zero(own, "mscale_all_dim", 0);
    double gain = weight && all_weight
                      ? tdi_llm_yarn_gain(rope->factor, weight) / tdi_llm_yarn_gain(rope->factor, all_weight)
                      : tdi_llm_yarn_gain(rope->factor, 1);
    rope->gain = tdi_llm_read_positive(own, "attention_factor", gain, 1e3);
    rope->high_turns = read_unless_zero(own, "beta_fast", 32);
    rope->low_turns = read_unless_zero(own, "beta_slow", 1);
    rope->rounds_blend = tdi_llm_read_flag(outer, "truncate", !tdi_llm_setting(outer, "truncate").kind);
}

// `own` is one rope's dict, and `outer` is that too, unless the family has a dict for each type of layer.
static llm_rope read_rope(llm_config *config, const llm_settings *top, const llm_settings *own,
                          const llm_settings *outer, const char *base_key, double base) {
    llm_rope rope = {.factor = 1, .gain = 1};
    rope.base = is_given(own, "rope_theta") ? tdi_llm_read_positive(own, "rope_theta", base, 1e15)
                                            : tdi_llm_read_positive(top, base_key, base, 1e15);
    const llm_settings *partial = is_given(own, "partial_rotary_factor") ? own : top;
    double share = tdi_llm_read_positive(partial, "partial_rotary_factor", 1, 1);
    bool is_phi = llm_has_trait(config, TRAIT_FUSED);
    tdi_llm_refuse_setting(partial, "partial_rotary_factor", share != 1 && !is_phi);
    config->rotary_width = (int32_t)(config->head_width * share);

    const char *type_key = is_given(own, "rope_type") ? "rope_type" : "type";
    td_string type = llm_string_of(tdi_llm_read_text(own, type_key, "default"));
    // Dynamic scaling begins only past the model's context.
    if (tdi_llm_is_listed(type, "default dynamic")) return rope;
    rope.kind = tdi_llm_is_listed(type, is_phi ? "longrope su yarn" : "longrope") ? ROPE_LONG
                : tdi_llm_is_listed(type, "yarn")                                 ? ROPE_YARN
                : tdi_llm_is_listed(type, "llama3")                               ? ROPE_LLAMA3
                                                                                  : ROPE_LINEAR;
    tdi_llm_refuse_setting(own, type_key, rope.kind == ROPE_LINEAR && !tdi_llm_is_listed(type, "linear"));
    const char *trained_key = "original_max_position_embeddings";
    bool is_at_top = is_phi || (own == outer && is_given(top, trained_key));
    if (rope.kind != ROPE_LINEAR)
        rope.trained_context =
            tdi_llm_read_count(is_at_top ? top : own, trained_key,
                               is_phi ? config->family->context : config->context, 2, MAX_CONTEXT);
    bool is_implied = rope.kind == ROPE_YARN || rope.kind == ROPE_LONG;
    rope.factor = tdi_llm_read_positive(
        own, "factor", is_implied ? (double)config->context / rope.trained_context : REQUIRED, 1e6);
    if (rope.kind == ROPE_LLAMA3) {
        rope.low_turns = tdi_llm_read_positive(own, "low_freq_factor", REQUIRED, 1e6);
        rope.high_turns = tdi_llm_read_positive(own, "high_freq_factor", REQUIRED, 1e6);
        tdi_llm_refuse_setting(own, "high_freq_factor", rope.high_turns < rope.low_turns);
    } else if (rope.kind == ROPE_YARN) {
        read_yarn(own, outer, &rope);
        // Users add YaRN to a config for a longer context, and leave max_position_embeddings as it was.
        config->context =
            (int32_t)fmin(fmax(config->context, rope.factor * rope.trained_context), MAX_CONTEXT);
    } else if (rope.kind == ROPE_LONG) {
        tdi_llm_refuse_setting(own, type_key, own != outer);
        double gain = rope.factor > 1 ? sqrt(1 + log(rope.factor) / log(rope.trained_context)) : 1;
        rope.gain = tdi_llm_read_positive(own, "attention_factor", gain, 1e3);
        rope.divisors[0] = read_divisors(own, "short_factor", config->rotary_width / 2);
        rope.divisors[1] = read_divisors(own, "long_factor", config->rotary_width / 2);
    }
    return rope;
}

// rope_scaling replaces rope_parameters whole, but in Gemma it adds to those of the full layers.
static void read_ropes(llm_config *config, const llm_settings *top) {
    llm_settings parameters = inner(top, "rope_parameters"), scaling = inner(top, "rope_scaling");
    if (!llm_has_trait(config, TRAIT_SANDWICH)) {
        const llm_settings *own = tdi_llm_is_true(scaling.values) ? &scaling : &parameters;
        tdi_llm_refuse_setting(own, "full_attention", is_given(own, "full_attention"));
        tdi_llm_refuse_setting(own, "sliding_attention", is_given(own, "sliding_attention"));
        config->ropes[0] = config->ropes[1] =
            read_rope(config, top, own, own, "rope_theta", config->family->rope_base);
        return;
    }
    llm_settings full = inner(&parameters, "full_attention"),
                 sliding = inner(&parameters, "sliding_attention");
    llm_buffer pairs = {0};
    if (!llm_is_given(parameters.values))
        tdi_llm_append(top->pool, &pairs, (llm_value[]){tdi_llm_text("rope_type"), tdi_llm_text("default")},
                       2 * sizeof(llm_value));
    for (const llm_settings *part = &full; part; part = part == &full ? &scaling : NULL)
        if (part->values.kind == LLM_DICT)
            tdi_llm_append(top->pool, &pairs, part->values.items, 2 * part->values.count * sizeof(llm_value));
    full.values = tdi_llm_collect(LLM_DICT, pairs);
    config->ropes[0] = read_rope(config, top, &full, &parameters, "rope_theta", config->family->rope_base);
    config->ropes[1] = read_rope(config, top, &sliding, &parameters, "rope_local_base_freq", 1e4);
}

static void read_window(llm_config *config, const llm_settings *from) {
    bool has_switch = llm_has_trait(config, TRAIT_WINDOW_SWITCH),
         has_types = llm_has_trait(config, TRAIT_LAYER_TYPES);
    if (llm_has_trait(config, TRAIT_WINDOW) &&
        (!has_switch || tdi_llm_read_flag(from, "use_sliding_window", false)) &&
        (is_given(from, "sliding_window") || unless_null(from, "sliding_window", config->family->window, 0)))
        config->window = tdi_llm_read_count(from, "sliding_window", config->family->window, 1, INT32_MAX);
    llm_value types = has_types ? tdi_llm_setting(from, "layer_types") : (llm_value){0};
    bool is_listed = llm_is_given(types), is_gemma = llm_has_trait(config, TRAIT_SANDWICH);
    int32_t first = has_switch && has_types && config->window && !is_listed
                        ? tdi_llm_read_count(from, "max_window_layers", 28, 0, INT32_MAX)
                        : 0;
    int32_t period = is_gemma && !is_listed
                         ? tdi_llm_read_count(from, "sliding_window_pattern", 6, 1, INT32_MAX)
                         : INT32_MAX;
    for (int32_t i = 0; i < config->layers; i++) {
        llm_value type = tdi_llm_at(types, i);
        config->slides[i] = is_listed ? tdi_llm_is_text(type, "sliding_attention")
                                      : (config->window || is_gemma) && i >= first && (i + 1) % period != 0;
        if (is_listed && (types.count != (size_t)config->layers ||
                          !(config->slides[i] || tdi_llm_is_text(type, "full_attention"))))
            tdi_llm_refuse(
                from->pool, TD_ERROR_FORMAT,
                "layer_types must give full_attention or sliding_attention for each of num_hidden_layers, %d",
                (int)config->layers);
        tdi_llm_refuse_setting(from, "sliding_window", config->slides[i] && !config->window);
    }
}

static void read_experts(llm_config *config, const llm_settings *from) {
    bool is_qwen = llm_has_trait(config, TRAIT_HEAD_NORM);
    const char *count_key = is_given(from, "num_experts") ? "num_experts" : "num_local_experts";
    config->experts = tdi_llm_read_count(from, count_key, REQUIRED, 1, MAX_HEADS);
    config->chosen_experts =
        tdi_llm_read_count(from, "num_experts_per_tok", is_qwen ? 8 : 2, 1, config->experts);
    config->expert_width = is_qwen ? tdi_llm_read_count(from, "moe_intermediate_size", REQUIRED, 1, MAX_WIDTH)
                                   : config->hidden_width;
    config->renormalizes = !is_qwen || tdi_llm_read_flag(from, "norm_topk_prob", false);
    int32_t period = is_qwen ? tdi_llm_read_count(from, "decoder_sparse_step", 1, 1, INT32_MAX) : 1;
    llm_value dense = is_qwen ? tdi_llm_setting(from, "mlp_only_layers") : (llm_value){0};
    tdi_llm_refuse_setting(from, "mlp_only_layers", llm_is_given(dense) && dense.kind != LLM_LIST);
    for (int32_t i = 0; i < config->layers; i++) {
        config->has_experts[i] = (i + 1) % period == 0;
        for (size_t j = 0; j < tdi_llm_length(dense); j++)
            config->has_experts[i] &= !tdi_llm_equal(dense.items[j], llm_integer(i));
    }
}

static void read_gemma(llm_config *config, const llm_settings *from) {
    config->attention_scale = 1 / sqrt(tdi_llm_read_positive(from, "query_pre_attn_scalar", 256, 1e9));
    config->logit_cap = tdi_llm_read_positive(from, "final_logit_softcapping", 0, 1e9);
    tdi_llm_refuse_setting(from, "attn_logit_softcapping", is_given(from, "attn_logit_softcapping"));
    tdi_llm_refuse_setting(from, "use_bidirectional_attention",
                           tdi_llm_read_flag(from, "use_bidirectional_attention", false));
}

static void read_llama(llm_config *config, const llm_settings *from) {
    const llm_family *family = config->family;
    config->layers = tdi_llm_read_count(from, "num_hidden_layers", REQUIRED, 1, MAX_LAYERS);
    config->width = tdi_llm_read_count(from, "hidden_size", REQUIRED, 1, MAX_WIDTH);
    config->hidden_width = tdi_llm_read_count(from, "intermediate_size", REQUIRED, 1, MAX_WIDTH);
    config->heads = tdi_llm_read_count(from, "num_attention_heads", family->heads ? family->heads : REQUIRED,
                                       1, MAX_HEADS);
    config->key_heads = tdi_llm_read_count(
        from, "num_key_value_heads",
        unless_null(from, "num_key_value_heads", family->key_heads, config->heads), 1, config->heads);
    config->head_width = tdi_llm_read_count(
        from, "head_dim", unless_null(from, "head_dim", family->head_width, config->width / config->heads), 1,
        MAX_HEADS);
    config->context = tdi_llm_read_count(from, "max_position_embeddings", family->context, 1, MAX_CONTEXT);
    config->epsilon = tdi_llm_read_positive(from, "rms_norm_eps", family->epsilon, 1);
    config->attention_scale = 1 / sqrt(config->head_width);
    config->has_mix_bias =
        llm_has_trait(config, TRAIT_ATTENTION_BIAS_KEY) && tdi_llm_read_flag(from, "attention_bias", false);
    config->has_head_bias = config->has_mix_bias || llm_has_trait(config, TRAIT_HEAD_BIAS);
    config->has_feed_bias =
        llm_has_trait(config, TRAIT_MLP_BIAS_KEY) && tdi_llm_read_flag(from, "mlp_bias", false);

    bool is_gemma = llm_has_trait(config, TRAIT_SANDWICH);
    const char *activation_key = is_gemma ? "hidden_activation" : "hidden_act";
    td_string activation =
        llm_string_of(tdi_llm_read_text(from, activation_key, is_gemma ? "gelu_new" : "silu"));
    config->uses_gelu = tdi_llm_is_listed(activation, "gelu_new gelu_pytorch_tanh");
    tdi_llm_refuse_setting(from, activation_key,
                           !config->uses_gelu && !tdi_llm_is_listed(activation, "silu swish"));
    read_ropes(config, from);
    read_window(config, from);
    if (is_gemma) read_gemma(config, from);
    if (llm_has_trait(config, TRAIT_EXPERTS)) read_experts(config, from);
}

// GPT-2's sizes also go by Llama's names, which win.
static int32_t read_either(const llm_settings *from, const char *key, const char *alias, double otherwise,
                           int32_t most) {
    return tdi_llm_read_count(from, is_given(from, alias) ? alias : key, otherwise, 1, most);
}

static void read_gpt2(llm_config *config, const llm_settings *from) {
    config->layers = read_either(from, "n_layer", "num_hidden_layers", REQUIRED, MAX_LAYERS);
    config->width = read_either(from, "n_embd", "hidden_size", REQUIRED, MAX_WIDTH);
    config->heads = config->key_heads =
        read_either(from, "n_head", "num_attention_heads", REQUIRED, MAX_HEADS);
    config->context =
        read_either(from, "n_positions", "max_position_embeddings", config->family->context, MAX_CONTEXT);
    config->hidden_width = tdi_llm_read_count(from, "n_inner", 4 * config->width, 1, 4 * MAX_WIDTH);
    config->head_width = config->width / config->heads;
    tdi_llm_refuse_setting(from, "n_head", config->width % config->heads);
    config->epsilon = tdi_llm_read_positive(from, "layer_norm_epsilon", config->family->epsilon, 1);
    config->attention_scale =
        tdi_llm_read_flag(from, "scale_attn_weights", true) ? 1 / sqrt(config->head_width) : 1;
    td_string activation = llm_string_of(tdi_llm_read_text(from, "activation_function", "gelu_new"));
    tdi_llm_refuse_setting(from, "activation_function",
                           !tdi_llm_is_listed(activation, "gelu_new gelu_pytorch_tanh"));
    tdi_llm_refuse_setting(from, "scale_attn_by_inverse_layer_idx",
                           tdi_llm_read_flag(from, "scale_attn_by_inverse_layer_idx", false));
    tdi_llm_refuse_setting(from, "add_cross_attention",
                           tdi_llm_read_flag(from, "add_cross_attention", false));
}

td_status tdi_llm_configure_hub(llm_pool *pool, llm_config *config, llm_value root) {
    llm_settings top = {pool, root, ""};
    // The larger Gemma 3 also sees pictures. Its language model stands alone.
    bool is_nested = tdi_llm_is_text(tdi_llm_get(root, "model_type"), "gemma3");
    llm_settings from = is_nested ? inner(&top, "text_config") : top;
    *config = (llm_config){
        .family = tdi_llm_find_family(
            pool, is_nested ? tdi_llm_text("gemma3_text") : tdi_llm_get(root, "model_type"), false)};
    if (!config->family) return pool->error.status;

    if (is_given(&top, "quantization_config")) {
        llm_settings quantization = inner(&top, "quantization_config");
        tdi_llm_refuse(pool, TD_ERROR_UNSUPPORTED,
                       "quantization_config asks for %.60s, but only GGUF's quantization is supported",
                       tdi_llm_read_text(&quantization, "quant_method", "a method").text);
    }
    tdi_llm_refuse_setting(&from, "per_layer_config",
                           tdi_llm_is_true(tdi_llm_setting(&from, "per_layer_config")));
    tdi_llm_refuse_setting(&from, "is_causal", !tdi_llm_read_flag(&from, "is_causal", true));
    config->is_tied = tdi_llm_read_flag(&top, "tie_word_embeddings", config->family->is_tied);
    config->vocabulary = tdi_llm_read_count(&from, "vocab_size", 0, 0, MAX_CONTEXT);
    (config->family->architecture == &tdi_llm_gpt2 ? read_gpt2 : read_llama)(config, &from);
    return tdi_llm_check_config(pool, config);
}
