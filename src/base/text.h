// A growing string whose failure to grow is checked once, at the end.
#pragma once

#include "base/alloc.h"
#include "base/error.h"

/// Start one as `{.allocator = allocator}`.
typedef struct {
    const td_allocator *allocator;
    char *bytes;
    size_t length, capacity;
    int indent; ///< Levels of four spaces that tdi_line puts first.
    bool failed;
} tdi_text;

void tdi_append(tdi_text *text, const void *bytes, size_t length);
void tdi_print(tdi_text *text, const char *format, ...) TDI_PRINTF(2, 3);

/// One indented line. A format that ends in '{' indents the next, and one that starts with '}' undoes it.
void tdi_line(tdi_text *text, const char *format, ...) TDI_PRINTF(2, 3);

/// The terminated string; never NULL.
static inline const char *tdi_string(const tdi_text *text) { return text->bytes ? text->bytes : ""; }
void tdi_text_free(tdi_text *text);
