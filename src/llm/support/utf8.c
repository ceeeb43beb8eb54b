#include "utf8.h"

#include <string.h>

llm_character tdi_llm_first_character(const char *text, size_t size) {
    uint8_t lead = (uint8_t)text[0];
    if (lead < 0x80) return (llm_character){UTF8_WHOLE, lead, 1};
    if (lead < 0xc2 || lead > 0xf4) return (llm_character){UTF8_INVALID, 0, 1};
    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    uint32_t code = lead & (0x7fu >> length);
    // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < length; i++, low = 0x80, high = 0xbf) {
        if (i == size) return (llm_character){UTF8_CUT, 0, i};
        uint8_t byte = (uint8_t)text[i];
        if (byte < low || byte > high) return (llm_character){UTF8_INVALID, 0, i};
        code = code << 6 | (byte & 0x3f);
    }
    return (llm_character){UTF8_WHOLE, code, length};
}

llm_character tdi_llm_last_character(const char *text, size_t size) {
    size_t start = size - 1;
    while (start > 0 && size - start < 4 && (text[start] & 0xc0) == 0x80) start--;
    llm_character last = tdi_llm_first_character(text + start, size - start);
    return last.size == size - start ? last : (llm_character){UTF8_INVALID, 0, 1};
}

td_status tdi_llm_check_utf8(llm_pool *pool, const char *what, const char *text, size_t size) {
    for (size_t at = 0; at < size;) {
        llm_character next = tdi_llm_first_character(text + at, size - at);
        if (next.kind != UTF8_WHOLE)
            return tdi_llm_refuse(pool, TD_ERROR_ARGUMENT, "%s is not UTF-8: byte %zu is 0x%02x", what, at,
                                  (uint8_t)text[at]);
        at += next.size;
    }
    return pool->error.status;
}

size_t tdi_llm_spell_character(char *into, uint32_t code) {
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6) into[i] = (char)(0x80 | (code & 0x3f));
    into[0] = (char)(leads[size] | code);
    return size;
}

void tdi_llm_move_characters(llm_pool *pool, llm_buffer *bytes, llm_buffer *text, bool is_last) {
    static const char replacement[] = "\xef\xbf\xbd";
    size_t at = 0;
    while (at < bytes->size) {
        llm_character next = tdi_llm_first_character(bytes->data + at, bytes->size - at);
        if (next.kind == UTF8_CUT && !is_last) break;
        if (next.kind == UTF8_WHOLE)
            tdi_llm_append(pool, text, bytes->data + at, next.size);
        else
            tdi_llm_append(pool, text, replacement, strlen(replacement));
        at += next.size;
    }
    if (at) memmove(bytes->data, bytes->data + at, bytes->size -= at);
}

bool tdi_llm_is_space(uint32_t code) {
    return (code >= '\t' && code <= '\r') || code == ' ' || code == 0x85 || code == 0xa0 || code == 0x1680 ||
           (code >= 0x2000 && code <= 0x200a) || code == 0x2028 || code == 0x2029 || code == 0x202f ||
           code == 0x205f || code == 0x3000;
}

size_t tdi_llm_find_text(td_string text, size_t start, td_string wanted) {
    for (size_t at = start; at <= text.size && wanted.size <= text.size - at; at++)
        if (!wanted.size ||
            (text.text[at] == wanted.text[0] && memcmp(text.text + at, wanted.text, wanted.size) == 0))
            return at;
    return SIZE_MAX;
}
