// Strings that are handed to the caller.
#pragma once

#include "base/text.h"
#include "treadle/debug.h"

/// Frees `text`, and returns a copy for the caller. NULL, with the failure, unless `status` is TD_OK and
/// memory has sufficed.
td_text *tdi_text_finish(tdi_text *text, td_status status, const char *op, td_error *error);

/// Appends a string's characters as they stand between quotes in JSON or DOT. What is not printable ASCII
/// becomes '?'.
void tdi_append_escaped(tdi_text *text, const char *string);
