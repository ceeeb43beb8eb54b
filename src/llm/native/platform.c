#include "../support/platform.h"

#include <oniguruma.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "../support/utf8.h"

llm_pattern *tdi_llm_pattern_create(llm_pool *pool, td_string source) {
    // Oniguruma fills tables of its own while it compiles, without a lock.
    static atomic_flag is_compiling = ATOMIC_FLAG_INIT;
    const OnigUChar *start = (const OnigUChar *)source.text;
    OnigRegex compiled = NULL;
    OnigErrorInfo details = {0};
    while (atomic_flag_test_and_set(&is_compiling)) {
    }
    onig_initialize((OnigEncoding[]){ONIG_ENCODING_UTF8}, 1);
    int code = onig_new(&compiled, start, start + source.size, ONIG_OPTION_NONE, ONIG_ENCODING_UTF8,
                        ONIG_SYNTAX_ONIGURUMA, &details);
    atomic_flag_clear(&is_compiling);
    if (code == ONIG_NORMAL) return (llm_pattern *)compiled;
    OnigUChar cause[ONIG_MAX_ERROR_MESSAGE_LEN];
    onig_error_code_to_str(cause, code, &details);
    tdi_llm_refuse(pool, TD_ERROR_FORMAT, "the tokenizer's pattern fails: %s", cause);
    return NULL;
}

void tdi_llm_pattern_destroy(llm_pattern *pattern) { onig_free((OnigRegex)pattern); }

void tdi_llm_find_matches(llm_pool *pool, const llm_pattern *pattern, td_string text, llm_buffer *spans) {
    const OnigUChar *start = (const OnigUChar *)text.text, *end = start + text.size;
    OnigRegion match;
    onig_region_init(&match);
    for (size_t at = 0, last_end = SIZE_MAX; at <= text.size && !pool->error.status;) {
        int found = onig_search((OnigRegex)pattern, start, end, start + at, end, &match, ONIG_OPTION_NONE);
        if (found < ONIG_MISMATCH)
            tdi_llm_refuse(pool, TD_ERROR_LIMIT, "the tokenizer's pattern takes too long on this text");
        if (found < 0) break;
        llm_span span = {(uint32_t)match.beg[0], (uint32_t)match.end[0]};
        if (span.end == last_end) {
            at += at < text.size ? tdi_llm_first_character(text.text + at, text.size - at).size : 1;
            continue;
        }
        tdi_llm_append(pool, spans, &span, sizeof span);
        at = last_end = span.end;
    }
    onig_region_free(&match, 0);
}

static void change_case(llm_pool *pool, llm_form form, td_string text, llm_buffer *into) {
    for (size_t at = 0; at < text.size;) {
        llm_character next = tdi_llm_first_character(text.text + at, text.size - at);
        int32_t code = (form == LLM_UPPER ? utf8proc_toupper : utf8proc_tolower)((int32_t)next.code);
        char bytes[4];
        tdi_llm_append(pool, into, bytes, tdi_llm_spell_character(bytes, (uint32_t)code));
        at += next.size;
    }
}

void tdi_llm_transform(llm_pool *pool, llm_form form, td_string text, llm_buffer *into) {
    if (form == LLM_LOWER || form == LLM_UPPER) {
        change_case(pool, form, text, into);
        return;
    }
    int options = UTF8PROC_STABLE |
                  (form == LLM_NFC || form == LLM_NFKC ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                  (form == LLM_NFKC || form == LLM_NFKD ? UTF8PROC_COMPAT : 0);
    uint8_t *normal = NULL;
    ptrdiff_t size = utf8proc_map((const uint8_t *)text.text, (ptrdiff_t)text.size, &normal, options);
    if (size < 0)
        tdi_llm_refuse(pool, TD_ERROR_MEMORY, "normalizing the text failed: %s", utf8proc_errmsg(size));
    else
        tdi_llm_append(pool, into, normal, (size_t)size);
    free(normal);
}

void tdi_llm_local_time(struct tm *now) {
    time_t seconds = time(NULL);
#ifdef _WIN32
    localtime_s(now, &seconds);
#else
    localtime_r(&seconds, now);
#endif
}
