#include "value.h"

#include <string.h>

llm_value tdi_llm_text(const char *text) { return llm_bytes(text, strlen(text)); }

llm_value tdi_llm_collect(llm_kind kind, llm_buffer items) {
    size_t count = items.size / sizeof(llm_value) / (kind == LLM_DICT ? 2 : 1);
    return (llm_value){.kind = kind, .count = count, .items = (llm_value *)items.data};
}

void tdi_llm_push(llm_pool *pool, llm_buffer *items, llm_value value) {
    tdi_llm_append(pool, items, &value, sizeof value);
}

llm_value tdi_llm_find(llm_value dict, llm_value key) {
    for (size_t i = dict.kind == LLM_DICT ? dict.count : 0; i-- > 0;)
        if (tdi_llm_equal(dict.items[2 * i], key)) return dict.items[2 * i + 1];
    return (llm_value){0};
}

llm_value tdi_llm_get(llm_value dict, const char *key) { return tdi_llm_find(dict, tdi_llm_text(key)); }
size_t tdi_llm_length(llm_value list) { return list.kind == LLM_LIST ? list.count : 0; }
llm_value tdi_llm_at(llm_value list, size_t index) {
    return index < tdi_llm_length(list) ? list.items[index] : (llm_value){0};
}

bool tdi_llm_is_true(llm_value value) {
    if (llm_is_number(value)) return llm_number(value) != 0;
    return value.kind > LLM_DICT || (llm_is_given(value) && value.count > 0);
}

bool tdi_llm_equal(llm_value a, llm_value b) {
    if (llm_is_number(a) && llm_is_number(b))
        return a.kind == LLM_REAL || b.kind == LLM_REAL ? llm_number(a) == llm_number(b)
                                                        : a.integer == b.integer;
    if (a.kind != b.kind || !llm_is_given(a)) return a.kind == b.kind;
    if (a.count != b.count || a.is_tuple != b.is_tuple) return false;
    if (a.kind == LLM_STRING) return memcmp(a.text, b.text, a.count) == 0;
    if (a.object == b.object || a.kind > LLM_DICT) return a.object == b.object;
    for (size_t i = 0; i < a.count; i++)
        if (a.kind == LLM_LIST ? !tdi_llm_equal(a.items[i], b.items[i])
                               : !tdi_llm_equal(a.items[2 * i + 1], tdi_llm_find(b, a.items[2 * i])))
            return false;
    return true;
}

bool tdi_llm_is_text(llm_value value, const char *text) { return tdi_llm_equal(value, tdi_llm_text(text)); }

bool tdi_llm_is_listed(td_string name, const char *list) {
    for (size_t size; *list; list += size + (list[size] == ' '))
        if ((size = strcspn(list, " ")) == name.size && memcmp(list, name.text, size) == 0) return true;
    return false;
}

const char *tdi_llm_type_name(llm_value value) {
    static const char *const names[] = {"undefined", "None", "bool", "int",       "float",
                                        "str",       "list", "dict", "namespace", "macro"};
    return value.is_tuple ? "tuple" : names[value.kind];
}

llm_value tdi_llm_cut(llm_value string, size_t start, size_t end) {
    llm_value part = llm_bytes(string.text + start, end - start);
    part.quoted = string.quoted ? string.quoted + start : NULL;
    return part;
}

// The marks are kept only from the first quoted byte on, so text without any costs nothing more.
static void add_marks(llm_pool *pool, llm_builder *builder, const char *marks, size_t size) {
    if (tdi_llm_append(pool, &builder->quoted, NULL, builder->text.size - builder->quoted.size))
        tdi_llm_append(pool, &builder->quoted, marks, size);
}

void tdi_llm_add(llm_pool *pool, llm_builder *builder, llm_value string) {
    if (string.quoted || builder->quoted.size) add_marks(pool, builder, string.quoted, string.count);
    tdi_llm_append(pool, &builder->text, string.text, string.count);
}

void tdi_llm_add_bytes(llm_pool *pool, llm_builder *builder, const char *text, size_t size, bool quoted) {
    if (quoted || builder->quoted.size) add_marks(pool, builder, NULL, size);
    if (tdi_llm_append(pool, &builder->text, text, size) && quoted)
        memset(builder->quoted.data + builder->quoted.size - size, 1, size);
}

llm_value tdi_llm_built(const llm_builder *builder) {
    llm_value string = llm_bytes(builder->text.data, builder->text.size);
    string.quoted = builder->quoted.size ? builder->quoted.data : NULL;
    return string;
}

bool tdi_llm_has_quoted(llm_value string) { return string.quoted && memchr(string.quoted, 1, string.count); }
