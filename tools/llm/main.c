// treadle-llm: continues a text with a GPT-2 or Llama model, or measures its perplexity.
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "checkpoint.h"
#include "generate.h"
#include "options.h"
#include "utf8.h"

enum { DEFAULT_TOKENS = 128, DEFAULT_WINDOW = 512, WARM_TOKENS = 2 };

typedef struct {
    options options;
    checkpoint checkpoint;
    token_list prompt;
    td_context *context;
    llm_model *model;
    utf8_writer output;
    int32_t written;
    double first_token_time;
    td_stats warm; ///< Taken once the first tokens have set everything up.
    int32_t warm_length;
    td_error error;
} session;

static td_stats stats_of(const td_context *context) {
    td_stats stats = {.struct_size = sizeof stats};
    td_context_stats(context, &stats);
    return stats;
}

static td_status read_prompt(session *self) {
    const options *chosen = &self->options;
    td_string text = {chosen->prompt, chosen->prompt ? strlen(chosen->prompt) : 0};
    td_status status = chosen->prompt ? TD_OK : read_text_file(chosen->prompt_file, &text, &self->error);
    // llama-perplexity drops a file's last newline, and reads the names of special tokens as plain text.
    if (!status && chosen->perplexity && text.size > 0 && text.text[text.size - 1] == '\n') text.size--;
    if (!status)
        status = tokenizer_encode(self->checkpoint.tokenizer, text, !chosen->perplexity, &self->prompt,
                                  &self->error);
    if (!chosen->prompt) free((void *)text.text);
    return status;
}

static td_status load(session *self, int32_t capacity) {
    const options *chosen = &self->options;
    double start = seconds_now();
    td_context_desc desc = {.struct_size = sizeof desc, .flags = chosen->int8 ? TD_CONTEXT_INT8_MATMUL : 0};
    if (!(self->context = td_context_create(&desc, &self->error))) return self->error.status;
    td_dtype cache = chosen->cache                  ? td_dtype_from_name(chosen->cache)
                     : self->checkpoint.config.gguf ? TD_F16
                                                    : TD_F32;
    self->model =
        checkpoint_load(&self->checkpoint, self->context, capacity, cache, !chosen->quiet, &self->error);
    if (!self->model) return self->error.status;
    // A token past the model's vocabulary is a refusal, which is to be the only line on standard error.
    for (size_t i = 0; i < self->prompt.count; i++)
        if (self->prompt.ids[i] >= llm_vocabulary(self->model))
            return llm_fail(&self->error, TD_ERROR_FORMAT,
                            "%s: the tokenizer gives token %d, but the weights have %d", chosen->model,
                            self->prompt.ids[i], llm_vocabulary(self->model));
    if (chosen->quiet) return TD_OK;
    td_device_info info = {.struct_size = sizeof info};
    td_context_info(self->context, &info);
    fprintf(stderr, "loaded %.0f MB in %.1f s on %s\n", (double)llm_weight_bytes(self->model) / 1e6,
            seconds_now() - start, info.name);
    if (info.fallback_reason[0]) fprintf(stderr, "no GPU is in use: %s\n", info.fallback_reason);
    return TD_OK;
}

static td_status flush_output(td_error *error) {
    if (fflush(stdout) == 0) return TD_OK;
    return llm_fail(error, TD_ERROR_IO, "writing to standard output failed: %s", strerror(errno));
}

static bool write_token(void *user, int32_t token) {
    session *self = user;
    if (self->written++ == 0) {
        self->first_token_time = seconds_now();
        // The prompt's passes are over, and steps need none of their buffers.
        td_context_trim(self->context, 0);
    }
    if (self->written == WARM_TOKENS) {
        self->warm = stats_of(self->context);
        self->warm_length = llm_length(self->model);
    }
    if (!self->options.ignore_end && checkpoint_stops_at(&self->checkpoint, token)) return false;
    td_string piece = tokenizer_decode(self->checkpoint.tokenizer, token);
    utf8_write(&self->output, piece.text, piece.size);
    return flush_output(&self->error) == TD_OK;
}

static void report_stats(const session *self) {
    td_stats now = stats_of(self->context);
    int32_t steps = llm_length(self->model) - self->warm_length;
    if (self->written > WARM_TOKENS && steps > 0)
        fprintf(stderr,
                "after token %d: %" PRIu64 " kernels compiled, %" PRIu64 " buffers created, %" PRIu64
                " dispatches a step\n",
                WARM_TOKENS, now.kernels_compiled - self->warm.kernels_compiled,
                now.buffers_created - self->warm.buffers_created,
                (now.dispatches - self->warm.dispatches) / steps);
    fprintf(stderr,
            "bytes: %" PRIu64 " of weights, %" PRIu64 " of cache, %" PRIu64 " held, %" PRIu64 " at peak\n",
            llm_weight_bytes(self->model), llm_cache_bytes(self->model), now.bytes_live + now.bytes_pooled,
            now.bytes_peak);
}

static void report_speed(const session *self, size_t prompt_count, double start, int64_t seed) {
    fprintf(stderr, "%sprompt: %zu tokens in %.2f s", isatty(STDOUT_FILENO) ? "" : "\n", prompt_count,
            self->first_token_time - start);
    if (self->written > 1)
        fprintf(stderr, "; wrote %d tokens at %.1f tokens/s", self->written,
                (self->written - 1) / (seconds_now() - self->first_token_time));
    if (self->options.temperature > 0) fprintf(stderr, "; seed %" PRId64, seed);
    fputc('\n', stderr);
}

static td_status continue_text(session *self) {
    const options *chosen = &self->options;
    td_error *error = &self->error;
    const int32_t *prompt = self->prompt.count ? self->prompt.ids : &self->checkpoint.start;
    size_t prompt_count = self->prompt.count ? self->prompt.count : 1;
    if (prompt[0] < 0)
        return llm_fail(error, TD_ERROR_ARGUMENT,
                        "the prompt is empty, and the model has no token to start a text");
    int32_t context = self->checkpoint.config.context;
    int64_t room = context - (int64_t)prompt_count;
    if (room < 1)
        return llm_fail(error, TD_ERROR_LIMIT,
                        "the prompt is too long: it has %zu tokens, and the model's context is %d",
                        prompt_count, context);
    if (chosen->tokens > room)
        return llm_fail(error, TD_ERROR_LIMIT,
                        "the prompt is too long: its %zu tokens and %" PRId64
                        " more exceed the model's context of %d; "
                        "use --tokens %" PRId64 " or less",
                        prompt_count, chosen->tokens, context, room);
    int32_t count = (int32_t)(chosen->tokens >= 0     ? chosen->tokens
                              : room < DEFAULT_TOKENS ? room
                                                      : DEFAULT_TOKENS);
    if (count == 0) return TD_OK;
    if (load(self, llm_capacity_for(&self->checkpoint.config, (int32_t)prompt_count, count)))
        return error->status;

    int64_t seed =
        chosen->seed >= 0 ? chosen->seed : (int64_t)fmod(seconds_now() * 1e9 + (double)time(NULL), 1e9);
    llm_sampler sampler = {chosen->temperature, chosen->top_p, (int32_t)chosen->top_k, (uint64_t)seed};
    double start = seconds_now();
    if (llm_feed(self->model, prompt, (int32_t)prompt_count, error) ||
        generate(self->model, &sampler, count, write_token, self, error) || error->status)
        return error->status;
    utf8_finish(&self->output);
    // A terminal needs its line ended; a pipe gets exactly the continuation.
    if (isatty(STDOUT_FILENO)) putchar('\n');
    if (flush_output(error)) return error->status;
    if (!chosen->quiet) report_speed(self, prompt_count, start, seed);
    if (chosen->stats) report_stats(self);
    return TD_OK;
}

// As llama-perplexity: the text is cut into windows, and the second half of each is scored.
static td_status measure_perplexity(session *self) {
    td_error *error = &self->error;
    int32_t context = self->checkpoint.config.context;
    int32_t window = self->options.context >= 0 ? (int32_t)self->options.context
                     : context < DEFAULT_WINDOW ? context
                                                : DEFAULT_WINDOW;
    size_t windows = self->prompt.count / window;
    if (windows == 0)
        return llm_fail(error, TD_ERROR_ARGUMENT,
                        "the text has %zu tokens, fewer than one window of %d; lower --context",
                        self->prompt.count, window);
    if (load(self, window)) return error->status;

    int32_t given = window / 2 + 1, opening = tokenizer_opening(self->checkpoint.tokenizer);
    bool progress = !self->options.quiet && isatty(STDERR_FILENO);
    double total = 0;
    for (size_t i = 0; i < windows; i++) {
        int32_t *tokens = self->prompt.ids + i * window;
        if (opening >= 0) tokens[0] = opening;
        if (progress) fprintf(stderr, "\rwindow %zu of %zu", i + 1, windows);
        llm_truncate(self->model, 0);
        float surprise = 0;
        td_scope scope = td_scope_begin(self->context);
        td_status status = llm_feed(self->model, tokens, given, error);
        if (!status)
            status = td_read(llm_surprise(self->model, tokens + given, window - given), &surprise,
                             sizeof surprise, error);
        td_scope_end(scope, NULL);
        if (progress) fputs("\r\033[K", stderr);
        if (status) return status;
        total += surprise;
    }
    printf("%.4f\n", exp(total / ((double)windows * (window - given))));
    if (self->options.stats) report_stats(self);
    return TD_OK;
}

static td_status run(session *self) {
    const options *chosen = &self->options;
    if (chosen->help)
        options_print_help();
    else if (chosen->version)
        printf("treadle-llm %s\n", td_version());
    if (chosen->help || chosen->version) return TD_OK;

    if (checkpoint_open(&self->checkpoint, chosen->model, &self->error) || read_prompt(self))
        return self->error.status;
    if (!chosen->tokenize) return chosen->perplexity ? measure_perplexity(self) : continue_text(self);
    for (size_t i = 0; i < self->prompt.count; i++) printf("%s%d", i ? " " : "", self->prompt.ids[i]);
    putchar('\n');
    return TD_OK;
}

static void complain(const td_error *error, const char *hint) {
    char line[2 * sizeof error->message];
    fprintf(stderr, "treadle-llm: %s%s\n",
            td_escape(line, sizeof line, error->message, strlen(error->message)), hint);
}

int main(int count, char **arguments) {
    session self = {.output.file = stdout};
    if (options_parse(&self.options, count, arguments, &self.error)) {
        complain(&self.error, "; see --help");
        return 2;
    }
    td_status status = run(&self);
    if (!status) status = flush_output(&self.error);
    if (status) complain(&self.error, "");
    llm_destroy(self.model);
    if (self.context) td_context_destroy(self.context);
    checkpoint_close(&self.checkpoint);
    free(self.prompt.ids);
    return status ? 1 : 0;
}
