// Metadata values.
#pragma once

#include "io/escape.h"

/// Whether a caller's item, with all that is nested in it, is what td_metadata describes.
bool tdi_metadata_is_valid(const td_metadata *item);

/// `item` must be valid.
void tdi_append_metadata_json(tdi_text *json, const td_metadata *item);
