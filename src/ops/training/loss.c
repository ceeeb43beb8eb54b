// The losses.
#include "ops/science/numeric.h"

// A loss's scope, and its operands in the dtype that it computes in.
typedef struct {
    const char *op;
    td_scope scope;
    td_dtype result;
    td_tensor *x, *target;
} loss;

static bool is_real_float(const td_tensor *x) { return tdi_is_kind(td_dtype_of(x), TDI_KIND_FLOAT); }
static td_tensor *number(const loss *l, double value) { return td_scalar(l->scope.context, value); }
static td_tensor *scaled(const loss *l, td_tensor *x, double factor) {
    return td_multiply(x, number(l, factor));
}
static td_tensor *one_minus(const loss *l, td_tensor *x) { return td_subtract(number(l, 1), x); }
static td_tensor *total(td_tensor *x) { return td_sum(x, TD_ALL_AXES, false); }

static loss open_loss(const char *op, td_tensor *x, td_tensor *target, bool has_one_shape) {
    loss l = {.op = op, .scope = td_scope_begin(td_context_of(x)), .result = TD_F32};
    if (!tdi_accept(op, TDI_TENSORS(x, target), &l.x)) return l;
    l.result = is_real_float(target) ? tdi_result_dtype(TDI_TENSORS(x, target)) : tdi_type_of(x).dtype;
    if (!is_real_float(x) || tdi_is_complex(target))
        l.x = tdi_refuse(x->context, TD_ERROR_DTYPE, "%s: not defined for %s and %s", op,
                         td_dtype_name(td_dtype_of(x)), td_dtype_name(td_dtype_of(target)));
    else if (has_one_shape && !tdi_has_shape(x, td_shape(target)))
        l.x = tdi_refuse(x->context, TD_ERROR_SHAPE, "%s: the input has shape %s, but the target %s", op,
                         tdi_show(td_shape(x)).text, tdi_show(td_shape(target)).text);
    else
        l.x = td_astype(x, tdi_dtypes[l.result].compute);
    l.target = has_one_shape ? td_astype(target, tdi_dtypes[l.result].compute) : target;
    return l;
}

// A mean divides by `divisor`, or if that is NULL by the count.
static td_tensor *close_loss(const loss *l, td_tensor *each, td_reduction reduction, td_tensor *divisor) {
    if (tdi_is_poison(l->x)) return td_scope_end(l->scope, l->x);
    if (reduction == TD_REDUCTION_MEAN)
        each = td_divide(total(each), divisor ? divisor : number(l, (double)td_size(each)));
    else if (reduction == TD_REDUCTION_SUM)
        each = total(each);
    else if (reduction != TD_REDUCTION_NONE)
        each = tdi_refuse(l->scope.context, TD_ERROR_ARGUMENT, "%s: %d is no td_reduction", l->op,
                          (int)reduction);
    return td_scope_end(l->scope, td_astype(each, l->result));
}

static td_tensor *weighted(const loss *l, td_tensor *x, td_tensor *weight) {
    if (!weight) return x;
    TDI_ACCEPT(l->op, x, weight);
    tdi_view view = weight->edge.view;
    if (tdi_view_broadcast(&view, td_rank(x), x->edge.view.shape))
        return td_multiply(x, td_astype(weight, td_dtype_of(x)));
    return tdi_refuse(x->context, TD_ERROR_SHAPE, "%s: a weight of shape %s does not broadcast to %s", l->op,
                      tdi_show(td_shape(weight)).text, tdi_show(td_shape(x)).text);
}

td_tensor *td_mse_loss(td_tensor *x, td_tensor *target, td_reduction reduction) {
    loss l = open_loss("mse_loss", x, target, true);
    return close_loss(&l, td_square(td_subtract(l.x, l.target)), reduction, NULL);
}

td_tensor *td_l1_loss(td_tensor *x, td_tensor *target, td_reduction reduction) {
    loss l = open_loss("l1_loss", x, target, true);
    return close_loss(&l, td_abs(td_subtract(l.x, l.target)), reduction, NULL);
}

td_tensor *td_huber_loss(td_tensor *x, td_tensor *target, double delta, td_reduction reduction) {
    loss l = open_loss("huber_loss", x, target, true);
    if (!(delta > 0))
        l.x = tdi_refuse(l.scope.context, TD_ERROR_ARGUMENT, "huber_loss: delta is %g, but must be positive",
                         delta);
    td_tensor *difference = td_subtract(l.x, l.target), *distance = td_abs(difference);
    td_tensor *far = scaled(&l, td_subtract(distance, number(&l, delta / 2)), delta);
    return close_loss(
        &l, td_where(td_less(distance, number(&l, delta)), scaled(&l, td_square(difference), 0.5), far),
        reduction, NULL);
}

// The logarithm of a probability, but at least -100, where it has a gradient of zero and not NaN.
static td_tensor *bounded_log(const loss *l, td_tensor *probability, td_tensor *(*logarithm)(td_tensor *),
                              td_tensor *argument) {
    td_tensor *is_zero = td_equal(probability, number(l, 0));
    return td_where(is_zero, number(l, -100),
                    td_maximum(logarithm(td_where(is_zero, number(l, 1), argument)), number(l, -100)));
}

td_tensor *td_binary_cross_entropy(td_tensor *x, td_tensor *target, td_tensor *weight,
                                   td_reduction reduction) {
    loss l = open_loss("binary_cross_entropy", x, target, true);
    td_tensor *is_probability =
        td_logical_and(td_greater_equal(l.x, number(&l, 0)), td_less_equal(l.x, number(&l, 1)));
    td_tensor *yes = td_multiply(l.target, bounded_log(&l, l.x, td_log, l.x));
    td_tensor *no =
        td_multiply(one_minus(&l, l.target), bounded_log(&l, one_minus(&l, l.x), td_log1p, td_negative(l.x)));
    td_tensor *each = td_require(td_negative(td_add(yes, no)), is_probability, TD_ERROR_ARGUMENT,
                                 "binary_cross_entropy: an input is not from 0 to 1");
    return close_loss(&l, weighted(&l, each, weight), reduction, NULL);
}

td_tensor *td_binary_cross_entropy_with_logits(td_tensor *x, td_tensor *target, td_tensor *weight,
                                               td_tensor *positive_weight, td_reduction reduction) {
    loss l = open_loss("binary_cross_entropy_with_logits", x, target, true);
    td_tensor *yes =
        td_multiply(weighted(&l, l.target, positive_weight), td_logaddexp(td_negative(l.x), number(&l, 0)));
    td_tensor *no = td_multiply(one_minus(&l, l.target), td_logaddexp(l.x, number(&l, 0)));
    return close_loss(&l, weighted(&l, td_add(yes, no), weight), reduction, NULL);
}

td_tensor *td_kl_div(td_tensor *x, td_tensor *target, bool log_target, td_reduction reduction) {
    loss l = open_loss("kl_div", x, target, true);
    td_tensor *probability = log_target ? td_exp(l.target) : l.target;
    td_tensor *logarithm = log_target ? l.target : td_log(td_where(l.target, l.target, number(&l, 1)));
    return close_loss(&l, td_multiply(probability, td_subtract(logarithm, l.x)), reduction, NULL);
}

static td_status check_classes(const char *op, td_tensor *x, td_tensor *target,
                               const td_class_loss_desc *desc, td_error *error) {
    int axis = td_rank(x) > 1;
    bool has_numbers = !is_real_float(target),
         fits = td_rank(x) > 0 && td_rank(target) == td_rank(x) - has_numbers;
    for (int i = 0; fits && i < td_rank(target); i++)
        fits = td_dim(target, i) == td_dim(x, i + (has_numbers && i >= axis));
    if (!fits)
        return tdi_fail(error, TD_ERROR_SHAPE,
                        "%s: a target of %s %s does not fit shape %s, whose classes lie along axis %d", op,
                        td_dtype_name(td_dtype_of(target)), tdi_show(td_shape(target)).text,
                        tdi_show(td_shape(x)).text, axis);
    if (td_dtype_of(target) == TD_BOOL)
        return tdi_fail(error, TD_ERROR_DTYPE, "%s: class numbers are integers, not bool", op);
    if (desc->weight && (td_rank(desc->weight) != 1 || td_size(desc->weight) != td_dim(x, axis)))
        return tdi_fail(error, TD_ERROR_SHAPE, "%s: a weight of shape %s does not fit %" PRId64 " classes",
                        op, tdi_show(td_shape(desc->weight)).text, td_dim(x, axis));
    if (desc->label_smoothing >= 0 && desc->label_smoothing <= 1) return TD_OK;
    return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the label smoothing %g is not from 0 to 1", op,
                    desc->label_smoothing);
}

// From here on, the classes are the last axis.
typedef struct {
    td_tensor *greatest, *log_total; ///< Of logits, with that axis kept; NULL for what is normalised already.
} normaliser;

// Minus the logarithm of the probability.
static td_tensor *surprise(const normaliser *by, td_tensor *x) {
    return by->greatest ? td_add(td_subtract(by->greatest, x), by->log_total) : td_negative(x);
}

static td_tensor *along_classes(td_tensor *x) { return td_sum(x, TD_DIMS(-1), true); }

// The target's element is found by a masked sum, whose gradient fuses with the softmax's; a gather's would be
// a scatter into a tensor as large as the logits.
static td_tensor *by_class_numbers(const loss *l, const normaliser *by, const td_class_loss_desc *desc,
                                   td_tensor **divisor) {
    td_context *context = l->scope.context;
    int64_t classes = td_dim(l->x, -1);
    td_tensor *target = td_expand_dims(l->target, -1);
    td_tensor *counts = desc->ignores ? td_not_equal(target, tdi_int_like(target, desc->ignore_index))
                                      : td_equal(target, target);
    td_tensor *is_class =
        td_logical_and(td_logical_not(tdi_is_below(target, 0)), tdi_is_below(target, classes));
    tdi_fault fault = {TD_ERROR_INDEX, l->op, "%s: the target %" PRId64 " is not one of %" PRId64 " classes"};
    td_tensor *numbers = tdi_stored(tdi_require(
        tdi_index_if(td_logical_and(counts, is_class), td_astype(target, TD_I32)),
        td_logical_or(is_class, td_logical_not(counts)), target, tdi_int_like(target, classes), fault));
    td_tensor *chosen = along_classes(
        td_where(td_equal(tdi_positions(context, TD_DIMS(classes)), numbers), l->x, number(l, 0)));
    td_tensor *weight =
        td_astype(desc->weight ? tdi_pick_along(desc->weight, numbers, 0) : counts, td_dtype_of(l->x));
    td_tensor *each = td_multiply(weight, surprise(by, chosen));
    if (desc->label_smoothing > 0) {
        td_tensor *spread = along_classes(weighted(l, surprise(by, l->x), desc->weight));
        each = td_add(scaled(l, each, 1 - desc->label_smoothing),
                      scaled(l, spread, desc->label_smoothing / (double)classes));
    }
    *divisor = total(weight);
    return td_where(tdi_is_below(numbers, 0), number(l, 0), each);
}

static td_tensor *class_loss(const char *op, td_tensor *x, td_tensor *target, const td_class_loss_desc *given,
                             bool has_logits) {
    TDI_ACCEPT(op, x, target);
    td_class_loss_desc desc = {0};
    if (given && !tdi_read_descriptor(&desc, sizeof desc, given))
        return tdi_refuse(x->context, TD_ERROR_ARGUMENT, "%s: the descriptor's struct_size is wrong", op);
    TDI_ACCEPT(op, x, desc.weight ? desc.weight : x);
    TDI_CHECK(x->context, check_classes(op, x, target, &desc, &error));
    if (is_real_float(target) && desc.ignores && desc.ignore_index >= 0)
        return tdi_refuse(x->context, TD_ERROR_ARGUMENT, "%s: probabilities have no class to ignore", op);
    loss l = open_loss(op, x, target, is_real_float(target));
    td_dims axis = TD_DIMS(td_rank(x) > 1);
    l.x = td_moveaxis(l.x, axis, TD_DIMS(-1));
    normaliser by = {0};
    if (has_logits) {
        by.greatest = td_stop_gradient(td_max(l.x, TD_DIMS(-1), true));
        by.log_total = td_log(along_classes(td_exp(td_subtract(l.x, by.greatest))));
    }
    td_tensor *each, *divisor = NULL;
    if (is_real_float(target)) {
        td_tensor *shares = scaled(&l, td_moveaxis(l.target, axis, TD_DIMS(-1)), 1 - desc.label_smoothing);
        shares = td_add(shares, number(&l, desc.label_smoothing / (double)td_dim(l.x, -1)));
        each = along_classes(td_multiply(weighted(&l, shares, desc.weight), surprise(&by, l.x)));
    } else {
        each = by_class_numbers(&l, &by, &desc, &divisor);
    }
    return close_loss(&l, td_select(each, -1, 0), desc.reduction, divisor);
}

td_tensor *td_cross_entropy(td_tensor *logits, td_tensor *target, const td_class_loss_desc *desc) {
    return class_loss("cross_entropy", logits, target, desc, true);
}

td_tensor *td_nll_loss(td_tensor *log_probabilities, td_tensor *target, const td_class_loss_desc *desc) {
    return class_loss("nll_loss", log_probabilities, target, desc, false);
}
