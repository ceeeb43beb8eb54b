// Row-major data in and out.
#include "run/transfer.h"

#include "ops/ops.h"
#include "run/evaluate.h"
#include "run/pinned.h"

enum { READER_CHUNK = 4 << 20 };

td_status tdi_check_bytes(const char *op, td_dtype dtype, td_dims shape, const void *data, size_t size,
                          td_error *error) {
    int64_t bytes = tdi_byte_count(dtype, tdi_shape_size(&shape));
    if ((uint64_t)bytes != size)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: %s %s takes %" PRId64 " bytes, not %zu", op,
                        td_dtype_name(dtype), tdi_show(shape).text, bytes, size);
    if (size && !data) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the data is NULL", op);
    return TD_OK;
}

static td_status check_new(const char *op, td_context *context, td_dtype dtype, td_dims shape,
                           td_error *error) {
    TDI_TRY(tdi_context_check(context, op, false, error));
    TDI_TRY(tdi_check_dtype(op, dtype, error));
    TDI_TRY(tdi_check_shape(op, shape, error));
    int block = tdi_dtypes[dtype].block;
    if ((shape.count ? shape.values[shape.count - 1] : 1) % block == 0) return TD_OK;
    return tdi_fail(error, TD_ERROR_SHAPE, "%s: the last axis of %s is not whole %s blocks of %d", op,
                    tdi_show(shape).text, td_dtype_name(dtype), block);
}

static td_tensor *allocate(td_context *context, td_dtype dtype, td_dims shape) {
    td_tensor *x = tdi_empty(context, dtype, shape);
    if (!td_size(x)) return x;
    tdi_buffer_request request = {
        .size = (uint64_t)tdi_node_bytes(x->edge.node), .exact = true, .for_upload = true};
    td_error error;
    tdi_unpin(context, TDI_UNPIN_IN_PASSING);
    tdi_storage *storage = tdi_storage_create(&context->graph, &request, &error);
    if (!storage && tdi_unpin(context, TDI_UNPIN_ALL))
        storage = tdi_storage_create(&context->graph, &request, &error);
    if (!storage) return tdi_poison_with(context, &error);
    tdi_node_store(&context->graph, x->edge.node, storage);
    tdi_storage_release(&context->graph, storage);
    return x;
}

td_tensor *td_from_host(td_context *context, td_dtype dtype, td_dims shape, const void *data, size_t size) {
    TDI_CHECK(context, check_new("from_host", context, dtype, shape, &error));
    TDI_CHECK(context, tdi_check_bytes("from_host", dtype, shape, data, size, &error));
    td_scope scope = td_scope_begin(context);
    td_tensor *x = allocate(context, dtype, shape);
    td_error error;
    if (td_size(x) && tdi_upload(context, x->edge.node->storage, 0, data, size, &error) != TD_OK)
        x = tdi_poison_with(context, &error);
    return td_scope_end(scope, x);
}

static td_status fill(const char *op, td_tensor *x, td_lender lender, void *user, td_error *error) {
    for (int64_t done = 0, left = tdi_node_bytes(x->edge.node); left > 0;) {
        const void *bytes = NULL;
        size_t size = 0;
        error->status = TD_OK;
        td_status status = lender(user, &bytes, &size, error);
        if (status != error->status)
            tdi_fail(error, status, "%s: the callback failed at byte %" PRId64, op, done);
        TDI_TRY(status);
        TDI_TRY(td_check(x, error));
        if (!bytes || !size || size > (uint64_t)left || (size < (uint64_t)left && size % 4))
            return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: a piece of %zu bytes, where %" PRId64 " are left",
                            op, bytes ? size : 0, left);
        TDI_TRY(tdi_upload(x->context, x->edge.node->storage, done, bytes, size, error));
        done += (int64_t)size, left -= (int64_t)size;
    }
    return TD_OK;
}

static td_tensor *from_pieces(const char *op, td_context *context, td_dtype dtype, td_dims shape,
                              td_lender lender, void *user) {
    TDI_CHECK(context, check_new(op, context, dtype, shape, &error));
    if (!lender) return tdi_refuse(context, TD_ERROR_ARGUMENT, "%s: the callback is NULL", op);
    td_scope scope = td_scope_begin(context);
    // The callback may end the scope, or the context.
    td_tensor *x = td_retain(allocate(context, dtype, shape)), *result = x;
    td_error error;
    if (td_size(x) && fill(op, x, lender, user, &error) != TD_OK) result = tdi_poison_with(context, &error);
    result = context->ended ? NULL : td_scope_end(scope, tdi_again(result));
    td_release(x);
    return result;
}

td_tensor *td_from_lender(td_context *context, td_dtype dtype, td_dims shape, td_lender lender, void *user) {
    return from_pieces("from_lender", context, dtype, shape, lender, user);
}

typedef struct {
    td_reader reader;
    void *user;
    td_allocator allocator;
    void *chunk;
    int64_t step, left;
} reading;

static td_status lend_read(void *user, const void **bytes, size_t *size, td_error *error) {
    reading *self = user;
    *size = (size_t)tdi_min(self->step, self->left);
    self->left -= (int64_t)*size;
    if (!self->chunk && !(self->chunk = tdi_resize(&self->allocator, NULL, *size)))
        return tdi_fail_memory(error, "from_reader");
    *bytes = self->chunk;
    return self->reader(self->user, self->chunk, *size, error);
}

td_tensor *td_from_reader(td_context *context, td_dtype dtype, td_dims shape, td_reader reader, void *user) {
    TDI_CHECK(context, check_new("from_reader", context, dtype, shape, &error));
    int64_t unit = 4 * (int64_t)tdi_dtypes[dtype].size;
    reading self = {reader,
                    user,
                    context->allocator,
                    NULL,
                    READER_CHUNK / unit * unit,
                    tdi_byte_count(dtype, tdi_shape_size(&shape))};
    td_tensor *result = from_pieces("from_reader", context, dtype, shape, reader ? lend_read : NULL, &self);
    tdi_free(&self.allocator, self.chunk);
    return result;
}

static bool can_download(const td_tensor *x) {
    // A check that no element depends on, such as an index into an empty result, sits in a node of its own.
    enum { MOST_UNWANTED = 1 << 24 };
    tdi_node *node = tdi_node_of(x);
    const tdi_storage *storage = tdi_node_origin(node)->storage;
    if (!tdi_view_is_contiguous(&x->edge.view) || tdi_is_quantized(x->edge.dtype)) return false;
    if (storage) return storage->segments[0].buffer->usage & TDI_USAGE_COPY_SRC;
    if (!td_size(x)) return node->size <= MOST_UNWANTED;
    // Of elementwise work, only the part that is wanted is done.
    bool is_elementwise = tdi_node_passes(node) == TDI_COST_ELEMENTWISE;
    return !is_elementwise || x->variable || node->dtype != x->edge.dtype || td_size(x) == node->size;
}

// Without a callback, it waits.
static td_status download(const char *op, td_tensor *x, void *data, size_t size, td_read_callback callback,
                          void *user, td_error *error) {
    TDI_TRY(tdi_tensor_check(x, op, true, error));
    td_context *context = x->context;
    td_dtype dtype = tdi_value_dtype(x->edge.dtype);
    TDI_TRY(tdi_check_bytes(op, dtype, td_shape(x), data, size, error));
    td_scope scope = td_scope_begin(context);
    // Unlike a scope, a retained tensor may outlast a callback that destroys the context.
    td_tensor *packed = td_retain(can_download(x) ? x : tdi_elementwise(TDI_OP_CAST, dtype, &x, 1));
    td_scope_end(scope, NULL);
    td_status status = td_eval(&packed, 1, error);
    if (status == TD_OK) status = tdi_evaluate(context, (tdi_node *[]){tdi_node_of(packed)}, 1, error);
    if (status == TD_OK) {
        tdi_storage *storage = tdi_node_of(packed)->storage;
        int64_t offset = td_offset(packed) * tdi_dtypes[dtype].size;
        status = callback ? tdi_download_async(context, storage, offset, data, size, callback, user, error)
                          : tdi_download_now(context, storage, offset, data, size, error);
    }
    td_release(packed);
    return status;
}

td_status td_read(td_tensor *x, void *data, size_t size, td_error *error) {
    return download("read", x, data, size, NULL, NULL, error);
}

td_status td_read_async(td_tensor *x, void *data, size_t size, td_read_callback callback, void *user,
                        td_error *error) {
    if (!callback) return tdi_fail(error, TD_ERROR_ARGUMENT, "read_async: the callback is NULL");
    return download("read_async", x, data, size, callback, user, error);
}
