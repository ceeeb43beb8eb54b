// safetensors: the size of a JSON header, the header, and the data with no gaps.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/formats.h"
#include "io/json.h"
#include "io/metadata.h"

#define METADATA_KEY "__metadata__"

static const char *const dtype_words[] = {
    [TD_BOOL] = "BOOL", [TD_I8] = "I8",   [TD_I16] = "I16", [TD_I32] = "I32", [TD_I64] = "I64",
    [TD_U8] = "U8",     [TD_U16] = "U16", [TD_U32] = "U32", [TD_U64] = "U64", [TD_F16] = "F16",
    [TD_BF16] = "BF16", [TD_F32] = "F32", [TD_F64] = "F64", [TD_C64] = "C64",
};

bool tdi_safetensors_holds(td_dtype dtype) {
    return (size_t)dtype < TDI_COUNT(dtype_words) && dtype_words[dtype];
}

static td_status read_metadata(tdi_json *json, const char *key, void *user) {
    (void)user;
    json_t *value = tdi_json_value(json);
    if (!value) return json->error->status;
    td_metadata item = {.kind = TD_METADATA_STRING, .count = 1};
    td_string *string = NULL;
    if (!json_is_string(value))
        tdi_fail(json->error, TD_ERROR_FORMAT, "the metadata \"%s\" is not a string", tdi_escaped(key).text);
    else if ((item.key = tdi_keep_text(json->file, key, strlen(key), json->error)) &&
             (item.values = string = tdi_keep(json->file, 1, sizeof *string, json->error))) {
        string->size = json_string_length(value);
        string->text = tdi_keep_text(json->file, json_string_value(value), string->size, json->error);
    }
    json_decref(value);
    return string && string->text ? tdi_add_metadata(json->file, item, json->error) : json->error->status;
}

static bool read_integers(const json_t *array, int64_t *values) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (!json_is_integer(json_array_get(array, i))) return false;
        values[i] = json_integer_value(json_array_get(array, i));
    }
    return json_is_array(array);
}

static td_status set_dtype(td_file *file, tdi_stored *tensor, const char *word, td_error *error) {
    for (size_t dtype = TD_BOOL; dtype < TDI_COUNT(dtype_words); dtype++)
        if (strcmp(word, dtype_words[dtype]) == 0) tensor->dtype = (td_dtype)dtype;
    tensor->dtype_name =
        tensor->dtype ? td_dtype_name(tensor->dtype) : tdi_keep_text(file, word, strlen(word), error);
    return tensor->dtype_name ? TD_OK : error->status;
}

static td_status add_tensor(td_file *file, const char *name, const json_t *entry, uint64_t data_start,
                            td_error *error) {
    const char *word = json_string_value(json_object_get(entry, "dtype"));
    const json_t *lengths = json_object_get(entry, "shape"), *ends = json_object_get(entry, "data_offsets");
    if (json_array_size(lengths) > TD_MAX_RANK) return tdi_fail_rank(error, name, json_array_size(lengths));
    td_dims shape = {.count = (int32_t)json_array_size(lengths)};
    int64_t range[2] = {0};
    if (!word || !read_integers(lengths, shape.values) || json_array_size(ends) != 2 ||
        !read_integers(ends, range))
        return tdi_fail(error, TD_ERROR_FORMAT,
                        "tensor \"%s\" needs a dtype, and integers for its shape and two data_offsets",
                        tdi_escaped(name).text);
    if (range[0] < 0 || range[1] < range[0])
        return tdi_fail(error, TD_ERROR_FORMAT,
                        "out-of-range offsets: tensor \"%s\" has [%" PRId64 ", %" PRId64 "]",
                        tdi_escaped(name).text, range[0], range[1]);

    tdi_stored tensor = {.name = tdi_keep_text(file, name, strlen(name), error)};
    if (!tensor.name) return error->status;
    TDI_TRY(set_dtype(file, &tensor, word, error));
    TDI_TRY(tdi_set_shape(file, &tensor, shape, 1, td_dtype_size(tensor.dtype), error));
    uint64_t needed = tensor.bytes;
    tensor.bytes = (uint64_t)(range[1] - range[0]);
    TDI_TRY(tdi_place(&tensor, tdi_last_part(file), data_start, (uint64_t)range[0], error));
    if (tensor.dtype && needed != tensor.bytes)
        return tdi_fail(error, TD_ERROR_FORMAT,
                        "the size of tensor \"%s\", %" PRIu64 " bytes for %s %s, %s the %" PRIu64
                        " between its offsets",
                        tdi_escaped(name).text, needed, tensor.dtype_name, tdi_show(shape).text,
                        needed > tensor.bytes ? "exceeds" : "is less than", tensor.bytes);
    return tdi_add_tensor(file, tensor, error);
}

typedef struct {
    uint64_t data_start;
    bool has_metadata;
} header_state;

static td_status read_member(tdi_json *json, const char *key, void *user) {
    header_state *header = user;
    if (strcmp(key, METADATA_KEY) == 0) {
        if (header->has_metadata)
            return tdi_fail(json->error, TD_ERROR_FORMAT, "duplicate name: " METADATA_KEY);
        header->has_metadata = true;
        return tdi_json_members(json, read_metadata, NULL);
    }
    json_t *entry = tdi_json_value(json);
    if (!entry) return json->error->status;
    td_status status = add_tensor(json->file, key, entry, header->data_start, json->error);
    json_decref(entry);
    return status;
}

td_status tdi_read_safetensors(td_file *file, td_error *error) {
    const tdi_source *source = tdi_last_part(file);
    size_t first = file->tensors.count;
    uint64_t size;
    TDI_TRY(tdi_source_read(source, 0, &size, sizeof size, error));
    if (size > source->size - sizeof size)
        return tdi_fail(error, TD_ERROR_FORMAT,
                        "truncated or damaged file: the header size, %" PRIu64 ", exceeds the file's %" PRIu64
                        " bytes",
                        size, source->size);
    header_state header = {.data_start = sizeof size + size};
    TDI_TRY(tdi_json_read(file, source, sizeof size, size, read_member, &header, error));
    if (file->tensors.count > first)
        TDI_TRY(tdi_check_unique(&file->desc.allocator, file->tensors.items + first,
                                 file->tensors.count - first, sizeof(tdi_stored), "tensors", error));
    TDI_TRY(tdi_order_by_data(file, first, error));

    // The format forbids unused bytes, so that no file is also something else.
    uint64_t unused = source->size - header.data_start;
    for (size_t i = first; i < file->tensors.count; i++) unused -= file->tensors.items[i].bytes;
    if (unused == 0) return TD_OK;
    return tdi_fail(error, TD_ERROR_FORMAT, "the offsets leave %" PRIu64 " bytes that belong to no tensor",
                    unused);
}

static void append_metadata(tdi_text *header, const td_metadata *item) {
    tdi_append_json_string(header, item->key, strlen(item->key));
    tdi_append(header, ":", 1);
    if (item->kind == TD_METADATA_STRING && !item->is_array) {
        tdi_append_metadata_json(header, item);
        return;
    }
    tdi_text value = {.allocator = header->allocator};
    tdi_append_metadata_json(&value, item);
    tdi_append_json_string(header, value.bytes, value.length);
    header->failed |= value.failed;
    tdi_text_free(&value);
}

static void append_tensor(tdi_text *header, const tdi_planned *tensor, uint64_t offset) {
    td_dims shape = tdi_planned_shape(tensor);
    tdi_append_json_string(header, tensor->name, strlen(tensor->name));
    tdi_print(header, ":{\"dtype\":\"%s\",\"shape\":[", dtype_words[tensor->dtype]);
    for (int axis = 0; axis < shape.count; axis++)
        tdi_print(header, "%s%" PRId64, axis ? "," : "", shape.values[axis]);
    tdi_print(header, "],\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", offset, offset + tensor->bytes);
}

// With no gaps allowed, this order is what aligns each tensor for readers that map the file.
static int widest_first(const void *left, const void *right) {
    const tdi_planned *a = left, *b = right;
    int difference = (int)td_dtype_size(b->dtype) - (int)td_dtype_size(a->dtype);
    return difference ? difference : (a->item > b->item) - (a->item < b->item);
}

td_status tdi_write_safetensors(tdi_saving *saving, const tdi_shard *shard, tdi_sink *sink, td_error *error) {
    const td_save_desc *desc = &saving->desc;
    for (size_t i = 0; i < shard->count; i++)
        if (strcmp(shard->tensors[i].name, METADATA_KEY) == 0)
            return tdi_fail(error, TD_ERROR_ARGUMENT, "safetensors reserves the name " METADATA_KEY);
    qsort(shard->tensors, shard->count, sizeof *shard->tensors, widest_first);

    tdi_text header = {.allocator = &desc->allocator};
    uint64_t size = 0, offset = 0;
    tdi_append(&header, &size, sizeof size);
    tdi_append(&header, "{", 1);
    for (size_t i = 0; i < desc->metadata_count; i++) {
        tdi_print(&header, "%s", i ? "," : "\"" METADATA_KEY "\":{");
        append_metadata(&header, &desc->metadata[i]);
    }
    if (desc->metadata_count) tdi_append(&header, "}", 1);
    for (size_t i = 0; i < shard->count; offset += shard->tensors[i++].bytes) {
        if (i > 0 || desc->metadata_count) tdi_append(&header, ",", 1);
        append_tensor(&header, &shard->tensors[i], offset);
    }
    tdi_print(&header, "}%*s", (int)(sizeof size - 1 - header.length % sizeof size), "");
    size = header.length - sizeof size;
    if (!header.failed && size > TDI_MAX_JSON_BYTES) {
        tdi_text_free(&header);
        return tdi_fail(error, TD_ERROR_LIMIT, "the header's %" PRIu64 " bytes exceed the limit of %d MiB",
                        size, TDI_MAX_JSON_BYTES >> 20);
    }
    if (!header.failed) memcpy(header.bytes, &size, sizeof size);
    TDI_TRY(tdi_write_text(&header, sink, error));
    for (size_t i = 0; i < shard->count; i++)
        TDI_TRY(tdi_write_tensor(saving, &shard->tensors[i], sink, error));
    return TD_OK;
}
