// Decode and prefill speed of a Llama shape with random weights, as JSON. bench/decode/compare.py runs it
// beside llama.cpp and checks its logits. It uses model/ directly, and so needs no library but the core.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "llm/model/generate.h"
#include "weights.h"

enum {
    MAX_RUNS = 15,
    MAX_TOKENS = 4096,
    MAX_DEPTH = RANDOM_MODEL_CONTEXT - MAX_TOKENS - 1,
    PASS_TOKENS = 512,
    CHECK_TOKENS = 24,
    CHECK_LOGITS = 256
};

static const char usage[] = "usage: treadle-decode-bench tiny|135m|1b|8b f16|q8_0|q4_0|q4_k [--tokens N] "
                            "[--prompt N] [--depth N] [--runs N] [--save FILE.gguf] [--profile FILE]\n";

typedef struct {
    random_model shape;
    long tokens, prompt, depth, runs;
    const char *save, *profile;
    td_context *context;
    llm_network network;
    llm_generator generator;
    int32_t counting[RANDOM_MODEL_CONTEXT]; ///< The prompt: 0, 1, 2, ...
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
        else if (strcmp(name, "--depth") == 0)
            self->depth = strtol(value, NULL, 10);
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
           self->depth >= 0 && self->depth <= MAX_DEPTH && self->runs > 0 && self->runs <= MAX_RUNS;
}

static td_stats stats_of(const bench *self) {
    td_stats stats = {.struct_size = sizeof stats};
    td_context_stats(self->context, &stats);
    return stats;
}

// Starts the passes over a prompt of `length` tokens, of which the cache may keep the first `kept`.
static td_status feed(bench *self, long kept, long length) {
    llm_sequence *sequence = &self->generator.sequence;
    tdi_llm_truncate(sequence, (int32_t)kept);
    td_status status = tdi_llm_set_tokens(sequence, self->counting, (size_t)length, 0, &self->error);
    while (!status && tdi_llm_needs_pass(sequence)) status = tdi_llm_pass_on(sequence, &self->error);
    return status;
}

static td_status steps_waiting(bench *self, long count) {
    llm_sequence *sequence = &self->generator.sequence;
    for (long i = 0; i < count && !self->error.status && !tdi_llm_step_on(sequence, &self->error); i++)
        td_read(sequence->logits, self->logits, self->shape.config.vocabulary * sizeof(float), &self->error);
    return self->error.status;
}

// As treadle-llm decodes at temperature 0, after `depth` tokens that are in the cache.
static td_status decode_after(bench *self, long depth) {
    td_llm_options options = {sizeof options, .tokens = (int32_t)self->tokens};
    td_status status =
        tdi_llm_generator_start(&self->generator, self->counting, (size_t)depth + 1, &options, &self->error);
    for (int32_t token = 0; !status && token >= 0;)
        status = tdi_llm_generator_take(&self->generator, true, &token, &self->error);
    return status;
}

// As llama.cpp is timed, and as sampling needs: every step's logits reach the host before the next.
static td_status decode_waiting_after(bench *self, long depth) {
    return feed(self, depth, depth + 1) ? self->error.status : steps_waiting(self, self->tokens);
}

static td_status decode(bench *self) { return decode_after(self, 0); }
static td_status decode_waiting(bench *self) { return decode_waiting_after(self, 0); }
static td_status deep(bench *self) { return decode_after(self, self->depth); }
static td_status deep_waiting(bench *self) { return decode_waiting_after(self, self->depth); }
static td_status prefill(bench *self) {
    return feed(self, 0, self->prompt) ? self->error.status : steps_waiting(self, 1);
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
        double start = tdi_llm_seconds();
        if (work(self)) return self->error.status;
        seconds[run] = tdi_llm_seconds() - start;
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

// `table` may be NULL.
static td_status measure_depth(bench *self, FILE *table) {
    if (tdi_llm_reserve(&self->generator.sequence, self->depth + self->tokens + 1, &self->error) ||
        measure(self, "decode_deep", deep, self->tokens) ||
        measure(self, "decode_deep_waiting", deep_waiting, self->tokens))
        return self->error.status;
    return table ? profile(self, table, "decode at depth, all tokens", deep) : TD_OK;
}

static td_status run(bench *self, FILE *table) {
    double start = tdi_llm_seconds();
    td_context_desc desc = {.struct_size = sizeof desc,
                            .flags = TD_CONTEXT_INT8_MATMUL | TD_CONTEXT_F16_MATMUL,
                            .driver = TD_DRIVER_BEST};
    if (!(self->context = td_context_create(&desc, &self->error))) return self->error.status;
    long capacity = self->tokens >= self->prompt ? self->tokens + 1 : self->prompt;
    llm_sequence *sequence = &self->generator.sequence;
    *sequence = (llm_sequence){&self->network, TD_F16, RANDOM_MODEL_CONTEXT, .pass_tokens = PASS_TOKENS};
    if (random_model_load(&self->shape, self->context, &self->network, &self->error) ||
        tdi_llm_reserve(sequence, capacity > CHECK_TOKENS ? capacity : CHECK_TOKENS, &self->error) ||
        feed(self, 0, 1) || steps_waiting(self, 1))
        return self->error.status;
    printf("{\"first_token_seconds\": %.3f, \"weight_bytes\": %" PRIu64 ", \"cache_bytes\": %" PRIu64 ",\n",
           tdi_llm_seconds() - start, self->network.bytes, tdi_llm_cache_bytes(sequence));

    if (measure(self, "decode", decode, self->tokens) ||
        measure(self, "decode_waiting", decode_waiting, self->tokens) ||
        measure(self, "prefill", prefill, self->prompt) ||
        (table &&
         (profile(self, table, "decode, all tokens", decode) || profile(self, table, "prefill", prefill))) ||
        feed(self, 0, CHECK_TOKENS) || steps_waiting(self, 1))
        return self->error.status;
    printf("\"logit_tolerance\": %.4g, \"logits\": [", random_model_tolerance(&self->shape));
    for (int i = 0; i < CHECK_LOGITS; i++) printf("%s%.6g", i ? ", " : "", self->logits[i]);
    puts("],");
    if (self->depth && measure_depth(self, table)) return self->error.status;
    printf("\"vocabulary\": %d, \"check_tokens\": %d}\n", self->shape.config.vocabulary, CHECK_TOKENS);
    return TD_OK;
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
    FILE *table = self.profile ? fopen(self.profile, "w") : NULL;
    if (self.profile && !table) {
        perror(self.profile);
        return 1;
    }
    for (int32_t i = 0; i < RANDOM_MODEL_CONTEXT; i++) self.counting[i] = i % self.shape.config.vocabulary;
    self.logits = malloc(self.shape.config.vocabulary * sizeof(float));
    td_status status =
        self.logits ? run(&self, table) : tdi_fail(&self.error, TD_ERROR_MEMORY, "out of memory");
    if (status) fprintf(stderr, "treadle-decode-bench: %s\n", self.error.message);
    if (table) fclose(table);
    tdi_llm_generator_destroy(&self.generator);
    tdi_llm_network_destroy(&self.network);
    if (self.context) td_context_destroy(self.context);
    free(self.logits);
    return status ? 1 : 0;
}
