// The kernels are fastest on stored, aligned runs of their component. An operand that they will read many
// times is worth a pass that makes it so.
#include "kernels/cores/cores.h"

enum { OUTER, Y, X, ELEMENT, PACKED_Y, PACKED_X, PACKED_ELEMENT };
enum { SOURCE, PACKED };
enum { RUN = TDI_CORES_RUN };

typedef struct {
    int64_t top, left;
} padding;

td_tensor *tdi_fit_f16(td_tensor **x, uint32_t depth) {
    enum { EXPONENT = 0x7f800000, LEAST_NORMAL = 0x00800000, GREATEST_POWER = 0x7f000000 };
    td_context *context = td_context_of(*x);
    td_tensor *bits = tdi_elementwise(TDI_OP_BITCAST, TD_I32, x, 1);
    td_tensor *power =
        tdi_reduce(TDI_OP_MAXIMUM, td_bitwise_and(bits, td_scalar_int(context, EXPONENT)), depth, true);
    power = td_clip(power, td_scalar_int(context, LEAST_NORMAL), td_scalar_int(context, GREATEST_POWER));
    power = tdi_elementwise(TDI_OP_BITCAST, TD_F32, &power, 1);
    *x = tdi_stored(td_astype(td_divide(*x, power), TD_F16));
    return power;
}

static td_status configure_pack(tdi_setup *setup, td_error *error) {
    (void)error;
    enum { RUNS_IN_CACHE_LINE = 4 };
    const padding *before = setup->settings;
    const int64_t *extents = setup->extents;
    int64_t invocations = tdi_workgroup_size(setup, setup->tuning->map_invocations);
    int64_t runs_in_pixel = extents[PACKED_ELEMENT] / RUN, pixels = extents[PACKED_Y] * extents[PACKED_X];
    int64_t runs = extents[OUTER] * pixels * runs_in_pixel;
    bool transposes = tdi_port_stride(setup, SOURCE, ELEMENT) != 1;
    const struct {
        const char *name;
        int64_t value;
    } uniforms[] = {
        {"runs", runs},
        {"runs_in_pixel", runs_in_pixel},
        {"adjacent",
         transposes ? tdi_min(runs_in_pixel & -runs_in_pixel, RUNS_IN_CACHE_LINE) : runs_in_pixel},
        {"pixels", pixels},
        {"packed_width", extents[PACKED_X]},
        {"top", before->top},
        {"left", before->left},
        {"height", extents[Y]},
        {"width", extents[X]},
        {"elements", extents[ELEMENT]},
    };
    for (size_t i = 0; i < TDI_COUNT(uniforms); i++)
        tdi_setup_uniform(setup, uniforms[i].name, uniforms[i].value);
    tdi_setup_dtype(setup, "T", tdi_port_dtype(setup, SOURCE));
    tdi_setup_constant(setup, "INVOCATIONS", invocations);
    tdi_setup_workgroups(setup, tdi_ceil_divide(runs, invocations));
    tdi_port_widen(setup, SOURCE, ELEMENT, RUN);
    tdi_port_widen(setup, PACKED, ELEMENT, RUN);
    tdi_setup_include(setup, "kernels/cores/pack.wgsl");
    return TD_OK;
}

static const tdi_template pack_template = {
    .name = "cores_pack",
    .port_names = (const char *const[]){"source", "packed"},
    .separable = 1U << OUTER,
    .configure = configure_pack,
};

td_tensor *tdi_cores_pack(td_tensor *x, td_dtype component, const tdi_slide *down, const tdi_slide *across) {
    if (td_dtype_of(x) != component) x = td_astype(x, component);
    TDI_ACCEPT("matmul", x);
    td_dims shape = td_shape(x);
    uint8_t outer = (uint8_t)(shape.count - 3);
    shape.values[outer] += down->before + down->after;
    shape.values[outer + 1] += across->before + across->after;
    shape.values[outer + 2] = tdi_round_up(shape.values[outer + 2], RUN);
    const tdi_input source = {x, {4, {OUTER, Y, X, ELEMENT}, {outer, 1, 1, 1}, .scratch = false}};
    const tdi_output packed = {
        component,
        shape,
        {4, {OUTER, PACKED_Y, PACKED_X, PACKED_ELEMENT}, {outer, 1, 1, 1}, .scratch = false}};
    const padding before = {down->before, across->before};
    const tdi_template_call call = {&pack_template, &source, &packed, 1, 1, &before, sizeof before, 0};
    return tdi_stored(tdi_apply(x->context, &call, NULL));
}

static bool is_aligned_along(const td_tensor *x, int along) {
    const tdi_view *view = &x->edge.view;
    for (int axis = 0; axis < view->rank; axis++)
        if (axis != along && view->shape[axis] > 1 && view->strides[axis] % RUN) return false;
    return view->offset % RUN == 0;
}

// A copy of a broadcast, or of windows that overlap, would be larger than what it reads.
static bool repeats_elements(const td_tensor *x) { return td_size(x) > tdi_node_of(x)->size; }

static bool is_widened(const td_tensor *x, td_dtype component) {
    const tdi_node *node = tdi_node_of(x);
    return node->kind == TDI_NODE_MAP && node->op == TDI_OP_CAST && node->inputs[0].dtype == component;
}

// The matrix has the last two axes of `x`, or more.
static td_tensor *prepared(td_tensor *x, td_dtype component, int64_t reuse) {
    if (reuse < tdi_target_of(x)->tuning.cores_prepared_reuse || tdi_is_quantized(td_dtype_of(x)) ||
        is_widened(x, component))
        return x;
    if (repeats_elements(x) || td_rank(x) + 2 > TD_MAX_RANK ||
        td_size(x) > tdi_span_limit(x->context, TD_F32))
        return td_dtype_of(x) == component ? tdi_stored(x) : x;
    int last = td_rank(x) - 1;
    bool is_transposed = x->edge.view.strides[last] != 1 && x->edge.view.strides[last - 1] == 1;
    if (is_transposed) x = td_swapaxes(x, -1, -2);
    TDI_ACCEPT("matmul", x);
    int64_t length = td_dim(x, -1);
    if (td_dtype_of(x) == component ? x->edge.view.strides[last] == 1 && is_aligned_along(x, last)
                                    : length % RUN == 0) {
        x = tdi_stored(td_dtype_of(x) == component ? x : td_astype(x, component));
    } else {
        x = tdi_cores_pack(td_expand_dims(td_expand_dims(x, -2), -2), component, &(tdi_slide){0},
                           &(tdi_slide){0});
        x = td_slice(td_squeeze(x, TD_DIMS(-3, -2)), -1, 0, length, 1);
    }
    return is_transposed ? td_swapaxes(x, -1, -2) : x;
}

void tdi_cores_prepare(td_tensor **a, td_tensor **b, tdi_contraction axes, const tdi_cores *cores) {
    if (tdi_is_poison(*a) || tdi_is_poison(*b) || axes.depth != 1) return;
    int64_t rows = 1, columns = 1;
    for (int axis = 0; axis < axes.row; axis++) rows *= td_dim(*a, axes.batch + axis);
    for (int axis = 0; axis < axes.column; axis++) columns *= td_dim(*b, -1 - axis);
    *a = prepared(*a, cores->component, columns);
    if (axes.column == 1) *b = prepared(*b, cores->component, rows);
}
