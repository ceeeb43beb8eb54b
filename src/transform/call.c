// Calls a trace of shapes: jit and vmap.
#include "transform/function.h"

static td_status check_dtypes(const char *op, const td_function *function, td_tensor *const *arguments,
                              td_error *error) {
    for (size_t i = 0; i < function->parameters.count; i++) {
        td_dtype dtype = function->parameters.items[i].dtype;
        if (td_dtype_of(arguments[i]) != dtype)
            return tdi_fail(error, TD_ERROR_DTYPE, "%s: argument %zu is %s, but was traced as %s", op, i,
                            td_dtype_name(td_dtype_of(arguments[i])), td_dtype_name(dtype));
    }
    return TD_OK;
}

static td_status check_enclosing_trace(const char *op, const td_function *function, td_error *error) {
    const td_function *trace = function->context->innermost_trace;
    while (trace && trace->first_id != function->enclosing_id) trace = trace->outer;
    if (trace || !function->enclosing_id) return TD_OK;
    return tdi_fail(
        error, TD_ERROR_STATE,
        "%s: the function has captured a value of a transform that has ended; pass that value as an argument",
        op);
}

td_status tdi_check_arguments(const char *op, const td_function *function, td_tensor *const *arguments,
                              size_t count, td_tensor **results, td_error *error) {
    TDI_TRY(tdi_function_check(op, function, TD_TRACE_SHAPES, arguments, count, results, error));
    TDI_TRY(tdi_check_like(op, "argument", &function->parameters, arguments, count, error));
    TDI_TRY(check_dtypes(op, function, arguments, error));
    return check_enclosing_trace(op, function, error);
}

// A row-major copy of a view, by a plan that serves any offset: a loop passes one slice after another.
static td_tensor *packed(td_tensor *x) {
    tdi_view view = x->edge.view;
    const tdi_node *node = tdi_node_of(x);
    int64_t least, greatest, bytes = tdi_node_bytes(node);
    bool is_part = td_size(x) && td_size(x) < node->size && x->edge.dtype == node->dtype &&
                   !tdi_is_quantized(node->dtype);
    if (!is_part || node->kind != TDI_NODE_STORED ||
        tdi_segment_bytes(&x->context->graph.limits, bytes) < bytes || node->size > INT32_MAX ||
        !tdi_view_reach(&view, &least, &greatest))
        return x->weak || tdi_is_quantized(x->edge.dtype) ? x : td_contiguous(x);
    view.offset -= least;
    return tdi_gather(tdi_view_of(x, node->dtype, &view), tdi_constant_int(x->context, TD_I32, least),
                      node->size - (greatest - least), 0);
}

// With all that the function reads stored, each call has the same graph, and so the same plan.
static td_status store_inputs(td_function *function, td_tensor *const *arguments, td_tensor **stored,
                              tdi_nodes *targets, td_error *error) {
    for (size_t i = 0; i < function->parameters.count; i++) {
        TDI_TRY(td_check(stored[i] = packed(arguments[i]), error));
        if (!stored[i]->weak) targets->items[targets->count++] = tdi_node_of(stored[i]);
    }
    for (const tdi_step *step = function->steps.items; step != function->steps.items + function->steps.count;
         step++) {
        if (step->variable) targets->items[targets->count++] = step->variable->node;
        if (step->value && step->value->input_count) targets->items[targets->count++] = step->value;
    }
    size_t pending = 0;
    for (size_t i = 0; i < targets->count; i++)
        if (targets->items[i]->kind != TDI_NODE_STORED) targets->items[pending++] = targets->items[i];
    targets->count = 0;
    return tdi_evaluate(function->context, targets->items, pending, error);
}

// If the work cannot start, the variables are as they were.
static td_status start(td_function *function, td_tensor *const *results, tdi_nodes *targets,
                       td_error *error) {
    td_context *context = function->context;
    const tdi_step *first = function->steps.items, *end = first + function->steps.count;
    for (size_t i = 0; i < function->results.count; i++)
        targets->items[targets->count++] = tdi_node_of(results[i]);
    for (const tdi_step *step = first; step != end; step++)
        if (step->assigned) targets->items[targets->count++] = step->variable->node;
    td_status status = tdi_evaluate(context, targets->items, targets->count, error);
    for (const tdi_step *step = first; status != TD_OK && step != end; step++)
        if (step->assigned)
            tdi_variable_advance(context, step->variable,
                                 tdi_node_retain(tdi_node_origin(step->variable->node)));
    return status;
}

static td_status run(td_function *function, td_tensor *const *arguments, td_tensor **results,
                     td_error *error) {
    td_context *context = function->context;
    td_tensor **stored = tdi_tensor_list(context, function->parameters.count);
    tdi_nodes targets = {0};
    td_status status =
        stored && TDI_RESERVE(&context->allocator, targets, function->steps.count + function->results.count)
            ? store_inputs(function, arguments, stored, &targets, error)
            : tdi_fail_memory(error, "jit");
    if (status == TD_OK) status = tdi_replay("jit", function, stored, -1, results, error);
    if (status == TD_OK) status = start(function, results, &targets, error);
    tdi_free(&context->allocator, targets.items);
    tdi_free(&context->allocator, stored);
    return status;
}

td_status td_function_call(td_function *function, td_tensor *const *arguments, size_t count,
                           td_tensor **results, td_error *error) {
    TDI_TRY(tdi_check_arguments("jit", function, arguments, count, results, error));
    td_scope scope = td_scope_begin(function->context);
    td_status status = tdi_defers_all(function->context)
                           ? tdi_replay("jit", function, arguments, -1, results, error)
                           : run(function, arguments, results, error);
    return tdi_deliver_all(scope, status, results, function->results.count, error);
}

// Sets `*batch`, and `singles` to tensors with the shape that each argument has for one index.
static td_status find_batch(const td_function *function, td_tensor *const *arguments, size_t count,
                            td_tensor **singles, int64_t *batch, td_error *error) {
    *batch = -1;
    for (size_t i = 0; i < count; i++) {
        td_tensor *x = singles[i] = arguments[i];
        if (i >= function->parameters.count || td_rank(x) != function->parameters.items[i].view.rank + 1)
            continue;
        if (*batch >= 0 && td_dim(x, 0) != *batch)
            return tdi_fail(error, TD_ERROR_SHAPE,
                            "vmap: the mapped axis has length %" PRId64 " in argument %zu, but %" PRId64
                            " before",
                            td_dim(x, 0), i, *batch);
        *batch = td_dim(x, 0);
        tdi_view view;
        tdi_view_row_major(&view, td_rank(x) - 1, x->edge.view.shape + 1);
        TDI_TRY(td_check(singles[i] = tdi_view_of(x, x->edge.dtype, &view), error));
    }
    return *batch < 0 ? tdi_fail(error, TD_ERROR_SHAPE, "vmap: no argument has an axis to map over") : TD_OK;
}

td_status td_function_map(td_function *function, td_tensor *const *arguments, size_t count,
                          td_tensor **results, td_error *error) {
    TDI_TRY(tdi_function_check("vmap", function, TD_TRACE_SHAPES, arguments, count, results, error));
    td_context *context = function->context;
    td_tensor **singles = tdi_tensor_list(context, count);
    if (!singles) return tdi_fail_memory(error, "vmap");
    td_scope scope = td_scope_begin(context);
    int64_t batch;
    td_status status = find_batch(function, arguments, count, singles, &batch, error);
    if (status == TD_OK) status = tdi_check_arguments("vmap", function, singles, count, results, error);
    if (status == TD_OK) status = tdi_replay("vmap", function, arguments, batch, results, error);
    tdi_free(&context->allocator, singles);
    return tdi_deliver_all(scope, status, results, function->results.count, error);
}
