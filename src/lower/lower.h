// Lowering visits the pending ops once, inputs first, and builds a second graph of the steps that compute
// them. Each op goes to the first rewrite that takes it, or else to the lowering in its row of
// graph/operations.def.
#pragma once

#include "kernels/kernels.h"
#include "plan/plan.h"

typedef struct {
    td_context *context;
    tdi_lowered *lowered;
    tdi_node **values; ///< For each op so far, the step that its readers read.
    bool *is_written;  ///< For each op: a write takes over its storage.
} tdi_lowerer;

/// What the evaluation knows about a node of the program's graph.
static inline const tdi_member *tdi_member_for(const tdi_lowerer *lowerer, const tdi_node *node) {
    return &lowerer->lowered->ops->items[node->position - 1];
}

/// An edge of the program's graph, to a node that has been lowered, as a tensor of steps.
td_tensor *tdi_lowered_edge(const tdi_lowerer *lowerer, const tdi_edge *edge);

/// The call that made an op's node, on tensors of steps; `inputs` has room for those.
tdi_call tdi_lowered_call(const tdi_lowerer *lowerer, const tdi_node *node, td_tensor **inputs);

/// Looks at a node of the program's graph and at those beneath it. Returns its value, built from lowered
/// edges, or NULL if it does not apply. Steps that nothing reads in the end cost nothing.
typedef td_tensor *tdi_rewrite(const tdi_lowerer *lowerer, const tdi_node *node);

tdi_rewrite tdi_skip_copy;         ///< copies.c
tdi_rewrite tdi_scatter_in_place;  ///< copies.c
tdi_rewrite tdi_norm_into_product; ///< norm.c
tdi_rewrite tdi_fuse_attention;    ///< attention.c

/// Whether the edge gives all of its node's elements, as they are and in their order.
static inline bool tdi_is_whole(const tdi_edge *edge) {
    return edge->dtype == edge->node->dtype && edge->view.offset == 0 &&
           tdi_view_is_contiguous(&edge->view) && tdi_view_size(&edge->view) == edge->node->size;
}
