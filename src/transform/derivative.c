// The public derivatives, all of which come down to pulling gradients back.
#include "transform/rules.h"

static td_status check_real(const char *op, const char *what, const tdi_edges *edges,
                            td_tensor *const *tensors, td_error *error) {
    for (size_t i = 0; i < edges->count; i++)
        if (tensors[i] && tdi_is_complex(tensors[i]) && !tdi_is_kind(edges->items[i].dtype, TDI_KIND_COMPLEX))
            return tdi_fail(error, TD_ERROR_DTYPE, "%s: %s %zu is %s, but belongs to a value of %s", op, what,
                            i, td_dtype_name(td_dtype_of(tensors[i])), td_dtype_name(edges->items[i].dtype));
    return TD_OK;
}

td_status td_function_vjp(td_function *function, td_tensor *const *cotangents, size_t count,
                          td_tensor **gradients, td_error *error) {
    TDI_TRY(tdi_function_check("vjp", function, TD_TRACE_VALUES, cotangents, count, gradients, error));
    TDI_TRY(tdi_check_like("vjp", "cotangent", &function->results, cotangents, count, error));
    TDI_TRY(check_real("vjp", "cotangent", &function->results, cotangents, error));
    td_scope scope = td_scope_begin(function->context);
    td_status status = tdi_pull_back(function, cotangents, gradients, error);
    if (status == TD_OK) tdi_flatten_depth(function, gradients, function->parameters.count);
    return tdi_deliver_all(scope, status, gradients, function->parameters.count, error);
}

// Pulling back is linear in the cotangents, so its own derivative at any of them is the Jacobian.
static td_status push_forward(td_function *function, td_tensor *const *tangents, td_tensor **results,
                              td_tensor **gradients, td_error *error) {
    size_t count = function->results.count;
    for (size_t i = 0; i < count; i++) {
        const tdi_edge *result = &function->results.items[i];
        results[i] =
            td_zeros(function->context, tdi_value_dtype(result->dtype), tdi_view_shape(&result->view));
    }
    td_function *transposed = tdi_trace(function->context, TD_TRACE_VALUES, results, count, results, error);
    if (!transposed) return error->status;
    td_status status = tdi_pull_back(function, results, gradients, error);
    if (status == TD_OK) status = td_function_end(transposed, gradients, function->parameters.count, error);
    if (status == TD_OK) status = tdi_pull_back(transposed, tangents, results, error);
    td_function_destroy(transposed);
    return status;
}

td_status td_function_jvp(td_function *function, td_tensor *const *tangents, size_t count,
                          td_tensor **results, td_error *error) {
    TDI_TRY(tdi_function_check("jvp", function, TD_TRACE_VALUES, tangents, count, results, error));
    TDI_TRY(tdi_check_like("jvp", "tangent", &function->parameters, tangents, count, error));
    TDI_TRY(check_real("jvp", "tangent", &function->parameters, tangents, error));
    td_context *context = function->context;
    td_tensor **gradients = tdi_tensor_list(context, count);
    if (!gradients) return tdi_fail_memory(error, "jvp");
    td_scope scope = td_scope_begin(context);
    td_error cause;
    td_status status = push_forward(function, tangents, results, gradients, &cause) == TD_OK
                           ? TD_OK
                           : tdi_pass(error, &cause);
    tdi_free(&context->allocator, gradients);
    return tdi_deliver_all(scope, status, results, function->results.count, error);
}

// `tensors` has room for the gradients, then the value.
static td_status differentiate(td_objective objective, void *user, td_tensor *const *arguments, size_t count,
                               td_tensor **tensors, td_error *error) {
    td_context *context = td_context_of(arguments[0]);
    td_function *function = td_function_begin(context, TD_TRACE_VALUES, arguments, count, tensors, error);
    if (!function) return error->status;
    td_tensor *value = tensors[count] = objective(tensors, count, user);
    td_status status = td_function_end(function, &value, 1, error);
    if (status == TD_OK && td_size(value) != 1)
        status = tdi_fail(error, TD_ERROR_SHAPE, "grad: the value must have one element, but has shape %s",
                          tdi_show(td_shape(value)).text);
    if (status == TD_OK && !tdi_is_kind(td_dtype_of(value), TDI_KIND_FLOAT))
        status = tdi_fail(error, TD_ERROR_DTYPE, "grad: the value must be a real float, not %s",
                          td_dtype_name(td_dtype_of(value)));
    if (status == TD_OK)
        status = td_function_vjp(function,
                                 TDI_TENSORS(td_ones(context, tdi_type_of(value).dtype, td_shape(value))),
                                 tensors, error);
    td_function_destroy(function);
    return status;
}

td_tensor *td_value_and_grad(td_objective objective, void *user, td_tensor *const *arguments, size_t count,
                             td_tensor **gradients) {
    td_tensor *value = NULL;
    if (arguments && count && tdi_accept("grad", arguments, count, &value)) {
        td_context *context = arguments[0]->context;
        td_tensor **tensors = tdi_tensor_list(context, count + 1);
        td_error error;
        context->references++; // The objective may destroy it.
        td_scope scope = td_scope_begin(context);
        td_status status =
            !tensors ? tdi_fail_memory(&error, "grad")
            : !objective || !gradients
                ? tdi_fail(&error, TD_ERROR_ARGUMENT, "grad: the objective or `gradients` is NULL")
                : differentiate(objective, user, arguments, count, tensors, &error);
        status = tdi_deliver_all(scope, status, tensors, tensors ? count + 1 : 0, &error);
        value = status == TD_OK ? tensors[count] : tdi_poison_with(context, &error);
        for (size_t i = 0; status == TD_OK && i < count; i++) gradients[i] = tensors[i];
        tdi_free(&context->allocator, tensors);
        tdi_context_release(context);
        if (status == TD_OK) return value;
    }
    for (size_t i = 0; gradients && i < count; i++) gradients[i] = value;
    return value;
}

td_tensor *tdi_cotangent_or_zeros(const tdi_pull *pull, size_t result) {
    return pull->cotangents[result] ? pull->cotangents[result] : tdi_zeros_as(pull->call.results[result]);
}

void tdi_pull_decomposed(const tdi_pull *pull, tdi_lowering *decomposition) {
    enum { MOST_INPUTS = 1 + TD_MAX_RANK, MOST_RESULTS = 3 };
    td_context *context = pull->call.inputs[0]->context;
    td_tensor *inputs[MOST_INPUTS], *wanted[MOST_INPUTS], *results[MOST_RESULTS];
    tdi_call call = pull->call;
    size_t count = 0;
    for (size_t i = 0; i < call.input_count; i++)
        if (pull->wanted[i]) wanted[count++] = call.inputs[i];
    td_error error;
    td_function *function = tdi_trace(context, TD_TRACE_VALUES, wanted, count, wanted, &error);
    bool succeeded = function;
    if (succeeded) {
        for (size_t i = 0, n = 0; i < call.input_count; i++)
            inputs[i] = pull->wanted[i] ? wanted[n++] : call.inputs[i];
        call.inputs = inputs;
        call.results = results;
        results[0] = decomposition(&call);
        succeeded = td_function_end(function, results, call.result_count, &error) == TD_OK &&
                    tdi_pull_back(function, pull->cotangents, wanted, &error) == TD_OK;
    }
    td_function_destroy(function);
    for (size_t i = 0, n = 0; i < call.input_count; i++)
        if (pull->wanted[i]) pull->gradients[i] = succeeded ? wanted[n++] : tdi_poison_with(context, &error);
}
