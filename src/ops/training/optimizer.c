// Makes optimizers, and names their state.
#include "ops/training/optimizer.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static td_optimizer_desc defaults_of(td_optimizer_kind kind) {
    td_optimizer_desc desc = {
        .struct_size = sizeof desc, .kind = kind, .learning_rate = 1e-3, .growth_interval = 2000};
    if (kind == TD_OPTIMIZER_SGD) return desc;
    desc.beta1 = 0.9;
    desc.beta2 = 0.999;
    desc.epsilon = 1e-8;
    desc.weight_decay = kind == TD_OPTIMIZER_ADAMW ? 1e-2 : 0;
    return desc;
}

void td_optimizer_defaults(td_optimizer_kind kind, td_optimizer_desc *desc) {
    td_optimizer_desc full = defaults_of(kind);
    if (desc) tdi_write_descriptor(desc, &full, sizeof full);
}

static td_status check_settings(const td_optimizer_desc *desc, td_error *error) {
    const struct {
        const char *name;
        double value, end;
    } ranges[] = {{"the learning rate", desc->learning_rate, INFINITY},
                  {"the weight decay", desc->weight_decay, INFINITY},
                  {"beta1", desc->beta1, 1},
                  {"beta2", desc->beta2, 1},
                  {"epsilon", desc->epsilon, INFINITY},
                  {"the momentum", desc->momentum, INFINITY},
                  {"the dampening", desc->dampening, INFINITY},
                  {"the greatest gradient norm", desc->max_gradient_norm, INFINITY},
                  {"the loss scale", desc->loss_scale, 0x1p127}};
    for (size_t i = 0; i < TDI_COUNT(ranges); i++)
        if (!(ranges[i].value >= 0 && ranges[i].value < ranges[i].end))
            return tdi_fail(error, TD_ERROR_ARGUMENT, "optimizer: %s is %g, but must be from 0 up to %g",
                            ranges[i].name, ranges[i].value, ranges[i].end);
    if (desc->kind < TD_OPTIMIZER_ADAMW || desc->kind > TD_OPTIMIZER_SGD)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "optimizer: %d is no td_optimizer_kind", (int)desc->kind);
    if (desc->kind == TD_OPTIMIZER_SGD &&
        (desc->beta1 > 0 || desc->beta2 > 0 || desc->epsilon > 0 || desc->amsgrad))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "optimizer: SGD takes no betas, epsilon or amsgrad");
    if (desc->kind != TD_OPTIMIZER_SGD && (desc->momentum > 0 || desc->dampening > 0 || desc->nesterov))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "optimizer: Adam takes no momentum, dampening or nesterov");
    if (desc->nesterov && (desc->momentum == 0 || desc->dampening > 0))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "optimizer: nesterov needs a momentum, and no dampening");
    if (desc->loss_scale > 0 && (desc->growth_interval < 1 || desc->growth_interval > INT32_MAX))
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "optimizer: the growth interval %" PRId64 " is not from 1 to 2^31 - 1",
                        desc->growth_interval);
    return TD_OK;
}

static bool is_same_view(const td_tensor *a, const td_tensor *b) {
    bool is_same = a->variable == b->variable && td_offset(a) == td_offset(b) && td_rank(a) == td_rank(b);
    for (int axis = 0; is_same && axis < td_rank(a); axis++)
        is_same = a->edge.view.strides[axis] == b->edge.view.strides[axis];
    return is_same;
}

static td_status check_parameters(td_tensor *const *parameters, size_t count, td_error *error) {
    td_tensor *poison;
    if (!parameters || !count)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "optimizer: there are no parameters");
    if (!tdi_accept("optimizer", parameters, count, &poison)) return td_check(poison, error);
    if (parameters[0]->context->recording || parameters[0]->context->shape_traces)
        return tdi_fail(
            error, TD_ERROR_STATE,
            "optimizer: make it before the step that is recorded or traced, so that its state lasts");
    for (size_t i = 0; i < count; i++) {
        td_dtype dtype = td_dtype_of(parameters[i]);
        if (!td_is_variable(parameters[i]) || tdi_view_may_overlap(&parameters[i]->edge.view))
            return tdi_fail(error, TD_ERROR_ARGUMENT,
                            "optimizer: parameter %zu cannot change; make it a variable", i);
        if (tdi_is_quantized(dtype) || !tdi_is_kind(dtype, TDI_KIND_FLOAT | TDI_KIND_COMPLEX))
            return tdi_fail(error, TD_ERROR_DTYPE, "optimizer: parameter %zu is %s, which has no gradient", i,
                            td_dtype_name(dtype));
        for (size_t other = 0; other < i; other++)
            if (is_same_view(parameters[i], parameters[other]))
                return tdi_fail(error, TD_ERROR_ARGUMENT,
                                "optimizer: parameters %zu and %zu are the same; list it once", other, i);
    }
    return TD_OK;
}

// The state of the parameter with that number, or of all if it is negative.
static td_status add_state(td_optimizer *optimizer, int64_t number, const char *name, td_tensor *initial,
                           td_tensor **place, td_error *error) {
    tdi_named_state state = {.variable = td_variable(initial)};
    TDI_TRY(td_check(state.variable, error));
    if (number < 0)
        snprintf(state.name, sizeof state.name, "%s", name);
    else
        snprintf(state.name, sizeof state.name, "%" PRId64 ".%s", number, name);
    if (!TDI_PUSH(&optimizer->context->allocator, optimizer->state, state))
        return tdi_fail_memory(error, "optimizer");
    *place = td_retain(state.variable);
    return TD_OK;
}

static td_status add_parameter(td_optimizer *optimizer, td_tensor *given, td_error *error) {
    const td_optimizer_desc *desc = &optimizer->desc;
    int64_t number = (int64_t)optimizer->count++;
    tdi_trained *own = &optimizer->parameters[number];
    own->given = td_retain(given);
    own->reals = td_retain(tdi_as_reals(given));
    TDI_TRY(td_check(own->reals, error));
    td_dtype dtype = tdi_compute_dtype(own->reals);
    td_tensor *zeros = td_zeros(optimizer->context, dtype, td_shape(own->reals));
    if (dtype != td_dtype_of(own->reals))
        TDI_TRY(add_state(optimizer, number, "master", td_astype(given, dtype), &own->master, error));
    if (desc->amsgrad) TDI_TRY(add_state(optimizer, number, "greatest", zeros, &own->greatest, error));
    if (desc->momentum > 0) return add_state(optimizer, number, "momentum", zeros, &own->moments, error);
    if (desc->kind == TD_OPTIMIZER_SGD) return TD_OK;
    return add_state(optimizer, number, "moments", td_repeat(td_expand_dims(zeros, 0), 2, 0), &own->moments,
                     error);
}

static td_status add_all_state(td_optimizer *optimizer, td_tensor *const *parameters, size_t count,
                               td_error *error) {
    td_context *context = optimizer->context;
    const td_optimizer_desc *desc = &optimizer->desc;
    td_dtype real = TD_F32;
    for (size_t i = 0; i < count; i++)
        real = td_promote_types(real, tdi_real_dtype(td_dtype_of(parameters[i])));
    TDI_TRY(add_state(optimizer, -1, "step", tdi_constant(context, TD_I64, 0), &optimizer->step, error));
    TDI_TRY(add_state(optimizer, -1, "learning_rate", tdi_constant(context, real, desc->learning_rate),
                      &optimizer->learning_rate, error));
    if (desc->loss_scale > 0) {
        TDI_TRY(add_state(optimizer, -1, "loss_scale", tdi_constant(context, TD_F32, desc->loss_scale),
                          &optimizer->loss_scale, error));
        TDI_TRY(add_state(optimizer, -1, "good_steps", tdi_constant(context, TD_I32, 0),
                          &optimizer->good_steps, error));
    }
    for (size_t i = 0; i < count; i++) TDI_TRY(add_parameter(optimizer, parameters[i], error));
    return TD_OK;
}

td_optimizer *td_optimizer_create(td_tensor *const *parameters, size_t count, const td_optimizer_desc *given,
                                  td_error *error) {
    td_optimizer_desc desc = defaults_of(TD_OPTIMIZER_ADAMW);
    if (given && !tdi_read_descriptor(&desc, sizeof desc, given))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "optimizer: the descriptor's struct_size is wrong"), NULL;
    if (check_settings(&desc, error) != TD_OK || check_parameters(parameters, count, error) != TD_OK)
        return NULL;
    td_context *context = parameters[0]->context;
    td_optimizer *optimizer = tdi_alloc(&context->allocator, sizeof *optimizer + count * sizeof(tdi_trained));
    if (!optimizer) return tdi_fail_memory(error, "optimizer"), NULL;
    optimizer->context = context;
    optimizer->desc = desc;
    context->references++;
    td_scope scope = td_scope_begin(context);
    td_status status = add_all_state(optimizer, parameters, count, error);
    td_scope_end(scope, NULL);
    if (status == TD_OK) return optimizer;
    td_optimizer_destroy(optimizer);
    return NULL;
}

void td_optimizer_destroy(td_optimizer *optimizer) {
    if (!optimizer) return;
    td_context *context = optimizer->context;
    for (size_t i = 0; i < optimizer->state.count; i++) td_release(optimizer->state.items[i].variable);
    for (size_t i = 0; i < optimizer->count; i++) {
        td_release(optimizer->parameters[i].given);
        td_release(optimizer->parameters[i].reals);
    }
    tdi_free(&context->allocator, optimizer->state.items);
    tdi_free(&context->allocator, optimizer);
    tdi_context_release(context);
}

td_tensor *td_optimizer_state(td_optimizer *optimizer, const char *name) {
    if (!optimizer) return NULL;
    for (size_t i = 0; name && i < optimizer->state.count; i++)
        if (!strcmp(optimizer->state.items[i].name, name))
            return tdi_again(optimizer->state.items[i].variable);
    return tdi_refuse(optimizer->context, TD_ERROR_ARGUMENT, "optimizer: it has no state named \"%s\"",
                      name ? name : "");
}

const char *td_optimizer_state_name(const td_optimizer *optimizer, size_t index) {
    return optimizer && index < optimizer->state.count ? optimizer->state.items[index].name : NULL;
}

td_tensor *td_optimizer_scale_loss(td_optimizer *optimizer, td_tensor *loss) {
    if (!optimizer) return NULL;
    return optimizer->loss_scale ? td_multiply(loss, optimizer->loss_scale) : tdi_again(loss);
}

td_tensor *td_schedule(td_tensor *step, td_decay decay, double peak, double end, int64_t warmup_steps,
                       int64_t total_steps, td_dtype dtype) {
    TDI_ACCEPT("schedule", step);
    td_context *context = step->context;
    TDI_CHECK(context, tdi_choose_dtype("schedule", &dtype, TD_F32, &error));
    if (decay < TD_DECAY_COSINE || decay > TD_DECAY_EXPONENTIAL || !tdi_is_kind(dtype, TDI_KIND_FLOAT))
        return tdi_refuse(context, TD_ERROR_ARGUMENT,
                          "schedule: it needs a td_decay and a float dtype, not %d and %s", (int)decay,
                          td_dtype_name(dtype));
    if (warmup_steps < 0 || total_steps <= warmup_steps)
        return tdi_refuse(context, TD_ERROR_ARGUMENT,
                          "schedule: %" PRId64 " steps of warm-up do not leave any of %" PRId64, warmup_steps,
                          total_steps);
    if (decay == TD_DECAY_EXPONENTIAL && !(peak > 0 && end > 0))
        return tdi_refuse(context, TD_ERROR_ARGUMENT,
                          "schedule: an exponential decay needs positive rates, not %g and %g", peak, end);
    td_scope scope = td_scope_begin(context);
    td_tensor *now = td_astype(step, tdi_dtypes[dtype].compute), *one = tdi_number(step, 1);
    td_tensor *done = td_divide(td_subtract(now, tdi_number(step, (double)warmup_steps)),
                                tdi_number(step, (double)(total_steps - warmup_steps)));
    done = td_minimum(done, one);
    td_tensor *left = decay == TD_DECAY_LINEAR
                          ? td_subtract(one, done)
                          : td_square(tdi_elementwise(TDI_OP_COSPI, td_dtype_of(now),
                                                      TDI_TENSORS(td_multiply(done, tdi_number(step, 0.5)))));
    td_tensor *falling = decay == TD_DECAY_EXPONENTIAL
                             ? td_multiply(tdi_number(step, peak), td_pow(tdi_number(step, end / peak), done))
                             : td_add(tdi_number(step, end), td_multiply(left, tdi_number(step, peak - end)));
    td_tensor *rising =
        td_multiply(td_add(now, one), tdi_number(step, peak / (double)tdi_max(warmup_steps, 1)));
    return td_scope_end(scope, td_astype(td_where(tdi_is_below(step, warmup_steps), rising, falling), dtype));
}
