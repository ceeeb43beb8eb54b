// Rewrites that leave out a copy of a whole tensor.
#include "kernels/index/scatter.h"
#include "lower/lower.h"

// Readers of a copy read its source, so that a kernel sees how that is stored.
td_tensor *tdi_skip_copy(const tdi_lowerer *lowerer, const tdi_node *node) {
    if (node->kind != TDI_NODE_MAP || node->op != TDI_OP_CAST) return NULL;
    const tdi_edge *source = &node->inputs[0];
    return source->dtype == node->dtype && tdi_is_whole(source) ? tdi_lowered_edge(lowerer, source) : NULL;
}

static bool is_same_run(const tdi_edge *a, const tdi_edge *b) {
    return a->node == b->node && a->dtype == b->dtype && a->view.offset == b->view.offset &&
           tdi_view_is_contiguous(&a->view) && tdi_view_is_contiguous(&b->view) &&
           tdi_view_size(&a->view) == tdi_view_size(&b->view);
}

// `a = scatter(a, ...)` writes only the elements that it picks.
td_tensor *tdi_scatter_in_place(const tdi_lowerer *lowerer, const tdi_node *node) {
    if (node->kind != TDI_NODE_WRITE || node->span) return NULL;
    const tdi_edge *region = &node->inputs[0], *value = &node->inputs[1];
    const tdi_node *scatter = value->node;
    if (!tdi_node_is(scatter, TDI_OPERATION_SCATTER) || !tdi_is_whole(value) ||
        !is_same_run(&scatter->inputs[0], region))
        return NULL;
    const tdi_member *member = tdi_member_for(lowerer, scatter);
    if (member->held || member->target || member->uses > 1) return NULL;
    td_tensor *inputs[2 + TD_MAX_RANK], *poison;
    tdi_call call = tdi_lowered_call(lowerer, scatter, inputs);
    if (!tdi_accept(call.name, inputs, call.input_count, &poison)) return poison;
    return tdi_scatter_into(tdi_lowered_edge(lowerer, region), &call);
}
