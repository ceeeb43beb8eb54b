// treadle-llm --perplexity. As in llama-perplexity, the text is cut into windows, and the second half of each
// is scored.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "session.h"

// Logits are large, so few rows of them exist at a time.
enum { DEFAULT_WINDOW = 512, SCORED_AT_ONCE = 128 };

// Adds -log(probability) of the tokens after those from `first` to `end`.
static td_status add_surprise(session *self, const int32_t *tokens, int32_t first, int32_t end,
                              double *total) {
    td_scope scope = td_scope_begin(self->context);
    td_tensor *rows = td_llm_logits(self->conversation, tokens, end, first);
    td_tensor *next = td_from_host(self->context, TD_I32, TD_DIMS(end - first, 1), tokens + first + 1,
                                   (end - first) * sizeof *tokens);
    td_tensor *surprises =
        td_subtract(td_logsumexp(rows, TD_DIMS(1), true), td_take_along_axis(rows, next, 1));
    float sum = 0;
    td_status status = td_read(td_sum(surprises, TD_ALL_AXES, false), &sum, sizeof sum, &self->error);
    td_scope_end(scope, NULL);
    *total += sum;
    return status || isfinite(sum) ? status
                                   : fail(&self->error, TD_ERROR_FORMAT,
                                          "the logits are NaN or infinite: the weights are damaged");
}

static td_status score_windows(session *self, const int32_t *text, size_t windows, int32_t *tokens,
                               int32_t window) {
    bool shows_progress = !self->options.quiet && isatty(STDERR_FILENO);
    double total = 0;
    for (size_t i = 0; i < windows && !self->error.status; i++) {
        memcpy(tokens, text + i * window, window * sizeof *tokens);
        if (self->info.opening_token >= 0) tokens[0] = self->info.opening_token;
        if (shows_progress) fprintf(stderr, "\rwindow %zu of %zu", i + 1, windows);
        for (int32_t first = window / 2; first < window - 1 && !self->error.status; first += SCORED_AT_ONCE)
            add_surprise(self, tokens, first,
                         first + SCORED_AT_ONCE < window ? first + SCORED_AT_ONCE : window - 1, &total);
        if (shows_progress) fputs("\r\033[K", stderr);
    }
    if (self->error.status) return self->error.status;
    printf("%.4f\n", exp(total / ((double)windows * (window - 1 - window / 2))));
    if (self->options.stats) report_stats(self);
    return TD_OK;
}

td_status measure_perplexity(session *self) {
    int32_t window = self->options.context >= 0            ? (int32_t)self->options.context
                     : self->info.context < DEFAULT_WINDOW ? self->info.context
                                                           : DEFAULT_WINDOW;
    // llama-perplexity drops a file's last newline, and reads the names of special tokens as plain text.
    size_t size = self->text.size - (self->text.size > 0 && self->text.text[self->text.size - 1] == '\n'),
           count;
    td_llm_prompt prompt = {sizeof prompt, .text = size ? self->text.text : "", .text_size = size,
                            .is_plain = true};
    const int32_t *text;
    if (td_llm_encode(self->model, &prompt, &text, &count, &self->error)) return self->error.status;
    if (count < (size_t)window)
        return fail(&self->error, TD_ERROR_ARGUMENT,
                    "the text has %zu tokens, fewer than one window of %d; lower --context", count, window);
    if (load_model(self, window)) return self->error.status;
    int32_t *tokens = malloc(window * sizeof *tokens);
    td_status status = tokens ? score_windows(self, text, count / window, tokens, window)
                              : fail(&self->error, TD_ERROR_MEMORY, "out of memory");
    free(tokens);
    return status;
}
