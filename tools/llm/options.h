// treadle-llm's command line.
#pragma once

#include "model/llm.h"

typedef struct {
    const char *model, *prompt, *prompt_file, *cache;
    int64_t tokens, context; ///< -1 unless given.
    int64_t top_k, seed;
    double temperature, top_p;
    bool ignore_end, int8, perplexity, tokenize, stats, quiet, help, version;
} options;

/// TD_ERROR_ARGUMENT says what is wrong with the arguments.
td_status options_parse(options *self, int count, char **arguments, td_error *error);
void options_print_help(void);
