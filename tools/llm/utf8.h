// Reading UTF-8, and writing it from pieces that may split a character.
#pragma once

#include <stdint.h>
#include <stdio.h>

typedef struct {
    /// A character is cut if more bytes could complete it.
    enum { UTF8_WHOLE, UTF8_CUT, UTF8_INVALID } kind;
    uint32_t code;
    size_t size; ///< At least 1. If invalid: the bytes that one U+FFFD replaces.
} utf8_character;

/// The first character of `size` bytes, at least one.
utf8_character utf8_next(const char *text, size_t size);

/// The bytes before the first character that is not whole.
size_t utf8_valid_size(const char *text, size_t size);

/// Holds back the start of a character until its end comes. Start one as `{.file = file}`.
typedef struct {
    FILE *file;
    char held[4];
    size_t held_size;
} utf8_writer;

/// Writes whole characters only, and U+FFFD for bytes that are none.
void utf8_write(utf8_writer *writer, const char *text, size_t size);
void utf8_finish(utf8_writer *writer);
