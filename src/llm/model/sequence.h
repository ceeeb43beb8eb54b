// A sequence of tokens with its cache of keys and values, and the passes that extend them. Nothing here waits
// for the device.
#pragma once

#include "weights.h"

/// Start one with its first four fields.
typedef struct {
    const llm_network *network;
    td_dtype cache_dtype;
    int32_t limit;       ///< Of the capacity.
    int32_t pass_tokens; ///< The most in a pass.

    int32_t capacity, length;
    int32_t cached;   ///< The tokens whose keys and values are in the caches.
    int32_t *history; ///< The tokens on the host. Whoever reads those that steps have chosen puts them here.
    /// Variables: the sequence (int32, `capacity` + 1 of them), and the last step's scores (float32).
    td_tensor *tokens, *logits;
    td_tensor **caches;
    td_tensor *position;     ///< Of the next pass's first token.
    int32_t device_position; ///< What `position` holds.
    bool is_long;            ///< The caches and the step are for a text past LongRoPE's trained context.
    td_program *step;
} llm_sequence;

void tdi_llm_sequence_destroy(llm_sequence *self);
uint64_t tdi_llm_cache_bytes(const llm_sequence *self);

/// Makes room for at least `capacity` tokens, or for the limit if that is less.
td_status tdi_llm_reserve(llm_sequence *self, int64_t capacity, td_error *error);

/// As tdi_llm_reserve, and records the step for that capacity.
td_status tdi_llm_prepare_step(llm_sequence *self, int64_t capacity, td_error *error);

/// Makes the sequence these tokens, with room for `more`. The cache keeps what they share with the old ones.
td_status tdi_llm_set_tokens(llm_sequence *self, const int32_t *tokens, size_t count, int32_t more,
                             td_error *error);

/// Puts another token in the place of the last.
td_status tdi_llm_replace_last(llm_sequence *self, int32_t token, td_error *error);

/// Forgets all but the first `length` tokens.
void tdi_llm_truncate(llm_sequence *self, int32_t length);

/// Whether tokens before the last are missing from the cache, as they may be when a step has been taken too.
bool tdi_llm_needs_pass(llm_sequence *self);

/// Starts one pass over the first of those.
td_status tdi_llm_pass_on(llm_sequence *self, td_error *error);

/// Starts one step, for which no pass may be needed. It sets `logits` and appends the likeliest token, or -1
/// if that one's logit is not finite. Steps can follow each other with no read between them.
td_status tdi_llm_step_on(llm_sequence *self, td_error *error);

/// The logits after each token from number `first` on.
td_tensor *tdi_llm_score(llm_sequence *self, int32_t first);
