// A conversation: the tokens of a reply become pieces of text, up to one of its ends.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "llm.h"
#include "model/generate.h"
#include "support/utf8.h"

enum { DEFAULT_PASS_TOKENS = 512 };

typedef struct {
    llm_pool pool;
    llm_buffer stops; ///< Of td_string.
    llm_buffer bytes; ///< Of a character that the last token has only begun.
    llm_buffer held;  ///< Text that may begin a stop string.
    llm_buffer piece;
    bool strips_space; ///< From the start of the first text.
    td_llm_finish finish;
} reply;

struct td_llm_conversation {
    td_llm *model;
    llm_generator generator;
    reply reply;
};

static td_status check_desc(const td_llm *model, const td_llm_conversation_desc *desc, td_error *error) {
    if (!model) return tdi_fail(error, TD_ERROR_ARGUMENT, "the model is NULL");
    if (!model->network.context)
        return tdi_fail(error, TD_ERROR_STATE, "the model's weights have not been loaded");
    if (desc->context < 0 || desc->reserve < 0 || desc->pass_tokens < 0)
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "context, reserve and pass_tokens are %d, %d and %d, but none may be negative",
                        (int)desc->context, (int)desc->reserve, (int)desc->pass_tokens);
    if (desc->context > model->config.context)
        return tdi_fail(error, TD_ERROR_LIMIT,
                        "a context of %d tokens was asked for, but the model's is 1 to %d",
                        (int)desc->context, (int)model->config.context);
    if (desc->cache_dtype && desc->cache_dtype != TD_F32 && desc->cache_dtype != TD_F16)
        return tdi_fail(error, TD_ERROR_DTYPE, "the cache must be float32 or float16");
    return TD_OK;
}

td_llm_conversation *td_llm_conversation_create(td_llm *model, const td_llm_conversation_desc *given,
                                                td_error *error) {
    td_llm_conversation_desc desc = {0};
    if (given && tdi_llm_take_struct(&desc, sizeof desc, given, "td_llm_conversation_desc", error))
        return NULL;
    if (check_desc(model, &desc, error)) return NULL;
    td_llm_conversation *self = malloc(sizeof *self);
    if (!self) {
        tdi_fail(error, TD_ERROR_MEMORY, "out of memory");
        return NULL;
    }
    llm_sequence sequence = {
        .network = &model->network,
        .cache_dtype = desc.cache_dtype        ? desc.cache_dtype
                       : model->config.is_gguf ? TD_F16
                                               : TD_F32,
        .limit = desc.context ? desc.context : model->config.context,
        .pass_tokens = desc.pass_tokens ? desc.pass_tokens : DEFAULT_PASS_TOKENS,
    };
    *self = (td_llm_conversation){model,
                                  {sequence, desc.ready, .ready_user = desc.ready_user},
                                  .reply.finish = TD_LLM_FINISH_CANCELLED};
    model->references++;
    td_error cause;
    if (!desc.reserve || !tdi_llm_prepare_step(&self->generator.sequence, desc.reserve, &cause)) return self;
    if (error) *error = cause;
    td_llm_conversation_destroy(self);
    return NULL;
}

void td_llm_conversation_destroy(td_llm_conversation *conversation) {
    if (!conversation) return;
    tdi_llm_generator_destroy(&conversation->generator);
    tdi_llm_pool_end(&conversation->reply.pool, NULL);
    td_llm_close(conversation->model);
    free(conversation);
}

void td_llm_cancel(td_llm_conversation *conversation) {
    if (!conversation || conversation->reply.finish) return;
    tdi_llm_generator_stop(&conversation->generator);
    conversation->reply.finish = TD_LLM_FINISH_CANCELLED;
}

static void check_options(llm_pool *pool, const td_llm_options *options) {
    const struct {
        const char *name;
        double value, least, most;
    } ranges[] = {
        {"tokens", options->tokens, 0, INT32_MAX},
        {"temperature", options->temperature, 0, 1e6},
        {"top_k", options->top_k, 0, INT32_MAX},
        {"top_p", options->top_p, 0, 1},
        {"min_p", options->min_p, 0, 1},
        {"repetition_penalty", options->repetition_penalty, options->repetition_penalty ? 1e-6 : 0, 1e6},
        {"presence_penalty", options->presence_penalty, -1e6, 1e6},
        {"frequency_penalty", options->frequency_penalty, -1e6, 1e6},
        {"penalty_window", options->penalty_window, 0, INT32_MAX},
    };
    for (size_t i = 0; i < LLM_COUNT(ranges); i++)
        if (!(ranges[i].value >= ranges[i].least && ranges[i].value <= ranges[i].most))
            tdi_llm_refuse(pool, TD_ERROR_ARGUMENT, "%s is %g, but must be from %.10g to %.10g",
                           ranges[i].name, ranges[i].value, ranges[i].least, ranges[i].most);
}

static void copy_stops(reply *self, const td_llm_options *options) {
    for (size_t i = 0; i < options->stop_count && !self->pool.error.status; i++) {
        const char *stop = options->stops && options->stops[i] ? options->stops[i] : "";
        if (!*stop) tdi_llm_refuse(&self->pool, TD_ERROR_ARGUMENT, "stop string %zu is empty", i);
        tdi_llm_check_utf8(&self->pool, "a stop string", stop, strlen(stop));
        td_string copy = {tdi_llm_copy(&self->pool, stop, strlen(stop)), strlen(stop)};
        tdi_llm_append(&self->pool, &self->stops, &copy, sizeof copy);
    }
}

static td_status begin(td_llm_conversation *self, const td_llm_prompt *prompt, const td_llm_options *options,
                       reply *next) {
    td_llm *model = self->model;
    llm_pool scratch = {0};
    llm_buffer tokens = {0};
    bool is_chat = false;
    if (!tdi_llm_encode_prompt(&scratch, model, prompt, &tokens, &is_chat) && !tokens.size) {
        if (model->start_token < 0)
            tdi_llm_refuse(&scratch, TD_ERROR_ARGUMENT,
                           "the prompt is empty, and the model has no token to start a text");
        tdi_llm_append(&scratch, &tokens, &model->start_token, sizeof model->start_token);
    }
    // A reply is a text of its own, which a continuation is not.
    next->strips_space = is_chat && model->tokenizer.strips_first_space;
    if (!scratch.error.status)
        tdi_llm_generator_start(&self->generator, (const int32_t *)tokens.data, tokens.size / sizeof(int32_t),
                                options, &scratch.error);
    return tdi_llm_pool_end(&scratch, &next->pool.error);
}

td_status td_llm_start(td_llm_conversation *conversation, const td_llm_prompt *prompt,
                       const td_llm_options *given, td_error *error) {
    if (!conversation) return tdi_fail(error, TD_ERROR_ARGUMENT, "the conversation is NULL");
    td_llm_cancel(conversation);
    td_llm_options options = conversation->model->recommended;
    reply next = {0};
    if (given) tdi_llm_take_struct(&options, sizeof options, given, "td_llm_options", &next.pool.error);
    check_options(&next.pool, &options);
    copy_stops(&next, &options);
    if (next.pool.error.status || begin(conversation, prompt, &options, &next)) {
        conversation->reply.finish = TD_LLM_FINISH_CANCELLED;
        return tdi_llm_pool_end(&next.pool, error);
    }
    tdi_llm_pool_end(&conversation->reply.pool, NULL);
    conversation->reply = next;
    return TD_OK;
}

// Moves text from `held` to `piece`, up to the first stop string or, unless it `is_last`, what may begin one.
static void release_text(reply *self, bool is_last) {
    tdi_llm_move_characters(&self->pool, &self->bytes, &self->held, is_last);
    td_string held = {self->held.data, self->held.size};
    const td_string *stops = (const td_string *)self->stops.data;
    size_t found = SIZE_MAX, safe = held.size;
    for (size_t i = 0; i < self->stops.size / sizeof *stops; i++) {
        size_t place = tdi_llm_find_text(held, 0, stops[i]);
        if (place < found) found = place;
        for (size_t at = held.size < stops[i].size ? 0 : held.size - stops[i].size + 1; at < safe && !is_last;
             at++)
            if (memcmp(held.text + at, stops[i].text, held.size - at) == 0) safe = at;
    }
    if (found != SIZE_MAX) {
        self->finish = TD_LLM_FINISH_STOP;
        safe = found;
    }
    tdi_llm_append(&self->pool, &self->piece, held.text, safe);
    if (safe) memmove(self->held.data, held.text + safe, self->held.size -= safe);
}

static bool is_end_token(const td_llm *model, int32_t token) {
    for (size_t i = 0; i < model->end_tokens.size / sizeof token; i++)
        if (((const int32_t *)model->end_tokens.data)[i] == token) return true;
    return false;
}

static void write_token(td_llm_conversation *conversation, int32_t token) {
    const llm_generator *generator = &conversation->generator;
    reply *self = &conversation->reply;
    if (!generator->options.ignore_end && is_end_token(conversation->model, token)) {
        self->finish = TD_LLM_FINISH_END;
    } else {
        tdi_llm_append_token(&self->pool, &conversation->model->tokenizer, token, &self->bytes);
        if (generator->taken == generator->end)
            self->finish = generator->taken - generator->reply == generator->options.tokens
                               ? TD_LLM_FINISH_LENGTH
                               : TD_LLM_FINISH_CONTEXT;
    }
    if (self->strips_space && self->bytes.size) {
        if (self->bytes.data[0] == ' ') memmove(self->bytes.data, self->bytes.data + 1, --self->bytes.size);
        self->strips_space = false;
    }
    release_text(self, self->finish);
}

static td_status advance(td_llm_conversation *conversation, bool waits, td_llm_piece *piece,
                         td_error *error) {
    if (!conversation || !piece || piece->struct_size <= sizeof piece->struct_size)
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "the conversation or the piece is NULL, or the piece lacks its struct_size");
    llm_generator *generator = &conversation->generator;
    reply *self = &conversation->reply;
    td_error *cause = &self->pool.error;
    int32_t token = -1;
    self->piece.size = 0;
    *cause = (td_error){0};
    if (!self->finish) {
        if (!tdi_llm_generator_take(generator, waits, &token, cause) && token >= 0)
            write_token(conversation, token);
        if (!cause->status && !self->finish && !waits) tdi_llm_generator_prime(generator, cause);
        if (cause->status) self->finish = TD_LLM_FINISH_CANCELLED;
        if (self->finish) tdi_llm_generator_stop(generator);
    }
    td_llm_piece own = {0, self->piece.size ? self->piece.data : "", self->piece.size, token, self->finish};
    tdi_llm_give_struct(piece, &own, sizeof own);
    if (cause->status && error) *error = *cause;
    return cause->status;
}

td_status td_llm_poll(td_llm_conversation *conversation, td_llm_piece *piece, td_error *error) {
    return advance(conversation, false, piece, error);
}

td_status td_llm_next(td_llm_conversation *conversation, td_llm_piece *piece, td_error *error) {
    return advance(conversation, true, piece, error);
}

void td_llm_conversation_usage(const td_llm_conversation *conversation, td_llm_usage *usage) {
    if (!conversation) return;
    const llm_generator *generator = &conversation->generator;
    td_llm_usage own = {0,
                        generator->reply,
                        generator->reused,
                        generator->taken - generator->reply,
                        generator->steps,
                        tdi_llm_cache_bytes(&generator->sequence)};
    tdi_llm_give_struct(usage, &own, sizeof own);
}

td_tensor *td_llm_logits(td_llm_conversation *conversation, const int32_t *tokens, size_t count,
                         size_t first) {
    if (!conversation) return NULL;
    td_llm_cancel(conversation);
    td_context *context = conversation->model->network.context;
    llm_sequence *sequence = &conversation->generator.sequence;
    td_error error;
    td_status status = tokens && first < count ? tdi_llm_set_tokens(sequence, tokens, count, 0, &error)
                                               : tdi_fail(&error, TD_ERROR_ARGUMENT,
                                                          "logits: `first` is %zu, but there are %zu tokens",
                                                          first, tokens ? count : 0);
    if (status) return td_poison(context, status, error.message);
    td_scope scope = td_scope_begin(context);
    return td_scope_end(scope, tdi_llm_score(sequence, (int32_t)first));
}
