#include "ops/matmul_norm.h"

typedef struct {
    td_tensor *unscaled, *squares, *count, *epsilon;
} pending_norm;

static td_tensor *tensor_of(td_context *context, const tdi_edge *edge) {
    td_tensor *tensor = tdi_tensor_of_node(context, tdi_node_retain(edge->node), 0, NULL);
    if (!tdi_is_poison(tensor)) tensor->edge = *edge;
    return td_reshape(tensor, TD_DIMS(-1));
}

// The inputs of the f32 node behind `edge`, if it is pending work of this kind; else NULL, as for no edge.
static const tdi_edge *inputs_of(const tdi_edge *edge, tdi_node_kind kind, tdi_op op) {
    const tdi_node *node = edge ? edge->node : NULL;
    bool matches = node && node->kind == kind && node->op == op && !node->failure && !node->never_fused;
    return matches && edge->dtype == TD_F32 && node->dtype == TD_F32 ? node->inputs : NULL;
}

static const tdi_edge *factors_of(const tdi_edge *edge) {
    bool is_whole = tdi_view_is_contiguous(&edge->view) && tdi_view_size(&edge->view) == edge->node->size;
    return is_whole ? inputs_of(edge, TDI_NODE_MAP, TDI_OP_MULTIPLY) : NULL;
}

// Matches a product of two factors, of which one is the norm's.
static bool find_scaled(td_context *context, const tdi_edge *edge, pending_norm *norm) {
    const tdi_edge *factors = factors_of(edge);
    for (int side = 0; factors && side < 2; side++) {
        const tdi_edge *root = inputs_of(&factors[side], TDI_NODE_MAP, TDI_OP_RSQRT);
        const tdi_edge *terms = inputs_of(root, TDI_NODE_MAP, TDI_OP_ADD);
        const tdi_edge *mean = inputs_of(terms, TDI_NODE_MAP, TDI_OP_DIVIDE);
        const tdi_edge *squares = inputs_of(mean, TDI_NODE_REDUCE, TDI_OP_ADD);
        if (!squares || tdi_view_size(&squares->view) != edge->node->size || factors[side].node->size != 1 ||
            root->node->size != 1 || terms->node->size != 1 || mean->node->size != 1)
            continue;
        *norm = (pending_norm){tensor_of(context, &factors[!side]), tensor_of(context, squares),
                               tensor_of(context, &mean[1]), tensor_of(context, &terms[1])};
        return true;
    }
    return false;
}

static bool find_norm(td_tensor *vector, pending_norm *norm) {
    td_context *context = vector->context;
    tdi_edge edge = tdi_edge_of(vector);
    if (find_scaled(context, &edge, norm)) return true;
    const tdi_edge *factors = factors_of(&edge);
    for (int side = 0; factors && side < 2; side++) {
        if (!find_scaled(context, &factors[side], norm)) continue;
        norm->unscaled = td_multiply(norm->unscaled, tensor_of(context, &factors[!side]));
        return true;
    }
    return false;
}

bool tdi_take_pending_norm(td_tensor *vector, tdi_port line, tdi_input *unscaled, tdi_input factor[3]) {
    pending_norm norm;
    if (!find_norm(vector, &norm)) return false;
    // Every workgroup loads these, but they are one multiplication each, which is never worth a kernel.
    line.reuse = 1;
    *unscaled = (tdi_input){norm.unscaled, line};
    factor[0] = (tdi_input){norm.squares, line};
    factor[1] = (tdi_input){td_reshape(norm.count, TD_NO_DIMS), {0}};
    factor[2] = (tdi_input){td_reshape(norm.epsilon, TD_NO_DIMS), {0}};
    return true;
}
