// Finds an RMS norm that is still pending in the vector of a product, however the program has spelled it, so
// that the kernel which reads the vector can sum its squares too.
#include "kernels/matmul/lower.h"
#include "lower/lower.h"
#include "ops/reduction.h"

// The inputs of the f32 map behind `edge`, if it is pending and of that op; else NULL, as for no edge.
static const tdi_edge *operands_of(const tdi_edge *edge, tdi_op op) {
    const tdi_node *node = edge ? edge->node : NULL;
    bool matches = node && node->kind == TDI_NODE_MAP && node->op == op && !node->never_fused;
    return matches && edge->dtype == TD_F32 && node->inputs[0].dtype == TD_F32 ? node->inputs : NULL;
}

// The same, if the map has one element.
static const tdi_edge *scalar_operands_of(const tdi_edge *edge, tdi_op op) {
    return edge && edge->node->size == 1 ? operands_of(edge, op) : NULL;
}

static td_tensor *as_vector(const tdi_lowerer *lowerer, const tdi_edge *edge) {
    return td_reshape(tdi_lowered_edge(lowerer, edge), TD_DIMS(-1));
}

static td_tensor *as_scalar(const tdi_lowerer *lowerer, const tdi_edge *edge) {
    return td_reshape(tdi_lowered_edge(lowerer, edge), TD_NO_DIMS);
}

// What is summed in `sum`, if that is `length` elements; else NULL.
static const tdi_edge *terms_of(const tdi_edge *sum, int64_t length) {
    const tdi_node *node = sum->node;
    bool is_sum = tdi_node_is(node, TDI_OPERATION_REDUCE) && node->size == 1 && node->dtype == TD_F32 &&
                  sum->dtype == TD_F32 && ((const tdi_reduce_settings *)node->settings)->op == TDI_OP_ADD;
    return is_sum && tdi_view_size(&node->inputs[0].view) == length ? node->inputs : NULL;
}

// Matches sum / count, sum * share or share * sum. NumPy's sum adds a zero, which lands in `norm->epsilon`
// here.
static bool find_mean(const tdi_lowerer *lowerer, const tdi_edge *mean, int64_t length, tdi_norm *norm) {
    const tdi_edge *quotient = scalar_operands_of(mean, TDI_OP_DIVIDE);
    const tdi_edge *operands = quotient ? quotient : scalar_operands_of(mean, TDI_OP_MULTIPLY);
    for (int side = 0; operands && side < (quotient ? 1 : 2); side++) {
        const tdi_edge *padded = scalar_operands_of(&operands[side], TDI_OP_ADD);
        const tdi_edge *squares = terms_of(padded ? padded : &operands[side], length);
        if (!squares) continue;
        td_tensor *other = as_scalar(lowerer, &operands[!side]);
        norm->squares = as_vector(lowerer, squares);
        norm->count = quotient ? other : td_reciprocal(other);
        norm->epsilon = padded ? td_divide(as_scalar(lowerer, &padded[1]), norm->count) : NULL;
        return true;
    }
    return false;
}

// Matches mean + epsilon, in either order.
static bool find_radicand(const tdi_lowerer *lowerer, const tdi_edge *radicand, int64_t length,
                          tdi_norm *norm) {
    const tdi_edge *terms = scalar_operands_of(radicand, TDI_OP_ADD);
    for (int side = 0; terms && side < 2; side++) {
        if (!find_mean(lowerer, &terms[side], length, norm)) continue;
        td_tensor *epsilon = as_scalar(lowerer, &terms[!side]);
        norm->epsilon = norm->epsilon ? td_add(epsilon, norm->epsilon) : epsilon;
        return true;
    }
    return false;
}

// Matches x / sqrt(r), and x times rsqrt(r) or n / sqrt(r), in either order.
static bool find_scaled(const tdi_lowerer *lowerer, const tdi_edge *edge, tdi_norm *norm) {
    if (!tdi_is_whole(edge)) return false;
    int64_t length = edge->node->size;
    const tdi_edge *quotient = operands_of(edge, TDI_OP_DIVIDE),
                   *factors = operands_of(edge, TDI_OP_MULTIPLY);
    if (quotient && find_radicand(lowerer, scalar_operands_of(&quotient[1], TDI_OP_SQRT), length, norm)) {
        norm->unscaled = as_vector(lowerer, &quotient[0]);
        return true;
    }
    for (int side = 0; factors && side < 2; side++) {
        const tdi_edge *ratio = scalar_operands_of(&factors[side], TDI_OP_DIVIDE);
        const tdi_edge *radicand = ratio ? scalar_operands_of(&ratio[1], TDI_OP_SQRT)
                                         : scalar_operands_of(&factors[side], TDI_OP_RSQRT);
        if (!find_radicand(lowerer, radicand, length, norm)) continue;
        norm->unscaled = as_vector(lowerer, &factors[!side]);
        if (ratio) norm->unscaled = td_multiply(norm->unscaled, as_scalar(lowerer, ratio));
        return true;
    }
    return false;
}

// The same, maybe times a weight.
static bool find_norm(const tdi_lowerer *lowerer, const tdi_edge *vector, tdi_norm *norm) {
    if (find_scaled(lowerer, vector, norm)) return true;
    const tdi_edge *factors = tdi_is_whole(vector) ? operands_of(vector, TDI_OP_MULTIPLY) : NULL;
    for (int side = 0; factors && side < 2; side++) {
        if (!find_scaled(lowerer, &factors[side], norm)) continue;
        norm->unscaled = td_multiply(norm->unscaled, as_vector(lowerer, &factors[!side]));
        return true;
    }
    return false;
}

td_tensor *tdi_norm_into_product(const tdi_lowerer *lowerer, const tdi_node *node) {
    const tdi_target *target = lowerer->context->target;
    tdi_norm norm;
    if (!tdi_node_is(node, TDI_OPERATION_CONTRACT) || target->on_host || !target->has_fast_kernels ||
        !find_norm(lowerer, &node->inputs[0], &norm))
        return NULL;
    td_tensor *inputs[2];
    tdi_call call = tdi_lowered_call(lowerer, node, inputs);
    TDI_ACCEPT(call.name, inputs[0], inputs[1]);
    return tdi_lower_product(&call, &norm);
}
