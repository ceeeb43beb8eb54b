// A checkpoint's settings, tokenizer, end tokens and chat template, from a folder's text files or GGUF
// metadata.
#include <stdio.h>
#include <string.h>

#include "llm.h"
#include "support/utf8.h"

typedef enum {
    CONFIG,
    TOKENIZER,
    GENERATION,
    TOKENIZER_CONFIG,
    SPECIAL_TOKENS,
    TEMPLATE_JSON,
    TEMPLATE,
    DOCUMENT_COUNT
} document;

static const char *const document_names[DOCUMENT_COUNT] = {
    "config.json",           "tokenizer.json",          "generation_config.json",
    "tokenizer_config.json", "special_tokens_map.json", "chat_template.json",
    "chat_template.jinja"};

const char *td_llm_document_name(size_t index) {
    return index < DOCUMENT_COUNT ? document_names[index] : NULL;
}

typedef struct {
    td_llm *model;
    llm_pool scratch; ///< Has the parsed files, and the first error.
    llm_value roots[DOCUMENT_COUNT];
    document current; ///< Where that error lies.
} reader;

static bool turn_to(reader *self, document next) {
    if (self->model->pool.error.status && !self->scratch.error.status)
        self->scratch.error = self->model->pool.error;
    if (!self->scratch.error.status) self->current = next;
    return !self->scratch.error.status;
}

static llm_value parse_document(llm_pool *pool, const td_llm_document *given, bool is_json) {
    llm_value text = llm_bytes(given->text, given->text ? given->size : 0);
    if (text.count >= 3 && memcmp(text.text, "\xef\xbb\xbf", 3) == 0) text = tdi_llm_cut(text, 3, text.count);
    if (text.count >= 2 && (memcmp(text.text, "\xff\xfe", 2) == 0 || memcmp(text.text, "\xfe\xff", 2) == 0))
        tdi_llm_refuse(pool, TD_ERROR_FORMAT, "the file is UTF-16; save it as UTF-8");
    if (!is_json) return tdi_llm_check_utf8(pool, "the file", text.text, text.count) ? (llm_value){0} : text;
    llm_value root = tdi_llm_parse_json(pool, text.text, text.count);
    if (root.kind != LLM_DICT) tdi_llm_refuse(pool, TD_ERROR_FORMAT, "the JSON is not an object");
    return root;
}

static llm_value keep_text(td_llm *model, llm_value text) {
    return text.kind == LLM_STRING ? llm_bytes(tdi_llm_copy(&model->pool, text.text, text.count), text.count)
                                   : (llm_value){0};
}

static void add_end_token(td_llm *model, int32_t id) {
    for (size_t at = 0; at < model->end_tokens.size; at += sizeof id)
        if (memcmp(model->end_tokens.data + at, &id, sizeof id) == 0) return;
    tdi_llm_append(&model->pool, &model->end_tokens, &id, sizeof id);
}

// Replaces the end tokens if `given`, an id or a list of them, has any. A negative one stands for none. A
// tokenizer that lacks one of config.json's, or all of generation_config.json's, belongs to another model.
static void read_end_tokens(reader *self, llm_value given) {
    size_t count = given.kind == LLM_LIST ? given.count : llm_is_given(given), known = 0;
    int64_t lacking = -1;
    if (count) self->model->end_tokens.size = 0;
    for (size_t i = 0; i < count; i++) {
        llm_value id = given.kind == LLM_LIST ? given.items[i] : given;
        if (id.kind != LLM_INTEGER || id.integer > INT32_MAX)
            tdi_llm_refuse(&self->scratch, TD_ERROR_FORMAT,
                           "eos_token_id must be a token's id or a list of them");
        if (self->scratch.error.status || id.integer < 0) continue;
        add_end_token(self->model, (int32_t)id.integer);
        if (tdi_llm_has_token(&self->model->tokenizer, id.integer))
            known++;
        else
            lacking = id.integer;
    }
    if (lacking >= 0 && (self->current == CONFIG || !known))
        tdi_llm_refuse(&self->scratch, TD_ERROR_FORMAT,
                       "eos_token_id has %d, a token that the tokenizer lacks", (int)lacking);
}

static void read_token_settings(reader *self, llm_value root) {
    llm_value start = tdi_llm_get(root, "bos_token_id");
    if (start.kind == LLM_INTEGER && tdi_llm_has_token(&self->model->tokenizer, start.integer))
        self->model->start_token = (int32_t)start.integer;
    read_end_tokens(self, tdi_llm_get(root, "eos_token_id"));
}

static void name_token(td_llm *model, llm_value name, llm_value text) {
    tdi_llm_push(&model->pool, &model->token_names, keep_text(model, name));
    tdi_llm_push(&model->pool, &model->token_names, keep_text(model, text));
}

// Each key that ends in "_token" is a variable of the template, as a string or as an object with that
// `content`.
static void read_token_names(reader *self, llm_value root) {
    static const char ending[] = "_token";
    for (size_t i = 0; root.kind == LLM_DICT && i < root.count; i++) {
        llm_value name = root.items[2 * i], value = root.items[2 * i + 1];
        if (value.kind == LLM_DICT) value = tdi_llm_get(value, "content");
        if (value.kind != LLM_STRING || name.count < strlen(ending) ||
            strcmp(name.text + name.count - strlen(ending), ending) != 0)
            continue;
        if (tdi_llm_is_listed(llm_string_of(name), "bos_token eos_token") && value.count &&
            tdi_llm_token_id(&self->model->tokenizer, llm_string_of(value)) < 0)
            tdi_llm_refuse(&self->scratch, TD_ERROR_FORMAT,
                           "%s is \"%.60s\", a token that tokenizer.json lacks", name.text, value.text);
        name_token(self->model, name, value);
    }
}

// One string, or a list of templates with names.
static void read_templates(reader *self, llm_value given) {
    td_llm *model = self->model;
    if (given.kind == LLM_STRING) model->chat_template = keep_text(model, given);
    if (llm_is_given(given) && given.kind != LLM_STRING && given.kind != LLM_LIST)
        tdi_llm_refuse(&self->scratch, TD_ERROR_FORMAT,
                       "chat_template must be a string, or a list of named ones");
    for (size_t i = 0; i < tdi_llm_length(given); i++) {
        llm_value name = tdi_llm_get(given.items[i], "name"), text = tdi_llm_get(given.items[i], "template");
        if (tdi_llm_is_text(name, "default")) model->chat_template = keep_text(model, text);
        if (tdi_llm_is_text(name, "tool_use")) model->tool_template = keep_text(model, text);
    }
}

// Its other keys repeat tokenizer.json, which wins, or are for batches and training.
static void read_tokenizer_config(reader *self, llm_value root) {
    llm_settings from = {&self->scratch, root, ""};
    tdi_llm_refuse_setting(&from, "split_special_tokens",
                           tdi_llm_is_true(tdi_llm_get(root, "split_special_tokens")));
    tdi_llm_refuse_setting(&from, "fix_mistral_regex",
                           tdi_llm_is_true(tdi_llm_get(root, "fix_mistral_regex")));
    const llm_tokenizer *tokenizer = &self->model->tokenizer;
    llm_value added = tdi_llm_get(root, "added_tokens_decoder");
    for (size_t i = 0, used; added.kind == LLM_DICT && i < added.count; i++) {
        llm_value id = tdi_llm_parse_number(added.items[2 * i].text, added.items[2 * i].count, &used);
        llm_value content = tdi_llm_get(added.items[2 * i + 1], "content");
        if (content.kind != LLM_STRING) continue;
        bool is_in_place = id.kind == LLM_INTEGER && tdi_llm_has_token(tokenizer, id.integer) &&
                           tdi_llm_equal(content, llm_bytes(tokenizer->tokens[id.integer].text.text,
                                                            tokenizer->tokens[id.integer].text.size));
        if (!is_in_place && tdi_llm_token_id(tokenizer, llm_string_of(content)) < 0)
            tdi_llm_refuse(&self->scratch, TD_ERROR_FORMAT,
                           "added_tokens_decoder has \"%.60s\", a token that tokenizer.json lacks",
                           content.text);
    }
    read_token_names(self, root);
    read_templates(self, tdi_llm_get(root, "chat_template"));
}

// Of two files that give the same thing, the later wins, as in transformers.
static void read_folder(reader *self) {
    td_llm *model = self->model;
    const llm_value *roots = self->roots;
    if (turn_to(self, CONFIG)) tdi_llm_configure_hub(&model->pool, &model->config, roots[CONFIG]);
    if (turn_to(self, TOKENIZER) && tdi_llm_tokenizer_from_json(&model->tokenizer, roots[TOKENIZER]))
        self->scratch.error = model->tokenizer.pool.error;
    if (turn_to(self, CONFIG)) {
        read_token_settings(self, tdi_llm_get(roots[CONFIG], "text_config"));
        read_token_settings(self, roots[CONFIG]);
    }
    // Older checkpoints have the settings of generation_config.json in config.json.
    document generation = roots[GENERATION].kind ? GENERATION : CONFIG;
    if (turn_to(self, generation)) {
        read_token_settings(self, roots[GENERATION]);
        tdi_llm_read_generation_config(&self->scratch, roots[generation], &model->recommended);
    }
    if (turn_to(self, TOKENIZER_CONFIG)) read_tokenizer_config(self, roots[TOKENIZER_CONFIG]);
    if (turn_to(self, SPECIAL_TOKENS) && !tdi_llm_get(roots[TOKENIZER_CONFIG], "added_tokens_decoder").kind)
        read_token_names(self, roots[SPECIAL_TOKENS]);
    if (turn_to(self, TEMPLATE_JSON))
        read_templates(self, tdi_llm_get(roots[TEMPLATE_JSON], "chat_template"));
    if (turn_to(self, TEMPLATE)) read_templates(self, roots[TEMPLATE]);
    turn_to(self, TEMPLATE);
}

td_status tdi_llm_read_documents(td_llm *self, const char *place, const td_llm_document *documents,
                                 size_t count, td_error *error) {
    reader state = {.model = self};
    for (size_t i = 0; i < count; i++) {
        document which = 0;
        while (which < DOCUMENT_COUNT &&
               (!documents[i].name || strcmp(documents[i].name, document_names[which]) != 0))
            which++;
        if (which == DOCUMENT_COUNT) {
            tdi_llm_pool_end(&state.scratch, NULL);
            return tdi_fail(error, TD_ERROR_ARGUMENT,
                            "document %zu has a name that td_llm_document_name does not list", i);
        }
        if (turn_to(&state, which))
            state.roots[which] = parse_document(&state.scratch, &documents[i], which != TEMPLATE);
    }
    for (document which = CONFIG; which <= TOKENIZER; which++)
        if (turn_to(&state, which) && !state.roots[which].kind)
            tdi_llm_refuse(&state.scratch, TD_ERROR_IO, "the file is missing");
    read_folder(&state);
    td_error cause = state.scratch.error;
    tdi_llm_pool_end(&state.scratch, NULL);
    if (!cause.status) return TD_OK;
    if (error) *error = cause;
    llm_pool names = {0};
    tdi_llm_within(tdi_llm_format(&names, "%s%s", place, document_names[state.current]), cause.status, error);
    tdi_llm_pool_end(&names, NULL);
    return cause.status;
}

static int32_t name_gguf_token(td_llm *self, llm_value metadata, const char *name, const char *key,
                               int64_t otherwise) {
    llm_value given = tdi_llm_get(metadata, key);
    int64_t id = given.kind == LLM_INTEGER ? given.integer : self->tokenizer.has_scores ? otherwise : -1;
    if (!tdi_llm_has_token(&self->tokenizer, id)) return -1;
    td_string text = self->tokenizer.tokens[id].text;
    if (!tdi_llm_check_utf8(&self->pool, name, text.text, text.size))
        name_token(self, tdi_llm_text(name), llm_bytes(text.text, text.size));
    return (int32_t)id;
}

static llm_value read_gguf_template(td_llm *self, llm_value metadata, const char *key) {
    llm_value text = tdi_llm_read_text(&(llm_settings){&self->pool, metadata, ""}, key, "");
    return !text.count || tdi_llm_check_utf8(&self->pool, key, text.text, text.count) ? (llm_value){0}
                                                                                      : keep_text(self, text);
}

td_status tdi_llm_read_metadata(td_llm *self, const char *place, llm_value metadata, td_error *error) {
    llm_pool *pool = &self->pool;
    llm_buffer ends = {0};
    if (!tdi_llm_configure_gguf(pool, &self->config, metadata) &&
        tdi_llm_tokenizer_from_gguf(&self->tokenizer, metadata, &ends))
        pool->error = self->tokenizer.pool.error;
    for (size_t i = 0; i < ends.size / sizeof(int32_t); i++)
        add_end_token(self, ((const int32_t *)ends.data)[i]);
    if (!pool->error.status) {
        self->start_token = name_gguf_token(self, metadata, "bos_token", "tokenizer.ggml.bos_token_id",
                                            SENTENCEPIECE_OPENING);
        name_gguf_token(self, metadata, "eos_token", "tokenizer.ggml.eos_token_id", SENTENCEPIECE_END);
        self->chat_template = read_gguf_template(self, metadata, "tokenizer.chat_template");
        self->tool_template = read_gguf_template(self, metadata, "tokenizer.chat_template.tool_use");
        tdi_llm_read_sampling_metadata(pool, metadata, &self->recommended);
    }
    if (pool->error.status && error) *error = pool->error;
    return tdi_llm_within(place, pool->error.status, error);
}

static td_status read_metadata_document(td_llm *self, const td_llm_document *given, td_error *error) {
    llm_pool scratch = {0};
    llm_value metadata = parse_document(&scratch, given, true);
    if (!scratch.error.status) tdi_llm_read_metadata(self, "", metadata, &scratch.error);
    return tdi_llm_pool_end(&scratch, error);
}

td_llm *td_llm_open_documents(const td_llm_document *documents, size_t count, td_error *error) {
    td_llm *self = tdi_llm_create(error);
    if (!documents) count = 0;
    bool is_gguf = count == 1 && documents->name && strcmp(documents->name, "gguf.json") == 0;
    if (!self || !(is_gguf ? read_metadata_document(self, documents, error)
                           : tdi_llm_read_documents(self, "", documents, count, error)))
        return self;
    td_llm_close(self);
    return NULL;
}
