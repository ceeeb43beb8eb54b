// Makes the graph's nodes.
#include <string.h>

#include "ops/ops.h"
#include "run/evaluate.h"

static td_tensor *source(td_context *context, tdi_node_kind kind, td_dtype dtype, const td_dims *shape,
                         tdi_scalar value) {
    if (!context || context->ended) return NULL;
    TDI_CHECK(context, tdi_check_shape("create", *shape, &error));
    tdi_node *node = tdi_node_create(&context->graph, tdi_shape_size(shape) ? kind : TDI_NODE_EMPTY, dtype,
                                     tdi_shape_size(shape), 0, 0);
    if (node) node->value = value;
    return tdi_tensor_of_node(context, node, shape->count, shape->values);
}

td_tensor *tdi_filled(td_context *context, td_dtype dtype, td_dims shape, tdi_scalar value) {
    return source(context, TDI_NODE_CONSTANT, dtype, &shape, value);
}

td_tensor *tdi_empty(td_context *context, td_dtype dtype, td_dims shape) {
    return source(context, TDI_NODE_EMPTY, dtype, &shape, (tdi_scalar){0});
}

td_tensor *tdi_positions(td_context *context, td_dims shape) {
    TDI_CHECK(context, tdi_check_shape("iota", shape, &error));
    return source(context, TDI_NODE_IOTA, tdi_shape_size(&shape) > INT32_MAX ? TD_I64 : TD_I32, &shape,
                  (tdi_scalar){0});
}

td_tensor *tdi_constant(td_context *context, td_dtype dtype, double value) {
    if (!tdi_is_dtype(dtype)) return NULL;
    dtype = tdi_value_dtype(dtype);
    return tdi_filled(context, dtype, TD_NO_DIMS,
                      tdi_scalar_cast(TD_F64, dtype, (tdi_scalar){.parts = {value}}));
}

td_tensor *tdi_constant_int(td_context *context, td_dtype dtype, int64_t value) {
    if (!tdi_is_dtype(dtype)) return NULL;
    dtype = tdi_value_dtype(dtype);
    tdi_scalar scalar = {0};
    scalar.integer = value;
    return tdi_filled(context, dtype, TD_NO_DIMS, tdi_scalar_cast(TD_I64, dtype, scalar));
}

static void connect(tdi_node *node, const td_tensor *input, int rank, const int64_t *shape) {
    tdi_edge edge = tdi_edge_of(input);
    tdi_view_broadcast(&edge.view, rank, shape);
    tdi_node_connect(node, &edge);
}

// A node with one element for each of the operands', broadcast together.
static td_tensor *combine(const char *name, const tdi_node *model, td_tensor *const *operands, size_t count) {
    td_tensor *poison;
    if (!tdi_accept(name, operands, count, &poison)) return poison;
    td_context *context = operands[0]->context;
    td_dims shape;
    TDI_CHECK(context, tdi_broadcast_shapes(name, operands, count, &shape, &error));
    if (!tdi_shape_size(&shape)) return tdi_empty(context, model->dtype, shape);
    tdi_node *node = tdi_node_create(&context->graph, model->kind, model->dtype, tdi_shape_size(&shape),
                                     (uint32_t)count, model->settings_size);
    if (!node) return &context->out_of_memory;
    node->op = model->op;
    node->span = model->span;
    node->alignment = model->alignment;
    if (model->settings_size) memcpy(node->settings, model->settings, model->settings_size);
    for (size_t i = 0; i < count; i++) connect(node, operands[i], shape.count, shape.values);
    return tdi_tensor_of_node(context, node, shape.count, shape.values);
}

td_tensor *tdi_elementwise_named(const char *name, tdi_op op, td_dtype result, td_tensor *const *operands,
                                 size_t count) {
    return combine(name, &(tdi_node){.kind = TDI_NODE_MAP, .op = op, .dtype = result}, operands, count);
}

td_tensor *tdi_elementwise(tdi_op op, td_dtype result, td_tensor *const *operands, size_t count) {
    return tdi_elementwise_named(tdi_ops[op].name, op, result, operands, count);
}

td_tensor *tdi_elementwise_with(tdi_op op, td_dtype result, td_tensor *const *operands, size_t count,
                                const void *settings, size_t settings_size) {
    tdi_node model = {.kind = TDI_NODE_MAP,
                      .op = op,
                      .dtype = result,
                      .settings = (void *)settings,
                      .settings_size = settings_size};
    return combine(tdi_ops[op].name, &model, operands, count);
}

bool td_is_tracing(const td_context *context) { return context && context->graph.traced_from; }

td_tensor *td_stop_gradient(td_tensor *x) {
    TDI_ACCEPT("stop_gradient", x);
    if (tdi_is_quantized(x->edge.dtype) || !tdi_node_is_traced(&x->context->graph, tdi_node_of(x)))
        return td_snapshot(x);
    return tdi_with_slope(tdi_elementwise(TDI_OP_CAST, x->edge.dtype, &x, 1), TDI_SLOPE_NONE);
}

td_tensor *tdi_stored(td_tensor *x) {
    if (!tdi_is_poison(x) && tdi_node_of(x)->input_count) tdi_node_of(x)->never_fused = true;
    return tdi_again(x);
}

td_tensor *tdi_require(td_tensor *x, td_tensor *ok, td_tensor *detail, td_tensor *bound, tdi_fault fault) {
    TDI_ACCEPT(fault.op, x, ok, detail, bound);
    tdi_fault cleared;
    memset(&cleared, 0, sizeof cleared);
    cleared.status = fault.status;
    cleared.op = fault.op;
    cleared.format = fault.format;
    td_scope scope = td_scope_begin(x->context);
    td_tensor *operands[] = {x, td_astype(ok, TD_BOOL), td_astype(detail, TD_I64), td_astype(bound, TD_I64)};
    return td_scope_end(scope, tdi_elementwise_with(TDI_OP_REQUIRE, tdi_value_dtype(x->edge.dtype), operands,
                                                    TDI_COUNT(operands), &cleared, sizeof cleared));
}

td_tensor *td_require(td_tensor *x, td_tensor *ok, td_status status, const char *message) {
    TDI_ACCEPT("require", x, ok);
    td_context *context = x->context;
    if (status == TD_OK || !message)
        return tdi_refuse(context, TD_ERROR_ARGUMENT,
                          "require: it needs a status other than TD_OK, and a message");
    tdi_fault fault = {status, tdi_faults_intern(context, message), "%s"};
    if (!fault.op) return &context->out_of_memory;
    td_scope scope = td_scope_begin(context);
    td_tensor *none = tdi_constant_int(context, TD_I64, 0);
    return td_scope_end(scope,
                        tdi_require(td_astype(x, tdi_value_dtype(x->edge.dtype)), ok, none, none, fault));
}

td_tensor *tdi_checked_indices(const char *op, td_tensor *indices, int64_t length) {
    TDI_ACCEPT(op, indices);
    td_context *context = indices->context;
    if (!tdi_is_kind(indices->edge.dtype, TDI_KIND_INTEGER))
        return tdi_refuse(context, TD_ERROR_DTYPE, "%s: indices must be integers, not %s", op,
                          td_dtype_name(indices->edge.dtype));
    td_scope scope = td_scope_begin(context);
    td_tensor *given = td_astype(indices, indices->edge.dtype), *bound = td_scalar_int(context, length);
    td_tensor *ok = td_less(given, bound), *index = td_astype(given, length > INT32_MAX ? TD_I64 : TD_I32);
    if (tdi_is_kind(indices->edge.dtype, TDI_KIND_SIGNED)) {
        ok = td_logical_and(ok, td_greater_equal(given, td_scalar_int(context, -length)));
        index = td_where(td_less(index, td_scalar_int(context, 0)), td_add(index, bound), index);
    }
    tdi_fault fault = {TD_ERROR_INDEX, op,
                       "%s: index %" PRId64 " is out of bounds for an axis of length %" PRId64};
    return td_scope_end(
        scope, tdi_require(td_where(ok, index, td_scalar_int(context, -1)), ok, given, bound, fault));
}

td_tensor *tdi_gather(td_tensor *source, td_tensor *offsets, int64_t span, int32_t alignment) {
    tdi_node model = {.kind = TDI_NODE_GATHER,
                      .dtype = tdi_value_dtype(td_dtype_of(source)),
                      .span = tdi_max(span, 1),
                      .alignment = alignment};
    return combine("gather", &model, TDI_TENSORS(source, offsets));
}

tdi_node *tdi_write_node(td_context *context, const tdi_edge *region, td_tensor *value, td_tensor *offsets,
                         int64_t span) {
    const tdi_node *base = region->node;
    tdi_node *node =
        tdi_node_create(&context->graph, TDI_NODE_WRITE, base->dtype, base->size, offsets ? 3 : 2, 0);
    if (!node) return NULL;
    node->usage = base->usage;
    node->span = offsets ? tdi_max(span, 1) : 0;
    tdi_node_connect(node, region);
    connect(node, value, region->view.rank, region->view.shape);
    if (offsets) connect(node, offsets, region->view.rank, region->view.shape);
    return node;
}

static bool broadcasts_to(const td_tensor *x, const tdi_view *region) {
    tdi_view view = x->edge.view;
    return tdi_view_broadcast(&view, region->rank, region->shape);
}

td_tensor *tdi_write(td_tensor *base, const tdi_view *region, td_tensor *value, td_tensor *offsets,
                     int64_t span) {
    TDI_ACCEPT("write", base, value, offsets || span ? offsets : value);
    td_context *context = base->context;
    if (!broadcasts_to(value, region) || (offsets && !broadcasts_to(offsets, region)))
        return tdi_refuse(context, TD_ERROR_SHAPE, "write: the shape %s does not broadcast to %s",
                          tdi_show(td_shape(value)).text, tdi_show(tdi_view_shape(region)).text);
    if (!tdi_view_size(region) || !base->edge.node->size) return tdi_again(base);
    tdi_node *node = tdi_write_node(context, &(tdi_edge){base->edge.node, base->edge.dtype, *region}, value,
                                    offsets, span);
    if (!node) return &context->out_of_memory;
    tdi_node_release(&context->graph, base->edge.node);
    base->edge.node = node;
    TDI_CHECK(context, tdi_limit_depth(context, node, &error));
    return tdi_again(base);
}
