// Walks a large JSON object a member at a time. A tree of the whole would take over ten times its size.
#pragma once

#include <jansson.h>

#include "io/listing.h"

typedef struct {
    td_file *file;
    const char *text;
    size_t size, position;
    td_error *error;
} tdi_json;

/// Must consume the member's value, with tdi_json_value or tdi_json_members.
typedef td_status (*tdi_json_visit)(tdi_json *json, const char *key, void *user);

/// Visits the members of the object that is `size` bytes at `offset` in `source`.
td_status tdi_json_read(td_file *file, const tdi_source *source, uint64_t offset, uint64_t size,
                        tdi_json_visit visit, void *user, td_error *error);

/// Visits the members of the object that comes next; null counts as an empty one.
td_status tdi_json_members(tdi_json *json, tdi_json_visit visit, void *user);

/// The value that comes next, for json_decref; NULL on failure. Only a string may be long.
json_t *tdi_json_value(tdi_json *json);
