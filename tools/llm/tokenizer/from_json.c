// Hugging Face's tokenizer.json.
#include <string.h>

#include "../model/llm.h"
#include "vocabulary.h"

static td_string string_of(const json_t *value) {
    return (td_string){json_string_value(value), json_string_length(value)};
}

static const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static bool has_text(const json_t *object, const char *key, const char *text) {
    return strcmp(text_at(object, key), text) == 0;
}

static bool is_set(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static td_status refuse(const char *stage, const json_t *step, td_error *error) {
    return llm_fail(error, TD_ERROR_UNSUPPORTED,
                    "the tokenizer's %s \"%.60s\" is not supported with these settings", stage,
                    text_at(step, "type"));
}

typedef td_status (*step_reader)(tokenizer *self, const json_t *step, td_error *error);

// A stage is null, one step, or a sequence of stages under `list_key`.
static td_status read_stage(tokenizer *self, const json_t *stage, const char *list_key, step_reader read,
                            td_error *error) {
    if (!json_is_object(stage)) return TD_OK;
    if (!has_text(stage, "type", "Sequence")) return read(self, stage, error);
    const json_t *steps = json_object_get(stage, list_key);
    td_status status = TD_OK;
    for (size_t i = 0; i < json_array_size(steps) && !status; i++)
        status = read_stage(self, json_array_get(steps, i), list_key, read, error);
    return status;
}

static td_status read_normalizer(tokenizer *self, const json_t *step, td_error *error) {
    bool prepends = has_text(step, "type", "Prepend") && has_text(step, "prepend", SPACE_MARK);
    bool marks_spaces = has_text(step, "type", "Replace") && has_text(step, "content", SPACE_MARK) &&
                        has_text(json_object_get(step, "pattern"), "String", " ");
    if (prepends) self->prefix = PREFIX_ALL;
    return prepends || marks_spaces ? TD_OK : refuse("normalizer", step, error);
}

static td_status read_splitter(tokenizer *self, const json_t *step, td_error *error) {
    if (has_text(step, "type", "Digits"))
        return vocabulary_add_pattern(self, is_set(step, "individual_digits") ? "\\p{N}" : "\\p{N}+", error);

    const char *pattern = text_at(json_object_get(step, "pattern"), "Regex");
    if (has_text(step, "type", "Split") && has_text(step, "behavior", "Isolated") && pattern[0])
        return vocabulary_add_pattern(self, pattern, error);

    // After a split the space would go before every word, which no model does.
    if (has_text(step, "type", "ByteLevel") && !(is_set(step, "add_prefix_space") && self->pattern_count)) {
        self->byte_level = true;
        if (is_set(step, "add_prefix_space")) self->prefix = PREFIX_UNSPACED;
        return json_is_false(json_object_get(step, "use_regex"))
                   ? TD_OK
                   : vocabulary_add_pattern(self, GPT2_WORDS, error);
    }
    if (has_text(step, "type", "Metaspace") && has_text(step, "replacement", SPACE_MARK)) {
        bool never = has_text(step, "prepend_scheme", "never") ||
                     json_is_false(json_object_get(step, "add_prefix_space"));
        if (!never && self->prefix == PREFIX_NONE)
            self->prefix =
                has_text(step, "prepend_scheme", "first") ? PREFIX_FIRST_UNSPACED : PREFIX_UNSPACED;
        return json_is_false(json_object_get(step, "split")) ? TD_OK
                                                             : vocabulary_add_pattern(self, " [^ ]*", error);
    }
    return refuse("pre-tokenizer", step, error);
}

// Only a token before the text matters to its continuation.
static td_status read_template(tokenizer *self, const json_t *step, td_error *error) {
    if (has_text(step, "type", "ByteLevel")) return TD_OK;
    if (!has_text(step, "type", "TemplateProcessing")) return refuse("post-processor", step, error);
    const json_t *first = json_object_get(json_array_get(json_object_get(step, "single"), 0), "SpecialToken");
    const json_t *special = json_object_get(json_object_get(step, "special_tokens"), text_at(first, "id"));
    const json_t *id = json_array_get(json_object_get(special, "ids"), 0);
    if (json_is_integer(id)) self->opening = (int32_t)json_integer_value(id);
    return TD_OK;
}

static int32_t id_of(const json_t *value) {
    json_int_t id = json_is_integer(value) ? json_integer_value(value) : -1;
    return id < 0 ? -1 : id < MAX_TOKENS ? (int32_t)id : MAX_TOKENS;
}

static size_t count_ids(json_t *pieces, const json_t *added) {
    int32_t highest = -1;
    const char *key;
    json_t *value;
    json_object_foreach(pieces, key, value) {
        if (id_of(value) > highest) highest = id_of(value);
    }
    for (size_t i = 0; i < json_array_size(added); i++) {
        int32_t id = id_of(json_object_get(json_array_get(added, i), "id"));
        if (id > highest) highest = id;
    }
    return highest + 1;
}

static td_status read_model(tokenizer *self, json_t *model, td_error *error) {
    json_t *pieces = json_object_get(model, "vocab"), *value;
    const char *key;
    json_object_foreach(pieces, key, value) {
        td_status status = vocabulary_add_piece(self, id_of(value), (td_string){key, strlen(key)}, error);
        if (status) return status;
    }
    if (!is_set(model, "byte_fallback")) memset(self->byte_tokens, -1, sizeof self->byte_tokens);
    self->whole_words = is_set(model, "ignore_merges");
    self->fuses_unknowns = is_set(model, "fuse_unk");
    self->unknown = id_of(json_object_get(pieces, text_at(model, "unk_token")));

    const json_t *merges = json_object_get(model, "merges");
    td_status status = TD_OK;
    for (int32_t rank = 0; (size_t)rank < json_array_size(merges) && !status; rank++) {
        const json_t *merge = json_array_get(merges, rank);
        status = json_is_string(merge) ? vocabulary_add_merge_line(self, rank, string_of(merge), error)
                                       : vocabulary_add_merge(self, rank, string_of(json_array_get(merge, 0)),
                                                              string_of(json_array_get(merge, 1)), error);
    }
    return status;
}

static td_status read_added(tokenizer *self, const json_t *added, td_error *error) {
    td_status status = TD_OK;
    for (size_t i = 0; i < json_array_size(added) && !status; i++) {
        const json_t *item = json_array_get(added, i);
        added_token token = {string_of(json_object_get(item, "content")), id_of(json_object_get(item, "id")),
                             is_set(item, "special"), is_set(item, "lstrip"), is_set(item, "rstrip")};
        status = vocabulary_add_token(self, token, error);
    }
    return status;
}

tokenizer *tokenizer_from_json(json_t *root, td_error *error) {
    json_t *model = json_object_get(root, "model"), *pieces = json_object_get(model, "vocab");
    const json_t *merges = json_object_get(model, "merges"), *added = json_object_get(root, "added_tokens");
    if (!json_is_object(pieces) || !json_is_array(merges) || text_at(model, "continuing_subword_prefix")[0] ||
        text_at(model, "end_of_word_suffix")[0]) {
        llm_fail(error, TD_ERROR_UNSUPPORTED,
                 "the tokenizer is not plain BPE (its model's type is \"%.60s\")", text_at(model, "type"));
        return NULL;
    }
    tokenizer *self = vocabulary_create(count_ids(pieces, added), json_array_size(merges), error);
    if (self &&
        !read_stage(self, json_object_get(root, "normalizer"), "normalizers", read_normalizer, error) &&
        !read_stage(self, json_object_get(root, "pre_tokenizer"), "pretokenizers", read_splitter, error) &&
        !read_stage(self, json_object_get(root, "post_processor"), "processors", read_template, error) &&
        !read_model(self, model, error) && !read_added(self, added, error))
        return self;
    tokenizer_destroy(self);
    return NULL;
}
