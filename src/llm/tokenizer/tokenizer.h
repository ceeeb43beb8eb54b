// Byte-pair encoding as the tokenizers package does it: text passes through a list of steps, which change and
// cut it, and then each word's characters are merged into tokens.
#pragma once

#include "../support/platform.h"
#include "../support/value.h"

#define GPT2_WORDS "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define SPACE_MARK "\xe2\x96\x81"

enum { MAX_TOKENS = 1 << 22, MAX_TOKEN_BYTES = 4096, MAX_STEPS = 24, MAX_TEXT_BYTES = 64 << 20 };

/// The ids that llama.cpp takes if a file names none.
enum { SENTENCEPIECE_OPENING = 1, SENTENCEPIECE_END = 2 };

/// GGUF's numbers.
typedef enum {
    TYPE_ABSENT,
    TYPE_NORMAL,
    TYPE_UNKNOWN,
    TYPE_CONTROL, ///< A special token, which decodes to nothing.
    TYPE_ADDED,
    TYPE_UNUSED,
    TYPE_BYTE,
} llm_token_type;

typedef struct {
    td_string text; ///< As the files spell it.
    llm_token_type type;
    float score;    ///< Where scores stand in for a list of merges.
    bool is_marker; ///< A message's text never becomes this token.
} llm_token;

/// A token that is cut out of the text rather than merged.
typedef struct {
    td_string text;
    int32_t id;
    bool is_whole_word;
    bool strips_left, strips_right; ///< It takes the white space on that side with it.
} llm_added;

/// A token under its text, or with `split`, the merge of its first `split` bytes with the rest.
typedef struct {
    const char *text;
    uint16_t size, split;
    int32_t id, rank;
} llm_entry;

typedef enum {
    STEP_ADDED,   ///< Cuts out `added`.
    STEP_FORM,    ///< Unicode's normal `form`.
    STEP_REPLACE, ///< Puts `content` for each match.
    STEP_PREPEND, ///< Puts `content` before the text, as `when` says.
    STEP_SPLIT,   ///< Cuts at the matches, as `behavior` says.
    STEP_BYTES,   ///< Spells each byte with GPT-2's printable stand-in.
} llm_step_kind;

typedef struct {
    llm_step_kind kind;
    td_string sought, content;
    bool is_regular; ///< `sought` is a regular expression, which `pattern` is made from.
    llm_pattern *pattern;
    llm_form form;
    enum { PREPEND_ALWAYS, PREPEND_IF_MISSING, PREPEND_IF_MISSING_AT_START } when;
    enum { SPLIT_ISOLATED, SPLIT_REMOVED, SPLIT_WITH_PREVIOUS, SPLIT_WITH_NEXT, SPLIT_CONTIGUOUS } behavior;
    bool is_inverted;
    llm_buffer added; ///< Of llm_added, sorted by their text.
} llm_step;

/// Start one zeroed. Its pool has any error of the functions that fill it.
typedef struct {
    llm_pool pool;
    llm_step steps[MAX_STEPS];
    size_t step_count;
    llm_pattern *word_character; ///< Made only for an added token that must be a whole word.

    llm_token *tokens;
    size_t token_count;
    llm_entry *table;
    size_t table_mask;
    int32_t unknown;          ///< Or -1.
    int32_t byte_tokens[256]; ///< SentencePiece's <0x00> to <0xFF>, or -1.
    bool has_scores, fuses_unknowns;
    bool takes_whole_words;      ///< A word that is a token is not merged.
    llm_buffer opening, closing; ///< The ids that a text gets around it.

    bool decodes_bytes;         ///< From GPT-2's stand-ins.
    bool decodes_spaces;        ///< From U+2581.
    bool strips_first_space;    ///< When decoding.
    bool decodes_added_as_text; ///< As llama.cpp does.
} llm_tokenizer;

/// From the content of tokenizer.json, or from GGUF metadata, which also gives the ids that end a text.
td_status tdi_llm_tokenizer_from_json(llm_tokenizer *self, llm_value root);
td_status tdi_llm_tokenizer_from_gguf(llm_tokenizer *self, llm_value metadata, llm_buffer *end_tokens);
void tdi_llm_tokenizer_destroy(llm_tokenizer *self);

/// llama.cpp's name for the way that a tokenizer over bytes splits text; NULL if it has none.
const char *tdi_llm_gguf_splitter_name(const llm_tokenizer *self);

/// Whether llama.cpp ends a text at a token that is spelled so.
bool tdi_llm_is_end_spelling(td_string text);

/// Appends the int32 ids of valid UTF-8, without the opening and closing ones. No marker is made from a
/// quoted byte, and with `is_plain` no special token at all.
void tdi_llm_tokenize(llm_pool *pool, const llm_tokenizer *self, llm_value text, bool is_plain,
                      llm_buffer *ids);

/// Appends the bytes that a token stands for, which may end within a character. None for a special token.
void tdi_llm_append_token(llm_pool *pool, const llm_tokenizer *self, int32_t id, llm_buffer *bytes);

bool tdi_llm_has_token(const llm_tokenizer *self, int64_t id);

/// The id of the token, added or not, that is spelled so; -1 if there is none.
int32_t tdi_llm_token_id(const llm_tokenizer *self, td_string text);

// For the files of this folder.

/// Makes room for ids below `tokens`, and for that many merges.
td_status tdi_llm_vocabulary_create(llm_tokenizer *self, size_t tokens, size_t merges);

/// Gives an id its text. Unless `is_mergeable`, only an llm_added can find it.
void tdi_llm_add_token(llm_tokenizer *self, int64_t id, llm_value text, llm_token_type type,
                       bool is_mergeable);

/// A merge is two strings in a list, or in one string with a space between them.
void tdi_llm_add_merges(llm_tokenizer *self, llm_value merges);

/// Copies the step's text. Gives a place that is of no consequence after a failure.
llm_step *tdi_llm_add_step(llm_tokenizer *self, llm_step step);
void tdi_llm_add_split(llm_tokenizer *self, const char *pattern);
void tdi_llm_sort_added(llm_step *step);

/// NULL if there is none.
const llm_entry *tdi_llm_find_entry(const llm_tokenizer *self, const char *text, size_t size, size_t split);

/// The byte that a token such as <0x0A> stands for, or -1.
int tdi_llm_named_byte(td_string text);

/// GPT-2's printable character for a byte.
uint32_t tdi_llm_stand_in(uint8_t byte);

/// The text after a step that does not cut it. It may be in `scratch`, which is emptied first.
llm_value tdi_llm_change_text(llm_pool *pool, const llm_step *step, llm_value text, bool is_at_start,
                              llm_builder *scratch);

/// What merging reuses from word to word. Start one zeroed.
typedef struct {
    llm_buffer known, symbols, pairs;
} llm_merger;

/// Appends a word's ids, none of them a marker if it `avoids_markers`.
void tdi_llm_merge_word(llm_pool *pool, const llm_tokenizer *self, llm_merger *scratch, td_string word,
                        bool avoids_markers, llm_buffer *ids);
