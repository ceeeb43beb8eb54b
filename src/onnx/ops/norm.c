// Normalisations.
#include "onnx/ops/ops.h"

static double epsilon_of(tdo_call *call) { return tdo_float(call, "epsilon", 1e-5); }

td_tensor *tdo_op_BatchNormalization(tdo_call *call) {
    td_tensor *x = call->in[0], **given = call->in + 1, *mean = given[2], *variance = given[3];
    if (!tdo_int(call, "spatial", 1)) {
        td_tensor *scale = td_multiply(given[0], td_rsqrt(plus(variance, epsilon_of(call))));
        return td_add(td_multiply(td_subtract(x, mean), scale), given[1]);
    }
    if (call->opset < 14 ? call->output_count > 1 : tdo_int(call, "training_mode", 0)) {
        td_dims others = tdo_axis_range(1, td_rank(x));
        others.values[0] = 0;
        double momentum = tdo_float(call, "momentum", 0.9);
        td_tensor *found[] = {mean = td_mean(x, others, false), variance = td_var(x, others, 0, false)};
        for (int i = 0; i < 2; i++)
            call->out[1 + i] = td_astype(td_add(times(given[2 + i], momentum), times(found[i], 1 - momentum)),
                                         call->values[3]->dtype);
    }
    td_tensor *channels = td_rank(x) == 1 ? td_expand_dims(x, 1) : x;
    return td_reshape(td_batch_norm(channels, mean, variance, given[0], given[1], epsilon_of(call)),
                      td_shape(x));
}

td_tensor *tdo_op_InstanceNormalization(tdo_call *call) {
    return td_group_norm(call->in[0], td_dim(call->in[0], 1), call->in[1], call->in[2], epsilon_of(call));
}

td_tensor *tdo_op_GroupNormalization(tdo_call *call) {
    td_tensor *x = call->in[0];
    int64_t groups = tdo_positive(call, "num_groups", 0);
    // Before opset 21 there is a scale for each group.
    int64_t sharing = call->opset < 21 && td_size(call->in[1]) == groups ? td_dim(x, 1) / groups : 1;
    return td_group_norm(x, groups, td_repeat(call->in[1], sharing, 0), td_repeat(call->in[2], sharing, 0),
                         epsilon_of(call));
}

td_tensor *tdo_microsoft_GroupNorm(tdo_call *call) {
    td_dims channels = TD_DIMS(tdo_int(call, "channels_last", 1) ? -1 : 1);
    td_tensor *x = td_group_norm(td_moveaxis(call->in[0], channels, TD_DIMS(1)),
                                 tdo_positive(call, "groups", 0), call->in[1], call->in[2], epsilon_of(call));
    return td_moveaxis(tdo_int(call, "activation", 0) ? td_silu(x) : x, TD_DIMS(1), channels);
}

// Computes in the wider of the input's dtype and the call's stash_type, and in f32 at least.
static td_tensor *normalise(tdo_call *call, bool centres) {
    td_dtype dtype = td_dtype_of(call->in[0]), stash = tdo_dtype(call, "stash_type", TD_F32);
    td_tensor *x = stash == TD_F64 ? td_astype(call->in[0], stash) : widened(call->in[0]);
    td_dims axes = tdo_axis_range(tdo_first_axis(call, -1), td_rank(x));
    if (centres && wants(call, 1)) call->out[1] = td_astype(td_mean(x, axes, true), stash);
    if (wants(call, 1 + centres)) {
        td_tensor *variance = centres ? td_var(x, axes, 0, true) : td_mean(td_square(x), axes, true);
        call->out[1 + centres] = td_astype(td_rsqrt(plus(variance, epsilon_of(call))), stash);
    }
    return centres ? td_astype(td_layer_norm(x, axes, call->in[1], call->in[2], epsilon_of(call)), dtype)
                   : td_astype(td_rms_norm(x, axes, call->in[1], epsilon_of(call)), td_dtype_of(call->in[1]));
}

td_tensor *tdo_op_LayerNormalization(tdo_call *call) { return normalise(call, true); }
td_tensor *tdo_op_RMSNormalization(tdo_call *call) { return normalise(call, false); }
td_tensor *tdo_op_SimplifiedLayerNormalization(tdo_call *call) { return normalise(call, false); }

// Gives the sum, and sets the outputs that a skip norm has after its first.
static td_tensor *add_skip(tdo_call *call, td_tensor *bias, double epsilon, bool centres) {
    td_tensor *x = call->out[3] = td_add(biased(call->in[0], bias), call->in[1]);
    if (wants(call, 1) || wants(call, 2)) {
        call->out[1] = times(td_mean(x, TD_DIMS(-1), true), centres);
        call->out[2] =
            td_rsqrt(plus(td_mean(td_square(td_subtract(x, call->out[1])), TD_DIMS(-1), true), epsilon));
    }
    return x;
}

td_tensor *tdo_microsoft_SkipLayerNormalization(tdo_call *call) {
    double epsilon = tdo_float(call, "epsilon", 1e-12);
    return td_layer_norm(add_skip(call, call->in[4], epsilon, true), TD_DIMS(-1), call->in[2], call->in[3],
                         epsilon);
}

td_tensor *tdo_microsoft_SkipSimplifiedLayerNormalization(tdo_call *call) {
    double epsilon = tdo_float(call, "epsilon", 1e-12);
    return td_rms_norm(add_skip(call, call->in[3], epsilon, false), TD_DIMS(-1), call->in[2], epsilon);
}

td_tensor *tdo_microsoft_EmbedLayerNormalization(tdo_call *call) {
    enum { TOKENS, SEGMENTS, WORD_TABLE, POSITION_TABLE, SEGMENT_TABLE, WEIGHT, BIAS, MASK, POSITIONS };
    td_tensor **in = call->in;
    td_tensor *positions = in[POSITIONS] ? in[POSITIONS] : tdo_steps(call, td_dim(in[TOKENS], 1), 0, 1, 0);
    td_tensor *x =
        td_add(widened(td_take(in[WORD_TABLE], in[TOKENS], 0)), td_take(in[POSITION_TABLE], positions, 0));
    if (in[SEGMENTS]) x = td_add(x, td_take(in[SEGMENT_TABLE], in[SEGMENTS], 0));
    call->out[1] = in[MASK] ? td_astype(td_count_nonzero(in[MASK], TD_DIMS(1), false), TD_I32)
                            : td_zeros(call->context, TD_I32, TD_DIMS(td_dim(in[TOKENS], 0)));
    td_dtype dtype = td_dtype_of(in[WORD_TABLE]);
    call->out[2] = td_astype(x, dtype);
    return td_astype(td_layer_norm(x, TD_DIMS(-1), in[WEIGHT], in[BIAS], tdo_float(call, "epsilon", 1e-12)),
                     dtype);
}

td_tensor *tdo_op_MeanVarianceNormalization(tdo_call *call) {
    td_tensor *x = call->in[0];
    td_dims axes =
        tdo_list(call, "axes", TDO_NO_SLOT).is_given ? tdo_dims(call, "axes", TDO_NO_SLOT) : TD_DIMS(0, 2, 3);
    if (!axes.count) axes = TD_ALL_AXES;
    return td_divide(td_subtract(x, td_mean(x, axes, true)),
                     plus(td_std(x, axes, 0, true), tdo_float(call, "epsilon", 1e-9)));
}

td_tensor *tdo_op_LpNormalization(tdo_call *call) {
    td_tensor *x = call->in[0];
    td_tensor *norm =
        td_vector_norm(x, TD_DIMS(tdo_first_axis(call, -1)), (double)tdo_positive(call, "p", 2), true);
    return td_divide(x, td_where(norm, norm, number(call, 1)));
}

td_tensor *tdo_op_LRN(tdo_call *call) {
    td_tensor *x = call->in[0];
    int64_t size = tdo_positive(call, "size", 0), channels = td_dim(x, 1);
    td_tensor *squares = tdo_crop(td_square(x), 1, -((size - 1) / 2), channels + size - 1);
    td_tensor *neighbours = td_add(tdo_steps(call, channels, 0, 1, 1), tdo_steps(call, size, 0, 1, 0));
    td_tensor *sums = td_sum(td_take(squares, neighbours, 1), TD_DIMS(2), false);
    sums = plus(times(sums, tdo_float(call, "alpha", 1e-4) / (double)size), tdo_float(call, "bias", 1));
    return td_divide(x, td_pow(sums, number(call, tdo_float(call, "beta", 0.75))));
}
