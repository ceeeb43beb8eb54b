// Long rows of real floats get a tiled kernel, and all else the decomposition.
#include "kernels/kernels.h"
#include "ops/filter.h"

enum { ROW, SAMPLE, TAP, RESULT };
enum { SIGNAL };
enum { INVOCATIONS = 128, RUN = 7, CHUNK = 128, TILE = INVOCATIONS * RUN };
// A wider filter would come near Mesa 22's limit on an invocation's iterations, and add up too long a run.
enum { NARROWEST = 4, WIDEST = 4096 };

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    int64_t tiles = tdi_ceil_divide(setup->extents[RESULT], TILE);
    tdi_setup_dtype(setup, "T", tdi_port_dtype(setup, SIGNAL));
    tdi_setup_constant(setup, "INVOCATIONS", INVOCATIONS);
    tdi_setup_constant(setup, "RUN", RUN);
    tdi_setup_constant(setup, "SLIDING", RUN - 1);
    tdi_setup_constant(setup, "CHUNK", CHUNK);
    tdi_setup_uniform(setup, "length", setup->extents[SAMPLE]);
    tdi_setup_uniform(setup, "width", setup->extents[TAP]);
    tdi_setup_uniform(setup, "results", setup->extents[RESULT]);
    tdi_setup_uniform(setup, "tiles", tiles);
    tdi_setup_workgroups(setup, setup->extents[ROW] * tiles);
    tdi_setup_include(setup, "kernels/filter/filter.wgsl");
    return TD_OK;
}

static const tdi_template filter_template = {
    .name = "filter",
    .port_names = (const char *const[]){"signal", "taps", "sums"},
    .separable = 1 << ROW,
    .configure = configure,
};

td_tensor *tdi_lower_filter(const tdi_call *call) {
    td_tensor *x = call->inputs[0], *weights = call->inputs[1];
    const tdi_target *target = tdi_target_of(x);
    tdi_type type = tdi_shape_of_filter(call, 0);
    int64_t width = td_size(weights), results = type.shape.values[1];
    bool is_native = type.dtype == TD_F32 || (type.dtype == TD_F64 && target->has_native_f64);
    bool fits = width >= NARROWEST && width <= WIDEST && results >= TILE &&
                td_dim(x, 1) <= tdi_span_limit(x->context, type.dtype) &&
                2 * (uint64_t)(results * width) <= target->most_operations &&
                target->device->limits.workgroup_invocations >= INVOCATIONS;
    if (target->on_host || !target->has_fast_kernels || !is_native || !fits)
        return tdi_decompose_filter(call);
    tdi_input inputs[] = {
        {tdi_with_near_lines(x, 1),
         {2, {ROW, SAMPLE}, {1, 1}, false, (uint16_t)tdi_ceil_divide(width, CHUNK)}},
        {tdi_with_near_lines(weights, 0),
         {1, {TAP}, {1}, false, (uint16_t)tdi_min(UINT16_MAX, td_size(x) / TILE)}},
    };
    tdi_output output = {type.dtype, type.shape, {2, {ROW, RESULT}, {1, 1}, false, 0}};
    double work = 2.0 * (double)td_dim(x, 0) * (double)(results * width);
    return tdi_apply(
        x->context,
        &(tdi_template_call){&filter_template, inputs, &output, TDI_COUNT(inputs), 1, NULL, 0, work}, NULL);
}
