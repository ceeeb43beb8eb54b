// Byte-pair encoding, over bytes as in GPT-2 and Llama 3, or over characters as in SentencePiece.
#pragma once

#include <jansson.h>
#include <treadle_io.h>

typedef struct tokenizer tokenizer;

/// Start one zeroed, and free its `ids`.
typedef struct {
    int32_t *ids;
    size_t count, capacity;
} token_list;

/// From the content of tokenizer.json, or from GGUF metadata. NULL on failure, where
/// TD_ERROR_UNSUPPORTED names the step that is missing here.
tokenizer *tokenizer_from_json(json_t *root, td_error *error);
tokenizer *tokenizer_from_gguf(const td_file *file, td_error *error);
void tokenizer_destroy(tokenizer *self);

/// The token that every encoded text starts with, or -1.
int32_t tokenizer_opening(const tokenizer *self);

/// Appends the tokens of `text`, which must be UTF-8. With `specials`, "<|endoftext|>" and the like
/// are one token each; without, they are ordinary text.
td_status tokenizer_encode(const tokenizer *self, td_string text, bool specials, token_list *tokens,
                           td_error *error);

/// The bytes that a token stands for, which may end within a character. None for a special token.
td_string tokenizer_decode(const tokenizer *self, int32_t id);
