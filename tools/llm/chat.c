// treadle-llm --chat: a message for each line of standard input, and a reply to each.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "session.h"

typedef struct {
    session *session;
    td_llm_message *messages; ///< Owns each one's content.
    size_t count;
    char *chat_template;
    bool is_interactive;
} chat;

// Takes `content`, also on failure.
static td_status add_message(chat *self, const char *role, char *content) {
    td_llm_message *grown = content ? realloc(self->messages, (self->count + 1) * sizeof *grown) : NULL;
    if (!grown) {
        free(content);
        return fail(&self->session->error, TD_ERROR_MEMORY, "out of memory");
    }
    self->messages = grown;
    self->messages[self->count++] = (td_llm_message){role, content};
    return TD_OK;
}

static void keep_messages(chat *self, size_t count) {
    while (self->count > count) free((void *)self->messages[--self->count].content);
}

static td_llm_prompt prompt_of(const chat *self) {
    return (td_llm_prompt){sizeof(td_llm_prompt), self->messages, self->count,
                           self->session->options.variables, .chat_template = self->chat_template};
}

static td_status answer(chat *self) {
    int64_t tokens = self->session->options.tokens;
    td_llm_prompt prompt = prompt_of(self);
    text_copy reply = {0};
    if (tokens != 0 &&
        write_reply(self->session, &prompt, tokens < 0 ? 0 : (int32_t)tokens, &reply, self->is_interactive)) {
        free(reply.text);
        return self->session->error.status;
    }
    return add_message(self, "assistant", reply.text ? reply.text : strdup(""));
}

// A line without its end, or several, if all but the last end in a backslash. NULL at the end of the input.
static char *read_message(chat *self) {
    td_error *error = &self->session->error;
    text_copy message = {0};
    if (self->is_interactive) fputs("> ", stderr);
    for (int next; !error->status && (next = getchar()) != EOF;) {
        if (next == '\n' && message.size && message.text[message.size - 1] == '\r')
            message.text[--message.size] = 0;
        bool goes_on = next == '\n' && message.size && message.text[message.size - 1] == '\\';
        message.size -= goes_on;
        if (next == 0) fail(error, TD_ERROR_FORMAT, "standard input has a zero byte; it must be UTF-8 text");
        if (!append_text(&message, &(char){(char)next}, next != '\n' || goes_on))
            fail(error, TD_ERROR_MEMORY, "out of memory");
        if (next == '\n' && !goes_on) break;
    }
    if (ferror(stdin)) fail(error, TD_ERROR_IO, "reading standard input failed: %s", strerror(errno));
    if (message.text && strncmp(message.text, "\xef\xbb\xbf", 3) == 0)
        memmove(message.text, message.text + 3, message.size - 2);
    if (!error->status) return message.text;
    free(message.text);
    return NULL;
}

static td_status converse(chat *self) {
    td_error *error = &self->session->error;
    size_t opening = self->count;
    if (self->is_interactive && !self->session->options.quiet)
        fputs("Ctrl-C stops a reply, /clear starts anew, and Ctrl-D or /exit ends. A last \\ continues a "
              "line.\n",
              stderr);
    for (char *line; !error->status && (line = read_message(self));) {
        bool exits = self->is_interactive && strcmp(line, "/exit") == 0, clears = strcmp(line, "/clear") == 0;
        if (exits || clears || !*line) {
            free(line);
            if (exits) return TD_OK;
            if (clears) keep_messages(self, opening);
        } else if (!add_message(self, "user", line) && answer(self) && self->is_interactive &&
                   (error->status == TD_ERROR_LIMIT || error->status == TD_ERROR_ARGUMENT)) {
            complain(error, error->status == TD_ERROR_LIMIT ? "; /clear starts anew" : "");
            keep_messages(self, self->count - 1);
            *error = (td_error){0};
        }
    }
    if (self->is_interactive && !error->status) fputc('\n', stderr);
    return error->status;
}

static td_status run(chat *self) {
    session *shared = self->session;
    const options *chosen = &shared->options;
    size_t size;
    if (chosen->template_file &&
        !(self->chat_template = read_text_file(chosen->template_file, &size, &shared->error)))
        return shared->error.status;
    if (!self->chat_template && !shared->info.has_template)
        return fail(&shared->error, TD_ERROR_UNSUPPORTED,
                    "%s has no chat template; give one with --chat-template, or leave out --chat",
                    chosen->model);
    const char *text = shared->text.text;
    if (text && strlen(text) != shared->text.size)
        return fail(&shared->error, TD_ERROR_FORMAT, "the prompt has a zero byte");
    if (chosen->system && add_message(self, "system", strdup(chosen->system))) return shared->error.status;
    if (add_message(self, "user", strdup(text ? text : "Hello"))) return shared->error.status;

    // What the template refuses is told before the wait for the weights.
    td_llm_prompt prompt = prompt_of(self);
    if (chosen->tokenize) return print_tokens(shared, &prompt);
    if (td_llm_render(shared->model, &prompt, &(td_string){0}, &shared->error) ||
        load_model(shared, chosen->context < 0 ? 0 : (int32_t)chosen->context))
        return shared->error.status;
    if (text) return answer(self);
    keep_messages(self, self->count - 1);
    self->is_interactive = isatty(STDIN_FILENO);
    return converse(self);
}

td_status run_chat(session *self) {
    chat state = {.session = self};
    td_status status = run(&state);
    keep_messages(&state, 0);
    free(state.messages);
    free(state.chat_template);
    return status;
}
