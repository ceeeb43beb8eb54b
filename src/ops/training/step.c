// One step of an optimizer.
#include <math.h>

#include "ops/training/optimizer.h"

// The numbers that all parameters share, each computed once.
typedef struct {
    const td_optimizer_desc *desc;
    td_tensor *gradient_factor; ///< Undoes the loss scale, and clips; NULL for 1.
    td_tensor *is_finite;       ///< NULL without a loss scale.
    td_tensor *is_first;
    td_tensor *rate;       ///< For Adam, over the first moment's bias correction.
    td_tensor *decay;      ///< What AdamW multiplies a parameter by.
    td_tensor *correction; ///< Of the root of the second moment.
} shared;

static td_tensor *times(td_tensor *x, double factor) {
    return factor == 1 ? x : td_multiply(x, tdi_number(x, factor));
}
static td_tensor *times_shared(td_tensor *x, td_tensor *factor) {
    return td_multiply(x, td_astype(factor, td_dtype_of(x)));
}

static td_tensor *working_gradient(const tdi_trained *own, td_tensor *gradient) {
    return tdi_as_reals(td_astype(td_stop_gradient(gradient), tdi_compute_dtype(own->given)));
}

static td_tensor *joint_norm(const td_optimizer *optimizer, td_tensor *const *gradients, td_tensor *factor) {
    td_tensor *squares = tdi_constant(optimizer->context, td_dtype_of(optimizer->learning_rate), 0);
    for (size_t i = 0; i < optimizer->count; i++) {
        if (!gradients[i]) continue;
        td_scope scope = td_scope_begin(optimizer->context);
        td_tensor *gradient = working_gradient(&optimizer->parameters[i], gradients[i]);
        if (factor) gradient = times_shared(gradient, factor);
        squares = td_scope_end(scope, td_add(squares, td_sum(td_square(gradient), TD_ALL_AXES, false)));
    }
    return tdi_stored(td_sqrt(squares));
}

// 1 - beta^count, without the cancellation.
static td_tensor *bias_correction(td_tensor *count, double beta) {
    return td_negative(td_expm1(times(count, log(beta))));
}

static shared shared_numbers(const td_optimizer *optimizer, td_tensor *const *gradients) {
    const td_optimizer_desc *desc = &optimizer->desc;
    td_tensor *rate = td_snapshot(optimizer->learning_rate), *one = tdi_number(rate, 1);
    shared all = {.desc = desc, .rate = rate, .is_first = tdi_is_below(optimizer->step, 1)};
    if (optimizer->loss_scale) all.gradient_factor = td_reciprocal(optimizer->loss_scale);
    td_tensor *norm = optimizer->loss_scale || desc->max_gradient_norm > 0
                          ? joint_norm(optimizer, gradients, all.gradient_factor)
                          : NULL;
    if (optimizer->loss_scale) all.is_finite = td_isfinite(norm);
    if (desc->max_gradient_norm > 0) {
        td_tensor *clip = td_minimum(
            td_divide(tdi_number(rate, desc->max_gradient_norm), td_add(norm, tdi_number(rate, 1e-6))), one);
        all.gradient_factor = all.gradient_factor ? td_multiply(clip, all.gradient_factor) : clip;
    }
    if (all.gradient_factor) tdi_stored(all.gradient_factor);
    if (desc->kind == TD_OPTIMIZER_SGD) return all;
    td_tensor *count = td_add(td_astype(optimizer->step, td_dtype_of(rate)), one);
    all.rate = tdi_stored(td_divide(rate, bias_correction(count, desc->beta1)));
    all.correction = tdi_stored(td_rsqrt(bias_correction(count, desc->beta2)));
    all.decay = td_subtract(one, times(rate, desc->weight_decay));
    return all;
}

static td_status update(const shared *all, td_tensor *variable, td_tensor *value, td_error *error) {
    return td_assign(variable, all->is_finite ? td_where(all->is_finite, value, variable) : value, error);
}

// These two update the state, and replace `*gradient` by the direction of the step.
static td_status follow_momentum(const shared *all, const tdi_trained *own, td_tensor **gradient,
                                 td_error *error) {
    const td_optimizer_desc *desc = all->desc;
    if (!own->moments) return TD_OK;
    td_tensor *fresh = desc->dampening > 0
                           ? td_where(all->is_first, *gradient, times(*gradient, 1 - desc->dampening))
                           : *gradient;
    TDI_TRY(update(all, own->moments, td_add(times(own->moments, desc->momentum), fresh), error));
    *gradient = desc->nesterov ? td_add(*gradient, times(own->moments, desc->momentum)) : own->moments;
    return TD_OK;
}

static td_status follow_moments(const shared *all, const tdi_trained *own, td_tensor **gradient,
                                td_error *error) {
    const td_optimizer_desc *desc = all->desc;
    // Broadcast first, the products of the gradient fuse into this one kernel.
    td_tensor *moments = own->moments, *g = td_broadcast_to(*gradient, td_shape(moments));
    td_tensor *is_second = tdi_coordinates(moments->context, td_rank(moments), 0, 2, 0);
    td_tensor *updated =
        td_where(is_second, td_add(times(moments, desc->beta2), td_multiply(times(g, 1 - desc->beta2), g)),
                 td_add(times(moments, desc->beta1), times(g, 1 - desc->beta1)));
    TDI_TRY(update(all, moments, updated, error));
    td_tensor *second = td_select(moments, 0, 1);
    if (own->greatest) {
        TDI_TRY(td_assign(own->greatest, td_maximum(own->greatest, second), error));
        second = own->greatest;
    }
    *gradient = td_divide(td_select(moments, 0, 0), td_add(times_shared(td_sqrt(second), all->correction),
                                                           tdi_number(g, desc->epsilon)));
    return TD_OK;
}

static td_status step_parameter(const shared *all, const tdi_trained *own, td_tensor *given,
                                td_error *error) {
    const td_optimizer_desc *desc = all->desc;
    td_tensor *value = own->reals, *gradient = times(working_gradient(own, given), desc->maximize ? -1 : 1);
    // Where something else has changed the parameter, the copy follows it.
    if (own->master)
        value = td_where(td_equal(td_astype(own->master, td_dtype_of(value)), value), own->master, value);
    if (all->gradient_factor) gradient = times_shared(gradient, all->gradient_factor);
    td_tensor *decayed = value;
    if (desc->weight_decay > 0 && desc->kind == TD_OPTIMIZER_ADAMW)
        decayed = times_shared(value, all->decay);
    else if (desc->weight_decay > 0)
        gradient = td_add(gradient, times(value, desc->weight_decay));
    TDI_TRY((desc->kind == TD_OPTIMIZER_SGD ? follow_momentum : follow_moments)(all, own, &gradient, error));
    td_tensor *next = td_subtract(decayed, times_shared(gradient, all->rate));
    TDI_TRY(td_assign(own->master ? own->master : own->reals,
                      all->is_finite ? td_where(all->is_finite, next, value) : next, error));
    return own->master ? td_assign(own->reals, own->master, error) : TD_OK;
}

static td_status adjust_loss_scale(const td_optimizer *optimizer, td_tensor *is_finite, td_error *error) {
    td_tensor *scale = optimizer->loss_scale,
              *good = td_multiply(tdi_plus(optimizer->good_steps, 1), is_finite);
    td_tensor *waits = tdi_is_below(good, optimizer->desc.growth_interval), *doubled = times(scale, 2);
    td_tensor *grown = td_where(td_logical_or(waits, td_isinf(doubled)), scale, doubled);
    TDI_TRY(td_assign(scale, td_where(is_finite, grown, times(scale, 0.5)), error));
    return td_assign(optimizer->good_steps, td_multiply(good, waits), error);
}

static td_status build_step(const td_optimizer *optimizer, td_tensor *const *gradients, td_error *error) {
    shared all = shared_numbers(optimizer, gradients);
    for (size_t i = 0; i < optimizer->count; i++) {
        td_scope scope = td_scope_begin(optimizer->context);
        td_status status =
            gradients[i] ? step_parameter(&all, &optimizer->parameters[i], gradients[i], error) : TD_OK;
        td_scope_end(scope, NULL);
        TDI_TRY(status);
    }
    if (all.is_finite) TDI_TRY(adjust_loss_scale(optimizer, all.is_finite, error));
    return update(&all, optimizer->step, tdi_plus(optimizer->step, 1), error);
}

static td_status check_gradients(const td_optimizer *optimizer, td_tensor *const *gradients, size_t count,
                                 td_error *error) {
    if (!optimizer) return tdi_fail(error, TD_ERROR_ARGUMENT, "step: the optimizer is NULL");
    TDI_TRY(tdi_context_check(optimizer->context, "step", false, error));
    if (!gradients || count != optimizer->count)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "step: there are %zu gradients for %zu parameters",
                        gradients ? count : 0, optimizer->count);
    for (size_t i = 0; i < count; i++) {
        td_tensor *parameter = optimizer->parameters[i].given, *gradient = gradients[i], *poison;
        if (!gradient) continue;
        if (!tdi_accept("step", TDI_TENSORS(parameter, gradient), &poison)) return td_check(poison, error);
        bool fits = tdi_has_shape(gradient, td_shape(parameter));
        if (!fits || (tdi_is_complex(gradient) && !tdi_is_complex(parameter)))
            return tdi_fail(error, fits ? TD_ERROR_DTYPE : TD_ERROR_SHAPE,
                            "step: gradient %zu is %s %s, but its parameter is %s %s", i,
                            td_dtype_name(td_dtype_of(gradient)), tdi_show(td_shape(gradient)).text,
                            td_dtype_name(td_dtype_of(parameter)), tdi_show(td_shape(parameter)).text);
    }
    return TD_OK;
}

// The caller still holds the gradients. Left pending, they would keep the old parameters and all activations
// alive.
static td_status start_step(const td_optimizer *optimizer, td_tensor *const *gradients, td_error *error) {
    td_context *context = optimizer->context;
    td_tensor **all =
        tdi_alloc(&context->allocator, (2 * optimizer->count + optimizer->state.count) * sizeof(td_tensor *));
    if (!all) return tdi_fail_memory(error, "step");
    size_t count = 0;
    for (size_t i = 0; i < optimizer->state.count; i++) all[count++] = optimizer->state.items[i].variable;
    for (size_t i = 0; i < optimizer->count; i++) {
        all[count++] = optimizer->parameters[i].given;
        if (gradients[i]) all[count++] = gradients[i];
    }
    td_status status = td_eval(all, count, error);
    tdi_free(&context->allocator, all);
    return status;
}

td_status td_optimizer_step(td_optimizer *optimizer, td_tensor *const *gradients, size_t count,
                            td_error *error) {
    TDI_TRY(check_gradients(optimizer, gradients, count, error));
    td_context *context = optimizer->context;
    td_scope scope = td_scope_begin(context);
    context->transforms++;
    td_status status = build_step(optimizer, gradients, error);
    context->transforms--;
    td_scope_end(scope, NULL);
    return status == TD_OK && !tdi_defers_all(context) ? start_step(optimizer, gradients, error) : status;
}
