#include "options.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "session.h"

typedef struct {
    const char *name, *value_name;
    enum { FLAG, TEXT, TEXTS, INTEGER, REAL } kind;
    size_t offset;
    double least, most;
    const char *help;
} option;

#define AT(field) offsetof(options, field)

static const option table[] = {
    {"--model", "MODEL", TEXT, AT(model), 0, 0,
     "a folder, a GGUF file, or OWNER/NAME[/FILE.gguf] on the hub"},
    {"--prompt", "TEXT", TEXT, AT(prompt), 0, 0, "the text to continue, or a chat's only message"},
    {"--prompt-file", "FILE", TEXT, AT(prompt_file), 0, 0, "the same from a file, or standard input for -"},
    {"--chat", "", FLAG, AT(chat), 0, 0, "answer each line of standard input"},
    {"--system", "TEXT", TEXT, AT(system), 0, 0, "a chat's system prompt"},
    {"--chat-template", "FILE", TEXT, AT(template_file), 0, 0, "a Jinja template in place of the model's"},
    {"--variables", "JSON", TEXT, AT(variables), 0, 0, "for the template: '{\"enable_thinking\": false}'"},
    {"--tokens", "N", INTEGER, AT(tokens), 0, 1 << 24,
     "the most tokens to write (128; in a chat, what fits)"},
    {"--stop", "TEXT", TEXTS, AT(stops), 0, 0, "end before this text; may be repeated"},
    {"--temperature", "T", REAL, AT(temperature), 0, 100,
     "0 always takes the likeliest token (the model's, or 0.8)"},
    {"--top-k", "K", INTEGER, AT(top_k), 0, INT32_MAX,
     "draw from the K likeliest; 0 for all (the model's, or 40)"},
    {"--top-p", "P", REAL, AT(top_p), 1e-9, 1, "and the fewest that add up to P (the model's, or 0.95)"},
    {"--min-p", "P", REAL, AT(min_p), 0, 1, "and those at least P times as likely as the best"},
    {"--repetition-penalty", "X", REAL, AT(repetition_penalty), 1e-3, 100,
     "divide the logits of tokens seen so far by X"},
    {"--presence-penalty", "X", REAL, AT(presence_penalty), -100, 100,
     "take X from those of tokens in the reply"},
    {"--frequency-penalty", "X", REAL, AT(frequency_penalty), -100, 100, "the same, once for each use"},
    {"--penalty-window", "N", INTEGER, AT(penalty_window), 0, INT32_MAX,
     "penalize only the last N tokens; 0 for all"},
    {"--seed", "N", INTEGER, AT(seed), 0, 0x1p63, "repeat an earlier draw (from the clock)"},
    {"--ignore-end", "", FLAG, AT(ignore_end), 0, 0, "go on past the model's end of text"},
    {"--cache", "DTYPE", TEXT, AT(cache), 0, 0, "f32 or f16 keys and values (f16 for GGUF, else f32)"},
    {"--int8", "", FLAG, AT(int8), 0, 0, "let activations round to 8 bits"},
    {"--f16", "", FLAG, AT(f16), 0, 0, "let them round to float16, for tensor cores"},
    {"--perplexity", "", FLAG, AT(perplexity), 0, 0, "print the prompt's perplexity instead"},
    {"--context", "N", INTEGER, AT(context), 4, 1 << 24,
     "the most tokens in all; the window for --perplexity (512)"},
    {"--tokenize", "", FLAG, AT(tokenize), 0, 0, "print the prompt's tokens instead"},
    {"--download", "", FLAG, AT(download), 0, 0, "only fetch and check the model, and print its path"},
    {"--stats", "", FLAG, AT(stats), 0, 0, "report dispatches, compiles and memory"},
    {"--quiet", "", FLAG, AT(quiet), 0, 0, "no progress or speed on standard error"},
    {"--help", "", FLAG, AT(help), 0, 0, "print this"},
    {"--version", "", FLAG, AT(version), 0, 0, "print the version"},
};
static const option *const table_end = table + sizeof table / sizeof *table;

void options_print_help(void) {
    puts("usage: treadle-llm --model MODEL --chat [OPTION]...\n"
         "       treadle-llm --model MODEL --prompt TEXT [OPTION]...\n\n"
         "Chats with a language model, or continues a text. Standard output gets only what the model "
         "writes.\n");
    for (const option *row = table; row < table_end; row++)
        printf("  %s %-*s %s\n", row->name, 22 - (int)strlen(row->name), row->value_name, row->help);
}

static td_status set_value(options *self, const option *row, const char *text, td_error *error) {
    void *field = (char *)self + row->offset;
    if (row->kind == TEXT) {
        *(const char **)field = text;
        return TD_OK;
    }
    if (row->kind == TEXTS) {
        text_list *list = field;
        if (list->count == MAX_REPEATS || !*text)
            return fail(error, TD_ERROR_ARGUMENT, "%s takes up to %d texts, none of them empty", row->name,
                        MAX_REPEATS);
        list->items[list->count++] = text;
        return TD_OK;
    }
    char *end;
    errno = 0;
    double value = row->kind == REAL ? (*(double *)field = strtod(text, &end))
                                     : (double)(*(int64_t *)field = strtoll(text, &end, 10));
    if (end != text && !*end && !errno && value >= row->least && value <= row->most) return TD_OK;
    return fail(error, TD_ERROR_ARGUMENT, "%s takes %s from %.10g to %.10g, not \"%.60s\"", row->name,
                row->kind == REAL ? "a number" : "a whole number", row->least, row->most, text);
}

static td_status check(const options *self, td_error *error) {
    td_dtype cache = self->cache ? td_dtype_from_name(self->cache) : TD_F32;
    const char *fault = NULL;
    if (cache != TD_F32 && cache != TD_F16) fault = "--cache takes f32 or f16";
    if (self->perplexity && (self->tokenize || self->chat))
        fault = "--perplexity excludes --tokenize and --chat";
    if (!self->chat && (self->system || self->template_file || self->variables))
        fault = "--system, --chat-template and --variables are for --chat";
    int prompts = (self->prompt != NULL) + (self->prompt_file != NULL);
    if (prompts > 1 || (prompts == 0 && !self->download && (!self->chat || self->tokenize)))
        fault = self->chat ? "give either --prompt or --prompt-file"
                           : "give either --prompt or --prompt-file, or --chat";
    if (self->download && (prompts || self->chat || self->perplexity || self->tokenize))
        fault = "--download runs no model";
    if (!self->model) fault = "--model is missing";
    return fault && !self->help && !self->version ? fail(error, TD_ERROR_ARGUMENT, "%s", fault) : TD_OK;
}

td_status options_parse(options *self, int count, char **arguments, td_error *error) {
    *self = (options){0};
    for (const option *row = table; row < table_end; row++) {
        if (row->kind == INTEGER) *(int64_t *)((char *)self + row->offset) = -1;
        if (row->kind == REAL) *(double *)((char *)self + row->offset) = NAN;
    }
    for (int i = 1; i < count; i++) {
        const char *argument = strcmp(arguments[i], "-h") == 0 ? "--help" : arguments[i];
        size_t length = strcspn(argument, "=");
        const option *row = table;
        while (row < table_end && (strncmp(row->name, argument, length) != 0 || row->name[length])) row++;
        if (row == table_end || (row->kind == FLAG && argument[length]))
            return fail(error, TD_ERROR_ARGUMENT, "unknown argument \"%.60s\"", argument);
        if (row->kind == FLAG) {
            *(bool *)((char *)self + row->offset) = true;
            continue;
        }
        if (!argument[length] && ++i == count)
            return fail(error, TD_ERROR_ARGUMENT, "%s needs a value", row->name);
        td_status status =
            set_value(self, row, argument[length] ? argument + length + 1 : arguments[i], error);
        if (status) return status;
    }
    return check(self, error);
}

static double given_or(double given, double otherwise) { return isnan(given) ? otherwise : given; }

td_llm_options options_for_reply(const options *self, const td_llm *model) {
    td_llm_options chosen = {.struct_size = sizeof chosen};
    td_llm_default_options(model, &chosen);
    chosen.temperature = given_or(self->temperature, chosen.temperature);
    chosen.top_p = given_or(self->top_p, chosen.top_p);
    chosen.min_p = given_or(self->min_p, chosen.min_p);
    chosen.repetition_penalty = given_or(self->repetition_penalty, chosen.repetition_penalty);
    chosen.presence_penalty = given_or(self->presence_penalty, 0);
    chosen.frequency_penalty = given_or(self->frequency_penalty, 0);
    if (self->top_k >= 0) chosen.top_k = (int32_t)self->top_k;
    if (self->penalty_window >= 0) chosen.penalty_window = (int32_t)self->penalty_window;
    chosen.stops = self->stops.items;
    chosen.stop_count = self->stops.count;
    chosen.ignore_end = self->ignore_end;
    return chosen;
}
