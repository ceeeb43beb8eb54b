#include "base/text.h"

#include <stdio.h>
#include <string.h>

static bool make_room(tdi_text *text, size_t extra) {
    size_t needed = text->length + extra + 1;
    if (!text->failed && needed > text->capacity)
        text->failed = !tdi_grow(text->allocator, &text->bytes, &text->capacity, needed, 1);
    return !text->failed;
}

void tdi_append(tdi_text *text, const void *bytes, size_t length) {
    if (!make_room(text, length)) return;
    if (length) memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

static void print_list(tdi_text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    char line[256];
    int length = vsnprintf(line, sizeof line, format, arguments);
    if (length < 0)
        text->failed = true;
    else if ((size_t)length < sizeof line)
        tdi_append(text, line, (size_t)length);
    else if (make_room(text, (size_t)length))
        text->length += (size_t)vsnprintf(text->bytes + text->length, (size_t)length + 1, format, again);
    va_end(again);
}

void tdi_print(tdi_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_list(text, format, arguments);
    va_end(arguments);
}

void tdi_line(tdi_text *text, const char *format, ...) {
    if (format[0] == '}') text->indent--;
    for (int level = 0; level < text->indent; level++) tdi_append(text, "    ", 4);
    va_list arguments;
    va_start(arguments, format);
    print_list(text, format, arguments);
    va_end(arguments);
    tdi_append(text, "\n", 1);
    if (format[0] && format[strlen(format) - 1] == '{') text->indent++;
}

void tdi_text_free(tdi_text *text) {
    tdi_free(text->allocator, text->bytes);
    *text = (tdi_text){.allocator = text->allocator};
}
