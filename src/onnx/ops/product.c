// Matrix products.
#include "onnx/ops/ops.h"

// Attention's weights are not rounded before their product with the values, whether or not it is fused.
td_tensor *tdo_op_MatMul(tdo_call *call) {
    td_tensor *unrounded = call->values[0]->unrounded;
    return td_astype(td_matmul(unrounded ? unrounded : call->in[0], call->in[1]), td_dtype_of(call->in[0]));
}

static td_tensor *transposed_if(tdo_call *call, const char *name, td_tensor *x) {
    return tdo_int(call, name, 0) && td_rank(x) > 1 ? td_transpose(x) : x;
}

td_tensor *tdo_transposed_product(tdo_call *call, td_tensor *a, td_tensor *b) {
    return td_matmul(transposed_if(call, "transA", a), transposed_if(call, "transB", b));
}

td_tensor *tdo_op_Gemm(tdo_call *call) {
    if (td_rank(call->in[1]) != 2) return tdo_fail_shapes(call, "a matrix on the right");
    td_tensor *product =
        times(tdo_transposed_product(call, call->in[0], call->in[1]), tdo_float(call, "alpha", 1));
    double beta = tdo_float(call, "beta", 1);
    if (call->in[2] && beta != 0)
        product = td_add(product, td_broadcast_to(times(widened(call->in[2]), beta), td_shape(product)));
    return td_astype(product, td_dtype_of(call->in[0]));
}

td_tensor *tdo_microsoft_FusedGemm(tdo_call *call) {
    const tdo_attribute *activation = tdo_required(call, "activation", TDO_ATTRIBUTE_STRING);
    double beta = tdo_float(call, "activation_beta", tdo_float(call, "activation_gamma", NAN));
    return activation ? tdo_activate(call, activation->string, tdo_op_Gemm(call),
                                     tdo_float(call, "activation_alpha", NAN), beta)
                      : NULL;
}

td_tensor *tdo_microsoft_FusedMatMul(tdo_call *call) {
    td_tensor *a = call->in[0], *b = call->in[1];
    if (tdo_int(call, "transBatchA", 0)) a = td_moveaxis(a, TD_DIMS(0), TD_DIMS(-2));
    if (tdo_int(call, "transBatchB", 0)) b = td_moveaxis(b, TD_DIMS(0), TD_DIMS(-2));
    return times(tdo_transposed_product(call, a, b), tdo_float(call, "alpha", 1));
}

td_tensor *tdo_op_GroupedMatMul(tdo_call *call) {
    td_tensor *x = call->in[0], *groups = call->in[2];
    if (td_rank(x) != 2 || td_rank(call->in[1]) != 3 || td_rank(groups) != 2)
        return tdo_fail_shapes(call, "ranks 2, 3 and 2");
    td_tensor *weights = td_take(transposed_if(call, "transB", call->in[1]), groups, 0);
    td_tensor *product = td_select(td_matmul(td_expand_dims(td_expand_dims(x, 1), 1), weights), 2, 0);
    return call->in[3] ? td_add(product, td_take(call->in[3], groups, 0)) : product;
}

td_tensor *tdo_op_Einsum(tdo_call *call) {
    const tdo_attribute *equation = tdo_required(call, "equation", TDO_ATTRIBUTE_STRING);
    return equation ? td_einsum(equation->string, call->in, call->count) : NULL;
}

td_tensor *tdo_op_Det(tdo_call *call) { return td_det(call->in[0]); }
