// Tensors in and out of the application's buffers.
#include <string.h>

#include "ops/ops.h"
#include "ops/strided.h"
#include "run/share.h"
#include "run/variable.h"

enum {
    USAGES_OF_TENSORS = TD_USAGE_COPY_SRC | TD_USAGE_COPY_DST | TD_USAGE_STORAGE | TD_USAGE_INDEX |
                        TD_USAGE_VERTEX | TD_USAGE_UNIFORM | TD_USAGE_INDIRECT,
};

static td_status check_usage_bits(const char *op, uint32_t usage, td_error *error) {
    if (!(usage & ~(uint32_t)USAGES_OF_TENSORS)) return TD_OK;
    return tdi_fail(error, TD_ERROR_USAGE, "%s: the usage 0x%x (%s) cannot go with storage", op,
                    usage & ~(uint32_t)USAGES_OF_TENSORS,
                    tdi_show_usage(usage & ~(uint32_t)USAGES_OF_TENSORS).text);
}

// The variable that stands for the buffer: an import, or one of Treadle's that was exported.
static tdi_variable *find_variable(td_context *context, const void *handle) {
    for (tdi_variable *variable = context->variables; variable; variable = variable->next)
        if (variable->import == handle) return variable;
    return NULL;
}

static td_status make_variable(td_context *context, void *handle, tdi_variable **variable, td_error *error) {
    tdi_graph *graph = &context->graph;
    tdi_buffer *buffer = tdi_buffer_import(graph->gpu, handle, error);
    if (!buffer) return TD_ERROR_MEMORY;
    // WebGPU binds whole words.
    int64_t bytes = (int64_t)(buffer->size / 4 * 4);
    td_status status = tdi_buffer_check_usage(buffer, TDI_USAGE_STORAGE, "import", error);
    tdi_storage *storage = status == TD_OK ? tdi_storage_adopt(graph, buffer, bytes) : NULL;
    if (!storage) tdi_buffer_release(graph->gpu, buffer);
    tdi_node *node = storage ? tdi_node_create(graph, TDI_NODE_STORED, TD_U8, bytes, 0, 0) : NULL;
    if (node) tdi_node_store(graph, node, storage);
    tdi_storage_release(graph, storage);
    *variable = node ? tdi_variable_create(context, node) : NULL;
    if (!*variable) {
        tdi_node_release(graph, node);
        return status != TD_OK ? status : tdi_fail_memory(error, "import");
    }
    (*variable)->import = handle;
    return TD_OK;
}

static td_status read_view(const td_buffer_view *given, td_buffer_view *desc, tdi_view *view,
                           td_error *error) {
    if (!given || !tdi_read_descriptor(desc, sizeof *desc, given))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "import: the view is NULL, or its struct_size is wrong");
    if (!desc->buffer) return tdi_fail(error, TD_ERROR_ARGUMENT, "import: the buffer is NULL");
    TDI_TRY(tdi_check_dtype("import", desc->dtype, error));
    const tdi_dtype_row *dtype = &tdi_dtypes[desc->dtype];
    if (desc->byte_offset % dtype->size)
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "import: the byte offset %" PRIu64 " is not a multiple of %d, the size of %s",
                        desc->byte_offset, dtype->size, dtype->name);
    if (desc->byte_offset > (uint64_t)INT64_MAX / 256)
        return tdi_fail(error, TD_ERROR_INDEX, "import: the byte offset %" PRIu64 " is past any buffer",
                        desc->byte_offset);
    return tdi_strided_view("import", desc->shape, desc->strides,
                            (int64_t)desc->byte_offset / dtype->size * dtype->block, view, error);
}

td_tensor *td_import(td_context *context, const td_buffer_view *given) {
    if (!context) return NULL;
    td_buffer_view desc;
    tdi_view view;
    TDI_CHECK(context, tdi_sharing_check(context, "import", false, &error));
    TDI_CHECK(context, read_view(given, &desc, &view, &error));
    tdi_variable *variable = find_variable(context, desc.buffer);
    if (variable)
        variable->references++;
    else
        TDI_CHECK(context, make_variable(context, desc.buffer, &variable, &error));
    td_error error;
    bool fits = tdi_check_reach("import", desc.dtype, &view, (uint64_t)tdi_node_bytes(variable->node),
                                &error) == TD_OK;
    td_tensor *result = fits ? tdi_tensor_of_variable(context, variable, desc.dtype, &view)
                             : tdi_poison_with(context, &error);
    tdi_variable_release(context, variable);
    return result;
}

td_tensor *td_with_usage(td_tensor *x, uint32_t usage, const char *label) {
    TDI_ACCEPT("with_usage", x);
    td_context *context = x->context;
    TDI_CHECK(context, check_usage_bits("with_usage", usage, &error));
    td_tensor *copy = td_copy(x);
    if (tdi_is_poison(copy)) return copy;
    tdi_node *node = tdi_node_origin(tdi_node_of(copy));
    node->usage |= usage;
    if (!label) return copy;
    char *own = tdi_alloc(&context->allocator, strlen(label) + 1);
    if (!own) return tdi_refuse(context, TD_ERROR_MEMORY, "with_usage: out of host memory");
    tdi_free(&context->allocator, node->label);
    node->label = memcpy(own, label, strlen(label) + 1);
    return copy;
}

static td_buffer_view exported_view(const td_tensor *x, const tdi_buffer *buffer) {
    const tdi_view *view = &x->edge.view;
    td_dtype dtype = x->edge.dtype;
    td_buffer_view full = {.buffer = buffer->handle,
                           .dtype = dtype,
                           .usage = buffer->usage,
                           .shape = td_shape(x),
                           .strides = td_strides(x)};
    int64_t least, greatest;
    if (td_size(x) && tdi_view_reach(view, &least, &greatest)) {
        full.byte_offset = (uint64_t)tdi_byte_count(dtype, view->offset);
        full.byte_size = (uint64_t)tdi_byte_count(dtype, greatest + 1) - full.byte_offset;
    }
    return full;
}

td_status td_export(td_tensor *x, uint32_t usage, td_buffer_view *view, td_error *error) {
    TDI_TRY(tdi_tensor_check(x, "export", true, error));
    td_context *context = x->context;
    TDI_TRY(tdi_sharing_check(context, "export", true, error));
    TDI_TRY(check_usage_bits("export", usage, error));
    if (!view || view->struct_size < sizeof(size_t))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "export: the view is NULL, or its struct_size is not set");
    if (x->edge.view.offset % tdi_dtypes[x->edge.dtype].block)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "export: the view starts inside a block of %s",
                        td_dtype_name(x->edge.dtype));
    tdi_node *origin = tdi_node_origin(tdi_node_of(x));
    int64_t bytes = tdi_node_bytes(origin);
    if (!(x->variable && x->variable->import) && (uint64_t)bytes > context->info.limits.buffer_bytes)
        return tdi_fail(error, TD_ERROR_LIMIT,
                        "export: a storage of %" PRId64
                        " bytes spans buffers, since the limit buffer_bytes is %" PRIu64,
                        bytes, context->info.limits.buffer_bytes);
    if (!origin->storage) origin->usage |= usage;

    tdi_storage *storage;
    TDI_TRY(tdi_storage_of(x, &storage, error));
    tdi_buffer *buffer = storage->segments[0].buffer;
    td_error lack;
    if (tdi_buffer_check_usage(buffer, usage, "export", &lack) != TD_OK)
        return tdi_fail(error, TD_ERROR_USAGE, "%s; ask with td_with_usage before the tensor is evaluated",
                        lack.message);
    buffer->shared = true;
    if (x->variable) x->variable->import = buffer->handle;
    TDI_TRY(td_flush(context, error));
    td_buffer_view full = exported_view(x, buffer);
    tdi_write_descriptor(view, &full, sizeof full);
    return TD_OK;
}

// The values of `x`, packed at the start of a storage, in a dtype that is not quantized.
static td_tensor *packed_values(td_tensor *x) {
    return td_contiguous(td_astype(x, tdi_value_dtype(td_dtype_of(x))));
}
static int64_t value_bytes(const td_tensor *x) {
    return tdi_byte_count(tdi_value_dtype(td_dtype_of(x)), td_size(x));
}

static td_status copy_words(td_tensor *x, tdi_buffer *target, uint64_t offset, td_error *error) {
    td_tensor *packed = packed_values(x);
    // The last word is filled with zeros, not with what a pooled buffer held.
    if (value_bytes(x) % 4)
        packed = td_concat(TDI_TENSORS(td_bitcast(td_reshape(packed, TD_DIMS(-1)), TD_U8),
                                       td_zeros(x->context, TD_U8, TD_DIMS(4 - value_bytes(x) % 4))),
                           0);
    tdi_storage *storage;
    TDI_TRY(td_check(packed, error));
    TDI_TRY(tdi_storage_of(packed, &storage, error));
    for (int64_t done = 0, bytes = value_bytes(packed); done < bytes;) {
        tdi_binding ends[] = {tdi_storage_locate(storage, done, bytes - done),
                              {target, offset + (uint64_t)done, 0}};
        TDI_TRY(tdi_gpu_enqueue(x->context->graph.gpu, &(tdi_work){.bindings = ends}, 1, error));
        done += (int64_t)ends[0].size;
    }
    return TD_OK;
}

// Through an import, so that it is ordered with whatever else reads or writes the buffer.
static td_status assign_into(td_tensor *x, void *handle, uint64_t offset, td_error *error) {
    td_dtype dtype = tdi_value_dtype(td_dtype_of(x));
    if (offset % td_dtype_size(dtype))
        x = td_bitcast(td_reshape(packed_values(x), TD_DIMS(-1)), dtype = TD_U8);
    TDI_TRY(td_check(x, error));
    td_buffer_view view = {.struct_size = sizeof view,
                           .buffer = handle,
                           .byte_offset = offset,
                           .dtype = dtype,
                           .shape = td_shape(x)};
    return td_assign(td_import(x->context, &view), x, error);
}

static td_status copy_into(td_tensor *x, tdi_buffer *target, uint64_t offset, bool may_pad, td_error *error) {
    uint64_t bytes = (uint64_t)value_bytes(x);
    if (offset > target->size || bytes > target->size - offset)
        return tdi_fail(error, TD_ERROR_INDEX,
                        "to_buffer: %" PRIu64 " bytes at offset %" PRIu64
                        " reach past the end of a buffer of %" PRIu64,
                        bytes, offset, target->size);
    bool by_kernel = !may_pad && (target->usage & TDI_USAGE_STORAGE || offset % 4 || bytes % 4);
    TDI_TRY(tdi_buffer_check_usage(target, by_kernel ? TDI_USAGE_STORAGE : TDI_USAGE_COPY_DST, "to_buffer",
                                   error));
    td_scope scope = td_scope_begin(x->context);
    td_status status = !bytes      ? TD_OK
                       : by_kernel ? assign_into(x, target->handle, offset, error)
                                   : copy_words(x, target, offset, error);
    if (status == TD_OK) status = td_flush(x->context, error);
    td_scope_end(scope, NULL);
    return status;
}

td_status td_to_buffer(td_tensor *x, struct WGPUBufferImpl *buffer, uint64_t byte_offset, td_error *error) {
    TDI_TRY(tdi_tensor_check(x, "to_buffer", true, error));
    TDI_TRY(tdi_sharing_check(x->context, "to_buffer", true, error));
    if (!buffer) return tdi_fail(error, TD_ERROR_ARGUMENT, "to_buffer: the buffer is NULL");
    tdi_gpu *gpu = x->context->graph.gpu;
    tdi_buffer *target = tdi_buffer_import(gpu, buffer, error);
    if (!target) return TD_ERROR_MEMORY;
    td_status status = copy_into(x, target, byte_offset, false, error);
    tdi_buffer_release(gpu, target);
    return status;
}

struct WGPUBufferImpl *td_to_new_buffer(td_tensor *x, uint32_t usage, const char *label, td_error *error) {
    if (tdi_tensor_check(x, "to_new_buffer", true, error) != TD_OK ||
        tdi_sharing_check(x->context, "to_new_buffer", true, error) != TD_OK)
        return NULL;
    usage |= TDI_USAGE_COPY_DST;
    if (usage != (TDI_USAGE_MAP_READ | TDI_USAGE_COPY_DST) &&
        check_usage_bits("to_new_buffer", usage, NULL) != TD_OK) {
        tdi_fail(error, TD_ERROR_USAGE, "to_new_buffer: a buffer cannot have the usages 0x%x (%s)", usage,
                 tdi_show_usage(usage).text);
        return NULL;
    }
    tdi_gpu *gpu = x->context->graph.gpu;
    tdi_buffer *target =
        tdi_buffer_create_shared(gpu, (uint64_t)tdi_round_up(value_bytes(x), 4), usage, label, error);
    void *handle =
        target && copy_into(x, target, 0, true, error) == TD_OK ? tdi_buffer_give(gpu, target) : NULL;
    tdi_buffer_release(gpu, target);
    return handle;
}
