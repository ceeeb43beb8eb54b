#include "run/executable.h"
#include "run/pinned.h"

// A cut at a reduction or a template costs nothing, since it is stored anyway.
enum { DEPTH_TO_CUT_CHEAPLY = 256, DEPTH_TO_CUT = 512 };

// Results take their storage and let go of their inputs, which may be other members.
static void commit(td_context *context, const tdi_launch *launch) {
    tdi_pending *pending = &context->pending;
    size_t count = pending->count;
    for (size_t i = 0; i < count; i++) tdi_node_retain(pending->items[i].node);
    tdi_pending_clear(pending);
    for (size_t i = 0; i < count; i++) {
        tdi_node *node = pending->items[i].node;
        const tdi_outcome *outcome = &launch->executable->plan.outcomes[i];
        if (outcome->part)
            tdi_node_become_part(node, outcome->part, outcome->whole_size);
        else if (outcome->final_slot == TDI_NONE)
            node->was_fused = true;
        else
            tdi_node_store(&context->graph, node, launch->slots[outcome->final_slot]);
    }
    for (size_t i = 0; i < count; i++) tdi_node_release(&context->graph, pending->items[i].node);
}

static td_status run(td_context *context, tdi_executable *executable, td_error *error) {
    if (!TDI_RESERVE(&context->allocator, context->scratch, tdi_launch_bytes(executable)))
        return tdi_fail_memory(error, "eval");
    tdi_launch launch;
    td_status status =
        tdi_launch_bind(context, &launch, executable, &context->pending, context->scratch.items, error);
    if (status == TD_OK) status = tdi_launch_run(context, &launch, error);
    if (status == TD_OK) {
        tdi_launch_spread_taint(context, &launch);
        commit(context, &launch);
    }
    tdi_launch_release(context, &launch);
    return status;
}

static td_status check(td_context *context, tdi_executable *executable, td_error *error) {
    if (!executable->pipelines) return TD_OK;
    return tdi_pipelines_warm_up(context->graph.gpu, executable->pipelines, executable->plan.kernel_count,
                                 error);
}

// Ends the context's pending list.
static td_status run_collected(td_context *context, bool runs, td_error *error) {
    tdi_executable *executable = tdi_executable_for(context, &context->pending, error);
    td_status status = executable ? (runs ? run : check)(context, executable, error) : error->status;
    tdi_executable_release(context, executable);
    tdi_pending_clear(&context->pending);
    return status;
}

// An open trace still needs to know how each of its nodes was made. That holds on to their inputs.
static td_status keep_recipes(td_context *context, td_error *error) {
    tdi_pending *pending = &context->pending;
    for (size_t i = 0; i < pending->count; i++) {
        tdi_node *node = pending->items[i].node;
        if (!node->input_count || node->recipe || !tdi_node_is_traced(&context->graph, node)) continue;
        if (!TDI_RESERVE(&context->allocator, context->with_recipes, 1) ||
            !(node->recipe = tdi_node_clone(&context->graph, node)))
            return tdi_fail_memory(error, "eval");
        context->with_recipes.items[context->with_recipes.count++] = tdi_node_retain(node);
        for (uint32_t n = 0; n < node->input_count; n++) tdi_node_connect(node->recipe, &node->inputs[n]);
    }
    for (size_t i = 0; i < pending->count; i++)
        pending->items[i].held = pending->items[i].node->references > pending->items[i].uses;
    return TD_OK;
}

static td_status collect(td_context *context, tdi_node *const *targets, size_t count, td_error *error) {
    td_status status = tdi_pending_collect(&context->graph, &context->pending, targets, count, error);
    if (status == TD_OK && context->graph.traced_from) status = keep_recipes(context, error);
    if (status != TD_OK) tdi_pending_clear(&context->pending);
    return status;
}

// Computing the small readers of an old value along with its write saves a copy of all of it.
static bool run_with_readers(td_context *context, tdi_node *const *targets, size_t count) {
    tdi_nodes all = {0};
    tdi_list_readers_of_old_values(context, &all);
    bool has_run = all.count && TDI_RESERVE(&context->allocator, all, count);
    for (size_t i = 0; has_run && i < count; i++) all.items[all.count++] = tdi_node_retain(targets[i]);
    td_error ignored; // The targets alone may still run.
    has_run = has_run && collect(context, all.items, all.count, &ignored) == TD_OK &&
              run_collected(context, true, &ignored) == TD_OK;
    tdi_nodes_release(&context->graph, &all);
    return has_run;
}

static td_status attempt(td_context *context, tdi_node *const *targets, size_t count, bool runs,
                         td_error *error) {
    size_t stored = 0;
    while (stored < count && targets[stored]->kind == TDI_NODE_STORED) stored++;
    if (stored == count) return TD_OK;
    TDI_TRY(collect(context, targets, count, error));
    if (runs && !tdi_defers_all(context) && tdi_copies_for_readers(&context->pending)) {
        tdi_pending_clear(&context->pending);
        if (run_with_readers(context, targets, count)) return TD_OK;
        TDI_TRY(collect(context, targets, count, error));
    }
    return run_collected(context, runs, error);
}

static td_status evaluate(td_context *context, tdi_node *const *targets, size_t count, bool runs,
                          td_error *error) {
    td_error cause;
    td_status status = attempt(context, targets, count, runs, &cause);
    if (runs && status == TD_ERROR_MEMORY && tdi_unpin(context, TDI_UNPIN_ALL))
        status = attempt(context, targets, count, runs, &cause);
    return status == TD_OK ? TD_OK : tdi_pass(error, &cause);
}

td_status tdi_evaluate(td_context *context, tdi_node *const *targets, size_t count, td_error *error) {
    TDI_TRY(evaluate(context, targets, count, true, error));
    // A result that was left as a part of a larger one is copied out.
    return evaluate(context, targets, count, true, error);
}

td_status tdi_limit_depth(td_context *context, tdi_node *node, td_error *error) {
    bool is_map = tdi_node_passes(node) == TDI_COST_ELEMENTWISE;
    if (tdi_defers_all(context) || node->depth < (is_map ? DEPTH_TO_CUT : DEPTH_TO_CUT_CHEAPLY)) return TD_OK;
    return tdi_evaluate(context, &node, 1, error);
}

static td_status evaluate_tensors(td_tensor *const *tensors, size_t count, bool runs, td_error *error) {
    const char *op = runs ? "eval" : "compile";
    if (!count) return TD_OK;
    if (!tensors) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the list of %zu tensors is NULL", op, count);
    for (size_t i = 0; i < count; i++) {
        TDI_TRY(tdi_tensor_check(tensors[i], op, true, error));
        if (tensors[i]->context != tensors[0]->context)
            return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: tensors 0 and %zu belong to different contexts",
                            op, i);
    }
    td_context *context = tensors[0]->context;
    tdi_node *few[8],
        **nodes = count <= TDI_COUNT(few) ? few : tdi_alloc(&context->allocator, count * sizeof(tdi_node *));
    if (!nodes) return tdi_fail_memory(error, op);
    for (size_t i = 0; i < count; i++) nodes[i] = tdi_node_of(tensors[i]);
    td_status status = evaluate(context, nodes, count, runs, error);
    if (runs) tdi_unpin(context, TDI_UNPIN_IN_PASSING);
    if (nodes != few) tdi_free(&context->allocator, nodes);
    return status;
}

td_status td_eval(td_tensor *const *tensors, size_t count, td_error *error) {
    return evaluate_tensors(tensors, count, true, error);
}

td_status td_compile(td_tensor *const *tensors, size_t count, td_error *error) {
    return evaluate_tensors(tensors, count, false, error);
}
