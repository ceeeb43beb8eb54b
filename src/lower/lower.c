#include "lower/lower.h"

#include "run/executable.h"

static tdi_lowering *const lowerings[TDI_OPERATION_COUNT] = {
#define OPERATION(ID, name, cost, shape, lowering, ...) lowering,
#include "graph/operations.def"
#undef OPERATION
};

// In the order in which they are tried. TD_CONTEXT_NO_FUSION turns them off.
static tdi_rewrite *const rewrites[] = {tdi_skip_copy, tdi_scatter_in_place, tdi_norm_into_product,
                                        tdi_fuse_attention};

static td_tensor *lower_call(const tdi_call *call) { return lowerings[call->operation](call); }

static tdi_edge lowered_edge(const tdi_lowerer *lowerer, const tdi_edge *edge) {
    tdi_edge lowered = *edge;
    lowered.node = lowerer->values[edge->node->position - 1];
    return lowered;
}

td_tensor *tdi_lowered_edge(const tdi_lowerer *lowerer, const tdi_edge *edge) {
    tdi_edge lowered = lowered_edge(lowerer, edge);
    return tdi_tensor_of_edge(lowerer->context, &lowered);
}

tdi_call tdi_lowered_call(const tdi_lowerer *lowerer, const tdi_node *node, td_tensor **inputs) {
    for (uint32_t i = 0; i < node->input_count; i++) inputs[i] = tdi_lowered_edge(lowerer, &node->inputs[i]);
    return tdi_call_of(node, inputs);
}

// Takes over one reference to `step`, which is NULL if memory ran out.
static td_status stand_in(tdi_lowerer *lowerer, const tdi_node *node, tdi_node *step, td_error *error) {
    if (!step) return tdi_fail_memory(error, "eval");
    step->never_fused |= node->never_fused;
    lowerer->values[node->position - 1] = lowerer->lowered->stand_ins[node->position - 1] = step;
    return TD_OK;
}

static td_status copy_node(tdi_lowerer *lowerer, const tdi_node *node, td_error *error) {
    tdi_node *step = tdi_node_clone(&lowerer->context->graph, node);
    for (uint32_t i = 0; step && i < node->input_count; i++) {
        tdi_edge input = lowered_edge(lowerer, &node->inputs[i]);
        tdi_node_connect(step, &input);
    }
    if (step) step->value_varies = node->kind == TDI_NODE_CONSTANT;
    return stand_in(lowerer, node, step, error);
}

static bool needs_own_storage(const tdi_lowerer *lowerer, const tdi_node *node) {
    return tdi_member_for(lowerer, node)->target || lowerer->is_written[node->position - 1] ||
           node->never_fused || node->usage || node->label;
}

// Steps from `first_id` on were made for this node. One of them stands in for it if it holds just its
// elements, and else a copy does, which fusion removes where it can.
static td_status adopt(tdi_lowerer *lowerer, const tdi_node *node, td_tensor *value, uint64_t first_id,
                       td_error *error) {
    TDI_TRY(td_check(value, error));
    tdi_node *step = value->edge.node;
    bool is_whole = tdi_is_whole(&value->edge), is_new = step->id >= first_id;
    if (node->kind == TDI_NODE_WRITE || (is_whole && is_new))
        return stand_in(lowerer, node, tdi_node_retain(step), error);
    td_tensor *copy = tdi_elementwise(TDI_OP_CAST, node->dtype, &value, 1);
    TDI_TRY(td_check(copy, error));
    TDI_TRY(stand_in(lowerer, node, tdi_node_retain(copy->edge.node), error));
    if (is_whole && !needs_own_storage(lowerer, node)) lowerer->values[node->position - 1] = step;
    return TD_OK;
}

// Several results may be parts of one kernel's output. Keeping that saves a copy of each.
static void note_part(tdi_lowerer *lowerer, const tdi_node *result, const tdi_edge *value,
                      uint64_t first_id) {
    const tdi_member *member = tdi_member_for(lowerer, result);
    tdi_node **whole = &lowerer->lowered->stand_ins[result->inputs[0].node->position - 1];
    bool is_plain = !result->never_fused && !result->usage && !result->label &&
                    !lowerer->is_written[result->position - 1];
    if (!is_plain || !(member->target || member->held) || value->node->id < first_id ||
        value->dtype != value->node->dtype)
        return;
    if ((*whole)->id < first_id) {
        tdi_node_release(&lowerer->context->graph, *whole);
        *whole = tdi_node_retain(value->node);
    }
    if (*whole == value->node) lowerer->lowered->parts[result->position - 1] = *value;
}

static bool is_some_result(const tdi_node *step, td_tensor *const *results, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (results[i]->edge.node == step && tdi_is_whole(&results[i]->edge)) return true;
    return false;
}

static td_status adopt_results(tdi_lowerer *lowerer, const tdi_node *node, td_tensor **results,
                               uint64_t first_id, td_error *error) {
    if (!node->meaning->result_count) return adopt(lowerer, node, results[0], first_id, error);
    for (uint32_t i = 0; i < node->meaning->result_count; i++) {
        const tdi_node *result = node->meaning->results[i];
        if (!result || !result->position || result->kind != TDI_NODE_RESULT) continue;
        TDI_TRY(adopt(lowerer, result, results[i], first_id, error));
        if (!is_some_result(results[i]->edge.node, results, node->meaning->result_count))
            note_part(lowerer, result, &results[i]->edge, first_id);
    }
    return TD_OK;
}

static td_status lower_operation(tdi_lowerer *lowerer, const tdi_node *node, td_error *error) {
    td_context *context = lowerer->context;
    uint32_t result_count = node->meaning->result_count;
    // An op with several results has no value. A step that nothing reads marks its place.
    if (result_count)
        TDI_TRY(stand_in(lowerer, node, tdi_node_create(&context->graph, node->kind, node->dtype, 0, 0, 0),
                         error));
    uint64_t first_id = context->graph.next_id + 1;
    td_tensor **tensors =
        tdi_alloc(&context->allocator, (node->input_count + result_count + 1) * sizeof(td_tensor *));
    if (!tensors) return tdi_fail_memory(error, "eval");
    tdi_call call = tdi_lowered_call(lowerer, node, tensors);
    call.results = tensors + node->input_count;
    tdi_operate_several(&call);
    td_status status = adopt_results(lowerer, node, call.results, first_id, error);
    tdi_free(&context->allocator, tensors);
    return status;
}

static td_status lower_node(tdi_lowerer *lowerer, const tdi_node *node, td_error *error) {
    if (node->kind == TDI_NODE_RESULT) return TD_OK; // Lowered with its op.
    uint64_t first_id = lowerer->context->graph.next_id + 1;
    for (size_t i = 0; lowerer->context->target->fuses && i < TDI_COUNT(rewrites); i++) {
        td_tensor *value = rewrites[i](lowerer, node);
        if (value) return adopt(lowerer, node, value, first_id, error);
    }
    return (node->kind == TDI_NODE_OPERATION ? lower_operation : copy_node)(lowerer, node, error);
}

static td_status lower_nodes(tdi_lowerer *lowerer, td_error *error) {
    const tdi_pending *ops = lowerer->lowered->ops;
    for (size_t i = 0; i < ops->count; i++) {
        const tdi_node *node = ops->items[i].node;
        if (node->kind == TDI_NODE_WRITE) lowerer->is_written[node->inputs[0].node->position - 1] = true;
    }
    td_status status = TD_OK;
    lowerer->context->lower = lower_call;
    for (size_t i = 0; i < ops->count && status == TD_OK; i++) {
        td_scope scope = td_scope_begin(lowerer->context);
        status = lower_node(lowerer, ops->items[i].node, error);
        td_scope_end(scope, NULL);
    }
    lowerer->context->lower = NULL;
    return status;
}

// Only what stands in for an op can be a target, or be held by the program.
static td_status list_steps(td_context *context, tdi_lowered *lowered, td_error *error) {
    tdi_pending *steps = &lowered->steps;
    TDI_TRY(tdi_pending_collect(&context->graph, steps, lowered->stand_ins, lowered->ops->count, error));
    lowered->origins = tdi_alloc(&context->allocator, steps->count * sizeof(int32_t));
    if (!lowered->origins) return tdi_fail_memory(error, "eval");
    for (size_t i = 0; i < steps->count; i++) {
        lowered->origins[i] = TDI_NONE;
        steps->items[i].target = steps->items[i].held = false;
    }
    for (size_t i = 0; i < lowered->ops->count; i++) {
        size_t step = lowered->stand_ins[i]->position - 1;
        lowered->origins[step] = (int32_t)i;
        const tdi_node *whole = lowered->parts[i].node;
        if (whole) steps->items[whole->position - 1].target = true;
        steps->items[step].target = lowered->ops->items[i].target && !whole;
        steps->items[step].held = lowered->ops->items[i].held && !whole;
    }
    return TD_OK;
}

td_status tdi_lower(td_context *context, tdi_lowered *lowered, td_error *error) {
    size_t count = lowered->ops->count;
    lowered->stand_ins = tdi_alloc(&context->allocator, count * sizeof(tdi_node *));
    lowered->parts = tdi_alloc(&context->allocator, count * sizeof(tdi_edge));
    tdi_lowerer lowerer = {context, lowered, tdi_alloc(&context->allocator, count * sizeof(tdi_node *)),
                           tdi_alloc(&context->allocator, count * sizeof(bool))};
    td_status status = lowered->stand_ins && lowered->parts && lowerer.values && lowerer.is_written
                           ? lower_nodes(&lowerer, error)
                           : tdi_fail_memory(error, "eval");
    tdi_free(&context->allocator, lowerer.values);
    tdi_free(&context->allocator, lowerer.is_written);
    return status == TD_OK ? list_steps(context, lowered, error) : status;
}

void tdi_lowered_release(td_context *context, tdi_lowered *lowered) {
    tdi_pending_clear(&lowered->steps);
    for (size_t i = lowered->ops->count; lowered->stand_ins && i > 0; i--)
        tdi_node_release(&context->graph, lowered->stand_ins[i - 1]);
    tdi_free(&context->allocator, lowered->steps.items);
    tdi_free(&context->allocator, lowered->stand_ins);
    tdi_free(&context->allocator, lowered->origins);
    tdi_free(&context->allocator, lowered->parts);
}
