// Reductions, running totals and losses.
#include "onnx/ops/ops.h"

typedef td_tensor *reduction(td_tensor *x, td_dims axes, bool keepdims);

static td_tensor *reduce(tdo_call *call, reduction *function, td_tensor *x) {
    td_dims axes = tdo_dims(call, "axes", 1);
    if (!axes.count && !tdo_int(call, "noop_with_empty_axes", 0)) axes = TD_ALL_AXES;
    return function(x, axes, tdo_int(call, "keepdims", 1));
}

// The extreme of no elements is the other end of the dtype's range.
static td_tensor *extreme(tdo_call *call, bool is_max) {
    td_tensor *x = call->in[0];
    td_dtype dtype = td_dtype_of(x);
    if (td_size(x)) return reduce(call, is_max ? td_max : td_min, x);
    double end = !is_max ? INFINITY : dtype == TD_BOOL ? 0 : -INFINITY;
    return td_full(dtype, td_shape(reduce(call, td_sum, x)), td_astype(number(call, end), dtype));
}

td_tensor *tdo_op_ReduceMax(tdo_call *call) { return extreme(call, true); }
td_tensor *tdo_op_ReduceMin(tdo_call *call) { return extreme(call, false); }
td_tensor *tdo_op_ReduceSum(tdo_call *call) { return reduce(call, td_sum, call->in[0]); }
td_tensor *tdo_op_ReduceProd(tdo_call *call) { return reduce(call, td_prod, call->in[0]); }
td_tensor *tdo_op_ReduceMean(tdo_call *call) { return reduce(call, td_mean, call->in[0]); }
td_tensor *tdo_op_ReduceL1(tdo_call *call) { return reduce(call, td_sum, td_abs(call->in[0])); }
td_tensor *tdo_op_ReduceSumSquare(tdo_call *call) { return reduce(call, td_sum, td_square(call->in[0])); }
td_tensor *tdo_op_ReduceL2(tdo_call *call) { return td_sqrt(tdo_op_ReduceSumSquare(call)); }
td_tensor *tdo_op_ReduceLogSum(tdo_call *call) { return td_log(tdo_op_ReduceSum(call)); }

// The greatest element's share is exactly 1, and is left to log1p.
td_tensor *tdo_log_of_shares(td_tensor *x, td_dims axes, td_tensor **greatest) {
    td_tensor *zero = td_scalar(td_context_of(x), 0);
    *greatest = td_max(x, axes, true);
    *greatest = td_where(td_isfinite(*greatest), *greatest, zero);
    td_tensor *shifted = td_subtract(x, *greatest);
    td_tensor *whole = td_astype(td_equal(shifted, zero), td_dtype_of(shifted));
    td_tensor *rest = td_sum(td_subtract(td_exp(shifted), whole), axes, true);
    return td_log1p(td_add(rest, plus(td_sum(whole, axes, true), -1)));
}

td_tensor *tdo_log_softmax(td_tensor *x, int axis) {
    td_tensor *greatest, *logarithm = tdo_log_of_shares(widened(x), TD_DIMS(axis), &greatest);
    return td_astype(td_subtract(td_subtract(widened(x), greatest), logarithm), td_dtype_of(x));
}

static td_tensor *logsumexp(td_tensor *x, td_dims axes, bool keepdims) {
    td_tensor *greatest, *logarithm = tdo_log_of_shares(x, axes, &greatest);
    return td_squeeze(td_add(greatest, logarithm), keepdims         ? TD_NO_DIMS
                                                   : axes.count < 0 ? tdo_axis_range(0, td_rank(x))
                                                                    : axes);
}

td_tensor *tdo_op_ReduceLogSumExp(tdo_call *call) {
    return td_size(call->in[0]) ? reduce(call, logsumexp, call->in[0]) : tdo_op_ReduceLogSum(call);
}

static td_tensor *place_of_extreme(tdo_call *call, reduction *function) {
    td_tensor *x = call->in[0];
    int axis = tdo_first_axis(call, 0);
    bool keepdims = tdo_int(call, "keepdims", 1);
    if (!tdo_int(call, "select_last_index", 0)) return function(x, TD_DIMS(axis), keepdims);
    return td_subtract(integer(call, td_dim(x, axis) - 1),
                       function(td_flip(x, TD_DIMS(axis)), TD_DIMS(axis), keepdims));
}

td_tensor *tdo_op_ArgMax(tdo_call *call) { return place_of_extreme(call, td_argmax); }
td_tensor *tdo_op_ArgMin(tdo_call *call) { return place_of_extreme(call, td_argmin); }

static td_tensor *accumulate(tdo_call *call, td_tensor *(*function)(td_tensor *, int, td_dtype, bool)) {
    td_tensor *x = call->in[0];
    int axis = tdo_axis(call, tdo_int_input(call, 1, 0), td_rank(x));
    td_dims flipped = tdo_int(call, "reverse", 0) ? TD_DIMS(axis) : TD_NO_DIMS;
    td_tensor *totals = function(td_flip(x, flipped), axis, td_dtype_of(x), tdo_int(call, "exclusive", 0));
    return td_flip(td_slice(totals, axis, 0, td_dim(x, axis), 1), flipped);
}

td_tensor *tdo_op_CumSum(tdo_call *call) { return accumulate(call, td_cumulative_sum); }
td_tensor *tdo_op_CumProd(tdo_call *call) { return accumulate(call, td_cumulative_prod); }

// A scan by doubling, since no single shift keeps all the exponentials in range.
td_tensor *tdo_op_LogCumSumExp(tdo_call *call) {
    td_tensor *x = call->in[0];
    int axis = tdo_first_axis(call, 0);
    for (int64_t length = td_dim(x, axis), reach = 1; reach < length; reach *= 2) {
        td_tensor *later =
            td_logaddexp(td_slice(x, axis, reach, length, 1), td_slice(x, axis, 0, length - reach, 1));
        x = td_concat((td_tensor *[]){td_slice(x, axis, 0, reach, 1), later}, 2, axis);
    }
    return x;
}

static td_tensor *negative_log_likelihood(tdo_call *call, td_tensor *logs) {
    enum { MEAN, SUM, NONE };
    td_tensor *labels = call->in[1], *zero = integer(call, 0);
    td_tensor *counts = td_ones(call->context, TD_BOOL, td_shape(labels));
    if (tdo_attribute_of(call, "ignore_index", TDO_ATTRIBUTE_INT))
        counts = td_not_equal(labels, integer(call, tdo_int(call, "ignore_index", 0)));
    labels = td_where(counts, labels, zero);
    td_tensor *weights =
        td_where(counts, call->in[2] ? td_take(call->in[2], labels, 0) : integer(call, 1), zero);
    weights = td_astype(weights, td_dtype_of(logs));
    td_tensor *picked = td_select(td_take_along_axis(logs, td_expand_dims(labels, 1), 1), 1, 0);
    td_tensor *losses = td_multiply(td_where(counts, td_negative(picked), zero), weights);
    int mode = tdo_choice(call, "reduction", "mean sum none");
    td_tensor *total = mode == NONE ? losses : td_sum(losses, TD_ALL_AXES, false);
    return mode == MEAN ? td_divide(total, td_sum(weights, TD_ALL_AXES, false)) : total;
}

td_tensor *tdo_op_NegativeLogLikelihoodLoss(tdo_call *call) {
    return negative_log_likelihood(call, call->in[0]);
}

td_tensor *tdo_op_SoftmaxCrossEntropyLoss(tdo_call *call) {
    return negative_log_likelihood(call, call->out[1] = tdo_log_softmax(call->in[0], 1));
}
