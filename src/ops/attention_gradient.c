// The gradient of attention as one op, so that a kernel can compute it without storing the scores.
#include "ops/attention.h"
#include "ops/contract.h"

tdi_type tdi_shape_of_attention_gradient(const tdi_call *call, size_t result) {
    return tdi_type_of(call->inputs[result]);
}

td_tensor *tdi_attention_score_gradient(td_tensor *const *inputs, td_tensor *weights) {
    td_tensor *gradient = inputs[TDI_ATTENTION_COTANGENT];
    td_tensor *values = td_expand_dims(tdi_attention_seen(inputs, inputs[TDI_ATTENTION_VALUES]), -3);
    td_tensor *mean = td_sum(td_multiply(gradient, inputs[TDI_ATTENTION_FORWARD]), TD_DIMS(-1), true);
    return td_multiply(weights, td_subtract(td_matmul(gradient, td_transpose(values)), mean));
}

// From (batch..., sharing, row, key) and (batch..., sharing, row, n) to (batch..., key, n).
static td_tensor *sum_over_queries(td_tensor *by_key, td_tensor *x) {
    tdi_contraction axes = {.batch = (uint8_t)(td_rank(x) - 3), .row = 1, .depth = 2, .column = 1};
    return tdi_contract(td_moveaxis(by_key, TD_DIMS(-1), TD_DIMS(-3)), x, axes);
}

td_tensor *tdi_decompose_attention_gradient(const tdi_call *call) {
    td_tensor *const *inputs = call->inputs;
    td_tensor *weights = tdi_attention_weights(inputs),
              *scores = tdi_attention_score_gradient(inputs, weights);
    call->results[TDI_ATTENTION_KEYS] = sum_over_queries(scores, inputs[TDI_ATTENTION_QUERIES]);
    call->results[TDI_ATTENTION_VALUES] = sum_over_queries(weights, inputs[TDI_ATTENTION_COTANGENT]);
    return td_matmul(scores, td_expand_dims(tdi_attention_seen(inputs, inputs[TDI_ATTENTION_KEYS]), -3));
}
