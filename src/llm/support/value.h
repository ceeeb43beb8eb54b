// Python's plain values, as JSON files, GGUF metadata and chat templates hold them. They live in a pool.
#pragma once

#include "pool.h"

typedef enum {
    LLM_UNDEFINED, ///< What a missing key gives. `text` may name it.
    LLM_NONE,
    LLM_BOOL,
    LLM_INTEGER,
    LLM_REAL,
    LLM_STRING,
    LLM_LIST,
    LLM_DICT,
    LLM_NAMESPACE, ///< A template's.
    LLM_MACRO,
} llm_kind;

typedef struct llm_value {
    llm_kind kind;
    bool is_tuple;
    size_t count; ///< Bytes, items or pairs.
    union {
        int64_t integer; ///< Of a bool too.
        double real;
        struct {
            const char *text; ///< Has a zero after it if it comes from a file.
            /// For each byte, whether it is the user's rather than the template's; NULL if none is.
            const char *quoted;
        };
        struct llm_value *items; ///< A dict has each key before its value.
        void *object;
    };
} llm_value;

static inline llm_value llm_bool(bool value) { return (llm_value){.kind = LLM_BOOL, .integer = value}; }
static inline llm_value llm_integer(int64_t value) {
    return (llm_value){.kind = LLM_INTEGER, .integer = value};
}
static inline llm_value llm_real(double value) { return (llm_value){.kind = LLM_REAL, .real = value}; }
static inline llm_value llm_bytes(const char *text, size_t size) {
    return (llm_value){.kind = LLM_STRING, .count = size, .text = text ? text : ""};
}
static inline td_string llm_string_of(llm_value value) { return (td_string){value.text, value.count}; }
static inline bool llm_is_given(llm_value value) { return value.kind > LLM_NONE; }
static inline bool llm_is_number(llm_value value) { return value.kind >= LLM_BOOL && value.kind <= LLM_REAL; }
static inline double llm_number(llm_value value) {
    return value.kind == LLM_REAL ? value.real : (double)value.integer;
}

llm_value tdi_llm_text(const char *text);

/// The list or dict of the values that have been appended to `items`.
llm_value tdi_llm_collect(llm_kind kind, llm_buffer items);
void tdi_llm_push(llm_pool *pool, llm_buffer *items, llm_value value);

/// Undefined unless the first argument is a dict with that key, or a list with that index.
llm_value tdi_llm_find(llm_value dict, llm_value key);
llm_value tdi_llm_get(llm_value dict, const char *key);
llm_value tdi_llm_at(llm_value list, size_t index);

/// The number of items of a list; 0 for anything else.
size_t tdi_llm_length(llm_value list);

/// Python's `bool(value)` and `a == b`.
bool tdi_llm_is_true(llm_value value);
bool tdi_llm_equal(llm_value a, llm_value b);
bool tdi_llm_is_text(llm_value value, const char *text);

/// Whether `name` is one of the words of `list`, which spaces part.
bool tdi_llm_is_listed(td_string name, const char *list);

/// Python's name for the value's type.
const char *tdi_llm_type_name(llm_value value);

/// The bytes from `start` to `end` of a string.
llm_value tdi_llm_cut(llm_value string, size_t start, size_t end);

/// A string under construction, which keeps track of whose each byte is. Start one zeroed.
typedef struct {
    llm_buffer text, quoted;
} llm_builder;

void tdi_llm_add(llm_pool *pool, llm_builder *builder, llm_value string);
void tdi_llm_add_bytes(llm_pool *pool, llm_builder *builder, const char *text, size_t size, bool quoted);
llm_value tdi_llm_built(const llm_builder *builder);
bool tdi_llm_has_quoted(llm_value string);

/// Reads JSON as Python does, which allows NaN, Infinity and integers of any size; those past 64 bits become
/// reals. Of two equal keys, lookups find the last. The result does not point into `text`.
llm_value tdi_llm_parse_json(llm_pool *pool, const char *text, size_t size);

/// Reads the unsigned decimal number that `text` starts with, whatever the locale, and sets `used`.
llm_value tdi_llm_parse_number(const char *text, size_t size, size_t *used);

/// Reads `count` hexadecimal digits; -1 if they are not there.
int64_t tdi_llm_parse_hex(const char *text, size_t size, size_t count);
