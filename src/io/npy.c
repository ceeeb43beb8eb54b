// npy: a magic, a version, a Python dict literal that describes the array, and its data.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "io/formats.h"

enum { MAGIC_BYTES = 6, LONGEST_HEADER = 1 << 20, DATA_ALIGNMENT = 64 };

static const char *const type_codes[] = {
    [TD_BOOL] = "b1", [TD_I8] = "i1",  [TD_I16] = "i2", [TD_I32] = "i4",   [TD_I64] = "i8",
    [TD_U8] = "u1",   [TD_U16] = "u2", [TD_U32] = "u4", [TD_U64] = "u8",   [TD_F16] = "f2",
    [TD_F32] = "f4",  [TD_F64] = "f8", [TD_C64] = "c8", [TD_C128] = "c16",
};

bool tdi_npy_holds(td_dtype dtype) { return (size_t)dtype < TDI_COUNT(type_codes) && type_codes[dtype]; }

typedef struct {
    char *at;
    td_file *file;
    tdi_stored *tensor;
    td_dims shape;
    td_error *error;
} header_parser;

static bool take(header_parser *parser, const char *token) {
    parser->at += strspn(parser->at, " \t\r\n");
    if (strncmp(parser->at, token, strlen(token)) != 0) return false;
    parser->at += strlen(token);
    return true;
}

// Ends the string in place. NULL if none comes next.
static const char *take_string(header_parser *parser) {
    if (!take(parser, "'") && !take(parser, "\"")) return NULL;
    char *start = parser->at, *end = strchr(start, start[-1]);
    if (!end) return NULL;
    *end = '\0';
    parser->at = end + 1;
    return start;
}

static td_status fail_syntax(header_parser *parser, const char *expected) {
    char found[32];
    return tdi_fail(parser->error, TD_ERROR_FORMAT, "invalid npy header: expected %s before \"%s\"", expected,
                    td_escape(found, sizeof found, parser->at, strlen(parser->at)));
}

// The rest of a structured dtype, whose first bracket has been taken.
static td_status skip_fields(header_parser *parser) {
    for (size_t depth = 1; depth > 0;) {
        if (take_string(parser)) continue;
        if (!*parser->at) return fail_syntax(parser, "the end of the dtype");
        depth += strchr("[({", *parser->at) != NULL;
        depth -= strchr("])}", *parser->at++) != NULL;
    }
    return TD_OK;
}

static td_status parse_descr(header_parser *parser) {
    tdi_stored *tensor = parser->tensor;
    if (take(parser, "[") || take(parser, "(") || take(parser, "{")) {
        tensor->dtype_name = "structured";
        tensor->refusal = "structured dtypes are not supported; save each field as an array of its own";
        return skip_fields(parser);
    }
    const char *descr = take_string(parser);
    if (!descr) return fail_syntax(parser, "a dtype");
    const char *code = descr + (descr[0] && strchr("<>|=", descr[0]));
    if (code[0] == 'O') {
        tensor->dtype_name = "object";
        tensor->refusal =
            "object dtypes are stored as a pickle, which Treadle never executes; save an array of "
            "numbers, with allow_pickle=False";
        return TD_OK;
    }
    tensor->big_endian = descr[0] == '>';
    for (size_t dtype = TD_BOOL; dtype < TDI_COUNT(type_codes); dtype++)
        if (type_codes[dtype] && strcmp(code, type_codes[dtype]) == 0) tensor->dtype = (td_dtype)dtype;
    tensor->dtype_name = tensor->dtype ? td_dtype_name(tensor->dtype)
                                       : tdi_keep_text(parser->file, descr, strlen(descr), parser->error);
    return tensor->dtype_name ? TD_OK : parser->error->status;
}

static td_status parse_order(header_parser *parser) {
    parser->tensor->column_major = take(parser, "True");
    return parser->tensor->column_major || take(parser, "False") ? TD_OK
                                                                 : fail_syntax(parser, "True or False");
}

static td_status parse_length(header_parser *parser, int64_t *length) {
    bool negative = take(parser, "-");
    if (*parser->at < '0' || *parser->at > '9') return fail_syntax(parser, "a length");
    for (*length = 0; *parser->at >= '0' && *parser->at <= '9'; parser->at++)
        if (!tdi_checked_multiply(*length, 10, length) ||
            !tdi_checked_add(*length, *parser->at - '0', length))
            return tdi_fail(parser->error, TD_ERROR_FORMAT, "a size in the shape overflows 64 bits");
    if (negative) *length = -*length;
    take(parser, "L"); // Python 2 wrote this after a long integer.
    return TD_OK;
}

static td_status parse_shape(header_parser *parser) {
    if (!take(parser, "(")) return fail_syntax(parser, "a shape");
    uint64_t rank = 0;
    for (bool more = true; !take(parser, ")"); more = take(parser, ","), rank++) {
        int64_t length = 0;
        if (!more) return fail_syntax(parser, "',' or ')'");
        TDI_TRY(parse_length(parser, &length));
        if (rank < TD_MAX_RANK) parser->shape.values[rank] = length;
    }
    if (rank > TD_MAX_RANK) return tdi_fail_rank(parser->error, parser->tensor->name, rank);
    parser->shape.count = (int32_t)rank;
    return TD_OK;
}

static td_status parse_header(header_parser *parser) {
    static const struct {
        const char *key;
        td_status (*parse)(header_parser *parser);
    } fields[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    bool seen[TDI_COUNT(fields)] = {false};
    if (!take(parser, "{")) return fail_syntax(parser, "'{'");
    for (size_t count = 0; count < TDI_COUNT(fields); count++) {
        const char *key = count == 0 || take(parser, ",") ? take_string(parser) : NULL;
        size_t i = 0;
        while (key && i < TDI_COUNT(fields) && (seen[i] || strcmp(key, fields[i].key) != 0)) i++;
        if (!key || i == TDI_COUNT(fields) || !take(parser, ":"))
            return fail_syntax(parser, "descr, fortran_order and shape, once each,");
        seen[i] = true;
        TDI_TRY(fields[i].parse(parser));
    }
    take(parser, ",");
    if (!take(parser, "}")) return fail_syntax(parser, "'}'");
    return tdi_set_shape(parser->file, parser->tensor, parser->shape, 1, td_dtype_size(parser->tensor->dtype),
                         parser->error);
}

td_status tdi_read_npy_header(td_file *file, const tdi_source *source, tdi_stored *tensor, td_error *error) {
    unsigned char start[MAGIC_BYTES + 2];
    TDI_TRY(tdi_source_read(source, 0, start, sizeof start, error));
    if (memcmp(start, TDI_NPY_MAGIC, MAGIC_BYTES) != 0)
        return tdi_fail(error, TD_ERROR_FORMAT, "not an npy file");
    int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return tdi_fail(error, TD_ERROR_UNSUPPORTED, "npy version %d.%d is not supported, only 1.0 to 3.0",
                        major, minor);
    uint32_t size = 0;
    size_t size_bytes = major == 1 ? sizeof(uint16_t) : sizeof(uint32_t), text_at = sizeof start + size_bytes;
    TDI_TRY(tdi_source_read(source, sizeof start, &size, size_bytes, error));
    if (size > source->size - text_at)
        return tdi_fail(error, TD_ERROR_FORMAT,
                        "truncated or damaged file: the header size, %" PRIu32 ", exceeds the file's %" PRIu64
                        " bytes",
                        size, source->size);
    if (size > LONGEST_HEADER)
        return tdi_fail(error, TD_ERROR_LIMIT, "the header's %" PRIu32 " bytes exceed the limit of %d", size,
                        LONGEST_HEADER);

    char *text = tdi_alloc(&file->desc.allocator, size + 1);
    if (!text) return tdi_fail_memory(error, "open");
    td_status status = tdi_source_read(source, text_at, text, size, error);
    if (status == TD_OK) status = parse_header(&(header_parser){text, file, tensor, .error = error});
    tdi_free(&file->desc.allocator, text);
    return status == TD_OK ? tdi_place(tensor, source, text_at + size, 0, error) : status;
}

td_status tdi_read_npy(td_file *file, td_error *error) {
    tdi_stored tensor = {.name = ""};
    TDI_TRY(tdi_read_npy_header(file, tdi_last_part(file), &tensor, error));
    if (tensor.refusal) return tdi_fail(error, TD_ERROR_UNSUPPORTED, "%s", tensor.refusal);
    return tdi_add_tensor(file, tensor, error);
}

// Version 1.0, which any shape of TD_MAX_RANK fits.
void tdi_append_npy_header(tdi_text *header, const tdi_planned *planned) {
    static const char start[] = TDI_NPY_MAGIC "\1\0\0";
    td_dims shape = tdi_planned_shape(planned);
    tdi_append(header, start, sizeof start);
    tdi_print(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
              td_dtype_size(planned->dtype) == 1 ? '|' : '<', type_codes[planned->dtype]);
    for (int axis = 0; axis < shape.count; axis++)
        tdi_print(header, "%s%" PRId64, axis ? ", " : "", shape.values[axis]);
    tdi_print(header, "%s), }", shape.count == 1 ? "," : "");
    tdi_print(header, "%*s\n", (int)(DATA_ALIGNMENT - 1 - header->length % DATA_ALIGNMENT), "");
    uint16_t size = (uint16_t)(header->length - sizeof start);
    if (!header->failed) memcpy(header->bytes + sizeof start - sizeof size, &size, sizeof size);
}

td_status tdi_write_npy(tdi_saving *saving, const tdi_shard *shard, tdi_sink *sink, td_error *error) {
    tdi_text header = {.allocator = &saving->desc.allocator};
    tdi_append_npy_header(&header, shard->tensors);
    TDI_TRY(tdi_write_text(&header, sink, error));
    return tdi_write_tensor(saving, shard->tensors, sink, error);
}
