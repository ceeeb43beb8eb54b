// A tokenizer's tables, for the code that fills them and the code that encodes with them.
//
// Pieces are held as the bytes that they stand for: without GPT-2's printable stand-ins, and with a
// space for SentencePiece's U+2581.
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "tokenizer.h"

#define GPT2_WORDS "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define SPACE_MARK "\xe2\x96\x81"

enum { MAX_TOKENS = 1 << 22, MAX_PIECE = 4096, MAX_PATTERNS = 8 };

/// A token that is cut out of the text before anything else is done to it.
typedef struct {
    td_string text;
    int32_t id;
    bool special;
    bool strips_left, strips_right; ///< It takes the white space on that side with it.
} added_token;

/// Which stretches of text between added tokens get a space put before them.
typedef enum { PREFIX_NONE, PREFIX_ALL, PREFIX_UNSPACED, PREFIX_FIRST_UNSPACED } space_prefix;

/// A piece under its bytes, or with `split`, the merge of its first `split` bytes with the rest.
typedef struct {
    const char *bytes;
    uint16_t size, split;
    int32_t value; ///< A piece's id, or a merge's rank.
} table_entry;

struct tokenizer {
    bool byte_level;
    bool whole_words; ///< A word that is a piece is taken without merging.
    bool fuses_unknowns;
    space_prefix prefix;
    int32_t opening, unknown;
    int32_t byte_tokens[256]; ///< SentencePiece's <0x00> to <0xFF>, or -1.
    float *scores;            ///< Of each piece, where they stand in for a list of merges.

    pcre2_code *patterns[MAX_PATTERNS]; ///< Each cuts the last one's words at the ends of its matches.
    size_t pattern_count;
    added_token *added;
    size_t added_count;

    td_string *pieces;
    size_t piece_count;
    table_entry *table;
    size_t table_mask;
    struct owned_text *texts;
};

/// With room for ids below `pieces`, and for that many merges.
tokenizer *vocabulary_create(size_t pieces, size_t merges, td_error *error);

/// These take text as the files spell it. A piece is added at most once for each id.
td_status vocabulary_add_piece(tokenizer *self, int64_t id, td_string spelled, td_error *error);
td_status vocabulary_add_merge(tokenizer *self, int32_t rank, td_string left, td_string right,
                               td_error *error);
td_status vocabulary_add_merge_line(tokenizer *self, int32_t rank, td_string line, td_error *error);
td_status vocabulary_add_token(tokenizer *self, added_token token, td_error *error);
td_status vocabulary_add_pattern(tokenizer *self, const char *pattern, td_error *error);

/// A piece's id, or with `split` a merge's rank; -1 if there is none.
int32_t vocabulary_find(const tokenizer *self, const char *bytes, size_t size, size_t split);

/// Copies `text` with a space for each U+2581, and gives the new size.
size_t unmark_spaces(char *into, td_string text);
