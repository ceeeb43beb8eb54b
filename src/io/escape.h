// Text from a file on its way into a message or into JSON.
#pragma once

#include "base/text.h"
#include "treadle_io.h"

bool tdi_is_utf8(const char *text, size_t size);

/// The second argument is in lower case, and `text` may be in any.
bool tdi_starts_with(const char *text, const char *start);
bool tdi_ends_with(const char *text, const char *ending);

/// A name for a message, escaped and cut short: pass `tdi_escaped(name).text`.
typedef struct {
    char text[120];
} tdi_short_name;
tdi_short_name tdi_escaped(const char *name);

/// Puts the file's name before the message of `cause`, into `error`, which may be NULL or `cause`.
td_status tdi_blame(td_error *error, const char *path, const td_error *cause);

void tdi_append_json_string(tdi_text *json, const char *text, size_t size);
