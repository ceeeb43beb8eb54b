// A GPT-2 or Llama language model on treadle.h and libc alone. Nothing here opens a file or waits for
// the device, so this folder also compiles to WebAssembly.
#pragma once

#include <treadle.h>

/// A checkpoint, as the host has it: a Hugging Face folder or a GGUF file.
typedef struct {
    void *user;
    /// A value of config.json, where "a.b" is b within a, or of GGUF metadata; a boolean is 0 or 1.
    /// False or NULL if the key is missing or holds another kind. Text must last until llm_configure
    /// returns.
    bool (*number)(void *user, const char *key, double *value);
    const char *(*text)(void *user, const char *key);
    /// The tensor of that name, outermost axis first; NULL if there is none, and poison if it cannot be
    /// loaded. It is asked for once and retained if needed, so it may belong to the innermost scope.
    td_tensor *(*tensor)(void *user, td_context *context, const char *name);
} llm_source;

typedef struct llm_architecture llm_architecture;
extern const llm_architecture llm_gpt2, llm_llama;

/// Rotary frequencies are divided by `factor`: all of them, or with `trained_context` only those that
/// turn fewer than `low_turns` times in it, blending to none at `high_turns` (Llama 3).
typedef struct {
    double base, factor;
    double trained_context, low_turns, high_turns;
} llm_rope;

typedef struct {
    const llm_architecture *architecture;
    bool gguf; ///< Tensors have llama.cpp's names and layouts.
    bool tied; ///< The embedding is the output layer too.
    int32_t layers, width, hidden_width;
    int32_t heads, key_heads, head_width;
    int32_t context; ///< The most tokens that the model can see.
    double epsilon;
    llm_rope rope;
} llm_config;

/// Reads and checks the settings. TD_ERROR_UNSUPPORTED names what the model needs and this lacks.
td_status llm_configure(llm_config *config, const llm_source *source, td_error *error);

/// The weights, and one sequence of tokens with its keys and values.
typedef struct llm_model llm_model;

/// A capacity for a prompt and `count` more tokens, with room to round up the prompt's last pass.
int32_t llm_capacity_for(const llm_config *config, int32_t prompt, int32_t count);

/// Loads the weights and compiles the step. The sequence can grow to `capacity` tokens, and a step
/// adds one more; `cache_dtype` is TD_F32 or TD_F16. Returns NULL on failure.
llm_model *llm_create(td_context *context, const llm_config *config, const llm_source *source,
                      int32_t capacity, td_dtype cache_dtype, td_error *error);
void llm_destroy(llm_model *model);

int32_t llm_vocabulary(const llm_model *model);
int32_t llm_length(const llm_model *model);
uint64_t llm_weight_bytes(const llm_model *model);
uint64_t llm_cache_bytes(const llm_model *model);

/// Appends at least one token, and starts the work on all but the last, which llm_step takes.
td_status llm_feed(llm_model *model, const int32_t *tokens, int32_t count, td_error *error);

/// Starts one step, which sets llm_logits and appends the likeliest token. Steps can be started one
/// after another with no read between them.
td_status llm_step(llm_model *model, td_error *error);

/// Forgets all but the first `length` tokens. To sample, drop the token that a step chose, and feed
/// another in its place.
void llm_truncate(llm_model *model, int32_t length);

/// Variables that the model owns, to be read whole: the sequence (int32, `capacity` + 1 of them) and
/// the last step's scores (float32, one for each token of the vocabulary).
td_tensor *llm_tokens(const llm_model *model);
td_tensor *llm_logits(const llm_model *model);

/// As llm_feed after at least one token, and gives the sum of -log(probability) of the new ones.
td_tensor *llm_surprise(llm_model *model, const int32_t *tokens, int32_t count);

/// Zero turns `top_k` and `top_p` off. The seed is the first `state`.
typedef struct {
    double temperature, top_p;
    int32_t top_k;
    uint64_t state;
} llm_sampler;

/// Draws a token, applying temperature, top-k and top-p in that order. -1 if memory runs out.
int32_t llm_sample(llm_sampler *sampler, const float *logits, int32_t vocabulary);

/// Fills `error`, which may be NULL, and returns `status`.
td_status llm_fail(td_error *error, td_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
