// The tokenizer in a GGUF file's metadata.
#include <stdlib.h>
#include <string.h>

#include "../model/llm.h"
#include "vocabulary.h"

enum { TYPE_NORMAL = 1, TYPE_UNKNOWN = 2, TYPE_CONTROL = 3, TYPE_ADDED = 4, TYPE_UNUSED = 5 };

#define LLAMA3_WORDS                                                                                         \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1,3}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|" \
    "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

// A file does not hold its patterns, only llama.cpp's name for them.
typedef struct {
    const char *names[6];
    const char *patterns[4];
    bool is_llama3; ///< Takes whole words, and starts a text with a token unless the file says otherwise.
} splitter;

static const splitter splitters[] = {
    {{"gpt-2", "phi-2", "mpt", "olmo"}, {GPT2_WORDS}, false},
    {{"smollm", "starcoder", "refact", "command-r"}, {"\\p{N}", GPT2_WORDS}, false},
    {{"llama-bpe", "llama3", "llama-v3", "falcon3"}, {LLAMA3_WORDS}, true},
    {{"default"}, {"[\\p{P}$+<=>^~|]+", GPT2_WORDS, "\\p{N}+", "[0-9][0-9][0-9]"}, false},
};

#define FIND(file, key) td_file_find_metadata(file, "tokenizer.ggml." key)

static int64_t integer_or(const td_metadata *item, size_t index, int64_t otherwise) {
    td_metadata_int(item, index, &otherwise);
    return otherwise;
}

static td_string string_at(const td_metadata *item, size_t index) {
    td_string string = {0};
    string.text = td_metadata_string(item, index, &string.size);
    return string;
}

static const splitter *find_splitter(const char *name) {
    for (size_t i = 0; i < sizeof splitters / sizeof *splitters; i++)
        for (const char *const *known = splitters[i].names; *known; known++)
            if (strcmp(*known, name) == 0) return &splitters[i];
    return NULL;
}

static td_status read_tokens(tokenizer *self, const td_file *file, td_error *error) {
    const td_metadata *tokens = FIND(file, "tokens"), *types = FIND(file, "token_type");
    td_status status = TD_OK;
    for (int32_t id = 0; (size_t)id < tokens->count && !status; id++) {
        int64_t type = integer_or(types, id, TYPE_NORMAL);
        if (type == TYPE_UNKNOWN || type == TYPE_CONTROL || type == TYPE_ADDED) {
            added_token token = {.text = string_at(tokens, id), .id = id, .special = type != TYPE_ADDED};
            status = vocabulary_add_token(self, token, error);
        } else if (type != TYPE_UNUSED) {
            status = vocabulary_add_piece(self, id, string_at(tokens, id), error);
        }
    }
    return status;
}

static td_status read_byte_level(tokenizer *self, const td_file *file, td_error *error) {
    const char *name = td_metadata_string(FIND(file, "pre"), 0, NULL);
    const splitter *found = find_splitter(name ? name : "default");
    if (!found)
        return llm_fail(error, TD_ERROR_UNSUPPORTED, "the pre-tokenizer \"%.60s\" is not supported", name);
    const td_metadata *merges = FIND(file, "merges");
    if (!merges) return llm_fail(error, TD_ERROR_FORMAT, "the metadata lacks tokenizer.ggml.merges");
    self->byte_level = true;
    self->whole_words = found->is_llama3;
    td_status status = read_tokens(self, file, error);
    for (size_t i = 0; i < 4 && found->patterns[i] && !status; i++)
        status = vocabulary_add_pattern(self, found->patterns[i], error);
    for (int32_t rank = 0; (size_t)rank < merges->count && !status; rank++)
        status = vocabulary_add_merge_line(self, rank, string_at(merges, rank), error);
    return status;
}

static td_status read_sentencepiece(tokenizer *self, const td_file *file, td_error *error) {
    self->prefix = integer_or(FIND(file, "add_space_prefix"), 0, true) ? PREFIX_ALL : PREFIX_NONE;
    self->unknown = (int32_t)integer_or(FIND(file, "unknown_token_id"), 0, 0);
    self->scores = calloc(self->piece_count, sizeof *self->scores);
    if (!self->scores) return llm_fail(error, TD_ERROR_MEMORY, "out of memory");
    const td_metadata *scores = FIND(file, "scores");
    double score;
    for (size_t id = 0; id < self->piece_count && td_metadata_float(scores, id, &score); id++)
        self->scores[id] = (float)score;
    return read_tokens(self, file, error);
}

tokenizer *tokenizer_from_gguf(const td_file *file, td_error *error) {
    const char *kind = td_metadata_string(FIND(file, "model"), 0, NULL);
    const td_metadata *tokens = FIND(file, "tokens"), *merges = FIND(file, "merges");
    if (!kind || !tokens) {
        llm_fail(error, TD_ERROR_FORMAT, "the file holds no tokenizer");
        return NULL;
    }
    bool is_sentencepiece = strcmp(kind, "llama") == 0;
    if (!is_sentencepiece && strcmp(kind, "gpt2") != 0) {
        llm_fail(error, TD_ERROR_UNSUPPORTED, "the tokenizer \"%.60s\" is not supported; gpt2 and llama are",
                 kind);
        return NULL;
    }
    tokenizer *self = vocabulary_create(tokens->count, merges ? merges->count : 0, error);
    if (!self || (is_sentencepiece ? read_sentencepiece : read_byte_level)(self, file, error)) {
        tokenizer_destroy(self);
        return NULL;
    }
    if (integer_or(FIND(file, "add_bos_token"), 0, is_sentencepiece || self->whole_words))
        self->opening = (int32_t)integer_or(FIND(file, "bos_token_id"), 0, is_sentencepiece ? 1 : -1);
    return self;
}
