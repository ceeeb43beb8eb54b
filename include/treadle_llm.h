// Language models: chat and text generation. Link with libtreadle_llm. All text is UTF-8.
//
// A td_llm holds the weights once, and each of its conversations a cache of its own. One thread at a time may
// use a model, its conversations and its context.
#ifndef TREADLE_LLM_H
#define TREADLE_LLM_H

#include "treadle_io.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A model's settings, tokenizer and chat template, and once it is loaded, its weights.
typedef struct td_llm td_llm;

/// Reads and checks a Hugging Face folder or a GGUF file, but for the values of its weights. Needs no device.
/// Returns NULL on failure, with a message that names the file and the setting or tensor. Native only.
TD_API td_llm *td_llm_open(const char *path, td_error *error);

/// Streams the weights to the device. `progress` may be NULL. Native only.
TD_API td_status td_llm_load(td_llm *model, td_context *context, td_progress progress, void *progress_user,
                             td_error *error);

/// The content of one of a model's text files.
typedef struct td_llm_document {
    const char *name;
    const char *text;
    size_t size;
} td_llm_document;

/// The names that td_llm_open_documents takes for a folder, in turn; NULL past the last.
TD_API const char *td_llm_document_name(size_t index);

/// As td_llm_open, for a program that reads files itself. A folder needs "config.json" and "tokenizer.json".
/// A GGUF file is the one document "gguf.json": its metadata as a JSON object.
TD_API td_llm *td_llm_open_documents(const td_llm_document *documents, size_t count, td_error *error);

/// As td_llm_load, from all of the checkpoint's tensors under its own names. Retains those that it needs.
TD_API td_status td_llm_load_tensors(td_llm *model, td_context *context, const char *const *names,
                                     td_tensor *const *tensors, size_t count, td_error *error);

/// The model lasts until its conversations have been destroyed too. Takes NULL.
TD_API void td_llm_close(td_llm *model);

typedef struct td_llm_info {
    size_t struct_size;
    const char *family;    ///< config.json's model_type, or GGUF's architecture.
    int32_t context;       ///< The most tokens that the model can see.
    int32_t vocabulary;    ///< The length of a row of logits; 0 until the weights have been listed.
    int32_t opening_token; ///< That the tokenizer puts before a text, or -1.
    bool has_template;
    uint64_t weight_bytes;     ///< On the device.
    const int32_t *end_tokens; ///< Each ends a reply.
    size_t end_token_count;
} td_llm_info;

/// Fills as much of `info` as its `struct_size` says.
TD_API void td_llm_describe(const td_llm *model, td_llm_info *info);

/// `role` is made of letters, digits, '_' and '-'. Neither may be NULL.
typedef struct td_llm_message {
    const char *role;
    const char *content;
} td_llm_message;

/// What a model is to continue: `tokens`, or `text`, or a chat, which is `messages` and `variables`.
typedef struct td_llm_prompt {
    size_t struct_size;
    /// The whole chat so far, which the model's template turns into text. Their content stays text, even
    /// where it spells a special token.
    const td_llm_message *messages;
    size_t message_count;
    /// A JSON object of more variables for the template, such as "tools" or "enable_thinking"; or NULL. It
    /// may hold "messages" in place of the field above, for messages that have more than a role and content.
    const char *variables;
    const char *chat_template; ///< In place of the model's; or NULL.
    /// Gets the tokenizer's opening token unless it starts with that. Special tokens in it are recognised.
    const char *text;
    size_t text_size; ///< If 0, `text` ends at its first zero.
    bool is_plain;    ///< The names of special tokens in `text` are ordinary text.
    const int32_t *tokens;
    size_t token_count;
} td_llm_prompt;

/// A prompt's tokens, a chat's text, and the text of tokens without the special ones. None needs a device.
/// Each result belongs to the model, and lasts until the next of these three calls on it.
TD_API td_status td_llm_encode(td_llm *model, const td_llm_prompt *prompt, const int32_t **tokens,
                               size_t *count, td_error *error);
TD_API td_status td_llm_render(td_llm *model, const td_llm_prompt *prompt, td_string *text, td_error *error);
TD_API td_status td_llm_decode(td_llm *model, const int32_t *tokens, size_t count, td_string *text,
                               td_error *error);

/// A sequence of tokens with its cached keys and values, and the reply that is being written.
typedef struct td_llm_conversation td_llm_conversation;

/// Zero means default in every field.
typedef struct td_llm_conversation_desc {
    size_t struct_size;
    int32_t context;      ///< The most tokens that it may hold; by default the model's.
    int32_t reserve;      ///< The tokens to make room for at once. Past them the cache grows on demand.
    int32_t pass_tokens;  ///< The most tokens of a prompt that one td_llm_poll gives the device: 512.
    td_dtype cache_dtype; ///< TD_F32 or TD_F16; by default TD_F16 for GGUF, else TD_F32.
    /// Called when td_llm_poll has more to do, on the terms of td_read_async. It must not use the model.
    td_read_callback ready;
    void *ready_user;
} td_llm_conversation_desc;

/// The model must be loaded. `desc` may be NULL. Returns NULL on failure.
TD_API td_llm_conversation *td_llm_conversation_create(td_llm *model, const td_llm_conversation_desc *desc,
                                                       td_error *error);

/// May be called at any time, and never waits. Takes NULL.
TD_API void td_llm_conversation_destroy(td_llm_conversation *conversation);

/// How a reply is drawn and where it ends. Zero turns each off. The penalties apply first, then
/// `temperature`, `top_k`, `top_p` and `min_p`, as in transformers.
typedef struct td_llm_options {
    size_t struct_size;
    int32_t tokens;     ///< The most to write.
    double temperature; ///< 0 takes the likeliest token.
    int32_t top_k;      ///< Keeps so many of the likeliest.
    double top_p;       ///< Keeps the fewest whose probabilities add up to this.
    double min_p;       ///< Keeps those with at least this share of the likeliest one's probability.
    /// Divides the positive logits, and multiplies the negative ones, of tokens in the prompt or the reply.
    double repetition_penalty;
    double presence_penalty;  ///< Taken from the logit of each token that the reply has used.
    double frequency_penalty; ///< The same, once for each use.
    int32_t penalty_window;   ///< The penalties count only so many of the last tokens.
    uint64_t seed;
    const char *const *stops; ///< The reply ends before the first of these strings.
    size_t stop_count;
    bool ignore_end; ///< Go on past the model's end tokens.
    /// Lets td_llm_poll start up to 30 ms of steps at once, as td_llm_next does, where no draw or penalty
    /// needs the logits on the host.
    bool run_ahead;
} td_llm_options;

/// Fills as much of `options` as its `struct_size` says with what the checkpoint recommends, and where that
/// is silent with a temperature of 0.8, a `top_k` of 40 and a `top_p` of 0.95.
TD_API void td_llm_default_options(const td_llm *model, td_llm_options *options);

/// Begins a reply, and drops any that is under way. The tokens that the prompt shares with what the
/// conversation holds are not computed again. Copies its arguments and never waits. NULL `options` are the
/// defaults. A prompt that leaves no room for a token is TD_ERROR_LIMIT.
TD_API td_status td_llm_start(td_llm_conversation *conversation, const td_llm_prompt *prompt,
                              const td_llm_options *options, td_error *error);

typedef enum td_llm_finish {
    TD_LLM_FINISH_NONE = 0,      ///< The reply goes on.
    TD_LLM_FINISH_END = 1,       ///< The model wrote an end token.
    TD_LLM_FINISH_STOP = 2,      ///< It wrote one of `stops`.
    TD_LLM_FINISH_LENGTH = 3,    ///< It wrote `tokens` tokens.
    TD_LLM_FINISH_CONTEXT = 4,   ///< The context is full.
    TD_LLM_FINISH_CANCELLED = 5, ///< By td_llm_cancel or an error.
} td_llm_finish;

typedef struct td_llm_piece {
    size_t struct_size;
    /// The reply's next whole characters, with a zero after them, until the next call on the conversation.
    /// Empty while a token ends within a character or may begin a stop string.
    const char *text;
    size_t size;
    int32_t token; ///< The new one, or -1 if none is ready.
    td_llm_finish finish;
} td_llm_piece;

/// Takes the reply's next token if the device has it, and starts the next step or pass of the prompt. Never
/// waits, so it can be called once a frame. Logits that are not finite are TD_ERROR_FORMAT.
TD_API td_status td_llm_poll(td_llm_conversation *conversation, td_llm_piece *piece, td_error *error);

/// As td_llm_poll, but waits for the token. Native only.
TD_API td_status td_llm_next(td_llm_conversation *conversation, td_llm_piece *piece, td_error *error);

/// Ends the reply. The cache keeps what has been computed.
TD_API void td_llm_cancel(td_llm_conversation *conversation);

typedef struct td_llm_usage {
    size_t struct_size;
    int32_t prompt_tokens;
    int32_t reused_tokens; ///< Of the prompt, found in the cache.
    int32_t reply_tokens;  ///< So far, with the end token.
    int32_t steps;         ///< Started for the reply, which may be ahead of its tokens.
    uint64_t cache_bytes;
} td_llm_usage;

/// Fills as much of `usage` as its `struct_size` says, for the last reply.
TD_API void td_llm_conversation_usage(const td_llm_conversation *conversation, td_llm_usage *usage);

/// The float32 scores for the token after each of `tokens` from number `first` on: (count - first,
/// vocabulary). Cancels a reply, uses the cache as td_llm_start does, and never waits.
TD_API td_tensor *td_llm_logits(td_llm_conversation *conversation, const int32_t *tokens, size_t count,
                                size_t first);

/// Finds a model on the Hugging Face hub, brings what is missing of it into the hub's usual cache, and writes
/// its path, for td_llm_open, to `path`. `name` is OWNER/MODEL, or OWNER/MODEL/FILE.gguf; @REVISION may
/// follow MODEL. Follows HF_HOME, HF_HUB_CACHE, HF_ENDPOINT, HF_TOKEN and HF_HUB_OFFLINE, and falls back on
/// the cache if the hub is out of reach. A name that is a path on this machine is copied to `path`. Native
/// only.
TD_API td_status td_llm_fetch(const char *name, char *path, size_t capacity, td_progress progress,
                              void *progress_user, td_error *error);

/// Zero means default in every field but `path`.
typedef struct td_llm_save_desc {
    size_t struct_size;
    const char *path;
    /// Of the matrices; by default each keeps its own. One whose rows are not whole blocks of it gets the
    /// nearest dtype that fits. Vectors are float32.
    td_dtype dtype;
    uint64_t shard_bytes; ///< As in td_save_desc.
    td_progress progress;
    void *progress_user;
} td_llm_save_desc;

/// Writes a model that td_llm_open has opened as a GGUF file that llama.cpp runs too, one tensor at a time.
/// It need not be loaded. A setting that GGUF cannot express is TD_ERROR_UNSUPPORTED. Native only.
TD_API td_status td_llm_save(td_llm *model, td_context *context, const td_llm_save_desc *desc,
                             td_error *error);

#ifdef __cplusplus
}
#endif

#endif
