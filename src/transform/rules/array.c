// The derivatives of reductions, scans, and the ops that move elements about.
#include "ops/rearrange.h"
#include "ops/reduction.h"
#include "ops/scan.h"
#include "ops/sort.h"
#include "transform/rules.h"

void tdi_pull_nothing(const tdi_pull *pull) { (void)pull; }

static td_tensor *flipped(td_tensor *x, int axis) { return td_flip(x, TD_DIMS(axis)); }

// `x` moved towards the end of the axis, or the start if `steps` is negative; `fill` comes in behind it.
static td_tensor *shifted(td_tensor *x, int axis, int64_t steps, double fill) {
    td_dims before = {.count = td_rank(x)}, after = before;
    (steps > 0 ? &before : &after)->values[axis] = tdi_abs(steps);
    td_tensor *kept = steps > 0 ? td_slice(x, axis, 0, -steps, 1) : td_slice(x, axis, -steps, TD_OPEN, 1);
    return td_pad(kept, before, after, TD_PAD_CONSTANT, tdi_number(x, fill));
}

static td_tensor *product_before(td_tensor *x, int axis) {
    return shifted(tdi_scan("grad", TDI_OP_MULTIPLY, x, axis, NULL), axis, 1, 1);
}

// For each element, the product of the others along the axes. It does not divide, so zeros need no care.
static td_tensor *product_of_others(td_tensor *x, uint32_t axes) {
    td_dims reduced = {0}, leading = {0};
    for (int axis = 0; axis < td_rank(x); axis++)
        if (axes >> axis & 1) {
            leading.values[leading.count++] = reduced.count;
            reduced.values[reduced.count++] = axis;
        }
    td_tensor *moved = td_moveaxis(x, reduced, leading);
    td_tensor *columns = td_reshape(moved, TD_DIMS(tdi_reduced_length(x, axes), -1));
    td_tensor *others =
        td_multiply(product_before(columns, 0), flipped(product_before(flipped(columns, 0), 0), 0));
    return td_moveaxis(td_reshape(others, td_shape(moved)), leading, reduced);
}

static td_tensor *is_chosen(td_tensor *x, td_tensor *extreme) {
    return td_logical_or(td_equal(x, extreme), td_isnan(x));
}
static td_tensor *counted(td_tensor *truths, td_tensor *x) {
    return td_astype(truths, tdi_real_dtype(tdi_compute_dtype(x)));
}

void tdi_pull_reduce(const tdi_pull *pull) {
    const tdi_reduce_settings *settings = pull->call.settings;
    td_tensor *x = pull->call.inputs[0], *g = pull->cotangents[0];
    if (settings->op == TDI_OP_ADD) {
        pull->gradients[0] = td_broadcast_to(g, td_shape(x));
    } else if (settings->op == TDI_OP_MULTIPLY) {
        pull->gradients[0] = td_multiply(g, tdi_conjugate(product_of_others(x, settings->axes)));
    } else {
        td_tensor *chosen = is_chosen(x, pull->call.results[0]);
        pull->gradients[0] = tdi_masked(
            chosen, td_divide(g, tdi_reduce(TDI_OP_ADD, counted(chosen, x), settings->axes, true)));
    }
}

void tdi_pull_softmax(const tdi_pull *pull) {
    const tdi_reduce_settings *settings = pull->call.settings;
    td_tensor *y = pull->call.results[0], *g = pull->cotangents[0];
    pull->gradients[0] =
        settings->op == TDI_OP_LOG
            ? td_subtract(g, td_multiply(td_exp(y), tdi_reduce(TDI_OP_ADD, g, settings->axes, true)))
            : td_multiply(y, td_subtract(g, tdi_reduce(TDI_OP_ADD, td_multiply(g, y), settings->axes, true)));
}

// The gradient is the product before each element times s, where s[i] = g[i] + x[i + 1] s[i + 1]. Each round
// doubles how far that recurrence has been followed.
static td_tensor *pull_running_product(td_tensor *x, td_tensor *y, td_tensor *g, int axis) {
    td_tensor *factors = shifted(tdi_conjugate(x), axis, -1, 0);
    for (int64_t reach = 1; reach < td_dim(x, axis); reach *= 2) {
        g = td_add(g, td_multiply(factors, shifted(g, axis, -reach, 0)));
        factors = td_multiply(factors, shifted(factors, axis, -reach, 0));
    }
    return td_multiply(g, tdi_conjugate(shifted(y, axis, 1, 1)));
}

void tdi_pull_scan(const tdi_pull *pull) {
    const tdi_scan_settings *settings = pull->call.settings;
    td_tensor *x = pull->call.inputs[0], *y = pull->call.results[0], *g = pull->cotangents[0];
    td_tensor *keys = pull->call.input_count > 1 ? pull->call.inputs[1] : NULL;
    int axis = settings->axis;
    if (settings->op == TDI_OP_ADD) {
        if (keys) keys = td_bitwise_invert(flipped(keys, 0));
        pull->gradients[0] = flipped(tdi_scan("grad", TDI_OP_ADD, flipped(g, axis), axis, keys), axis);
    } else if (keys) {
        pull->gradients[0] = tdi_no_derivative(x->context, pull->call.name);
    } else if (settings->op == TDI_OP_MULTIPLY) {
        pull->gradients[0] = pull_running_product(x, y, g, axis);
    } else {
        td_tensor *places = tdi_coordinates(x->context, td_rank(x), axis, td_dim(x, axis), 0);
        td_tensor *latest =
            tdi_scan("grad", TDI_OP_MAXIMUM, tdi_index_if(is_chosen(x, y), places), axis, NULL);
        pull->gradients[0] = td_scatter_along_axis(tdi_zeros_as(x), latest, axis, g, TD_SCATTER_ADD);
    }
}

tdi_picks tdi_picks_to_scatter(td_tensor *x, tdi_picks picks) {
    const tdi_picks given = picks;
    int rank = picks.shape.count;
    for (int axis = 0; axis < td_rank(x); axis++) {
        if (given.indices[axis]) continue;
        int place = picks.places[axis];
        bool varies = td_dim(x, axis) != picks.shape.values[place];
        for (int other = 0; other < td_rank(x); other++)
            varies |= td_dim(given.indices[other], place - rank) > 1;
        if (varies) picks.indices[axis] = tdi_coordinates(x->context, rank, place, td_dim(x, axis), 0);
    }
    return picks;
}

void tdi_pull_pick(const tdi_pull *pull) {
    td_tensor *x = pull->call.inputs[0];
    tdi_picks picks = tdi_picks_to_scatter(x, tdi_picks_in(&pull->call));
    td_dtype dtype = tdi_compute_dtype(x);
    pull->gradients[0] = tdi_scatter("grad", td_zeros(x->context, dtype, td_shape(x)), &picks,
                                     td_astype(pull->cotangents[0], dtype), TD_SCATTER_ADD);
}

static td_tensor *scatter_sum(td_tensor *x, const tdi_picks *picks, td_tensor *values) {
    return tdi_scatter("grad", td_zeros(x->context, td_dtype_of(values), td_shape(x)), picks, values,
                       TD_SCATTER_ADD);
}

// For each value, the product of all else that lands on its element. A zero among those is a factor of its
// own, so that it keeps its derivative.
static td_tensor *scattered_product_of_others(td_tensor *x, const tdi_picks *picks, td_tensor *values) {
    td_tensor *one = tdi_number(x, 1), *is_zero = td_equal(values, tdi_number(x, 0));
    td_tensor *nonzero = td_where(is_zero, one, values), *zeros = tdi_masked(is_zero, values),
              *count = td_astype(is_zero, TD_I32);
    td_tensor *product =
        td_divide(tdi_pick(tdi_scatter("grad", x, picks, nonzero, TD_SCATTER_MULTIPLY), picks), nonzero);
    td_tensor *other_zeros = td_subtract(tdi_pick(scatter_sum(x, picks, count), picks), count);
    td_tensor *the_zero = td_subtract(tdi_pick(scatter_sum(x, picks, zeros), picks), zeros);
    return td_multiply(product,
                       td_where(other_zeros, tdi_masked(tdi_is_below(other_zeros, 2), the_zero), one));
}

// Where several values are set at one place, the last has all of the gradient.
static td_tensor *is_last_to_land(td_tensor *x, const tdi_picks *picks) {
    td_tensor *order = tdi_positions(x->context, picks->shape),
              *zeros = td_zeros(x->context, td_dtype_of(order), td_shape(x));
    return td_equal(tdi_pick(tdi_scatter("grad", zeros, picks, order, TD_SCATTER_SET), picks), order);
}

void tdi_pull_scatter(const tdi_pull *pull) {
    int mode = ((const tdi_pick_settings *)pull->call.settings)->mode;
    size_t last = pull->call.input_count - 1;
    td_tensor *x = pull->call.inputs[0], *values = pull->call.inputs[last], *g = pull->cotangents[0];
    td_tensor **of_x = &pull->gradients[0], **of_values = &pull->gradients[last];
    tdi_picks picks = tdi_picks_in(&pull->call);
    *of_x = g;
    *of_values = tdi_pick(g, &picks);
    if (mode == TD_SCATTER_SET || mode == TDI_SCATTER_DISTINCT) {
        *of_x = tdi_scatter("grad", g, &picks, tdi_zeros_as(values), mode);
        if (mode == TD_SCATTER_SET) *of_values = tdi_masked(is_last_to_land(x, &picks), *of_values);
    } else if (mode == TD_SCATTER_MULTIPLY) {
        *of_x = tdi_scatter("grad", g, &picks, tdi_conjugate(values), mode);
        *of_values = td_multiply(*of_values, tdi_conjugate(scattered_product_of_others(x, &picks, values)));
    } else if (mode != TD_SCATTER_ADD) {
        td_tensor *y = pull->call.results[0], *x_wins = is_chosen(x, y),
                  *value_wins = is_chosen(values, tdi_pick(y, &picks));
        td_tensor *share = td_divide(
            g, tdi_scatter("grad", counted(x_wins, x), &picks, counted(value_wins, x), TD_SCATTER_ADD));
        *of_x = tdi_masked(x_wins, share);
        *of_values = tdi_masked(value_wins, tdi_pick(share, &picks));
    }
}

void tdi_pull_pad(const tdi_pull *pull) {
    const tdi_pad_settings *settings = pull->call.settings;
    if (settings->mode != TD_PAD_CONSTANT || (pull->call.input_count > 1 && pull->wanted[1])) {
        tdi_pull_decomposed(pull, tdi_decompose_pad);
        return;
    }
    td_tensor *x = pull->call.inputs[0], *g = pull->cotangents[0];
    for (int axis = 0; axis < td_rank(x); axis++)
        g = td_slice(g, axis, settings->before[axis], settings->before[axis] + td_dim(x, axis), 1);
    pull->gradients[0] = g;
}

void tdi_pull_roll(const tdi_pull *pull) {
    const tdi_call *call = &pull->call;
    const tdi_roll_settings *settings = call->settings;
    td_tensor *inputs[1 + TD_MAX_RANK] = {pull->cotangents[0]};
    for (int axis = 0, input = 1; axis < td_rank(inputs[0]); axis++) {
        if (!(settings->axes >> axis & 1)) continue;
        inputs[input] = td_subtract(tdi_int_like(inputs[0], td_dim(inputs[0], axis)), call->inputs[input]);
        input++;
    }
    pull->gradients[0] =
        tdi_operate(TDI_OPERATION_ROLL, "grad", inputs, call->input_count, TDI_SETTINGS(*settings));
}

void tdi_pull_concat(const tdi_pull *pull) {
    int axis = *(const int *)pull->call.settings;
    td_tensor *g = pull->cotangents[0];
    int64_t start = 0;
    for (size_t i = 0; i < pull->call.input_count; i++) {
        int64_t end = start + td_dim(pull->call.inputs[i], axis);
        if (pull->wanted[i]) pull->gradients[i] = td_slice(g, axis, start, end, 1);
        start = end;
    }
}

void tdi_pull_sort(const tdi_pull *pull) {
    tdi_sort_settings settings = *(const tdi_sort_settings *)pull->call.settings;
    td_tensor *x = pull->call.inputs[0], *g = pull->cotangents[0];
    bool has_positions = settings.wanted == TDI_SORT_BOTH;
    settings.wanted = TDI_SORT_POSITIONS;
    td_tensor *positions = has_positions
                               ? pull->call.results[1]
                               : tdi_operate(TDI_OPERATION_SORT, "grad", &x, 1, TDI_SETTINGS(settings));
    tdi_picks picks =
        tdi_picks_to_scatter(x, (tdi_picks){.shape = td_shape(g), .indices = {NULL, positions}});
    pull->gradients[0] = tdi_scatter("grad", tdi_zeros_as(x), &picks, g, TDI_SCATTER_DISTINCT);
}
