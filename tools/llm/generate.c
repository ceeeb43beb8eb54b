#define _POSIX_C_SOURCE 200809L
#include "generate.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

// Greedy steps are started in runs, so that the host prepares one while the device runs another. A run
// lasts up to this long, and no longer than the text so far, which keeps the text flowing and wastes little
// after its end.
static const double run_seconds = 0.03;
enum { MAX_RUN = 32 };

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static td_status generate_greedily(llm_model *model, int32_t count, token_sink sink, void *user,
                                   int32_t *sequence, td_error *error) {
    td_tensor *tokens = llm_tokens(model);
    int32_t first = llm_length(model), next = first, end = first + count;
    for (int32_t run = 1; next < end;) {
        double start = seconds_now();
        for (int32_t i = 0; i < run && llm_length(model) < end; i++)
            if (llm_step(model, error)) return error->status;
        if (td_read(tokens, sequence, td_size(tokens) * sizeof *sequence, error)) return error->status;
        double most = fmin(MAX_RUN, llm_length(model) - first);
        run = (int32_t)fmax(1, fmin(most, run * run_seconds / (seconds_now() - start)));
        while (next < llm_length(model)) {
            if (sink(user, sequence[next++])) continue;
            llm_truncate(model, next);
            return TD_OK;
        }
    }
    return TD_OK;
}

static td_status generate_by_sampling(llm_model *model, llm_sampler *sampler, int32_t count, token_sink sink,
                                      void *user, float *logits, td_error *error) {
    int32_t vocabulary = llm_vocabulary(model);
    for (int32_t i = 0; i < count; i++) {
        if (llm_step(model, error) || td_read(llm_logits(model), logits, vocabulary * sizeof *logits, error))
            return error->status;
        int32_t token = llm_sample(sampler, logits, vocabulary);
        if (token < 0) return llm_fail(error, TD_ERROR_MEMORY, "out of memory");
        llm_truncate(model, llm_length(model) - 1);
        if (llm_feed(model, &token, 1, error)) return error->status;
        if (!sink(user, token)) break;
    }
    return TD_OK;
}

td_status generate(llm_model *model, llm_sampler *sampler, int32_t count, token_sink sink, void *user,
                   td_error *error) {
    bool greedy = sampler->temperature <= 0 || sampler->top_k == 1;
    void *buffer =
        malloc(greedy ? td_size(llm_tokens(model)) * sizeof(int32_t) : llm_vocabulary(model) * sizeof(float));
    if (!buffer) return llm_fail(error, TD_ERROR_MEMORY, "out of memory");
    td_status status = greedy ? generate_greedily(model, count, sink, user, buffer, error)
                              : generate_by_sampling(model, sampler, count, sink, user, buffer, error);
    free(buffer);
    return status;
}
