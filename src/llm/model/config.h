// A model's family and settings.
#pragma once

#include "../support/value.h"

enum { MAX_LAYERS = 1024, MAX_HEADS = 4096, MAX_WIDTH = 1 << 20, MAX_CONTEXT = 1 << 24 };

typedef struct llm_architecture llm_architecture;
extern const llm_architecture tdi_llm_gpt2, tdi_llm_llama;

/// How a family differs from the plainest Llama, and which keys of config.json say so.
typedef enum {
    TRAIT_ATTENTION_BIAS_KEY = 1 << 0,
    TRAIT_MLP_BIAS_KEY = 1 << 1,
    TRAIT_HEAD_BIAS = 1 << 2, ///< Q, K and V always have one.
    TRAIT_HEAD_NORM = 1 << 3, ///< Each query and key is normed.
    TRAIT_FUSED = 1 << 4,     ///< Q, K and V are one tensor, as are gate and up; rope may leave features out.
    TRAIT_SANDWICH = 1 << 5,  ///< Gemma's: norms after each block too, a scaled embedding, two ropes.
    TRAIT_EXPERTS = 1 << 6,
    TRAIT_WINDOW = 1 << 7,        ///< sliding_window.
    TRAIT_WINDOW_SWITCH = 1 << 8, ///< use_sliding_window.
    TRAIT_LAYER_TYPES = 1 << 9,
} llm_trait;

typedef struct {
    const char *name, *gguf_name;
    const llm_architecture *architecture;
    unsigned traits;
    /// transformers' values for what config.json leaves out. Zero where there is none, or it follows from the
    /// other sizes.
    double epsilon, rope_base;
    int32_t context, window, heads, key_heads, head_width;
    bool is_tied;
} llm_family;

/// NULL, with an error that lists the families, if there is none of that name.
const llm_family *tdi_llm_find_family(llm_pool *pool, llm_value name, bool is_gguf);

typedef struct {
    enum { ROPE_PLAIN, ROPE_LINEAR, ROPE_LLAMA3, ROPE_YARN, ROPE_LONG } kind;
    double base, factor;
    int32_t trained_context;
    /// Frequencies that turn fewer than `low_turns` times in the trained context are divided by `factor`,
    /// blending to none at `high_turns`.
    double low_turns, high_turns;
    bool rounds_blend; ///< YaRN's, to whole pairs.
    double gain;       ///< Of the turned features of queries and keys.
    /// LongRoPE's, for each pair: within the trained context, and past it. GGUF has them as tensors.
    const float *divisors[2];
} llm_rope;

typedef struct {
    const llm_family *family;
    bool is_gguf; ///< Tensors have llama.cpp's names and layouts.
    bool is_tied; ///< The embedding and the output layer may stand in for each other.
    bool has_head_bias, has_mix_bias, has_feed_bias;
    bool uses_gelu;
    int32_t layers, width, hidden_width;
    int32_t heads, key_heads, head_width, rotary_width;
    int32_t context;
    int32_t vocabulary; ///< 0 until the weights tell, if the settings do not.
    int32_t window;     ///< The keys that a query sees in a layer that `slides`.
    int32_t experts, chosen_experts, expert_width;
    bool renormalizes; ///< The chosen experts' shares add up to 1.
    double epsilon, attention_scale;
    double logit_cap;  ///< Or 0.
    llm_rope ropes[2]; ///< By whether a layer slides.
    bool slides[MAX_LAYERS], has_experts[MAX_LAYERS];
} llm_config;

static inline bool llm_has_trait(const llm_config *config, llm_trait trait) {
    return config->family->traits & trait;
}

/// From config.json, and from GGUF metadata. What `config` points to is in the pool.
td_status tdi_llm_configure_hub(llm_pool *pool, llm_config *config, llm_value root);
td_status tdi_llm_configure_gguf(llm_pool *pool, llm_config *config, llm_value metadata);

/// GGUF has no key for this; it follows from the family and the sizes.
double tdi_llm_gguf_attention_scale(const llm_config *config);

/// What a pair's frequency is divided by, apart from LongRoPE's divisors; and the frequency before that.
double tdi_llm_rope_divisor(const llm_rope *rope, int32_t pair, int32_t rotary_width);
float tdi_llm_rope_frequency(const llm_rope *rope, int32_t pair, int32_t rotary_width);

/// YaRN's gain for a factor.
double tdi_llm_yarn_gain(double factor, double weight);

/// A dict of settings. A reader of them gives `otherwise` for one that is absent or null, and refuses a value
/// of the wrong type or range, after which it gives 1.
typedef struct {
    llm_pool *pool;
    llm_value values;
    const char *prefix; ///< Of every key.
} llm_settings;

#define REQUIRED NAN

llm_value tdi_llm_setting(const llm_settings *from, const char *key);
double tdi_llm_read_positive(const llm_settings *from, const char *key, double otherwise, double most);
int32_t tdi_llm_read_count(const llm_settings *from, const char *key, double otherwise, int32_t least,
                           int32_t most);
bool tdi_llm_read_flag(const llm_settings *from, const char *key, bool otherwise);
llm_value tdi_llm_read_text(const llm_settings *from, const char *key, const char *otherwise);

/// Refuses the setting's value as one that is not supported, if `condition` holds.
void tdi_llm_refuse_setting(const llm_settings *from, const char *key, bool condition);

/// Refuses sizes that do not fit together.
td_status tdi_llm_check_config(llm_pool *pool, const llm_config *config);
