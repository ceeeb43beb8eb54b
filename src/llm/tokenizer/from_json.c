// Hugging Face's tokenizer.json. Each field of each part is followed, known to leave the ids alone, or
// refused.
#include <string.h>

#include "tokenizer.h"

#define WORD_CHARACTER "[\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}\\x{200c}\\x{200d}]"

static td_string string_at(llm_value object, const char *key) {
    llm_value value = tdi_llm_get(object, key);
    return value.kind == LLM_STRING ? llm_string_of(value) : (td_string){"", 0};
}

static bool has_text(llm_value object, const char *key, const char *text) {
    return tdi_llm_is_text(tdi_llm_get(object, key), text);
}

static bool flag(llm_tokenizer *self, llm_value object, const char *key, bool otherwise) {
    llm_value value = tdi_llm_get(object, key);
    if (llm_is_given(value) && value.kind != LLM_BOOL)
        tdi_llm_refuse(&self->pool, TD_ERROR_FORMAT, "the tokenizer's %s is not true or false", key);
    return llm_is_given(value) ? tdi_llm_is_true(value) : otherwise;
}

static void refuse_step(llm_tokenizer *self, const char *stage, llm_value step) {
    tdi_llm_refuse(&self->pool, TD_ERROR_UNSUPPORTED,
                   "the tokenizer's %s \"%.60s\" is not supported with these settings", stage,
                   string_at(step, "type").text);
}

// Refuses a field that is set and is none of `fields`.
static void account(llm_tokenizer *self, llm_value object, const char *fields) {
    for (size_t i = 0; object.kind == LLM_DICT && i < object.count; i++) {
        llm_value key = object.items[2 * i];
        if (!tdi_llm_is_listed(llm_string_of(key), fields) && tdi_llm_is_true(object.items[2 * i + 1]))
            tdi_llm_refuse(&self->pool, TD_ERROR_UNSUPPORTED,
                           "the tokenizer's setting %.60s is not supported", key.text);
    }
}

static bool is_step(llm_tokenizer *self, llm_value step, const char *type, const char *fields) {
    if (has_text(step, "type", type)) account(self, step, fields);
    return has_text(step, "type", type);
}

// The place of a field's value among `words`; that of the first if it is absent.
static int choice(llm_tokenizer *self, llm_value object, const char *key, const char *const *words) {
    for (int i = 0; words[i]; i++)
        if (has_text(object, key, words[i]) || !tdi_llm_get(object, key).kind) return i;
    tdi_llm_refuse(&self->pool, TD_ERROR_UNSUPPORTED, "the tokenizer's %s \"%.60s\" is not supported", key,
                   string_at(object, key).text);
    return 0;
}

typedef void (*step_reader)(llm_tokenizer *self, llm_value step);

// A stage is null, one step, or a sequence of stages under `list_key`.
static void read_stage(llm_tokenizer *self, llm_value stage, const char *list_key, step_reader read) {
    llm_value steps = tdi_llm_get(stage, list_key);
    if (has_text(stage, "type", "Sequence") && steps.kind == LLM_LIST)
        for (size_t i = 0; i < steps.count; i++) read_stage(self, steps.items[i], list_key, read);
    else if (llm_is_given(stage))
        read(self, stage);
}

static llm_step searching(llm_tokenizer *self, llm_step_kind kind, llm_value step) {
    llm_value pattern = tdi_llm_get(step, "pattern");
    bool is_regular = tdi_llm_get(pattern, "Regex").kind;
    td_string sought = string_at(pattern, is_regular ? "Regex" : "String");
    if (!sought.size) refuse_step(self, "pattern of", step);
    return (llm_step){kind, sought, string_at(step, "content"), .is_regular = is_regular};
}

static void read_normalizer(llm_tokenizer *self, llm_value step) {
    static const char *const forms[] = {
        [LLM_NFC] = "NFC", [LLM_NFD] = "NFD", [LLM_NFKC] = "NFKC", [LLM_NFKD] = "NFKD", NULL};
    if (tdi_llm_is_listed(string_at(step, "type"), "NFC NFD NFKC NFKD"))
        tdi_llm_add_step(self, (llm_step){STEP_FORM, .form = choice(self, step, "type", forms)});
    else if (is_step(self, step, "Prepend", "type prepend"))
        tdi_llm_add_step(self, (llm_step){STEP_PREPEND, .content = string_at(step, "prepend")});
    else if (is_step(self, step, "Replace", "type pattern content"))
        tdi_llm_add_step(self, searching(self, STEP_REPLACE, step));
    else
        refuse_step(self, "normalizer", step);
}

static bool is_metaspace(llm_tokenizer *self, llm_value step) {
    return is_step(self, step, "Metaspace",
                   "type replacement str_rep prepend_scheme add_prefix_space split") &&
           has_text(step, "replacement", SPACE_MARK);
}

typedef enum { SCHEME_ALWAYS, SCHEME_FIRST, SCHEME_NEVER } prepend_scheme;

static prepend_scheme scheme_of(llm_tokenizer *self, llm_value step) {
    if (!flag(self, step, "add_prefix_space", true)) return SCHEME_NEVER;
    return choice(self, step, "prepend_scheme", (const char *const[]){"always", "first", "never", NULL});
}

static void read_metaspace(llm_tokenizer *self, llm_value step) {
    td_string mark = {SPACE_MARK, strlen(SPACE_MARK)};
    prepend_scheme scheme = scheme_of(self, step);
    tdi_llm_add_step(self, (llm_step){STEP_REPLACE, {" ", 1}, .content = mark});
    if (scheme != SCHEME_NEVER)
        tdi_llm_add_step(self, (llm_step){STEP_PREPEND, .content = mark,
                                          .when = scheme == SCHEME_FIRST ? PREPEND_IF_MISSING_AT_START
                                                                         : PREPEND_IF_MISSING});
    if (flag(self, step, "split", true))
        tdi_llm_add_step(self, (llm_step){STEP_SPLIT, mark, .behavior = SPLIT_WITH_NEXT});
}

#define BYTE_LEVEL_FIELDS "type add_prefix_space trim_offsets use_regex"

static void read_splitter(llm_tokenizer *self, llm_value step) {
    static const char *const behaviors[] = {"Isolated",       "Removed",    "MergedWithPrevious",
                                            "MergedWithNext", "Contiguous", NULL};
    if (is_step(self, step, "Digits", "type individual_digits")) {
        tdi_llm_add_split(self, flag(self, step, "individual_digits", false) ? "\\p{N}" : "\\p{N}+");
    } else if (is_step(self, step, "Split", "type pattern behavior invert")) {
        llm_step *split = tdi_llm_add_step(self, searching(self, STEP_SPLIT, step));
        split->behavior = choice(self, step, "behavior", behaviors);
        split->is_inverted = flag(self, step, "invert", false);
    } else if (is_step(self, step, "ByteLevel", BYTE_LEVEL_FIELDS)) {
        if (flag(self, step, "add_prefix_space", false))
            tdi_llm_add_step(self, (llm_step){STEP_PREPEND, .content = {" ", 1}, .when = PREPEND_IF_MISSING});
        if (flag(self, step, "use_regex", true)) tdi_llm_add_split(self, GPT2_WORDS);
        tdi_llm_add_step(self, (llm_step){.kind = STEP_BYTES});
    } else if (is_metaspace(self, step)) {
        read_metaspace(self, step);
    } else {
        refuse_step(self, "pre-tokenizer", step);
    }
}

static void read_post_processor(llm_tokenizer *self, llm_value step) {
    if (is_step(self, step, "ByteLevel", BYTE_LEVEL_FIELDS)) return;
    bool is_first = !self->opening.size && !self->closing.size;
    llm_value parts = tdi_llm_get(step, "single");
    int texts = 0;
    for (size_t i = 0; i < tdi_llm_length(parts); i++) {
        texts += llm_is_given(tdi_llm_get(parts.items[i], "Sequence"));
        llm_value name = tdi_llm_get(tdi_llm_get(parts.items[i], "SpecialToken"), "id");
        llm_value ids = tdi_llm_get(tdi_llm_find(tdi_llm_get(step, "special_tokens"), name), "ids");
        if (name.kind && ids.kind != LLM_LIST) refuse_step(self, "post-processor", step);
        for (size_t j = 0; j < tdi_llm_length(ids); j++) {
            if (ids.items[j].kind != LLM_INTEGER || !tdi_llm_has_token(self, ids.items[j].integer))
                tdi_llm_refuse(&self->pool, TD_ERROR_FORMAT,
                               "the post-processor adds a token that the tokenizer lacks");
            tdi_llm_append(&self->pool, texts ? &self->closing : &self->opening,
                           &(int32_t){(int32_t)ids.items[j].integer}, sizeof(int32_t));
        }
    }
    if (!is_step(self, step, "TemplateProcessing", "type single pair special_tokens") || texts != 1 ||
        !is_first)
        refuse_step(self, "post-processor", step);
}

static void mark_byte_tokens(llm_tokenizer *self) {
    for (llm_token *token = self->tokens; token < self->tokens + self->token_count; token++)
        if (token->type == TYPE_NORMAL && tdi_llm_named_byte(token->text) >= 0) token->type = TYPE_BYTE;
}

static void read_decoder(llm_tokenizer *self, llm_value step) {
    bool is_spaced = has_text(step, "content", " ");
    if (is_step(self, step, "ByteLevel", BYTE_LEVEL_FIELDS)) {
        self->decodes_bytes = true;
    } else if (is_metaspace(self, step)) {
        self->decodes_spaces = true;
        self->strips_first_space = scheme_of(self, step) != SCHEME_NEVER;
    } else if (is_step(self, step, "Replace", "type pattern content") && is_spaced &&
               has_text(tdi_llm_get(step, "pattern"), "String", SPACE_MARK)) {
        self->decodes_spaces = true;
    } else if (is_step(self, step, "Strip", "type content start") && is_spaced &&
               tdi_llm_equal(tdi_llm_get(step, "start"),
                             llm_bool(tdi_llm_is_true(tdi_llm_get(step, "start"))))) {
        self->strips_first_space = tdi_llm_is_true(tdi_llm_get(step, "start"));
    } else if (is_step(self, step, "ByteFallback", "type")) {
        mark_byte_tokens(self);
    } else if (!is_step(self, step, "Fuse", "type")) {
        refuse_step(self, "decoder", step);
    }
}

// Without a decoder, a token is the text that it was made from.
static void undo_the_steps(llm_tokenizer *self) {
    for (size_t i = 0; i < self->step_count; i++) self->decodes_bytes |= self->steps[i].kind == STEP_BYTES;
    self->decodes_spaces = !self->decodes_bytes;
    if (self->decodes_spaces) mark_byte_tokens(self);
}

static int64_t id_of(llm_value value) {
    return value.kind != LLM_INTEGER || value.integer < 0 ? -1
           : value.integer < MAX_TOKENS                   ? value.integer
                                                          : MAX_TOKENS;
}

static size_t count_ids(llm_value vocabulary, llm_value added) {
    int64_t highest = -1;
    for (size_t i = 0; i < vocabulary.count + tdi_llm_length(added); i++) {
        int64_t id = id_of(i < vocabulary.count ? vocabulary.items[2 * i + 1]
                                                : tdi_llm_get(added.items[i - vocabulary.count], "id"));
        if (id > highest) highest = id;
    }
    return (size_t)(highest + 1);
}

static void read_model(llm_tokenizer *self, llm_value model) {
    account(self, model, "type vocab merges unk_token fuse_unk byte_fallback ignore_merges");
    llm_value vocabulary = tdi_llm_get(model, "vocab"), unknown = tdi_llm_get(model, "unk_token");
    for (size_t i = 0; i < vocabulary.count; i++)
        tdi_llm_add_token(self, id_of(vocabulary.items[2 * i + 1]), vocabulary.items[2 * i], TYPE_NORMAL,
                          true);
    self->takes_whole_words = flag(self, model, "ignore_merges", false);
    self->fuses_unknowns = flag(self, model, "fuse_unk", false);
    if (llm_is_given(unknown)) self->unknown = (int32_t)id_of(tdi_llm_find(vocabulary, unknown));
    for (int32_t id = flag(self, model, "byte_fallback", false) ? (int32_t)self->token_count : 0; id-- > 0;)
        if (tdi_llm_named_byte(self->tokens[id].text) >= 0)
            self->byte_tokens[tdi_llm_named_byte(self->tokens[id].text)] = id;
    tdi_llm_add_merges(self, tdi_llm_get(model, "merges"));
}

// The tokenizers package numbers added tokens itself, whatever the file says. A model was trained on one of
// the two numberings, and nothing tells which.
static bool has_its_id(llm_tokenizer *self, llm_value content, int64_t id, int64_t *next_id) {
    const llm_entry *known = tdi_llm_find_entry(self, content.text, content.count, 0);
    int64_t wanted = known ? known->id : *next_id;
    if (id != wanted)
        tdi_llm_refuse(&self->pool, TD_ERROR_FORMAT,
                       "the added token \"%.60s\" has the id %lld, but its place gives it %lld", content.text,
                       (long long)id, (long long)wanted);
    if (!known) tdi_llm_add_token(self, id, content, TYPE_NORMAL, false);
    if (id >= *next_id) *next_id = id + 1;
    return !self->pool.error.status;
}

// A normalized token is sought after the normalizer, as that would spell it.
static void read_added(llm_tokenizer *self, llm_value list, int64_t next_id, size_t normalized_step) {
    llm_pool *pool = &self->pool;
    for (size_t i = 0; i < tdi_llm_length(list) && !pool->error.status; i++) {
        llm_value item = list.items[i], content = tdi_llm_get(item, "content");
        account(self, item, "id content single_word lstrip rstrip normalized special");
        if (content.kind != LLM_STRING)
            tdi_llm_refuse(pool, TD_ERROR_FORMAT, "added token %zu has no content", i);
        int64_t id = id_of(tdi_llm_get(item, "id"));
        if (pool->error.status || !content.count || !has_its_id(self, content, id, &next_id)) continue;
        llm_token *token = &self->tokens[id];
        token->is_marker = flag(self, item, "special", false);
        token->type = token->is_marker ? TYPE_CONTROL : TYPE_ADDED;
        size_t step = flag(self, item, "normalized", !token->is_marker) ? normalized_step : 0;
        content.text = token->text.text;
        for (size_t level = 1; level < step; level++)
            content = tdi_llm_change_text(pool, &self->steps[level], content, true, &(llm_builder){0});
        llm_added added = {llm_string_of(content), (int32_t)id, flag(self, item, "single_word", false),
                           flag(self, item, "lstrip", false), flag(self, item, "rstrip", false)};
        if (added.is_whole_word && !self->word_character)
            self->word_character = tdi_llm_pattern_create(pool, llm_string_of(tdi_llm_text(WORD_CHARACTER)));
        tdi_llm_append(pool, &self->steps[step].added, &added, sizeof added);
    }
    tdi_llm_sort_added(&self->steps[0]);
    tdi_llm_sort_added(&self->steps[normalized_step]);
}

td_status tdi_llm_tokenizer_from_json(llm_tokenizer *self, llm_value root) {
    llm_value model = tdi_llm_get(root, "model"), vocabulary = tdi_llm_get(model, "vocab"),
              added = tdi_llm_get(root, "added_tokens");
    if (vocabulary.kind != LLM_DICT || tdi_llm_get(model, "merges").kind != LLM_LIST ||
        (tdi_llm_get(model, "type").kind && !has_text(model, "type", "BPE")))
        return tdi_llm_refuse(&self->pool, TD_ERROR_UNSUPPORTED,
                              "the tokenizer is not BPE (its model's type is \"%.60s\")",
                              string_at(model, "type").text);
    // transformers turns truncation and padding off unless its caller asks for them.
    account(self, root,
            "version truncation padding added_tokens normalizer pre_tokenizer post_processor decoder model");
    if (tdi_llm_vocabulary_create(self, count_ids(vocabulary, added), tdi_llm_get(model, "merges").count))
        return self->pool.error.status;
    read_model(self, model);

    tdi_llm_add_step(self, (llm_step){.kind = STEP_ADDED});
    read_stage(self, tdi_llm_get(root, "normalizer"), "normalizers", read_normalizer);
    size_t normalized_step = self->step_count;
    tdi_llm_add_step(self, (llm_step){.kind = STEP_ADDED});
    read_added(self, added, (int64_t)vocabulary.count, normalized_step);
    read_stage(self, tdi_llm_get(root, "pre_tokenizer"), "pretokenizers", read_splitter);
    read_stage(self, tdi_llm_get(root, "post_processor"), "processors", read_post_processor);
    read_stage(self, tdi_llm_get(root, "decoder"), "decoders", read_decoder);
    if (!llm_is_given(tdi_llm_get(root, "decoder"))) undo_the_steps(self);
    return self->pool.error.status;
}
