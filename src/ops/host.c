// Host data in any layout, files, and moves between contexts.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/path.h"
#include "ops/ops.h"
#include "ops/strided.h"
#include "run/share.h"
#include "run/transfer.h"

static td_dims packed_strides(td_dims shape, bool last_is_fastest) {
    td_dims strides = {.count = shape.count};
    uint64_t stride = 1;
    for (int i = 0; i < shape.count && shape.count <= TD_MAX_RANK; i++) {
        int axis = last_is_fastest ? shape.count - 1 - i : i;
        strides.values[axis] = (int64_t)stride;
        stride *= (uint64_t)tdi_max(shape.values[axis], 1);
    }
    return strides;
}

td_dims td_row_major(td_dims shape) { return packed_strides(shape, true); }
td_dims td_column_major(td_dims shape) { return packed_strides(shape, false); }

static td_status check_layout(const char *op, td_dtype dtype, td_dims shape, td_dims strides, int64_t offset,
                              const void *data, size_t size, tdi_view *view, td_error *error) {
    TDI_TRY(tdi_check_dtype(op, dtype, error));
    if (tdi_is_quantized(dtype))
        return tdi_fail(error, TD_ERROR_DTYPE, "%s: the blocks of %s have no strides", op,
                        td_dtype_name(dtype));
    TDI_TRY(tdi_strided_view(op, shape, strides, offset, view, error));
    if (!data && tdi_view_size(view)) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the data is NULL", op);
    return tdi_check_reach(op, dtype, view, size, error);
}

/// Visits a view's elements in row-major order.
typedef struct {
    const tdi_view *view;
    char *data;
    size_t element_size;
    int64_t position, index[TD_MAX_RANK];
} walk;

static char *next_element(walk *at) {
    char *element = at->data + (size_t)at->position * at->element_size;
    const tdi_view *view = at->view;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        if (++at->index[axis] < view->shape[axis]) {
            at->position += view->strides[axis];
            break;
        }
        at->position -= view->strides[axis] * (view->shape[axis] - 1);
        at->index[axis] = 0;
    }
    return element;
}

static td_status gather(void *user, void *into, size_t size, td_error *error) {
    (void)error;
    walk *at = user;
    for (size_t done = 0; done < size; done += at->element_size)
        memcpy((char *)into + done, next_element(at), at->element_size);
    return TD_OK;
}

td_tensor *td_from_host_strided(td_context *context, td_dtype dtype, td_dims shape, td_dims strides,
                                int64_t offset, const void *data, size_t size) {
    if (!context) return NULL;
    tdi_view view;
    TDI_CHECK(context,
              check_layout("from_host_strided", dtype, shape, strides, offset, data, size, &view, &error));
    int64_t count = tdi_view_size(&view), least, greatest;
    size_t element_size = td_dtype_size(dtype);
    if (!count) return td_from_host(context, dtype, shape, data, 0);
    tdi_view_reach(&view, &least, &greatest);
    int64_t span = greatest - least + 1;
    if (span > count) {
        walk at = {&view, (char *)data, element_size, view.offset, {0}};
        return td_from_reader(context, dtype, shape, gather, &at);
    }
    // Without gaps the bytes go up as they are, and the tensor keeps their strides.
    td_scope scope = td_scope_begin(context);
    td_tensor *all =
        td_from_host(context, dtype, TD_DIMS(span), (const char *)data + (size_t)least * element_size,
                     (size_t)span * element_size);
    view.offset -= least;
    return td_scope_end(scope, tdi_is_poison(all) ? all : tdi_view_of(all, dtype, &view));
}

// Flips and reorders the axes of both alike, so that the host's elements come in the order of their
// addresses.
static void follow_memory(tdi_view *host, tdi_view *source) {
    tdi_view *both[] = {host, source};
    for (int axis = 0; axis < host->rank; axis++) {
        for (int i = 0, flips = host->strides[axis] < 0; i < 2 && flips; i++) {
            both[i]->offset += both[i]->strides[axis] * (both[i]->shape[axis] - 1);
            both[i]->strides[axis] *= -1;
        }
        for (int at = axis; at > 0 && host->strides[at - 1] < host->strides[at]; at--)
            for (int i = 0; i < 2; i++) {
                int64_t length = both[i]->shape[at], stride = both[i]->strides[at];
                both[i]->shape[at] = both[i]->shape[at - 1], both[i]->strides[at] = both[i]->strides[at - 1];
                both[i]->shape[at - 1] = length, both[i]->strides[at - 1] = stride;
            }
    }
}

static td_status read_in_order(td_tensor *x, walk *at, td_error *error) {
    size_t bytes = (size_t)td_size(x) * at->element_size;
    if (tdi_view_is_contiguous(at->view)) return td_read(x, next_element(at), bytes, error);
    char *packed = tdi_resize(&x->context->allocator, NULL, bytes);
    if (!packed) return tdi_fail_memory(error, "read_strided");
    td_status status = td_read(x, packed, bytes, error);
    for (size_t done = 0; status == TD_OK && done < bytes; done += at->element_size)
        memcpy(next_element(at), packed + done, at->element_size);
    tdi_free(&x->context->allocator, packed);
    return status;
}

td_status td_read_strided(td_tensor *x, td_dims strides, int64_t offset, void *data, size_t size,
                          td_error *error) {
    TDI_TRY(tdi_tensor_check(x, "read_strided", true, error));
    td_dtype dtype = tdi_value_dtype(td_dtype_of(x));
    tdi_view host, source = x->edge.view;
    TDI_TRY(check_layout("read_strided", dtype, td_shape(x), strides, offset, data, size, &host, error));
    if (!td_size(x)) return TD_OK;
    if (tdi_view_may_overlap(&host))
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "read_strided: with the strides %s, elements of the shape %s may share a place",
                        tdi_show(strides).text, tdi_show(td_shape(x)).text);
    follow_memory(&host, &source);
    td_scope scope = td_scope_begin(x->context);
    td_tensor *ordered = tdi_view_of(x, x->edge.dtype, &source);
    walk at = {&host, data, td_dtype_size(dtype), host.offset, {0}};
    td_status status = tdi_is_poison(ordered) ? td_check(ordered, error) : read_in_order(ordered, &at, error);
    td_scope_end(scope, NULL);
    return status;
}

#ifndef __wasm__
#if defined(_WIN32) && !defined(fseeko)
#define fseeko _fseeki64
#define ftello _ftelli64
#endif

typedef struct {
    FILE *stream;
    const char *path;
} open_file;

static td_status read_file(void *user, void *into, size_t size, td_error *error) {
    open_file *file = user;
    if (fread(into, 1, size, file->stream) == size) return TD_OK;
    return tdi_fail(error, TD_ERROR_IO, "from_file: %s: %s", file->path,
                    ferror(file->stream) ? strerror(errno) : "the file ends too soon");
}

// Before any device memory is taken for a size that the file cannot fill.
static td_status seek(open_file *file, uint64_t offset, uint64_t bytes, td_error *error) {
    int64_t length = fseeko(file->stream, 0, SEEK_END) == 0 ? ftello(file->stream) : -1;
    if (length >= 0 && (offset > (uint64_t)length || bytes > (uint64_t)length - offset))
        return tdi_fail(error, TD_ERROR_IO,
                        "from_file: %s has %" PRId64 " bytes, too few for %" PRIu64 " at offset %" PRIu64,
                        file->path, length, bytes, offset);
    if (length >= 0 && fseeko(file->stream, (int64_t)offset, SEEK_SET) == 0) return TD_OK;
    return tdi_fail(error, TD_ERROR_IO, "from_file: %s: %s", file->path, strerror(errno));
}

td_tensor *td_from_file(td_context *context, td_dtype dtype, td_dims shape, const char *path,
                        uint64_t byte_offset) {
    if (!context) return NULL;
    tdi_view view;
    TDI_CHECK(context, tdi_check_dtype("from_file", dtype, &error));
    TDI_CHECK(context, tdi_strided_view("from_file", shape, TD_NO_DIMS, 0, &view, &error));
    if (!path) return tdi_refuse(context, TD_ERROR_ARGUMENT, "from_file: the path is NULL");
    open_file file = {tdi_open_stream(path), path};
    if (!file.stream) return tdi_refuse(context, TD_ERROR_IO, "from_file: %s: %s", path, strerror(errno));
    td_error error;
    bool fits =
        seek(&file, byte_offset, (uint64_t)tdi_byte_count(dtype, tdi_view_size(&view)), &error) == TD_OK;
    td_tensor *result =
        fits ? td_from_reader(context, dtype, shape, read_file, &file) : tdi_poison_with(context, &error);
    fclose(file.stream);
    return result;
}
#endif

typedef struct {
    td_context *context;
    tdi_storage *storage;
    int64_t offset;
} departure;

static td_status read_storage(void *user, void *into, size_t size, td_error *error) {
    departure *from = user;
    from->offset += (int64_t)size;
    return tdi_download_now(from->context, from->storage, from->offset - (int64_t)size, into, size, error);
}

static td_tensor *carry(td_tensor *whole, departure *from, td_context *context) {
    TDI_CHECK(context, tdi_context_check(context, "to_context", false, &error));
    if (context->recording || !td_size(whole) ||
        !tdi_gpu_shares_device(context->graph.gpu, from->context->graph.gpu))
        return td_from_reader(context, td_dtype_of(whole), td_shape(whole), read_storage, from);
    td_tensor *moved = tdi_empty(context, td_dtype_of(whole), td_shape(whole));
    tdi_storage *storage;
    TDI_CHECK(context, td_check(moved, &error));
    TDI_CHECK(context, tdi_storage_of(moved, &storage, &error));
    TDI_CHECK(context, tdi_copy_on_device(from->context, from->storage, context, storage,
                                          tdi_node_bytes(tdi_node_of(moved)), &error));
    return moved;
}

static td_tensor *arrive(td_tensor *x, td_context *context, td_layout layout) {
    TDI_CHECK(context, tdi_tensor_check(x, "to_context", true, &error));
    td_tensor *whole = layout == TD_LAYOUT_KEPT ? td_storage(x) : td_contiguous(x);
    departure from = {.context = x->context};
    TDI_CHECK(context, td_check(whole, &error));
    TDI_CHECK(context, tdi_storage_of(whole, &from.storage, &error));
    td_tensor *moved = carry(whole, &from, context);
    return layout == TD_LAYOUT_KEPT && !tdi_is_poison(moved)
               ? tdi_view_of(moved, x->edge.dtype, &x->edge.view)
               : moved;
}

td_tensor *td_to_context(td_tensor *x, td_context *context, td_layout layout) {
    if (!context)
        return x ? tdi_refuse(x->context, TD_ERROR_ARGUMENT, "to_context: the context is NULL") : NULL;
    if (layout != TD_LAYOUT_PACKED && layout != TD_LAYOUT_KEPT)
        return tdi_refuse(context, TD_ERROR_ARGUMENT, "to_context: %d is not a layout", layout);
    TDI_CHECK(context, td_check(x, &error));
    if (x->context == context) return tdi_again(x);
    td_scope source = td_scope_begin(x->context), target = td_scope_begin(context);
    td_tensor *moved = arrive(x, context, layout);
    td_scope_end(source, NULL);
    return td_scope_end(target, moved);
}
