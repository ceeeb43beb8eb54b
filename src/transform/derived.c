// Values with a derivative of the caller's own, and checkpoints, which are built on them.
//
// The node of TDI_OPERATION_DERIVED holds a pure function from the cotangents and some of the node's inputs
// to the gradients. So whatever replays or batches the node can do the same for its derivative.
#include "transform/rules.h"

typedef TDI_LIST(td_tensor *) tensor_list;

static bool append(td_context *context, tensor_list *list, td_tensor *const *tensors, size_t count) {
    if (!TDI_RESERVE(&context->allocator, *list, count + 1)) return false;
    for (size_t i = 0; i < count; i++) list->items[list->count++] = tensors[i];
    return true;
}

// A leaf whose value may differ when the function is replayed later.
static bool varies(const td_function *function, const tdi_step *step) {
    return step->variable || (step->value && tdi_node_is_traced(&function->context->graph, step->value));
}

// Appends the present values of those leaves.
static td_status list_varying(const td_function *function, tensor_list *values, td_error *error) {
    td_context *context = function->context;
    for (const tdi_step *step = function->steps.items; step != function->steps.items + function->steps.count;
         step++) {
        if (!varies(function, step)) continue;
        td_tensor *value = tdi_elements_of(context, step->variable ? step->variable->node : step->value);
        TDI_TRY(td_check(value, error));
        if (!append(context, values, &value, 1)) return tdi_fail_memory(error, "custom_vjp");
    }
    return TD_OK;
}

// Makes parameters of those leaves. The function then assigns to nothing.
static td_status lift_varying(td_function *function, td_error *error) {
    td_context *context = function->context;
    if (!TDI_RESERVE(&context->allocator, function->parameters, function->steps.count))
        return tdi_fail_memory(error, "custom_vjp");
    for (tdi_step *step = function->steps.items; step != function->steps.items + function->steps.count;
         step++) {
        if (!varies(function, step)) continue;
        tdi_edge *parameter = &function->parameters.items[function->parameters.count++];
        *parameter = (tdi_edge){.node = step->node, .dtype = step->node->dtype};
        tdi_view_row_major(&parameter->view, 1, &step->node->size);
        tdi_node_release(&context->graph, step->value);
        if (step->variable) tdi_variable_release(context, step->variable);
        *step = (tdi_step){.node = step->node};
    }
    function->state = TDI_UNUSABLE;
    return TD_OK;
}

static td_tensor *operate(const tdi_call *call, td_function *backward) {
    td_tensor *first = tdi_operate_several(call);
    if (tdi_is_poison(first)) return first;
    first->edge.node->inputs[0].node->derivative = &backward->shared;
    backward->shared.references++;
    return first;
}

static td_status attach(td_function *backward, td_tensor *const *inputs, size_t input_count,
                        td_tensor *const *outputs, size_t output_count, td_tensor **results,
                        td_error *error) {
    td_context *context = backward->context;
    tensor_list all = {0};
    td_tensor **made = tdi_tensor_list(context, output_count + 1);
    td_status status =
        made && append(context, &all, outputs, output_count) && append(context, &all, inputs, input_count)
            ? list_varying(backward, &all, error)
            : tdi_fail_memory(error, "custom_vjp");
    if (status == TD_OK) status = lift_varying(backward, error);
    if (status == TD_OK) {
        tdi_derived_settings settings = {(uint32_t)output_count, (uint32_t)input_count};
        tdi_call call = {TDI_OPERATION_DERIVED,  "custom_vjp", all.items,       all.count,
                         TDI_SETTINGS(settings), made,         output_count + 1};
        status = td_check(operate(&call, backward), error);
        for (size_t i = 0; i < output_count; i++) results[i] = made[i + 1];
    }
    tdi_free(&context->allocator, all.items);
    tdi_free(&context->allocator, made);
    return status;
}

td_status td_with_derivative(td_function *backward, td_tensor *const *inputs, size_t input_count,
                             td_tensor *const *outputs, size_t output_count, td_tensor **results,
                             td_error *error) {
    const char *op = "custom_vjp";
    TDI_TRY(tdi_check_arguments(op, backward, outputs, output_count, results, error));
    TDI_TRY(tdi_function_check(op, backward, TD_TRACE_SHAPES, inputs, input_count, results, error));
    TDI_TRY(tdi_check_like("custom_vjp: by the gradients that it gives", "input", &backward->results, inputs,
                           input_count, error));
    for (size_t i = 0; i < backward->steps.count; i++)
        if (backward->steps.items[i].assigned)
            return tdi_fail(error, TD_ERROR_STATE, "custom_vjp: the backward function assigns to a variable");
    td_scope scope = td_scope_begin(backward->context);
    td_status status = TD_OK;
    if (td_is_tracing(backward->context) && output_count)
        status = attach(backward, inputs, input_count, outputs, output_count, results, error);
    else
        for (size_t i = 0; i < output_count; i++) results[i] = td_snapshot(outputs[i]);
    return tdi_deliver_all(scope, status, results, output_count, error);
}

void tdi_pull_derived(const tdi_pull *pull) {
    const tdi_derived_settings *settings = pull->call.settings;
    td_function *backward = (td_function *)pull->node->derivative;
    td_context *context = backward->context;
    td_tensor **arguments = tdi_tensor_list(context, backward->parameters.count);
    td_tensor **gradients = pull->gradients + settings->output_count;
    td_error error;
    for (size_t i = 0; arguments && i < backward->parameters.count; i++)
        arguments[i] = i < settings->output_count ? tdi_cotangent_or_zeros(pull, i + 1)
                                                  : pull->call.inputs[settings->input_count + i];
    td_status status = arguments ? tdi_replay("grad", backward, arguments, -1, gradients, &error)
                                 : tdi_fail_memory(&error, "grad");
    for (size_t i = 0; status != TD_OK && i < settings->input_count; i++)
        gradients[i] = tdi_poison_with(context, &error);
    tdi_free(&context->allocator, arguments);
}

td_tensor *tdi_batch_derived(const tdi_batch *batch) {
    const tdi_call *call = &batch->call;
    const tdi_derived_settings *settings = call->settings;
    td_function *backward = (td_function *)batch->node->derivative;
    td_context *context = backward->context;
    size_t count = backward->parameters.count;
    td_tensor **tensors = tdi_tensor_list(context, count + settings->input_count);
    if (!tensors) return &context->out_of_memory;
    for (size_t i = 0; i < count; i++)
        tensors[i] = call->inputs[i < settings->output_count ? i : settings->input_count + i];
    int64_t length = td_dim(call->inputs[0], 0);
    td_error error;
    td_function *batched = tdi_trace(context, TD_TRACE_SHAPES, tensors, count, tensors, &error);
    bool traced = batched &&
                  tdi_replay("vmap", backward, tensors, length, tensors + count, &error) == TD_OK &&
                  td_function_end(batched, tensors + count, settings->input_count, &error) == TD_OK;
    td_tensor *first = traced ? operate(call, batched) : tdi_poison_with(context, &error);
    td_function_destroy(batched);
    tdi_free(&context->allocator, tensors);
    return td_broadcast_to(first, TD_DIMS(length));
}

// Traces the way back through `function`, computed anew from the inputs, and gives the outputs that
// derivative.
static td_status derive_by_recomputing(td_function *function, const tensor_list *inputs, td_tensor **outputs,
                                       td_error *error) {
    td_context *context = function->context;
    size_t count = inputs->count, output_count = function->results.count;
    td_tensor **cotangents = tdi_tensor_list(context, 2 * output_count + 2 * count);
    if (!cotangents) return tdi_fail_memory(error, "checkpoint");
    td_tensor **again = cotangents + output_count, **parameters = again + output_count,
              **active = parameters + count;
    size_t active_count = 0;
    for (size_t i = 0; i < count; i++) {
        td_dtype dtype = td_dtype_of(inputs->items[i]);
        if (tdi_is_kind(dtype, TDI_KIND_FLOAT | TDI_KIND_COMPLEX) && !tdi_is_quantized(dtype))
            active[active_count++] = inputs->items[i];
    }
    td_function *backward = tdi_trace(context, TD_TRACE_SHAPES, outputs, output_count, cotangents, error);
    td_function *forward =
        backward ? tdi_trace(context, TD_TRACE_VALUES, active, active_count, parameters, error) : NULL;
    for (size_t i = count, n = active_count; forward && i-- > 0;)
        parameters[i] = n && active[n - 1] == inputs->items[i] ? parameters[--n] : inputs->items[i];
    bool traced = forward && tdi_replay("checkpoint", function, parameters, -1, again, error) == TD_OK &&
                  td_function_end(forward, again, output_count, error) == TD_OK &&
                  tdi_pull_back(forward, cotangents, parameters, error) == TD_OK &&
                  td_function_end(backward, parameters, active_count, error) == TD_OK;
    td_function_destroy(forward);
    td_status status = traced ? attach(backward, active, active_count, outputs, output_count, outputs, error)
                              : error->status;
    td_function_destroy(backward);
    tdi_free(&context->allocator, cotangents);
    return status;
}

// A copy of the function that reads its varying leaves from further parameters, so that it computes the same
// again after its own assignments.
static td_function *pure_copy(td_function *function, td_tensor *const *arguments, td_error *error) {
    td_context *context = function->context;
    size_t count = function->parameters.count;
    td_tensor **tensors = tdi_tensor_list(context, count + function->results.count);
    if (!tensors) return tdi_fail_memory(error, "checkpoint"), NULL;
    td_function *copy = tdi_trace(context, TD_TRACE_SHAPES, arguments, count, tensors, error);
    bool traced = copy && tdi_replay("checkpoint", function, tensors, -1, tensors + count, error) == TD_OK &&
                  td_function_end(copy, tensors + count, function->results.count, error) == TD_OK;
    tdi_free(&context->allocator, tensors);
    if (traced) return copy;
    td_function_destroy(copy);
    return NULL;
}

static td_status checkpoint(td_function *function, td_tensor *const *arguments, td_tensor **results,
                            td_error *error) {
    td_context *context = function->context;
    if (!td_is_tracing(context) || !function->results.count)
        return tdi_replay("checkpoint", function, arguments, -1, results, error);
    td_function *pure = pure_copy(function, arguments, error);
    if (!pure) return error->status;
    tensor_list inputs = {0};
    td_status status = append(context, &inputs, arguments, function->parameters.count)
                           ? TD_OK
                           : tdi_fail_memory(error, "checkpoint");
    for (size_t i = 0; i < inputs.count; i++) inputs.items[i] = td_snapshot(inputs.items[i]);
    if (status == TD_OK) status = list_varying(pure, &inputs, error);
    if (status == TD_OK) status = lift_varying(pure, error);
    if (status == TD_OK) status = tdi_replay("checkpoint", function, arguments, -1, results, error);
    if (status == TD_OK) status = derive_by_recomputing(pure, &inputs, results, error);
    td_function_destroy(pure);
    tdi_free(&context->allocator, inputs.items);
    return status;
}

td_status td_function_checkpoint(td_function *function, td_tensor *const *arguments, size_t count,
                                 td_tensor **results, td_error *error) {
    TDI_TRY(tdi_check_arguments("checkpoint", function, arguments, count, results, error));
    td_scope scope = td_scope_begin(function->context);
    td_error cause;
    td_status status =
        checkpoint(function, arguments, results, &cause) == TD_OK ? TD_OK : tdi_pass(error, &cause);
    return tdi_deliver_all(scope, status, results, function->results.count, error);
}
