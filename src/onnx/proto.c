// Each message has a function here, whose cases are the numbers that ONNX gives its fields.
#include "onnx/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_STRING = 16 << 20 };

typedef struct {
    tdo_wire wire;
    tdi_arena *arena;
    tdo_proto *proto;
    int depth;
} parser;

bool tdo_grow(tdi_arena *arena, void *items, size_t *capacity, size_t item_size) {
    size_t larger = *capacity ? 2 * *capacity : 2;
    void *old, *grown = tdi_arena_alloc(arena, larger * item_size);
    if (!grown) return false;
    memcpy(&old, items, sizeof old);
    if (old) memcpy(grown, old, *capacity * item_size);
    memcpy(items, &grown, sizeof grown);
    *capacity = larger;
    return true;
}

static bool next(parser *p, tdo_span *message, tdo_field *field) {
    return !p->arena->failed && tdo_next_field(&p->wire, message, field);
}

static tdo_span span_of(parser *p, const tdo_field *field) {
    return tdo_expect(&p->wire, field, PB_WT_STRING) ? field->span : (tdo_span){0};
}

static int64_t integer_of(parser *p, const tdo_field *field) {
    return tdo_expect(&p->wire, field, PB_WT_VARINT) ? (int64_t)field->bits : 0;
}

static float float_of(uint64_t bits) {
    uint32_t word = (uint32_t)bits;
    float number;
    memcpy(&number, &word, sizeof number);
    return number;
}

static const char *string_of(parser *p, const tdo_field *field) {
    tdo_span span = span_of(p, field);
    if (span.end - span.at > LONGEST_STRING)
        return tdo_wire_fail(&p->wire, TD_ERROR_LIMIT, "a string is longer than %d bytes", LONGEST_STRING),
               "";
    char *text = span.at < span.end ? tdi_arena_alloc(p->arena, (size_t)(span.end - span.at) + 1) : NULL;
    return text && tdo_read_span(&p->wire, span, text) ? text : "";
}

static const char *domain_of(parser *p, const tdo_field *field) {
    const char *domain = string_of(p, field);
    return strcmp(domain, "ai.onnx") ? domain : "";
}

// The arena remembers a lack of memory, which ends the parse.
#define ADD(list, item) (void)TDO_PUSH(p->arena, list, item)

static tdo_entry parse_entry(parser *p, tdo_span message) {
    tdo_entry entry = {"", ""};
    for (tdo_field field; next(p, &message, &field);) {
        if (field.number == 1) entry.key = string_of(p, &field);
        if (field.number == 2) entry.value = string_of(p, &field);
    }
    return entry;
}

static tdo_opset parse_opset(parser *p, tdo_span message) {
    tdo_opset opset = {"", 0};
    for (tdo_field field; next(p, &message, &field);) {
        if (field.number == 1) opset.domain = domain_of(p, &field);
        if (field.number == 2) opset.version = integer_of(p, &field);
    }
    return opset;
}

static void refuse_tensor(parser *p, const tdo_tensor *tensor, td_status status, const char *cause) {
    tdo_wire_fail(&p->wire, status, "the tensor \"%s\", %s %s, %s", tensor->name, tdo_type_name(tensor->type),
                  tdi_show(tensor->shape).text, cause);
}

static uint64_t decimal_of(parser *p, const char *text) {
    enum { MOST_DIGITS = 18 };
    size_t digits = strspn(text, "0123456789");
    if (digits && digits <= MOST_DIGITS && !text[digits]) return strtoull(text, NULL, 10);
    return tdo_wire_fail(&p->wire, TD_ERROR_FORMAT, "\"%s\" is no offset or length of external data", text);
}

// `stored` is the length of its raw or external bytes, if the file gives one.
static void check_tensor(parser *p, tdo_tensor *tensor, uint64_t stored, bool is_external) {
    const tdo_type *type = tensor->type;
    tensor->count = tdo_element_count(tensor->shape);
    if (tensor->count < 0) return refuse_tensor(p, tensor, TD_ERROR_FORMAT, "has an impossible shape");
    if (!type->dtype) return;
    uint64_t count = (uint64_t)tensor->count;
    tensor->bytes =
        type->narrow_bits ? (count * type->narrow_bits + 7) / 8 : count * td_dtype_size(type->dtype);
    if (is_external && (!tensor->location || !tdo_stays_in_folder(tensor->location)))
        return refuse_tensor(p, tensor, TD_ERROR_FORMAT, "names external data outside the model's folder");
    if (!is_external) tensor->location = NULL;
    // A field holds at most 8 bytes for each byte of its own.
    if (tensor->is_raw ? stored != UINT64_MAX && stored != tensor->bytes
                       : tensor->bytes / 8 > tensor->message.end - tensor->message.at)
        refuse_tensor(p, tensor, TD_ERROR_FORMAT, "has data of another size");
}

static tdo_tensor *parse_tensor(parser *p, tdo_span message) {
    tdo_tensor tensor = {.name = "", .type = tdo_type_of(0), .message = message};
    tdo_span raw = {0};
    uint64_t length = UINT64_MAX, bits;
    bool is_external = false;
    for (tdo_field field; next(p, &message, &field);) {
        switch (field.number) {
        case 1:
            while (tdo_next_number(&p->wire, &field, PB_WT_VARINT, &bits))
                if (tensor.shape.count < TD_MAX_RANK)
                    tensor.shape.values[tensor.shape.count++] = (int64_t)bits;
                else
                    tdo_wire_fail(&p->wire, TD_ERROR_LIMIT, "a tensor has more than %d axes", TD_MAX_RANK);
            break;
        case 2: tensor.type = tdo_type_of(integer_of(p, &field)); break;
        case 8: tensor.name = string_of(p, &field); break;
        case 9: raw = span_of(p, &field); break;
        case 13: {
            tdo_entry entry = parse_entry(p, span_of(p, &field));
            if (!strcmp(entry.key, "location")) tensor.location = entry.value;
            if (!strcmp(entry.key, "offset")) tensor.offset = decimal_of(p, entry.value);
            if (!strcmp(entry.key, "length")) length = decimal_of(p, entry.value);
            break;
        }
        case 14: is_external = integer_of(p, &field) == 1; break;
        default: break;
        }
    }
    tensor.is_raw = is_external || raw.at < raw.end;
    if (!is_external) tensor.offset = raw.at, length = raw.end - raw.at;
    check_tensor(p, &tensor, length, is_external);
    tdo_tensor *kept = tdi_arena_copy(p->arena, &tensor, sizeof tensor);
    ADD(p->proto->tensors, kept);
    return kept;
}

td_status tdo_decode_fields(tdo_source *source, const tdo_tensor *tensor, void *into, td_error *error) {
    td_dtype dtype = tensor->type->narrow_bits ? TD_U8 : tensor->type->dtype;
    bool is_single = dtype == TD_F32 || dtype == TD_C64, is_double = dtype == TD_F64 || dtype == TD_C128;
    pb_wire_type_t type = is_single ? PB_WT_32BIT : is_double ? PB_WT_64BIT : PB_WT_VARINT;
    uint32_t number = is_single                            ? 4
                      : is_double                          ? 10
                      : dtype == TD_I64                    ? 7
                      : dtype == TD_U32 || dtype == TD_U64 ? 11
                                                           : 5;
    size_t width = is_single ? 4 : is_double ? 8 : td_dtype_size(dtype);
    tdo_wire wire = {.source = source};
    tdo_span message = tensor->message;
    uint64_t done = 0, bits;
    for (tdo_field field; tdo_next_field(&wire, &message, &field);) {
        if (field.number != number) continue;
        if (field.type == PB_WT_STRING && type != PB_WT_VARINT) {
            if (done + field.bits <= tensor->bytes) tdo_read_span(&wire, field.span, (char *)into + done);
            done += field.bits;
            continue;
        }
        for (; tdo_next_number(&wire, &field, type, &bits); done += width)
            if (done + width <= tensor->bytes) memcpy((char *)into + done, &bits, width);
    }
    if (done != tensor->bytes)
        tdo_wire_fail(&wire, TD_ERROR_FORMAT, "the tensor \"%s\" has %" PRIu64 " bytes of data, not %" PRIu64,
                      tensor->name, done, tensor->bytes);
    return wire.error.status ? tdi_pass(error, &wire.error) : TD_OK;
}

static void parse_shape(parser *p, tdo_span message, tdo_port *port) {
    port->has_shape = true;
    for (tdo_field field; next(p, &message, &field);) {
        if (field.number != 1) continue;
        int64_t length = -1;
        const char *symbol = NULL;
        tdo_span dimension = span_of(p, &field);
        while (next(p, &dimension, &field)) {
            if (field.number == 1) length = integer_of(p, &field);
            if (field.number == 2) symbol = string_of(p, &field);
        }
        if (port->lengths.count == TD_MAX_RANK)
            tdo_wire_fail(&p->wire, TD_ERROR_LIMIT, "\"%s\" has more than %d axes", port->name, TD_MAX_RANK);
        ADD(port->lengths, length < 0 ? -1 : length);
        ADD(port->symbols, symbol && *symbol ? symbol : NULL);
    }
}

static void parse_type(parser *p, tdo_span message, tdo_port *port) {
    for (tdo_field field; next(p, &message, &field);) {
        if (field.number == 4) port->container = "sequence";
        if (field.number == 5) port->container = "map";
        if (field.number == 7) port->container = "opaque";
        if (field.number == 8) port->container = "sparse tensor";
        bool is_tensor = field.number == 1, is_optional = field.number == 9 && !port->is_optional;
        if (!is_tensor && !is_optional) continue;
        port->is_optional |= is_optional;
        for (tdo_span inner = span_of(p, &field); next(p, &inner, &field);) {
            if (is_optional && field.number == 1) parse_type(p, span_of(p, &field), port);
            if (is_tensor && field.number == 1 && field.bits) port->type = tdo_type_of(integer_of(p, &field));
            if (is_tensor && field.number == 2) parse_shape(p, span_of(p, &field), port);
        }
    }
}

static tdo_port parse_port(parser *p, tdo_span message) {
    tdo_port port = {.name = ""};
    for (tdo_field field; next(p, &message, &field);) {
        if (field.number == 1) port.name = string_of(p, &field);
        if (field.number == 2) parse_type(p, span_of(p, &field), &port);
    }
    return port;
}

static void parse_graph(parser *p, tdo_span message, tdo_graph *graph);

static tdo_attribute parse_attribute(parser *p, tdo_span message) {
    tdo_attribute attribute = {.name = "", .string = ""};
    uint64_t bits;
    for (tdo_field field; next(p, &message, &field);) {
        switch (field.number) {
        case 1: attribute.name = string_of(p, &field); break;
        case 2:
            attribute.number = tdo_expect(&p->wire, &field, PB_WT_32BIT) ? float_of(field.bits) : 0;
            break;
        case 3: attribute.integer = integer_of(p, &field); break;
        case 4: attribute.string = string_of(p, &field); break;
        case 5: attribute.tensor = parse_tensor(p, span_of(p, &field)); break;
        case 6:
            attribute.graph = TDI_NEW(p->arena, tdo_graph, 1);
            if (attribute.graph) parse_graph(p, span_of(p, &field), attribute.graph);
            break;
        case 7:
            while (!p->arena->failed && tdo_next_number(&p->wire, &field, PB_WT_32BIT, &bits))
                ADD(attribute.numbers, float_of(bits));
            break;
        case 8:
            while (!p->arena->failed && tdo_next_number(&p->wire, &field, PB_WT_VARINT, &bits))
                ADD(attribute.integers, (int64_t)bits);
            break;
        case 9: ADD(attribute.strings, string_of(p, &field)); break;
        case 20: attribute.kind = integer_of(p, &field); break;
        case 21: attribute.reference = field.bits ? string_of(p, &field) : NULL; break;
        default: break;
        }
    }
    bool is_hollow = (attribute.kind == TDO_ATTRIBUTE_TENSOR && !attribute.tensor) ||
                     (attribute.kind == TDO_ATTRIBUTE_GRAPH && !attribute.graph);
    if (is_hollow && !attribute.reference && !p->arena->failed)
        tdo_wire_fail(&p->wire, TD_ERROR_FORMAT, "the attribute \"%s\" has no value", attribute.name);
    return attribute;
}

static tdo_node parse_node(parser *p, tdo_span message) {
    tdo_node node = {.name = "", .op = "", .domain = "", .overload = ""};
    for (tdo_field field; next(p, &message, &field);) {
        switch (field.number) {
        case 1: ADD(node.inputs, string_of(p, &field)); break;
        case 2: ADD(node.outputs, string_of(p, &field)); break;
        case 3: node.name = string_of(p, &field); break;
        case 4: node.op = string_of(p, &field); break;
        case 5: ADD(node.attributes, parse_attribute(p, span_of(p, &field))); break;
        case 7: node.domain = domain_of(p, &field); break;
        case 8: node.overload = string_of(p, &field); break;
        default: break;
        }
    }
    if (!*node.op && !p->arena->failed) tdo_wire_fail(&p->wire, TD_ERROR_FORMAT, "a node names no op");
    return node;
}

static void parse_graph(parser *p, tdo_span message, tdo_graph *graph) {
    if (++p->depth > TDO_MAX_DEPTH)
        tdo_wire_fail(&p->wire, TD_ERROR_LIMIT, "graphs are nested more than %d deep", TDO_MAX_DEPTH);
    for (tdo_field field; next(p, &message, &field);) {
        switch (field.number) {
        case 1: ADD(graph->nodes, parse_node(p, span_of(p, &field))); break;
        case 5: ADD(graph->initializers, parse_tensor(p, span_of(p, &field))); break;
        case 11: ADD(graph->inputs, parse_port(p, span_of(p, &field))); break;
        case 12: ADD(graph->outputs, parse_port(p, span_of(p, &field))); break;
        case 15: p->proto->has_sparse_initializer = true; break;
        default: break;
        }
    }
    p->depth--;
}

static tdo_function parse_function(parser *p, tdo_span message) {
    tdo_function function = {.name = "", .domain = "", .overload = ""};
    for (tdo_field field; next(p, &message, &field);) {
        switch (field.number) {
        case 1: function.name = string_of(p, &field); break;
        case 4: ADD(function.graph.inputs, (tdo_port){.name = string_of(p, &field)}); break;
        case 5: ADD(function.graph.outputs, (tdo_port){.name = string_of(p, &field)}); break;
        case 7: ADD(function.graph.nodes, parse_node(p, span_of(p, &field))); break;
        case 9: ADD(function.opsets, parse_opset(p, span_of(p, &field))); break;
        case 10: function.domain = domain_of(p, &field); break;
        case 11: ADD(function.defaults, parse_attribute(p, span_of(p, &field))); break;
        case 13: function.overload = string_of(p, &field); break;
        default: break;
        }
    }
    return function;
}

// What people have in place of a model, told by the first bytes.
static void refuse_other_files(tdo_wire *wire, uint64_t size) {
    static const struct {
        size_t offset;
        const char *start, *cause;
    } others[] = {
        {0, "version https://git-lfs", "this is a Git LFS pointer, not the model; run \"git lfs pull\""},
        {0, "<", "this is a web page or XML, not an ONNX model; download the raw file"},
        {0, "PK\3\4", "this is a zip archive, such as a PyTorch checkpoint, not an ONNX model"},
        {0, "\x1f\x8b", "this is compressed with gzip; unpack it first"},
        {0, "GGUF", "this is a GGUF file, not an ONNX model"},
        {4, "ORTM", "this is in ONNX Runtime's own format; use the .onnx file that it was made from"},
    };
    char start[32] = {0};
    if (!size) tdo_wire_fail(wire, TD_ERROR_FORMAT, "the file is empty");
    tdo_read_span(wire, (tdo_span){0, size < sizeof start ? size : sizeof start}, start);
    for (size_t i = 0; i < TDI_COUNT(others); i++)
        if (!memcmp(start + others[i].offset, others[i].start, strlen(others[i].start)))
            tdo_wire_fail(wire, TD_ERROR_FORMAT, "%s", others[i].cause);
}

td_status tdo_parse(tdo_source *source, tdi_arena *arena, tdo_proto *proto, td_error *error) {
    parser state = {.wire.source = source, .arena = arena, .proto = proto}, *p = &state;
    refuse_other_files(&p->wire, source->desc.size);
    tdo_span message = {0, source->desc.size};
    for (tdo_field field; next(p, &message, &field);) {
        switch (field.number) {
        case 2:
            if (field.bits) ADD(proto->metadata, ((tdo_entry){"producer", string_of(p, &field)}));
            break;
        case 7: parse_graph(p, span_of(p, &field), &proto->graph); break;
        case 8: ADD(proto->opsets, parse_opset(p, span_of(p, &field))); break;
        case 14: ADD(proto->metadata, parse_entry(p, span_of(p, &field))); break;
        case 25: ADD(proto->functions, parse_function(p, span_of(p, &field))); break;
        default: break;
        }
    }
    if (arena->failed) return tdi_fail_memory(error, "reading the graph");
    if (!proto->graph.outputs.count || !proto->opsets.count)
        tdo_wire_fail(&p->wire, TD_ERROR_FORMAT, "not an ONNX model, or one that is cut short: it has no %s",
                      proto->graph.outputs.count ? "opset" : "graph with outputs");
    return p->wire.error.status ? tdi_pass(error, &p->wire.error) : TD_OK;
}
