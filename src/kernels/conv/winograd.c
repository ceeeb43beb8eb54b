// A 3 x 3 convolution as transforms (kernels/conv/winograd.wgsl) round one batched matmul.
#include "kernels/conv/conv.h"
#include "ops/contract.h"

enum { IMAGE, CHANNEL, Y, X, OUTPUT, TAP_ROW, TAP_COLUMN, POINT, TILE, ROW, COLUMN };
enum { TAPS = 3, TILE_SIDE = 4, POINTS = 36, SUMS = 3 };

// With fewer tiles, transforming the filters costs more than it saves.
enum { LEAST_TILES = 64 };

// Mesa 22 ends an invocation's loops after 65,535 iterations, which the direct sums of a tile could reach.
enum { MOST_CAPPED_CHANNELS = 1024 };

typedef enum { FILTERS, INPUTS, OUTPUTS } stage;

typedef struct {
    tdi_conv_settings conv;
    int64_t stage;
} winograd_settings;

static int64_t tiles_along(const tdi_slide *slide) { return tdi_ceil_divide(slide->count, TILE_SIDE); }

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const winograd_settings *settings = setup->settings;
    const tdi_conv_settings *conv = &settings->conv;
    const int64_t *extents = setup->extents;
    int64_t inner = extents[settings->stage == FILTERS ? CHANNEL : TILE];
    int64_t invocations = extents[settings->stage == INPUTS ? CHANNEL : OUTPUT] * inner;
    int64_t workgroup = tdi_workgroup_size(setup, setup->tuning->conv_invocations);
    const tdi_named constants[] = {
        {"INVOCATIONS", workgroup},
        {"FILTERS", settings->stage == FILTERS},
        {"INPUTS", settings->stage == INPUTS},
        {"OUTPUTS", settings->stage == OUTPUTS},
    };
    const tdi_named uniforms[] = {
        {"invocations", invocations},
        {"inner", inner},
        {"channels", extents[CHANNEL]},
        {"tiles_down", tiles_along(&conv->down)},
        {"tiles_across", tiles_along(&conv->across)},
        {"tiles", extents[IMAGE] * tiles_along(&conv->down) * tiles_along(&conv->across)},
    };
    tdi_setup_constants(setup, constants, TDI_COUNT(constants));
    tdi_setup_uniforms(setup, uniforms, TDI_COUNT(uniforms));
    if (settings->stage != FILTERS) tdi_setup_windows(setup, conv, TD_F32);
    if (settings->stage == OUTPUTS) tdi_port_widen(setup, SUMS, 3, TILE_SIDE);
    tdi_setup_workgroups(setup, tdi_ceil_divide(invocations, workgroup));
    tdi_setup_include(setup, "kernels/conv/winograd.wgsl");
    return TD_OK;
}

static const tdi_template templates[] = {
    [FILTERS] = {"winograd_filters", (const char *const[]){"weights", "transformed"}, .configure = configure},
    [INPUTS] = {"winograd_inputs", (const char *const[]){"images", "transformed"}, .configure = configure},
    [OUTPUTS] = {"winograd_outputs", (const char *const[]){"images", "weights", "products", "sums"},
                 .configure = configure},
};

static td_tensor *transform(stage which, const tdi_conv_settings *conv, const tdi_input *inputs,
                            uint32_t count, td_dims shape, tdi_port port) {
    winograd_settings settings = {*conv, which};
    tdi_output output = {TD_F32, shape, port};
    tdi_template_call call = {&templates[which], inputs, &output, count, 1, &settings, sizeof settings, 0};
    return tdi_apply(inputs[0].tensor->context, &call, NULL);
}

// The transforms cannot be cut, so the batch is halved until what they store fits one binding.
// NOLINTNEXTLINE(misc-no-recursion)
static td_tensor *convolve(td_tensor *x, td_tensor *weight, td_tensor *filters, const tdi_conv_settings *conv,
                           int64_t most_images) {
    TDI_ACCEPT("conv", x, filters);
    int64_t batch = td_dim(x, 0), half = batch / 2;
    if (batch > most_images) {
        td_tensor *first = convolve(td_slice(x, 0, 0, half, 1), weight, filters, conv, most_images);
        td_tensor *second = convolve(td_slice(x, 0, half, TD_OPEN, 1), weight, filters, conv, most_images);
        return td_concat(TDI_TENSORS(first, second), 0);
    }
    // Rounded up, so that the matmul moves whole vectors.
    int64_t tiles = tdi_round_up(batch * tiles_along(&conv->down) * tiles_along(&conv->across), 4);
    tdi_input inputs[] = {
        {x, {4, {IMAGE, CHANNEL, Y, X}, {1, 1, 1, 1}, .reuse = 2}},
        {weight, {4, {OUTPUT, CHANNEL, TAP_ROW, TAP_COLUMN}, {1, 1, 1, 1}, .reuse = 1}},
        {NULL, {3, {POINT, OUTPUT, TILE}, {1, 1, 1}, .reuse = 1}},
    };
    td_tensor *tiled = transform(INPUTS, conv, inputs, 1, TD_DIMS(POINTS, td_dim(x, 1), tiles),
                                 (tdi_port){3, {POINT, CHANNEL, TILE}, {1, 1, 1}, .scratch = false});
    inputs[2].tensor = tdi_contract(filters, tiled, (tdi_contraction){1, 1, 1, 1});
    return transform(OUTPUTS, conv, inputs, TDI_COUNT(inputs),
                     TD_DIMS(batch, td_dim(weight, 0), conv->down.count, conv->across.count),
                     (tdi_port){4, {IMAGE, OUTPUT, ROW, COLUMN}, {1, 1, 1, 1}, .scratch = false});
}

// Whether it has three taps side by side, and its results fill three quarters of their tiles.
static bool suits_tiles(const tdi_slide *slide) {
    return slide->kernel == TAPS && slide->stride == 1 && slide->dilation == 1 &&
           slide->count >= (TILE_SIDE - 1) * tiles_along(slide);
}

td_tensor *tdi_conv_winograd(td_tensor *x, td_tensor *weight, const tdi_conv_settings *conv) {
    const tdi_target *target = tdi_target_of(x);
    int64_t outputs = td_dim(weight, 0), channels = td_dim(weight, 1),
            least = target->tuning.winograd_products;
    if (!least || tdi_conv_products(x, weight, conv) < (double)least || td_dtype_of(x) != TD_F32 ||
        conv->groups != 1 || !suits_tiles(&conv->down) || !suits_tiles(&conv->across))
        return NULL;
    // The transforms' traffic grows with the sum of the channels, and what they save with their product.
    if (2 * outputs * channels / (outputs + channels) < target->tuning.winograd_channels ||
        (target->caps_loops && channels > MOST_CAPPED_CHANNELS))
        return NULL;
    int64_t tiles = tiles_along(&conv->down) * tiles_along(&conv->across);
    int64_t room = tdi_min(tdi_span_limit(x->context, TD_F32) / 2, target->tuning.winograd_elements) / POINTS;
    int64_t most_images = room / tdi_max(outputs, channels) / tiles;
    if (td_dim(x, 0) * tiles < LEAST_TILES || !most_images || outputs * channels > room) return NULL;
    tdi_input taps = {weight, {4, {OUTPUT, CHANNEL, TAP_ROW, TAP_COLUMN}, {1, 1, 1, 1}, .reuse = 1}};
    td_tensor *filters = transform(FILTERS, conv, &taps, 1, TD_DIMS(POINTS, outputs, channels),
                                   (tdi_port){3, {POINT, OUTPUT, CHANNEL}, {1, 1, 1}, .scratch = false});
    return convolve(x, weight, filters, conv, most_images);
}
