// Streams listed tensors to the device.
#include <string.h>

#include "io/listing.h"
#include "io/system.h"

enum { PIECE_BYTES = 4 << 20 };

typedef struct {
    td_file *file;
    uint64_t done, total;
    const tdi_stored *tensor, *last; ///< The tensors from one to the other are still to load.
    tdi_source source;
    uint64_t position;
    void *pieces[2]; ///< The first is read next, while the second is uploaded.
    td_error cause;
} loading;

static void swap_bytes(unsigned char *bytes, size_t size, td_dtype dtype) {
    size_t width = td_dtype_size(dtype) / (dtype == TD_C64 || dtype == TD_C128 ? 2 : 1);
    for (unsigned char *word = bytes; word < bytes + size; word += width)
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            unsigned char held = word[low];
            word[low] = word[high];
            word[high] = held;
        }
}

static td_status report(loading *load) {
    const td_file_desc *desc = &load->file->desc;
    if (!desc->progress || desc->progress(desc->progress_user, load->tensor->name, load->done, load->total))
        return TD_OK;
    return tdi_fail(&load->cause, TD_ERROR_CANCELLED, "cancelled");
}

static size_t piece_size(uint64_t left) { return left < PIECE_BYTES ? (size_t)left : PIECE_BYTES; }

static void *next_piece(loading *load) {
    if (!load->pieces[0])
        load->pieces[0] = tdi_resize(&load->file->desc.allocator, NULL, piece_size(load->total));
    return load->pieces[0];
}

static void read_ahead(loading *load) {
    const tdi_stored *tensor = load->tensor;
    uint64_t position = load->position, left = tensor->offset + tensor->bytes - position;
    if (!left && tensor != load->last && tensor[1].part == tensor->part)
        position = tensor[1].offset, left = tensor[1].bytes;
    if (left && load->source.anticipate && next_piece(load))
        load->source.anticipate(load->source.user, position, load->pieces[0], piece_size(left));
}

static td_status read_piece(loading *load, const void **bytes, size_t *size) {
    *size = piece_size(load->tensor->offset + load->tensor->bytes - load->position);
    void *piece = next_piece(load);
    if (!piece) return tdi_fail_memory(&load->cause, "load");
    TDI_TRY(tdi_source_read(&load->source, load->position, piece, *size, &load->cause));
    load->position += *size;
    load->done += *size;
    if (load->source.anticipate) {
        load->pieces[0] = load->pieces[1];
        load->pieces[1] = piece;
    }
    read_ahead(load);
    if (load->tensor->big_endian) swap_bytes(piece, *size, load->tensor->dtype);
    *bytes = piece;
    return report(load);
}

static td_status lend_next(void *user, const void **bytes, size_t *size, td_error *error) {
    loading *load = user;
    return read_piece(load, bytes, size) == TD_OK ? TD_OK : tdi_pass(error, &load->cause);
}

static void end_loading(loading *load) {
    tdi_readers_rest(load->file->readers);
    for (size_t i = 0; i < TDI_COUNT(load->pieces); i++)
        tdi_free(&load->file->desc.allocator, load->pieces[i]);
}

static td_tensor *upload(loading *load, td_context *context) {
    const tdi_stored *tensor = load->tensor;
    td_dims shape = tdi_stored_shape(tensor), reversal = {.count = shape.count};
    if (!tensor->column_major) return td_from_lender(context, tensor->dtype, shape, lend_next, load);
    for (int axis = 0; axis < shape.count; axis++) {
        reversal.values[axis] = shape.count - 1 - axis;
        shape.values[axis] = tensor->shape[reversal.values[axis]];
    }
    return td_permute(td_from_lender(context, tensor->dtype, shape, lend_next, load), reversal);
}

static td_status check_supported(const td_file *file, const tdi_stored *tensor, td_error *error) {
    if (tensor->dtype != TD_DTYPE_DEFAULT) return TD_OK;
    td_error cause;
    if (tensor->refusal)
        tdi_fail(&cause, TD_ERROR_UNSUPPORTED, "%s.npy: %s; the other arrays load by name",
                 tdi_escaped(tensor->name).text, tensor->refusal);
    else
        tdi_fail(&cause, TD_ERROR_UNSUPPORTED, "tensor \"%s\" has the type %s, which is not supported",
                 tdi_escaped(tensor->name).text, tdi_escaped(tensor->dtype_name).text);
    return tdi_blame(error, file->parts.items[tensor->part].name, &cause);
}

// NULL on failure, with the whole message in the loading's `cause`.
static td_tensor *load_tensor(loading *load, td_context *context, const tdi_stored *tensor) {
    const td_file *file = load->file;
    td_error *cause = &load->cause;
    load->tensor = tensor;
    load->source = file->parts.items[tensor->part];
    load->position = tensor->offset;
    if (!file->archive.state ||
        file->archive.open_member(file->archive.state, tensor->member, &load->source, cause) == TD_OK) {
        td_tensor *loaded = upload(load, context);
        if (cause->status == TD_OK && td_check(loaded, cause) == TD_OK) return loaded;
    }
    if (tensor->name[0])
        tdi_fail(cause, cause->status, "tensor \"%s\": %s", tdi_escaped(tensor->name).text, cause->message);
    tdi_blame(cause, load->source.name, cause);
    return NULL;
}

static td_tensor *poison(td_context *context, const td_error *error) {
    return td_poison(context, error->status, error->message);
}

static td_tensor *refuse(const td_file *file, td_context *context, td_error *cause) {
    tdi_blame(cause, file->name, cause);
    return poison(context, cause);
}

td_tensor *td_file_load_at(td_file *file, td_context *context, size_t index) {
    if (!context) return NULL;
    if (!file) return td_poison(context, TD_ERROR_ARGUMENT, "load: the file is NULL");
    loading load = {.file = file};
    if (index >= file->tensors.count) {
        tdi_fail(&load.cause, TD_ERROR_ARGUMENT, "there is no tensor %zu among its %zu", index,
                 file->tensors.count);
        return refuse(file, context, &load.cause);
    }
    const tdi_stored *tensor = &file->tensors.items[index];
    if (check_supported(file, tensor, &load.cause) != TD_OK) return poison(context, &load.cause);
    load.total = tensor->bytes;
    load.last = tensor;
    td_scope scope = td_scope_begin(context);
    td_tensor *loaded = td_scope_end(scope, load_tensor(&load, context, tensor));
    end_loading(&load);
    return load.cause.status == TD_OK ? loaded : poison(context, &load.cause);
}

td_tensor *td_file_load(td_file *file, td_context *context, const char *name) {
    int64_t index = name ? td_file_find(file, name) : td_file_count(file) == 1 ? 0 : -1;
    if (!file || !context || index >= 0) return td_file_load_at(file, context, (size_t)index);
    td_error cause;
    if (name)
        tdi_fail(&cause, TD_ERROR_ARGUMENT, "it has no tensor named \"%s\"", tdi_escaped(name).text);
    else
        tdi_fail(&cause, TD_ERROR_ARGUMENT, "it has %zu tensors; name one", file->tensors.count);
    return refuse(file, context, &cause);
}

// A scope can hand on only one tensor. So each is retained past the scope that would free them all on
// failure, and then given to the caller's scope by way of a new handle.
static td_status load_retained(loading *load, td_context *context, td_tensor **tensors) {
    for (size_t i = 0; i < load->file->tensors.count && load->cause.status == TD_OK; i++) {
        td_scope scope = td_scope_begin(context);
        tensors[i] = td_retain(load_tensor(load, context, &load->file->tensors.items[i]));
        td_scope_end(scope, NULL);
    }
    return load->cause.status;
}

td_status td_file_load_all(td_file *file, td_context *context, td_tensor **tensors, td_error *error) {
    size_t count = td_file_count(file);
    if (!file || !context || (!tensors && count > 0))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "load: the file, the context or the array is NULL");
    loading load = {.file = file};
    for (size_t i = 0; i < count; i++) tensors[i] = NULL;
    for (size_t i = 0; i < count; i++) {
        TDI_TRY(check_supported(file, &file->tensors.items[i], error));
        load.total += file->tensors.items[i].bytes;
        load.last = &file->tensors.items[i];
    }
    td_status status = load_retained(&load, context, tensors);
    end_loading(&load);
    for (size_t i = 0; i < count; i++) {
        td_tensor *retained = tensors[i];
        if (status == TD_OK) {
            tensors[i] = td_scope_end(td_scope_begin(context), retained);
            if ((status = td_check(tensors[i], &load.cause)) != TD_OK)
                tdi_blame(&load.cause, file->name, &load.cause);
        }
        td_release(retained);
    }
    for (size_t i = 0; i < count && status != TD_OK; i++) tensors[i] = NULL;
    return status == TD_OK ? TD_OK : tdi_pass(error, &load.cause);
}
