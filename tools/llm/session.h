// What treadle-llm's modes share: the model, its conversation, and the standard streams.
#pragma once

#include <stdio.h>

#include "options.h"

typedef struct {
    options options;
    td_llm *model;
    td_llm_info info;
    td_context *context;
    td_llm_conversation *conversation;
    char *prompt;   ///< From --prompt-file.
    td_string text; ///< That or --prompt; its text is NULL without either.
    td_stats warm;  ///< Taken once a reply's first tokens have set everything up.
    int32_t warm_steps;
    td_error error;
} session;

/// Each returns a status, with its message in the session.
td_status run_chat(session *self);
td_status measure_perplexity(session *self);

td_status fail(td_error *error, td_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void complain(const td_error *error, const char *hint);

/// A whole file without its byte-order mark and with a zero after it, or standard input for "-". Free the
/// result, which is NULL on failure.
char *read_text_file(const char *path, size_t *size, td_error *error);

/// Finds or downloads the model's files, and unless --download asks only for that, opens them.
td_status open_model(session *self);

/// Loads the weights and makes the conversation. A `context` of 0 is the model's.
td_status load_model(session *self, int32_t context);

/// Writes a reply to standard output as it comes, and to `copy` too, which may be NULL. Ctrl-C ends it early
/// if it `is_interruptible`.
typedef struct {
    char *text;
    size_t size;
} text_copy;
td_status write_reply(session *self, const td_llm_prompt *prompt, int32_t tokens, text_copy *copy,
                      bool is_interruptible);

/// False if memory runs out. Leaves a zero after the text.
bool append_text(text_copy *copy, const char *text, size_t size);

td_status print_tokens(session *self, const td_llm_prompt *prompt);
td_status flush_output(td_error *error);
void report_stats(const session *self);
