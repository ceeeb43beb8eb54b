// Checks what is to be saved, divides it into shards, and sends each to its destination.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "io/formats.h"
#include "io/metadata.h"
#include "io/shards.h"
#include "io/system.h"

static td_status check_name(const char *name, const char *what, size_t index, td_error *error) {
    if (!name) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s %zu has no name", what, index);
    if (strlen(name) > TDI_MAX_NAME_BYTES || !tdi_is_utf8(name, strlen(name)))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "the name \"%s\" is not UTF-8 of at most %d bytes",
                        tdi_escaped(name).text, TDI_MAX_NAME_BYTES);
    return TD_OK;
}

static td_status check_metadata(const td_save_desc *desc, const tdi_format *format, td_error *error) {
    if (desc->metadata_count > 0 && !format->has_metadata)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s has no metadata", format->name);
    enum { SPLIT_KEYS = 6 }; // Those of a split GGUF's first part, and of the one being read.
    if (desc->metadata_count + (desc->shard_bytes ? SPLIT_KEYS : 0) > TDI_MAX_KEYS)
        return tdi_fail(error, TD_ERROR_LIMIT, "the count of metadata keys exceeds the limit of %d",
                        TDI_MAX_KEYS);
    for (size_t i = 0; i < desc->metadata_count; i++) {
        TDI_TRY(check_name(desc->metadata[i].key, "metadata item", i, error));
        if (!tdi_metadata_is_valid(&desc->metadata[i]))
            return tdi_fail(error, TD_ERROR_ARGUMENT,
                            "the kind, dtype, count and values of metadata \"%s\" do not agree",
                            tdi_escaped(desc->metadata[i].key).text);
    }
    return tdi_check_unique(&desc->allocator, desc->metadata, desc->metadata_count, sizeof(td_metadata),
                            "metadata keys", error);
}

// A view that cuts through blocks, such as a transpose, has values but no blocks to save.
static bool has_whole_blocks(td_tensor *x) {
    td_scope scope = td_scope_begin(td_context_of(x));
    td_status status = td_check(td_bitcast(x, TD_U8), NULL);
    td_scope_end(scope, NULL);
    return status == TD_OK || status == TD_ERROR_MEMORY;
}

static bool count_bytes(td_dtype dtype, td_dims shape, int64_t *bytes) {
    int64_t elements = 1, block = (int64_t)td_dtype_block(dtype);
    if (shape.count < 0 || shape.count > TD_MAX_RANK) return false;
    for (int axis = 0; axis < shape.count; axis++)
        if (shape.values[axis] < 0 || !tdi_checked_multiply(elements, shape.values[axis], &elements))
            return false;
    return (shape.count ? shape.values[shape.count - 1] : 1) % block == 0 &&
           tdi_checked_multiply(elements / block, (int64_t)td_dtype_size(dtype), bytes);
}

static td_status plan_tensor(tdi_saving *saving, const tdi_format *format, size_t index, td_error *error) {
    const td_save_desc *desc = &saving->desc;
    const td_save_item *item = &desc->items[index];
    if (format->has_names) TDI_TRY(check_name(item->name, "tensor", index, error));
    if (item->tensor || !desc->produce) TDI_TRY(td_check(item->tensor, error));
    tdi_planned *planned = &saving->tensors[index];
    *planned = (tdi_planned){format->has_names ? item->name : "", item,
                             item->tensor ? td_dtype_of(item->tensor) : item->dtype, 0};
    bool is_quantized = td_dtype_block(planned->dtype) > 1;
    if ((!format->holds(planned->dtype) && (is_quantized || planned->dtype == TD_BF16)) ||
        (is_quantized && item->tensor && !has_whole_blocks(item->tensor)))
        planned->dtype = TD_F32;
    if (!format->holds(planned->dtype))
        return tdi_fail(error, TD_ERROR_DTYPE, "%s cannot hold tensor \"%s\", whose dtype is %s",
                        format->name, tdi_escaped(planned->name).text,
                        td_dtype_name(planned->dtype) ? td_dtype_name(planned->dtype) : "unknown");
    int64_t bytes, total;
    td_dims shape = tdi_planned_shape(planned);
    if (!count_bytes(planned->dtype, shape, &bytes) ||
        !tdi_checked_add((int64_t)saving->total, bytes, &total) || total > INT64_MAX / 2)
        return tdi_fail(error, TD_ERROR_SHAPE, "tensor \"%s\" cannot have shape %s in %s",
                        tdi_escaped(planned->name).text, tdi_show(shape).text, td_dtype_name(planned->dtype));
    planned->bytes = (uint64_t)bytes;
    saving->total = (uint64_t)total;
    return TD_OK;
}

// What a reader keeps of the values.
static uint64_t listed_bytes(const td_metadata *item) {
    if (item->kind == TD_METADATA_NUMBER) return item->count * td_dtype_size(item->dtype);
    uint64_t bytes = 0;
    for (size_t i = 0; i < item->count; i++)
        bytes += item->kind == TD_METADATA_STRING
                     ? sizeof(td_string) + tdi_kept_text_bytes(((const td_string *)item->values)[i].size)
                     : sizeof(td_metadata) + listed_bytes((const td_metadata *)item->values + i);
    return bytes;
}

// Refuses a listing that a reader would refuse for its size.
static td_status check_listing(const tdi_saving *saving, td_error *error) {
    enum { PATHS = 1 << 20, ZIP_ENTRY = 46 + 28 + sizeof ".npy", ZIP_TAIL = 1 << 17 };
    const td_save_desc *desc = &saving->desc;
    uint64_t bytes = PATHS, directory = ZIP_TAIL, mentions = desc->shard_bytes ? 2 : 1;
    for (size_t i = 0; i < desc->count; i++) {
        size_t length = strlen(saving->tensors[i].name);
        bytes += mentions * tdi_kept_text_bytes(length) + sizeof(void *) +
                 (size_t)tdi_planned_shape(&saving->tensors[i]).count * sizeof(int64_t);
        directory += ZIP_ENTRY + length;
    }
    for (size_t i = 0; i < desc->metadata_count; i++)
        bytes += tdi_kept_text_bytes(strlen(desc->metadata[i].key)) + listed_bytes(&desc->metadata[i]);
    if (desc->format == TD_FORMAT_NPZ && directory > TDI_MAX_ZIP_DIRECTORY_BYTES)
        return tdi_fail(error, TD_ERROR_LIMIT, "the zip directory exceeds the limit of %d MiB",
                        TDI_MAX_ZIP_DIRECTORY_BYTES >> 20);
    return bytes <= TDI_MAX_LISTING_BYTES ? TD_OK : tdi_fail_listing(error);
}

static td_status plan(tdi_saving *saving, td_error *error) {
    td_save_desc *desc = &saving->desc;
    if (desc->format == TD_FORMAT_DEFAULT && desc->path && strchr(desc->path, '.'))
        desc->format = td_format_from_name(desc->path);
    const tdi_format *format = tdi_format_of(desc->format);
    if (!format)
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "no format is given, and the name does not end in .npy, .npz, .safetensors or .gguf");
    if (!format->has_names && desc->count != 1)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s holds one tensor, not %zu", format->name, desc->count);
    if (desc->count > TDI_MAX_TENSORS)
        return tdi_fail(error, TD_ERROR_LIMIT, "the count of tensors exceeds the limit of %d",
                        TDI_MAX_TENSORS);
    if (desc->compress && desc->format != TD_FORMAT_NPZ)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "only npz can be compressed, not %s", format->name);
    if (desc->shard_bytes && (!format->has_shards || desc->write || desc->bytes))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "only safetensors and GGUF files at a path can be split");

    if (!(saving->tensors = tdi_alloc(&desc->allocator, desc->count * sizeof *saving->tensors)))
        return tdi_fail_memory(error, "save");
    for (size_t i = 0; i < desc->count; i++) TDI_TRY(plan_tensor(saving, format, i, error));
    td_status status = tdi_check_unique(&desc->allocator, saving->tensors, desc->count, sizeof(tdi_planned),
                                        "tensors", error);
    if (status == TD_OK) status = check_metadata(desc, format, error);
    if (status == TD_OK) status = check_listing(saving, error);
    // A duplicate is the caller's mistake here, not a file's.
    return status == TD_ERROR_FORMAT ? (error->status = TD_ERROR_ARGUMENT) : status;
}

// Returns the number of shards, and describes them unless `shards` is NULL.
static size_t divide(const tdi_saving *saving, tdi_shard *shards, size_t total) {
    uint64_t limit = saving->desc.shard_bytes ? saving->desc.shard_bytes : UINT64_MAX;
    size_t count = 0, end = 0;
    do {
        size_t first = end;
        for (uint64_t bytes = 0; end < saving->desc.count; end++)
            if ((bytes += saving->tensors[end].bytes) > limit && end > first) break;
        if (shards)
            shards[count] =
                (tdi_shard){saving->tensors + first, end - first, (uint32_t)count, (uint32_t)total};
        count++;
    } while (end < saving->desc.count);
    return count;
}

// Writes shard `number`, or the index if that is past the last.
static td_status write_draft(tdi_saving *saving, const tdi_shard *shards, size_t number,
                             tdi_replacement **draft, td_error *error) {
    const td_save_desc *desc = &saving->desc;
    bool is_index = number == shards->total;
    tdi_text path = {.allocator = &desc->allocator};
    if (is_index || shards->total == 1)
        tdi_print(&path, "%s%s", desc->path, is_index ? TDI_INDEX_ENDING : "");
    else
        tdi_append_shard_path(&path, desc->path, &shards[number]);
    tdi_sink sink;
    if (path.failed)
        tdi_fail_memory(error, "save");
    else
        *draft = tdi_replacement_create(&desc->allocator, tdi_string(&path), &sink, error);
    tdi_text_free(&path);
    if (!*draft) return error->status;
    TDI_TRY(is_index
                ? tdi_write_index(saving, desc->path + tdi_folder_length(desc->path), shards, &sink, error)
                : tdi_format_of(desc->format)->write(saving, &shards[number], &sink, error));
    return tdi_replacement_finish(*draft, error);
}

// No file is replaced until all are whole, and an index comes after its shards.
static td_status save_at_path(tdi_saving *saving, td_error *error) {
    const td_save_desc *desc = &saving->desc;
    size_t total = divide(saving, NULL, 0),
           files = total + (total > 1 && desc->format == TD_FORMAT_SAFETENSORS);
    if (total > TDI_MAX_SHARDS)
        return tdi_fail(error, TD_ERROR_LIMIT, "%zu shards exceed the limit of %d", total, TDI_MAX_SHARDS);
    tdi_shard *shards = tdi_alloc(&desc->allocator, total * sizeof *shards);
    tdi_replacement **drafts = tdi_alloc(&desc->allocator, files * sizeof(tdi_replacement *));
    td_status status = shards && drafts ? TD_OK : tdi_fail_memory(error, "save");
    if (shards && drafts) {
        divide(saving, shards, total);
        for (size_t i = 0; i < files && status == TD_OK; i++)
            status = write_draft(saving, shards, i, &drafts[i], error);
        for (size_t i = 0; i < files && status == TD_OK; i++)
            status = tdi_replacement_publish(drafts[i], error);
        for (size_t i = 0; i < files; i++) tdi_replacement_destroy(drafts[i]);
    }
    tdi_free(&desc->allocator, shards);
    tdi_free(&desc->allocator, drafts);
    return status;
}

typedef TDI_LIST(char) byte_list;

static td_status write_to_memory(void *user, uint64_t offset, const void *data, size_t size,
                                 td_error *error) {
    byte_list *bytes = user;
    size_t end = (size_t)offset + size;
    if (end > bytes->count) {
        if (!TDI_RESERVE(&(td_allocator){0}, *bytes, end - bytes->count))
            return tdi_fail_memory(error, "save");
        bytes->count = end;
    }
    memcpy(bytes->items + offset, data, size);
    return TD_OK;
}

void td_bytes_free(td_bytes *bytes) {
    if (!bytes) return;
    free(bytes->data);
    *bytes = (td_bytes){0};
}

static td_status save_to_caller(tdi_saving *saving, td_error *error) {
    const td_save_desc *desc = &saving->desc;
    byte_list bytes = {0};
    tdi_sink sink =
        desc->write ? (tdi_sink){desc->write, desc->write_user, 0} : (tdi_sink){write_to_memory, &bytes, 0};
    tdi_shard whole = {saving->tensors, desc->count, 0, 1};
    td_status status = tdi_format_of(desc->format)->write(saving, &whole, &sink, error);
    if (status == TD_OK && !desc->write)
        *desc->bytes = (td_bytes){bytes.items, bytes.count};
    else
        free(bytes.items);
    return status;
}

td_status td_save_all(const td_save_desc *given, td_error *error) {
    tdi_saving saving = {0};
    const td_save_desc *desc = &saving.desc;
    if (!tdi_read_descriptor(&saving.desc, sizeof saving.desc, given) ||
        (!desc->path && !desc->write && !desc->bytes))
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "save: the descriptor needs its struct_size, and a path, bytes or a writer");
    if ((desc->count && !desc->items) || (desc->metadata_count && !desc->metadata) ||
        (desc->produce && !desc->context))
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "save: the items, the metadata or the context for `produce` is NULL");
    td_error cause = {0};
    td_status status = plan(&saving, &cause);
    if (status == TD_OK)
        status = desc->write || desc->bytes ? save_to_caller(&saving, &cause) : save_at_path(&saving, &cause);
    tdi_free(&desc->allocator, saving.tensors);
    tdi_free(&desc->allocator, saving.piece);
    return status == TD_OK ? TD_OK
                           : tdi_blame(error,
                                       desc->path    ? desc->path
                                       : desc->write ? "<writer>"
                                                     : "<memory>",
                                       &cause);
}

td_status td_save(const char *path, td_tensor *x, td_error *error) {
    td_save_item item = {.name = "arr_0", .tensor = x};
    return td_save_all(
        &(td_save_desc){.struct_size = sizeof(td_save_desc), .path = path, .items = &item, .count = 1},
        error);
}
