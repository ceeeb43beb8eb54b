// One word's characters, merged pair by pair in the order of their ranks.
#include "../support/utf8.h"
#include "tokenizer.h"

// The symbols are a list, linked by their offsets in the word. One that has been merged away has -1 as
// `next`.
typedef struct {
    int32_t previous, next;
} symbol;

// A possible merge of the symbols at `left` and `right`, which ends at `end`.
typedef struct {
    double rank;
    int32_t left, right, end;
} pair;

typedef struct {
    const llm_tokenizer *tokenizer;
    bool avoids_markers;
    td_string word;
    symbol *symbols;
    pair *heap;
    size_t pair_count;
} merging;

static const llm_entry *find(const merging *self, const char *text, size_t size, size_t split) {
    const llm_entry *entry = tdi_llm_find_entry(self->tokenizer, text, size, split);
    return entry && self->avoids_markers && self->tokenizer->tokens[entry->id].is_marker ? NULL : entry;
}

static bool comes_first(pair a, pair b) { return a.rank < b.rank || (a.rank == b.rank && a.left < b.left); }

static void offer_pair(merging *self, int32_t left) {
    if (left < 0 || (size_t)self->symbols[left].next == self->word.size) return;
    bool has_scores = self->tokenizer->has_scores;
    int32_t right = self->symbols[left].next, end = self->symbols[right].next;
    const llm_entry *found = find(self, self->word.text + left, end - left, has_scores ? 0 : right - left);
    if (!found) return;
    pair offered = {has_scores ? -(double)self->tokenizer->tokens[found->id].score : found->rank, left, right,
                    end};
    size_t place = self->pair_count++;
    for (; place > 0 && comes_first(offered, self->heap[(place - 1) / 2]); place = (place - 1) / 2)
        self->heap[place] = self->heap[(place - 1) / 2];
    self->heap[place] = offered;
}

static pair take_pair(merging *self) {
    pair *heap = self->heap, first = heap[0], last = heap[--self->pair_count];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < self->pair_count; place = child) {
        if (child + 1 < self->pair_count && comes_first(heap[child + 1], heap[child])) child++;
        if (!comes_first(heap[child], last)) break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return first;
}

static void merge(merging *self) {
    int32_t size = (int32_t)self->word.size;
    symbol *symbols = self->symbols;
    for (int32_t at = 0, last = -1; at < size; last = at, at = symbols[at].next) {
        symbols[at] =
            (symbol){last, at + (int32_t)tdi_llm_first_character(self->word.text + at, size - at).size};
        offer_pair(self, last);
    }
    while (self->pair_count > 0) {
        pair best = take_pair(self);
        if (symbols[best.left].next != best.right || symbols[best.right].next != best.end) continue;
        symbols[best.left].next = best.end;
        symbols[best.right].next = -1;
        if (best.end < size) symbols[best.end].previous = best.left;
        offer_pair(self, symbols[best.left].previous);
        offer_pair(self, best.left);
    }
}

static bool has_bytes(const llm_tokenizer *tokenizer, const char *text, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (tokenizer->byte_tokens[(uint8_t)text[i]] < 0) return false;
    return true;
}

// Without a token for the unknown, a character that has no token vanishes, and its neighbours may merge.
static td_string known_characters(llm_pool *pool, const llm_tokenizer *tokenizer, td_string word,
                                  llm_buffer *known) {
    known->size = 0;
    for (size_t at = 0, size; at < word.size; at += size) {
        size = tdi_llm_first_character(word.text + at, word.size - at).size;
        if (tdi_llm_find_entry(tokenizer, word.text + at, size, 0) ||
            has_bytes(tokenizer, word.text + at, size))
            tdi_llm_append(pool, known, word.text + at, size);
    }
    return (td_string){known->data, known->size};
}

static void emit_symbols(llm_pool *pool, const merging *self, llm_buffer *ids) {
    const llm_tokenizer *tokenizer = self->tokenizer;
    bool follows_unknown = false;
    for (int32_t at = 0; (size_t)at < self->word.size; at = self->symbols[at].next) {
        const char *text = self->word.text + at;
        size_t size = self->symbols[at].next - at;
        const llm_entry *entry = find(self, text, size, 0);
        bool is_unknown = !entry && !has_bytes(tokenizer, text, size);
        if (entry) tdi_llm_append(pool, ids, &entry->id, sizeof entry->id);
        for (size_t i = 0; !entry && !is_unknown && i < size; i++)
            tdi_llm_append(pool, ids, &tokenizer->byte_tokens[(uint8_t)text[i]], sizeof(int32_t));
        if (is_unknown && tokenizer->unknown >= 0 && !(follows_unknown && tokenizer->fuses_unknowns))
            tdi_llm_append(pool, ids, &tokenizer->unknown, sizeof tokenizer->unknown);
        follows_unknown = is_unknown;
    }
}

void tdi_llm_merge_word(llm_pool *pool, const llm_tokenizer *self, llm_merger *scratch, td_string word,
                        bool avoids_markers, llm_buffer *ids) {
    merging state = {self, avoids_markers, .word = word};
    const llm_entry *whole = self->takes_whole_words ? find(&state, word.text, word.size, 0) : NULL;
    if (whole) {
        tdi_llm_append(pool, ids, &whole->id, sizeof whole->id);
        return;
    }
    if (self->unknown < 0) state.word = known_characters(pool, self, word, &scratch->known);
    // Each merge takes one pair and offers two at most.
    scratch->symbols.size = scratch->pairs.size = 0;
    if (!tdi_llm_append(pool, &scratch->symbols, NULL, state.word.size * sizeof(symbol)) ||
        !tdi_llm_append(pool, &scratch->pairs, NULL, 2 * state.word.size * sizeof(pair)))
        return;
    state.symbols = (symbol *)scratch->symbols.data;
    state.heap = (pair *)scratch->pairs.data;
    merge(&state);
    emit_symbols(pool, &state, ids);
}
