// What an architecture's file provides, and what it may use.
#pragma once

#include "weights.h"

/// One pass over consecutive tokens.
typedef struct {
    const llm_network *network;
    const llm_config *config;
    td_tensor *tokens, *positions; ///< int32, one for each token.
    td_tensor *start;              ///< The first position.
    td_tensor *const *caches;      ///< For each layer: (key heads, then as many value heads; rows; width).
    bool is_long;                  ///< The text is past LongRoPE's trained context.
} llm_pass;

/// Adds the keys and values to the layer's cache and attends to it. Both arguments are (tokens, heads, head
/// width), with the keys' heads before the values'; the result is (tokens, heads * head width).
td_tensor *tdi_llm_attend(const llm_pass *pass, int32_t layer, td_tensor *queries,
                          td_tensor *keys_and_values);

struct llm_architecture {
    const char *prefixes[4]; ///< That Hugging Face names may start with.
    /// Parts of the names of tensors that checkpoints have, and that play no part in a text's logits.
    const char *unused[4];
    /// Calls tdi_llm_need_weight for each weight but the embedding and the output layer.
    void (*list)(llm_matcher *matcher, const llm_config *config);
    const char *embedding_name;
    /// The first layer's input and a layer's output, (tokens, width); from rows of the last, (rows,
    /// vocabulary).
    td_tensor *(*embed)(const llm_pass *pass);
    td_tensor *(*layer)(const llm_pass *pass, int32_t index, td_tensor *x);
    td_tensor *(*logits)(const llm_network *network, td_tensor *x);
};
