#include "run/text.h"

#include <string.h>

struct td_text {
    td_allocator allocator;
    char bytes[];
};

td_text *tdi_text_finish(tdi_text *text, td_status status, const char *op, td_error *error) {
    td_text *made =
        status == TD_OK && !text->failed ? tdi_alloc(text->allocator, sizeof *made + text->length + 1) : NULL;
    if (made) {
        made->allocator = *text->allocator;
        memcpy(made->bytes, tdi_string(text), text->length);
    } else if (status == TD_OK) {
        tdi_fail_memory(error, op);
    }
    tdi_text_free(text);
    return made;
}

void tdi_append_escaped(tdi_text *text, const char *string) {
    for (; *string; string++) {
        if (*string == '"' || *string == '\\') tdi_append(text, "\\", 1);
        tdi_append(text, *string >= ' ' && *string <= '~' ? string : "?", 1);
    }
}

const char *td_text_string(const td_text *text) { return text ? text->bytes : ""; }

void td_text_destroy(td_text *text) {
    if (!text) return;
    td_allocator allocator = text->allocator;
    tdi_free(&allocator, text);
}
