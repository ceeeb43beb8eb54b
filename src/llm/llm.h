// A td_llm, as the files that implement treadle_llm.h share it.
#pragma once

#include <treadle_llm.h>

#include "model/weights.h"
#include "tokenizer/tokenizer.h"

struct td_llm {
    int references; ///< The caller's, and one for each conversation.
    llm_pool pool;  ///< Holds what the fields below point to.
    llm_config config;
    llm_tokenizer tokenizer;
    int32_t start_token;   ///< Stands for an empty prompt; or -1.
    llm_buffer end_tokens; ///< Of int32.
    td_llm_options recommended;
    llm_value chat_template, tool_template; ///< Strings, or undefined.
    llm_buffer token_names;                 ///< The pairs of a dict for templates, such as "eos_token".

    /// The checkpoint's tensors, and the llm_weight for each that is used. Only td_llm_open keeps them.
    llm_source source;
    llm_buffer weights;
    struct llm_files *files;
    void (*close_files)(struct llm_files *files);

    llm_network network; ///< Has a context once it is loaded.
    llm_pool results;    ///< Of the last td_llm_encode, td_llm_render or td_llm_decode.
};

/// A model without settings. NULL on failure.
td_llm *tdi_llm_create(td_error *error);

/// Fill a new model from a folder's text files, or from GGUF metadata. A message starts with `place`, which
/// is the folder with its separator, or the GGUF file.
td_status tdi_llm_read_documents(td_llm *self, const char *place, const td_llm_document *documents,
                                 size_t count, td_error *error);
td_status tdi_llm_read_metadata(td_llm *self, const char *place, llm_value metadata, td_error *error);

/// From generation_config.json, and from GGUF metadata.
void tdi_llm_read_generation_config(llm_pool *pool, llm_value root, td_llm_options *options);
void tdi_llm_read_sampling_metadata(llm_pool *pool, llm_value metadata, td_llm_options *options);

/// Matches the source's tensors to the settings and the tokenizer, and appends an llm_weight for each.
td_status tdi_llm_list_weights(td_llm *self, llm_pool *pool, const llm_source *source, llm_buffer *weights);

/// Leaves the model as it was on failure.
td_status tdi_llm_load_weights(td_llm *self, td_context *context, const llm_source *source,
                               llm_buffer weights, td_error *error);

/// Appends a prompt's int32 tokens. `is_chat`, which may be NULL, says whether the template made them.
td_status tdi_llm_encode_prompt(llm_pool *pool, td_llm *self, const td_llm_prompt *prompt, llm_buffer *tokens,
                                bool *is_chat);
