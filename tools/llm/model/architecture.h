// What an architecture's file provides, and what it may use.
#pragma once

#include "llm.h"

/// Loads weights and owns them. After a failure every call gives NULL, and `error` has the first cause.
typedef struct {
    td_context *context;
    const llm_config *config;
    const llm_source *source;
    int32_t layer; ///< Stands for '#' in a name.
    td_error error;
    td_tensor **kept;
    size_t kept_count;
    uint64_t bytes;
} llm_loader;

/// A layer's name in a Hugging Face checkpoint and in GGUF, without ".weight" or ".bias".
typedef struct {
    const char *hub, *gguf;
} llm_name;

enum { LLM_MAX_PARTS = 3 };

/// One or more linear layers on the same input. Neighbours of one dtype are joined into one matrix,
/// since a dispatch costs as much as reading some megabytes.
typedef struct {
    td_tensor *weights[LLM_MAX_PARTS], *biases[LLM_MAX_PARTS];
    size_t count;
} llm_linear;

typedef struct {
    llm_name name;
    int64_t outputs;
} llm_part;

/// A tensor that must have `shape`, where -1 is any length. The optional form gives NULL if it is absent.
td_tensor *llm_load(llm_loader *loader, llm_name name, const char *suffix, td_dims shape);
td_tensor *llm_load_optional(llm_loader *loader, llm_name name, const char *suffix, td_dims shape);

llm_linear llm_load_linear(llm_loader *loader, llm_name name, int64_t outputs, int64_t inputs);
llm_linear llm_load_joined(llm_loader *loader, const llm_part *parts, size_t count, int64_t inputs);

/// The output layer's matrix, which may be `embedding`.
td_tensor *llm_load_output(llm_loader *loader, td_tensor *embedding);

/// Evaluates a tensor that the architecture has computed, and keeps it with the weights.
td_tensor *llm_keep(llm_loader *loader, td_tensor *x);
void llm_unload(llm_loader *loader);

/// The layers' outputs, side by side along the last axis.
td_tensor *llm_apply(const llm_linear *linear, td_tensor *x);

/// One pass over consecutive tokens.
typedef struct {
    td_context *context;
    const llm_config *config;
    td_tensor *tokens, *positions; ///< int32, one for each token.
    td_tensor *start;              ///< The first position.
    td_tensor *const *caches;      ///< For each layer: (key heads, then as many value heads; rows; width).
} llm_pass;

/// Adds the keys and values to the layer's cache and attends to it. Both arguments are (tokens, heads,
/// head width), with the keys' heads before the values'; the result is (tokens, heads * head width).
td_tensor *llm_attend(const llm_pass *pass, int32_t layer, td_tensor *queries, td_tensor *keys_and_values);

struct llm_architecture {
    const char *prefix; ///< That Hugging Face names may start with.
    /// The weights are a struct that ends in an array of layers.
    size_t model_size, layer_size;
    /// Loads the embedding first: its rows are the vocabulary.
    void (*load)(void *weights, llm_loader *loader);
    /// The first layer's input and a layer's output, (tokens, width); from rows of the last, (rows,
    /// vocabulary).
    td_tensor *(*embed)(const void *weights, const llm_pass *pass);
    td_tensor *(*layer)(const void *weights, const llm_pass *pass, int32_t index, td_tensor *x);
    td_tensor *(*logits)(const void *weights, const llm_config *config, td_tensor *x);
};
