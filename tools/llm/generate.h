// Generating tokens on a host that can wait for the device.
#pragma once

#include "model/llm.h"

/// Gets each new token. Returning false ends the text.
typedef bool (*token_sink)(void *user, int32_t token);

/// Adds up to `count` tokens to a sequence that has been fed. `error` is required.
td_status generate(llm_model *model, llm_sampler *sampler, int32_t count, token_sink sink, void *user,
                   td_error *error);

/// Seconds on a clock that only goes forward.
double seconds_now(void);
