// The list of the nodes that an evaluation needs, and its key.
#include <stdlib.h>

#include "graph/graph.h"

static tdi_member *admit(tdi_graph *graph, tdi_pending *pending, tdi_node *node) {
    if (!node->position) {
        if (!TDI_PUSH(graph->allocator, *pending, ((tdi_member){.node = node}))) return NULL;
        node->position = (uint32_t)pending->count;
    }
    return &pending->items[node->position - 1];
}

static int by_age(const void *a, const void *b) {
    return ((const tdi_member *)a)->node->id < ((const tdi_member *)b)->node->id ? -1 : 1;
}

td_status tdi_pending_collect(tdi_graph *graph, tdi_pending *pending, tdi_node *const *targets, size_t count,
                              td_error *error) {
    for (size_t i = 0; i < count; i++) {
        tdi_member *member = admit(graph, pending, targets[i]);
        if (!member) return tdi_fail_memory(error, "eval");
        member->target = true;
    }
    for (size_t next = 0; next < pending->count; next++) {
        const tdi_node *node = pending->items[next].node;
        for (uint32_t i = 0; i < node->input_count; i++) {
            tdi_member *member = admit(graph, pending, node->inputs[i].node);
            if (!member) return tdi_fail_memory(error, "eval");
            member->uses++;
        }
        bool runs_once = node->kind == TDI_NODE_OPERATION && tdi_node_passes(node) == TDI_COST_MANY_PASSES;
        for (uint32_t i = 0; runs_once && i < node->meaning->result_count; i++)
            if (node->meaning->results[i] && !admit(graph, pending, node->meaning->results[i]))
                return tdi_fail_memory(error, "eval");
    }
    if (pending->count > 1) qsort(pending->items, pending->count, sizeof(tdi_member), by_age);
    for (size_t i = 0; i < pending->count; i++) {
        tdi_member *member = &pending->items[i];
        member->node->position = (uint32_t)i + 1;
        member->held = member->node->references > member->uses;
    }
    return TD_OK;
}

td_status tdi_fail_unknown_value(td_error *error) {
    return tdi_fail(
        error, TD_ERROR_STATE,
        "eval: the value is not known while tracing: it depends on a variable or an argument of a "
        "function under jit or vmap; return it from the function, and read it there");
}

td_status tdi_pending_check(const tdi_pending *pending, td_error *error) {
    for (size_t i = pending->count; i > 0; i--) {
        const tdi_node *node = pending->items[i - 1].node;
        if (node->failure) return tdi_pass(error, &node->failure->error);
        if (node->kind == TDI_NODE_PARAMETER) return tdi_fail_unknown_value(error);
    }
    return TD_OK;
}

void tdi_pending_clear(tdi_pending *pending) {
    while (pending->count) pending->items[--pending->count].node->position = 0;
}

void tdi_pending_key(const tdi_pending *pending, tdi_text *key) {
    for (size_t member = 0; member < pending->count; member++) {
        const tdi_member *entry = &pending->items[member];
        const tdi_node *node = entry->node;
        bool stored = node->kind == TDI_NODE_STORED;
        int64_t flags =
            entry->target | entry->held << 1 | (stored && tdi_storage_is_padded(node->storage)) << 2;
        if (!stored)
            flags |= (node->was_fused && node->input_count) << 3 | (node->usage || node->label) << 4 |
                     node->never_fused << 5 | tdi_node_zeroes_nan(node) << 7 | (int64_t)node->op << 8;
        int64_t words[3 + 2 * TD_MAX_RANK] = {flags | node->kind << 16 | node->dtype << 24 |
                                                  (int64_t)node->input_count << 32,
                                              node->size, node->span, (int64_t)node->settings_size};
        tdi_append(key, words, (stored ? 2 : 4) * sizeof *words);
        if (stored) continue;
        tdi_append(key, node->settings, node->settings_size);
        if (node->kind == TDI_NODE_OPERATION) {
            const int64_t meaning[] = {(int64_t)node->meaning->result_count << 16 | node->meaning->operation,
                                       (int64_t)(intptr_t)node->meaning->name};
            tdi_append(key, meaning, sizeof meaning);
        }
        for (uint32_t i = 0; i < node->input_count; i++) {
            const tdi_edge *input = &node->inputs[i];
            size_t count = 0;
            words[count++] = (int64_t)input->node->position << 16 | input->dtype << 8 | input->view.rank;
            words[count++] = input->view.offset;
            for (int axis = 0; axis < input->view.rank; axis++) {
                words[count++] = input->view.shape[axis];
                words[count++] = input->view.strides[axis];
            }
            tdi_append(key, words, count * sizeof *words);
        }
    }
}
