// treadle-llm: chats with a language model, continues a text, or measures its perplexity.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "session.h"

enum { DEFAULT_TOKENS = 128 };

static td_status continue_text(session *self, const td_llm_prompt *text) {
    const options *chosen = &self->options;
    td_llm_prompt prompt = {.struct_size = sizeof prompt};
    if (td_llm_encode(self->model, text, &prompt.tokens, &prompt.token_count, &self->error))
        return self->error.status;
    // An empty prompt becomes the model's start token.
    size_t length = prompt.token_count ? prompt.token_count : 1;
    int32_t context = chosen->context >= 0 ? (int32_t)chosen->context : self->info.context;
    const char *whose = chosen->context >= 0 ? "given" : "model's";
    int64_t room = context - (int64_t)length;
    if (room < 1)
        return fail(&self->error, TD_ERROR_LIMIT,
                    "the prompt is too long: it has %zu tokens, and the %s context is %d", length, whose,
                    context);
    if (chosen->tokens > room)
        return fail(&self->error, TD_ERROR_LIMIT,
                    "the prompt is too long: its %zu tokens and %" PRId64
                    " more exceed the %s context of %d; use --tokens %" PRId64 " or less",
                    length, chosen->tokens, whose, context, room);
    int32_t count = (int32_t)(chosen->tokens >= 0     ? chosen->tokens
                              : room < DEFAULT_TOKENS ? room
                                                      : DEFAULT_TOKENS);
    if (count == 0 || load_model(self, context)) return self->error.status;
    return write_reply(self, prompt.token_count ? &prompt : text, count, NULL, false);
}

static td_status run(session *self) {
    const options *chosen = &self->options;
    if (chosen->help)
        options_print_help();
    else if (chosen->version)
        printf("treadle-llm %s\n", td_version());
    if (chosen->help || chosen->version || open_model(self) || chosen->download) return self->error.status;

    if (chosen->prompt) self->text = (td_string){chosen->prompt, strlen(chosen->prompt)};
    if (chosen->prompt_file && !(self->text.text = self->prompt =
                                     read_text_file(chosen->prompt_file, &self->text.size, &self->error)))
        return self->error.status;
    if (chosen->chat) return run_chat(self);
    if (chosen->perplexity) return measure_perplexity(self);
    td_llm_prompt prompt = {sizeof prompt, .text = self->text.text, .text_size = self->text.size};
    return chosen->tokenize ? print_tokens(self, &prompt) : continue_text(self, &prompt);
}

int main(int count, char **arguments) {
    session self = {0};
    if (options_parse(&self.options, count, arguments, &self.error)) {
        complain(&self.error, "; see --help");
        return 2;
    }
    td_status status = run(&self);
    if (!status) status = flush_output(&self.error);
    if (status) complain(&self.error, "");
    td_llm_conversation_destroy(self.conversation);
    td_llm_close(self.model);
    if (self.context) td_context_destroy(self.context);
    free(self.prompt);
    return status ? 1 : 0;
}
