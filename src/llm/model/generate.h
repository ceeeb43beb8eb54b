// Choosing tokens: the steps that are under way, and the draws from their logits.
#pragma once

#include <treadle_llm.h>

#include "sequence.h"

/// Applies the penalties to `logits`, for `count` tokens of which the reply is those from `reply` on. False
/// if memory runs out.
bool tdi_llm_penalize(const td_llm_options *options, float *logits, int32_t vocabulary, const int32_t *tokens,
                      int32_t count, int32_t reply);
bool tdi_llm_has_penalty(const td_llm_options *options);

/// Draws a token from finite logits or -infinity, and moves the options' seed on. -1 if memory runs out.
int32_t tdi_llm_sample(td_llm_options *options, const float *logits, int32_t vocabulary);

/// Start one with its `sequence`, and `ready` if it is wanted. `error` is required in every call.
typedef struct {
    llm_sequence sequence;
    td_read_callback ready;
    void *ready_user;

    td_llm_options options;
    /// Places in the sequence: the reply's first token, the next to hand out, the first that the host does
    /// not know, and the end.
    int32_t reply, taken, known, end;
    int32_t reused, steps;
    int32_t run;    ///< The steps to start at once.
    double started; ///< When the last run was, in seconds.
    struct llm_read *read;
} llm_generator;

td_status tdi_llm_generator_start(llm_generator *self, const int32_t *prompt, size_t count,
                                  const td_llm_options *options, td_error *error);

/// Gives the next token, or -1 if the reply has reached its `end`, or unless it `waits`, if none is ready.
td_status tdi_llm_generator_take(llm_generator *self, bool waits, int32_t *token, td_error *error);

/// Without waiting, starts the work on the next token, unless that is known or under way.
td_status tdi_llm_generator_prime(llm_generator *self, td_error *error);

/// Ends the reply at the tokens that have been taken.
void tdi_llm_generator_stop(llm_generator *self);
void tdi_llm_generator_destroy(llm_generator *self);

/// Seconds since some moment.
double tdi_llm_seconds(void);
