// Activations, as ops and as the attributes of recurrent and fused ops name them.
#include <ctype.h>

#include "onnx/ops/ops.h"

typedef enum {
    RELU,
    TANH,
    SIGMOID,
    SOFTSIGN,
    SOFTPLUS,
    HARD_SWISH,
    LEAKY,
    THRESHOLDED,
    ELU,
    CELU,
    AFFINE,
    SCALED_TANH,
    HARD_SIGMOID,
    CLIP,
    SELU,
    ACTIVATION_COUNT
} activation;

static const struct {
    const char *name;
    int parameters;
    double alpha, beta;
} activations[ACTIVATION_COUNT] = {
    [RELU] = {"relu", 0, 0, 0},
    [TANH] = {"tanh", 0, 0, 0},
    [SIGMOID] = {"sigmoid", 0, 0, 0},
    [SOFTSIGN] = {"softsign", 0, 0, 0},
    [SOFTPLUS] = {"softplus", 0, 0, 0},
    [HARD_SWISH] = {"hardswish", 0, 0, 0},
    [LEAKY] = {"leakyrelu", 1, 0.01, 0},
    [THRESHOLDED] = {"thresholdedrelu", 1, 1, 0},
    [ELU] = {"elu", 1, 1, 0},
    [CELU] = {"celu", 1, 1, 0},
    [AFFINE] = {"affine", 2, 1, 0},
    [SCALED_TANH] = {"scaledtanh", 2, 1, 1},
    [HARD_SIGMOID] = {"hardsigmoid", 2, 0.2, 0.5},
    [CLIP] = {"clip", 2, -INFINITY, INFINITY},
    [SELU] = {"selu", 2, 1.67326319217681884765625, 1.05070102214813232421875},
};

static activation find_activation(const char *name) {
    char lower[24] = "";
    for (size_t i = 0; i + 1 < sizeof lower && name[i]; i++) lower[i] = (char)tolower((unsigned char)name[i]);
    activation found = RELU;
    while (found < ACTIVATION_COUNT && strcmp(activations[found].name, lower)) found++;
    return found;
}

int tdo_activation_parameters(const char *name) {
    activation found = find_activation(name);
    return found < ACTIVATION_COUNT ? activations[found].parameters : 0;
}

static td_tensor *hard_sigmoid(tdo_call *call, td_tensor *x, double alpha, double beta) {
    return td_clip(plus(times(x, alpha), beta), number(call, 0), number(call, 1));
}

// The branch that is not taken must stay finite, or its derivative would be NaN.
static td_tensor *elu(tdo_call *call, td_tensor *x, double alpha, double slope) {
    td_tensor *zero = number(call, 0), *is_positive = td_greater(x, zero);
    return td_where(is_positive, x, times(td_expm1(times(td_where(is_positive, zero, x), slope)), alpha));
}

td_tensor *tdo_activate(tdo_call *call, const char *name, td_tensor *x, double alpha, double beta) {
    activation found = find_activation(name);
    if (found == ACTIVATION_COUNT)
        return tdo_fail(call, TD_ERROR_UNSUPPORTED, "the activation \"%.40s\" is unknown", name);
    if (isnan(alpha)) alpha = activations[found].alpha;
    if (isnan(beta)) beta = activations[found].beta;
    td_tensor *zero = number(call, 0);
    switch (found) {
    case RELU: return td_relu(x);
    case TANH: return td_tanh(x);
    case SIGMOID: return td_sigmoid(x);
    case SOFTSIGN: return td_divide(x, plus(td_abs(x), 1));
    case SOFTPLUS: return td_logaddexp(x, zero);
    case HARD_SWISH: return td_multiply(x, hard_sigmoid(call, x, 1.0 / 6, 0.5));
    case LEAKY: return td_where(td_greater(x, zero), x, times(x, alpha));
    case THRESHOLDED: return td_where(td_greater(x, number(call, alpha)), x, zero);
    case ELU: return elu(call, x, alpha, 1);
    case CELU: return elu(call, x, alpha, 1 / alpha);
    case AFFINE: return plus(times(x, alpha), beta);
    case SCALED_TANH: return times(td_tanh(times(x, beta)), alpha);
    case HARD_SIGMOID: return hard_sigmoid(call, x, alpha, beta);
    case CLIP: return td_clip(x, number(call, alpha), number(call, beta));
    default: return times(elu(call, x, alpha, 1), beta);
    }
}

static td_tensor *activate_by_name(tdo_call *call) {
    double beta = tdo_float(call, "beta", tdo_float(call, "gamma", NAN));
    return tdo_activate(call, call->step->op->name, call->in[0], tdo_float(call, "alpha", NAN), beta);
}

td_tensor *tdo_op_Celu(tdo_call *call) { return activate_by_name(call); }
td_tensor *tdo_op_Elu(tdo_call *call) { return activate_by_name(call); }
td_tensor *tdo_op_HardSigmoid(tdo_call *call) { return activate_by_name(call); }
td_tensor *tdo_op_HardSwish(tdo_call *call) { return activate_by_name(call); }
td_tensor *tdo_op_LeakyRelu(tdo_call *call) { return activate_by_name(call); }
td_tensor *tdo_op_Selu(tdo_call *call) { return activate_by_name(call); }
td_tensor *tdo_op_Softplus(tdo_call *call) { return activate_by_name(call); }
td_tensor *tdo_op_Softsign(tdo_call *call) { return activate_by_name(call); }
td_tensor *tdo_op_ThresholdedRelu(tdo_call *call) { return activate_by_name(call); }

td_tensor *tdo_op_Mish(tdo_call *call) {
    return td_multiply(call->in[0], td_tanh(td_logaddexp(call->in[0], number(call, 0))));
}

td_tensor *tdo_op_PRelu(tdo_call *call) {
    td_tensor *x = call->in[0];
    return td_where(td_greater(x, integer(call, 0)), x, td_multiply(x, call->in[1]));
}

td_tensor *tdo_op_Shrink(tdo_call *call) {
    td_tensor *x = call->in[0];
    double bias = tdo_float(call, "bias", 0), bound = tdo_float(call, "lambd", 0.5);
    td_tensor *above = td_where(td_greater(x, number(call, bound)), plus(x, -bias), integer(call, 0));
    return td_where(td_less(x, number(call, -bound)), plus(x, bias), above);
}

static td_tensor *swish(td_tensor *x, double alpha) { return td_multiply(x, td_sigmoid(times(x, alpha))); }

td_tensor *tdo_op_Swish(tdo_call *call) { return swish(call->in[0], tdo_float(call, "alpha", 1)); }
td_tensor *tdo_op_SwiGLU(tdo_call *call) { return td_multiply(tdo_op_Swish(call), call->in[1]); }

td_tensor *tdo_op_Gelu(tdo_call *call) {
    return (tdo_choice(call, "approximate", "none tanh") ? td_gelu_tanh : td_gelu)(call->in[0]);
}

td_tensor *tdo_op_GeGLU(tdo_call *call) { return td_multiply(tdo_op_Gelu(call), call->in[1]); }
td_tensor *tdo_microsoft_Gelu(tdo_call *call) { return td_gelu(call->in[0]); }
td_tensor *tdo_microsoft_BiasGelu(tdo_call *call) { return td_gelu(td_add(call->in[0], call->in[1])); }
td_tensor *tdo_microsoft_FastGelu(tdo_call *call) { return td_gelu_tanh(biased(call->in[0], call->in[1])); }
td_tensor *tdo_microsoft_QuickGelu(tdo_call *call) {
    return swish(call->in[0], tdo_float(call, "alpha", 1.702));
}
td_tensor *tdo_microsoft_BiasAdd(tdo_call *call) {
    return td_add(td_add(call->in[0], call->in[1]), call->in[2]);
}

td_tensor *tdo_microsoft_BiasSplitGelu(tdo_call *call) {
    td_tensor *x = td_add(call->in[0], call->in[1]);
    int64_t half = td_dim(x, -1) / 2;
    return td_multiply(td_slice(x, -1, 0, half, 1), td_gelu(td_slice(x, -1, half, TD_OPEN, 1)));
}

static td_tensor *hardmax(td_tensor *x, int axis) {
    td_tensor *places = td_iota(td_context_of(x), TD_I64, TD_DIMS(td_dim(x, axis)));
    places = tdo_append_axes(places, td_rank(x) - 1 - axis);
    return td_astype(td_equal(places, td_argmax(x, TD_DIMS(axis), true)), td_dtype_of(x));
}

td_tensor *tdo_along_axis(tdo_call *call, td_tensor *(*function)(td_tensor *x, int axis), td_tensor *x,
                          int axis, int64_t opset) {
    if (!td_size(x)) return x;
    if (opset >= 13 || axis == td_rank(x) - 1) return function(x, axis);
    return td_reshape(function(tdo_reshape_axes(call, x, axis, td_rank(x), TD_DIMS(-1)), axis), td_shape(x));
}

static td_tensor *along_axis(tdo_call *call, td_tensor *(*function)(td_tensor *x, int axis)) {
    return tdo_along_axis(call, function, call->in[0], tdo_first_axis(call, call->opset < 13 ? 1 : -1),
                          call->opset);
}

td_tensor *tdo_op_Softmax(tdo_call *call) {
    td_dtype dtype = td_dtype_of(call->in[0]);
    call->in[0] = widened(call->in[0]);
    td_tensor *weights = along_axis(call, td_softmax);
    if (tdo_is_half(dtype)) call->unrounded = weights;
    return td_astype(weights, dtype);
}

td_tensor *tdo_op_LogSoftmax(tdo_call *call) { return along_axis(call, tdo_log_softmax); }
td_tensor *tdo_op_Hardmax(tdo_call *call) { return along_axis(call, hardmax); }
