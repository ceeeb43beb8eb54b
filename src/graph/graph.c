#include "graph/graph.h"

#include <string.h>

#include "base/arith.h"

tdi_node *tdi_node_create(tdi_graph *graph, tdi_node_kind kind, td_dtype dtype, int64_t size,
                          uint32_t input_count, size_t settings_size) {
    size_t edges_size = input_count * sizeof(tdi_edge);
    tdi_node *node = tdi_resize(graph->allocator, NULL, sizeof *node + edges_size + settings_size);
    if (!node) return NULL;
    *node = (tdi_node){.kind = kind, .dtype = dtype, .references = 1, .id = ++graph->next_id, .size = size};
    node->inputs = (tdi_edge *)(node + 1);
    node->settings = memset(node->inputs + input_count, 0, settings_size);
    node->settings_size = settings_size;
    return node;
}

tdi_node *tdi_node_create_meant(tdi_graph *graph, tdi_node_kind kind, td_dtype dtype, int64_t size,
                                uint32_t input_count, size_t settings_size, const tdi_meaning *meaning) {
    size_t start = (size_t)tdi_round_up((int64_t)settings_size, _Alignof(tdi_meaning));
    tdi_node *node = tdi_node_create(graph, kind, dtype, size, input_count,
                                     start + sizeof *meaning + meaning->result_count * sizeof(tdi_node *));
    if (!node) return NULL;
    node->settings_size = settings_size;
    // Not sizeof: with 32-bit pointers, the first result lies in the struct's padding.
    node->meaning = memcpy((char *)node->settings + start, meaning, offsetof(tdi_meaning, results));
    return node;
}

tdi_node *tdi_node_clone(tdi_graph *graph, const tdi_node *node) {
    size_t settings_size = node->kind == TDI_NODE_STORED ? 0 : node->settings_size;
    tdi_node *clone =
        node->meaning && node->kind != TDI_NODE_STORED
            ? tdi_node_create_meant(graph, node->kind, node->dtype, node->size, node->input_count,
                                    settings_size, node->meaning)
            : tdi_node_create(graph, node->kind, node->dtype, node->size, node->input_count, settings_size);
    if (!clone) return NULL;
    clone->op = node->op;
    clone->span = node->span;
    clone->value = node->value;
    clone->slope = node->slope;
    clone->derivative = node->derivative;
    if (node->derivative) node->derivative->references++;
    clone->storage = node->storage ? tdi_storage_retain(node->storage) : NULL;
    memcpy(clone->settings, node->settings, settings_size);
    return clone;
}

tdi_operation_cost tdi_node_passes(const tdi_node *node) {
    if (node->meaning) return tdi_operations[node->meaning->operation].cost;
    bool is_kernel =
        node->kind == TDI_NODE_REDUCE || node->kind == TDI_NODE_TEMPLATE || node->kind == TDI_NODE_WRITE;
    return is_kernel ? TDI_COST_ONE_PASS : TDI_COST_ELEMENTWISE;
}

// A result is about to let go of its op.
static void leave_results(tdi_node *node) {
    if (node->kind != TDI_NODE_RESULT || !node->input_count) return;
    tdi_node **place = &node->inputs[0].node->meaning->results[node->span];
    if (*place == node) *place = NULL;
}

static bool reads(const tdi_node *node, uint32_t input) { return input || node->kind != TDI_NODE_WRITE; }

static void count_pinned(tdi_graph *graph, tdi_node *node) {
    bool is_pinned = node->storage && node->readers && node->references == node->readers;
    if (is_pinned != node->is_pinned) graph->pinned_bytes += (is_pinned ? 1 : -1) * tdi_node_bytes(node);
    node->is_pinned = is_pinned;
}

void tdi_node_connect(tdi_node *node, const tdi_edge *input) {
    input->node->readers += reads(node, node->input_count);
    node->inputs[node->input_count++] = *input;
    tdi_node_retain(input->node);
    if (node->traced < input->node->traced) node->traced = input->node->traced;
    if (node->depth <= input->node->depth) node->depth = input->node->depth + 1;
}

tdi_node *tdi_node_retain(tdi_node *node) {
    node->references++;
    return node;
}

void tdi_node_release(tdi_graph *graph, tdi_node *node) {
    if (!node) return;
    node->references--;
    count_pinned(graph, node);
    if (node->references) return;
    node->next_dead = NULL;
    for (tdi_node *next; node; node = next) {
        next = node->next_dead;
        leave_results(node);
        for (uint32_t i = 0; i < node->input_count; i++) {
            tdi_node *input = node->inputs[i].node;
            input->readers -= reads(node, i);
            input->references--;
            count_pinned(graph, input);
            if (input->references) continue;
            input->next_dead = next;
            next = input;
        }
        tdi_storage_release(graph, node->storage);
        tdi_failure_release(graph->allocator, node->failure);
        tdi_attachment_release(node->derivative);
        tdi_free(graph->allocator, node->label);
        tdi_free(graph->allocator, node);
    }
}

void tdi_node_store(tdi_graph *graph, tdi_node *node, tdi_storage *storage) {
    tdi_storage_retain(storage);
    tdi_storage_release(graph, node->storage);
    node->storage = storage;
    leave_results(node);
    while (node->input_count) {
        tdi_node *input = node->inputs[--node->input_count].node;
        input->readers -= reads(node, node->input_count);
        tdi_node_release(graph, input);
    }
    node->kind = TDI_NODE_STORED;
    node->depth = 0;
}

void tdi_node_become_part(tdi_node *result, const tdi_edge *part, int64_t whole_size) {
    leave_results(result);
    tdi_node *whole = result->inputs[0].node;
    whole->dtype = part->dtype;
    whole->size = whole_size;
    result->inputs[0] = (tdi_edge){whole, part->dtype, part->view};
    result->kind = TDI_NODE_MAP;
    result->op = TDI_OP_CAST;
    result->meaning = NULL;
    result->span = 0;
    result->depth = 1;
}

void tdi_nodes_release(tdi_graph *graph, tdi_nodes *nodes) {
    while (nodes->count) tdi_node_release(graph, nodes->items[--nodes->count]);
    tdi_free(graph->allocator, nodes->items);
    *nodes = (tdi_nodes){0};
}
