// Opens and ends traces.
#include <stdlib.h>

#include "transform/function.h"

// How much deeper than its inputs a function's results count, so that a whole step stays in one plan.
enum { DEPTH_OF_A_FUNCTION = 32 };

td_tensor *tdi_elements_of(td_context *context, tdi_node *node) {
    tdi_edge edge = {.node = node, .dtype = node->dtype};
    tdi_view_row_major(&edge.view, 1, &node->size);
    return tdi_tensor_of_edge(context, &edge);
}

tdi_node *tdi_step_clone(tdi_graph *graph, const tdi_node *node) {
    tdi_node *clone = tdi_node_clone(graph, node);
    if (!clone) return NULL;
    clone->usage = node->usage;
    clone->never_fused = node->never_fused;
    return clone;
}

// A variable that the trace has made has no value outside it.
static void fail_local_variables(td_function *function) {
    td_context *context = function->context;
    td_error cause;
    tdi_fail_unknown_value(&cause);
    tdi_failure *failure = tdi_failure_create(&context->allocator, &cause);
    for (tdi_variable *variable = context->variables; variable; variable = variable->next)
        if (variable->node->traced >= function->first_id && !variable->node->failure)
            variable->node->failure = tdi_failure_retain(failure ? failure : &context->out_of_memory_cause);
    tdi_failure_release(&context->allocator, failure);
}

static void thaw_variables(td_function *function) {
    td_context *context = function->context;
    while (function->frozen.count) {
        tdi_frozen *frozen = &function->frozen.items[--function->frozen.count];
        tdi_node_release(&context->graph, frozen->variable->node);
        tdi_node_release(&context->graph, frozen->placeholder);
        frozen->variable->node = frozen->before;
        tdi_variable_release(context, frozen->variable);
    }
    fail_local_variables(function);
    context->shape_traces--;
}

static void drop_recipes(td_context *context) {
    for (size_t i = 0; i < context->with_recipes.count; i++) {
        tdi_node *node = context->with_recipes.items[i];
        tdi_node_release(&context->graph, node->recipe);
        node->recipe = NULL;
    }
    tdi_nodes_release(&context->graph, &context->with_recipes);
}

// Of the innermost trace. Its parameters are let go unless they lead to steps by now.
static void close_trace(td_context *context) {
    td_function *function = context->innermost_trace;
    if (function->state == TDI_TRACING) {
        while (function->parameters.count)
            tdi_node_release(&context->graph, function->parameters.items[--function->parameters.count].node);
        function->state = TDI_UNUSABLE;
    }
    if (function->tracing == TD_TRACE_SHAPES) thaw_variables(function);
    context->innermost_trace = function->outer;
    context->transforms--;
    if (function->outer) return;
    context->graph.traced_from = 0;
    drop_recipes(context);
}

static void abandon(td_function *function) {
    td_context *context = function->context;
    if (!function->link) return;
    while (function->state == TDI_TRACING) close_trace(context);
    *function->link = function->next;
    if (function->next) function->next->link = function->link;
    function->link = NULL;
    function->state = TDI_UNUSABLE;
    while (function->steps.count) {
        tdi_step *step = &function->steps.items[--function->steps.count];
        tdi_node_release(&context->graph, step->node);
        tdi_node_release(&context->graph, step->value);
        if (step->variable) tdi_variable_release(context, step->variable);
    }
}

static void abandon_all(td_context *context) {
    while (context->functions) {
        // Its own steps may hold the last reference to it.
        td_function *function = context->functions;
        function->shared.references++;
        abandon(function);
        tdi_attachment_release(&function->shared);
    }
}

static void destroy(tdi_attachment *shared) {
    td_function *function = (td_function *)shared;
    td_context *context = function->context;
    abandon(function);
    tdi_free(&context->allocator, function->steps.items);
    tdi_free(&context->allocator, function->parameters.items);
    tdi_free(&context->allocator, function->results.items);
    tdi_free(&context->allocator, function->frozen.items);
    tdi_free(&context->allocator, function);
    tdi_context_release(context);
}

void td_function_destroy(td_function *function) {
    if (function) tdi_attachment_release(&function->shared);
}

static tdi_node *placeholder(tdi_graph *graph, td_dtype dtype, int64_t size) {
    tdi_node *node = tdi_node_create(graph, TDI_NODE_PARAMETER, dtype, size, 0, 0);
    if (node) node->traced = node->id;
    return node;
}

static td_status freeze_variables(td_function *function, td_error *error) {
    td_context *context = function->context;
    for (tdi_variable *variable = context->variables; variable; variable = variable->next) {
        tdi_node *before = variable->node;
        if (before->failure) continue;
        tdi_node *node = TDI_RESERVE(&context->allocator, function->frozen, 1)
                             ? placeholder(&context->graph, before->dtype, before->size)
                             : NULL;
        if (!node) return tdi_fail_memory(error, "trace");
        // Whatever asks about a variable's buffer still finds it.
        tdi_storage *storage = tdi_node_origin(before)->storage;
        node->storage = storage ? tdi_storage_retain(storage) : NULL;
        node->usage = before->usage;
        function->frozen.items[function->frozen.count++] = (tdi_frozen){variable, before, node};
        variable->references++;
        variable->node = tdi_node_retain(node);
    }
    return TD_OK;
}

static td_tensor *parameter_for(const td_function *function, td_tensor *argument) {
    td_context *context = function->context;
    const tdi_edge *edge = &argument->edge;
    if (function->tracing == TD_TRACE_SHAPES) {
        td_tensor *parameter =
            tdi_tensor_of_node(context, placeholder(&context->graph, edge->dtype, td_size(argument)),
                               edge->view.rank, edge->view.shape);
        if (!tdi_is_poison(parameter)) parameter->weak = argument->weak;
        return parameter;
    }
    td_tensor *copy = tdi_elementwise(TDI_OP_CAST, tdi_value_dtype(edge->dtype), &argument, 1);
    if (!tdi_is_poison(copy)) copy->edge.node->traced = copy->edge.node->id;
    return copy;
}

static td_status open_trace(td_function *function, td_tensor *const *arguments, size_t count,
                            td_tensor **parameters, td_error *error) {
    td_context *context = function->context;
    if (!TDI_RESERVE(&context->allocator, function->parameters, count))
        return tdi_fail_memory(error, "trace");
    for (size_t i = 0; i < count; i++) {
        TDI_TRY(td_check(arguments[i], error));
        parameters[i] = parameter_for(function, arguments[i]);
        TDI_TRY(td_check(parameters[i], error));
        tdi_node_retain(parameters[i]->edge.node);
        function->parameters.items[function->parameters.count++] = parameters[i]->edge;
    }
    if (function->tracing == TD_TRACE_SHAPES) TDI_TRY(freeze_variables(function, error));
    function->last_parameter_id = context->graph.next_id;
    return TD_OK;
}

td_function *tdi_trace(td_context *context, td_tracing tracing, td_tensor *const *arguments, size_t count,
                       td_tensor **parameters, td_error *error) {
    td_function *function = tdi_alloc(&context->allocator, sizeof *function);
    if (!function) return tdi_fail_memory(error, "trace"), NULL;
    *function = (td_function){.shared = {1, destroy},
                              .context = context,
                              .tracing = tracing,
                              .first_id = ++context->graph.next_id,
                              .outer = context->innermost_trace,
                              .next = context->functions,
                              .link = &context->functions};
    if (function->next) function->next->link = &function->next;
    context->functions = context->innermost_trace = function;
    context->abandon_functions = abandon_all;
    context->references++;
    context->transforms++;
    context->shape_traces += tracing == TD_TRACE_SHAPES;
    if (!function->outer) context->graph.traced_from = function->first_id;
    if (open_trace(function, arguments, count, parameters, error) == TD_OK) return function;
    td_function_destroy(function);
    return NULL;
}

static td_status check_tensors(const char *op, const td_context *context, td_tensor *const *tensors,
                               size_t count, bool may_be_null, td_error *error) {
    if (count && !tensors)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the list of %zu tensors is NULL", op, count);
    for (size_t i = 0; i < count; i++) {
        if (!tensors[i] && may_be_null) continue;
        TDI_TRY(tdi_tensor_check(tensors[i], op, false, error));
        if (tensors[i]->context != context)
            return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: tensor %zu belongs to another context", op, i);
    }
    return TD_OK;
}

// In a loop of steps, what the last one left pending runs now as one plan, which the next step repeats.
static td_status finish_last_step(td_context *context, td_tensor *const *arguments, size_t count,
                                  td_error *error) {
    tdi_nodes pending = {0};
    bool listed = true;
    for (size_t i = 0; i < count && listed; i++)
        if (tdi_node_of(arguments[i])->input_count)
            listed = TDI_PUSH(&context->allocator, pending, tdi_node_of(arguments[i]));
    td_status status =
        listed ? tdi_evaluate(context, pending.items, pending.count, error) : tdi_fail_memory(error, "grad");
    tdi_free(&context->allocator, pending.items);
    return status;
}

static td_status prepare(td_context *context, td_tracing tracing, td_tensor *const *arguments, size_t count,
                         td_tensor **parameters, td_error *error) {
    const char *op = tracing == TD_TRACE_VALUES ? "grad" : "trace";
    TDI_TRY(tdi_context_check(context, op, false, error));
    if (tracing != TD_TRACE_VALUES && tracing != TD_TRACE_SHAPES)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "trace: %d is no td_tracing", (int)tracing);
    if (count && !parameters) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: `parameters` is NULL", op);
    TDI_TRY(check_tensors(op, context, arguments, count, false, error));
    if (tracing == TD_TRACE_SHAPES) return TD_OK;
    for (size_t i = 0; i < count; i++) {
        td_dtype dtype = arguments[i]->edge.dtype;
        if (tdi_is_quantized(dtype) || !tdi_is_kind(dtype, TDI_KIND_FLOAT | TDI_KIND_COMPLEX))
            return tdi_fail(error, TD_ERROR_DTYPE,
                            "grad: argument %zu is %s; only floats and complex numbers have gradients", i,
                            td_dtype_name(dtype));
    }
    return tdi_defers_all(context) ? TD_OK : finish_last_step(context, arguments, count, error);
}

td_function *td_function_begin(td_context *context, td_tracing tracing, td_tensor *const *arguments,
                               size_t count, td_tensor **parameters, td_error *error) {
    if (prepare(context, tracing, arguments, count, parameters, error) != TD_OK) return NULL;
    return tdi_trace(context, tracing, arguments, count, parameters, error);
}

// What the program's node does, if that is part of the function; NULL for a leaf.
static const tdi_node *recipe_in(const td_function *function, const tdi_node *node) {
    if (node->id <= function->last_parameter_id) return NULL;
    if (function->tracing == TD_TRACE_SHAPES)
        return node->input_count || node->kind == TDI_NODE_EMPTY ? node : NULL;
    const tdi_node *recipe = node->recipe ? node->recipe : node;
    return node->traced >= function->first_id && recipe->input_count ? recipe : NULL;
}

static bool admit(td_context *context, tdi_nodes *nodes, tdi_node *node) {
    if (node->position) return true;
    node->position = TDI_PUSH(&context->allocator, *nodes, node);
    return node->position;
}

static int by_age(const void *a, const void *b) {
    return (*(tdi_node *const *)a)->id < (*(tdi_node *const *)b)->id ? -1 : 1;
}

// Lists the program's nodes that become steps, and gives each its `position`.
static bool list_nodes(td_function *function, tdi_nodes *nodes) {
    td_context *context = function->context;
    bool listed = true;
    for (size_t i = 0; i < function->parameters.count; i++)
        listed &= admit(context, nodes, function->parameters.items[i].node);
    for (size_t i = 0; i < function->results.count; i++)
        listed &= admit(context, nodes, function->results.items[i].node);
    for (size_t i = 0; i < function->frozen.count; i++) {
        const tdi_frozen *frozen = &function->frozen.items[i];
        if (frozen->variable->node != frozen->placeholder)
            listed &= admit(context, nodes, frozen->variable->node);
    }
    for (size_t next = 0; next < nodes->count && listed; next++) {
        const tdi_node *recipe = recipe_in(function, nodes->items[next]);
        for (uint32_t i = 0; recipe && i < recipe->input_count; i++)
            listed &= admit(context, nodes, recipe->inputs[i].node);
    }
    if (nodes->count > 1) qsort(nodes->items, nodes->count, sizeof(tdi_node *), by_age);
    for (size_t i = 0; i < nodes->count; i++) nodes->items[i]->position = (uint32_t)i + 1;
    return listed;
}

static tdi_node *own_node(const td_function *function, const tdi_node *node) {
    return function->steps.items[tdi_step_of(node)].node;
}

static void note_enclosing_trace(td_function *function, const tdi_node *captured) {
    const td_function *trace = function->outer;
    while (trace && trace->first_id > captured->traced) trace = trace->outer;
    if (trace && trace->first_id > function->enclosing_id) function->enclosing_id = trace->first_id;
}

static td_status add_step(td_function *function, tdi_node *node, td_error *error) {
    tdi_graph *graph = &function->context->graph;
    if (node->failure) return tdi_pass(error, &node->failure->error);
    const tdi_node *recipe = recipe_in(function, node);
    tdi_step step = {.node = recipe ? tdi_step_clone(graph, recipe)
                                    : placeholder(graph, node->dtype, node->size)};
    if (!step.node) return tdi_fail_memory(error, "trace");
    for (uint32_t i = 0; recipe && i < recipe->input_count; i++) {
        tdi_edge input = recipe->inputs[i];
        input.node = own_node(function, input.node);
        tdi_node_connect(step.node, &input);
    }
    bool is_captured = !recipe && (node->id < function->first_id || node->id > function->last_parameter_id);
    if (is_captured) note_enclosing_trace(function, node);
    if (is_captured || function->tracing == TD_TRACE_VALUES) step.value = tdi_node_retain(node);
    step.node->position = node->position;
    function->steps.items[function->steps.count++] = step;
    return TD_OK;
}

// The edges and the variables then lead to steps.
static void adopt_ends(td_function *function) {
    for (size_t i = 0; i < function->frozen.count; i++) {
        const tdi_frozen *frozen = &function->frozen.items[i];
        if (!frozen->placeholder->position) continue;
        tdi_step *step = &function->steps.items[tdi_step_of(frozen->placeholder)];
        step->variable = frozen->variable;
        step->variable->references++;
        if (step->variable->node != frozen->placeholder)
            step->assigned = own_node(function, step->variable->node);
    }
    for (size_t i = 0; i < function->results.count; i++)
        function->results.items[i].node = own_node(function, function->results.items[i].node);
    for (size_t i = 0; i < function->parameters.count; i++)
        function->parameters.items[i].node = own_node(function, function->parameters.items[i].node);
}

static td_status check_imports(const td_function *function, td_error *error) {
    for (const tdi_variable *variable = function->context->variables; variable; variable = variable->next)
        if (variable->import && variable->node->kind == TDI_NODE_WRITE &&
            function->tracing == TD_TRACE_SHAPES &&
            tdi_node_origin(variable->node)->kind != TDI_NODE_PARAMETER)
            return tdi_fail(error, TD_ERROR_STATE,
                            "trace: the function assigns to a buffer that it imports; import that first");
    return TD_OK;
}

static td_status make_steps(td_function *function, td_tensor *const *results, size_t count, td_error *error) {
    td_context *context = function->context;
    TDI_TRY(check_tensors("trace", context, results, count, false, error));
    TDI_TRY(check_imports(function, error));
    if (!TDI_RESERVE(&context->allocator, function->results, count)) return tdi_fail_memory(error, "trace");
    for (size_t i = 0; i < count; i++)
        function->results.items[function->results.count++] = tdi_edge_of(results[i]);
    tdi_nodes nodes = {0};
    td_status status =
        list_nodes(function, &nodes) && TDI_RESERVE(&context->allocator, function->steps, nodes.count)
            ? TD_OK
            : tdi_fail_memory(error, "trace");
    for (size_t i = 0; i < nodes.count && status == TD_OK; i++)
        status = add_step(function, nodes.items[i], error);
    if (status == TD_OK) {
        adopt_ends(function);
        function->state = TDI_TRACED;
    }
    for (size_t i = 0; i < nodes.count; i++) nodes.items[i]->position = 0;
    for (size_t i = 0; status == TD_OK && i < function->parameters.count; i++)
        tdi_node_release(&context->graph, nodes.items[tdi_step_of(function->parameters.items[i].node)]);
    tdi_free(&context->allocator, nodes.items);
    return status;
}

void tdi_flatten_depth(const td_function *function, td_tensor *const *tensors, size_t count) {
    uint32_t depth = 0;
    for (const tdi_step *step = function->steps.items; step != function->steps.items + function->steps.count;
         step++)
        if (step->node->kind == TDI_NODE_PARAMETER) depth = (uint32_t)tdi_max(depth, step->value->depth);
    for (size_t i = 0; i < count; i++) {
        tdi_node *node = tdi_is_poison(tensors[i]) ? NULL : tdi_node_of(tensors[i]);
        if (node) node->depth = (uint32_t)tdi_min(node->depth, depth + DEPTH_OF_A_FUNCTION);
    }
}

td_status td_function_end(td_function *function, td_tensor *const *results, size_t count, td_error *error) {
    if (!function) return tdi_fail(error, TD_ERROR_ARGUMENT, "function_end: the function is NULL");
    td_context *context = function->context;
    if (function != context->innermost_trace)
        return tdi_fail(error, TD_ERROR_STATE, "function_end: this is not the innermost open trace");
    td_status status = make_steps(function, results, count, error);
    close_trace(context);
    if (status == TD_OK && function->tracing == TD_TRACE_VALUES) tdi_flatten_depth(function, results, count);
    return status;
}

td_status tdi_function_check(const char *op, const td_function *function, td_tracing tracing,
                             td_tensor *const *tensors, size_t count, const void *results, td_error *error) {
    if (!function) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the function is NULL", op);
    TDI_TRY(tdi_context_check(function->context, op, false, error));
    if (function->state != TDI_TRACED)
        return tdi_fail(error, TD_ERROR_STATE,
                        "%s: the function's trace is still open, has failed or is used up", op);
    if (function->tracing != tracing)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: it needs a function traced with %s", op,
                        tracing == TD_TRACE_VALUES ? "TD_TRACE_VALUES" : "TD_TRACE_SHAPES");
    if (!results) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the place for the results is NULL", op);
    return check_tensors(op, function->context, tensors, count, tracing == TD_TRACE_VALUES, error);
}

td_status tdi_check_like(const char *op, const char *what, const tdi_edges *edges, td_tensor *const *tensors,
                         size_t count, td_error *error) {
    if (count != edges->count)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: %zu %ss are given, but it takes %zu", op, count, what,
                        edges->count);
    for (size_t i = 0; i < count; i++) {
        td_dims expected = tdi_view_shape(&edges->items[i].view);
        if (tensors[i] && !tdi_has_shape(tensors[i], expected))
            return tdi_fail(error, TD_ERROR_SHAPE, "%s: %s %zu has shape %s, but must have %s", op, what, i,
                            tdi_show(td_shape(tensors[i])).text, tdi_show(expected).text);
    }
    return TD_OK;
}

td_status tdi_deliver_all(td_scope scope, td_status status, td_tensor **tensors, size_t count,
                          td_error *error) {
    for (size_t i = 0; i < count && status != TD_OK; i++) tensors[i] = NULL;
    tdi_scope_end_all(scope, tensors, count);
    for (size_t i = 0; i < count && status == TD_OK; i++) status = td_check(tensors[i], error);
    return status;
}
