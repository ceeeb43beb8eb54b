// Text on its way through a tokenizer's steps.
#include <string.h>

#include "../support/utf8.h"
#include "tokenizer.h"

typedef struct {
    llm_pool *pool;
    const llm_tokenizer *tokenizer;
    bool is_plain, avoids_markers;
    size_t last_marker_step; ///< After it, nothing asks which bytes are quoted.
    llm_builder scratch[MAX_STEPS];
    llm_merger merger;
    llm_buffer *ids;
} encoder;

static void run(encoder *self, size_t level, llm_value text, bool is_at_start);

// The matches, and then an empty span at the end.
static const llm_span *find_spans(llm_pool *pool, const llm_step *step, llm_value text, llm_buffer *spans) {
    spans->size = 0;
    if (step->pattern) tdi_llm_find_matches(pool, step->pattern, llm_string_of(text), spans);
    for (size_t at = 0; !step->pattern && step->sought.size; at += step->sought.size) {
        if ((at = tdi_llm_find_text(llm_string_of(text), at, step->sought)) == SIZE_MAX) break;
        tdi_llm_append(pool, spans, &(llm_span){(uint32_t)at, (uint32_t)(at + step->sought.size)},
                       sizeof(llm_span));
    }
    tdi_llm_append(pool, spans, &(llm_span){(uint32_t)text.count, (uint32_t)text.count}, sizeof(llm_span));
    return (const llm_span *)spans->data;
}

static void replace(llm_pool *pool, const llm_step *step, llm_value text, llm_builder *out) {
    llm_buffer found = {0};
    const llm_span *spans = find_spans(pool, step, text, &found);
    for (size_t i = 0, count = found.size / sizeof *spans; i < count && !pool->error.status; i++) {
        tdi_llm_add(pool, out, tdi_llm_cut(text, i ? spans[i - 1].end : 0, spans[i].start));
        bool is_quoted = tdi_llm_has_quoted(tdi_llm_cut(text, spans[i].start, spans[i].end));
        if (i + 1 < count) tdi_llm_add_bytes(pool, out, step->content.text, step->content.size, is_quoted);
    }
}

// Quoted runs are normalized apart from the others, so that they stay known.
static void normalize(llm_pool *pool, llm_form form, llm_value text, llm_builder *out) {
    llm_buffer normal = {0};
    for (size_t start = 0, end; start < text.count; start = end) {
        bool is_quoted = text.quoted && text.quoted[start];
        const char *other = text.quoted ? memchr(text.quoted + start, !is_quoted, text.count - start) : NULL;
        end = other ? (size_t)(other - text.quoted) : text.count;
        normal.size = 0;
        tdi_llm_transform(pool, form, llm_string_of(tdi_llm_cut(text, start, end)), &normal);
        tdi_llm_add_bytes(pool, out, normal.data, normal.size, is_quoted);
    }
}

llm_value tdi_llm_change_text(llm_pool *pool, const llm_step *step, llm_value text, bool is_at_start,
                              llm_builder *scratch) {
    scratch->text.size = scratch->quoted.size = 0;
    if (step->kind == STEP_FORM) normalize(pool, step->form, text, scratch);
    if (step->kind == STEP_REPLACE) replace(pool, step, text, scratch);
    if (step->kind == STEP_PREPEND) {
        td_string prefix = step->content;
        bool is_there = text.count >= prefix.size && memcmp(text.text, prefix.text, prefix.size) == 0;
        if ((step->when != PREPEND_ALWAYS && is_there) ||
            (step->when == PREPEND_IF_MISSING_AT_START && !is_at_start))
            return text;
        tdi_llm_add_bytes(pool, scratch, prefix.text, prefix.size, false);
        tdi_llm_add(pool, scratch, text);
    }
    for (size_t i = 0; step->kind == STEP_BYTES && i < text.count; i++) {
        char bytes[4];
        tdi_llm_append(pool, &scratch->text, bytes,
                       tdi_llm_spell_character(bytes, tdi_llm_stand_in((uint8_t)text.text[i])));
    }
    if (scratch->text.size > 2 * (size_t)MAX_TEXT_BYTES)
        tdi_llm_refuse(pool, TD_ERROR_LIMIT, "the tokenizer makes the text longer than %d bytes",
                       2 * MAX_TEXT_BYTES);
    return tdi_llm_built(scratch);
}

static bool stay_together(const llm_step *step, bool first_matches, bool second_matches) {
    return step->behavior == SPLIT_WITH_PREVIOUS ? !first_matches && second_matches
           : step->behavior == SPLIT_WITH_NEXT
               ? first_matches && !second_matches
               : step->behavior == SPLIT_CONTIGUOUS && first_matches == second_matches;
}

// The parts of the text are each span, and each gap before one.
static void split(encoder *self, size_t level, llm_value text, bool is_at_start) {
    const llm_step *step = &self->tokenizer->steps[level];
    llm_buffer *found = &self->scratch[level].text;
    const llm_span *spans = find_spans(self->pool, step, text, found);
    size_t word = 0, at = 0;
    bool last_matches = false;
    for (size_t part = 0; part + 1 < 2 * (found->size / sizeof *spans) && !self->pool->error.status; part++) {
        bool is_gap = part % 2 == 0, matches = is_gap == step->is_inverted;
        size_t end = is_gap ? spans[part / 2].start : spans[part / 2].end;
        if (is_gap && end == at) continue;
        if (!stay_together(step, last_matches, matches)) {
            run(self, level + 1, tdi_llm_cut(text, word, at), is_at_start && word == 0);
            word = step->behavior == SPLIT_REMOVED && matches ? end : at;
        }
        at = end;
        last_matches = matches;
    }
    run(self, level + 1, tdi_llm_cut(text, word, at), is_at_start && word == 0);
}

// The first of the tokens, which agree before byte `place`, that has at least `byte` there.
static const llm_added *first_from(const llm_added *low, const llm_added *high, size_t place, int byte) {
    while (low < high) {
        const llm_added *middle = low + (high - low) / 2;
        if (middle->text.size > place && (uint8_t)middle->text.text[place] >= byte)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static const llm_added *longest_added(const encoder *self, const llm_step *step, llm_value text) {
    const llm_added *low = (const llm_added *)step->added.data, *longest = NULL;
    const llm_added *high = low + step->added.size / sizeof *low;
    for (size_t place = 0; place < text.count && low < high; place++) {
        low = first_from(low, high, place, (uint8_t)text.text[place]);
        high = first_from(low, high, place, (uint8_t)text.text[place] + 1);
        if (low == high || low->text.size != place + 1) continue;
        const llm_token *token = &self->tokenizer->tokens[low->id];
        bool is_barred = self->is_plain
                             ? token->type != TYPE_ADDED
                             : token->is_marker && tdi_llm_has_quoted(tdi_llm_cut(text, 0, place + 1));
        if (!is_barred) longest = low;
    }
    return longest;
}

static bool is_word_character(encoder *self, const char *text, size_t size) {
    llm_buffer *spans = &self->merger.known;
    spans->size = 0;
    tdi_llm_find_matches(self->pool, self->tokenizer->word_character, (td_string){text, size}, spans);
    return spans->size > 0;
}

static bool is_within_word(encoder *self, llm_value text, size_t start, size_t end) {
    size_t before = start ? tdi_llm_last_character(text.text, start).size : 0;
    size_t after = end < text.count ? tdi_llm_first_character(text.text + end, text.count - end).size : 0;
    return is_word_character(self, text.text + start - before, before) ||
           is_word_character(self, text.text + end, after);
}

static void cut_out_added(encoder *self, size_t level, llm_value text, bool is_at_start) {
    const llm_step *step = &self->tokenizer->steps[level];
    size_t rest = 0;
    for (size_t at = 0; step->added.size && at < text.count;) {
        const llm_added *found = longest_added(self, step, tdi_llm_cut(text, at, text.count));
        size_t start = at, end = at += found ? found->text.size
                                             : tdi_llm_first_character(text.text + at, text.count - at).size;
        if (!found || (found->is_whole_word && is_within_word(self, text, start, end))) continue;
        while (found->strips_left && start > rest &&
               tdi_llm_is_space(tdi_llm_last_character(text.text, start).code))
            start -= tdi_llm_last_character(text.text, start).size;
        while (found->strips_right && end < text.count &&
               tdi_llm_is_space(tdi_llm_first_character(text.text + end, text.count - end).code))
            end += tdi_llm_first_character(text.text + end, text.count - end).size;
        if (rest < start) run(self, level + 1, tdi_llm_cut(text, rest, start), is_at_start && rest == 0);
        tdi_llm_append(self->pool, self->ids, &found->id, sizeof found->id);
        rest = end;
    }
    run(self, level + 1, tdi_llm_cut(text, rest, text.count), is_at_start && rest == 0);
}

static void run(encoder *self, size_t level, llm_value text, bool is_at_start) {
    if (text.count == 0 || self->pool->error.status) return;
    if (level > self->last_marker_step) text.quoted = NULL;
    const llm_step *step = &self->tokenizer->steps[level];
    if (level == self->tokenizer->step_count)
        tdi_llm_merge_word(self->pool, self->tokenizer, &self->merger, llm_string_of(text),
                           self->avoids_markers, self->ids);
    else if (step->kind == STEP_ADDED)
        cut_out_added(self, level, text, is_at_start);
    else if (step->kind == STEP_SPLIT)
        split(self, level, text, is_at_start);
    else
        run(self, level + 1, tdi_llm_change_text(self->pool, step, text, is_at_start, &self->scratch[level]),
            is_at_start);
}

void tdi_llm_tokenize(llm_pool *pool, const llm_tokenizer *self, llm_value text, bool is_plain,
                      llm_buffer *ids) {
    if (text.count > MAX_TEXT_BYTES)
        tdi_llm_refuse(pool, TD_ERROR_LIMIT, "the text has %zu bytes; the limit is %d", text.count,
                       MAX_TEXT_BYTES);
    encoder state = {pool, self, is_plain, tdi_llm_has_quoted(text), .ids = ids};
    for (size_t level = 0; level < self->step_count; level++) {
        const llm_added *added = (const llm_added *)self->steps[level].added.data;
        for (size_t i = 0; i < self->steps[level].added.size / sizeof *added; i++)
            if (self->tokens[added[i].id].is_marker) state.last_marker_step = level;
    }
    run(&state, 0, text, true);
}
