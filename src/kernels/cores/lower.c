// When an op may run on subgroup matrices.
#include "kernels/attention/attention.h"
#include "kernels/cores/cores.h"
#include "ops/conv.h"
#include "wgsl/probes.h"

static bool is_usable_side(uint32_t side) { return side == 8 || side == 16; }

bool tdi_cores_find(const tdi_target *target, td_dtype component, tdi_cores *cores) {
    const uint32_t needed = TD_FEATURE_SUBGROUP_MATRIX | TD_FEATURE_F16 | TD_FEATURE_SUBGROUPS;
    if ((target->device->features & needed) != needed || !target->has_fast_kernels) return false;
    const td_subgroup_matrices *matrices = target->matrices;
    td_matrix_syntax syntax = target->dialect->matrix_syntax;
    *cores = (tdi_cores){.subgroup_size = matrices->greatest_subgroup_size};
    if (!cores->subgroup_size || cores->subgroup_size > 64 || syntax == TD_MATRICES_NONE ||
        target->device->limits.workgroup_invocations < 256 ||
        (component != TD_F16 && (component != TD_BF16 || syntax != TD_MATRICES_NAGA_WORDS)))
        return false;
    for (const td_matrix_configuration *c = matrices->configurations;
         c < matrices->configurations + matrices->count; c++)
        if (c->component == component && c->result == TD_F32 && is_usable_side(c->rows) &&
            is_usable_side(c->columns) && is_usable_side(c->depth) &&
            c->rows * c->columns * c->depth > cores->rows * cores->columns * cores->depth)
            *cores = (tdi_cores){c->rows, c->columns, c->depth, cores->subgroup_size, component};
    return cores->rows > 0 && tdi_probe_passes(target, TD_PROBE_SUBGROUPS);
}

// What the kernels take `activations` as, beside `weights`. f32 stays as it is without leave to round it,
// though in a browser weights of fewer bits are leave enough.
static td_dtype component_for(const tdi_target *target, td_dtype activations, td_dtype weights) {
    if (activations != TD_F32) return activations == weights ? activations : TD_DTYPE_DEFAULT;
    bool are_narrow = weights == TD_F16 || tdi_is_quantized(weights);
    bool is_implied = target->may_round_to_int8 || target->dialect->matrix_syntax == TD_MATRICES_TINT;
    return target->may_round_to_f16 || (are_narrow && is_implied) ? TD_F16 : TD_DTYPE_DEFAULT;
}

static bool find_for(const tdi_target *target, td_dtype activations, td_dtype weights, tdi_cores *cores) {
    return target->device->features & TD_FEATURE_SUBGROUP_MATRIX &&
           tdi_cores_find(target, component_for(target, activations, weights), cores);
}

bool tdi_cores_take_product(const td_tensor *a, const td_tensor *b, int64_t rows, int64_t columns,
                            tdi_cores *cores) {
    const tdi_target *target = tdi_target_of(a);
    td_dtype weights = td_dtype_of(tdi_is_quantized(td_dtype_of(a)) ? a : b);
    return find_for(target, tdi_value_dtype(td_dtype_of(a)), weights, cores) &&
           tdi_min(rows, columns) >= target->tuning.cores_least_side;
}

bool tdi_cores_take_attention(const tdi_target *target, const tdi_attention_settings *settings,
                              const int64_t *extents, tdi_cores *cores) {
    return find_for(target, settings->query_dtype, settings->cache_dtype, cores) &&
           extents[TDI_ATTENTION_ROW] >= 2 * target->tuning.cores_least_side &&
           tdi_cores_fit_attention(target, cores, extents);
}

static td_tensor *contract(td_tensor *a, td_tensor *b, tdi_contraction axes) {
    return tdi_operate(TDI_OPERATION_CONTRACT, "conv", TDI_TENSORS(a, b), TDI_SETTINGS(axes));
}

// An implicit GEMM. With the channels moved last, each tap of a window is aligned runs, so the matmul kernel
// reads the windows where they lie.
td_tensor *tdi_cores_lower_conv(const tdi_call *call) {
    // With fewer channels most of a run is padding. With fewer pixels most of an image's last tile would be.
    enum { LEAST_CHANNELS = 4, LEAST_PIXELS = 512 };
    const tdi_conv_settings *conv = call->settings;
    const tdi_slide *down = &conv->down, *across = &conv->across;
    td_tensor *x = call->inputs[0], *weight = call->inputs[1];
    int64_t images = td_dim(x, 0), groups = conv->groups, channels = td_dim(weight, 1);
    int64_t outputs = td_dim(weight, 0) / groups, pixels = down->count * across->count;
    double padded_image = (double)(down->length + down->before + down->after) *
                          (double)(across->length + across->before + across->after) *
                          (double)tdi_round_up(channels, TDI_CORES_RUN);
    tdi_cores cores;
    if (!tdi_cores_take_product(x, weight, outputs, images * pixels, &cores) || channels < LEAST_CHANNELS ||
        tdi_max(td_size(x) / images, td_size(weight)) > tdi_span_limit(x->context, TD_F32) ||
        padded_image > (double)tdi_span_limit(x->context, TD_F32))
        return NULL;

    const tdi_slide unpadded = {0};
    weight = td_reshape(weight, TD_DIMS(groups, outputs, channels, down->kernel, across->kernel));
    weight =
        tdi_cores_pack(td_permute(weight, TD_DIMS(0, 1, 3, 4, 2)), cores.component, &unpadded, &unpadded);
    x = td_reshape(x, TD_DIMS(images, groups, channels, down->length, across->length));
    x = tdi_cores_pack(td_permute(x, TD_DIMS(0, 1, 3, 4, 2)), cores.component, down, across);
    // (image, group, channel, y, x, tap row, tap column)
    x = tdi_window_view(td_permute(x, TD_DIMS(0, 1, 4, 2, 3)), &(tdi_windows){2, {*down, *across}});
    TDI_ACCEPT(call->name, x, weight);
    td_tensor *sums;
    if (pixels >= LEAST_PIXELS) {
        weight = td_broadcast_to(
            weight, TD_DIMS(images, groups, outputs, down->kernel, across->kernel, td_dim(weight, -1)));
        sums = contract(weight, td_permute(x, TD_DIMS(0, 1, 5, 6, 2, 3, 4)), (tdi_contraction){2, 1, 3, 2});
    } else {
        sums = contract(weight, td_permute(x, TD_DIMS(1, 5, 6, 2, 0, 3, 4)), (tdi_contraction){1, 1, 3, 3});
        sums = td_permute(sums, TD_DIMS(2, 0, 1, 3, 4));
    }
    return td_reshape(sums, tdi_shape_of_conv(call, 0).shape);
}
