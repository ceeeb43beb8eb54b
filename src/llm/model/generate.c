#include "generate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Greedy steps are started in runs, so that the host prepares one while the device runs another. A run lasts
// up to this long, and no longer than the text so far, which keeps the text flowing and wastes little after
// its end.
static const double run_seconds = 0.03;
enum { MAX_RUN = 32 };

// A reply without a stated length gets room for this many tokens, and more as it needs them.
enum { FIRST_ROOM = 256, MOST_ROOM = 4096 };

// It has memory of its own, since the device may answer after its generator has gone.
typedef struct llm_read {
    llm_generator *owner; ///< NULL once nobody wants the answer.
    enum { READ_IDLE, READ_PENDING, READ_ARRIVED } state;
    enum { READ_PASS, READ_TOKENS, READ_LOGITS } kind;
    td_error error;
    size_t capacity;
    int32_t words[];
} llm_read;

double tdi_llm_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void drop_read(llm_generator *self) {
    if (self->read && self->read->state == READ_PENDING)
        self->read->owner = NULL;
    else
        free(self->read);
    self->read = NULL;
}

void tdi_llm_generator_stop(llm_generator *self) {
    drop_read(self);
    if (self->taken < self->end) tdi_llm_truncate(&self->sequence, self->taken);
    self->known = self->end = self->taken;
}

void tdi_llm_generator_destroy(llm_generator *self) {
    drop_read(self);
    tdi_llm_sequence_destroy(&self->sequence);
}

// After a failure nothing in the cache can be trusted.
static td_status give_up_if(llm_generator *self, td_status status) {
    if (!status) return TD_OK;
    tdi_llm_generator_stop(self);
    tdi_llm_truncate(&self->sequence, 0);
    return status;
}

td_status tdi_llm_generator_start(llm_generator *self, const int32_t *prompt, size_t count,
                                  const td_llm_options *options, td_error *error) {
    llm_sequence *sequence = &self->sequence;
    tdi_llm_generator_stop(self);
    int32_t most = options->tokens;
    td_status status = tdi_llm_set_tokens(sequence, prompt, count,
                                          !most              ? FIRST_ROOM
                                          : most < MOST_ROOM ? most
                                                             : MOST_ROOM,
                                          error);
    if (status) return status;
    tdi_llm_needs_pass(sequence);
    self->options = *options;
    self->reused = sequence->cached;
    self->reply = self->taken = self->known = sequence->length;
    self->end = most && most < sequence->limit - self->reply ? self->reply + most : sequence->limit;
    self->steps = 0;
    self->run = 1;
    return TD_OK;
}

static void on_arrival(void *user, const td_error *error) {
    llm_read *read = user;
    read->state = READ_ARRIVED;
    if (error) read->error = *error;
    if (!read->owner)
        free(read);
    else if (read->owner->ready)
        read->owner->ready(read->owner->ready_user, error);
}

static td_status start_read(llm_generator *self, int kind, td_tensor *x, bool waits, td_error *error) {
    size_t size = (size_t)td_size(x) * sizeof(int32_t);
    if (!self->read || self->read->capacity < size) {
        drop_read(self);
        if (!(self->read = malloc(sizeof *self->read + size)))
            return tdi_fail(error, TD_ERROR_MEMORY, "out of memory");
        self->read->capacity = size;
    }
    llm_read *read = self->read;
    *read = (llm_read){self, waits ? READ_ARRIVED : READ_PENDING, kind, .capacity = read->capacity};
    td_status status = waits ? td_read(x, read->words, size, error)
                             : td_read_async(x, read->words, size, on_arrival, read, error);
    if (status) read->state = READ_IDLE;
    return status;
}

static td_status launch(llm_generator *self, bool waits, td_error *error) {
    llm_sequence *sequence = &self->sequence;
    // A caller that polls gets one pass at a time, and learns of its end from a small read.
    while (tdi_llm_needs_pass(sequence)) {
        if (tdi_llm_pass_on(sequence, error)) return error->status;
        if (!waits) return start_read(self, READ_PASS, sequence->position, false, error);
    }
    const td_llm_options *options = &self->options;
    bool draws = (options->temperature > 0 && options->top_k != 1) || tdi_llm_has_penalty(options);
    int32_t run = !draws && (waits || options->run_ahead) ? self->run : 1;
    self->started = tdi_llm_seconds();
    for (int32_t i = 0; i < run && sequence->length < self->end && !tdi_llm_needs_pass(sequence);
         i++, self->steps++)
        if (tdi_llm_step_on(sequence, error)) return error->status;
    if (draws) return start_read(self, READ_LOGITS, sequence->logits, waits, error);
    td_scope scope = td_scope_begin(sequence->network->context);
    td_status status = start_read(
        self, READ_TOKENS, td_slice(sequence->tokens, 0, self->known, sequence->length, 1), waits, error);
    td_scope_end(scope, NULL);
    return status;
}

static td_status refuse_logits(const llm_generator *self, td_error *error) {
    return tdi_fail(
        error, TD_ERROR_FORMAT, "the logits after %d tokens are NaN or infinite: the weights are damaged%s",
        (int)self->known, self->sequence.cache_dtype == TD_F16 ? ", or overflow a float16 cache" : "");
}

static td_status draw(llm_generator *self, float *logits, td_error *error) {
    llm_sequence *sequence = &self->sequence;
    int32_t vocabulary = sequence->network->config->vocabulary;
    int damaged = 0, finite = 0;
    for (int32_t i = 0; i < vocabulary; i++) {
        damaged |= !(logits[i] < INFINITY);
        finite |= logits[i] > -INFINITY;
    }
    if (damaged || !finite) return refuse_logits(self, error);
    int32_t token =
        tdi_llm_penalize(&self->options, logits, vocabulary, sequence->history, self->known, self->reply)
            ? tdi_llm_sample(&self->options, logits, vocabulary)
            : -1;
    if (token < 0) return tdi_fail(error, TD_ERROR_MEMORY, "out of memory");
    td_status status = tdi_llm_replace_last(sequence, token, error);
    if (!status) self->known++;
    return status;
}

static td_status absorb(llm_generator *self, td_error *error) {
    llm_read *read = self->read;
    read->state = READ_IDLE;
    if (read->error.status) return (*error = read->error).status;
    if (read->kind == READ_LOGITS) return draw(self, (float *)read->words, error);
    if (read->kind == READ_PASS) return TD_OK;
    int32_t count = self->sequence.length - self->known;
    memcpy(self->sequence.history + self->known, read->words, count * sizeof *read->words);
    self->known += count;
    double affordable = count * run_seconds / (tdi_llm_seconds() - self->started);
    self->run = (int32_t)fmax(1, fmin(fmin(MAX_RUN, self->steps), affordable));
    return TD_OK;
}

static bool is_reading(const llm_generator *self) { return self->read && self->read->state != READ_IDLE; }

td_status tdi_llm_generator_prime(llm_generator *self, td_error *error) {
    if (is_reading(self) || self->taken < self->known || self->taken == self->end) return TD_OK;
    return give_up_if(self, launch(self, false, error));
}

static td_status fetch(llm_generator *self, bool waits, td_error *error) {
    td_context *context = self->sequence.network->context;
    do {
        if (waits && !is_reading(self) && launch(self, true, error)) return error->status;
        if (!is_reading(self)) return TD_OK;
        if (self->read->state == READ_PENDING && !waits) td_poll(context);
        if (self->read->state == READ_PENDING && waits && td_synchronize(context, error))
            return error->status;
        if (self->read->state == READ_ARRIVED && absorb(self, error)) return error->status;
    } while (waits && self->taken == self->known);
    return TD_OK;
}

td_status tdi_llm_generator_take(llm_generator *self, bool waits, int32_t *token, td_error *error) {
    *token = -1;
    if (self->taken == self->end) return TD_OK;
    if (self->taken == self->known && fetch(self, waits, error)) return give_up_if(self, error->status);
    if (self->taken == self->known) return TD_OK;
    if (self->sequence.history[self->taken] < 0) {
        self->known = self->taken;
        return give_up_if(self, refuse_logits(self, error));
    }
    *token = self->sequence.history[self->taken++];
    return TD_OK;
}
