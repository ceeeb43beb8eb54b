// Activations, norms and rotary embedding, as decompositions that the planner fuses into one kernel each.
#include "ops/contract.h"
#include "ops/reduction.h"

// A layer's scope, and its input in the dtype that it computes in.
typedef struct {
    td_scope scope;
    td_dtype result;
    td_tensor *x;
} layer;

// The first of `operands` is the input; the others, which may be NULL, take part in the promotion.
static layer open_layer(const char *op, td_tensor *const *operands, size_t count) {
    td_tensor *given[3] = {operands[0]};
    size_t given_count = 1;
    for (size_t i = 1; i < count; i++)
        if (operands[i]) given[given_count++] = operands[i];
    layer l = {.scope = td_scope_begin(td_context_of(given[0])), .result = TD_F32};
    if (!tdi_accept(op, given, given_count, &l.x)) return l;
    l.result = tdi_inexact_dtype(tdi_result_dtype(given, given_count));
    l.x = tdi_is_kind(l.result, TDI_KIND_COMPLEX)
              ? tdi_refuse(given[0]->context, TD_ERROR_DTYPE, "%s: not defined for %s", op,
                           td_dtype_name(l.result))
              : td_astype(given[0], tdi_dtypes[l.result].compute);
    return l;
}

static td_tensor *close_layer(const layer *l, td_tensor *result) {
    return td_scope_end(l->scope, tdi_is_poison(l->x) ? l->x : td_astype(result, l->result));
}

static td_tensor *number(const layer *l, double value) { return td_scalar(l->scope.context, value); }

// Poisons the layer if an axis is wrong.
static uint32_t axes_of(const char *op, layer *l, td_dims axes) {
    uint32_t mask = 0;
    td_error error;
    if (!tdi_is_poison(l->x) && tdi_check_axes(op, td_rank(l->x), axes, &mask, &error) != TD_OK)
        l->x = tdi_poison_with(l->scope.context, &error);
    return mask;
}

td_tensor *tdi_decompose_softmax(const tdi_call *call) {
    const tdi_reduce_settings *settings = call->settings;
    td_tensor *x = call->inputs[0];
    td_tensor *shifted = td_subtract(x, tdi_reduce(TDI_OP_MAXIMUM, x, settings->axes, true));
    td_tensor *weights = td_exp(shifted), *total = tdi_reduce(TDI_OP_ADD, weights, settings->axes, true);
    return settings->op == TDI_OP_LOG ? td_subtract(shifted, td_log(total))
                                      : td_multiply(weights, td_reciprocal(total));
}

static td_tensor *softmax(const char *op, td_tensor *x, int axis, tdi_op form) {
    layer l = open_layer(op, &x, 1);
    tdi_reduce_settings settings = {(int32_t)form, axes_of(op, &l, TD_DIMS(axis))};
    return close_layer(&l, tdi_operate(TDI_OPERATION_SOFTMAX, op, &l.x, 1, TDI_SETTINGS(settings)));
}

td_tensor *td_softmax(td_tensor *x, int axis) { return softmax("softmax", x, axis, TDI_OP_EXP); }
td_tensor *td_log_softmax(td_tensor *x, int axis) { return softmax("log_softmax", x, axis, TDI_OP_LOG); }

static td_tensor *average(const layer *l, td_tensor *x, uint32_t mask) {
    return td_divide(tdi_reduce(TDI_OP_ADD, x, mask, true), number(l, (double)tdi_reduced_length(x, mask)));
}

static td_tensor *parameter(const char *op, const layer *l, td_tensor *values) {
    tdi_view view = values->edge.view;
    if (tdi_is_poison(l->x) || tdi_view_broadcast(&view, l->x->edge.view.rank, l->x->edge.view.shape))
        return values;
    return tdi_refuse(l->scope.context, TD_ERROR_SHAPE,
                      "%s: a weight or bias of shape %s does not broadcast to the input's %s", op,
                      tdi_show(td_shape(values)).text, tdi_show(td_shape(l->x)).text);
}

static td_tensor *normalise(const char *op, td_tensor *x, td_dims axes, td_tensor *weight, td_tensor *bias,
                            double epsilon, bool centres) {
    layer l = open_layer(op, TDI_TENSORS(x, weight, bias));
    uint32_t mask = axes_of(op, &l, axes);
    td_tensor *y = centres ? td_subtract(l.x, average(&l, l.x, mask)) : l.x;
    y = td_multiply(y, td_rsqrt(td_add(average(&l, td_square(y), mask), number(&l, epsilon))));
    if (weight) y = td_multiply(y, parameter(op, &l, weight));
    return close_layer(&l, bias ? td_add(y, parameter(op, &l, bias)) : y);
}

td_tensor *td_layer_norm(td_tensor *x, td_dims axes, td_tensor *weight, td_tensor *bias, double epsilon) {
    return normalise("layer_norm", x, axes, weight, bias, epsilon, true);
}

td_tensor *td_rms_norm(td_tensor *x, td_dims axes, td_tensor *weight, double epsilon) {
    return normalise("rms_norm", x, axes, weight, NULL, epsilon, false);
}

td_tensor *td_relu(td_tensor *x) {
    TDI_ACCEPT("relu", x);
    if (tdi_is_kind(x->edge.dtype, TDI_KIND_COMPLEX))
        return tdi_refuse(x->context, TD_ERROR_DTYPE, "relu: not defined for %s",
                          td_dtype_name(x->edge.dtype));
    td_scope scope = td_scope_begin(x->context);
    return td_scope_end(scope, tdi_with_slope(td_maximum(x, tdi_constant(x->context, x->edge.dtype, 0)),
                                              TDI_SLOPE_FLAT_AT_TIE));
}

td_tensor *td_silu(td_tensor *x) {
    layer l = open_layer("silu", &x, 1);
    return close_layer(&l, td_multiply(l.x, td_sigmoid(l.x)));
}

// erfc keeps the digits that 1 + erf loses for negative x.
td_tensor *td_gelu(td_tensor *x) {
    layer l = open_layer("gelu", &x, 1);
    td_tensor *share = td_erfc(td_multiply(l.x, number(&l, -0.70710678118654752440)));
    return close_layer(&l, td_multiply(td_multiply(l.x, number(&l, 0.5)), share));
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
td_tensor *td_gelu_tanh(td_tensor *x) {
    const double twice_root_of_two_over_pi = 1.59576912160573071176;
    layer l = open_layer("gelu_tanh", &x, 1);
    td_tensor *slope = td_add(td_multiply(td_square(l.x), number(&l, 0.044715 * twice_root_of_two_over_pi)),
                              number(&l, twice_root_of_two_over_pi));
    return close_layer(&l, td_multiply(l.x, td_sigmoid(td_multiply(l.x, slope))));
}

td_tensor *td_dropout(td_tensor *x, double probability, uint64_t seed, td_tensor *counter) {
    TDI_ACCEPT("dropout", x, counter);
    if (!(probability >= 0 && probability <= 1))
        return tdi_refuse(x->context, TD_ERROR_ARGUMENT, "dropout: the probability %g is not from 0 to 1",
                          probability);
    layer l = open_layer("dropout", &x, 1);
    td_tensor *is_kept =
        td_greater_equal(td_random_uniform(seed, counter, TD_F32, td_shape(x)), number(&l, probability));
    td_tensor *scaled = td_multiply(l.x, number(&l, probability < 1 ? 1 / (1 - probability) : 0));
    return close_layer(&l, td_where(is_kept, scaled, number(&l, 0)));
}

td_tensor *td_linear(td_tensor *x, td_tensor *weight, td_tensor *bias) {
    TDI_ACCEPT("linear", x, weight, bias ? bias : weight);
    if (td_rank(weight) != 2 || td_rank(x) < 1 || td_dim(x, -1) != td_dim(weight, 1))
        return tdi_refuse(
            x->context, TD_ERROR_SHAPE,
            "linear: the input %s does not fit a weight of shape %s, which is (outputs, inputs)",
            tdi_show(td_shape(x)).text, tdi_show(td_shape(weight)).text);
    td_scope scope = td_scope_begin(x->context);
    td_dtype result = tdi_result_dtype(TDI_TENSORS(x, weight, bias ? bias : weight));
    if (!bias) return td_scope_end(scope, td_matmul(x, td_transpose(weight)));
    // The bias is added before f16 and bf16 are rounded.
    bool rounds_once = result == TD_F16 || result == TD_BF16;
    td_tensor *product = (rounds_once ? tdi_matmul_unrounded : td_matmul)(x, td_transpose(weight));
    return td_scope_end(scope, td_astype(td_add(product, bias), result));
}

static td_status check_rope(const td_tensor *x, const td_tensor *positions, const td_tensor *frequencies,
                            td_rope_pairs pairs, td_error *error) {
    tdi_view places = positions->edge.view;
    if (pairs != TD_ROPE_HALVES && pairs != TD_ROPE_ADJACENT)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "rope: unknown pairing %d", (int)pairs);
    if (td_rank(x) < 1 || td_rank(frequencies) != 1 || td_dim(x, -1) != 2 * td_size(frequencies))
        return tdi_fail(error, TD_ERROR_SHAPE,
                        "rope: frequencies of shape %s are not one for each pair in the last axis of %s",
                        tdi_show(td_shape(frequencies)).text, tdi_show(td_shape(x)).text);
    if (!tdi_view_broadcast(&places, td_rank(x) - 1, x->edge.view.shape))
        return tdi_fail(error, TD_ERROR_SHAPE,
                        "rope: positions of shape %s do not broadcast to the leading axes of %s",
                        tdi_show(td_shape(positions)).text, tdi_show(td_shape(x)).text);
    if (td_rank(x) == TD_MAX_RANK)
        return tdi_fail(error, TD_ERROR_LIMIT, "rope: rank %d is more than its limit of %d", td_rank(x),
                        TD_MAX_RANK - 1);
    return TD_OK;
}

td_tensor *td_rope(td_tensor *x, td_tensor *positions, td_tensor *frequencies, td_rope_pairs pairs) {
    TDI_ACCEPT("rope", x, positions, frequencies);
    TDI_CHECK(x->context, check_rope(x, positions, frequencies, pairs, &error));
    layer l = open_layer("rope", &x, 1);
    td_dtype working = tdi_dtypes[l.result].compute;
    bool halves = pairs == TD_ROPE_HALVES;
    int64_t half = td_size(frequencies);
    td_dims paired = td_shape(x);
    paired.values[paired.count - 1] = halves ? 2 : half;
    paired.values[paired.count++] = halves ? half : 2;

    td_tensor *places = td_expand_dims(td_expand_dims(td_astype(positions, working), -1), -1);
    td_tensor *angles = td_multiply(
        places, td_reshape(td_astype(frequencies, working), halves ? TD_DIMS(half) : TD_DIMS(half, 1)));
    td_tensor *own = td_reshape(l.x, paired),
              *turned = td_multiply(td_flip(own, TD_DIMS(halves ? -2 : -1)), td_sin(angles));
    td_tensor *is_second = tdi_positions(x->context, halves ? TD_DIMS(2, 1) : TD_DIMS(2));
    td_tensor *result =
        td_add(td_multiply(own, td_cos(angles)), td_where(is_second, turned, td_negative(turned)));
    return close_layer(&l, td_reshape(result, td_shape(x)));
}
