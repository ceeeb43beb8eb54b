// Variables, and changing them.
#include <string.h>

#include "ops/ops.h"
#include "run/transfer.h"
#include "run/variable.h"

static bool copy_label(td_context *context, tdi_node *to, const tdi_node *from) {
    if (!from->label) return true;
    to->label = tdi_alloc(&context->allocator, strlen(from->label) + 1);
    return to->label && memcpy(to->label, from->label, strlen(from->label));
}

td_tensor *td_variable(td_tensor *initial) {
    TDI_ACCEPT("variable", initial);
    td_context *context = initial->context;
    td_scope scope = td_scope_begin(context);
    td_tensor *copy = td_copy(initial);
    if (tdi_is_poison(copy)) return td_scope_end(scope, copy);
    if (!copy_label(context, copy->edge.node, tdi_node_origin(tdi_node_of(initial))) ||
        !(copy->variable = tdi_variable_create(context, copy->edge.node)))
        return td_scope_end(scope, &context->out_of_memory);
    copy->edge.node = NULL;
    return td_scope_end(scope, copy);
}

bool td_is_variable(const td_tensor *x) { return x && x->variable; }

static td_status check_target(const char *op, const td_tensor *target, bool runs, td_error *error) {
    TDI_TRY(tdi_tensor_check(target, op, runs, error));
    if (!target->variable)
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "%s: the target is an immutable value; only a variable (td_variable), an "
                        "imported buffer and views of them can change",
                        op);
    if (tdi_is_quantized(target->edge.dtype))
        return tdi_fail(error, TD_ERROR_DTYPE, "%s: a %s view cannot change; bitcast it to uint8", op,
                        td_dtype_name(target->edge.dtype));
    if (tdi_view_may_overlap(&target->edge.view))
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "%s: elements of the target may share memory (shape %s, strides %s)", op,
                        tdi_show(td_shape(target)).text, tdi_show(td_strides(target)).text);
    return TD_OK;
}

// As NumPy does, this lets the value have more axes than the region if their lengths are 1.
static td_tensor *fit(const char *op, td_tensor *value, td_tensor *region) {
    TDI_ACCEPT(op, region, value);
    td_tensor *fitted = tdi_convert(op, value, region->edge.dtype);
    while (td_rank(fitted) > td_rank(region) && td_dim(fitted, 0) == 1) fitted = td_select(fitted, 0, 0);
    TDI_ACCEPT(op, fitted);
    tdi_view view = fitted->edge.view;
    if (tdi_view_broadcast(&view, td_rank(region), region->edge.view.shape))
        return tdi_view_of(fitted, fitted->edge.dtype, &view);
    return tdi_refuse(region->context, TD_ERROR_SHAPE,
                      "%s: a value of shape %s does not broadcast to the target's %s", op,
                      tdi_show(td_shape(value)).text, tdi_show(td_shape(region)).text);
}

// Its elements do not overlap.
static bool covers_variable(const td_tensor *target) {
    return tdi_byte_count(target->edge.dtype, td_size(target)) == tdi_node_bytes(target->variable->node);
}

// Ends `scope`, which holds the arguments.
static td_status write(td_scope scope, td_tensor *region, td_tensor *value, td_tensor *offsets, int64_t span,
                       td_error *error) {
    td_context *context = scope.context;
    td_status status = td_check(region, error);
    if (status == TD_OK) status = td_check(value, error);
    if (status == TD_OK && span) status = td_check(offsets, error);
    tdi_node *node = NULL;
    if (status == TD_OK && td_size(region)) {
        // The value, which may be a view of this very variable, is taken first.
        tdi_edge edge = tdi_edge_of(value);
        value = tdi_tensor_of_edge(context, &edge);
        edge = tdi_edge_of(region);
        if (!span && covers_variable(region))
            edge.node = tdi_variable_base(context, region->variable);
        else
            tdi_node_retain(edge.node);
        node = tdi_is_poison(value) ? NULL : tdi_write_node(context, &edge, value, offsets, span);
        tdi_node_release(&context->graph, edge.node);
        if (node)
            tdi_variable_advance(context, region->variable, node);
        else
            status = tdi_fail_memory(error, "assign");
    }
    td_scope_end(scope, NULL);
    // The assignment stands even if it cannot run yet; whatever runs it next says why.
    if (node) tdi_limit_depth(context, node, NULL);
    return status;
}

td_status td_assign(td_tensor *target, td_tensor *value, td_error *error) {
    TDI_TRY(check_target("assign", target, false, error));
    td_scope scope = td_scope_begin(target->context);
    return write(scope, target, fit("assign", value, target), NULL, 0, error);
}

// How far into the storage a part moves if it begins at `start`, which may be from 0 to `room`.
static td_tensor *offset_of(td_tensor *start, int64_t room, int64_t stride) {
    td_context *context = start->context;
    td_tensor *given = td_reshape(start, TD_NO_DIMS), *bound = td_scalar_int(context, room);
    td_tensor *ok =
        td_logical_and(td_greater_equal(given, td_scalar_int(context, 0)), td_less_equal(given, bound));
    td_tensor *steps = td_astype(given, TD_I32);
    if (stride < 0) steps = td_subtract(bound, steps);
    td_tensor *offset = td_multiply(steps, td_scalar_int(context, room ? tdi_abs(stride) : 0));
    tdi_fault fault = {TD_ERROR_INDEX, "assign_at",
                       "%s: the start %" PRId64 " is out of bounds: the part fits from 0 to %" PRId64};
    return tdi_require(td_where(ok, offset, td_scalar_int(context, -1)), ok, given, bound, fault);
}

td_status td_assign_at(td_tensor *target, int axis, td_tensor *start, td_tensor *value, td_error *error) {
    const char *op = "assign_at";
    TDI_TRY(check_target(op, target, false, error));
    TDI_TRY(tdi_tensor_check(start, op, false, error));
    TDI_TRY(tdi_tensor_check(value, op, false, error));
    TDI_TRY(tdi_check_axis(op, td_rank(target), &axis, error));
    if (start->context != target->context)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the start and the target belong to different contexts",
                        op);
    if (td_size(start) != 1 || !tdi_is_kind(start->edge.dtype, TDI_KIND_INTEGER))
        return tdi_fail(error, td_size(start) == 1 ? TD_ERROR_DTYPE : TD_ERROR_SHAPE,
                        "%s: the start must be one integer, not %s %s", op, td_dtype_name(start->edge.dtype),
                        tdi_show(td_shape(start)).text);
    int from_end = axis - td_rank(target);
    int64_t length = td_rank(value) >= -from_end ? td_dim(value, from_end) : 1;
    int64_t room = td_dim(target, axis) - length, stride = target->edge.view.strides[axis];
    if (room < 0)
        return tdi_fail(error, TD_ERROR_SHAPE,
                        "%s: a value of shape %s is longer than axis %d of the target's %s", op,
                        tdi_show(td_shape(value)).text, axis, tdi_show(td_shape(target)).text);
    int64_t span = room * tdi_abs(stride) + 1;
    if (span > INT32_MAX)
        return tdi_fail(error, TD_ERROR_LIMIT,
                        "%s: the part may move by %" PRId64 " elements; the limit is 2^31", op, span - 1);
    // Offsets count upwards from the part that lies first in memory.
    int64_t first = stride < 0 ? room : 0;
    td_scope scope = td_scope_begin(target->context);
    td_tensor *region = td_slice(target, axis, first, first + length, 1);
    return write(scope, region, fit(op, value, region), offset_of(start, room, stride), span, error);
}

// Whether the queue can write the target's bytes, which it does in whole words.
static bool takes_upload(const td_tensor *target, int64_t offset, int64_t size) {
    const tdi_node *node = tdi_node_origin(target->variable->node);
    bool is_import = target->variable->import;
    if (td_is_tracing(target->context)) return false;
    if (is_import && !(node->storage->segments[0].buffer->usage & TDI_USAGE_COPY_DST)) return false;
    return tdi_view_is_contiguous(&target->edge.view) && offset % 4 == 0 &&
           (size % 4 == 0 || (!is_import && offset + size == tdi_node_bytes(node)));
}

td_status td_write(td_tensor *target, const void *data, size_t size, td_error *error) {
    TDI_TRY(check_target("write", target, true, error));
    td_context *context = target->context;
    td_dtype dtype = target->edge.dtype;
    TDI_TRY(tdi_check_bytes("write", dtype, td_shape(target), data, size, error));
    if (!size) return TD_OK;
    int64_t offset = td_offset(target) * tdi_dtypes[dtype].size;
    if (!takes_upload(target, offset, (int64_t)size)) {
        td_scope scope = td_scope_begin(context);
        return write(scope, target, td_from_host(context, dtype, td_shape(target), data, size), NULL, 0,
                     error);
    }
    if (covers_variable(target) && target->variable->stalled)
        tdi_variable_advance(context, target->variable, tdi_variable_base(context, target->variable));
    TDI_TRY(tdi_variable_claim(context, target->variable, error));
    const tdi_node *node = target->variable->node;
    TDI_TRY(tdi_upload(context, node->storage, offset, data, size, error));
    if ((int64_t)size == tdi_node_bytes(node)) tdi_storage_taint(&context->graph, node->storage, NULL, NULL);
    return TD_OK;
}
