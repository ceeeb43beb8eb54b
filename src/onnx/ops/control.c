// Ops that run graphs. Loops are unrolled as they go, and read their condition back only if the device has
// it.
#include "onnx/ops/ops.h"

static const tdo_body *body_of(tdo_call *call, const char *name, size_t inputs, size_t outputs) {
    const tdo_attribute *attribute = tdo_required(call, name, TDO_ATTRIBUTE_GRAPH);
    const tdo_body *body = attribute ? attribute->body : NULL;
    if (!body || (body->inputs.count == inputs && body->outputs.count == outputs)) return body;
    tdo_fail(call, TD_ERROR_FORMAT, "its %s has %zu inputs and %zu outputs, not %zu and %zu", name,
             body->inputs.count, body->outputs.count, inputs, outputs);
    return NULL;
}

td_tensor *tdo_call_function(tdo_call *call) {
    const tdo_body *body = call->step->function;
    if (call->count > body->inputs.count || call->output_count > body->outputs.count)
        return tdo_fail(call, TD_ERROR_FORMAT, "it has more inputs or outputs than the function");
    tdo_value **results = tdo_scratch(call, (int64_t)body->outputs.count, sizeof *results);
    if (!results || tdo_run_body(call->run, body, call->values, call->count, results) != TD_OK) return NULL;
    memcpy(call->results, results, call->output_count * sizeof *results);
    for (size_t i = call->output_count; i < body->outputs.count; i++) tdo_release(results[i]);
    return NULL;
}

td_tensor *tdo_op_If(tdo_call *call) {
    const tdo_body *body =
        body_of(call, tdo_int_input(call, 0, 0) ? "then_branch" : "else_branch", 0, call->output_count);
    if (!has_failed(call)) tdo_run_body(call->run, body, NULL, 0, call->results);
    return NULL;
}

// A body that is run again and again. Its first `carried` outputs become the inputs from `first_carried` on,
// and the others are collected.
typedef struct {
    tdo_call *call;
    const tdo_body *body;
    size_t first_carried, carried, collected;
    tdo_value **inputs, **outputs; ///< Each holds a reference.
    TDI_LIST(tdo_value *) history; ///< `collected` values for each iteration.
    int64_t iterations;
} loop;

static bool begin(loop *self, tdo_call *call, size_t inputs, size_t outputs, size_t first_carried,
                  size_t carried) {
    *self = (loop){
        .call = call, .first_carried = first_carried, .carried = carried, .collected = outputs - carried};
    if (carried > outputs) return tdo_fail(call, TD_ERROR_FORMAT, "it has fewer outputs than states");
    self->body = body_of(call, "body", inputs, outputs);
    self->inputs = tdo_scratch(call, (int64_t)inputs, sizeof *self->inputs);
    self->outputs = tdo_scratch(call, (int64_t)outputs, sizeof *self->outputs);
    return !has_failed(call);
}

// Takes the reference of `value`.
static void set_input(loop *self, size_t index, tdo_value *value) {
    tdo_release(self->inputs[index]);
    self->inputs[index] = value;
}

static void iterate(loop *self) {
    tdo_run *run = self->call->run;
    if (!TDI_RESERVE(&run->model->allocator, self->history, self->collected))
        tdo_fail(self->call, TD_ERROR_MEMORY, "out of memory");
    if (has_failed(self->call) ||
        tdo_run_body(run, self->body, self->inputs, self->body->inputs.count, self->outputs))
        return;
    for (size_t i = 0; i < self->carried; i++) set_input(self, self->first_carried + i, self->outputs[i]);
    for (size_t i = 0; i < self->collected; i++)
        self->history.items[self->history.count++] = self->outputs[self->carried + i];
    self->iterations++;
}

// Fills `values` with what each iteration gave for one of the collected outputs.
static void column_of(const loop *self, size_t index, tdo_value **values) {
    for (int64_t i = 0; i < self->iterations; i++)
        values[i] = self->history.items[(size_t)i * self->collected + index];
}

// Without an iteration, only the body's declaration tells the dtype and the shape.
static td_tensor *stack_collected(const loop *self, size_t index) {
    tdo_call *call = self->call;
    tdo_value **values = tdo_scratch(call, self->iterations, sizeof *values);
    if (!values) return NULL;
    column_of(self, index, values);
    if (self->iterations) return tdo_join(call, values, self->iterations, 0, true);
    const tdo_port *port = &self->body->graph->outputs.items[self->carried + index];
    td_dims shape = TD_DIMS(0);
    for (size_t axis = 0; axis < port->lengths.count && shape.count < TD_MAX_RANK; axis++)
        shape.values[shape.count++] = port->lengths.items[axis] < 0 ? 0 : port->lengths.items[axis];
    return td_zeros(call->context, port->type ? port->type->dtype : TD_F32, shape);
}

static void end(loop *self) {
    for (size_t i = 0; i < self->body->inputs.count; i++) tdo_release(self->inputs[i]);
    for (size_t i = 0; i < self->history.count; i++) tdo_release(self->history.items[i]);
    tdi_free(&self->call->run->model->allocator, self->history.items);
}

static tdo_value *scalar(tdo_call *call, td_dtype dtype, const void *bytes) {
    tdo_value *value = tdo_value_of_bytes(&call->run->model->allocator, dtype, TD_NO_DIMS, bytes);
    if (!value) tdo_fail(call, TD_ERROR_MEMORY, "out of memory");
    return value;
}

static bool holds(tdo_call *call, tdo_value *condition) {
    if (!condition || condition->is_sequence || condition->count != 1)
        return tdo_fail(call, TD_ERROR_SHAPE, "its condition is not one element");
    return tdo_read_back(call->run, condition) == TD_OK && tdo_int_at(condition, 0);
}

td_tensor *tdo_op_Loop(tdo_call *call) {
    enum { ITERATION, CONDITION, STATES };
    size_t states = call->count > STATES ? call->count - STATES : 0;
    int64_t most = tdo_int_input(call, ITERATION, INT64_MAX);
    loop self;
    if (!call->values[ITERATION] && !call->values[CONDITION])
        return tdo_fail(call, TD_ERROR_FORMAT, "it never ends");
    if (!begin(&self, call, STATES + states, 1 + call->output_count, CONDITION, 1 + states)) return NULL;
    for (size_t i = CONDITION; i < call->count; i++) set_input(&self, i, tdo_retain(call->values[i]));
    if (!call->values[CONDITION]) set_input(&self, CONDITION, scalar(call, TD_BOOL, &(bool){true}));
    while (!has_failed(call) && self.iterations < most && holds(call, self.inputs[CONDITION])) {
        set_input(&self, ITERATION, scalar(call, TD_I64, &self.iterations));
        iterate(&self);
    }
    for (size_t i = 0; i < call->output_count; i++)
        call->results[i] = i < states ? tdo_retain(self.inputs[STATES + i])
                                      : tdo_wrap(call, stack_collected(&self, i - states));
    end(&self);
    return NULL;
}

static int64_t listed(tdo_call *call, const char *name, size_t index) {
    tdo_ints list = tdo_list(call, name, TDO_NO_SLOT);
    if (list.is_given && (int64_t)index >= list.count)
        tdo_fail(call, TD_ERROR_FORMAT, "%s is too short", name);
    return (int64_t)index < list.count ? list.items[index] : 0;
}

// Fills `results` from the `count` tensors in `given`: the states, and then those to scan.
static void scan(tdo_call *call, td_tensor **given, size_t count, td_tensor **results) {
    size_t scanned = (size_t)tdo_positive(call, "num_scan_inputs", 0), states = count - scanned;
    loop self;
    if (scanned > count) tdo_fail(call, TD_ERROR_FORMAT, "it has fewer inputs than num_scan_inputs");
    if (has_failed(call) || !begin(&self, call, count, call->output_count, 0, states)) return;
    for (size_t i = 0; i < states; i++) set_input(&self, i, tdo_wrap(call, given[i]));
    for (size_t i = states; i < count; i++) {
        given[i] = td_moveaxis(given[i], TD_DIMS(listed(call, "scan_input_axes", i - states)), TD_DIMS(0));
        if (listed(call, call->opset < 9 ? "directions" : "scan_input_directions", i - states))
            given[i] = td_flip(given[i], TD_DIMS(0));
        if (!has_failed(call) && td_check(given[i], &call->run->error) == TD_OK &&
            td_dim(given[i], 0) != td_dim(given[states], 0))
            tdo_fail_shapes(call, "one length along the scanned axes");
    }
    while (!has_failed(call) && self.iterations < td_dim(given[states], 0)) {
        for (size_t i = states; i < count; i++)
            set_input(&self, i, tdo_wrap(call, td_select(given[i], 0, self.iterations)));
        iterate(&self);
    }
    for (size_t i = 0; i < states; i++) {
        td_tensor *state = tdo_unwrap(call, self.inputs[i]);
        results[i] = td_reshape(state, td_shape(state));
    }
    for (size_t i = 0; i < self.collected; i++) {
        td_tensor *x = stack_collected(&self, i);
        if (listed(call, "scan_output_directions", i)) x = td_flip(x, TD_DIMS(0));
        results[states + i] = td_moveaxis(x, TD_DIMS(0), TD_DIMS(listed(call, "scan_output_axes", i)));
    }
    end(&self);
}

// In opset 8 the first input holds lengths, and the others have a batch axis in front.
static td_tensor *scan_batches(tdo_call *call) {
    if (call->in[0]) return tdo_fail(call, TD_ERROR_UNSUPPORTED, "it has sequence_lens");
    int64_t batch = td_dim(call->in[1], 0);
    if (batch < 1 || batch > TDO_MOST_SETTING) return tdo_fail_shapes(call, "a batch");
    td_tensor **given = tdo_scratch(call, (int64_t)call->count, sizeof *given);
    td_tensor **results = tdo_scratch(call, batch * (int64_t)call->output_count, sizeof *results);
    for (int64_t b = 0; b < batch && !has_failed(call); b++) {
        for (size_t i = 1; i < call->count; i++) given[i - 1] = td_select(call->in[i], 0, b);
        scan(call, given, call->count - 1, call->out);
        for (size_t i = 0; i < call->output_count; i++) results[(int64_t)i * batch + b] = call->out[i];
    }
    for (size_t i = 0; i < call->output_count && !has_failed(call); i++)
        call->out[i] = td_stack(results + (int64_t)i * batch, (size_t)batch, 0);
    return call->out[0];
}

td_tensor *tdo_op_Scan(tdo_call *call) {
    if (call->opset < 9) return scan_batches(call);
    scan(call, call->in, call->count, call->out);
    return call->out[0];
}

td_tensor *tdo_op_SequenceMap(tdo_call *call) {
    int64_t length = call->values[0]->count;
    loop self;
    for (size_t i = 0; i < call->count; i++)
        if (call->values[i]->is_sequence ? call->values[i]->count != length : i == 0)
            return tdo_fail(call, TD_ERROR_SHAPE, "input %zu is not a sequence as long as the first", i);
    if (!begin(&self, call, call->count, call->output_count, 0, 0)) return NULL;
    while (!has_failed(call) && self.iterations < length) {
        for (size_t i = 0; i < call->count; i++)
            set_input(&self, i,
                      tdo_retain(call->values[i]->is_sequence ? call->values[i]->items[self.iterations]
                                                              : call->values[i]));
        iterate(&self);
    }
    for (size_t i = 0; i < call->output_count && tdo_new_sequence(call, i, length); i++) {
        column_of(&self, i, call->results[i]->items);
        for (int64_t n = 0; n < length; n++) tdo_retain(call->results[i]->items[n]);
    }
    end(&self);
    return NULL;
}
