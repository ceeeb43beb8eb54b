// From a chat or a text to tokens, and from tokens to text.
#include <string.h>

#include "jinja/jinja.h"
#include "llm.h"
#include "support/utf8.h"

// A template comes with a download, so it may be made to fill the memory.
enum { TEMPLATE_BYTES = 256 << 20, TEMPLATE_BYTES_PER_QUOTED_BYTE = 16 };

static void add_pair(llm_pool *pool, llm_buffer *pairs, const char *key, llm_value value) {
    tdi_llm_push(pool, pairs, tdi_llm_text(key));
    tdi_llm_push(pool, pairs, value);
}

// Marks each string within `value` as the user's. Returns their bytes.
static size_t quote(llm_pool *pool, llm_value *value) {
    size_t bytes = 0;
    if (value->kind == LLM_STRING) {
        char *marks = tdi_llm_allocate(pool, value->count);
        value->quoted = marks ? memset(marks, 1, value->count) : NULL;
        bytes = value->count;
    }
    size_t count = value->kind == LLM_DICT ? 2 * value->count : tdi_llm_length(*value);
    for (size_t i = 0; i < count; i++) bytes += quote(pool, &value->items[i]);
    return bytes;
}

// Some templates spell a marker around the role, so a role is not quoted, and may not be more than a word.
static void check_roles(llm_pool *pool, llm_value messages) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    if (!tdi_llm_length(messages))
        tdi_llm_refuse(pool, TD_ERROR_ARGUMENT, "a chat needs a list of at least one message");
    for (size_t i = 0; i < tdi_llm_length(messages); i++) {
        llm_value message = messages.items[i], role = tdi_llm_get(message, "role");
        if (role.kind != LLM_STRING || !role.count || strspn(role.text, letters) != role.count)
            tdi_llm_refuse(pool, TD_ERROR_ARGUMENT,
                           "message %zu needs a role that is made of letters, digits, '_' and '-'", i);
        for (size_t j = 0; message.kind == LLM_DICT && j < message.count; j++)
            if (tdi_llm_is_text(message.items[2 * j], "role") && message.items[2 * j + 1].kind == LLM_STRING)
                message.items[2 * j + 1].quoted = NULL;
    }
}

static llm_value list_messages(llm_pool *pool, const td_llm_message *messages, size_t count) {
    llm_buffer items = {0};
    for (size_t i = 0; i < count && !pool->error.status; i++) {
        if (!messages || !messages[i].role || !messages[i].content) {
            tdi_llm_refuse(pool, TD_ERROR_ARGUMENT, "message %zu has a NULL role or content", i);
            break;
        }
        tdi_llm_check_utf8(pool, "a message", messages[i].content, strlen(messages[i].content));
        llm_buffer pairs = {0};
        add_pair(pool, &pairs, "role", tdi_llm_text(messages[i].role));
        add_pair(pool, &pairs, "content", tdi_llm_text(messages[i].content));
        tdi_llm_push(pool, &items, tdi_llm_collect(LLM_DICT, pairs));
    }
    return tdi_llm_collect(LLM_LIST, items);
}

// The variables that transformers gives a template, and then the caller's, which replace those of the same
// names.
static llm_value all_variables(llm_pool *pool, const td_llm *self, llm_value messages, llm_value given) {
    llm_buffer pairs = {0};
    tdi_llm_append(pool, &pairs, self->token_names.data, self->token_names.size);
    add_pair(pool, &pairs, "add_generation_prompt", llm_bool(true));
    add_pair(pool, &pairs, "tools", (llm_value){.kind = LLM_NONE});
    add_pair(pool, &pairs, "documents", (llm_value){.kind = LLM_NONE});
    if (given.kind == LLM_DICT)
        tdi_llm_append(pool, &pairs, given.items, 2 * given.count * sizeof *given.items);
    add_pair(pool, &pairs, "messages", messages);
    return tdi_llm_collect(LLM_DICT, pairs);
}

// `source` gets the template that was used.
static llm_value render_chat(llm_pool *pool, const td_llm *self, const td_llm_prompt *prompt,
                             llm_value *source) {
    llm_value given = {0};
    if (prompt->variables) {
        given = tdi_llm_parse_json(pool, prompt->variables, strlen(prompt->variables));
        if (given.kind != LLM_DICT) tdi_llm_refuse(pool, TD_ERROR_FORMAT, "the JSON is not an object");
        if (pool->error.status)
            tdi_llm_within("variables", pool->error.status = TD_ERROR_ARGUMENT, &pool->error);
    }
    size_t bytes = quote(pool, &given);
    llm_value messages = tdi_llm_get(given, "messages");
    if (messages.kind && prompt->message_count)
        tdi_llm_refuse(pool, TD_ERROR_ARGUMENT, "the messages are among the variables too");
    if (!messages.kind) {
        messages = list_messages(pool, prompt->messages, prompt->message_count);
        bytes += quote(pool, &messages);
    }
    if (bytes > MAX_TEXT_BYTES)
        tdi_llm_refuse(pool, TD_ERROR_LIMIT, "the chat has %zu bytes; the limit is %d", bytes,
                       MAX_TEXT_BYTES);
    check_roles(pool, messages);

    bool has_tools = llm_is_given(tdi_llm_get(given, "tools")) && self->tool_template.kind;
    *source = prompt->chat_template ? tdi_llm_text(prompt->chat_template)
              : has_tools           ? self->tool_template
                                    : self->chat_template;
    if (!source->kind)
        tdi_llm_refuse(pool, TD_ERROR_UNSUPPORTED,
                       "the model has no chat template; give one, or let it continue a text");
    if (pool->error.status || tdi_llm_check_utf8(pool, "the chat template", source->text, source->count))
        return tdi_llm_text("");

    pool->limit = pool->bytes + TEMPLATE_BYTES + TEMPLATE_BYTES_PER_QUOTED_BYTE * bytes;
    llm_value text =
        tdi_llm_render_template(pool, llm_string_of(*source), all_variables(pool, self, messages, given));
    pool->limit = 0;
    tdi_llm_within("the chat template", pool->error.status, &pool->error);
    return text;
}

// Some models' role markers are ordinary added tokens, not special ones. They are those that the template
// writes around plain messages. A template may refuse some of these chats.
static void find_markers(llm_pool *outer, td_llm *self, llm_value source) {
    static const td_llm_message chat[] = {{"system", "a"}, {"user", "a"},      {"assistant", "a"},
                                          {"user", "a"},   {"assistant", "a"}, {"tool", "a"}};
    static const struct { size_t first, count; } samples[] = {{0, 2}, {1, 3}, {3, 3}};
    llm_buffer written = {0};
    for (size_t i = 0; i < LLM_COUNT(samples); i++) {
        llm_pool pool = {.limit = TEMPLATE_BYTES};
        llm_value messages = list_messages(&pool, chat + samples[i].first, samples[i].count);
        llm_value text = tdi_llm_render_template(&pool, llm_string_of(source),
                                                 all_variables(&pool, self, messages, (llm_value){0}));
        if (pool.error.status == TD_ERROR_MEMORY) tdi_llm_refuse(outer, TD_ERROR_MEMORY, "out of memory");
        if (!pool.error.status) tdi_llm_append(outer, &written, text.text, text.count);
        tdi_llm_pool_end(&pool, NULL);
    }
    llm_tokenizer *tokenizer = &self->tokenizer;
    for (llm_token *token = tokenizer->tokens; token < tokenizer->tokens + tokenizer->token_count; token++)
        // A model's own reply holds the tags of its reasoning, and must read as it was written.
        if (token->type == TYPE_ADDED)
            token->is_marker =
                token->text.size > 1 && strchr("<[", token->text.text[0]) &&
                !tdi_llm_is_listed(token->text, "<think> </think>") &&
                tdi_llm_find_text((td_string){written.data, written.size}, 0, token->text) != SIZE_MAX;
}

static void add_tokens(llm_pool *pool, const td_llm *self, llm_value text, bool is_plain, bool opens,
                       llm_buffer *tokens) {
    const llm_buffer *opening = &self->tokenizer.opening;
    llm_buffer ids = {0};
    tdi_llm_tokenize(pool, &self->tokenizer, text, is_plain, &ids);
    if (opens && opening->size &&
        (ids.size < opening->size || memcmp(ids.data, opening->data, opening->size) != 0))
        tdi_llm_append(pool, tokens, opening->data, opening->size);
    tdi_llm_append(pool, tokens, ids.data, ids.size);
}

static bool take_prompt(llm_pool *pool, const td_llm *self, const td_llm_prompt *given,
                        td_llm_prompt *prompt) {
    if (!self) tdi_llm_refuse(pool, TD_ERROR_ARGUMENT, "the model is NULL");
    if (!self || tdi_llm_take_struct(prompt, sizeof *prompt, given, "td_llm_prompt", &pool->error))
        return false;
    bool has_chat = prompt->messages || prompt->message_count || prompt->variables || prompt->chat_template;
    if (has_chat + (prompt->text || prompt->is_plain) + (prompt->tokens != NULL) != 1 ||
        (prompt->text_size && !prompt->text) || (prompt->token_count && !prompt->tokens))
        tdi_llm_refuse(pool, TD_ERROR_ARGUMENT, "a prompt is one of messages, a text or tokens");
    if (prompt->text && !prompt->text_size) prompt->text_size = strlen(prompt->text);
    return !pool->error.status;
}

td_status tdi_llm_encode_prompt(llm_pool *pool, td_llm *self, const td_llm_prompt *given, llm_buffer *tokens,
                                bool *is_chat) {
    td_llm_prompt prompt;
    if (!take_prompt(pool, self, given, &prompt)) return pool->error.status;
    if (is_chat) *is_chat = !prompt.tokens && !prompt.text;
    if (prompt.tokens) {
        tdi_llm_append(pool, tokens, prompt.tokens, prompt.token_count * sizeof *prompt.tokens);
    } else if (prompt.text) {
        tdi_llm_check_utf8(pool, "the text", prompt.text, prompt.text_size);
        add_tokens(pool, self, llm_bytes(prompt.text, prompt.text_size), prompt.is_plain, true, tokens);
        tdi_llm_append(pool, tokens, self->tokenizer.closing.data, self->tokenizer.closing.size);
    } else {
        llm_value source, text = render_chat(pool, self, &prompt, &source);
        if (!pool->error.status) find_markers(pool, self, source);
        // transformers leaves the opening token to the template, and llama.cpp does not.
        add_tokens(pool, self, text, false, self->config.is_gguf, tokens);
    }
    return pool->error.status;
}

// The arguments may point into the last result, so that is freed only now.
static td_status publish(td_llm *self, llm_pool *pool, bool has_output, td_error *error) {
    if (!has_output) tdi_llm_refuse(pool, TD_ERROR_ARGUMENT, "the place for the result is NULL");
    if (pool->error.status) return tdi_llm_pool_end(pool, error);
    tdi_llm_pool_end(&self->results, NULL);
    self->results = *pool;
    return TD_OK;
}

td_status td_llm_encode(td_llm *model, const td_llm_prompt *prompt, const int32_t **tokens, size_t *count,
                        td_error *error) {
    llm_pool pool = {0};
    llm_buffer ids = {0};
    tdi_llm_encode_prompt(&pool, model, prompt, &ids, NULL);
    td_status status = publish(model, &pool, tokens && count, error);
    if (status) return status;
    *tokens = (const int32_t *)ids.data;
    *count = ids.size / sizeof **tokens;
    return TD_OK;
}

td_status td_llm_render(td_llm *model, const td_llm_prompt *given, td_string *text, td_error *error) {
    llm_pool pool = {0};
    td_llm_prompt prompt;
    llm_value source, rendered = tdi_llm_text("");
    if (take_prompt(&pool, model, given, &prompt)) rendered = render_chat(&pool, model, &prompt, &source);
    td_status status = publish(model, &pool, text, error);
    if (!status) *text = llm_string_of(rendered);
    return status;
}

td_status td_llm_decode(td_llm *model, const int32_t *tokens, size_t count, td_string *text,
                        td_error *error) {
    if (!model || (count && !tokens))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "the model or the tokens are NULL");
    llm_pool pool = {0};
    llm_buffer bytes = {0}, whole = {0};
    for (size_t i = 0; i < count; i++) {
        if (tokens[i] < 0 ||
            (tokens[i] >= model->config.vocabulary && !tdi_llm_has_token(&model->tokenizer, tokens[i])))
            tdi_llm_refuse(&pool, TD_ERROR_INDEX, "token %d is outside the model's vocabulary",
                           (int)tokens[i]);
        tdi_llm_append_token(&pool, &model->tokenizer, tokens[i], &bytes);
    }
    tdi_llm_move_characters(&pool, &bytes, &whole, true);
    llm_value decoded = llm_bytes(whole.data, whole.size);
    td_status status = publish(model, &pool, text, error);
    if (!status)
        *text = llm_string_of(tdi_llm_cut(
            decoded, model->tokenizer.strips_first_space && decoded.text[0] == ' ', decoded.count));
    return status;
}
