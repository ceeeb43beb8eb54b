// Protobuf messages, a field at a time, through nanopb. A field that nobody looks into is never read, so a
// model's weights stay in its file.
#pragma once

#include <pb_decode.h>

#include "onnx/source.h"

/// Start one as `{.source = source}`. After the first failure, no message has further fields.
typedef struct {
    tdo_source *source;
    td_error error;
    uint64_t window_start;
    size_t window_size;
    unsigned char window[16 << 10];
} tdo_wire;

/// The part of the file that is left of a message.
typedef struct {
    uint64_t at, end;
} tdo_span;

typedef struct {
    uint32_t number;
    pb_wire_type_t type;
    uint64_t bits; ///< Of a number.
    tdo_span span; ///< Of a string, a message or a packed list; of a number, its encoding.
} tdo_field;

/// False at the end of `message`, and on failure.
bool tdo_next_field(tdo_wire *wire, tdo_span *message, tdo_field *field);

/// Takes the next number of `type` from a repeated field, packed or not. False after the last.
bool tdo_next_number(tdo_wire *wire, tdo_field *field, pb_wire_type_t type, uint64_t *bits);

/// Fails unless the field has that wire type.
bool tdo_expect(tdo_wire *wire, const tdo_field *field, pb_wire_type_t type);

bool tdo_read_span(tdo_wire *wire, tdo_span span, void *into);

/// Keeps the first failure, and returns false.
bool tdo_wire_fail(tdo_wire *wire, td_status status, const char *format, ...) TDI_PRINTF(3, 4);
