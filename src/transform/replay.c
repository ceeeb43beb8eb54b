// Builds a traced function's ops anew: for a call, and with one more axis for vmap.
#include "transform/rules.h"

static tdi_batch_rule *const batch_rules[TDI_OPERATION_COUNT] = {
#define OPERATION(ID, name, cost, shape, lowering, derivative, batching) batching,
#include "graph/operations.def"
#undef OPERATION
};

/// What a step has become. A batched node holds the step's elements once for each index of the batch.
typedef struct {
    tdi_node *node;
    bool is_batched;
    tdi_nodes results; ///< Of a batched op with several, in place of `node`.
} value;

typedef struct {
    const char *op;
    td_function *function;
    td_context *context;
    int64_t batch;
    value *values;
} replay;

static const value *value_at(const replay *self, const tdi_edge *edge) {
    return &self->values[tdi_step_of(edge->node)];
}

// A node that begins with the bytes of `x` in row-major order.
static td_status node_for(const char *op, td_tensor *x, tdi_node **node, td_error *error) {
    TDI_TRY(td_check(x, error));
    td_dtype dtype = x->edge.dtype;
    bool fills =
        tdi_view_is_contiguous(&x->edge.view) && td_offset(x) == 0 &&
        (tdi_is_quantized(dtype) || (tdi_node_of(x)->size == td_size(x) && tdi_node_of(x)->dtype == dtype));
    if (!fills && tdi_is_quantized(dtype))
        return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                        "%s: a view of a %s tensor cannot be an argument; pass all of it", op,
                        td_dtype_name(dtype));
    if (!fills) x = tdi_elementwise(TDI_OP_CAST, dtype, &x, 1);
    TDI_TRY(td_check(x, error));
    *node = tdi_node_retain(tdi_node_of(x));
    return TD_OK;
}

// How far apart the indices of the batch lie, in the edge's elements.
static int64_t batch_stride(const replay *self, const tdi_edge *edge) {
    const tdi_dtype_row *row = &tdi_dtypes[edge->dtype];
    return value_at(self, edge)->is_batched ? tdi_node_bytes(edge->node) / row->size * row->block : 0;
}

static tdi_edge edge_at(const replay *self, const tdi_edge *edge, int64_t index) {
    tdi_edge moved = *edge;
    moved.node = value_at(self, edge)->node;
    if (index) moved.view.offset += index * batch_stride(self, edge);
    return moved;
}

static tdi_edge batched_edge(const replay *self, const tdi_edge *edge) {
    tdi_edge batched = edge_at(self, edge, 0);
    tdi_view *view = &batched.view;
    for (int axis = view->rank++; axis > 0; axis--) {
        view->shape[axis] = view->shape[axis - 1];
        view->strides[axis] = view->strides[axis - 1];
    }
    view->shape[0] = self->batch;
    view->strides[0] = batch_stride(self, edge);
    return batched;
}

static td_status check_batchable(const replay *self, const tdi_edge *edge, td_error *error) {
    if (edge->view.rank == TD_MAX_RANK)
        return tdi_fail(error, TD_ERROR_LIMIT, "%s: the rank would exceed %d", self->op, TD_MAX_RANK);
    if (!value_at(self, edge)->is_batched || tdi_node_bytes(edge->node) % tdi_dtypes[edge->dtype].size == 0)
        return TD_OK;
    return tdi_fail(error, TD_ERROR_UNSUPPORTED, "%s: %" PRId64 " bytes are not whole elements of %s",
                    self->op, tdi_node_bytes(edge->node), td_dtype_name(edge->dtype));
}

static td_tensor *batched_tensor(const replay *self, const tdi_edge *edge) {
    TDI_CHECK(self->context, check_batchable(self, edge, &error));
    tdi_edge batched = batched_edge(self, edge);
    return tdi_tensor_of_edge(self->context, &batched);
}

// A write takes over its base's storage, so a base that is not the replay's own, or not yet batched, is
// copied.
static td_status own_base(replay *self, const tdi_node *write, bool is_batched, td_error *error) {
    size_t number = tdi_step_of(write->inputs[0].node);
    const tdi_step *step = &self->function->steps.items[number];
    value *base = &self->values[number];
    if (base->is_batched == is_batched && (step->node->kind != TDI_NODE_PARAMETER || step->variable))
        return TD_OK;
    td_scope scope = td_scope_begin(self->context);
    td_tensor *elements = tdi_elements_of(self->context, base->node);
    if (is_batched && !base->is_batched)
        elements = td_broadcast_to(elements, TD_DIMS(self->batch, base->node->size));
    td_tensor *copy = td_copy(elements);
    td_status status = td_check(copy, error);
    if (status == TD_OK) {
        tdi_node_release(&self->context->graph, base->node);
        *base = (value){.node = tdi_node_retain(copy->edge.node), .is_batched = is_batched};
    }
    td_scope_end(scope, NULL);
    return status;
}

// The step for one index of the batch, or on values that have none.
static tdi_node *clone_at(const replay *self, const tdi_node *step, int64_t index) {
    tdi_node *node = tdi_step_clone(&self->context->graph, step);
    for (uint32_t i = 0; node && i < step->input_count; i++) {
        tdi_edge input = edge_at(self, &step->inputs[i], index);
        tdi_node_connect(node, &input);
    }
    if (node && node->kind == TDI_NODE_RESULT) node->inputs[0].node->meaning->results[node->span] = node;
    return node;
}

static td_status batch_elementwise(const replay *self, const tdi_node *step, value *made, td_error *error) {
    for (uint32_t i = 0; i < step->input_count; i++) TDI_TRY(check_batchable(self, &step->inputs[i], error));
    TDI_TRY(tdi_check_shape(self->op, TD_DIMS(self->batch, step->size), error));
    made->node = tdi_step_clone(&self->context->graph, step);
    if (!made->node) return tdi_fail_memory(error, self->op);
    made->node->size *= self->batch;
    for (uint32_t i = 0; i < step->input_count; i++) {
        tdi_edge input = batched_edge(self, &step->inputs[i]);
        tdi_node_connect(made->node, &input);
    }
    return TD_OK;
}

// Runs the step once for each index, and stacks what it gives. `call` is its batched call if it is an op.
static td_tensor *loop_over_batch(const replay *self, const tdi_node *step, const tdi_call *call) {
    td_context *context = self->context;
    size_t count = call ? call->result_count : 1, batch = (size_t)self->batch;
    td_tensor **parts = tdi_tensor_list(context, count * batch + step->input_count + count), *first = NULL;
    if (!parts) return &context->out_of_memory;
    td_tensor **inputs = parts + count * batch, **results = inputs + step->input_count;
    for (size_t index = 0; index < batch; index++) {
        if (call) {
            for (uint32_t i = 0; i < step->input_count; i++)
                inputs[i] = td_select(call->inputs[i], 0, (int64_t)index);
            tdi_call single = tdi_call_of(step, inputs);
            single.results = results;
            tdi_operate_several(&single);
        } else {
            results[0] = tdi_tensor_of_node(context, clone_at(self, step, (int64_t)index), 1, &step->size);
        }
        for (size_t i = 0; i < count; i++) parts[i * batch + index] = results[i];
    }
    for (size_t i = count; i-- > 0;) {
        first = td_stack(parts + i * batch, batch, 0);
        if (call) call->results[i] = first;
    }
    tdi_free(&context->allocator, parts);
    return first;
}

static td_status batch_operation(const replay *self, const tdi_node *step, value *made, td_error *error) {
    td_context *context = self->context;
    uint32_t result_count = step->meaning->result_count;
    td_tensor **tensors = tdi_tensor_list(context, step->input_count + result_count + 1);
    td_status status = tensors && TDI_RESERVE(&context->allocator, made->results, result_count)
                           ? TD_OK
                           : tdi_fail_memory(error, self->op);
    for (uint32_t i = 0; status == TD_OK && i < step->input_count; i++)
        status = td_check(tensors[i] = batched_tensor(self, &step->inputs[i]), error);
    if (status == TD_OK) {
        tdi_batch batch = {tdi_call_of(step, tensors), step};
        td_tensor **results = batch.call.results = tensors + step->input_count;
        td_tensor *first = batch_rules[step->meaning->operation](&batch);
        results[0] = first ? first : loop_over_batch(self, step, &batch.call);
        if (!result_count) status = node_for(self->op, results[0], &made->node, error);
        for (uint32_t i = 0; i < result_count && status == TD_OK; made->results.count += status == TD_OK, i++)
            status = node_for(self->op, results[i], &made->results.items[i], error);
    }
    tdi_free(&context->allocator, tensors);
    return status;
}

static td_status batch_step(const replay *self, const tdi_node *step, value *made, td_error *error) {
    if (!self->batch) {
        made->node = tdi_node_create(&self->context->graph, TDI_NODE_EMPTY, step->dtype, 0, 0, 0);
        return made->node ? TD_OK : tdi_fail_memory(error, self->op);
    }
    if (step->kind == TDI_NODE_RESULT) {
        made->node = tdi_node_retain(value_at(self, &step->inputs[0])->results.items[step->span]);
        return TD_OK;
    }
    if (step->kind == TDI_NODE_MAP || step->kind == TDI_NODE_WRITE)
        return batch_elementwise(self, step, made, error);
    td_scope scope = td_scope_begin(self->context);
    td_status status = step->kind == TDI_NODE_OPERATION
                           ? batch_operation(self, step, made, error)
                           : node_for(self->op, loop_over_batch(self, step, NULL), &made->node, error);
    td_scope_end(scope, NULL);
    return status;
}

static td_status replay_step(replay *self, const tdi_step *step, value *made, td_error *error) {
    const tdi_node *node = step->node;
    if (node->kind == TDI_NODE_PARAMETER) {
        if (!made->node) made->node = tdi_node_retain(step->variable ? step->variable->node : step->value);
        return TD_OK;
    }
    for (uint32_t i = 0; i < node->input_count; i++)
        made->is_batched |= value_at(self, &node->inputs[i])->is_batched;
    if (node->kind == TDI_NODE_WRITE) TDI_TRY(own_base(self, node, made->is_batched, error));
    if (made->is_batched) return batch_step(self, node, made, error);
    made->node = clone_at(self, node, 0);
    return made->node ? TD_OK : tdi_fail_memory(error, self->op);
}

static td_status assign_variables(const replay *self, td_error *error) {
    const tdi_step *first = self->function->steps.items, *end = first + self->function->steps.count;
    for (const tdi_step *step = first; step != end; step++)
        if (step->assigned && self->values[tdi_step_of(step->assigned)].is_batched)
            return tdi_fail(error, TD_ERROR_STATE,
                            "%s: the function assigns to a variable a value that differs along the batch",
                            self->op);
    for (const tdi_step *step = first; step != end; step++)
        if (step->assigned)
            tdi_variable_advance(self->context, step->variable,
                                 tdi_node_retain(self->values[tdi_step_of(step->assigned)].node));
    return TD_OK;
}

static td_status build(replay *self, td_tensor *const *arguments, td_tensor **results, td_error *error) {
    const td_function *function = self->function;
    for (size_t i = 0; i < function->parameters.count; i++) {
        const tdi_edge *parameter = &function->parameters.items[i];
        value *given = &self->values[tdi_step_of(parameter->node)];
        given->is_batched = self->batch >= 0 && td_rank(arguments[i]) > parameter->view.rank;
        TDI_TRY(node_for(self->op, arguments[i], &given->node, error));
    }
    for (size_t i = 0; i < function->steps.count; i++)
        TDI_TRY(replay_step(self, &function->steps.items[i], &self->values[i], error));
    for (size_t i = 0; i < function->results.count; i++) {
        const tdi_edge *result = &function->results.items[i];
        results[i] = self->batch < 0 ? tdi_edge_on(self->context, result, value_at(self, result)->node)
                                     : batched_tensor(self, result);
        TDI_TRY(td_check(results[i], error));
    }
    return assign_variables(self, error);
}

td_status tdi_replay(const char *op, td_function *function, td_tensor *const *arguments, int64_t batch,
                     td_tensor **results, td_error *error) {
    td_context *context = function->context;
    size_t count = function->steps.count;
    replay self = {op, function, context, batch, tdi_alloc(&context->allocator, (count + 1) * sizeof(value))};
    if (!self.values) return tdi_fail_memory(error, op);
    context->transforms++;
    td_status status = build(&self, arguments, results, error);
    context->transforms--;
    for (size_t i = 0; i < count; i++) {
        tdi_node_release(&context->graph, self.values[i].node);
        if (self.values[i].results.items) tdi_nodes_release(&context->graph, &self.values[i].results);
    }
    tdi_free(&context->allocator, self.values);
    return status;
}
