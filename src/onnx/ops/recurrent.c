// Recurrent layers, unrolled over time. The products with the inputs are taken for all steps at once.
#include "onnx/ops/attention.h"
#include "onnx/ops/quantized.h"

enum { INPUT, WEIGHTS, RECURRENCE, BIAS, LENGTHS, INITIAL_HIDDEN, INITIAL_CELL, PEEPHOLES };
enum { MOST_FUNCTIONS = 3 };

typedef struct {
    const char *name;
    double alpha, beta;
} function;

// One direction of a layer.
typedef struct {
    tdo_call *call;
    int64_t size;
    function functions[MOST_FUNCTIONS];
    td_tensor *recurrence; ///< (size, gates * size)
    td_tensor *bias;       ///< Of the recurrence; NULL if there is none, as is the next.
    td_tensor *peepholes;
    bool quantizes; ///< Rounds each left factor to 8 bits.
    td_tensor *hidden, *cell;
} layer;

typedef struct {
    int gates, function_count;
    const char *functions[MOST_FUNCTIONS];
    void (*step)(layer *l, td_tensor *input);
} layer_kind;

static td_tensor *gates(const layer *l, td_tensor *x, int first, int count) {
    return x ? td_slice(x, -1, first * l->size, (first + count) * l->size, 1) : NULL;
}

static td_tensor *apply(const layer *l, int index, td_tensor *x) {
    return tdo_activate(l->call, l->functions[index].name, x, l->functions[index].alpha,
                        l->functions[index].beta);
}

static td_tensor *apply_clipped(const layer *l, int index, td_tensor *x) {
    double clip = tdo_float(l->call, "clip", INFINITY);
    return apply(l, index, isinf(clip) ? x : td_clip(x, number(l->call, -clip), number(l->call, clip)));
}

static td_tensor *recur(const layer *l, td_tensor *x, int first, int count) {
    if (l->quantizes) x = tdo_round_to_bytes(l->call, x);
    return biased(td_matmul(x, gates(l, l->recurrence, first, count)), gates(l, l->bias, first, count));
}

static void step_rnn(layer *l, td_tensor *input) {
    l->hidden = apply_clipped(l, 0, td_add(input, recur(l, l->hidden, 0, 1)));
}

static void step_gru(layer *l, td_tensor *input) {
    bool is_linear = tdo_int(l->call, "linear_before_reset", 0);
    td_tensor *sums = recur(l, l->hidden, 0, is_linear ? 3 : 2);
    td_tensor *update = apply_clipped(l, 0, td_add(gates(l, input, 0, 1), gates(l, sums, 0, 1)));
    td_tensor *reset = apply_clipped(l, 0, td_add(gates(l, input, 1, 1), gates(l, sums, 1, 1)));
    td_tensor *memory =
        is_linear ? td_multiply(reset, gates(l, sums, 2, 1)) : recur(l, td_multiply(reset, l->hidden), 2, 1);
    td_tensor *fresh = apply_clipped(l, 1, td_add(gates(l, input, 2, 1), memory));
    l->hidden =
        td_add(td_multiply(td_subtract(number(l->call, 1), update), fresh), td_multiply(update, l->hidden));
}

static td_tensor *lstm_gate(const layer *l, td_tensor *sums, int gate) {
    return apply_clipped(l, 0,
                         biased(gates(l, sums, gate, 1),
                                l->peepholes ? td_multiply(gates(l, l->peepholes, gate, 1), l->cell) : NULL));
}

static void step_lstm(layer *l, td_tensor *input) {
    enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CANDIDATE };
    td_tensor *sums = td_add(input, recur(l, l->hidden, 0, 4)), *admitted = lstm_gate(l, sums, INPUT_GATE);
    td_tensor *kept = tdo_int(l->call, "input_forget", 0) ? td_subtract(number(l->call, 1), admitted)
                                                          : lstm_gate(l, sums, FORGET_GATE);
    l->cell = td_add(td_multiply(kept, l->cell),
                     td_multiply(admitted, apply_clipped(l, 1, gates(l, sums, CANDIDATE, 1))));
    l->hidden = td_multiply(lstm_gate(l, sums, OUTPUT_GATE), apply(l, 2, l->cell));
}

static double next_number(const tdo_attribute *list, size_t *used) {
    return list && *used < list->numbers.count ? list->numbers.items[(*used)++] : NAN;
}

// The lists of alphas and betas have a value only for each function that takes one.
static void read_functions(layer *l, const layer_kind *kind, int direction) {
    const tdo_attribute *names = tdo_attribute_of(l->call, "activations", TDO_ATTRIBUTE_STRINGS);
    const tdo_attribute *alphas = tdo_attribute_of(l->call, "activation_alpha", TDO_ATTRIBUTE_FLOATS);
    const tdo_attribute *betas = tdo_attribute_of(l->call, "activation_beta", TDO_ATTRIBUTE_FLOATS);
    size_t count = (size_t)kind->function_count, used_alphas = 0, used_betas = 0;
    for (size_t i = 0; i < (size_t)(direction + 1) * count; i++) {
        const char *name =
            names && i < names->strings.count ? names->strings.items[i] : kind->functions[i % count];
        int parameters = tdo_activation_parameters(name);
        l->functions[i % count] = (function){name, parameters > 0 ? next_number(alphas, &used_alphas) : NAN,
                                             parameters > 1 ? next_number(betas, &used_betas) : NAN};
    }
}

// Ends a scope, and hands several tensors to the one outside it.
static void end_scope(td_scope scope, td_tensor **const *kept, int count) {
    td_tensor *held[4];
    for (int i = 0; i < count; i++) held[i] = td_retain(*kept[i]);
    td_scope_end(scope, NULL);
    for (int i = 0; i < count; i++) {
        *kept[i] = td_reshape(held[i], td_shape(held[i]));
        td_release(held[i]);
    }
}

// From (steps, batch, gates * size) to (steps, batch, size). A sequence that has ended keeps its state.
static td_tensor *unroll(layer *l, const layer_kind *kind, td_tensor *inputs, bool is_reversed) {
    tdo_call *call = l->call;
    int64_t steps = td_dim(inputs, 0);
    td_tensor **outputs = tdo_scratch(call, steps, sizeof *outputs);
    if (td_check(inputs, &call->run->error) != TD_OK || has_failed(call)) return NULL;
    for (int64_t i = 0; i < steps; i++) {
        int64_t step = is_reversed ? steps - 1 - i : i;
        td_scope scope = td_scope_begin(call->context);
        layer before = *l;
        kind->step(l, td_select(inputs, 0, step));
        outputs[step] = l->hidden;
        if (call->in[LENGTHS]) {
            td_tensor *is_live = td_greater(td_expand_dims(call->in[LENGTHS], 1), integer(call, step));
            outputs[step] = td_where(is_live, l->hidden, number(call, 0));
            l->hidden = td_where(is_live, l->hidden, before.hidden);
            l->cell = td_where(is_live, l->cell, before.cell);
        }
        end_scope(scope, (td_tensor * *[]){&outputs[step], &l->hidden, &l->cell}, 3);
    }
    return steps ? td_stack(outputs, (size_t)steps, 0) : gates(l, inputs, 0, 1);
}

// The weights are (directions, inputs, gates * size).
static td_tensor *run_layer(tdo_call *call, const layer_kind *kind, td_tensor *weights, td_tensor *recurrence,
                            bool quantizes) {
    enum { FORWARD, REVERSE, BOTH };
    int way = tdo_choice(call, "direction", "forward reverse bidirectional"),
        directions = way == BOTH ? 2 : 1;
    int batch_first = tdo_int(call, "layout", 0) != 0;
    int64_t size = td_dim(recurrence, 1);
    td_tensor **in = call->in, *x = td_swapaxes(in[INPUT], 0, batch_first), *outputs[2], *states[2][2];
    if (td_rank(x) != 3 || td_rank(weights) != 3 || td_dim(weights, 0) != directions ||
        tdo_int(call, "hidden_size", size) != size || td_dim(weights, 2) != kind->gates * size ||
        td_dim(recurrence, 2) != kind->gates * size)
        return tdo_fail_shapes(call, "weights for each direction, gate and hidden unit");
    if (quantizes) x = tdo_round_to_bytes(call, x);
    for (int d = 0; d < directions; d++) {
        td_tensor *bias = in[BIAS] ? td_select(in[BIAS], 0, d) : NULL;
        td_tensor *zeros = td_zeros(call->context, td_dtype_of(x), TD_DIMS(td_dim(x, 1), size));
        layer l = {call,
                   size,
                   .recurrence = td_select(recurrence, 0, d),
                   .quantizes = quantizes,
                   .peepholes = in[PEEPHOLES] ? td_select(in[PEEPHOLES], 0, d) : NULL,
                   .hidden = in[INITIAL_HIDDEN] ? td_select(in[INITIAL_HIDDEN], batch_first, d) : zeros,
                   .cell = in[INITIAL_CELL] ? td_select(in[INITIAL_CELL], batch_first, d) : zeros};
        l.bias = gates(&l, bias, kind->gates, kind->gates);
        read_functions(&l, kind, d);
        td_tensor *inputs = biased(td_matmul(x, td_select(weights, 0, d)), gates(&l, bias, 0, kind->gates));
        outputs[d] = td_swapaxes(unroll(&l, kind, inputs, d || way == REVERSE), 0, batch_first);
        states[0][d] = l.hidden, states[1][d] = l.cell;
    }
    for (int i = 0; i < 2; i++) call->out[1 + i] = td_stack(states[i], (size_t)directions, batch_first);
    return td_stack(outputs, (size_t)directions, 1 + batch_first);
}

static td_tensor *run_plain(tdo_call *call, const layer_kind *kind) {
    return run_layer(call, kind, td_transpose(call->in[WEIGHTS]), td_transpose(call->in[RECURRENCE]), false);
}

static const layer_kind lstm = {4, 3, {"Sigmoid", "Tanh", "Tanh"}, step_lstm};

td_tensor *tdo_op_RNN(tdo_call *call) { return run_plain(call, &(layer_kind){1, 1, {"Tanh"}, step_rnn}); }
td_tensor *tdo_op_GRU(tdo_call *call) {
    return run_plain(call, &(layer_kind){3, 2, {"Sigmoid", "Tanh"}, step_gru});
}
td_tensor *tdo_op_LSTM(tdo_call *call) { return run_plain(call, &lstm); }

td_tensor *tdo_microsoft_DynamicQuantizeLSTM(tdo_call *call) {
    td_tensor *weights[2];
    for (int i = 0; i < 2; i++) {
        td_tensor **parameters = call->in + PEEPHOLES + 1 + 2 * i;
        td_dims shape = TD_DIMS(td_dim(parameters[0], 0), 1, -1);
        weights[i] = tdo_dequantize(call->in[WEIGHTS + i], td_reshape(parameters[0], shape),
                                    td_reshape(parameters[1], shape));
    }
    return run_layer(call, &lstm, weights[0], weights[1], true);
}

td_tensor *tdo_op_LinearAttention(tdo_call *call) {
    enum { QUERIES, KEYS, VALUES, PAST, DECAY, BETA };
    enum { GATED_DELTA, GATED, DELTA, LINEAR };
    td_tensor **in = call->in;
    int rule = tdo_choice(call, "update_rule", "gated_delta gated delta linear");
    int64_t key_heads = tdo_positive(call, "kv_num_heads", 0),
            query_heads = tdo_positive(call, "q_num_heads", 0);
    int64_t heads = tdo_int(call, "v_num_heads", 0) ? tdo_positive(call, "v_num_heads", 0) : key_heads;
    if (!in[DECAY] != (rule >= DELTA) || !in[BETA] != (rule == GATED || rule == LINEAR))
        return tdo_fail(call, TD_ERROR_FORMAT, "its decay and beta are not those of its update_rule");
    td_tensor *queries =
        td_repeat(tdo_split_heads(call, widened(in[QUERIES]), query_heads), heads / key_heads, 1);
    td_tensor *keys = td_repeat(tdo_split_heads(call, widened(in[KEYS]), key_heads), heads / key_heads, 1);
    td_tensor *values = tdo_split_heads(call, widened(in[VALUES]), heads);
    td_tensor *decay = in[DECAY] ? td_exp(tdo_split_heads(call, widened(in[DECAY]), heads)) : NULL;
    td_tensor *beta = in[BETA] ? tdo_split_heads(call, in[BETA], td_dim(in[BETA], 2)) : NULL;
    int64_t steps = td_dim(keys, 2);
    td_dims shape = TD_DIMS(td_dim(keys, 0), heads, td_dim(keys, 3), td_dim(values, 3));
    td_tensor *state = in[PAST] ? widened(in[PAST]) : td_zeros(call->context, td_dtype_of(keys), shape);
    queries = tdo_reshape_axes(call, queries, 1, 2, TD_DIMS(heads, query_heads / key_heads));
    td_tensor **outputs = tdo_scratch(call, 2 * steps, sizeof *outputs),
              **states = outputs ? outputs + steps : NULL;
    if (has_failed(call)) return NULL;
    for (int64_t i = 0; i < steps; i++) {
        td_scope scope = td_scope_begin(call->context);
        td_tensor *key = td_slice(keys, 2, i, i + 1, 1), *value = td_slice(values, 2, i, i + 1, 1);
        if (decay) state = td_multiply(state, td_transpose(td_slice(decay, 2, i, i + 1, 1)));
        if (beta)
            value = td_multiply(td_slice(beta, 2, i, i + 1, 1), td_subtract(value, td_matmul(key, state)));
        states[i] = td_add(state, td_multiply(td_transpose(key), value));
        outputs[i] = td_matmul(td_select(queries, 3, i), states[i]);
        end_scope(scope, (td_tensor * *[]){&states[i], &outputs[i]}, 2);
        state = states[i];
    }
    td_dtype kept = td_dtype_of(in[in[PAST] ? PAST : QUERIES]);
    call->out[1] = td_astype(state, kept);
    if (wants(call, 2))
        call->out[2] = td_astype(steps ? td_stack(states, (size_t)steps, 1)
                                       : td_slice(td_expand_dims(state, 1), 1, 0, 0, 1),
                                 kept);
    td_tensor *result =
        steps ? td_stack(outputs, (size_t)steps, 1) : td_zeros(call->context, TD_F32, TD_DIMS(0));
    double scale = tdo_float(call, "scale", 0);
    result = td_reshape(result,
                        TD_DIMS(shape.values[0], steps, heads * (query_heads / key_heads) * shape.values[3]));
    return td_astype(times(result, scale != 0 ? scale : 1 / sqrt((double)shape.values[2])),
                     td_dtype_of(in[QUERIES]));
}
