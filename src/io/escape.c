#include "io/escape.h"

#include <stdio.h>
#include <string.h>

enum { INVALID = -1, REPLACEMENT = 0xfffd, LONGEST_ESCAPE = 16 };

// The code point at `*at`, which moves past it; or INVALID, and it moves one byte.
static int32_t next_code_point(const char *text, size_t size, size_t *at) {
    static const int32_t least[] = {0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)text[(*at)++];
    if (lead < 0x80) return lead;
    size_t following = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
    if (lead < 0xc0 || lead > 0xf4 || following > size - *at) return INVALID;
    int32_t point = lead & (0x3f >> following);
    for (size_t i = 0; i < following; i++) {
        if ((text[*at + i] & 0xc0) != 0x80) return INVALID;
        point = point << 6 | (text[*at + i] & 0x3f);
    }
    if (point < least[following] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff)) return INVALID;
    *at += following;
    return point;
}

// Whether a terminal would act on it, or reorder its neighbours, rather than show it.
static bool is_control(int32_t point) {
    static const int32_t ranges[][2] = {{0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},  {0x200e, 0x200f},
                                        {0x2028, 0x202e}, {0x2066, 0x2069}, {0xfeff, 0xfeff}};
    if (point >= ' ' && point <= '~') return false;
    for (size_t i = 0; i < TDI_COUNT(ranges); i++)
        if (point >= ranges[i][0] && point <= ranges[i][1]) return true;
    return false;
}

// The escapes that C and JSON have in common.
static const char *short_escape(int32_t point) {
    return point == '\n' ? "\\n" : point == '\r' ? "\\r" : point == '\t' ? "\\t" : NULL;
}

bool tdi_is_utf8(const char *text, size_t size) {
    for (size_t at = 0; at < size;)
        if (next_code_point(text, size, &at) == INVALID) return false;
    return true;
}

bool tdi_starts_with(const char *text, const char *start) {
    for (; *start; text++, start++)
        if ((*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text) != *start) return false;
    return true;
}

bool tdi_ends_with(const char *text, const char *ending) {
    size_t length = strlen(text), tail = strlen(ending);
    return length >= tail && tdi_starts_with(text + length - tail, ending);
}

char *td_escape(char *into, size_t capacity, const char *text, size_t size) {
    static const char ellipsis[] = "...";
    if (!into || capacity == 0) return into;
    size_t used = 0, cut = 0;
    for (size_t at = 0; text && at < size;) {
        size_t start = at;
        int32_t point = next_code_point(text, size, &at);
        char piece[LONGEST_ESCAPE] = "";
        if (short_escape(point))
            memcpy(piece, short_escape(point), 2);
        else if (point == INVALID || (point < 0x80 && is_control(point)))
            snprintf(piece, sizeof piece, "\\x%02x", (unsigned char)text[start]);
        else if (is_control(point))
            snprintf(piece, sizeof piece, "\\u%04x", (unsigned)point);
        else
            memcpy(piece, text + start, at - start);
        size_t length = strlen(piece);
        if (used + length >= capacity) {
            snprintf(into + cut, capacity - cut, "%s", ellipsis);
            return into;
        }
        memcpy(into + used, piece, length);
        used += length;
        if (used + sizeof ellipsis <= capacity) cut = used;
    }
    into[used] = '\0';
    return into;
}

tdi_short_name tdi_escaped(const char *name) {
    tdi_short_name escaped;
    td_escape(escaped.text, sizeof escaped.text, name, strlen(name));
    return escaped;
}

td_status tdi_blame(td_error *error, const char *path, const td_error *cause) {
    // A long path loses its start, since its end tells one file from another.
    enum { LONGEST_PATH = 200 };
    const char *tail = strlen(path) > LONGEST_PATH ? path + strlen(path) - LONGEST_PATH : path;
    while (tail != path && (*tail & 0xc0) == 0x80) tail++;
    char name[LONGEST_PATH + 2 * LONGEST_ESCAPE], reason[sizeof cause->message];
    td_escape(name, sizeof name, tail, strlen(tail));
    td_escape(reason, sizeof reason, cause->message, strlen(cause->message));
    return tdi_fail(error, cause->status, "%s%s: %s", tail == path ? "" : "...", name, reason);
}

void tdi_append_json_string(tdi_text *json, const char *text, size_t size) {
    tdi_append(json, "\"", 1);
    for (size_t at = 0; at < size;) {
        size_t start = at;
        int32_t point = next_code_point(text, size, &at);
        if (point == '"' || point == '\\')
            tdi_print(json, "\\%c", (char)point);
        else if (short_escape(point))
            tdi_append(json, short_escape(point), 2);
        else if (point == INVALID || is_control(point))
            tdi_print(json, "\\u%04x", (unsigned)(point == INVALID ? REPLACEMENT : point));
        else
            tdi_append(json, text + start, at - start);
    }
    tdi_append(json, "\"", 1);
}
