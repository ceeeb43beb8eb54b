// Reverse-mode differentiation: visits a trace's steps from the last to the first, and applies each one's
// rule.
#include "transform/gradient.h"

static tdi_pull_rule *const pull_rules[TDI_OPERATION_COUNT] = {
#define OPERATION(ID, name, cost, shape, lowering, derivative, ...) derivative,
#include "graph/operations.def"
#undef OPERATION
};

// The most that is computed again on the way back, in place of storing a result.
enum { MOST_RECOMPUTED_MAPS = 10, MOST_RECOMPUTED_COST = 128 };

typedef struct {
    tdi_gradient gradient;
    bool is_active; ///< A gradient can flow from it to a parameter.
    bool is_stored; ///< An op that is not a map reads it, and so will have it in memory.
    /// A map may be cheap to compute again from one large result, its `source`. It then counts the maps and
    /// the cost that this takes. Any other step is its own source.
    size_t source;
    int32_t maps, cost;
    td_tensor **results; ///< Of an op with several: the cotangent of each, then its value, all retained.
} note;

typedef struct {
    td_context *context;
    const tdi_step *steps;
    note *notes;
} pullback;

static bool is_inexact(td_dtype dtype) { return tdi_is_kind(dtype, TDI_KIND_FLOAT | TDI_KIND_COMPLEX); }
static note *note_at(const pullback *self, const tdi_edge *edge) {
    return &self->notes[tdi_step_of(edge->node)];
}
static bool is_wanted(const pullback *self, const tdi_edge *edge) {
    return is_inexact(edge->dtype) && note_at(self, edge)->is_active;
}

// Integers that hold the bits of active floats count too, so that a gradient which reaches them is refused.
static bool is_active(const pullback *self, const tdi_node *node) {
    bool has_floats = is_inexact(node->dtype) || node->kind == TDI_NODE_TEMPLATE ||
                      (node->meaning && node->meaning->result_count);
    if (node->slope == TDI_SLOPE_NONE || (node->dtype == TD_BOOL && !has_floats)) return false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tdi_edge *input = &node->inputs[i];
        if (!note_at(self, input)->is_active) continue;
        bool takes_bits = node->kind == TDI_NODE_MAP && node->op == TDI_OP_BITCAST;
        if (node->kind == TDI_NODE_RESULT ? has_floats : takes_bits || is_inexact(input->dtype) == has_floats)
            return true;
    }
    return false;
}

static void find_source(const pullback *self, const tdi_node *node, note *own) {
    size_t itself = tdi_step_of(node), source = itself;
    int32_t maps = 1, cost = tdi_ops[node->op].cost;
    own->source = itself;
    if (node->kind != TDI_NODE_MAP || own->is_stored || node->never_fused || node->op == TDI_OP_EXPRESSION)
        return;
    // What has been rounded to a narrower dtype is the cheaper one to store.
    if (node->op == TDI_OP_CAST && tdi_dtypes[node->dtype].size < tdi_dtypes[node->inputs[0].dtype].size)
        return;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i].node->size != node->size) continue;
        const note *input = note_at(self, &node->inputs[i]);
        if (source != itself && source != input->source) return;
        source = input->source;
        maps += input->maps;
        cost += input->cost;
    }
    if (source == itself || maps > MOST_RECOMPUTED_MAPS || cost > MOST_RECOMPUTED_COST) return;
    own->source = source;
    own->maps = maps;
    own->cost = cost;
}

static void survey(const pullback *self, const td_function *function) {
    for (size_t i = 0; i < function->parameters.count; i++)
        note_at(self, &function->parameters.items[i])->is_active = true;
    for (size_t i = 0; i < function->steps.count; i++) {
        const tdi_node *node = self->steps[i].node;
        self->notes[i].is_active |= is_active(self, node);
        bool reads_often = tdi_node_is(node, TDI_OPERATION_CONTRACT) || tdi_node_is(node, TDI_OPERATION_CONV);
        for (uint32_t n = 0; reads_often && n < node->input_count; n++)
            note_at(self, &node->inputs[n])->is_stored = true;
    }
    for (size_t i = 0; i < function->steps.count; i++)
        find_source(self, self->steps[i].node, &self->notes[i]);
}

// A reference to a node with the step's value. Each use of a cheap map gets a copy of its own, which fuses
// into that use; the forward pass then need not store it. The depth is at most MOST_RECOMPUTED_MAPS.
static tdi_node *recompute(const pullback *self, const tdi_node *step) {
    size_t number = tdi_step_of(step);
    tdi_node *value = self->steps[number].value;
    bool is_copied = self->notes[number].maps && value->kind != TDI_NODE_STORED;
    tdi_node *copy = is_copied ? tdi_step_clone(&self->context->graph, step) : NULL;
    if (!copy) return tdi_node_retain(value);
    for (uint32_t i = 0; i < step->input_count; i++) {
        tdi_edge input = step->inputs[i];
        input.node = input.node->size == step->size
                         ? recompute(self, input.node)
                         : tdi_node_retain(self->steps[tdi_step_of(input.node)].value);
        tdi_node_connect(copy, &input);
        tdi_node_release(&self->context->graph, input.node);
    }
    copy->id = ++self->context->graph.next_id; // It must be newer than its inputs.
    return copy;
}

static td_tensor *value_at(const pullback *self, const tdi_edge *edge) {
    return tdi_edge_on(self->context, edge, self->steps[tdi_step_of(edge->node)].value);
}

static td_tensor *value_in_shape(const pullback *self, const tdi_node *step, td_dims shape) {
    return td_reshape(tdi_elements_of(self->context, self->steps[tdi_step_of(step)].value), shape);
}

typedef struct {
    tdi_map_pull pull;
    const pullback *self;
    td_tensor *values[TDI_MAX_OPERANDS + 1];
} map_pull;

static td_tensor *map_value(tdi_map_pull *pull, uint32_t which) {
    map_pull *map = (map_pull *)pull;
    const tdi_node *step = pull->node;
    if (map->values[which]) return map->values[which];
    tdi_edge edge = which < step->input_count ? step->inputs[which]
                                              : (tdi_edge){.node = (tdi_node *)step, .dtype = step->dtype};
    if (which == step->input_count)
        tdi_view_row_major(&edge.view, step->inputs[0].view.rank, step->inputs[0].view.shape);
    if (edge.node->size != step->size) return map->values[which] = value_at(map->self, &edge);
    tdi_node *node = recompute(map->self, edge.node);
    map->values[which] = tdi_edge_on(map->self->context, &edge, node);
    tdi_node_release(&map->self->context->graph, node);
    return map->values[which];
}

static td_status add_gradient(const pullback *self, const tdi_edge *edge, td_tensor *gradient,
                              td_error *error) {
    return gradient ? tdi_gradient_add(&note_at(self, edge)->gradient, edge, gradient, error) : TD_OK;
}

static td_status pull_map(const pullback *self, const tdi_node *step, td_tensor *cotangent, td_error *error) {
    if (step->op == TDI_OP_BITCAST) return td_check(tdi_no_derivative(self->context, "bitcast"), error);
    for (uint32_t i = 0; i < step->input_count; i++) {
        map_pull map = {.pull = {step, cotangent, map_value}, .self = self};
        if (is_wanted(self, &step->inputs[i]))
            TDI_TRY(add_gradient(self, &step->inputs[i], tdi_pull_map(&map.pull, i), error));
    }
    return TD_OK;
}

// The value takes the gradient of the region, and the base that of the rest.
static td_status pull_write(const pullback *self, const tdi_node *step, td_tensor *cotangent,
                            td_error *error) {
    td_context *context = self->context;
    const tdi_edge *region = &step->inputs[0];
    td_tensor *all = td_contiguous(cotangent),
              *offsets = step->span ? value_at(self, &step->inputs[2]) : NULL;
    if (!is_inexact(region->dtype)) return td_check(tdi_no_derivative(context, "bitcast"), error);
    if (is_wanted(self, &step->inputs[1])) {
        td_tensor *part = tdi_view_of(all, region->dtype, &region->view);
        if (offsets) {
            td_tensor *places = td_add(tdi_positions_in_node(context, region), offsets);
            part = tdi_pick_along(td_storage(part),
                                  tdi_index_if(td_logical_not(tdi_is_below(offsets, 0)), places), 0);
        }
        TDI_TRY(add_gradient(self, &step->inputs[1], part, error));
    }
    bool covers = tdi_byte_count(region->dtype, tdi_view_size(&region->view)) == tdi_node_bytes(step);
    if (covers || !note_at(self, region)->is_active) return TD_OK;
    td_tensor *copy = td_copy(all), *zero = tdi_constant(context, region->dtype, 0);
    TDI_TRY(td_check(copy, error));
    TDI_TRY(td_check(zero, error));
    tdi_node *rest = tdi_write_node(context, &(tdi_edge){copy->edge.node, region->dtype, region->view}, zero,
                                    offsets, step->span);
    tdi_edge base = {.node = region->node, .dtype = step->dtype};
    tdi_view_row_major(&base.view, 1, &step->size);
    return add_gradient(self, &base, tdi_tensor_of_node(context, rest, 1, &step->size), error);
}

static td_tensor *unused_result(const pullback *self, const tdi_pull *pull, size_t number) {
    tdi_node *node = self->steps[tdi_step_of(pull->node)].value;
    if (node->kind == TDI_NODE_OPERATION) return tdi_result_of(self->context, &pull->call, node, number);
    // It has run, and has let go of its inputs.
    tdi_call again = pull->call;
    again.results = tdi_tensor_list(self->context, again.result_count);
    if (!again.results) return &self->context->out_of_memory;
    tdi_operate_several(&again);
    td_tensor *result = again.results[number];
    tdi_free(&self->context->allocator, again.results);
    return result;
}

// `known` has the cotangents of the results, then those of their values that are at hand.
static td_status pull_operation(const pullback *self, const tdi_node *step, td_tensor *const *known,
                                td_error *error) {
    td_context *context = self->context;
    size_t count = step->input_count, result_count = (size_t)tdi_max(step->meaning->result_count, 1);
    td_tensor **inputs = tdi_tensor_list(context, 3 * count + result_count);
    if (!inputs) return tdi_fail_memory(error, "grad");
    td_tensor **gradients = inputs + count, **results = gradients + count;
    bool *wanted = (bool *)(results + result_count);
    td_status status = TD_OK;
    for (size_t i = 0; i < count && status == TD_OK; i++) {
        wanted[i] = is_wanted(self, &step->inputs[i]);
        status = td_check(inputs[i] = value_at(self, &step->inputs[i]), error);
    }
    tdi_pull pull = {tdi_call_of(step, inputs), step, known, wanted, gradients};
    pull.call.results = results;
    for (size_t i = 0; i < result_count && status == TD_OK; i++) {
        results[i] = known[result_count + i];
        if (!results[i]) results[i] = unused_result(self, &pull, i);
        status = td_check(results[i], error);
    }
    if (status == TD_OK) pull_rules[step->meaning->operation](&pull);
    for (size_t i = 0; i < count && status == TD_OK; i++)
        if (wanted[i]) status = add_gradient(self, &step->inputs[i], gradients[i], error);
    tdi_free(&context->allocator, inputs);
    return status;
}

static td_status pass_to_operation(const pullback *self, const tdi_node *result, td_tensor *cotangent,
                                   td_error *error) {
    note *own = note_at(self, &result->inputs[0]);
    uint32_t count = result->inputs[0].node->meaning->result_count;
    if (!own->results) own->results = tdi_tensor_list(self->context, 2 * (size_t)count);
    if (!own->results) return tdi_fail_memory(error, "grad");
    tdi_replace(&own->results[count + result->span], value_in_shape(self, result, result->meaning->shape));
    if (cotangent) tdi_replace(&own->results[result->span], cotangent);
    return TD_OK;
}

static bool has_cotangents(const note *own, uint32_t count) {
    for (uint32_t i = 0; own->results && i < count; i++)
        if (own->results[i]) return true;
    return false;
}

static td_status pull_step(const pullback *self, const tdi_node *step, td_error *error) {
    note *own = &self->notes[tdi_step_of(step)];
    uint32_t result_count = step->meaning ? step->meaning->result_count : 0;
    if (result_count)
        return has_cotangents(own, result_count) ? pull_operation(self, step, own->results, error) : TD_OK;
    td_dims shape = step->meaning                ? step->meaning->shape
                    : step->kind == TDI_NODE_MAP ? tdi_view_shape(&step->inputs[0].view)
                                                 : TD_DIMS(step->size);
    td_tensor *cotangent = tdi_gradient_take(&own->gradient, shape);
    if (cotangent) TDI_TRY(td_check(cotangent, error));
    if (step->kind == TDI_NODE_RESULT) return pass_to_operation(self, step, cotangent, error);
    if (!cotangent) return TD_OK;
    if (step->kind == TDI_NODE_MAP) return pull_map(self, step, cotangent, error);
    if (step->kind == TDI_NODE_WRITE) return pull_write(self, step, cotangent, error);
    if (step->kind != TDI_NODE_OPERATION)
        return td_check(tdi_no_derivative(self->context, "a custom kernel"), error);
    return pull_operation(self, step, (td_tensor *[]){cotangent, value_in_shape(self, step, shape)}, error);
}

static td_status pull_steps(const pullback *self, td_function *function, td_tensor *const *cotangents,
                            td_tensor **gradients, td_error *error) {
    survey(self, function);
    for (size_t i = 0; i < function->results.count; i++) {
        const tdi_edge *result = &function->results.items[i];
        if (is_wanted(self, result)) TDI_TRY(add_gradient(self, result, cotangents[i], error));
    }
    for (size_t i = function->steps.count; i-- > 0;) {
        if (self->steps[i].node->kind == TDI_NODE_PARAMETER) continue;
        td_scope scope = td_scope_begin(self->context);
        td_status status = pull_step(self, self->steps[i].node, error);
        td_scope_end(scope, NULL);
        TDI_TRY(status);
    }
    for (size_t i = 0; i < function->parameters.count; i++) {
        const tdi_edge *parameter = &function->parameters.items[i];
        td_dims shape = tdi_view_shape(&parameter->view);
        gradients[i] = tdi_gradient_take(&note_at(self, parameter)->gradient, shape);
        if (!gradients[i]) gradients[i] = td_zeros(self->context, parameter->dtype, shape);
        TDI_TRY(td_check(gradients[i], error));
    }
    return TD_OK;
}

td_status tdi_pull_back(td_function *function, td_tensor *const *cotangents, td_tensor **gradients,
                        td_error *error) {
    td_context *context = function->context;
    pullback self = {context, function->steps.items,
                     tdi_alloc(&context->allocator, (function->steps.count + 1) * sizeof(note))};
    if (!self.notes) return tdi_fail_memory(error, "grad");
    context->transforms++;
    td_status status = pull_steps(&self, function, cotangents, gradients, error);
    context->transforms--;
    for (size_t i = 0; i < function->steps.count; i++) {
        note *own = &self.notes[i];
        tdi_gradient_clear(&own->gradient);
        for (uint32_t n = 0; own->results && n < 2 * self.steps[i].node->meaning->result_count; n++)
            td_release(own->results[n]);
        tdi_free(&context->allocator, own->results);
    }
    tdi_free(&context->allocator, self.notes);
    return status;
}
