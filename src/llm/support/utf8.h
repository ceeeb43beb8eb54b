// Reading and writing UTF-8.
#pragma once

#include "pool.h"

typedef struct {
    /// A character is cut if more bytes could complete it.
    enum { UTF8_WHOLE, UTF8_CUT, UTF8_INVALID } kind;
    uint32_t code;
    size_t size; ///< At least 1. If invalid: the bytes that one U+FFFD replaces.
} llm_character;

/// The first or the last character of `size` bytes, at least one.
llm_character tdi_llm_first_character(const char *text, size_t size);
llm_character tdi_llm_last_character(const char *text, size_t size);

/// Refuses text that is not UTF-8, which the message calls `what`.
td_status tdi_llm_check_utf8(llm_pool *pool, const char *what, const char *text, size_t size);

/// Writes up to four bytes, and returns how many.
size_t tdi_llm_spell_character(char *into, uint32_t code);

/// Moves whole characters from `bytes` to `text`, with U+FFFD for bytes that are none. A cut one stays for
/// more to come, unless this `is_last`.
void tdi_llm_move_characters(llm_pool *pool, llm_buffer *bytes, llm_buffer *text, bool is_last);

/// Unicode's White_Space.
bool tdi_llm_is_space(uint32_t code);

/// Where `wanted` first occurs in `text` at or after `start`; SIZE_MAX if nowhere.
size_t tdi_llm_find_text(td_string text, size_t start, td_string wanted);
