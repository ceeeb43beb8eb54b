#include "onnx/evaluate.h"

#include <ctype.h>
#include <string.h>

#include "onnx/ops/ops.h"

static td_status no_memory(tdo_run *run) { return tdi_fail_memory(&run->error, "run"); }

bool tdo_extend_key(const td_allocator *allocator, tdo_key *key, td_dtype dtype, td_dims shape,
                    const void *bytes, size_t size) {
    size_t lengths = (size_t)shape.count * sizeof(int64_t);
    if (!TDI_RESERVE(allocator, *key, 2 + lengths + size)) return false;
    key->items[key->count++] = (unsigned char)dtype;
    key->items[key->count++] = (unsigned char)shape.count;
    memcpy(key->items + key->count, shape.values, lengths);
    if (size) memcpy(key->items + key->count + lengths, bytes, size);
    key->count += lengths + size;
    return true;
}

td_status tdo_read_back(tdo_run *run, tdo_value *value) {
    enum { MOST_ELEMENTS = 1 << 24 };
    if (value->bytes) return TD_OK;
    if (value->count > MOST_ELEMENTS)
        return tdi_fail(&run->error, TD_ERROR_LIMIT, "a list of sizes has shape %s",
                        tdi_show(value->shape).text);
    run->has_read_back = true;
    tdo_readbacks *readbacks = run->readbacks;
    if (readbacks && readbacks->used == readbacks->known.count) {
        readbacks->awaited = tdo_retain(value);
        return tdi_fail(&run->error, TD_ERROR_STATE, "it awaits a value");
    }
    size_t size = tdo_byte_count(value);
    if (readbacks && tdo_byte_count(readbacks->known.items[readbacks->used]) != size)
        return tdi_fail(&run->error, TD_ERROR_STATE, "a value changed its size while the run waited");
    void *bytes = tdi_alloc(value->allocator, size + 1);
    if (!bytes) return no_memory(run);
    td_error cause;
    if (readbacks) {
        memcpy(bytes, readbacks->known.items[readbacks->used++]->bytes, size);
    } else if (td_read(value->device, bytes, size, &cause) != TD_OK) {
        tdi_free(value->allocator, bytes);
        return tdi_fail(&run->error, cause.status, "it needs values from the device: %s", cause.message);
    }
    tdo_set_bytes(value, bytes);
    return TD_OK;
}

// Checks the inputs against the op's row, and brings to the host those that it needs there.
static td_status check_inputs(tdo_call *call) {
    const tdo_op *op = call->step->op;
    size_t listed = strcspn(op->inputs, "*");
    for (size_t i = 0; i < call->count || i < listed; i++) {
        char letter = tdo_input_letter(op, i), kind = (char)toupper(letter);
        tdo_value *value = call->values[i];
        if (!value && isupper(letter)) tdo_fail(call, TD_ERROR_FORMAT, "input %zu is missing", i);
        if (value && value->is_sequence && kind != 'V')
            tdo_fail(call, TD_ERROR_DTYPE, "input %zu is a sequence, not a tensor", i);
        TDI_TRY(call->run->error.status);
        if (value && kind == 'H') TDI_TRY(tdo_read_back(call->run, value));
    }
    return TD_OK;
}

// Leaves tensors of `context` in `out`, or values in `results`.
static td_status build(tdo_call *call, td_context *context) {
    const tdo_op *op = call->step->op;
    call->context = context;
    for (size_t i = 0; i < call->count; i++) {
        tdo_value *value = call->values[i];
        if (!value || toupper(tdo_input_letter(op, i)) != 'T') continue;
        td_tensor *x = context == call->run->model->host ? td_from_host(context, value->dtype, value->shape,
                                                                        value->bytes, tdo_byte_count(value))
                                                         : tdo_on_device(value, context);
        TDI_TRY(td_check(x, &call->run->error));
        call->in[i] = op->flags & TDO_WIDE ? widened(x) : x;
    }
    // Moving elements about keeps their narrow type.
    call->narrow = op->flags & TDO_FOLDS && call->in[0] ? call->values[0]->narrow : NULL;
    call->out[0] = op->run(call);
    TDI_TRY(call->run->error.status);
    for (size_t i = 0; i < call->output_count && !(op->flags & TDO_VALUES); i++) {
        if (!wants(call, i)) continue;
        if (op->flags & TDO_WIDE && (!i || td_dtype_of(call->out[i]) == td_dtype_of(call->in[0])))
            call->out[i] = td_astype(call->out[i], call->values[0]->dtype);
        if (i && !call->out[i] && td_check(call->out[0], NULL) == TD_OK)
            return tdi_fail(&call->run->error, TD_ERROR_FORMAT, "it has no output %zu here", i);
        TDI_TRY(td_check(call->out[i] ? call->out[i] : call->out[0], &call->run->error));
    }
    return TD_OK;
}

static td_status run_on_device(tdo_call *call) {
    td_onnx *model = call->run->model;
    td_scope scope = td_scope_begin(model->context);
    td_status status = build(call, model->context);
    for (size_t i = 0; i < call->output_count && status == TD_OK; i++) {
        if (call->step->op->flags & TDO_VALUES || !wants(call, i)) continue;
        call->results[i] = tdo_value_of_tensor(&model->allocator, call->out[i]);
        if (!call->results[i])
            status = no_memory(call->run);
        else if (call->narrow && call->narrow->dtype == call->results[i]->dtype)
            call->results[i]->narrow = call->narrow;
    }
    if (call->results[0] && call->unrounded) call->results[0]->unrounded = td_retain(call->unrounded);
    td_scope_end(scope, NULL);
    return status;
}

static int64_t fold_limit(const tdo_step *step) {
    return step->sets_shape ? TDO_SHAPE_LIMIT : TDO_SCALAR_LIMIT;
}

static bool can_fold(const tdo_call *call) {
    const tdo_op *op = call->step->op;
    if ((op->flags & (TDO_FOLDS | TDO_VALUES)) != TDO_FOLDS) return false;
    for (size_t i = 0; i < call->count; i++) {
        const tdo_value *value = call->values[i];
        if (value && value->narrow) return false;
        if (value && toupper(tdo_input_letter(op, i)) == 'T' &&
            (!value->folds || value->count > fold_limit(call->step)))
            return false;
    }
    return true;
}

void tdo_forget_fold(td_onnx *model, tdo_step *step) {
    for (size_t i = 0; i < step->node->outputs.count; i++)
        tdo_release(step->memo.outputs[i]), step->memo.outputs[i] = NULL;
    tdi_free(&model->allocator, step->memo.key.items);
    step->memo = (tdo_memo){.outputs = step->memo.outputs};
}

static void note_failure(void *user, const td_error *error) {
    if (error) tdi_pass(user, error);
}

// The host's context answers a read at the next poll, in a browser too.
td_status tdo_read_folded(tdo_run *run, td_tensor *x, void *bytes, size_t size) {
    TDI_TRY(td_read_async(x, bytes, size, note_failure, &run->error, &run->error));
    td_poll(run->model->host);
    return run->error.status;
}

// Fills the step's memo.
static td_status compute_on_host(tdo_call *call, tdo_memo *memo) {
    tdo_run *run = call->run;
    TDI_TRY(build(call, run->model->host));
    memo->is_too_large = call->narrow != NULL;
    for (size_t i = 0; i < call->output_count; i++)
        memo->is_too_large |= wants(call, i) && td_size(call->out[i]) > fold_limit(call->step);
    for (size_t i = 0; i < call->output_count && !memo->is_too_large; i++) {
        td_tensor *x = call->out[i];
        if (!wants(call, i)) continue;
        tdo_value *value = tdo_value_of_bytes(&run->model->allocator, td_dtype_of(x), td_shape(x), NULL);
        if (!(memo->outputs[i] = value)) return no_memory(run);
        TDI_TRY(tdo_read_folded(run, x, value->bytes, tdo_byte_count(value)));
    }
    memo->is_set = true;
    return TD_OK;
}

// A step that sees the inputs of its last run gives the same values again, and so the same device tensors.
static td_status fold(tdo_call *call, tdo_step *step) {
    tdo_run *run = call->run;
    td_onnx *model = run->model;
    tdo_memo *memo = &step->memo;
    tdo_key key = {0};
    bool has_key = true;
    for (size_t i = 0; i < call->count; i++) {
        const tdo_value *value = call->values[i] ? call->values[i] : &(tdo_value){0};
        size_t size = tdo_input_letter(step->op, i) == 'S' ? 0 : tdo_byte_count(value);
        has_key &= tdo_extend_key(&model->allocator, &key, value->dtype, value->shape, value->bytes, size);
    }
    if (!has_key || (memo->is_set && key.count == memo->key.count &&
                     (!key.count || !memcmp(key.items, memo->key.items, key.count)))) {
        tdi_free(&model->allocator, key.items);
        return has_key ? TD_OK : no_memory(run);
    }
    tdo_forget_fold(model, step);
    memo->key = key;
    td_scope scope = td_scope_begin(model->host);
    td_status status = compute_on_host(call, memo);
    td_scope_end(scope, NULL);
    return status;
}

static td_status dispatch(tdo_call *call, tdo_step *step) {
    TDI_TRY(check_inputs(call));
    if (!can_fold(call)) return run_on_device(call);
    TDI_TRY(fold(call, step));
    if (step->memo.is_too_large) return run_on_device(call);
    for (size_t i = 0; i < call->output_count; i++) call->results[i] = tdo_retain(step->memo.outputs[i]);
    return TD_OK;
}

static void set_slot(tdo_run *run, int32_t slot, tdo_value *value) {
    if (slot == TDO_NO_SLOT) return tdo_release(value);
    tdo_release(run->slots[slot]);
    run->slots[slot] = value;
}

static td_status run_step(tdo_run *run, tdo_step *step) {
    const td_allocator *allocator = &run->model->allocator;
    size_t inputs = step->inputs.count + TDO_MOST_LISTED, outputs = step->outputs.count + TDO_MOST_LISTED;
    void **lists = tdi_alloc(allocator, 2 * (inputs + outputs) * sizeof *lists);
    if (!lists) return no_memory(run);
    tdo_call call = {.run = run,
                     .step = step,
                     .opset = step->opset,
                     .scratch.allocator = allocator,
                     .count = step->inputs.count,
                     .in = (td_tensor **)lists,
                     .values = (tdo_value **)lists + inputs,
                     .output_count = step->outputs.count,
                     .out = (td_tensor **)lists + 2 * inputs,
                     .results = (tdo_value **)lists + 2 * inputs + outputs};
    for (size_t i = 0; i < call.count; i++)
        if (step->inputs.items[i] != TDO_NO_SLOT) call.values[i] = run->slots[step->inputs.items[i]];
    td_status status = dispatch(&call, step);
    for (size_t i = 0; i < outputs; i++)
        set_slot(run, i < call.output_count ? step->outputs.items[i] : TDO_NO_SLOT, call.results[i]);
    // A handle that lived on would keep its tensor's memory.
    for (size_t i = 0; i < step->last_of.count; i++) set_slot(run, step->last_of.items[i], NULL);
    tdi_arena_free(&call.scratch);
    tdi_free(allocator, lists);
    if (status == TD_OK) return TD_OK;
    const tdo_node *node = step->node;
    return tdi_fail(&run->error, status, "%.40s \"%.80s\": %s", node->op,
                    *node->name ? node->name : node->outputs.items[0], run->error.message);
}

td_status tdo_run_body(tdo_run *run, const tdo_body *body, tdo_value *const *inputs, size_t count,
                       tdo_value **outputs) {
    for (size_t i = 0; i < body->initializers.count; i++)
        set_slot(run, body->initializers.items[i], tdo_retain(body->graph->initializers.items[i]->value));
    // The inputs have the body's first slots, and its initializers the next.
    for (size_t i = 0; i < count; i++)
        if (inputs[i]) set_slot(run, body->first_slot + (int32_t)i, tdo_retain(inputs[i]));
    td_status status = TD_OK;
    for (size_t i = 0; i < body->steps.count && status == TD_OK; i++)
        status = run_step(run, body->steps.items[i]);
    for (size_t i = 0; i < body->outputs.count && status == TD_OK; i++)
        outputs[i] =
            body->outputs.items[i] == TDO_NO_SLOT ? NULL : tdo_retain(run->slots[body->outputs.items[i]]);
    for (int32_t slot = body->first_slot; slot < body->end_slot; slot++) set_slot(run, slot, NULL);
    return status;
}

static td_status give_output(tdo_run *run, const tdo_port *port, tdo_value *value, td_tensor **output) {
    *output = NULL;
    if (!value && port->is_optional) return TD_OK;
    if (!value || value->is_sequence)
        return tdi_fail(&run->error, TD_ERROR_FORMAT, "the output \"%s\" is not a tensor", port->name);
    if (port->type && port->type->dtype != value->dtype)
        return tdi_fail(&run->error, TD_ERROR_DTYPE, "the output \"%s\" is %s, but the model declares %s",
                        port->name, td_dtype_name(value->dtype), tdo_type_name(port->type));
    // The view is a handle of the caller's scope.
    *output = td_reshape(tdo_on_device(value, run->model->context), value->shape);
    return td_check(*output, &run->error);
}

td_status tdo_run_model(tdo_run *run, tdo_value *const *fed, td_tensor **outputs) {
    td_onnx *model = run->model;
    size_t count = model->body->outputs.count;
    run->slots = tdi_alloc(&model->allocator, (model->slots.count + count) * sizeof *run->slots);
    if (!run->slots) return no_memory(run);
    if (!run->counter) run->counter = model->draws;
    tdo_value **results = run->slots + model->slots.count;
    td_status status = tdo_run_body(run, model->body, fed, model->parameters.count, results);
    for (size_t i = 0; i < count; i++) {
        if (status == TD_OK)
            status = give_output(run, &model->proto.graph.outputs.items[i], results[i], &outputs[i]);
        tdo_release(results[i]);
    }
    tdi_free(&model->allocator, run->slots);
    if (status != TD_OK || !run->draws) return status;
    td_scope scope = td_scope_begin(model->context);
    status =
        td_assign(model->draws, td_add(model->draws, td_scalar_int(model->context, run->draws)), &run->error);
    td_scope_end(scope, NULL);
    return status;
}
