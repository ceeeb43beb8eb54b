#include "io/gguf.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"

const td_dtype tdi_gguf_value_dtypes[TDI_GGUF_VALUE_TYPES] = {
    TD_U8, TD_I8, TD_U16, TD_I16, TD_U32, TD_I32, TD_F32, TD_BOOL, [10] = TD_U64, TD_I64, TD_F64,
};

// By ggml's number. A type that Treadle lacks has a name and a block size, so that it can be listed.
static const struct {
    td_dtype dtype;
    const char *name;
    uint16_t block, block_bytes;
} tensor_types[] = {
    [0] = {.dtype = TD_F32},
    [1] = {.dtype = TD_F16},
    [2] = {.dtype = TD_Q4_0},
    [3] = {.dtype = TD_Q4_1},
    [6] = {.dtype = TD_Q5_0},
    [7] = {.dtype = TD_Q5_1},
    [8] = {.dtype = TD_Q8_0},
    [9] = {.name = "Q8_1", 32, 36},
    [10] = {.dtype = TD_Q2_K},
    [11] = {.dtype = TD_Q3_K},
    [12] = {.dtype = TD_Q4_K},
    [13] = {.dtype = TD_Q5_K},
    [14] = {.dtype = TD_Q6_K},
    [15] = {.name = "Q8_K", 256, 292},
    [16] = {.name = "IQ2_XXS", 256, 66},
    [17] = {.name = "IQ2_XS", 256, 74},
    [18] = {.name = "IQ3_XXS", 256, 98},
    [19] = {.name = "IQ1_S", 256, 50},
    [20] = {.dtype = TD_IQ4_NL},
    [21] = {.name = "IQ3_S", 256, 110},
    [22] = {.name = "IQ2_S", 256, 82},
    [23] = {.dtype = TD_IQ4_XS},
    [24] = {.dtype = TD_I8},
    [25] = {.dtype = TD_I16},
    [26] = {.dtype = TD_I32},
    [27] = {.dtype = TD_I64},
    [28] = {.dtype = TD_F64},
    [29] = {.name = "IQ1_M", 256, 56},
    [30] = {.dtype = TD_BF16},
    [34] = {.name = "TQ1_0", 256, 54},
    [35] = {.name = "TQ2_0", 256, 66},
    [39] = {.dtype = TD_MXFP4},
    [40] = {.name = "NVFP4", 64, 36},
    [41] = {.name = "Q1_0", 128, 18},
};

int tdi_gguf_tensor_type(td_dtype dtype) {
    for (size_t type = 0; dtype != TD_DTYPE_DEFAULT && type < TDI_COUNT(tensor_types); type++)
        if (tensor_types[type].dtype == dtype) return (int)type;
    return -1;
}

bool tdi_gguf_holds(td_dtype dtype) { return tdi_gguf_tensor_type(dtype) >= 0; }

td_status tdi_gguf_alignment(const td_metadata *metadata, size_t count, uint64_t *alignment,
                             td_error *error) {
    enum { DEFAULT_ALIGNMENT = 32, LARGEST_ALIGNMENT = 1 << 24 };
    int64_t value = DEFAULT_ALIGNMENT;
    for (size_t i = 0; i < count; i++)
        if (strcmp(metadata[i].key, "general.alignment") == 0 &&
            (metadata[i].is_array || !td_metadata_int(&metadata[i], 0, &value)))
            value = 0;
    if (value <= 0 || value > LARGEST_ALIGNMENT || (value & (value - 1)) != 0)
        return tdi_fail(error, TD_ERROR_FORMAT, "general.alignment must be a power of two up to %d",
                        LARGEST_ALIGNMENT);
    *alignment = (uint64_t)value;
    return TD_OK;
}

typedef struct {
    td_file *file;
    const tdi_source *source;
    td_error *error;
    uint64_t position;
    tdi_window *window;
} cursor;

static td_status read_bytes(cursor *in, void *into, size_t size) {
    in->position += size;
    return tdi_window_read(in->window, in->source, in->position - size, into, size, in->error);
}

// Reads a count of things that take at least `least_bytes` each, before anything is allocated for them.
static td_status read_count(cursor *in, const char *what, size_t least_bytes, uint64_t *count) {
    TDI_TRY(read_bytes(in, count, sizeof *count));
    if (*count <= (in->source->size - in->position) / least_bytes) return TD_OK;
    return tdi_fail(in->error, TD_ERROR_FORMAT,
                    "truncated or damaged file: the %s at byte %" PRIu64 ", %" PRIu64
                    ", exceeds the file's %" PRIu64 " bytes",
                    what, in->position - sizeof *count, *count, in->source->size);
}

static td_status read_string(cursor *in, td_string *string) {
    uint64_t size;
    TDI_TRY(read_count(in, "string size", 1, &size));
    char *text = tdi_keep_text(in->file, NULL, size, in->error);
    if (!text) return in->error->status;
    *string = (td_string){text, (size_t)size};
    return read_bytes(in, text, (size_t)size);
}

static td_status read_name(cursor *in, const char **name) {
    td_string string = {"", 0};
    TDI_TRY(read_string(in, &string));
    *name = string.text;
    if (strlen(string.text) == string.size) return TD_OK;
    return tdi_fail(in->error, TD_ERROR_FORMAT, "the name that starts \"%s\" holds a zero byte",
                    tdi_escaped(string.text).text);
}

static td_status read_value_type(cursor *in, uint32_t *type) {
    TDI_TRY(read_bytes(in, type, sizeof *type));
    if (*type < TDI_GGUF_VALUE_TYPES) return TD_OK;
    return tdi_fail(in->error, TD_ERROR_FORMAT, "unknown metadata type %" PRIu32 " at byte %" PRIu64, *type,
                    in->position - sizeof *type);
}

static td_status read_value(cursor *in, uint32_t type, int depth, td_metadata *item) {
    uint64_t count = 1;
    item->is_array = type == TDI_GGUF_ARRAY;
    if (item->is_array) TDI_TRY(read_value_type(in, &type));
    item->dtype = tdi_gguf_value_dtypes[type];
    item->kind = type == TDI_GGUF_STRING  ? TD_METADATA_STRING
                 : type == TDI_GGUF_ARRAY ? TD_METADATA_NESTED
                                          : TD_METADATA_NUMBER;
    size_t size = type == TDI_GGUF_STRING  ? sizeof(td_string)
                  : type == TDI_GGUF_ARRAY ? sizeof(td_metadata)
                                           : td_dtype_size(item->dtype);
    if (item->is_array) TDI_TRY(read_count(in, "array count", item->dtype ? size : sizeof count, &count));
    if (item->kind == TD_METADATA_NESTED && depth == TDI_MAX_METADATA_DEPTH)
        return tdi_fail(in->error, TD_ERROR_LIMIT, "the depth of nested arrays exceeds the limit of %d",
                        TDI_MAX_METADATA_DEPTH);
    void *values = tdi_keep(in->file, count, size, in->error);
    if (!values) return in->error->status;
    item->count = (size_t)count;
    item->values = values;
    if (item->kind == TD_METADATA_NUMBER) return read_bytes(in, values, item->count * size);
    for (size_t i = 0; i < item->count; i++)
        TDI_TRY(item->kind == TD_METADATA_STRING
                    ? read_string(in, (td_string *)values + i)
                    : read_value(in, TDI_GGUF_ARRAY, depth + 1, (td_metadata *)values + i));
    return TD_OK;
}

static td_status read_metadata(cursor *in) {
    td_metadata item = {0};
    uint32_t type;
    TDI_TRY(read_name(in, &item.key));
    TDI_TRY(read_value_type(in, &type));
    TDI_TRY(read_value(in, type, 1, &item));
    return tdi_add_metadata(in->file, item, in->error);
}

static td_status set_type(cursor *in, tdi_stored *tensor, uint32_t type, td_dims shape) {
    uint64_t block = 1, block_bytes = 0;
    if (type < TDI_COUNT(tensor_types) && tensor_types[type].dtype) {
        tensor->dtype = tensor_types[type].dtype;
        tensor->dtype_name = td_dtype_name(tensor->dtype);
        block = td_dtype_block(tensor->dtype);
        block_bytes = td_dtype_size(tensor->dtype);
    } else if (type < TDI_COUNT(tensor_types) && tensor_types[type].name) {
        tensor->dtype_name = tensor_types[type].name;
        block = tensor_types[type].block;
        block_bytes = tensor_types[type].block_bytes;
    } else {
        char name[32];
        int length = snprintf(name, sizeof name, "ggml type %" PRIu32, type);
        tensor->dtype_name = tdi_keep_text(in->file, name, (uint64_t)length, in->error);
        if (!tensor->dtype_name) return in->error->status;
    }
    return tdi_set_shape(in->file, tensor, shape, block, block_bytes, in->error);
}

static td_status read_tensor(cursor *in) {
    tdi_stored tensor = {0};
    uint32_t rank, type;
    TDI_TRY(read_name(in, &tensor.name));
    TDI_TRY(read_bytes(in, &rank, sizeof rank));
    if (rank > TD_MAX_RANK) return tdi_fail_rank(in->error, tensor.name, rank);
    td_dims shape = {.count = (int32_t)rank};
    while (rank-- > 0) TDI_TRY(read_bytes(in, &shape.values[rank], sizeof(int64_t)));
    TDI_TRY(read_bytes(in, &type, sizeof type));
    TDI_TRY(read_bytes(in, &tensor.offset, sizeof tensor.offset));
    TDI_TRY(set_type(in, &tensor, type, shape));
    return tdi_add_tensor(in->file, tensor, in->error);
}

static td_status read_version(cursor *in) {
    uint32_t magic_and_version[2];
    TDI_TRY(read_bytes(in, magic_and_version, sizeof magic_and_version));
    uint32_t version = magic_and_version[1];
    if (version == 2 || version == 3) return TD_OK;
    if (version == 2 << 24 || version == 3 << 24)
        return tdi_fail(
            in->error, TD_ERROR_UNSUPPORTED,
            "this is a big-endian GGUF file; convert it with \"gguf-convert-endian FILE little\"");
    return tdi_fail(in->error, TD_ERROR_UNSUPPORTED,
                    "GGUF version %" PRIu32 " is not supported, only 2 and 3", version);
}

static td_status read_header(cursor *in) {
    enum { SMALLEST_TENSOR = 24, SMALLEST_METADATA = 13 };
    td_file *file = in->file;
    size_t first_tensor = file->tensors.count, first_key = file->metadata.count;
    uint64_t tensors, keys, alignment = 1;
    TDI_TRY(read_version(in));
    TDI_TRY(read_count(in, "tensor count", SMALLEST_TENSOR, &tensors));
    TDI_TRY(read_count(in, "metadata count", SMALLEST_METADATA, &keys));
    for (uint64_t i = 0; i < keys; i++) TDI_TRY(read_metadata(in));
    for (uint64_t i = 0; i < tensors; i++) TDI_TRY(read_tensor(in));
    TDI_TRY(tdi_gguf_alignment(keys ? &file->metadata.items[first_key] : NULL, (size_t)keys, &alignment,
                               in->error));

    uint64_t data_start = (uint64_t)tdi_round_up((int64_t)in->position, (int64_t)alignment);
    for (size_t i = first_tensor; i < file->tensors.count; i++)
        TDI_TRY(tdi_place(&file->tensors.items[i], in->source, data_start, file->tensors.items[i].offset,
                          in->error));
    TDI_TRY(tdi_order_by_data(file, first_tensor, in->error));
    for (size_t i = first_tensor; i < file->tensors.count; i++)
        if (file->tensors.items[i].offset % alignment != 0)
            return tdi_fail(in->error, TD_ERROR_FORMAT,
                            "the offset of tensor \"%s\" is not a multiple of the alignment, %" PRIu64,
                            tdi_escaped(file->tensors.items[i].name).text, alignment);
    return TD_OK;
}

td_status tdi_read_gguf(td_file *file, td_error *error) {
    cursor in = {.file = file, .source = tdi_last_part(file), .error = error};
    if (!(in.window = tdi_alloc(&file->desc.allocator, sizeof *in.window)))
        return tdi_fail_memory(error, "open");
    td_status status = read_header(&in);
    tdi_free(&file->desc.allocator, in.window);
    return status;
}
