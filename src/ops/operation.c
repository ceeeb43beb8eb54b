#include "ops/operation.h"

#include <string.h>

// More than any device holds. Lowering cuts an op into parts that a device can bind, and would take long to
// find that out.
#define MOST_STORED_BYTES ((int64_t)1 << 40)

static tdi_shape_rule *const shape_rules[TDI_OPERATION_COUNT] = {
#define OPERATION(ID, name, cost, shape, ...) shape,
#include "graph/operations.def"
#undef OPERATION
};

tdi_type tdi_shape_of_input(const tdi_call *call, size_t result) {
    (void)result;
    return tdi_type_of(call->inputs[0]);
}

tdi_type tdi_shape_of_derived(const tdi_call *call, size_t result) {
    return result ? tdi_type_of(call->inputs[result - 1]) : (tdi_type){TD_BOOL, TD_NO_DIMS};
}

td_tensor *tdi_decompose_derived(const tdi_call *call) {
    for (size_t i = 1; i < call->result_count; i++) call->results[i] = call->inputs[i - 1];
    return tdi_constant(call->inputs[0]->context, TD_BOOL, 0);
}

static td_status check_stored(const char *op, const tdi_type *type, td_error *error) {
    if (tdi_byte_count(type->dtype, tdi_shape_size(&type->shape)) <= MOST_STORED_BYTES) return TD_OK;
    return tdi_fail(error, TD_ERROR_LIMIT, "%s: %s %s would have to be stored, and the limit is 2^40 bytes",
                    op, td_dtype_name(type->dtype), tdi_show(type->shape).text);
}

static td_status check_sizes(const tdi_call *call, const tdi_type *type, td_error *error) {
    tdi_operation_cost cost = tdi_operations[call->operation].cost;
    TDI_TRY(tdi_check_shape(call->name, type->shape, error));
    if (cost == TDI_COST_ELEMENTWISE || !tdi_shape_size(&type->shape)) return TD_OK;
    TDI_TRY(check_stored(call->name, type, error));
    if (cost == TDI_COST_ONE_PASS) return TD_OK;
    tdi_type first = tdi_type_of(call->inputs[0]);
    return check_stored(call->name, &first, error);
}

// The op's node; with several results it has no elements of its own.
static tdi_node *create_node(td_context *context, const tdi_call *call, const tdi_type *first) {
    bool is_single = call->result_count == 1;
    tdi_meaning meaning = {call->operation, call->name, first->shape,
                           is_single ? 0 : (uint32_t)call->result_count};
    tdi_node *node = tdi_node_create_meant(&context->graph, TDI_NODE_OPERATION, first->dtype,
                                           is_single ? tdi_shape_size(&first->shape) : 0,
                                           (uint32_t)call->input_count, call->settings_size, &meaning);
    if (!node) return NULL;
    if (call->settings_size) memcpy(node->settings, call->settings, call->settings_size);
    for (size_t i = 0; i < call->input_count; i++) {
        tdi_edge edge = tdi_edge_of(call->inputs[i]);
        tdi_node_connect(node, &edge);
    }
    return node;
}

td_tensor *tdi_result_of(td_context *context, const tdi_call *call, tdi_node *node, size_t number) {
    tdi_type type = shape_rules[call->operation](call, number);
    TDI_CHECK(context, check_sizes(call, &type, &error));
    int64_t size = tdi_shape_size(&type.shape);
    if (!size) return tdi_empty(context, type.dtype, type.shape);
    tdi_node *result = node->meaning->results[number];
    if (result) {
        tdi_node_retain(result);
    } else {
        tdi_meaning meaning = {call->operation, call->name, type.shape, 0};
        result = tdi_node_create_meant(&context->graph, TDI_NODE_RESULT, type.dtype, size, 1, 0, &meaning);
        if (!result) return &context->out_of_memory;
        result->span = (int64_t)number;
        tdi_node_connect(result, &(tdi_edge){.node = node, .dtype = node->dtype});
        node->meaning->results[number] = result;
    }
    // Not tdi_tensor_of_node, which might evaluate this result before the others exist.
    tdi_edge edge = {.node = result, .dtype = type.dtype};
    tdi_view_row_major(&edge.view, type.shape.count, type.shape.values);
    td_tensor *tensor = tdi_tensor_of_edge(context, &edge);
    tdi_node_release(&context->graph, result);
    return tensor;
}

static td_tensor *operate(const tdi_call *call) {
    td_tensor *poison;
    if (!tdi_accept(call->name, call->inputs, call->input_count, &poison)) return poison;
    td_context *context = call->inputs[0]->context;
    tdi_type first = shape_rules[call->operation](call, 0);
    TDI_CHECK(context, check_sizes(call, &first, &error));
    if (!tdi_shape_size(&first.shape)) {
        for (size_t i = 1; i < call->result_count; i++) {
            tdi_type type = shape_rules[call->operation](call, i);
            call->results[i] = td_zeros(context, type.dtype, type.shape);
        }
        return tdi_empty(context, first.dtype, first.shape);
    }
    if (context->lower) return context->lower(call);
    tdi_node *node = create_node(context, call, &first);
    if (!node || call->result_count == 1)
        return tdi_tensor_of_node(context, node, first.shape.count, first.shape.values);
    for (size_t i = 0; i < call->result_count; i++) call->results[i] = tdi_result_of(context, call, node, i);
    tdi_node_release(&context->graph, node);
    return call->results[0];
}

td_tensor *tdi_operate_several(const tdi_call *call) {
    td_tensor **results = call->results;
    results[0] = operate(call);
    size_t sound = 0;
    while (sound < call->result_count && !tdi_is_poison(results[sound])) sound++;
    for (size_t i = 0; sound < call->result_count && i < call->result_count; i++) results[i] = results[sound];
    return results[0];
}
