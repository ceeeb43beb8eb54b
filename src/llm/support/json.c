// JSON as Python writes it. jansson refuses its NaN, its Infinity and its long integers, and does not exist
// in a browser.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "utf8.h"
#include "value.h"

enum { MAX_DEPTH = 100 };

typedef struct {
    llm_pool *pool;
    const char *text;
    size_t size, at;
    llm_buffer open_items; ///< Of every list and dict that has not ended yet.
} reader;

static bool is_digit(const char *text, size_t size, size_t at) {
    return at < size && text[at] >= '0' && text[at] <= '9';
}

// strtod gets the digits without their point, which the locale might spell otherwise.
llm_value tdi_llm_parse_number(const char *text, size_t size, size_t *used) {
    enum { MAX_DIGITS = 40, MAX_EXPONENT = 100000 };
    char digits[MAX_DIGITS + 32] = "0";
    size_t at = 0, count = 0;
    long long exponent = 0, stated = 0;
    bool is_real = false;
    for (; is_digit(text, size, at); at++) {
        if (count == MAX_DIGITS)
            exponent++;
        else if (count || text[at] != '0')
            digits[count++] = text[at];
        exponent -= is_real;
        if (!is_real && is_digit(text, size, at + 2) && text[at + 1] == '.') is_real = true, at++;
    }
    if (at + 1 < size && (text[at] == 'e' || text[at] == 'E')) {
        size_t first = at + 1 + (text[at + 1] == '-' || text[at + 1] == '+');
        for (size_t i = first; is_digit(text, size, i); at = ++i, is_real = true)
            if (stated < MAX_EXPONENT) stated = 10 * stated + text[i] - '0';
        exponent += text[first - 1] == '-' ? -stated : stated;
    }
    *used = at;
    if (!is_real && count <= 19 && strtoull(digits, NULL, 10) <= INT64_MAX)
        return llm_integer(strtoll(digits, NULL, 10));
    snprintf(digits + strlen(digits), sizeof digits - MAX_DIGITS, "e%lld", exponent);
    return llm_real(strtod(digits, NULL));
}

int64_t tdi_llm_parse_hex(const char *text, size_t size, size_t count) {
    char digits[9] = {0};
    if (size < count) return -1;
    memcpy(digits, text, count);
    return strspn(digits, "0123456789abcdefABCDEF") == count ? strtoll(digits, NULL, 16) : -1;
}

static llm_value fail(reader *self, const char *cause) {
    int line = 1;
    for (size_t i = 0; i < self->at && !self->pool->error.status; i++) line += self->text[i] == '\n';
    if (self->at >= self->size) tdi_llm_refuse(self->pool, TD_ERROR_FORMAT, "the JSON is truncated");
    tdi_llm_refuse(self->pool, TD_ERROR_FORMAT, "line %d is not JSON: %s", line, cause);
    return (llm_value){0};
}

static bool take(reader *self, const char *word) {
    while (self->at < self->size && self->text[self->at] && strchr(" \t\r\n", self->text[self->at]))
        self->at++;
    size_t size = strlen(word);
    if (size > self->size - self->at || memcmp(self->text + self->at, word, size) != 0) return false;
    self->at += size;
    return true;
}

// From the backslash on; -1 if it is no escape. Half of a surrogate pair becomes U+FFFD.
static int64_t read_escape(reader *self) {
    static const char names[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *rest = self->text + self->at, *name = memchr(names, rest[1], strlen(names));
    size_t size = self->size - self->at;
    int64_t code = name             ? meanings[name - names]
                   : rest[1] == 'u' ? tdi_llm_parse_hex(rest + 2, size - 2, 4)
                                    : -1;
    self->at += name || code < 0 ? 2 : 6;
    if (code < 0xd800 || code > 0xdfff) return code;
    int64_t low = size > 8 && memcmp(rest + 6, "\\u", 2) == 0 ? tdi_llm_parse_hex(rest + 8, size - 8, 4) : -1;
    if (code > 0xdbff || low < 0xdc00 || low > 0xdfff) return 0xfffd;
    self->at += 6;
    return 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
}

static llm_value read_string(reader *self) {
    size_t end = self->at, size = 0;
    while (end < self->size && self->text[end] != '"') end += self->text[end] == '\\' ? 2 : 1;
    if (end >= self->size) self->at = self->size;
    char *text = end < self->size ? tdi_llm_allocate(self->pool, end - self->at + 1) : NULL;
    if (!text) return fail(self, "a string has no end");
    while (self->at < end) {
        llm_character next = tdi_llm_first_character(self->text + self->at, end - self->at);
        if (next.kind != UTF8_WHOLE) return fail(self, "a string is not UTF-8");
        int64_t code = next.code == '\\' ? read_escape(self) : (self->at += next.size, next.code);
        if (code < 0) return fail(self, "a string has a wrong escape");
        size += tdi_llm_spell_character(text + size, (uint32_t)code);
    }
    self->at++;
    return llm_bytes(text, size);
}

static llm_value read_value(reader *self, int depth);

static llm_value read_items(reader *self, llm_kind kind, const char *closer, int depth) {
    if (depth == MAX_DEPTH) return fail(self, "it nests too deeply");
    size_t start = self->open_items.size;
    while (!take(self, closer)) {
        if (self->open_items.size > start && !take(self, ",")) return fail(self, "a comma is missing");
        if (kind == LLM_DICT) {
            tdi_llm_push(self->pool, &self->open_items,
                         take(self, "\"") ? read_string(self) : fail(self, "a key is missing"));
            if (!take(self, ":")) return fail(self, "a colon is missing");
        }
        tdi_llm_push(self->pool, &self->open_items, read_value(self, depth + 1));
        if (self->pool->error.status) return (llm_value){0};
    }
    llm_buffer items = {.size = self->open_items.size - start};
    if (!(items.data = tdi_llm_allocate(self->pool, items.size))) return (llm_value){0};
    if (items.size) memcpy(items.data, self->open_items.data + start, items.size);
    self->open_items.size = start;
    return tdi_llm_collect(kind, items);
}

static llm_value read_value(reader *self, int depth) {
    if (take(self, "\"")) return read_string(self);
    if (take(self, "[")) return read_items(self, LLM_LIST, "]", depth);
    if (take(self, "{")) return read_items(self, LLM_DICT, "}", depth);
    if (take(self, "null")) return (llm_value){.kind = LLM_NONE};
    if (take(self, "true")) return llm_bool(true);
    if (take(self, "false")) return llm_bool(false);
    if (take(self, "NaN")) return llm_real(NAN);
    int sign = take(self, "-") ? -1 : 1;
    if (take(self, "Infinity")) return llm_real(sign * INFINITY);
    if (!is_digit(self->text, self->size, self->at)) return fail(self, "a value is missing");
    size_t used;
    llm_value number = tdi_llm_parse_number(self->text + self->at, self->size - self->at, &used);
    self->at += used;
    return number.kind == LLM_REAL ? llm_real(sign * number.real) : llm_integer(sign * number.integer);
}

llm_value tdi_llm_parse_json(llm_pool *pool, const char *text, size_t size) {
    reader self = {pool, text, size, .at = 0};
    if (take(&self, "version https://git-lfs"))
        tdi_llm_refuse(pool, TD_ERROR_FORMAT,
                       "this is a Git LFS pointer, not the file; run \"git lfs pull\"");
    else if (take(&self, "<"))
        tdi_llm_refuse(pool, TD_ERROR_FORMAT, "this is an HTML page, not JSON; the download failed");
    else if (self.at == size)
        tdi_llm_refuse(pool, TD_ERROR_FORMAT, "it is empty");
    llm_value root = read_value(&self, 0);
    if (take(&self, "") && self.at < size) fail(&self, "there is more after its end");
    return pool->error.status ? (llm_value){0} : root;
}
