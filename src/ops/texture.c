// Tensors to and from textures. WebGPU copies rows that start at multiples of 256 bytes, so the buffer
// holds a padded image, and fused kernels pad, convert and reorder channels.
#include "ops/ops.h"
#include "run/share.h"

enum { TEXTURE_COPY_SRC = 1, TEXTURE_COPY_DST = 2, ROW_ALIGNMENT = 256 };

static const struct format {
    const char *name;
    td_dtype dtype; ///< Of the padded image, in which an 8-bit texel is one word.
    int lanes;
} formats[] = {
    [TDI_FORMAT_RGBA8_UNORM] = {"rgba8unorm", TD_U32, 1},
    [TDI_FORMAT_BGRA8_UNORM] = {"bgra8unorm", TD_U32, 1},
    [TDI_FORMAT_R32_FLOAT] = {"r32float", TD_F32, 1},
    [TDI_FORMAT_RGBA16_FLOAT] = {"rgba16float", TD_F16, 4},
    [TDI_FORMAT_RGBA32_FLOAT] = {"rgba32float", TD_F32, 4},
};

typedef struct {
    tdi_texture_copy copy;
    tdi_texture_format format;
    td_dtype dtype;
    td_dims padded;
    tdi_view texels; ///< (height, width, lanes) within the padded image.
} image;

static td_status check_texture(const char *op, const tdi_texture_info *info, const tdi_texture_copy *copy,
                               td_error *error) {
    static const char *const usages[] = {"neither copy_src nor copy_dst", "copy_src", "copy_dst"};
    uint32_t needed = copy->to_texture ? TEXTURE_COPY_DST : TEXTURE_COPY_SRC;
    if (info->format == TDI_FORMAT_OTHER || info->format >= TDI_COUNT(formats))
        return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                        "%s: the format must be rgba8unorm, bgra8unorm, r32float, rgba16float or rgba32float",
                        op);
    if (info->dimensions != 2 || info->samples != 1)
        return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                        "%s: the texture has %u dimensions and %u samples, not 2 and 1", op, info->dimensions,
                        info->samples);
    if (!(info->usage & needed))
        return tdi_fail(error, TD_ERROR_USAGE, "%s: the texture has %s (its usages are 0x%x), and needs %s",
                        op, usages[info->usage & (TEXTURE_COPY_SRC | TEXTURE_COPY_DST)], info->usage,
                        usages[needed]);
    if (copy->mip_level >= info->mip_levels || copy->layer >= info->layers)
        return tdi_fail(error, TD_ERROR_INDEX, "%s: no mip level %u and layer %u in a texture with %u and %u",
                        op, copy->mip_level, copy->layer, info->mip_levels, info->layers);
    return TD_OK;
}

static td_status lay_out(td_context *context, const char *op, image *plan, td_error *error) {
    tdi_texture_copy *copy = &plan->copy;
    TDI_TRY(tdi_sharing_check(context, op, true, error));
    if (!copy->texture) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the texture is NULL", op);
    tdi_texture_info info;
    tdi_texture_describe(context->graph.gpu, copy->texture, &info);
    TDI_TRY(check_texture(op, &info, copy, error));

    const struct format *format = &formats[info.format];
    int64_t width = tdi_max(info.width >> copy->mip_level, 1),
            height = tdi_max(info.height >> copy->mip_level, 1);
    int64_t size = (int64_t)td_dtype_size(format->dtype),
            pitch = tdi_round_up(width * format->lanes * size, ROW_ALIGNMENT);
    int64_t segment = tdi_segment_bytes(&context->graph.limits, pitch * height);
    // No row may straddle two segments, whose size is a power of two.
    if (segment < pitch * height) pitch = tdi_power_above(pitch);
    if (pitch > segment)
        return tdi_fail(error, TD_ERROR_LIMIT,
                        "%s: a row of %" PRId64 " bytes is past the limit binding_bytes", op, pitch);
    copy->width = (uint32_t)width;
    copy->row_bytes = (uint32_t)pitch;
    plan->format = info.format;
    plan->dtype = format->dtype;
    plan->padded = TD_DIMS(height, pitch / size);
    plan->texels = (tdi_view){3, 0, {height, width, format->lanes}, {pitch / size, format->lanes, 1}};
    return TD_OK;
}

static td_status copy_rows(td_tensor *padded, const image *plan, td_error *error) {
    tdi_storage *storage;
    TDI_TRY(td_check(padded, error));
    TDI_TRY(tdi_storage_of(padded, &storage, error));
    tdi_texture_copy copy = plan->copy;
    for (int64_t rows = plan->padded.values[0]; copy.first_row < rows; copy.first_row += copy.height) {
        tdi_binding band = tdi_storage_locate(storage, (int64_t)copy.first_row * copy.row_bytes,
                                              (rows - copy.first_row) * copy.row_bytes);
        copy.buffer = band.buffer;
        copy.offset = band.offset;
        copy.height = (uint32_t)(band.size / copy.row_bytes);
        TDI_TRY(tdi_gpu_copy_texture(padded->context->graph.gpu, &copy, error));
    }
    return TD_OK;
}

static td_tensor *word(td_context *context, int64_t value) {
    return tdi_constant_int(context, TD_U32, value);
}

static td_tensor *swap_red_and_blue(td_context *context, td_tensor *texels) {
    td_tensor *ends = td_bitwise_and(texels, word(context, 0x00ff00ff)), *half = word(context, 16);
    return td_bitwise_or(td_bitwise_xor(texels, ends), td_bitwise_or(td_bitwise_left_shift(ends, half),
                                                                     td_bitwise_right_shift(ends, half)));
}

static td_tensor *read_texture(td_context *context, const image *plan) {
    td_tensor *padded = tdi_empty(context, plan->dtype, plan->padded);
    TDI_CHECK(context, copy_rows(padded, plan, &error));
    td_tensor *texels = tdi_view_of(padded, plan->dtype, &plan->texels);
    if (plan->format == TDI_FORMAT_R32_FLOAT) return td_select(texels, 2, 0);
    if (plan->format == TDI_FORMAT_BGRA8_UNORM) texels = swap_red_and_blue(context, texels);
    return plan->dtype == TD_U32 ? td_bitcast(texels, TD_U8) : texels;
}

td_tensor *td_from_texture(td_context *context, struct WGPUTextureImpl *texture, uint32_t mip_level,
                           uint32_t layer) {
    if (!context) return NULL;
    image plan = {.copy = {.texture = texture, .mip_level = mip_level, .layer = layer}};
    TDI_CHECK(context, lay_out(context, "from_texture", &plan, &error));
    td_scope scope = td_scope_begin(context);
    return td_scope_end(scope, read_texture(context, &plan));
}

static td_tensor *to_byte(td_context *context, td_tensor *channel) {
    td_tensor *level = td_astype(channel, TD_F32), *zero = td_scalar(context, 0),
              *most = td_scalar(context, 255);
    if (!tdi_is_kind(td_dtype_of(channel), TDI_KIND_INTEGER)) level = td_round(td_multiply(level, most));
    return td_astype(td_where(td_greater(level, zero), td_minimum(level, most), zero), TD_U32);
}

static td_tensor *pack_bytes(td_context *context, td_tensor *x, bool blue_first) {
    int64_t channels = td_dim(x, 2);
    td_tensor *texels = word(context, channels == 4 ? 0 : 0xff000000);
    for (int channel = 0; channel < (channels == 4 ? 4 : 3); channel++) {
        int64_t from = channels == 1 ? 0 : channel, place = blue_first && channel < 3 ? 2 - channel : channel;
        td_tensor *level = to_byte(context, td_slice(x, 2, from, from + 1, 1));
        texels = td_bitwise_or(texels, td_bitwise_left_shift(level, word(context, 8 * place)));
    }
    return texels;
}

static td_tensor *pad_image(td_context *context, td_tensor *x, const image *plan) {
    td_tensor *padded = tdi_empty(context, plan->dtype, plan->padded);
    tdi_view colours = plan->texels, alpha = plan->texels;
    if (td_rank(x) == 2) x = td_expand_dims(x, 2);
    if (plan->dtype == TD_U32) x = pack_bytes(context, x, plan->format == TDI_FORMAT_BGRA8_UNORM);
    if (colours.shape[2] == 4 && td_dim(x, 2) < 4) {
        colours.shape[2] = alpha.offset = 3;
        alpha.shape[2] = 1;
        padded = tdi_write(padded, &alpha, tdi_constant(context, plan->dtype, 1), NULL, 0);
    }
    return tdi_write(padded, &colours, td_astype(x, plan->dtype), NULL, 0);
}

td_status td_to_texture(td_tensor *x, struct WGPUTextureImpl *texture, uint32_t mip_level, uint32_t layer,
                        td_error *error) {
    TDI_TRY(tdi_tensor_check(x, "to_texture", true, error));
    td_context *context = x->context;
    image plan = {.copy = {.texture = texture, .mip_level = mip_level, .layer = layer, .to_texture = true}};
    TDI_TRY(lay_out(context, "to_texture", &plan, error));
    if (tdi_is_kind(td_dtype_of(x), TDI_KIND_COMPLEX))
        return tdi_fail(error, TD_ERROR_DTYPE, "to_texture: a texel cannot be %s",
                        td_dtype_name(td_dtype_of(x)));
    const int64_t *shape = plan.texels.shape;
    int64_t channels = td_rank(x) == 2 ? 1 : td_rank(x) == 3 ? td_dim(x, 2) : 0;
    bool has_colour = plan.format != TDI_FORMAT_R32_FLOAT;
    if (td_dim(x, 0) != shape[0] || td_dim(x, 1) != shape[1] ||
        !(channels == 1 || (has_colour && (channels == 3 || channels == 4))))
        return tdi_fail(error, TD_ERROR_SHAPE,
                        "to_texture: the shape %s does not fit a texture of %s, which is %s",
                        tdi_show(td_shape(x)).text, formats[plan.format].name,
                        tdi_show(TD_DIMS(shape[0], shape[1], has_colour ? 4 : 1)).text);
    td_scope scope = td_scope_begin(context);
    td_status status = copy_rows(pad_image(context, x, &plan), &plan, error);
    td_scope_end(scope, NULL);
    return status == TD_OK ? td_flush(context, error) : status;
}
