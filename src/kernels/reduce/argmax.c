// The position of the first greatest or least element.
#include "kernels/sort/order.h"
#include "ops/reduction.h"

enum { ROW, POSITION, STRETCH };
enum { LONGEST_ROW = 1 << 16, STRETCH_LENGTH = 1 << 14, LEAST_LANES = 16, VECTOR = 4 };

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const tdi_tuning *tuning = setup->tuning;
    const int64_t *extents = setup->extents;
    int64_t stretch = extents[STRETCH] > 1 ? STRETCH_LENGTH : extents[POSITION];
    int64_t invocations = tdi_workgroup_size(setup, tuning->argmax_invocations);
    int64_t lanes =
        tdi_min(tdi_max(tdi_power_above(stretch) / tuning->argmax_elements, LEAST_LANES), invocations);
    int width = extents[POSITION] % VECTOR == 0 && tdi_port_is_vector(setup, 0, 1, VECTOR) ? VECTOR : 1;
    const tdi_named constants[] = {{"INVOCATIONS", invocations},
                                   {"LANES", lanes},
                                   {"WIDTH", width},
                                   {"STEPS", tuning->argmax_steps * (width > 1 ? 1 : 2)}};
    const tdi_named uniforms[] = {{"rows", extents[ROW]},
                                  {"length", extents[POSITION]},
                                  {"stretches", extents[STRETCH]},
                                  {"stretch_length", stretch}};
    tdi_setup_constants(setup, constants, TDI_COUNT(constants));
    tdi_setup_uniforms(setup, uniforms, TDI_COUNT(uniforms));
    tdi_port_widen(setup, 0, 1, width);
    tdi_setup_subgroups(setup);
    tdi_setup_reduction(setup, "greatest_key", TDI_OP_MAXIMUM, TD_I64, (int)invocations, (int)lanes, 1);
    tdi_setup_workgroups(setup, tdi_ceil_divide(extents[ROW] * extents[STRETCH], invocations / lanes));
    tdi_setup_include(setup, "kernels/reduce/argmax.wgsl");
    return TD_OK;
}

static const tdi_template argmax_template = {"argmax", (const char *const[]){"values", "keys"}, 1 << ROW,
                                             configure, .run = NULL};

// Long rows that lie along the last axes, in a job that is worth a kernel of its own.
static bool suits_kernel(const td_tensor *x, uint32_t axes, int64_t length) {
    const tdi_target *target = tdi_target_of(x);
    int widest;
    return !target->on_host && target->has_fast_kernels && target->tuning.argmax_length &&
           length >= target->tuning.argmax_length && td_size(x) > target->tuning.small_elements &&
           axes + (axes & -axes) == 1U << td_rank(x) && tdi_abs(x->edge.view.strides[td_rank(x) - 1]) == 1 &&
           tdi_segments_reached(x, axes, &widest) <= 1;
}

static td_tensor *greatest_keys(td_tensor *order, uint32_t axes, int64_t length) {
    TDI_ACCEPT("argmax", order);
    uint8_t reduced = (uint8_t)__builtin_popcount(axes);
    int64_t stretches = length > LONGEST_ROW ? tdi_ceil_divide(length, STRETCH_LENGTH) : 1;
    tdi_input input = {order,
                       {2, {ROW, POSITION}, {(uint8_t)(td_rank(order) - reduced), reduced}, .reuse = 1}};
    tdi_output output = {
        TD_I64, TD_DIMS(td_size(order) / length, stretches), {2, {ROW, STRETCH}, {1, 1}, .scratch = false}};
    td_tensor *keys = tdi_apply(
        order->context, &(tdi_template_call){&argmax_template, &input, &output, 1, 1, NULL, 0, 0}, NULL);
    return stretches > 1 ? tdi_reduce(TDI_OP_MAXIMUM, keys, 1U << 1, true) : keys;
}

// One pass: the greatest of keys whose upper half orders the values and whose lower half favours the first.
static td_tensor *position_by_key(td_tensor *x, const tdi_reduce_settings *settings, td_tensor *positions) {
    td_context *context = x->context;
    td_tensor *order = tdi_order_keys(x, settings->op == TDI_OP_MINIMUM);
    td_tensor *greatest;
    if (suits_kernel(x, settings->axes, td_size(positions))) {
        greatest = greatest_keys(order, settings->axes, td_size(positions));
    } else {
        td_tensor *upper = td_bitwise_left_shift(td_astype(order, TD_I64), td_scalar_int(context, 32));
        greatest = tdi_reduce(TDI_OP_MAXIMUM, td_subtract(upper, positions), settings->axes, true);
    }
    return td_bitwise_and(td_negative(greatest), td_scalar_int(context, UINT32_MAX));
}

td_tensor *tdi_lower_argmax(const tdi_call *call) {
    const tdi_reduce_settings *settings = call->settings;
    td_tensor *x = call->inputs[0];
    int64_t length = tdi_reduced_length(x, settings->axes);
    td_dims shape = td_shape(x);
    for (int axis = 0; axis < shape.count; axis++)
        if (!(settings->axes >> axis & 1)) shape.values[axis] = 1;
    td_tensor *positions = tdi_positions(x->context, shape);
    if (tdi_compute_dtype(x) == TD_F32 && length <= INT32_MAX)
        return td_reshape(position_by_key(x, settings, positions), tdi_shape_of_argmax(call, 0).shape);

    // A compiler may round two computations of one float differently, and then none would equal the extreme.
    bool is_inexact = tdi_is_kind(td_dtype_of(x), TDI_KIND_FLOAT | TDI_KIND_COMPLEX);
    if (is_inexact) x = tdi_stored(x);
    td_tensor *found = td_equal(x, tdi_reduce((tdi_op)settings->op, x, settings->axes, true));
    if (is_inexact) found = td_logical_or(found, td_isnan(x));
    td_tensor *candidates = td_where(found, positions, tdi_int_like(x, length));
    return td_astype(tdi_reduce(TDI_OP_MINIMUM, candidates, settings->axes, true), TD_I64);
}
