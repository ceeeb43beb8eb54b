// src/llm/support/platform.h for a browser. src/llm/platform.ts is the other half.
#include "llm/support/platform.h"

#define IMPORT(name) __attribute__((import_module("llm"), import_name(#name)))

/// NULL, with the cause in `message`, on failure.
IMPORT(compile) llm_pattern *compile(const char *source, size_t size, char *message, size_t capacity);
IMPORT(forget) void forget(llm_pattern *pattern);

/// These two keep their result, and return its size in bytes; `take` copies it.
IMPORT(match) size_t match(const llm_pattern *pattern, const char *text, size_t size);
IMPORT(transform) size_t transform(llm_form form, const char *text, size_t size);
IMPORT(take) void take(void *into);

IMPORT(localSeconds) double local_seconds(void);

llm_pattern *tdi_llm_pattern_create(llm_pool *pool, td_string source) {
    char cause[200];
    llm_pattern *pattern = compile(source.text, source.size, cause, sizeof cause);
    if (!pattern) tdi_llm_refuse(pool, TD_ERROR_FORMAT, "the tokenizer's pattern fails: %s", cause);
    return pattern;
}

void tdi_llm_pattern_destroy(llm_pattern *pattern) { forget(pattern); }

static void append_result(llm_pool *pool, llm_buffer *into, size_t size) {
    if (tdi_llm_append(pool, into, NULL, size)) take(into->data + into->size - size);
}

void tdi_llm_find_matches(llm_pool *pool, const llm_pattern *pattern, td_string text, llm_buffer *spans) {
    if (pattern) append_result(pool, spans, match(pattern, text.text, text.size));
}

void tdi_llm_transform(llm_pool *pool, llm_form form, td_string text, llm_buffer *into) {
    append_result(pool, into, transform(form, text.text, text.size));
}

void tdi_llm_local_time(struct tm *now) { gmtime_r(&(time_t){(time_t)local_seconds()}, now); }
