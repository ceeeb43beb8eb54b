#include "run/variable.h"

#include "base/arith.h"

tdi_variable *tdi_variable_create(td_context *context, tdi_node *node) {
    tdi_variable *variable = tdi_alloc(&context->allocator, sizeof *variable);
    if (!variable) return NULL;
    *variable = (tdi_variable){.references = 1, .next = context->variables, .link = &context->variables};
    if (variable->next) variable->next->link = &variable->next;
    context->variables = variable;
    node->lasting = true;
    variable->node = node;
    context->unsettled = true;
    return variable;
}

void tdi_variable_release(td_context *context, tdi_variable *variable) {
    // The application can still see its own buffer, so what was assigned to it runs at the next flush.
    // And while a pending reader has its node, another import of the buffer must find that same node.
    bool is_owed = variable->import && !context->ended &&
                   (variable->node->kind != TDI_NODE_STORED || variable->node->references > 1);
    if (variable->references == 1 && is_owed && !variable->orphaned) {
        variable->orphaned = context->unsettled = true;
        return;
    }
    if (--variable->references) return;
    *variable->link = variable->next;
    if (variable->next) variable->next->link = variable->link;
    tdi_node_release(&context->graph, variable->node);
    tdi_node_release(&context->graph, variable->before_recording);
    tdi_free(&context->allocator, variable);
}

void tdi_variables_release_orphans(td_context *context) {
    for (tdi_variable *variable = context->variables, *next; variable; variable = next) {
        next = variable->next;
        if (!variable->orphaned) continue;
        variable->orphaned = false;
        tdi_variable_release(context, variable);
    }
}

void tdi_variable_advance(td_context *context, tdi_variable *variable, tdi_node *node) {
    tdi_node_release(&context->graph, variable->node);
    variable->node = node;
    variable->stalled = false;
    context->unsettled = true;
}

// Whether its buffer must stay the same: the application or a recorded program has it.
static bool is_shared(const tdi_variable *variable) {
    const tdi_storage *storage = tdi_node_origin(variable->node)->storage;
    return storage && (variable->import || storage->references > 1 || storage->segments[0].buffer->shared);
}

tdi_node *tdi_variable_base(td_context *context, tdi_variable *variable) {
    tdi_node *node = variable->node;
    while (node->kind == TDI_NODE_WRITE && node->references == 1) node = node->inputs[0].node;
    bool is_doomed =
        variable->stalled && node->input_count && !is_shared(variable) && !tdi_defers_all(context);
    tdi_node *origin = tdi_node_origin(node);
    tdi_node *fresh =
        is_doomed ? tdi_node_create(&context->graph, TDI_NODE_EMPTY, node->dtype, node->size, 0, 0) : NULL;
    if (fresh) {
        fresh->usage = origin->usage;
        fresh->label = origin->label;
        fresh->lasting = true;
        origin->label = NULL;
    }
    return fresh ? fresh : tdi_node_retain(node);
}

tdi_node *tdi_fail_writes(tdi_node *node, const tdi_node *last_good, tdi_failure *failure) {
    for (; node != last_good && node->kind == TDI_NODE_WRITE; node = node->inputs[0].node)
        if (!node->failure) node->failure = tdi_failure_retain(failure);
    return node;
}

// A lack of memory may pass, but work that cannot be planned or compiled would fail every later flush.
static td_status evaluate_or_drop(td_context *context, tdi_variable *variable, td_error *error) {
    td_error cause;
    td_status status = tdi_evaluate(context, &variable->node, 1, &cause);
    variable->stalled = status == TD_ERROR_MEMORY;
    if (status == TD_OK) return TD_OK;
    tdi_failure *failure =
        cause.status == TD_ERROR_MEMORY ? NULL : tdi_failure_create(&context->allocator, &cause);
    if (!failure) return tdi_pass(error, &cause);
    tdi_node *base = tdi_fail_writes(variable->node, NULL, failure);
    if (base->kind == TDI_NODE_STORED ||
        (base != variable->node && tdi_evaluate(context, &base, 1, NULL) == TD_OK))
        tdi_storage_taint(&context->graph, base->storage, NULL, failure);
    else if (!base->failure)
        base->failure = tdi_failure_retain(failure);
    tdi_variable_advance(context, variable, tdi_node_retain(base));
    tdi_failure_release(&context->allocator, failure);
    return tdi_pass(error, &cause);
}

// A stalled variable has reported its failure. Only the application's own buffer can be seen without a read.
static bool is_pending(const tdi_variable *variable) {
    const tdi_node *node = variable->node;
    if (node->kind == TDI_NODE_STORED || node->failure) return false;
    const tdi_storage *storage = variable->stalled ? tdi_node_origin(variable->node)->storage : NULL;
    return !variable->stalled || (storage && storage->segments[0].buffer->shared);
}

td_status tdi_variables_settle(td_context *context, td_error *error) {
    if (!context->unsettled || context->shape_traces) return TD_OK;
    TDI_LIST(tdi_node *) targets = {0};
    bool listed = true;
    for (const tdi_variable *variable = context->variables; variable && listed; variable = variable->next)
        if (is_pending(variable)) listed = TDI_PUSH(&context->allocator, targets, variable->node);
    bool together = listed && tdi_evaluate(context, targets.items, targets.count, NULL) == TD_OK;
    tdi_free(&context->allocator, targets.items);

    td_status status = TD_OK;
    for (tdi_variable *variable = context->variables; variable && !together; variable = variable->next) {
        td_status own = is_pending(variable)
                            ? evaluate_or_drop(context, variable, status == TD_OK ? error : NULL)
                            : TD_OK;
        if (status == TD_OK) status = own;
    }
    tdi_variables_release_orphans(context);
    context->unsettled = status != TD_OK;
    return status;
}

td_status tdi_variable_claim(td_context *context, tdi_variable *variable, td_error *error) {
    if (variable->node->kind != TDI_NODE_STORED) TDI_TRY(evaluate_or_drop(context, variable, error));
    tdi_node *old = variable->node;
    if (old->references == 1) return TD_OK;

    tdi_graph *graph = &context->graph;
    tdi_edge words = {.node = old, .dtype = TD_U32};
    int64_t count = tdi_ceil_divide(tdi_node_bytes(old), 4);
    tdi_view_row_major(&words.view, 1, &count);
    tdi_node *copy = tdi_node_create(graph, count ? TDI_NODE_MAP : TDI_NODE_EMPTY, TD_U32, count, 1, 0);
    tdi_node *heir = tdi_node_create(graph, TDI_NODE_STORED, old->dtype, old->size, 0, 0);
    td_status status = TD_ERROR_MEMORY;
    if (copy && heir) {
        copy->op = TDI_OP_CAST;
        if (count) tdi_node_connect(copy, &words);
        status = tdi_evaluate(context, &copy, 1, error);
    } else {
        tdi_fail_memory(error, "write");
    }
    if (status == TD_OK) {
        heir->usage = old->usage;
        tdi_node_store(graph, heir, old->storage);
        tdi_node_store(graph, old, copy->storage);
        variable->node = heir;
    }
    tdi_node_release(graph, status == TD_OK ? old : heir);
    tdi_node_release(graph, copy);
    return status;
}
