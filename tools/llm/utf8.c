#include "utf8.h"

#include <string.h>

static const char replacement[] = "\xef\xbf\xbd";

utf8_character utf8_next(const char *text, size_t size) {
    uint8_t lead = (uint8_t)text[0];
    if (lead < 0x80) return (utf8_character){UTF8_WHOLE, lead, 1};
    if (lead < 0xc2 || lead > 0xf4) return (utf8_character){UTF8_INVALID, 0, 1};
    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    uint32_t code = lead & (0x7fu >> length);
    // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < length; i++, low = 0x80, high = 0xbf) {
        if (i == size) return (utf8_character){UTF8_CUT, 0, i};
        uint8_t byte = (uint8_t)text[i];
        if (byte < low || byte > high) return (utf8_character){UTF8_INVALID, 0, i};
        code = code << 6 | (byte & 0x3f);
    }
    return (utf8_character){UTF8_WHOLE, code, length};
}

size_t utf8_valid_size(const char *text, size_t size) {
    size_t valid = 0;
    while (valid < size) {
        utf8_character next = utf8_next(text + valid, size - valid);
        if (next.kind != UTF8_WHOLE) break;
        valid += next.size;
    }
    return valid;
}

void utf8_write(utf8_writer *writer, const char *text, size_t size) {
    for (size_t i = 0; i < size; i++) {
        writer->held[writer->held_size++] = text[i];
        while (writer->held_size > 0) {
            utf8_character next = utf8_next(writer->held, writer->held_size);
            if (next.kind == UTF8_CUT) break;
            if (next.kind == UTF8_WHOLE)
                fwrite(writer->held, 1, next.size, writer->file);
            else
                fputs(replacement, writer->file);
            writer->held_size -= next.size;
            memmove(writer->held, writer->held + next.size, writer->held_size);
        }
    }
}

void utf8_finish(utf8_writer *writer) {
    if (writer->held_size > 0) fputs(replacement, writer->file);
    writer->held_size = 0;
}
