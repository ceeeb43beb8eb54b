// Values as text: Python's `str`, `repr` and `json.dumps`.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../support/utf8.h"
#include "runtime.h"

enum { MAX_DEPTH = 100 };

typedef struct {
    llm_pool *pool;
    const json_style *style;
    bool is_json;
    llm_builder out;
} writer;

static void put(writer *self, const char *text) { tdi_llm_add(self->pool, &self->out, tdi_llm_text(text)); }

// The fewest digits that read back as the same number, with an exponent outside 1e-4 to 1e16.
static void put_real(writer *self, double value) {
    if (signbit(value) && !isnan(value)) put(self, "-");
    if (!isfinite(value)) {
        put(self, isnan(value) ? (self->is_json ? "NaN" : "nan") : (self->is_json ? "Infinity" : "inf"));
        return;
    }
    char text[64], digits[24] = {0};
    for (int precision = 0; precision < 17; precision++) {
        snprintf(text, sizeof text, "%.*e", precision, fabs(value));
        if (strtod(text, NULL) == fabs(value)) break;
    }
    const char *mark = text;
    int count = 0;
    for (; *mark != 'e'; mark++)
        if (*mark >= '0' && *mark <= '9') digits[count++] = *mark;
    int exponent = (int)strtol(mark + 1, NULL, 10), whole = exponent + 1;
    const char *zeros = "0000000000000000";
    if (exponent < -4 || exponent >= 16)
        snprintf(text, sizeof text, "%c%s%se%+03d", digits[0], count > 1 ? "." : "", digits + 1, exponent);
    else if (whole <= 0)
        snprintf(text, sizeof text, "0.%.*s%s", -whole, zeros, digits);
    else if (whole >= count)
        snprintf(text, sizeof text, "%s%.*s.0", digits, whole - count, zeros);
    else
        snprintf(text, sizeof text, "%.*s.%s", whole, digits, digits + whole);
    put(self, text);
}

// Leaves `into` empty for a character that stands for itself.
static void escape(const writer *self, char into[16], uint32_t code, char quote) {
    const char *specials = self->is_json ? "\\\n\r\t\b\f" : "\\\n\r\t";
    const char *special = code && code < 0x80 ? strchr(specials, (int)code) : NULL;
    bool is_hidden = code < ' ' || (code >= 0x7f && code <= 0xa0) || code == 0xad ||
                     (code > 0xff && tdi_llm_is_space(code)) || (code >= 0x200b && code <= 0x200f) ||
                     code == 0xfeff;
    into[0] = 0;
    if (special || code == (uint32_t)quote)
        snprintf(into, 16, "\\%c", special ? "\\nrtbf"[special - specials] : quote);
    else if (self->is_json && self->style->is_ascii && code > 0xffff)
        snprintf(into, 16, "\\u%04x\\u%04x", 0xd800 + (((code - 0x10000) >> 10) & 0x3ff),
                 0xdc00 + (code & 0x3ff));
    else if (self->is_json ? code < ' ' || (self->style->is_ascii && code > '~') : is_hidden)
        snprintf(into, 16, self->is_json || code > 0xff ? "\\u%04x" : "\\x%02x", code);
}

static void put_string(writer *self, llm_value string) {
    bool is_double =
        self->is_json || (memchr(string.text, '\'', string.count) && !memchr(string.text, '"', string.count));
    const char *quote = is_double ? "\"" : "'";
    put(self, quote);
    for (size_t at = 0; at < string.count;) {
        llm_character next = tdi_llm_first_character(string.text + at, string.count - at);
        llm_value character = tdi_llm_cut(string, at, at + next.size);
        char escaped[16];
        escape(self, escaped, next.code, quote[0]);
        if (escaped[0])
            tdi_llm_add_bytes(self->pool, &self->out, escaped, strlen(escaped),
                              tdi_llm_has_quoted(character));
        else
            tdi_llm_add(self->pool, &self->out, character);
        at += next.size;
    }
    put(self, quote);
}

static void break_line(writer *self, int depth) {
    if (self->style->indent.kind != LLM_STRING) return;
    put(self, "\n");
    for (int i = 0; i < depth; i++) tdi_llm_add(self->pool, &self->out, self->style->indent);
}

static void put_value(writer *self, llm_value value, int depth);

static void put_items(writer *self, llm_value value, int depth) {
    bool is_dict = value.kind == LLM_DICT, is_tuple = value.is_tuple && !self->is_json;
    llm_value items = tdi_llm_iterate(self->pool, value);
    if (is_dict && self->style->sorts_keys) items = tdi_llm_sort(self->pool, items, items, false);
    put(self, is_dict ? "{" : is_tuple ? "(" : "[");
    for (size_t i = 0; i < items.count && !self->pool->error.status; i++) {
        llm_value item = items.items[i];
        if (i) tdi_llm_add(self->pool, &self->out, self->style->comma);
        break_line(self, depth + 1);
        bool needs_quotes = is_dict && self->is_json && item.kind != LLM_STRING;
        put_value(self, needs_quotes ? tdi_llm_json(self->pool, item, self->style) : item, depth + 1);
        if (!is_dict) continue;
        tdi_llm_add(self->pool, &self->out, self->style->colon);
        put_value(self, tdi_llm_find(value, item), depth + 1);
    }
    if (items.count) break_line(self, depth);
    put(self, is_dict ? "}" : !is_tuple ? "]" : items.count == 1 ? ",)" : ")");
}

static void put_value(writer *self, llm_value value, int depth) {
    char digits[24];
    if (depth > MAX_DEPTH)
        tdi_llm_refuse(self->pool, TD_ERROR_LIMIT, "a value nests more than %d deep", MAX_DEPTH);
    switch (value.kind) {
    case LLM_NONE: put(self, self->is_json ? "null" : "None"); break;
    case LLM_BOOL:
        put(self, self->is_json ? (value.integer ? "true" : "false") : (value.integer ? "True" : "False"));
        break;
    case LLM_INTEGER:
        snprintf(digits, sizeof digits, "%" PRId64, value.integer);
        put(self, digits);
        break;
    case LLM_REAL: put_real(self, value.real); break;
    case LLM_STRING: put_string(self, value); break;
    case LLM_LIST:
    case LLM_DICT: put_items(self, value, depth); break;
    default: tdi_llm_refuse_value(self->pool, tdi_llm_text(self->is_json ? "tojson" : "string"), value);
    }
}

llm_value tdi_llm_json(llm_pool *pool, llm_value value, const json_style *style) {
    writer self = {pool, style, .is_json = true};
    put_value(&self, value, 0);
    return tdi_llm_built(&self.out);
}

llm_value tdi_llm_str(llm_pool *pool, llm_value value) {
    if (value.kind == LLM_STRING) return value;
    writer self = {pool, &(json_style){.comma = tdi_llm_text(", "), .colon = tdi_llm_text(": ")},
                   .is_json = false};
    if (value.kind) put_value(&self, value, 0);
    return tdi_llm_built(&self.out);
}
