// The tuned kernel for f32 convolution on a GPU.
#include "kernels/cores/cores.h"
#include "kernels/kernels.h"
#include "ops/conv.h"

enum { IMAGE, CHANNEL, Y, X, OUTPUT, GROUP_CHANNEL, TAP, PART, PIXEL };
enum { IMAGES, WEIGHTS, SUMS };
enum { QUADS = 4, ROW_LANES = 8 }; // As in kernels/conv/tiled.wgsl.

// An invocation stores this many outputs at once, or twice as many, and they must be of one group.
enum { LEAST_ROWS = 4 };

// Mesa 22 ends an invocation's loops after 65,535 iterations in all.
enum { MOST_STEPS = 8192 };

typedef struct {
    int32_t rows, invocations, workgroups, least_steps;
} tiling;

static tiling tiling_for(const td_context *context, double products) {
    tdi_tuning tuning = context->target->tuning;
    if (products > tuning.small_conv_products)
        return (tiling){tuning.conv_rows, tuning.conv_invocations, tuning.conv_workgroups, tuning.conv_steps};
    return (tiling){tuning.small_conv_rows, tuning.small_conv_invocations, tuning.small_conv_workgroups,
                    tuning.small_conv_steps};
}

typedef struct {
    tdi_slide down, across;
    int64_t groups, rows, invocations, steps;
} conv_settings;

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const conv_settings *settings = setup->settings;
    const int64_t *extents = setup->extents;
    int64_t rows = extents[OUTPUT] / settings->groups, columns = extents[IMAGE] * extents[PIXEL];
    int64_t tile_rows = ROW_LANES * settings->rows, row_tiles = tdi_ceil_divide(rows, tile_rows);
    int64_t column_tiles = tdi_ceil_divide(columns, settings->invocations);
    bool rolled = !setup->tuning->conv_unrolled;
    const struct {
        const char *name;
        int64_t value;
    } constants[] =
        {
            {"INVOCATIONS", settings->invocations},
            {"ROWS", settings->rows},
            {"WEIGHT_FETCHES", tile_rows * QUADS / settings->invocations},
            {"TAPS", extents[TAP]},
            {"TAP_COLUMNS", settings->across.kernel},
            {"RAGGED", extents[GROUP_CHANNEL] % 4 != 0},
            {"ROLLED", rolled},
            {"COPIES", rolled ? 1 : QUADS},
        },
      uniforms[] = {
          {"rows", rows},
          {"columns", columns},
          {"row_tiles", row_tiles},
          {"column_tiles", column_tiles},
          {"parts", extents[PART]},
          {"steps", settings->steps},
          {"channels", extents[GROUP_CHANNEL]},
          {"pixels", extents[PIXEL]},
          {"height", extents[Y]},
          {"width", extents[X]},
          {"output_width", settings->across.count},
          {"stride_y", settings->down.stride},
          {"stride_x", settings->across.stride},
          {"padding_y", settings->down.before},
          {"padding_x", settings->across.before},
          {"dilation_y", settings->down.dilation},
          {"dilation_x", settings->across.dilation},
      };
    for (size_t i = 0; i < TDI_COUNT(constants); i++)
        tdi_setup_constant(setup, constants[i].name, constants[i].value);
    for (size_t i = 0; i < TDI_COUNT(uniforms); i++)
        tdi_setup_uniform(setup, uniforms[i].name, uniforms[i].value);
    tdi_port_widen(setup, SUMS, 2, (int)settings->rows);
    tdi_setup_workgroups(setup, row_tiles * column_tiles * extents[PART] * settings->groups);
    tdi_setup_include(setup, "kernels/conv/tiled.wgsl");
    return TD_OK;
}

static const tdi_template conv_template = {
    .name = "conv",
    .port_names = (const char *const[]){"images", "weights", "sums"},
    .separable = 1 << IMAGE,
    .configure = configure,
};

static bool suits_kernel(td_tensor *x, td_tensor *weight, const tdi_conv_settings *conv) {
    td_context *context = x->context;
    int64_t groups = conv->groups;
    if (context->target->on_host || !context->target->has_fast_kernels || tdi_compute_dtype(x) != TD_F32)
        return false;
    if (td_size(x) == 0 || td_size(weight) == 0 || (groups > 1 && td_dim(weight, 0) / groups % LEAST_ROWS))
        return false;
    // Only the batch can be cut, so one image and its result must be within a kernel's reach.
    int64_t results = td_dim(weight, 0) * conv->down.count * conv->across.count;
    return tdi_max(td_size(x) / td_dim(x, 0), results) <= tdi_span_limit(context, TD_F32);
}

static td_tensor *run_kernel(td_tensor *x, td_tensor *weight, const tdi_conv_settings *conv) {
    const tdi_slide *down = &conv->down, *across = &conv->across;
    int64_t groups = conv->groups;
    int64_t batch = td_dim(x, 0), outputs = td_dim(weight, 0), taps = down->kernel * across->kernel;
    int64_t columns = batch * down->count * across->count;
    double products = (double)columns * (double)td_size(weight);
    tiling tile = tiling_for(x->context, products);

    conv_settings settings = {*down, *across, groups, tile.rows, tile.invocations, 0};
    if (outputs / groups <= (int64_t)ROW_LANES * LEAST_ROWS ||
        (groups > 1 && outputs / groups % settings.rows))
        settings.rows = LEAST_ROWS;
    int64_t row_tiles = tdi_ceil_divide(outputs / groups, ROW_LANES * settings.rows);
    int64_t column_tiles = tdi_ceil_divide(columns, tile.invocations);
    int64_t steps = tdi_ceil_divide(tdi_ceil_divide(td_dim(weight, 1), 4) * taps, QUADS);
    int64_t parts =
        tdi_max(1, tdi_min(tile.workgroups / (groups * row_tiles * column_tiles), steps / tile.least_steps));
    settings.steps = tdi_min(MOST_STEPS, tdi_ceil_divide(steps, parts));
    parts = tdi_ceil_divide(steps, settings.steps);

    uint16_t image_reuse =
        (uint16_t)tdi_min(UINT16_MAX, tdi_max(1, row_tiles * taps / down->stride / across->stride));
    tdi_input inputs[] = {
        {x, {4, {IMAGE, CHANNEL, Y, X}, {1, 1, 1, 1}, false, image_reuse}},
        {weight,
         {3, {OUTPUT, GROUP_CHANNEL, TAP}, {1, 1, 2}, false, (uint16_t)tdi_min(UINT16_MAX, column_tiles)}},
    };
    tdi_output output = {TD_F32,
                         TD_DIMS(parts, batch, outputs, down->count, across->count),
                         {4, {PART, IMAGE, OUTPUT, PIXEL}, {1, 1, 1, 2}, false, 0}};
    tdi_template_call call = {&conv_template, inputs,          &output,     TDI_COUNT(inputs), 1,
                              &settings,      sizeof settings, 2 * products};
    td_tensor *sums = tdi_apply(x->context, &call, NULL);
    return parts == 1 ? td_select(sums, 0, 0) : td_sum(sums, TD_DIMS(0), false);
}

td_tensor *tdi_lower_conv(const tdi_call *call) {
    td_tensor *x = call->inputs[0], *weight = call->inputs[1];
    td_tensor *on_cores = tdi_cores_lower_conv(call);
    if (on_cores) return on_cores;
    if (!suits_kernel(x, weight, call->settings)) return tdi_decompose_conv(call);
    x = td_astype(x, TD_F32);
    weight = td_astype(weight, TD_F32);
    TDI_ACCEPT(call->name, x, weight);
    return run_kernel(x, weight, call->settings);
}
