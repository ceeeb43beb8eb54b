// A model on disk: a Hugging Face folder or a GGUF file.
#pragma once

#include "model/llm.h"
#include "tokenizer/tokenizer.h"

enum { MAX_STOPS = 16 };

typedef struct {
    const char *path;
    td_file *file;
    json_t *settings; ///< config.json; NULL for GGUF.
    tokenizer *tokenizer;
    llm_config config;
    int32_t start;            ///< The token that stands for an empty prompt, or -1.
    int32_t stops[MAX_STOPS]; ///< The tokens that end a text.
    size_t stop_count;
    uint64_t bytes_loaded, bytes_total;
    int percent_shown; ///< -1 unless progress is shown.
} checkpoint;

/// Reads the settings, the tokenizer and the list of weights. Close it after a failure too.
td_status checkpoint_open(checkpoint *self, const char *path, td_error *error);
void checkpoint_close(checkpoint *self);

/// As llm_create, with progress on standard error if that is a terminal and `progress` is set.
llm_model *checkpoint_load(checkpoint *self, td_context *context, int32_t capacity, td_dtype cache_dtype,
                           bool progress, td_error *error);

bool checkpoint_stops_at(const checkpoint *self, int32_t token);

/// A whole file without its byte-order mark, or standard input for "-". Free its text.
td_status read_text_file(const char *path, td_string *text, td_error *error);
