// Decode and prefill speed of a Llama shape with random weights, as JSON. compare.py runs it beside
// llama.cpp and checks its logits.
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "generate.h"
#include "weights.h"

enum { MAX_RUNS = 15, MAX_TOKENS = 4096, CHECK_TOKENS = 24, CHECK_LOGITS = 256 };

static const char usage[] = "usage: treadle-decode-bench tiny|135m|1b|8b f16|q8_0|q4_0|q4_k [--tokens N] "
                            "[--prompt N] [--runs N] [--save FILE.gguf] [--profile FILE]\n";

typedef struct {
    random_model shape;
    long tokens, prompt, runs;
    const char *save, *profile;
    td_context *context;
    llm_model *model;
    int32_t counting[MAX_TOKENS]; ///< The prompt: 0, 1, 2, ...
    float *logits;
    td_error error;
} bench;

static bool parse(bench *self, int count, char **arguments) {
    if (count < 3 || count % 2 == 0 || !random_model_choose(&self->shape, arguments[1], arguments[2]))
        return false;
    for (int i = 3; i < count; i += 2) {
        const char *name = arguments[i], *value = arguments[i + 1];
        if (strcmp(name, "--tokens") == 0)
            self->tokens = strtol(value, NULL, 10);
        else if (strcmp(name, "--prompt") == 0)
            self->prompt = strtol(value, NULL, 10);
        else if (strcmp(name, "--runs") == 0)
            self->runs = strtol(value, NULL, 10);
        else if (strcmp(name, "--save") == 0)
            self->save = value;
        else if (strcmp(name, "--profile") == 0)
            self->profile = value;
        else
            return false;
    }
    return self->tokens > 0 && self->tokens <= MAX_TOKENS && self->prompt > 0 && self->prompt <= MAX_TOKENS &&
           self->runs > 0 && self->runs <= MAX_RUNS;
}

static td_stats stats_of(const bench *self) {
    td_stats stats = {.struct_size = sizeof stats};
    td_context_stats(self->context, &stats);
    return stats;
}

static td_status restart(bench *self, long prompt) {
    llm_truncate(self->model, 0);
    return llm_feed(self->model, self->counting, (int32_t)prompt, &self->error);
}

static td_status step_and_wait(bench *self) {
    if (llm_step(self->model, &self->error)) return self->error.status;
    return td_read(llm_logits(self->model), self->logits, self->shape.vocabulary * sizeof(float),
                   &self->error);
}

static bool go_on(void *user, int32_t token) {
    (void)user, (void)token;
    return true;
}

// As treadle-llm decodes at temperature 0.
static td_status decode(bench *self) {
    if (restart(self, 1)) return self->error.status;
    return generate(self->model, &(llm_sampler){0}, (int32_t)self->tokens, go_on, NULL, &self->error);
}

// As llama.cpp is timed, and as sampling needs: every step's logits reach the host before the next.
static td_status decode_waiting(bench *self) {
    td_status status = restart(self, 1);
    for (long i = 0; i < self->tokens && !status; i++) status = step_and_wait(self);
    return status;
}

static td_status prefill(bench *self) {
    return restart(self, self->prompt) ? self->error.status : step_and_wait(self);
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Prints the median rate of the runs after one that warms up.
static td_status measure(bench *self, const char *name, td_status (*work)(bench *), long tokens) {
    double seconds[1 + MAX_RUNS];
    td_stats before = {0};
    for (long run = 0; run <= self->runs; run++) {
        before = stats_of(self);
        double start = seconds_now();
        if (work(self)) return self->error.status;
        seconds[run] = seconds_now() - start;
    }
    td_stats after = stats_of(self);
    qsort(seconds + 1, self->runs, sizeof *seconds, compare);
    printf(
        "\"%s\": {\"tokens_per_second\": %.1f, \"dispatches_per_token\": %.2f, \"kernels_compiled\": %" PRIu64
        ", \"buffers_created\": %" PRIu64 ", \"bytes_held\": %" PRIu64 "},\n",
        name, (double)tokens / seconds[1 + self->runs / 2],
        (double)(after.dispatches - before.dispatches) / (double)tokens,
        after.kernels_compiled - before.kernels_compiled, after.buffers_created - before.buffers_created,
        after.bytes_live + after.bytes_pooled);
    return TD_OK;
}

// Writes the time that each kernel of `work` takes.
static td_status profile(bench *self, FILE *file, const char *title, td_status (*work)(bench *)) {
    if (td_profile_begin(self->context, &self->error) || work(self)) return self->error.status;
    td_profile *times = td_profile_end(self->context, &self->error);
    td_text *table = times ? td_profile_table(times, &self->error) : NULL;
    fprintf(file, "%s\n%s\n", title, td_text_string(table));
    td_text_destroy(table);
    td_profile_destroy(times);
    return self->error.status;
}

static td_status write_profiles(bench *self) {
    FILE *file = fopen(self->profile, "w");
    if (!file) return llm_fail(&self->error, TD_ERROR_IO, "%s: %s", self->profile, strerror(errno));
    td_status status = profile(self, file, "decode, all tokens", decode);
    if (!status) status = profile(self, file, "prefill", prefill);
    fclose(file);
    return status;
}

static td_status run(bench *self) {
    double start = seconds_now();
    td_context_desc desc = {.struct_size = sizeof desc, .flags = TD_CONTEXT_INT8_MATMUL};
    if (!(self->context = td_context_create(&desc, &self->error))) return self->error.status;
    long capacity = self->tokens > self->prompt ? self->tokens : self->prompt;
    llm_source source = {.user = &self->shape, .tensor = random_model_tensor};
    self->model =
        llm_create(self->context, &self->shape.config, &source,
                   (int32_t)(capacity > CHECK_TOKENS ? capacity : CHECK_TOKENS), TD_F16, &self->error);
    if (!self->model || restart(self, 1) || step_and_wait(self)) return self->error.status;
    printf("{\"first_token_seconds\": %.3f, \"weight_bytes\": %" PRIu64 ", \"cache_bytes\": %" PRIu64 ",\n",
           seconds_now() - start, llm_weight_bytes(self->model), llm_cache_bytes(self->model));

    if (measure(self, "decode", decode, self->tokens) ||
        measure(self, "decode_waiting", decode_waiting, self->tokens) ||
        measure(self, "prefill", prefill, self->prompt) || restart(self, CHECK_TOKENS) || step_and_wait(self))
        return self->error.status;
    printf("\"vocabulary\": %d, \"check_tokens\": %d, \"logits\": [", self->shape.vocabulary, CHECK_TOKENS);
    for (int i = 0; i < CHECK_LOGITS; i++) printf("%s%.6g", i ? ", " : "", self->logits[i]);
    puts("]}");
    return self->profile ? write_profiles(self) : TD_OK;
}

int main(int count, char **arguments) {
    bench self = {.tokens = 128, .prompt = 512, .runs = 5};
    if (!parse(&self, count, arguments)) {
        fputs(usage, stderr);
        return 2;
    }
    if (self.save && !random_model_save(&self.shape, self.save)) {
        perror(self.save);
        return 1;
    }
    for (int32_t i = 0; i < MAX_TOKENS; i++) self.counting[i] = i % self.shape.vocabulary;
    self.logits = malloc(self.shape.vocabulary * sizeof(float));
    td_status status = self.logits ? run(&self) : llm_fail(&self.error, TD_ERROR_MEMORY, "out of memory");
    if (status) fprintf(stderr, "treadle-decode-bench: %s\n", self.error.message);
    llm_destroy(self.model);
    if (self.context) td_context_destroy(self.context);
    free(self.logits);
    return status ? 1 : 0;
}
