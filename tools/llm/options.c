#include "options.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name, *value_name;
    enum { FLAG, TEXT, INTEGER, REAL } kind;
    size_t offset;
    double least, most;
    const char *help;
} option;

#define AT(field) offsetof(options, field)

static const option table[] = {
    {"--model", "PATH", TEXT, AT(model), 0, 0, "a Hugging Face folder or a GGUF file"},
    {"--prompt", "TEXT", TEXT, AT(prompt), 0, 0, "the text to continue"},
    {"--prompt-file", "FILE", TEXT, AT(prompt_file), 0, 0, "the same from a file, or standard input for -"},
    {"--tokens", "N", INTEGER, AT(tokens), 0, 1 << 24, "the most tokens to write (128, or what fits)"},
    {"--temperature", "T", REAL, AT(temperature), 0, 100, "0 always takes the likeliest token (0.8)"},
    {"--top-k", "K", INTEGER, AT(top_k), 0, INT32_MAX, "draw from the K likeliest; 0 for all (40)"},
    {"--top-p", "P", REAL, AT(top_p), 1e-9, 1, "and from the fewest that add up to P (0.95)"},
    {"--seed", "N", INTEGER, AT(seed), 0, 0x1p63, "repeat an earlier draw (from the clock)"},
    {"--ignore-end", "", FLAG, AT(ignore_end), 0, 0, "go on past the model's end of text"},
    {"--cache", "DTYPE", TEXT, AT(cache), 0, 0, "f32 or f16 keys and values (f16 for GGUF, else f32)"},
    {"--int8", "", FLAG, AT(int8), 0, 0, "let activations round to 8 bits"},
    {"--perplexity", "", FLAG, AT(perplexity), 0, 0, "print the prompt's perplexity instead"},
    {"--context", "N", INTEGER, AT(context), 4, 1 << 24, "the window for --perplexity (512)"},
    {"--tokenize", "", FLAG, AT(tokenize), 0, 0, "print the prompt's tokens instead"},
    {"--stats", "", FLAG, AT(stats), 0, 0, "report dispatches, compiles and memory"},
    {"--quiet", "", FLAG, AT(quiet), 0, 0, "no progress or speed on standard error"},
    {"--help", "", FLAG, AT(help), 0, 0, "print this"},
    {"--version", "", FLAG, AT(version), 0, 0, "print the version"},
};
static const option *const table_end = table + sizeof table / sizeof *table;

void options_print_help(void) {
    puts("usage: treadle-llm --model PATH --prompt TEXT [OPTION]...\n\n"
         "Continues a text with a model of the GPT-2 or the Llama family, and prints only the "
         "continuation.\n");
    for (const option *row = table; row < table_end; row++)
        printf("  %s %-*s %s\n", row->name, 19 - (int)strlen(row->name), row->value_name, row->help);
}

static td_status set_value(options *self, const option *row, const char *text, td_error *error) {
    void *field = (char *)self + row->offset;
    if (row->kind == TEXT) {
        *(const char **)field = text;
        return TD_OK;
    }
    char *end;
    errno = 0;
    double value = row->kind == REAL ? (*(double *)field = strtod(text, &end))
                                     : (double)(*(int64_t *)field = strtoll(text, &end, 10));
    if (end != text && !*end && !errno && value >= row->least && value <= row->most) return TD_OK;
    return llm_fail(error, TD_ERROR_ARGUMENT, "%s takes %s from %.10g to %.10g, not \"%.60s\"", row->name,
                    row->kind == REAL ? "a number" : "a whole number", row->least, row->most, text);
}

static td_status check(const options *self, td_error *error) {
    td_dtype cache = self->cache ? td_dtype_from_name(self->cache) : TD_F32;
    const char *fault = NULL;
    if (cache != TD_F32 && cache != TD_F16) fault = "--cache takes f32 or f16";
    if (self->perplexity && self->tokenize) fault = "--perplexity and --tokenize exclude each other";
    if (self->context >= 0 && !self->perplexity) fault = "--context is for --perplexity";
    if (!self->prompt == !self->prompt_file) fault = "give either --prompt or --prompt-file";
    if (!self->model) fault = "--model is missing";
    return fault && !self->help && !self->version ? llm_fail(error, TD_ERROR_ARGUMENT, "%s", fault) : TD_OK;
}

td_status options_parse(options *self, int count, char **arguments, td_error *error) {
    *self =
        (options){.tokens = -1, .context = -1, .seed = -1, .temperature = 0.8, .top_k = 40, .top_p = 0.95};
    for (int i = 1; i < count; i++) {
        const char *argument = strcmp(arguments[i], "-h") == 0 ? "--help" : arguments[i];
        size_t length = strcspn(argument, "=");
        const option *row = table;
        while (row < table_end && (strncmp(row->name, argument, length) != 0 || row->name[length])) row++;
        if (row == table_end || (row->kind == FLAG && argument[length]))
            return llm_fail(error, TD_ERROR_ARGUMENT, "unknown argument \"%.60s\"", argument);
        if (row->kind == FLAG) {
            *(bool *)((char *)self + row->offset) = true;
            continue;
        }
        if (!argument[length] && ++i == count)
            return llm_fail(error, TD_ERROR_ARGUMENT, "%s needs a value", row->name);
        td_status status =
            set_value(self, row, argument[length] ? argument + length + 1 : arguments[i], error);
        if (status) return status;
    }
    return check(self, error);
}
