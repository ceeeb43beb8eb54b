// Unicode's tables and the calendar. native/platform.c has them from Oniguruma, utf8proc and libc, and
// bindings/js/wasm/llm.c from JavaScript.
#pragma once

#include <time.h>

#include "pool.h"

/// A regular expression in Oniguruma's dialect, which the tokenizers package uses.
typedef struct llm_pattern llm_pattern;

/// NULL on failure.
llm_pattern *tdi_llm_pattern_create(llm_pool *pool, td_string source);
void tdi_llm_pattern_destroy(llm_pattern *pattern);

typedef struct {
    uint32_t start, end;
} llm_span;

/// Appends an llm_span for each match in valid UTF-8.
void tdi_llm_find_matches(llm_pool *pool, const llm_pattern *pattern, td_string text, llm_buffer *spans);

typedef enum { LLM_NFC, LLM_NFD, LLM_NFKC, LLM_NFKD, LLM_LOWER, LLM_UPPER } llm_form;

/// Appends valid UTF-8 in a normal form or another case.
void tdi_llm_transform(llm_pool *pool, llm_form form, td_string text, llm_buffer *into);

void tdi_llm_local_time(struct tm *now);
