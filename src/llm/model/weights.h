// Matching a checkpoint's tensors to what its architecture needs, and bringing them to the device.
#pragma once

#include "config.h"

/// A checkpoint's tensors.
typedef struct {
    const td_file_entry *entries;
    size_t count;
    td_tensor *(*load)(void *user, td_context *context, size_t index); ///< In the innermost scope.
    void *user;
} llm_source;

typedef enum {
    // Of the model.
    ROLE_EMBEDDING,
    ROLE_PLACES,
    ROLE_NORM,
    ROLE_OUTPUT,
    ROLE_DIVISORS, ///< Of the rotary frequencies, as are the next.
    ROLE_LONG_DIVISORS,
    // Of each layer.
    ROLE_ATTENTION_NORM,
    ROLE_HEADS,
    ROLE_QUERY_NORM,
    ROLE_KEY_NORM,
    ROLE_MIX,
    ROLE_MIX_NORM,
    ROLE_FEED_NORM,
    ROLE_UP, ///< After the gate, if there is one.
    ROLE_DOWN,
    ROLE_DOWN_NORM,
    ROLE_ROUTER,
    ROLE_EXPERT_GATES,
    ROLE_EXPERT_UPS,
    ROLE_EXPERT_DOWNS,
    ROLE_COUNT,
} llm_role;

/// How Hugging Face's form of a tensor differs from GGUF's.
typedef enum {
    LAYOUT_SAME,
    LAYOUT_TRANSPOSED,
    LAYOUT_LESS_ONE, ///< A norm's gain.
    LAYOUT_ROTARY,   ///< For llama.cpp's llama, a head's rows are reordered so that each pair are neighbours.
    LAYOUT_APART,    ///< Each expert has a tensor of its own, whose name has its number for '@'.
} llm_layout;

/// A weight, with or without a bias, that an architecture calls for. In a name '#' stands for the layer.
typedef struct {
    llm_role role;
    const char *hub, *gguf; ///< Without ".weight" or ".bias".
    int64_t shape[3];       ///< GGUF's, up to the first zero.
    enum { BIAS_NONE, BIAS_REQUIRED, BIAS_OPTIONAL } bias;
    llm_layout layout;
    bool is_optional;
} llm_need;

/// A tensor that has been found.
typedef struct {
    llm_role role;
    llm_layout layout;
    int32_t layer;
    bool is_bias;
    char gguf_name[48];
    td_dtype dtype;
    int64_t shape[3];
    const int32_t *entries; ///< Of the source: one, or one for each expert.
} llm_weight;

typedef struct llm_matcher llm_matcher;

/// Parts of one role follow each other, in the order of their outputs.
void tdi_llm_need_weight(llm_matcher *matcher, int32_t layer, llm_need need);

/// Appends an llm_weight for each tensor that the model needs, and sets the vocabulary. Refuses a checkpoint
/// that lacks one, or has one that is not needed. Takes no device.
td_status tdi_llm_match_weights(llm_pool *pool, llm_config *config, const llm_source *source,
                                llm_buffer *weights);

td_dims tdi_llm_weight_shape(const llm_weight *weight);

/// The tensor in GGUF's form, but for LAYOUT_ROTARY.
td_tensor *tdi_llm_read_weight(const llm_source *source, td_context *context, const llm_weight *weight);

/// Joins tensors along their first axis. Those of one quantized dtype stay packed.
td_tensor *tdi_llm_join_rows(td_tensor **parts, size_t count);

enum { LLM_MAX_PARTS = 3 };

/// What fills a role. Linear layers on the same input are joined into one matrix where their dtypes agree,
/// since a dispatch costs as much as reading some megabytes.
typedef struct {
    td_tensor *weights[LLM_MAX_PARTS], *biases[LLM_MAX_PARTS];
    size_t count;
} llm_parts;

/// A model on a device.
typedef struct {
    td_context *context;
    const llm_config *config;
    llm_parts (*layers)[ROLE_COUNT]; ///< The first also has the roles of the model.
    /// By whether a layer slides, and whether the text is past LongRoPE's trained context.
    td_tensor *frequencies[2][2];
    td_tensor *is_key; ///< For each head of a cache, as int32.
    uint64_t bytes;
} llm_network;

/// Loads the matched weights. `config` must outlast the network. Destroy that after a failure too.
td_status tdi_llm_network_load(llm_network *self, td_context *context, const llm_config *config,
                               const llm_source *source, llm_buffer weights, td_error *error);
void tdi_llm_network_destroy(llm_network *self);

/// The role's linear layers applied to `x`, their outputs side by side along the last axis.
td_tensor *tdi_llm_apply(const llm_parts *parts, td_tensor *x);
