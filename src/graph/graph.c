#include "graph/graph.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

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

void tdi_node_connect(tdi_node *node, const tdi_edge *input) {
    node->inputs[node->input_count++] = *input;
    tdi_node_retain(input->node);
    if (node->depth <= input->node->depth) node->depth = input->node->depth + 1;
}

tdi_node *tdi_node_retain(tdi_node *node) {
    node->references++;
    return node;
}

void tdi_node_release(tdi_graph *graph, tdi_node *node) {
    if (!node || --node->references) return;
    node->next_dead = NULL;
    for (tdi_node *next; node; node = next) {
        next = node->next_dead;
        for (uint32_t i = 0; i < node->input_count; i++) {
            tdi_node *input = node->inputs[i].node;
            if (--input->references) continue;
            input->next_dead = next;
            next = input;
        }
        tdi_storage_release(graph, node->storage);
        tdi_failure_release(graph->allocator, node->failure);
        tdi_free(graph->allocator, node->label);
        tdi_free(graph->allocator, node);
    }
}

void tdi_node_store(tdi_graph *graph, tdi_node *node, tdi_storage *storage) {
    tdi_storage_retain(storage);
    tdi_storage_release(graph, node->storage);
    node->storage = storage;
    node->kind = TDI_NODE_STORED;
    node->depth = 0;
    while (node->input_count) tdi_node_release(graph, node->inputs[--node->input_count].node);
}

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
        if (node->failure) return tdi_pass(error, &node->failure->error);
        for (uint32_t i = 0; i < node->input_count; i++) {
            tdi_member *member = admit(graph, pending, node->inputs[i].node);
            if (!member) return tdi_fail_memory(error, "eval");
            member->uses++;
        }
    }
    if (pending->count > 1) qsort(pending->items, pending->count, sizeof(tdi_member), by_age);
    for (size_t i = 0; i < pending->count; i++) {
        tdi_member *member = &pending->items[i];
        member->node->position = (uint32_t)i + 1;
        member->held = member->node->references > member->uses;
    }
    return TD_OK;
}

void tdi_pending_clear(tdi_pending *pending) {
    while (pending->count) pending->items[--pending->count].node->position = 0;
}
