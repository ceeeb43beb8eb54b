// Shapes kernels/conv/direct.wgsl.
#include "kernels/conv/conv.h"

enum { IMAGE, CHANNEL, Y, X, OUTPUT, GROUP_CHANNEL, TAP_ROW, TAP_COLUMN, ROW, COLUMN };
enum { IMAGES, WEIGHTS, SUMS };

enum {
    MOST_OUTPUTS = 4,
    // Only a column of inputs that is nearly all used is worth loading whole.
    MOST_SLIDING_STRIDE = 2,
    // Below this many results, a job needs invocations more than it needs each to do much.
    FEW_RESULTS = 1 << 18,
    FEW_ROWS = 2,
    // Few results with sums longer than this are left to split-K.
    LONG_SUM = 512,
    // Keeps rounding errors small, and the loop within the 65,535 iterations that Mesa 22 allows.
    LONGEST_SUM = 16384,
};

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const tdi_conv_settings *conv = setup->settings;
    const tdi_slide *down = &conv->down;
    const int64_t *extents = setup->extents;
    int64_t group_outputs = extents[OUTPUT] / conv->groups, most_taps = setup->tuning->direct_conv_taps;
    int64_t outputs = tdi_divisor_up_to(group_outputs, MOST_OUTPUTS);
    int64_t rows = tdi_min(setup->tuning->direct_conv_rows, tdi_power_above(down->count));
    if (extents[IMAGE] * extents[OUTPUT] * extents[ROW] * extents[COLUMN] < FEW_RESULTS)
        rows = tdi_min(rows, FEW_ROWS);
    bool slides = down->dilation == 1 && down->stride <= tdi_min(MOST_SLIDING_STRIDE, down->kernel);
    int64_t tap_rows = slides ? tdi_divisor_up_to(down->kernel, 2 * most_taps) : 1;
    int64_t row_step = tap_rows > 1 ? down->stride : 1;
    int64_t tap_columns = tdi_max(1, tdi_min(extents[TAP_COLUMN], most_taps / tap_rows / outputs));
    int64_t strips = tdi_ceil_divide(down->count, rows), planes = extents[OUTPUT] / outputs;
    int64_t invocations = extents[IMAGE] * planes * strips * extents[COLUMN];
    int64_t workgroup = tdi_workgroup_size(setup, setup->tuning->conv_invocations);
    const tdi_named constants[] = {
        {"INVOCATIONS", workgroup},
        {"OUTPUTS", outputs},
        {"ROWS", rows},
        {"ROW_STEP", row_step},
        {"SPAN", (rows - 1) * row_step + tap_rows},
        {"TAP_ROWS", tap_rows},
        {"TAP_COLUMNS", tap_columns},
        {"RAGGED", extents[TAP_COLUMN] % tap_columns != 0},
    };
    const tdi_named uniforms[] = {
        {"invocations", invocations},
        {"strips", strips},
        {"planes", planes},
        {"group_outputs", group_outputs},
        {"channels", extents[GROUP_CHANNEL]},
        {"tap_rows", extents[TAP_ROW]},
        {"tap_columns", extents[TAP_COLUMN]},
        {"spacing", down->stride / row_step},
    };
    tdi_setup_constants(setup, constants, TDI_COUNT(constants));
    tdi_setup_uniforms(setup, uniforms, TDI_COUNT(uniforms));
    tdi_setup_windows(setup, conv, tdi_port_dtype(setup, IMAGES));
    tdi_port_widen(setup, SUMS, 2, (int)rows);
    tdi_setup_workgroups(setup, tdi_ceil_divide(invocations, workgroup));
    tdi_setup_include(setup, "kernels/conv/direct.wgsl");
    return TD_OK;
}

static const tdi_template direct_template = {
    .name = "conv_direct",
    .port_names = (const char *const[]){"images", "weights", "sums"},
    .separable = 1 << IMAGE,
    .configure = configure,
};

td_tensor *tdi_conv_direct(td_tensor *x, td_tensor *weight, const tdi_conv_settings *conv) {
    int64_t outputs = td_dim(weight, 0), group_outputs = outputs / conv->groups,
            depth = td_size(weight) / outputs;
    td_dims shape = TD_DIMS(td_dim(x, 0), outputs, conv->down.count, conv->across.count);
    int64_t results = tdi_shape_size(&shape);
    if (group_outputs > tdi_target_of(x)->tuning.direct_conv_outputs ||
        depth > (results < FEW_RESULTS ? LONG_SUM : LONGEST_SUM))
        return NULL;
    int64_t image_reads = tdi_ceil_divide(group_outputs, MOST_OUTPUTS) * conv->across.kernel;
    const tdi_input inputs[] = {
        {x, {4, {IMAGE, CHANNEL, Y, X}, {1, 1, 1, 1}, .reuse = tdi_reuse(image_reads)}},
        {weight,
         {4,
          {OUTPUT, GROUP_CHANNEL, TAP_ROW, TAP_COLUMN},
          {1, 1, 1, 1},
          .reuse = tdi_reuse(results / outputs / 8)}},
    };
    tdi_output output = {
        td_dtype_of(x), shape, {4, {IMAGE, OUTPUT, ROW, COLUMN}, {1, 1, 1, 1}, .scratch = false}};
    tdi_template_call call = {&direct_template,
                              inputs,
                              &output,
                              TDI_COUNT(inputs),
                              1,
                              conv,
                              sizeof *conv,
                              2 * tdi_conv_products(x, weight, conv)};
    return tdi_apply(x->context, &call, NULL);
}
