// Text to tokens: cut out the added tokens, split the rest into words, and merge within each word.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "../model/llm.h"
#include "../utf8.h"
#include "vocabulary.h"

enum { MAX_TEXT = 64 << 20 };

// A possible merge of the symbols at `left` and `right`, which ends at `end`: offsets in the word.
typedef struct {
    double rank;
    int32_t left, right, end;
} pair;

typedef struct {
    const tokenizer *vocabulary;
    token_list *tokens;
    pcre2_match_data *match;
    td_error *error;
    td_status status;
    // One word's symbols, as a list linked by offsets, and its pairs as a heap. -1 marks a merged symbol.
    td_string word;
    int32_t *next, *previous;
    pair *pairs;
    size_t pair_count, word_capacity;
} encoder;

static bool allocated(encoder *self, bool success) {
    if (!success && !self->status) self->status = llm_fail(self->error, TD_ERROR_MEMORY, "out of memory");
    return success;
}

static void emit(encoder *self, int32_t id) {
    token_list *tokens = self->tokens;
    if (tokens->count == tokens->capacity) {
        size_t capacity = 2 * tokens->capacity + 64;
        int32_t *ids = realloc(tokens->ids, capacity * sizeof *ids);
        if (!ids) {
            allocated(self, false);
            return;
        }
        tokens->ids = ids;
        tokens->capacity = capacity;
    }
    tokens->ids[tokens->count++] = id;
}

static bool comes_first(pair a, pair b) { return a.rank < b.rank || (a.rank == b.rank && a.left < b.left); }

static void offer_pair(encoder *self, int32_t left) {
    if (left < 0 || (size_t)self->next[left] == self->word.size) return;
    const float *scores = self->vocabulary->scores;
    int32_t right = self->next[left], end = self->next[right];
    int32_t found =
        vocabulary_find(self->vocabulary, self->word.text + left, end - left, scores ? 0 : right - left);
    if (found < 0) return;
    pair offered = {scores ? -(double)scores[found] : found, left, right, end};
    size_t place = self->pair_count++;
    for (; place > 0 && comes_first(offered, self->pairs[(place - 1) / 2]); place = (place - 1) / 2)
        self->pairs[place] = self->pairs[(place - 1) / 2];
    self->pairs[place] = offered;
}

static pair take_pair(encoder *self) {
    pair *heap = self->pairs, first = heap[0], last = heap[--self->pair_count];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < self->pair_count; place = child) {
        if (child + 1 < self->pair_count && comes_first(heap[child + 1], heap[child])) child++;
        if (!comes_first(heap[child], last)) break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return first;
}

static bool make_room(encoder *self, size_t size) {
    if (size <= self->word_capacity) return true;
    free(self->next);
    free(self->previous);
    free(self->pairs);
    self->word_capacity = size;
    self->next = calloc(size, sizeof *self->next);
    self->previous = calloc(size, sizeof *self->previous);
    // Each merge takes one pair and offers two at most.
    self->pairs = calloc(2 * size, sizeof *self->pairs);
    return allocated(self, self->next && self->previous && self->pairs);
}

static void emit_symbol(encoder *self, const char *bytes, size_t size) {
    const tokenizer *vocabulary = self->vocabulary;
    int32_t id = vocabulary_find(vocabulary, bytes, size, 0);
    if (id >= 0) {
        emit(self, id);
        return;
    }
    bool has_bytes = true;
    for (size_t i = 0; i < size; i++) has_bytes &= vocabulary->byte_tokens[(uint8_t)bytes[i]] >= 0;
    for (size_t i = 0; has_bytes && i < size; i++) emit(self, vocabulary->byte_tokens[(uint8_t)bytes[i]]);
    const token_list *tokens = self->tokens;
    bool fused =
        vocabulary->fuses_unknowns && tokens->count && tokens->ids[tokens->count - 1] == vocabulary->unknown;
    if (!has_bytes && !fused && vocabulary->unknown >= 0) emit(self, vocabulary->unknown);
}

static void merge_word(encoder *self, td_string word) {
    const tokenizer *vocabulary = self->vocabulary;
    int32_t whole = vocabulary->whole_words ? vocabulary_find(vocabulary, word.text, word.size, 0) : -1;
    if (whole >= 0) emit(self, whole);
    if (whole >= 0 || !make_room(self, word.size)) return;

    self->word = word;
    int32_t size = (int32_t)word.size, *next = self->next, *previous = self->previous;
    for (int32_t at = 0, last = -1; at < size; last = at, at = next[at]) {
        previous[at] = last;
        next[at] = at + (vocabulary->byte_level ? 1 : (int32_t)utf8_next(word.text + at, size - at).size);
        offer_pair(self, last);
    }
    while (self->pair_count > 0) {
        pair best = take_pair(self);
        if (next[best.left] != best.right || next[best.right] != best.end) continue;
        next[best.left] = best.end;
        next[best.right] = -1;
        if (best.end < size) previous[best.end] = best.left;
        offer_pair(self, previous[best.left]);
        offer_pair(self, best.left);
    }
    for (int32_t at = 0; at < size; at = next[at]) emit_symbol(self, word.text + at, next[at] - at);
}

// Matches of the pattern at `level`, and the gaps between them, go on to the next.
static void split(encoder *self, td_string text, size_t level) {
    if (text.size == 0 || self->status) return;
    if (level == self->vocabulary->pattern_count) {
        merge_word(self, text);
        return;
    }
    for (size_t at = 0; at < text.size && !self->status;) {
        int found = pcre2_match(self->vocabulary->patterns[level], (PCRE2_SPTR)text.text, text.size, at,
                                PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, self->match, NULL);
        if (found < 0 && found != PCRE2_ERROR_NOMATCH) {
            self->status =
                llm_fail(self->error, TD_ERROR_LIMIT, "the tokenizer's pattern takes too long on this text");
            return;
        }
        const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(self->match);
        size_t start = found < 0 ? text.size : ends[0], end = found < 0 ? text.size : ends[1];
        split(self, (td_string){text.text + at, start - at}, level + 1);
        split(self, (td_string){text.text + start, end - start}, level + 1);
        at = end;
    }
}

// The byte before `text` is free to become a space.
static void encode_stretch(encoder *self, char *text, size_t size, bool is_first) {
    if (size == 0) return;
    space_prefix prefix = self->vocabulary->prefix;
    bool if_unspaced = prefix == PREFIX_UNSPACED || (prefix == PREFIX_FIRST_UNSPACED && is_first);
    if (prefix == PREFIX_ALL || (if_unspaced && text[0] != ' ')) {
        *--text = ' ';
        size++;
    }
    split(self, (td_string){text, size}, 0);
}

static const added_token *longest_added(const tokenizer *self, const char *text, size_t size, bool specials) {
    const added_token *longest = NULL;
    for (const added_token *token = self->added; token && token < self->added + self->added_count; token++)
        if ((specials || !token->special) && token->text.size <= size &&
            (!longest || token->text.size > longest->text.size) &&
            memcmp(text, token->text.text, token->text.size) == 0)
            longest = token;
    return longest;
}

static void encode_text(encoder *self, char *text, size_t size, bool specials) {
    const tokenizer *vocabulary = self->vocabulary;
    bool may_start[256] = {0};
    for (size_t i = 0; i < vocabulary->added_count; i++)
        may_start[(uint8_t)vocabulary->added[i].text.text[0]] = true;
    size_t start = 0;
    for (size_t at = 0; at < size;) {
        size_t width = utf8_next(text + at, size - at).size;
        const added_token *token =
            may_start[(uint8_t)text[at]] ? longest_added(vocabulary, text + at, size - at, specials) : NULL;
        if (!token) {
            at += width;
            continue;
        }
        size_t end = at;
        while (token->strips_left && end > start && isspace((uint8_t)text[end - 1])) end--;
        encode_stretch(self, text + start, end - start, start == 0);
        emit(self, token->id);
        at += token->text.size;
        while (token->strips_right && at < size && isspace((uint8_t)text[at])) at++;
        start = at;
    }
    encode_stretch(self, text + start, size - start, start == 0);
}

td_status tokenizer_encode(const tokenizer *self, td_string text, bool specials, token_list *tokens,
                           td_error *error) {
    if (text.size > MAX_TEXT)
        return llm_fail(error, TD_ERROR_LIMIT, "the text has %zu bytes; the limit is %d", text.size,
                        MAX_TEXT);
    size_t valid = utf8_valid_size(text.text, text.size);
    if (valid < text.size)
        return llm_fail(error, TD_ERROR_ARGUMENT, "the text is not UTF-8: byte %zu is 0x%02x", valid,
                        (uint8_t)text.text[valid]);
    encoder state = {self, tokens, pcre2_match_data_create(1, NULL), error, .status = TD_OK};
    char *copy = malloc(1 + text.size);
    if (self->opening >= 0) emit(&state, self->opening);
    if (allocated(&state, copy && state.match)) {
        memcpy(copy + 1, text.text, text.size);
        encode_text(&state, copy + 1, self->byte_level ? text.size : unmark_spaces(copy + 1, text), specials);
    }
    free(copy);
    free(state.next);
    free(state.previous);
    free(state.pairs);
    pcre2_match_data_free(state.match);
    return state.status;
}
