#include "run/pinned.h"

#include "base/arith.h"
#include "run/variable.h"

enum { PINNED_IN_PASSING = 64 << 20, PINNED_AT_FLUSH = 256 << 10, LARGE_OLD_VALUE = 256 << 10 };

typedef bool node_test(const tdi_node *node);

static bool is_pinned(const tdi_node *node) { return node->is_pinned; }

// Readers and one write, which takes over its storage, are all that refers to it.
static bool is_old_value(const tdi_node *node) {
    return node->readers && node->references == node->readers + 1 && tdi_node_bytes(node) >= LARGE_OLD_VALUE;
}

static bool add_root(td_context *context, tdi_nodes *roots, tdi_node *node) {
    return !node || !node->input_count || TDI_PUSH(&context->allocator, *roots, node);
}

// Lists all that is pending; its targets are what the program can still reach.
static bool collect_all(td_context *context) {
    tdi_nodes roots = {0};
    bool listed = true;
    for (const td_tensor *x = context->tensors; x && listed; x = x->next)
        listed = add_root(context, &roots, x->edge.node);
    for (const tdi_variable *variable = context->variables; variable && listed; variable = variable->next)
        listed = add_root(context, &roots, variable->node);
    listed = listed &&
             tdi_pending_collect(&context->graph, &context->pending, roots.items, roots.count, NULL) == TD_OK;
    tdi_free(&context->allocator, roots.items);
    return listed;
}

// The bytes of each costly node are divided among its readers, and so on up, until a value of the program has
// a share of twice its own size.
static void choose(td_context *context, node_test *is_costly, tdi_nodes *chosen) {
    const tdi_pending *all = &context->pending;
    double *shares =
        collect_all(context) ? tdi_alloc(&context->allocator, (all->count + 1) * sizeof *shares) : NULL;
    for (size_t i = 0; shares && i < all->count; i++) {
        tdi_node *node = all->items[i].node;
        bool is_write = node->kind == TDI_NODE_WRITE;
        for (uint32_t n = 0; n < node->input_count; n++) {
            const tdi_node *input = node->inputs[n].node;
            if (n || !is_write || input->kind == TDI_NODE_WRITE)
                shares[i] += shares[input->position - 1] / tdi_max(input->readers, 1);
        }
        double own = is_write && tdi_node_origin(node)->storage ? 0 : (double)tdi_node_bytes(node);
        if (all->items[i].target && shares[i] > 0 && shares[i] >= 2 * own &&
            TDI_PUSH(&context->allocator, *chosen, node)) {
            tdi_node_retain(node);
            shares[i] = 0;
        } else if (!all->items[i].target && is_costly(node)) {
            shares[i] += (double)tdi_node_bytes(node);
        }
    }
    tdi_free(&context->allocator, shares);
    tdi_pending_clear(&context->pending);
}

static int64_t allowance(const td_context *context, tdi_unpin_when when) {
    int64_t bytes = when == TDI_UNPIN_IN_PASSING ? PINNED_IN_PASSING : PINNED_AT_FLUSH;
    return context->budget && context->budget / 4 < (uint64_t)bytes ? (int64_t)(context->budget / 4) : bytes;
}

bool tdi_unpin(td_context *context, tdi_unpin_when when) {
    int64_t pinned = context->graph.pinned_bytes;
    if (tdi_defers_all(context) || context->unpinning) return false;
    context->worth_pinning = tdi_min(context->worth_pinning, pinned);
    if (when == TDI_UNPIN_ALL ? !pinned : pinned - context->worth_pinning < allowance(context, when))
        return false;
    context->unpinning = true;
    tdi_nodes chosen = {0};
    choose(context, is_pinned, &chosen);
    // One at a time, so that repeated work repeats a plan. What fails stays pending, for its own read to
    // report.
    for (size_t i = 0; i < chosen.count; i++) tdi_evaluate(context, &chosen.items[i], 1, NULL);
    tdi_nodes_release(&context->graph, &chosen);
    context->unpinning = false;
    context->worth_pinning = context->graph.pinned_bytes;
    return context->graph.pinned_bytes < pinned;
}

bool tdi_copies_for_readers(const tdi_pending *pending) {
    for (size_t i = 0; i < pending->count; i++) {
        const tdi_node *node = pending->items[i].node;
        if (node->kind != TDI_NODE_WRITE) continue;
        const tdi_node *base = node->inputs[0].node;
        if (pending->items[base->position - 1].held && is_old_value(base)) return true;
    }
    return false;
}

void tdi_list_readers_of_old_values(td_context *context, tdi_nodes *nodes) {
    choose(context, is_old_value, nodes);
}
