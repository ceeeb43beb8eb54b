// treadle-llm's command line.
#pragma once

#include <treadle_llm.h>

enum { MAX_REPEATS = 64 };

typedef struct {
    const char *items[MAX_REPEATS];
    size_t count;
} text_list;

/// What was not given is NULL, -1 or NaN.
typedef struct {
    const char *model, *prompt, *prompt_file, *cache, *system, *template_file, *variables;
    text_list stops;
    int64_t tokens, context, top_k, seed, penalty_window;
    double temperature, top_p, min_p, repetition_penalty, presence_penalty, frequency_penalty;
    bool chat, ignore_end, int8, f16, perplexity, tokenize, download, stats, quiet, help, version;
} options;

/// TD_ERROR_ARGUMENT says what is wrong with the arguments.
td_status options_parse(options *self, int count, char **arguments, td_error *error);
void options_print_help(void);

/// What the model recommends, with the given options in its place. `tokens` and `seed` are left to the
/// caller.
td_llm_options options_for_reply(const options *self, const td_llm *model);
