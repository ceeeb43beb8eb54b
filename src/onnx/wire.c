#include "onnx/wire.h"

#include <inttypes.h>
#include <string.h>

bool tdo_wire_fail(tdo_wire *wire, td_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!wire->error.status) tdi_vfail(&wire->error, status, format, arguments);
    va_end(arguments);
    return false;
}

static bool damaged(tdo_wire *wire, uint64_t at, const char *cause) {
    return tdo_wire_fail(wire, TD_ERROR_FORMAT, "not an ONNX model, or a damaged one: %s at byte %" PRIu64,
                         cause, at);
}

bool tdo_read_span(tdo_wire *wire, tdo_span span, void *into) {
    size_t size = (size_t)(span.end - span.at);
    if (wire->error.status) return false;
    if (size > sizeof wire->window)
        return tdo_source_read(wire->source, NULL, span.at, into, size, &wire->error) == TD_OK;
    if (span.at < wire->window_start || span.end > wire->window_start + wire->window_size) {
        uint64_t left = wire->source->desc.size - span.at;
        wire->window_start = span.at;
        wire->window_size = left < sizeof wire->window ? (size_t)left : sizeof wire->window;
        if (tdo_source_read(wire->source, NULL, span.at, wire->window, wire->window_size, &wire->error))
            return false;
    }
    memcpy(into, wire->window + (span.at - wire->window_start), size);
    return true;
}

typedef struct {
    tdo_wire *wire;
    tdo_span *span;
} cursor;

static bool advance(pb_istream_t *stream, pb_byte_t *into, size_t size) {
    const cursor *self = stream->state;
    self->span->at += size;
    return tdo_read_span(self->wire, (tdo_span){self->span->at - size, self->span->at}, into);
}

static pb_istream_t stream_over(cursor *self) {
    uint64_t left = self->span->end - self->span->at;
    return (pb_istream_t){
        .callback = advance, .state = self, .bytes_left = left < SIZE_MAX ? (size_t)left : SIZE_MAX};
}

static bool read_number(tdo_wire *wire, tdo_span *span, pb_wire_type_t type, uint64_t *bits) {
    cursor self = {wire, span};
    pb_istream_t stream = stream_over(&self);
    uint32_t word = 0;
    bool is_read = type == PB_WT_32BIT   ? pb_decode_fixed32(&stream, &word)
                   : type == PB_WT_64BIT ? pb_decode_fixed64(&stream, bits)
                                         : pb_decode_varint(&stream, bits);
    if (type == PB_WT_32BIT) *bits = word;
    return is_read || damaged(wire, span->at, "a number is cut short or too long");
}

bool tdo_next_field(tdo_wire *wire, tdo_span *message, tdo_field *field) {
    if (wire->error.status || message->at >= message->end) return false;
    uint64_t start = message->at;
    cursor self = {wire, message};
    pb_istream_t stream = stream_over(&self);
    bool at_end;
    if (!pb_decode_tag(&stream, &field->type, &field->number, &at_end) || !field->number ||
        (field->type > PB_WT_STRING && field->type != PB_WT_32BIT))
        return damaged(wire, start, "no field begins");
    field->span.at = message->at;
    if (!read_number(wire, message, field->type, &field->bits)) return false;
    if (field->type == PB_WT_STRING) {
        if (field->bits > message->end - message->at) return damaged(wire, start, "a field is cut short");
        field->span.at = message->at;
        message->at += field->bits;
    }
    field->span.end = message->at;
    return true;
}

bool tdo_expect(tdo_wire *wire, const tdo_field *field, pb_wire_type_t type) {
    return field->type == type || damaged(wire, field->span.at, "a field is of the wrong kind");
}

bool tdo_next_number(tdo_wire *wire, tdo_field *field, pb_wire_type_t type, uint64_t *bits) {
    return (field->type == PB_WT_STRING || tdo_expect(wire, field, type)) &&
           field->span.at < field->span.end && read_number(wire, &field->span, type, bits);
}
