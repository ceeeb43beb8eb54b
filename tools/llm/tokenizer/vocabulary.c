#include "vocabulary.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "../model/llm.h"
#include "../utf8.h"

struct owned_text {
    struct owned_text *next;
    char bytes[];
};

static td_status out_of_memory(td_error *error) { return llm_fail(error, TD_ERROR_MEMORY, "out of memory"); }

tokenizer *vocabulary_create(size_t pieces, size_t merges, td_error *error) {
    if (pieces == 0 || pieces > MAX_TOKENS || merges > MAX_TOKENS) {
        llm_fail(error, TD_ERROR_LIMIT, "the tokenizer has %zu tokens and %zu merges; the limits are 1 to %d",
                 pieces, merges, MAX_TOKENS);
        return NULL;
    }
    size_t slots = 16;
    while (slots < 2 * (pieces + merges)) slots *= 2;
    tokenizer *self = malloc(sizeof *self);
    if (self) {
        *self = (tokenizer){.opening = -1, .unknown = -1, .piece_count = pieces, .table_mask = slots - 1};
        memset(self->byte_tokens, -1, sizeof self->byte_tokens);
        self->pieces = calloc(pieces, sizeof *self->pieces);
        self->table = calloc(slots, sizeof *self->table);
        if (self->pieces && self->table) return self;
    }
    tokenizer_destroy(self);
    out_of_memory(error);
    return NULL;
}

void tokenizer_destroy(tokenizer *self) {
    if (!self) return;
    for (struct owned_text *text = self->texts, *next; text; text = next) {
        next = text->next;
        free(text);
    }
    for (size_t i = 0; i < self->pattern_count; i++) pcre2_code_free(self->patterns[i]);
    free(self->scores);
    free(self->added);
    free(self->pieces);
    free(self->table);
    free(self);
}

int32_t tokenizer_opening(const tokenizer *self) { return self->opening; }

td_string tokenizer_decode(const tokenizer *self, int32_t id) {
    bool known = id >= 0 && (size_t)id < self->piece_count && self->pieces[id].text;
    return known ? self->pieces[id] : (td_string){"", 0};
}

// The entry with this key, or the empty one where it belongs.
static table_entry *find_entry(const tokenizer *self, const char *bytes, size_t size, size_t split) {
    uint64_t hash = 0xcbf29ce484222325u + split;
    for (size_t i = 0; i < size; i++) hash = (hash ^ (uint8_t)bytes[i]) * 0x100000001b3u;
    for (size_t slot = hash ^ hash >> 32;; slot++) {
        table_entry *entry = &self->table[slot & self->table_mask];
        if (!entry->bytes ||
            (entry->size == size && entry->split == split && memcmp(entry->bytes, bytes, size) == 0))
            return entry;
    }
}

int32_t vocabulary_find(const tokenizer *self, const char *bytes, size_t size, size_t split) {
    const table_entry *entry = size <= MAX_PIECE ? find_entry(self, bytes, size, split) : NULL;
    return entry && entry->bytes ? entry->value : -1;
}

size_t unmark_spaces(char *into, td_string text) {
    size_t size = 0;
    for (size_t i = 0; i < text.size;) {
        bool marked = text.size - i >= 3 && memcmp(text.text + i, SPACE_MARK, 3) == 0;
        into[size++] = (char)(marked ? ' ' : text.text[i]);
        i += marked ? 3 : 1;
    }
    return size;
}

// GPT-2 spells a printable Latin-1 byte as itself, and the other 68, in order, from U+0100 on.
static int byte_of_stand_in(uint32_t code) {
    if (code < 0x100) return (int)code;
    int index = (int)code - 0x100;
    return index <= 0x20 ? index : index < 67 ? index - 0x21 + 0x7f : index == 67 ? 0xad : -1;
}

static size_t unspell(const tokenizer *self, char *into, td_string spelled) {
    if (!self->byte_level) return unmark_spaces(into, spelled);
    size_t size = 0;
    for (size_t i = 0; i < spelled.size;) {
        utf8_character next = utf8_next(spelled.text + i, spelled.size - i);
        int byte = next.kind == UTF8_WHOLE ? byte_of_stand_in(next.code) : -1;
        if (byte < 0)
            memcpy(into + size, spelled.text + i, next.size);
        else
            into[size] = (char)byte;
        size += byte < 0 ? next.size : 1;
        i += next.size;
    }
    return size;
}

static td_status check_piece(const tokenizer *self, int64_t id, td_string text, td_error *error) {
    if (id < 0 || (size_t)id >= self->piece_count || !text.text)
        return llm_fail(error, TD_ERROR_FORMAT, "token %lld has no text or is out of range", (long long)id);
    if (text.size > MAX_PIECE)
        return llm_fail(error, TD_ERROR_LIMIT, "token %lld has %zu bytes; the limit is %d", (long long)id,
                        text.size, MAX_PIECE);
    return TD_OK;
}

static char *own_text(tokenizer *self, size_t size) {
    struct owned_text *text = malloc(sizeof *text + size);
    if (!text) return NULL;
    text->next = self->texts;
    self->texts = text;
    return text->bytes;
}

// The byte that a piece such as <0x0A> stands for, or -1.
static int named_byte(td_string piece) {
    const char *text = piece.text;
    bool named = piece.size == 6 && memcmp(text, "<0x", 3) == 0 && isxdigit((uint8_t)text[3]) &&
                 isxdigit((uint8_t)text[4]) && text[5] == '>';
    return named ? (int)strtol(text + 3, NULL, 16) : -1;
}

td_status vocabulary_add_piece(tokenizer *self, int64_t id, td_string spelled, td_error *error) {
    td_status status = check_piece(self, id, spelled, error);
    if (status) return status;
    if (self->pieces[id].text) return llm_fail(error, TD_ERROR_FORMAT, "two tokens have the id %d", (int)id);
    char *bytes = own_text(self, spelled.size);
    if (!bytes) return out_of_memory(error);
    int byte = self->byte_level ? -1 : named_byte(spelled);
    if (byte >= 0) {
        bytes[0] = (char)byte;
        self->byte_tokens[byte] = (int32_t)id;
        self->pieces[id] = (td_string){bytes, 1};
        return TD_OK;
    }
    size_t size = unspell(self, bytes, spelled);
    self->pieces[id] = (td_string){bytes, size};
    *find_entry(self, bytes, size, 0) = (table_entry){bytes, (uint16_t)size, 0, (int32_t)id};
    return TD_OK;
}

td_status vocabulary_add_merge(tokenizer *self, int32_t rank, td_string left, td_string right,
                               td_error *error) {
    if (!left.size || !right.size || left.size + right.size > MAX_PIECE)
        return llm_fail(error, TD_ERROR_FORMAT, "merge %d is not a pair of tokens", (int)rank);
    char bytes[MAX_PIECE];
    size_t split = unspell(self, bytes, left), size = split + unspell(self, bytes + split, right);
    // In GGUF a merge may make a token that is marked as added or unused, and so is no piece.
    const table_entry *piece = find_entry(self, bytes, size, 0);
    if (piece->bytes)
        *find_entry(self, bytes, size, split) =
            (table_entry){piece->bytes, piece->size, (uint16_t)split, rank};
    return TD_OK;
}

td_status vocabulary_add_merge_line(tokenizer *self, int32_t rank, td_string line, td_error *error) {
    const char *space = line.size > 1 ? memchr(line.text + 1, ' ', line.size - 1) : NULL;
    td_string left = {line.text, space ? (size_t)(space - line.text) : 0};
    td_string right = space ? (td_string){space + 1, line.size - left.size - 1} : left;
    return vocabulary_add_merge(self, rank, left, right, error);
}

td_status vocabulary_add_token(tokenizer *self, added_token token, td_error *error) {
    td_status status = check_piece(self, token.id, token.text, error);
    // A token that is not whole characters could cut one in two.
    if (status || token.text.size == 0 || utf8_valid_size(token.text.text, token.text.size) < token.text.size)
        return status;
    added_token *added = realloc(self->added, (self->added_count + 1) * sizeof *added);
    if (added) self->added = added;
    char *bytes = added ? own_text(self, token.text.size) : NULL;
    if (!bytes) return out_of_memory(error);
    memcpy(bytes, token.text.text, token.text.size);
    if (!self->byte_level) token.text.size = unmark_spaces(bytes, token.text);
    token.text.text = bytes;
    self->added[self->added_count++] = token;
    self->pieces[token.id] = (td_string){bytes, token.special ? 0 : token.text.size};
    return TD_OK;
}

td_status vocabulary_add_pattern(tokenizer *self, const char *pattern, td_error *error) {
    if (self->pattern_count == MAX_PATTERNS)
        return llm_fail(error, TD_ERROR_LIMIT, "the tokenizer splits text more than %d times", MAX_PATTERNS);
    int code;
    PCRE2_SIZE offset;
    uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C;
    pcre2_code *compiled =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &code, &offset, NULL);
    if (compiled) {
        self->patterns[self->pattern_count++] = compiled;
        return TD_OK;
    }
    PCRE2_UCHAR cause[128];
    pcre2_get_error_message(code, cause, sizeof cause);
    return llm_fail(error, TD_ERROR_FORMAT, "the tokenizer's pattern fails at byte %zu: %s", offset, cause);
}
