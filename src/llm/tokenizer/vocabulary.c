// A tokenizer's tables, and tokens as text.
#include <stdlib.h>
#include <string.h>

#include "../support/utf8.h"
#include "tokenizer.h"

td_status tdi_llm_vocabulary_create(llm_tokenizer *self, size_t tokens, size_t merges) {
    if (tokens == 0 || tokens > MAX_TOKENS || merges > MAX_TOKENS)
        return tdi_llm_refuse(&self->pool, TD_ERROR_LIMIT,
                              "the tokenizer has %zu tokens and %zu merges; the limits are 1 to %d", tokens,
                              merges, MAX_TOKENS);
    size_t slots = 16;
    while (2 * slots < 3 * (tokens + merges)) slots *= 2;
    self->unknown = -1;
    memset(self->byte_tokens, -1, sizeof self->byte_tokens);
    self->tokens = tdi_llm_allocate(&self->pool, tokens * sizeof *self->tokens);
    self->table = tdi_llm_allocate(&self->pool, slots * sizeof *self->table);
    self->token_count = self->tokens ? tokens : 0;
    self->table_mask = slots - 1;
    return self->pool.error.status;
}

void tdi_llm_tokenizer_destroy(llm_tokenizer *self) {
    for (size_t i = 0; i < self->step_count; i++)
        if (self->steps[i].pattern) tdi_llm_pattern_destroy(self->steps[i].pattern);
    if (self->word_character) tdi_llm_pattern_destroy(self->word_character);
    tdi_llm_pool_end(&self->pool, NULL);
}

// The entry with this key, or the empty one where it belongs.
static llm_entry *find_slot(const llm_tokenizer *self, const char *text, size_t size, size_t split) {
    uint64_t hash = 0xcbf29ce484222325u + split;
    for (size_t i = 0; i < size; i++) hash = (hash ^ (uint8_t)text[i]) * 0x100000001b3u;
    for (size_t slot = hash ^ hash >> 32;; slot++) {
        llm_entry *entry = &self->table[slot & self->table_mask];
        if (!entry->text ||
            (entry->size == size && entry->split == split && memcmp(entry->text, text, size) == 0))
            return entry;
    }
}

const llm_entry *tdi_llm_find_entry(const llm_tokenizer *self, const char *text, size_t size, size_t split) {
    const llm_entry *entry = size <= MAX_TOKEN_BYTES ? find_slot(self, text, size, split) : NULL;
    return entry && entry->text ? entry : NULL;
}

bool tdi_llm_has_token(const llm_tokenizer *self, int64_t id) {
    return id >= 0 && (uint64_t)id < self->token_count && self->tokens[id].type != TYPE_ABSENT;
}

int32_t tdi_llm_token_id(const llm_tokenizer *self, td_string text) {
    const llm_entry *entry = tdi_llm_find_entry(self, text.text, text.size, 0);
    for (int32_t id = (int32_t)self->token_count; !entry && id-- > 0;) {
        td_string own = self->tokens[id].text;
        if (own.text && own.size == text.size && memcmp(own.text, text.text, text.size) == 0) return id;
    }
    return entry ? entry->id : -1;
}

void tdi_llm_add_token(llm_tokenizer *self, int64_t id, llm_value text, llm_token_type type,
                       bool is_mergeable) {
    llm_pool *pool = &self->pool;
    if (id < 0 || (uint64_t)id >= self->token_count || text.kind != LLM_STRING)
        tdi_llm_refuse(pool, TD_ERROR_FORMAT, "token %lld has no text or is out of range", (long long)id);
    else if (text.count > MAX_TOKEN_BYTES)
        tdi_llm_refuse(pool, TD_ERROR_LIMIT, "token %d has %zu bytes; the limit is %d", (int)id, text.count,
                       MAX_TOKEN_BYTES);
    else if (tdi_llm_has_token(self, id))
        tdi_llm_refuse(pool, TD_ERROR_FORMAT, "two tokens have the id %d", (int)id);
    const char *copy = pool->error.status ? NULL : tdi_llm_copy(pool, text.text, text.count);
    if (pool->error.status) return;
    self->tokens[id] = (llm_token){{copy, text.count}, type, .is_marker = type == TYPE_CONTROL};
    if (is_mergeable)
        *find_slot(self, copy, text.count, 0) = (llm_entry){copy, (uint16_t)text.count, .id = (int32_t)id};
}

static void add_merge(llm_tokenizer *self, int32_t rank, llm_value left, llm_value right) {
    char text[MAX_TOKEN_BYTES];
    const llm_entry *merged = NULL;
    if (left.kind == LLM_STRING && right.kind == LLM_STRING && left.count && right.count &&
        left.count + right.count <= MAX_TOKEN_BYTES) {
        memcpy(text, left.text, left.count);
        memcpy(text + left.count, right.text, right.count);
        merged = tdi_llm_find_entry(self, text, left.count + right.count, 0);
    }
    if (merged)
        *find_slot(self, text, merged->size, left.count) =
            (llm_entry){merged->text, merged->size, (uint16_t)left.count, merged->id, rank};
    else
        tdi_llm_refuse(&self->pool, TD_ERROR_FORMAT, "merge %d is not a pair that makes a token", (int)rank);
}

void tdi_llm_add_merges(llm_tokenizer *self, llm_value merges) {
    for (int32_t rank = 0; (size_t)rank < tdi_llm_length(merges) && !self->pool.error.status; rank++) {
        llm_value merge = merges.items[rank];
        size_t space = merge.kind == LLM_STRING
                           ? tdi_llm_find_text(llm_string_of(merge), 1, (td_string){" ", 1})
                           : SIZE_MAX;
        if (space == SIZE_MAX)
            add_merge(self, rank, tdi_llm_at(merge, tdi_llm_length(merge) == 2 ? 0 : SIZE_MAX),
                      tdi_llm_at(merge, 1));
        else
            add_merge(self, rank, tdi_llm_cut(merge, 0, space), tdi_llm_cut(merge, space + 1, merge.count));
    }
}

llm_step *tdi_llm_add_step(llm_tokenizer *self, llm_step step) {
    llm_pool *pool = &self->pool;
    if (self->step_count == MAX_STEPS - 1)
        tdi_llm_refuse(pool, TD_ERROR_LIMIT, "the tokenizer has too many steps");
    step.sought.text = tdi_llm_copy(pool, step.sought.text, step.sought.size);
    step.content.text = tdi_llm_copy(pool, step.content.text, step.content.size);
    if (pool->error.status) return &self->steps[MAX_STEPS - 1];
    if (step.is_regular) step.pattern = tdi_llm_pattern_create(pool, step.sought);
    self->steps[self->step_count] = step;
    return &self->steps[self->step_count++];
}

void tdi_llm_add_split(llm_tokenizer *self, const char *pattern) {
    tdi_llm_add_step(self, (llm_step){STEP_SPLIT, {pattern, strlen(pattern)}, .is_regular = true});
}

static int compare_added(const void *first, const void *second) {
    td_string a = ((const llm_added *)first)->text, b = ((const llm_added *)second)->text;
    int order = memcmp(a.text, b.text, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

void tdi_llm_sort_added(llm_step *step) {
    if (step->added.size)
        qsort(step->added.data, step->added.size / sizeof(llm_added), sizeof(llm_added), compare_added);
}

// A printable Latin-1 byte is itself, and the other 68 are, in order, the characters from U+0100 on.
uint32_t tdi_llm_stand_in(uint8_t byte) {
    return byte <= 0x20                   ? 0x100 + byte
           : byte >= 0x7f && byte <= 0xa0 ? 0x121 + byte - 0x7f
           : byte == 0xad                 ? 0x143
                                          : byte;
}

static int byte_of_stand_in(llm_character character) {
    uint32_t code = character.code;
    uint8_t byte = (uint8_t)(code <= 0x120 ? code : code < 0x143 ? code - 0x121 + 0x7f : 0xad);
    return character.kind == UTF8_WHOLE && tdi_llm_stand_in(byte) == code ? byte : -1;
}

int tdi_llm_named_byte(td_string text) {
    bool is_named = text.size == 6 && memcmp(text.text, "<0x", 3) == 0 && text.text[5] == '>';
    return is_named ? (int)tdi_llm_parse_hex(text.text + 3, 2, 2) : -1;
}

// A token with any character that is no stand-in is its own text.
static size_t undo_stand_ins(char *into, td_string text) {
    size_t size = 0;
    for (size_t at = 0; at < text.size;) {
        llm_character next = tdi_llm_first_character(text.text + at, text.size - at);
        if (byte_of_stand_in(next) < 0) {
            memcpy(into, text.text, text.size);
            return text.size;
        }
        into[size++] = (char)byte_of_stand_in(next);
        at += next.size;
    }
    return size;
}

static size_t undo_space_marks(char *into, td_string text) {
    size_t size = 0, mark = strlen(SPACE_MARK);
    for (size_t at = 0; at < text.size;) {
        bool is_marked = text.size - at >= mark && memcmp(text.text + at, SPACE_MARK, mark) == 0;
        into[size++] = (char)(is_marked ? ' ' : text.text[at]);
        at += is_marked ? mark : 1;
    }
    return size;
}

void tdi_llm_append_token(llm_pool *pool, const llm_tokenizer *self, int32_t id, llm_buffer *bytes) {
    if (!tdi_llm_has_token(self, id)) return;
    const llm_token *token = &self->tokens[id];
    char text[MAX_TOKEN_BYTES];
    bool is_spelled =
        token->type == TYPE_NORMAL || (token->type == TYPE_ADDED && !self->decodes_added_as_text);
    if (token->type == TYPE_BYTE)
        tdi_llm_append(pool, bytes, &(char){(char)tdi_llm_named_byte(token->text)}, 1);
    else if (is_spelled && self->decodes_bytes)
        tdi_llm_append(pool, bytes, text, undo_stand_ins(text, token->text));
    else if (is_spelled && self->decodes_spaces)
        tdi_llm_append(pool, bytes, text, undo_space_marks(text, token->text));
    else if (token->type == TYPE_NORMAL || token->type == TYPE_ADDED)
        tdi_llm_append(pool, bytes, token->text.text, token->text.size);
}
