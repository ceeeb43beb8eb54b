#include "io/gguf.h"

#include <string.h>

#include "base/arith.h"

enum { VERSION = 3 };

static void append_32(tdi_text *header, uint32_t value) { tdi_append(header, &value, sizeof value); }
static void append_64(tdi_text *header, uint64_t value) { tdi_append(header, &value, sizeof value); }

static void append_string(tdi_text *header, const char *text, size_t size) {
    append_64(header, size);
    if (size > 0) tdi_append(header, text, size);
}

static uint32_t value_type(const td_metadata *item) {
    if (item->kind != TD_METADATA_NUMBER)
        return item->kind == TD_METADATA_STRING ? TDI_GGUF_STRING : TDI_GGUF_ARRAY;
    uint32_t type = 0;
    while (tdi_gguf_value_dtypes[type] != item->dtype) type++;
    return type;
}

static void append_values(tdi_text *header, const td_metadata *item) {
    append_32(header, value_type(item));
    if (item->is_array) append_64(header, item->count);
    const td_string *strings = item->values;
    for (size_t i = 0; i < item->count; i++) {
        size_t size = td_dtype_size(item->dtype);
        if (item->kind == TD_METADATA_NESTED)
            append_values(header, (const td_metadata *)item->values + i);
        else if (item->kind == TD_METADATA_STRING)
            append_string(header, strings[i].text, strings[i].size);
        else
            tdi_append(header, (const char *)item->values + i * size, size);
    }
}

static void append_metadata(tdi_text *header, const td_metadata *item) {
    append_string(header, item->key, strlen(item->key));
    if (item->is_array) append_32(header, TDI_GGUF_ARRAY);
    append_values(header, item);
}

// Metadata copied from a split file describes that file's split, not this one's.
static bool is_written(const td_metadata *item) {
    return strcmp(item->key, TDI_GGUF_SPLIT_NUMBER) != 0 && strcmp(item->key, TDI_GGUF_SPLIT_COUNT) != 0 &&
           strcmp(item->key, TDI_GGUF_SPLIT_TENSORS) != 0;
}

static void append_all_metadata(tdi_text *header, const td_save_desc *desc, const tdi_shard *shard) {
    uint16_t number = (uint16_t)shard->number, total = (uint16_t)shard->total;
    int32_t tensors = (int32_t)desc->count;
    const td_metadata split[] = {
        {TDI_GGUF_SPLIT_NUMBER, TD_METADATA_NUMBER, TD_U16, false, 1, &number},
        {TDI_GGUF_SPLIT_COUNT, TD_METADATA_NUMBER, TD_U16, false, 1, &total},
        {TDI_GGUF_SPLIT_TENSORS, TD_METADATA_NUMBER, TD_I32, false, 1, &tensors},
    };
    size_t own = shard->number == 0 ? desc->metadata_count : 0, added = total > 1 ? TDI_COUNT(split) : 0;
    uint64_t keys = added;
    for (size_t i = 0; i < own; i++) keys += is_written(&desc->metadata[i]);
    append_64(header, keys);
    for (size_t i = 0; i < own; i++)
        if (is_written(&desc->metadata[i])) append_metadata(header, &desc->metadata[i]);
    for (size_t i = 0; i < added; i++) append_metadata(header, &split[i]);
}

td_status tdi_write_gguf(tdi_saving *saving, const tdi_shard *shard, tdi_sink *sink, td_error *error) {
    const td_save_desc *desc = &saving->desc;
    // Only the first part has the metadata, so the others have the default alignment.
    uint64_t alignment, offset = 0;
    if (tdi_gguf_alignment(desc->metadata, shard->number == 0 ? desc->metadata_count : 0, &alignment, error))
        return error->status = TD_ERROR_ARGUMENT;

    tdi_text header = {.allocator = &desc->allocator};
    tdi_append(&header, "GGUF", 4);
    append_32(&header, VERSION);
    append_64(&header, shard->count);
    append_all_metadata(&header, desc, shard);
    for (size_t i = 0; i < shard->count; i++) {
        const tdi_planned *tensor = &shard->tensors[i];
        td_dims shape = tdi_planned_shape(tensor);
        append_string(&header, tensor->name, strlen(tensor->name));
        append_32(&header, (uint32_t)shape.count);
        for (int axis = shape.count; axis-- > 0;) append_64(&header, (uint64_t)shape.values[axis]);
        append_32(&header, (uint32_t)tdi_gguf_tensor_type(tensor->dtype));
        append_64(&header, offset);
        offset += (uint64_t)tdi_round_up((int64_t)tensor->bytes, (int64_t)alignment);
    }
    TDI_TRY(tdi_write_text(&header, sink, error));
    for (size_t i = 0; i < shard->count; i++) {
        TDI_TRY(tdi_sink_align(sink, alignment, error));
        TDI_TRY(tdi_write_tensor(saving, &shard->tensors[i], sink, error));
    }
    return tdi_sink_align(sink, alignment, error);
}
