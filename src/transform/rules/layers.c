// The derivatives of products, convolution, pooling and attention, each in terms of the tuned ops.
#include "ops/attention.h"
#include "ops/contract.h"
#include "ops/conv.h"
#include "ops/filter.h"
#include "transform/rules.h"

// Exchanges the `first` axes after the batch with the rest.
static td_tensor *exchanged(td_tensor *x, int batch, int first) {
    td_dims order = {.count = td_rank(x)};
    int rest = order.count - batch - first;
    for (int axis = 0; axis < order.count; axis++)
        order.values[axis] = axis < batch ? axis : axis < batch + rest ? axis + first : axis - rest;
    return td_permute(x, order);
}

// A product that is the gradient of `x`, and is laid out as `x` is: a transposed weight gets a transposed
// one.
static td_tensor *product_like(td_tensor *x, td_tensor *a, td_tensor *b, tdi_contraction axes) {
    const int64_t *strides = x->edge.view.strides;
    bool is_transposed =
        axes.row && axes.column && strides[axes.batch + axes.row - 1] == 1 && strides[td_rank(x) - 1] > 1;
    if (!is_transposed) return tdi_contract(a, b, axes);
    tdi_contraction swapped = {axes.batch, axes.column, axes.depth, axes.row};
    return exchanged(
        tdi_contract(exchanged(b, axes.batch, axes.depth), exchanged(a, axes.batch, axes.row), swapped),
        axes.batch, axes.column);
}

void tdi_pull_contract(const tdi_pull *pull) {
    tdi_contraction axes = *(const tdi_contraction *)pull->call.settings;
    td_tensor *a = pull->call.inputs[0], *b = pull->call.inputs[1],
              *g = td_astype(pull->cotangents[0], tdi_type_of(a).dtype);
    if (pull->wanted[0])
        pull->gradients[0] = product_like(a, g, tdi_conjugate(exchanged(b, axes.batch, axes.depth)),
                                          (tdi_contraction){axes.batch, axes.row, axes.column, axes.depth});
    if (pull->wanted[1])
        pull->gradients[1] = product_like(b, tdi_conjugate(exchanged(a, axes.batch, axes.row)), g,
                                          (tdi_contraction){axes.batch, axes.depth, axes.row, axes.column});
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b, b = rest;
    }
    return a;
}

// The inputs at `phase`, `phase` + stride, ... along one axis meet only some of the taps. Their gradient is a
// convolution with stride 1 of the result's gradient with those taps, reversed. This cuts `*g` and `*weight`
// to what it reads, and describes it; false if there is no such tap.
static bool narrow_to_phase(const tdi_slide *slide, int64_t phase, int axis, td_tensor **g,
                            td_tensor **weight, tdi_slide *back) {
    int64_t divisor = common_divisor(slide->stride, slide->dilation), tap_step = slide->stride / divisor,
            first = 0;
    while (first < tdi_min(slide->kernel, tap_step) &&
           (phase + slide->before - first * slide->dilation) % slide->stride)
        first++;
    if (first == tdi_min(slide->kernel, tap_step)) return false;
    *back = (tdi_slide){.kernel = tdi_ceil_divide(slide->kernel - first, tap_step),
                        .stride = 1,
                        .dilation = slide->dilation / divisor,
                        .count = tdi_ceil_divide(slide->length - phase, slide->stride)};
    int64_t reach = (back->kernel - 1) * back->dilation;
    int64_t start = (phase + slide->before - first * slide->dilation) / slide->stride - reach,
            end = start + back->count + reach;
    back->before = tdi_max(-start, 0);
    back->after = tdi_max(end - slide->count, 0);
    back->length = end - start - back->before - back->after;
    if (back->length <= 0) return false;
    *g = td_slice(*g, axis, start + back->before, end - back->after, 1);
    *weight = td_flip(td_slice(*weight, axis, first, TD_OPEN, tap_step), TD_DIMS(axis));
    return true;
}

static td_tensor *pull_conv_input(td_tensor *x, td_tensor *weight, td_tensor *g,
                                  const tdi_conv_settings *settings) {
    const tdi_slide *down = &settings->down, *across = &settings->across;
    int64_t groups = settings->groups, outputs = td_dim(weight, 0) / groups;
    weight = td_reshape(tdi_conjugate(weight),
                        TD_DIMS(groups, outputs, td_dim(weight, 1), down->kernel, across->kernel));
    weight =
        td_reshape(td_swapaxes(weight, 1, 2), TD_DIMS(td_dim(x, 1), outputs, down->kernel, across->kernel));
    td_dtype dtype = tdi_type_of(x).dtype;
    bool has_gaps = down->kernel < down->stride || across->kernel < across->stride || down->dilation > 1 ||
                    across->dilation > 1;
    td_tensor *all = has_gaps ? td_copy(tdi_zeros_as(x)) : tdi_empty(x->context, dtype, td_shape(x));
    for (int64_t row = 0; row < tdi_min(down->stride, down->length); row++)
        for (int64_t column = 0; column < tdi_min(across->stride, across->length); column++) {
            td_tensor *seen = g, *taps = weight;
            tdi_conv_settings back = {.groups = groups};
            bool is_met = narrow_to_phase(down, row, 2, &seen, &taps, &back.down) &&
                          narrow_to_phase(across, column, 3, &seen, &taps, &back.across);
            if (!is_met && has_gaps) continue;
            td_tensor *part = is_met ? td_astype(tdi_conv("grad", seen, taps, &back), dtype)
                                     : tdi_constant(x->context, dtype, 0);
            if (down->stride * across->stride == 1 && is_met) return part;
            td_scope scope = td_scope_begin(x->context);
            td_tensor *region =
                td_slice(td_slice(all, 2, row, TD_OPEN, down->stride), 3, column, TD_OPEN, across->stride);
            all = td_scope_end(
                scope, tdi_is_poison(region) ? region : tdi_write(all, &region->edge.view, part, NULL, 0));
        }
    return all;
}

static td_tensor *pull_conv_weight(td_tensor *x, td_tensor *weight, td_tensor *g,
                                   const tdi_conv_settings *settings) {
    td_tensor *by_group =
        td_reshape(g, TD_DIMS(td_dim(g, 0), settings->groups, -1, td_dim(g, 2), td_dim(g, 3)));
    td_tensor *patches =
        td_permute(tdi_conv_patches(tdi_conjugate(x), settings), TD_DIMS(0, 4, 5, 6, 1, 2, 3));
    td_tensor *sums = tdi_contract(td_permute(by_group, TD_DIMS(1, 2, 0, 3, 4)), patches,
                                   (tdi_contraction){.batch = 1, .row = 1, .depth = 3, .column = 3});
    return td_reshape(sums, td_shape(weight));
}

void tdi_pull_conv(const tdi_pull *pull) {
    enum { MOST_PHASES = 16 }; // Each is a dispatch.
    const tdi_conv_settings *settings = pull->call.settings;
    td_tensor *x = pull->call.inputs[0], *weight = pull->call.inputs[1],
              *g = td_astype(pull->cotangents[0], tdi_type_of(x).dtype);
    if (pull->wanted[0] && settings->down.stride * settings->across.stride > MOST_PHASES) {
        tdi_pull_decomposed(pull, tdi_decompose_conv);
        return;
    }
    if (pull->wanted[0]) pull->gradients[0] = pull_conv_input(x, weight, g, settings);
    if (pull->wanted[1]) pull->gradients[1] = pull_conv_weight(x, weight, g, settings);
}

// Each element gathers from the few windows that hold it, which takes no scatter.
void tdi_pull_pool(const tdi_pull *pull) {
    const tdi_pool_settings *settings = pull->call.settings;
    td_tensor *x = pull->call.inputs[0], *g = pull->cotangents[0], *own_place = NULL;
    int rank = (int)settings->windows.rank, leading = td_rank(x) - rank;
    tdi_picks picks = tdi_picks_of(x);
    picks.shape.count += rank;
    uint32_t candidates = 0;
    for (int i = 0; i < rank; i++) {
        const tdi_slide *slide = &settings->windows.axes[i];
        int64_t extent = (slide->kernel - 1) * slide->dilation + 1,
                most = tdi_min(tdi_ceil_divide(extent, slide->stride), slide->count);
        td_tensor *place = tdi_coordinates(x->context, 2 * rank, i, slide->length, td_size(x) + extent);
        td_tensor *padded = tdi_plus(place, slide->before);
        td_tensor *latest = td_minimum(td_floor_divide(padded, tdi_int_like(x, slide->stride)),
                                       tdi_int_like(x, slide->count - 1));
        td_tensor *window = td_subtract(latest, tdi_coordinates(x->context, 2 * rank, rank + i, most, 0));
        td_tensor *tap = td_subtract(padded, tdi_times(window, slide->stride)),
                  *is_held = tdi_is_below(tap, extent);
        if (slide->dilation > 1)
            is_held =
                td_logical_and(is_held, tdi_is_below(td_remainder(tap, tdi_int_like(x, slide->dilation)), 1));
        picks.indices[leading + i] = tdi_index_if(is_held, window);
        picks.shape.values[leading + rank + i] = most;
        candidates |= 1u << (leading + rank + i);
        own_place = i ? td_add(tdi_times(own_place, slide->length), place) : place;
    }
    td_tensor *shares = tdi_pick(g, &picks);
    if (settings->op == TDI_OP_MAXIMUM) {
        td_tensor *results[2] = {NULL, pull->call.result_count > 1 ? pull->call.results[1] : NULL};
        if (!results[1])
            tdi_operate_several(
                &(tdi_call){TDI_OPERATION_POOL, "grad", &x, 1, TDI_SETTINGS(*settings), results, 2});
        shares = tdi_masked(
            td_equal(tdi_pick(td_astype(results[1], td_dtype_of(own_place)), &picks), own_place), shares);
    }
    pull->gradients[0] = tdi_sum_in_dtype(shares, candidates);
}

void tdi_pull_attention(const tdi_pull *pull) {
    const tdi_call *call = &pull->call;
    td_tensor *inputs[TDI_ATTENTION_GRADIENT_INPUTS];
    for (int i = 0; i < TDI_ATTENTION_INPUTS; i++) inputs[i] = call->inputs[i];
    inputs[TDI_ATTENTION_FORWARD] = call->results[0];
    inputs[TDI_ATTENTION_COTANGENT] = pull->cotangents[0];
    tdi_operate_several(&(tdi_call){TDI_OPERATION_ATTENTION_GRADIENT, "attention", inputs, TDI_COUNT(inputs),
                                    call->settings, call->settings_size, pull->gradients,
                                    TDI_ATTENTION_VALUES + 1});
    if (pull->wanted[TDI_ATTENTION_MASK])
        pull->gradients[TDI_ATTENTION_MASK] =
            tdi_attention_score_gradient(inputs, tdi_attention_weights(inputs));
}

void tdi_pull_attention_gradient(const tdi_pull *pull) {
    tdi_pull_decomposed(pull, tdi_decompose_attention_gradient);
}

void tdi_pull_filter(const tdi_pull *pull) {
    td_tensor *x = pull->call.inputs[0], *weights = pull->call.inputs[1], *g = pull->cotangents[0];
    int64_t width = td_size(weights);
    td_dims margins = TD_DIMS(0, width - 1);
    if (pull->wanted[0])
        pull->gradients[0] = tdi_filter(td_pad(g, margins, margins, TD_PAD_CONSTANT, NULL),
                                        td_flip(tdi_conjugate(weights), TD_DIMS(0)));
    if (pull->wanted[1])
        pull->gradients[1] =
            td_sum(td_multiply(tdi_sliding_windows(tdi_conjugate(x), width), td_expand_dims(g, 2)),
                   TD_DIMS(0, 1), false);
}
