// Tensors to and from textures. WebGPU copies rows that start at multiples of 256 bytes, so the buffer
// holds a padded image, and fused kernels pad, convert and reorder channels.
#include "ops/texel_formats.h"
#include "run/share.h"
#include "run/texels.h"

enum { ROW_ALIGNMENT = 256 };

typedef struct {
    td_texture_info texture;
    tdi_texel_format format;
    td_texture_copy region;
    bool is_sampled;
    td_dims padded;
    tdi_view texels; ///< (layers, height, width, lanes) within the padded image.
} image;

static td_status check_texture(const char *op, image *plan, td_error *error) {
    const td_texture_info *info = &plan->texture;
    tdi_texel_format *format = &plan->format;
    if (!tdi_texel_format_of(info->format, format))
        return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                        "%s: the texture's format, %s, has no tensor; Treadle takes depth, and colours of 8 "
                        "to 32 bits a channel",
                        op, info->format);
    if (info->samples != 1)
        return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                        "%s: the texture has %u samples; resolve it into one with 1", op, info->samples);
    if (plan->region.to_texture && format->is_depth && format->kind != TDI_TEXEL_UNORM)
        return tdi_fail(
            error, TD_ERROR_UNSUPPORTED,
            "%s: WebGPU cannot copy into the format %s; of depth formats, it writes only depth16unorm", op,
            info->format);
    if (plan->region.to_texture) return tdi_texture_check_usage(info, TDI_TEXTURE_COPY_DST, op, error);
    plan->is_sampled = format->is_depth && !(format->is_copyable && info->usage & TDI_TEXTURE_COPY_SRC);
    plan->region.depth_only = format->is_depth;
    if (plan->is_sampled) tdi_texel_format_of("r32float", format);
    return tdi_texture_check_usage(info, plan->is_sampled ? TDI_TEXTURE_BINDING : TDI_TEXTURE_COPY_SRC, op,
                                   error);
}

static uint32_t at_level(uint32_t length, uint32_t level) { return (uint32_t)tdi_max(length >> level, 1); }

static td_status choose_region(const char *op, image *plan, td_error *error) {
    const td_texture_info *info = &plan->texture;
    td_texture_copy *region = &plan->region;
    uint32_t level = region->mip_level, layer = region->first_layer;
    uint32_t layers =
        info->dimensions == 3 && level < info->mip_levels ? at_level(info->layers, level) : info->layers;
    if (level >= info->mip_levels || (layer >= layers && layer != TD_ALL_LAYERS))
        return tdi_fail(error, TD_ERROR_INDEX, "%s: no mip level %u and layer %u in a texture with %u and %u",
                        op, level, layer == TD_ALL_LAYERS ? 0 : layer, info->mip_levels, layers);
    region->first_layer = layer == TD_ALL_LAYERS ? 0 : layer;
    region->layers = layer == TD_ALL_LAYERS ? layers : 1;
    region->width = at_level(info->width, level);
    region->height = at_level(info->height, level);
    return TD_OK;
}

// `plan->region` names the texture, the level, the layer and the direction.
static td_status lay_out(td_context *context, const char *op, image *plan, td_error *error) {
    td_texture_copy *region = &plan->region;
    TDI_TRY(tdi_sharing_check(context, op, false, error));
    if (td_is_tracing(context))
        return tdi_fail(
            error, TD_ERROR_STATE,
            "%s: a traced function cannot use a texture; pass its tensor as an argument, or return one", op);
    if (!region->texture) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the texture is NULL", op);
    plan->texture = tdi_texture_describe(context->graph.gpu, region->texture);
    TDI_TRY(check_texture(op, plan, error));
    TDI_TRY(choose_region(op, plan, error));

    int64_t lanes = plan->format.lanes, size = (int64_t)td_dtype_size(plan->format.dtype);
    int64_t height = region->height, rows = height * region->layers;
    int64_t pitch = tdi_round_up(region->width * lanes * size, ROW_ALIGNMENT);
    int64_t segment = tdi_segment_bytes(&context->graph.limits, pitch * rows);
    bool is_split = segment < pitch * rows;
    // WebGPU copies depth and stencil only in whole layers.
    if (is_split && (plan->format.is_depth || plan->texture.format[0] == 's'))
        return tdi_fail(error, TD_ERROR_LIMIT, "%s: %" PRId64 " bytes of %s are past the limit binding_bytes",
                        op, pitch * rows, plan->texture.format);
    // No row may straddle two segments, whose size is a power of two.
    if (is_split) pitch = tdi_power_above(pitch);
    if (pitch > segment)
        return tdi_fail(error, TD_ERROR_LIMIT,
                        "%s: a row of %" PRId64 " bytes is past the limit binding_bytes", op, pitch);
    region->row_bytes = (uint32_t)pitch;
    plan->padded = TD_DIMS(rows, pitch / size);
    plan->texels = (tdi_view){4,
                              0,
                              {region->layers, height, region->width, lanes},
                              {height * pitch / size, pitch / size, lanes, 1}};
    return TD_OK;
}

static td_tensor *channels_of(td_tensor *padded, const image *plan) {
    TDI_ACCEPT("from_texture", padded);
    return tdi_texels_decode(tdi_view_of(padded, plan->format.dtype, &plan->texels), &plan->format);
}

static td_tensor *read_now(td_context *context, const image *plan) {
    td_tensor *padded = tdi_empty(context, plan->format.dtype, plan->padded);
    TDI_CHECK(context, tdi_texels_move(padded, &plan->region, plan->is_sampled, &error));
    return channels_of(padded, plan);
}

// `seen`, with the layers that an earlier write of the step covers.
static td_tensor *overlay(td_context *context, td_tensor *seen, const td_texture_copy *read,
                          const tdi_texel_transfer *write) {
    const td_texture_copy *region = &write->region;
    if (!write->variable || region->texture != read->texture || region->mip_level != read->mip_level)
        return seen;
    if (read->layers == 1 && region->layers == 1 && read->first_layer != region->first_layer) return seen;
    image plan = {.region = *region};
    if (region->layers > 1) plan.region.first_layer = TD_ALL_LAYERS;
    TDI_CHECK(context, lay_out(context, "from_texture", &plan, &error));
    td_tensor *texels = tdi_tensor_of_variable(context, write->variable, plan.format.dtype, &plan.texels);
    td_tensor *written = tdi_texels_decode(td_snapshot(texels), &plan.format);
    if (region->layers >= read->layers) {
        int64_t first = read->first_layer - region->first_layer;
        return td_slice(written, 0, first, first + read->layers, 1);
    }
    td_tensor *layer = tdi_positions(context, TD_DIMS(read->layers, 1, 1, 1));
    return td_where(td_equal(layer, td_scalar_int(context, region->first_layer)), written, seen);
}

// A program reads all its textures first, so what the step has written by now reaches a read directly.
static td_tensor *read_in_each_run(td_context *context, const image *plan) {
    td_tensor *seen = channels_of(
        tdi_texels_record(context, plan->format.dtype, plan->padded, &plan->region, plan->is_sampled), plan);
    TDI_ACCEPT("from_texture", seen);
    const tdi_texel_transfer *earlier;
    for (size_t i = 0; (earlier = tdi_texels_recorded(context, i)); i++)
        seen = overlay(context, seen, &plan->region, earlier);
    // As pending work, it cannot be read once the step has ended.
    return td_copy(seen);
}

td_tensor *td_from_texture(td_context *context, struct WGPUTextureImpl *texture, uint32_t mip_level,
                           uint32_t layer) {
    if (!context) return NULL;
    image plan = {.region = {.texture = texture, .mip_level = mip_level, .first_layer = layer}};
    TDI_CHECK(context, lay_out(context, "from_texture", &plan, &error));
    td_scope scope = td_scope_begin(context);
    td_tensor *x = context->recording ? read_in_each_run(context, &plan) : read_now(context, &plan);
    if (plan.format.channels == 1) x = td_select(x, -1, 0);
    return td_scope_end(scope, layer == TD_ALL_LAYERS ? x : td_select(x, 0, 0));
}

static td_tensor *put(td_tensor *padded, const tdi_view *region, td_tensor *value) {
    if (!td_is_variable(padded)) return tdi_write(padded, region, value, NULL, 0);
    TDI_CHECK(padded->context, td_assign(tdi_view_of(padded, td_dtype_of(padded), region), value, &error));
    return padded;
}

static td_tensor *fill(td_tensor *padded, td_tensor *texels, const image *plan) {
    TDI_ACCEPT("to_texture", padded, texels);
    tdi_view colours = plan->texels, alpha = plan->texels;
    if (plan->format.lanes < 4 || td_dim(texels, -1) == 4) return put(padded, &colours, texels);
    colours.shape[3] = alpha.offset = 3;
    alpha.shape[3] = 1;
    td_tensor *opaque = tdi_constant(padded->context, plan->format.dtype, tdi_texel_opaque(&plan->format));
    return put(put(padded, &colours, texels), &alpha, opaque);
}

// `rank` counts the axes before the channels: 2, or 3 with the layers.
static td_status check_image(const td_tensor *x, int rank, const image *plan, td_error *error) {
    if (tdi_is_kind(td_dtype_of(x), TDI_KIND_COMPLEX))
        return tdi_fail(error, TD_ERROR_DTYPE, "to_texture: a texel cannot be %s",
                        td_dtype_name(td_dtype_of(x)));
    int wanted = plan->format.channels;
    int64_t channels = td_rank(x) == rank ? 1 : td_rank(x) == rank + 1 ? td_dim(x, rank) : 0;
    bool fits = channels == wanted || (wanted >= 3 && (channels == 1 || channels == 3));
    td_dims shape = {.count = rank + 1};
    shape.values[rank] = wanted;
    for (int axis = 0; axis < rank; axis++) {
        shape.values[axis] = plan->texels.shape[3 - rank + axis];
        fits = fits && td_dim(x, axis) == shape.values[axis];
    }
    if (fits) return TD_OK;
    return tdi_fail(error, TD_ERROR_SHAPE,
                    "to_texture: the shape %s does not fit a texture of %s, which is %s",
                    tdi_show(td_shape(x)).text, plan->texture.format, tdi_show(shape).text);
}

static td_status write_texture(td_context *context, td_tensor *texels, const image *plan, td_error *error) {
    TDI_TRY(td_check(texels, error));
    td_dtype dtype = plan->format.dtype;
    if (context->recording)
        return td_check(
            fill(tdi_texels_record(context, dtype, plan->padded, &plan->region, false), texels, plan), error);
    return tdi_texels_move(fill(tdi_empty(context, dtype, plan->padded), texels, plan), &plan->region, false,
                           error);
}

td_status td_to_texture(td_tensor *x, struct WGPUTextureImpl *texture, uint32_t mip_level, uint32_t layer,
                        td_error *error) {
    TDI_TRY(tdi_tensor_check(x, "to_texture", false, error));
    td_context *context = x->context;
    image plan = {
        .region = {.texture = texture, .mip_level = mip_level, .first_layer = layer, .to_texture = true}};
    int rank = layer == TD_ALL_LAYERS ? 3 : 2;
    TDI_TRY(lay_out(context, "to_texture", &plan, error));
    TDI_TRY(check_image(x, rank, &plan, error));
    td_scope scope = td_scope_begin(context);
    td_tensor *texels = tdi_texels_encode(td_rank(x) == rank ? td_expand_dims(x, rank) : x, &plan.format);
    td_status status = write_texture(context, texels, &plan, error);
    td_scope_end(scope, NULL);
    return status == TD_OK && !context->recording ? td_flush(context, error) : status;
}
