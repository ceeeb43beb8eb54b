#include "io/listing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"

td_file *tdi_file_create(const td_file_desc *desc) {
    td_file *file = tdi_alloc(&desc->allocator, sizeof *file);
    if (!file) return NULL;
    file->desc = *desc;
    file->arena.allocator = &file->desc.allocator;
    return file;
}

void td_file_close(td_file *file) {
    if (!file) return;
    td_allocator allocator = file->desc.allocator;
    if (file->archive.close) file->archive.close(file->archive.state);
    for (size_t i = 0; i < file->parts.count; i++)
        if (file->parts.items[i].close) file->parts.items[i].close(file->parts.items[i].user);
    tdi_free(&allocator, file->parts.items);
    tdi_free(&allocator, file->tensors.items);
    tdi_free(&allocator, file->metadata.items);
    tdi_arena_free(&file->arena);
    tdi_free(&allocator, file);
}

td_status tdi_fail_listing(td_error *error) {
    return tdi_fail(error, TD_ERROR_LIMIT, "names and metadata exceed the limit of %d MiB",
                    TDI_MAX_LISTING_BYTES >> 20);
}

void *tdi_keep(td_file *file, uint64_t count, size_t size, td_error *error) {
    if (count > (TDI_MAX_LISTING_BYTES - file->kept_bytes) / size) {
        tdi_fail_listing(error);
        return NULL;
    }
    file->kept_bytes += (size_t)count * size;
    void *memory = tdi_arena_alloc(&file->arena, (size_t)count * size);
    if (!memory) tdi_fail_memory(error, "open");
    return memory;
}

enum { BLOCK = 16 * 1024, LONGEST_SHARED = BLOCK / 16 };

// The end of a block is unused if the next text does not fit.
uint64_t tdi_kept_text_bytes(uint64_t size) { return size + 1 + (size < LONGEST_SHARED ? size / 15 + 1 : 0); }

char *tdi_keep_text(td_file *file, const char *text, uint64_t size, td_error *error) {
    char *copy;
    if (size >= LONGEST_SHARED) {
        copy = tdi_keep(file, size == UINT64_MAX ? size : size + 1, 1, error);
    } else {
        if (size >= file->spare_size) {
            if (!(file->spare_text = tdi_keep(file, BLOCK, 1, error))) return NULL;
            file->spare_size = BLOCK;
        }
        copy = file->spare_text;
        file->spare_text += size + 1;
        file->spare_size -= (size_t)size + 1;
    }
    return copy && text ? memcpy(copy, text, (size_t)size) : copy;
}

td_status tdi_fail_rank(td_error *error, const char *name, uint64_t rank) {
    return tdi_fail(error, TD_ERROR_LIMIT,
                    "tensor \"%s\" has %" PRIu64 " axes, which exceeds the limit of %d",
                    tdi_escaped(name).text, rank, TD_MAX_RANK);
}

td_status tdi_set_shape(td_file *file, tdi_stored *tensor, td_dims shape, uint64_t block,
                        uint64_t block_bytes, td_error *error) {
    // An empty tensor's other lengths must fit too, or its strides would overflow.
    int64_t elements = 1, bytes = 0;
    bool fits = true, empty = false;
    for (int axis = 0; axis < shape.count; axis++) {
        int64_t length = shape.values[axis];
        empty |= length == 0;
        fits = fits && length >= 0 && tdi_checked_multiply(elements, tdi_max(length, 1), &elements);
    }
    if (!fits || !tdi_checked_multiply(elements / (int64_t)block, (int64_t)block_bytes, &bytes))
        return tdi_fail(error, TD_ERROR_FORMAT,
                        "the size of tensor \"%s\" overflows or is negative: shape %s",
                        tdi_escaped(tensor->name).text, tdi_show(shape).text);
    if ((shape.count ? shape.values[shape.count - 1] : 1) % (int64_t)block != 0)
        return tdi_fail(error, TD_ERROR_FORMAT,
                        "tensor \"%s\" has shape %s, whose rows are not whole %s blocks of %" PRIu64,
                        tdi_escaped(tensor->name).text, tdi_show(shape).text, tensor->dtype_name, block);
    int64_t *lengths = tdi_keep(file, (uint64_t)shape.count, sizeof *lengths, error);
    if (!lengths) return error->status;
    tensor->shape = memcpy(lengths, shape.values, (size_t)shape.count * sizeof *lengths);
    tensor->rank = (uint8_t)shape.count;
    tensor->bytes = empty ? 0 : (uint64_t)bytes;
    return TD_OK;
}

td_dims tdi_stored_shape(const tdi_stored *tensor) {
    td_dims shape = {.count = tensor->rank};
    memcpy(shape.values, tensor->shape, tensor->rank * sizeof *tensor->shape);
    return shape;
}

td_status tdi_place(tdi_stored *tensor, const tdi_source *source, uint64_t start, uint64_t offset,
                    td_error *error) {
    uint64_t room = start < source->size ? source->size - start : 0;
    if (offset > room || tensor->bytes > room - offset)
        return tdi_fail(error, TD_ERROR_FORMAT,
                        "truncated file or out-of-range offsets: tensor \"%s\" takes %" PRIu64
                        " bytes at offset %" PRIu64 ", which exceeds the file's %" PRIu64 " bytes of data",
                        tdi_escaped(tensor->name).text, tensor->bytes, offset, room);
    tensor->offset = tensor->extent_at = start + offset;
    tensor->extent = tensor->bytes;
    return TD_OK;
}

td_status tdi_add_tensor(td_file *file, tdi_stored tensor, td_error *error) {
    if (file->tensors.count == TDI_MAX_TENSORS)
        return tdi_fail(error, TD_ERROR_LIMIT, "the count of tensors exceeds the limit of %d",
                        TDI_MAX_TENSORS);
    if (strlen(tensor.name) > TDI_MAX_NAME_BYTES)
        return tdi_fail(error, TD_ERROR_LIMIT, "the name \"%s\" exceeds the limit of %d bytes",
                        tdi_escaped(tensor.name).text, TDI_MAX_NAME_BYTES);
    tensor.part = (uint32_t)file->parts.count - 1;
    tensor.ordinal = (uint32_t)file->tensors.count;
    return TDI_PUSH(&file->desc.allocator, file->tensors, tensor) ? TD_OK : tdi_fail_memory(error, "open");
}

td_status tdi_add_metadata(td_file *file, td_metadata item, td_error *error) {
    if (file->metadata.count == TDI_MAX_KEYS)
        return tdi_fail(error, TD_ERROR_LIMIT, "the count of metadata keys exceeds the limit of %d",
                        TDI_MAX_KEYS);
    return TDI_PUSH(&file->desc.allocator, file->metadata, item) ? TD_OK : tdi_fail_memory(error, "open");
}

static int compare_places(const void *left, const void *right) {
    const tdi_stored *a = left, *b = right;
    if (a->extent_at != b->extent_at) return a->extent_at < b->extent_at ? -1 : 1;
    if (a->extent != b->extent) return a->extent < b->extent ? -1 : 1;
    return (a->ordinal > b->ordinal) - (a->ordinal < b->ordinal);
}

td_status tdi_order_by_data(td_file *file, size_t first, td_error *error) {
    if (first == file->tensors.count) return TD_OK;
    qsort(file->tensors.items + first, file->tensors.count - first, sizeof(tdi_stored), compare_places);
    const tdi_stored *previous = NULL;
    for (size_t i = first; i < file->tensors.count; i++) {
        const tdi_stored *tensor = &file->tensors.items[i];
        if (tensor->extent == 0) continue;
        if (previous && tensor->extent_at - previous->extent_at < previous->extent)
            return tdi_fail(error, TD_ERROR_FORMAT,
                            "overlapping offsets: tensor \"%s\" starts at byte %" PRIu64 ", inside \"%s\"",
                            tdi_escaped(tensor->name).text, tensor->extent_at,
                            tdi_escaped(previous->name).text);
        previous = tensor;
    }
    return TD_OK;
}

// Each argument points to a pointer to a struct that begins with its name.
static int compare_names(const void *left, const void *right) {
    return strcmp(**(const char *const *const *)left, **(const char *const *const *)right);
}

static td_status sort_names(const void **sorted, const void *items, size_t count, size_t stride,
                            const char *what, td_error *error) {
    for (size_t i = 0; i < count; i++) sorted[i] = (const char *)items + i * stride;
    qsort(sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 1; i < count; i++)
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return tdi_fail(error, TD_ERROR_FORMAT, "duplicate name: two %s are called \"%s\"", what,
                            tdi_escaped(*(const char *const *)sorted[i]).text);
    return TD_OK;
}

td_status tdi_check_unique(const td_allocator *allocator, const void *items, size_t count, size_t stride,
                           const char *what, td_error *error) {
    const void **sorted = tdi_alloc(allocator, count * sizeof *sorted);
    if (!sorted) return tdi_fail_memory(error, "checking names");
    td_status status = sort_names(sorted, items, count, stride, what, error);
    tdi_free(allocator, sorted);
    return status;
}

td_status tdi_index_names(td_file *file, td_error *error) {
    if (!(file->by_name = tdi_keep(file, file->tensors.count, sizeof(void *), error))) return error->status;
    TDI_TRY(sort_names((const void **)file->by_name, file->tensors.items, file->tensors.count,
                       sizeof(tdi_stored), "tensors", error));
    return tdi_check_unique(&file->desc.allocator, file->metadata.items, file->metadata.count,
                            sizeof(td_metadata), "metadata keys", error);
}

td_format td_file_format(const td_file *file) { return file ? file->format : TD_FORMAT_DEFAULT; }
size_t td_file_count(const td_file *file) { return file ? file->tensors.count : 0; }

int64_t td_file_find(const td_file *file, const char *name) {
    if (!file || !name) return -1;
    const char *const *key = &name;
    const tdi_stored *const *found =
        bsearch(&key, file->by_name, file->tensors.count, sizeof(void *), compare_names);
    return found ? *found - file->tensors.items : -1;
}

bool td_file_describe(const td_file *file, size_t index, td_file_entry *entry) {
    if (index >= td_file_count(file)) return false;
    const tdi_stored *tensor = &file->tensors.items[index];
    td_file_entry whole = {.name = tensor->name,
                           .dtype_name = tensor->dtype_name,
                           .dtype = tensor->dtype,
                           .shape = tdi_stored_shape(tensor),
                           .bytes = tensor->bytes};
    tdi_write_descriptor(entry, &whole, sizeof whole);
    return true;
}

const td_metadata *td_file_metadata(const td_file *file, size_t *count) {
    if (count) *count = file ? file->metadata.count : 0;
    return file ? file->metadata.items : NULL;
}

const td_metadata *td_file_find_metadata(const td_file *file, const char *key) {
    for (size_t i = 0; file && key && i < file->metadata.count; i++)
        if (strcmp(file->metadata.items[i].key, key) == 0) return &file->metadata.items[i];
    return NULL;
}
