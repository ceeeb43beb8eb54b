// Chooses a convolution's kernel. What the others leave is an implicit GEMM (kernels/conv/patches.wgsl).
#include "kernels/conv/conv.h"
#include "kernels/cores/cores.h"
#include "kernels/matmul/tiles.h"

enum {
    GROUP = TDI_MATMUL_BATCH,
    ROW = TDI_MATMUL_ROW,
    COLUMN = TDI_MATMUL_COLUMN,
    DEPTH = TDI_MATMUL_DEPTH,
    SPLIT = TDI_MATMUL_SPLIT,
    IMAGE = TDI_MATMUL_GROUPS,
    CHANNEL,
    Y,
    X,
    PIXEL,
};

// About how many rows or columns share each load of the other operand.
enum { TYPICAL_TILE = 64 };

void tdi_setup_windows(tdi_setup *setup, const tdi_conv_settings *conv, td_dtype dtype) {
    const tdi_named uniforms[] = {
        {"height", conv->down.length},       {"width", conv->across.length},
        {"output_height", conv->down.count}, {"output_width", conv->across.count},
        {"stride_y", conv->down.stride},     {"stride_x", conv->across.stride},
        {"padding_y", conv->down.before},    {"padding_x", conv->across.before},
        {"dilation_y", conv->down.dilation}, {"dilation_x", conv->across.dilation},
    };
    tdi_setup_uniforms(setup, uniforms, TDI_COUNT(uniforms));
    tdi_setup_dtype(setup, "T", dtype);
    tdi_setup_include(setup, "kernels/conv/padded.wgsl");
}

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const tdi_conv_settings *conv = setup->settings;
    const int64_t *own = setup->extents;
    const int64_t extents[] = {
        [GROUP] = own[GROUP], [ROW] = own[ROW], [COLUMN] = own[IMAGE] * own[PIXEL], [DEPTH] = own[DEPTH]};
    td_dtype dtype = tdi_port_dtype(setup, TDI_SIDE_A);
    tdi_setup_windows(setup, conv, dtype);
    tdi_setup_constant(setup, "TAPS", conv->down.kernel * conv->across.kernel);
    tdi_setup_constant(setup, "TAP_COLUMNS", conv->across.kernel);
    tdi_setup_uniform(setup, "channels", own[CHANNEL] / own[GROUP]);
    tdi_setup_uniform(setup, "pixels", own[PIXEL]);
    tdi_setup_product(setup, extents, dtype, own[SPLIT]);
    tdi_setup_tiles(setup, extents, dtype, own[SPLIT]);
    tdi_setup_side(setup, TDI_SIDE_A, NULL);
    tdi_setup_side(setup, TDI_SIDE_B, "kernels/conv/patches.wgsl");
    return TD_OK;
}

static const tdi_template gemm_template = {
    .name = "conv",
    .port_names = (const char *const[]){"a", "images", "sums"},
    .separable = 1 << IMAGE,
    .configure = configure,
};

static td_tensor *implicit_gemm(td_tensor *x, td_tensor *weight, const tdi_conv_settings *conv) {
    const tdi_slide *down = &conv->down, *across = &conv->across;
    int64_t groups = conv->groups, batch = td_dim(x, 0), outputs = td_dim(weight, 0), rows = outputs / groups;
    const int64_t extents[] = {[GROUP] = groups,
                               [ROW] = rows,
                               [COLUMN] = batch * down->count * across->count,
                               [DEPTH] = td_size(weight) / outputs};
    int64_t splits = tdi_tile_splits(tdi_target_of(x), extents);
    int64_t image_reads =
        tdi_ceil_divide(rows, TYPICAL_TILE) * down->kernel * across->kernel / down->stride / across->stride;
    const tdi_input inputs[] = {
        {td_reshape(weight, TD_DIMS(groups, rows, td_dim(weight, 1), down->kernel, across->kernel)),
         {3, {GROUP, ROW, DEPTH}, {1, 1, 3}, .reuse = tdi_reuse(extents[COLUMN] / TYPICAL_TILE)}},
        {x, {4, {IMAGE, CHANNEL, Y, X}, {1, 1, 1, 1}, .reuse = tdi_reuse(image_reads)}},
    };
    tdi_output output = {td_dtype_of(x),
                         TD_DIMS(splits, batch, groups, rows, down->count * across->count),
                         {5, {SPLIT, IMAGE, GROUP, ROW, PIXEL}, {1, 1, 1, 1, 1}, .scratch = false}};
    tdi_template_call call = {&gemm_template,
                              inputs,
                              &output,
                              TDI_COUNT(inputs),
                              1,
                              conv,
                              sizeof *conv,
                              2 * tdi_conv_products(x, weight, conv)};
    td_tensor *sums = tdi_apply(x->context, &call, NULL);
    if (splits > 1) sums = tdi_reduce(TDI_OP_ADD, sums, 1, false);
    return td_reshape(sums, TD_DIMS(batch, outputs, down->count, across->count));
}

static bool takes_each_element(const tdi_slide *slide) {
    return slide->kernel == 1 && slide->stride == 1 && !slide->before && !slide->after;
}

static bool suits_kernels(td_tensor *x, td_tensor *weight, const tdi_conv_settings *conv) {
    const tdi_target *target = tdi_target_of(x);
    td_dtype dtype = tdi_compute_dtype(x);
    if (target->on_host || !target->has_fast_kernels || !td_size(x) || !td_size(weight)) return false;
    if (dtype != TD_F32 && (dtype != TD_F64 || tdi_dtype_cost(target, dtype) >= TDI_EMULATED_COST))
        return false;
    // Only the batch can be cut, so one image and its result must be within a kernel's reach.
    int64_t results = td_dim(weight, 0) * conv->down.count * conv->across.count;
    return tdi_max(tdi_max(td_size(x) / td_dim(x, 0), results), td_size(weight)) <=
           tdi_span_limit(x->context, dtype);
}

td_tensor *tdi_lower_conv(const tdi_call *call) {
    const tdi_conv_settings *conv = call->settings;
    td_tensor *x = call->inputs[0], *weight = call->inputs[1];
    td_tensor *on_cores = tdi_cores_lower_conv(call);
    if (on_cores) return on_cores;
    if (!suits_kernels(x, weight, conv)) return tdi_decompose_conv(call);
    td_dtype dtype = tdi_compute_dtype(x);
    x = td_astype(x, dtype);
    weight = td_astype(weight, dtype);
    TDI_ACCEPT(call->name, x, weight);
    td_tensor *sums = tdi_conv_direct(x, weight, conv);
    if (!sums) sums = tdi_conv_winograd(x, weight, conv);
    if (sums) return sums;
    // Without windows it is a plain product, which loads whole vectors if an image's pixels fill them.
    bool is_product = takes_each_element(&conv->down) && takes_each_element(&conv->across) &&
                      conv->down.count * conv->across.count % 4 == 0;
    return is_product ? tdi_decompose_conv(call) : implicit_gemm(x, weight, conv);
}
