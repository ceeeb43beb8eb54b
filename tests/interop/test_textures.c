// Runs on: gpu baseline
#include <math.h>

#include "interop/application.h"

#define BOTH_WAYS (WGPUTextureUsage_CopySrc | WGPUTextureUsage_CopyDst)

static WGPUTexture make_texture(application *app, WGPUTextureFormat format, uint32_t usage, WGPUExtent3D size,
                                uint32_t levels) {
    return wgpuDeviceCreateTexture(app->device, &(WGPUTextureDescriptor){.usage = usage,
                                                                         .dimension = WGPUTextureDimension_2D,
                                                                         .size = size,
                                                                         .format = format,
                                                                         .mipLevelCount = levels,
                                                                         .sampleCount = 1});
}

// Looks at one row of texels without Treadle.
static void assert_row_holds(application *app, WGPUTexelCopyTextureInfo row, uint32_t width,
                             const void *expected, size_t size) {
    WGPUBuffer buffer = make_buffer(app, USUAL, NULL, 4096);
    WGPUCommandEncoder encoder = new_encoder(app);
    row.aspect = WGPUTextureAspect_All;
    wgpuCommandEncoderCopyTextureToBuffer(
        encoder, &row,
        &(WGPUTexelCopyBufferInfo){.layout = {.bytesPerRow = 4096, .rowsPerImage = 1}, .buffer = buffer},
        &(WGPUExtent3D){width, 1, 1});
    submit(app, encoder);
    assert_buffer_holds(app, buffer, 0, expected, size);
    wgpuBufferRelease(buffer);
}

static void every_format_keeps_an_image_of_odd_width(void **state) {
    application *app = *state;
    enum { WIDTH = 67, HEIGHT = 5 };
    const struct {
        WGPUTextureFormat format;
        td_dtype dtype;
        int channels;
    } kinds[] = {
#define OF_8_BITS(name, channels)                                                                            \
    {WGPUTextureFormat_##name##8Unorm, TD_U8, channels},                                                     \
        {WGPUTextureFormat_##name##8Snorm, TD_I8, channels},                                                 \
        {WGPUTextureFormat_##name##8Uint, TD_U8, channels},                                                  \
        {WGPUTextureFormat_##name##8Sint, TD_I8, channels}
#define OF_BITS(name, bits, channels)                                                                        \
    {WGPUTextureFormat_##name##bits##Uint, TD_U##bits, channels},                                            \
        {WGPUTextureFormat_##name##bits##Sint, TD_I##bits, channels}, {                                      \
        WGPUTextureFormat_##name##bits##Float, TD_F##bits, channels                                          \
    }
        OF_8_BITS(R, 1),      OF_8_BITS(RG, 2),
        OF_8_BITS(RGBA, 4),   OF_BITS(R, 16, 1),
        OF_BITS(RG, 16, 2),   OF_BITS(RGBA, 16, 4),
        OF_BITS(R, 32, 1),    OF_BITS(RG, 32, 2),
        OF_BITS(RGBA, 32, 4), {WGPUTextureFormat_Stencil8, TD_U8, 1}};
    static uint8_t bytes[WIDTH * HEIGHT * 16];
    // Without their top bit, these bytes are from 4 to 0x74, so they spell no NaN and no subnormal.
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)(4 + i * 7 % 113 + (i % 3 ? 0 : 0x80));
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        size_t row = WIDTH * (size_t)kinds[i].channels * td_dtype_size(kinds[i].dtype);
        WGPUTexture texture =
            make_texture(app, kinds[i].format, BOTH_WAYS, (WGPUExtent3D){WIDTH, HEIGHT, 1}, 1);
        td_tensor *image = td_from_host(app->context, kinds[i].dtype,
                                        TD_DIMS(HEIGHT, WIDTH, kinds[i].channels), bytes, row * HEIGHT);
        SUCCEEDS(app, td_to_texture(image, texture, 0, 0, &app->error));
        if (kinds[i].format != WGPUTextureFormat_Stencil8)
            assert_row_holds(app, (WGPUTexelCopyTextureInfo){.texture = texture, .origin.y = 3}, WIDTH,
                             bytes + 3 * row, row / 4 * 4);
        td_tensor *back = td_from_texture(app->context, texture, 0, 0);
        assert_int_equal(td_dtype_of(back), kinds[i].dtype);
        assert_int_equal(td_rank(back), kinds[i].channels == 1 ? 2 : 3);
        assert_tensor_holds(app, back, bytes, row * HEIGHT);
        wgpuTextureRelease(texture);
    }
}

static void floats_are_clamped_and_ordered_for_bgra(void **state) {
    application *app = *state;
    WGPUTexture texture =
        make_texture(app, WGPUTextureFormat_BGRA8Unorm, BOTH_WAYS, (WGPUExtent3D){4, 2, 3}, 2);
    td_tensor *colours =
        td_from_host(app->context, TD_F32, TD_DIMS(1, 2, 3), FLOATS(1, 0.2f, 0, -3, 0.6f, 7));
    SUCCEEDS(app, td_to_texture(colours, texture, 1, 2, &app->error));
    assert_row_holds(app, (WGPUTexelCopyTextureInfo){.texture = texture, .mipLevel = 1, .origin.z = 2}, 2,
                     BYTES(0, 51, 255, 255, 255, 153, 0, 255));
    assert_tensor_holds(app, td_from_texture(app->context, texture, 1, 2),
                        BYTES(255, 51, 0, 255, 0, 153, 255, 255));
    wgpuTextureRelease(texture);
}

static void grey_fills_the_colours_and_is_opaque(void **state) {
    application *app = *state;
    WGPUTexture texture =
        make_texture(app, WGPUTextureFormat_RGBA32Float, BOTH_WAYS, (WGPUExtent3D){2, 1, 1}, 1);
    SUCCEEDS(app, td_to_texture(td_from_host(app->context, TD_I32, TD_DIMS(1, 2), WORDS(3, 4)), texture, 0, 0,
                                &app->error));
    assert_row_holds(app, (WGPUTexelCopyTextureInfo){.texture = texture}, 2, FLOATS(3, 3, 3, 1, 4, 4, 4, 1));
    wgpuTextureRelease(texture);
}

static void image_may_be_larger_than_a_buffer(void **state) {
    application *app = *state;
    td_context_desc desc = adopting(app);
    desc.limits.buffer_bytes = 4096;
    td_context *small = td_context_create(&desc, &app->error);
    static float values[9][150];
    for (int i = 0; i < 9 * 150; i++) values[i / 150][i % 150] = (float)i;
    WGPUTexture texture =
        make_texture(app, WGPUTextureFormat_R32Float, BOTH_WAYS, (WGPUExtent3D){150, 9, 1}, 1);
    SUCCEEDS(app, td_to_texture(td_from_host(small, TD_F32, TD_DIMS(9, 150), values, sizeof values), texture,
                                0, 0, &app->error));
    assert_row_holds(app, (WGPUTexelCopyTextureInfo){.texture = texture, .origin.y = 8}, 150, values[8],
                     sizeof *values);
    assert_tensor_holds(app, td_from_texture(small, texture, 0, 0), values, sizeof values);
    wgpuTextureRelease(texture);
    td_context_destroy(small);
}

// A render pass of the application's, which fills one layer with a colour, or with red as the depth.
static void clear(WGPUCommandEncoder encoder, WGPUTexture texture, uint32_t layer, WGPUColor colour) {
    WGPUTextureFormat format = wgpuTextureGetFormat(texture);
    bool has_stencil = format == WGPUTextureFormat_Depth24PlusStencil8;
    bool is_depth =
        format >= WGPUTextureFormat_Depth16Unorm && format <= WGPUTextureFormat_Depth32FloatStencil8;
    WGPUTextureView view =
        wgpuTextureCreateView(texture, &(WGPUTextureViewDescriptor){.dimension = WGPUTextureViewDimension_2D,
                                                                    .mipLevelCount = 1,
                                                                    .baseArrayLayer = layer,
                                                                    .arrayLayerCount = 1,
                                                                    .aspect = WGPUTextureAspect_All});
    WGPURenderPassColorAttachment colours = {.view = view,
                                             .depthSlice = WGPU_DEPTH_SLICE_UNDEFINED,
                                             .loadOp = WGPULoadOp_Clear,
                                             .storeOp = WGPUStoreOp_Store,
                                             .clearValue = colour};
    WGPURenderPassDepthStencilAttachment depth = {.view = view,
                                                  .depthLoadOp = WGPULoadOp_Clear,
                                                  .depthStoreOp = WGPUStoreOp_Store,
                                                  .depthClearValue = (float)colour.r,
                                                  .stencilReadOnly = has_stencil};
    WGPURenderPassEncoder pass = wgpuCommandEncoderBeginRenderPass(
        encoder, &(WGPURenderPassDescriptor){.colorAttachmentCount = !is_depth,
                                             .colorAttachments = &colours,
                                             .depthStencilAttachment = is_depth ? &depth : NULL});
    wgpuRenderPassEncoderEnd(pass);
    wgpuRenderPassEncoderRelease(pass);
    wgpuTextureViewRelease(view);
}

static void assert_all_near(application *app, td_tensor *x, double expected, double tolerance) {
    td_tensor *error = td_abs(td_subtract(td_astype(x, TD_F32), td_scalar(app->context, expected)));
    float worst = INFINITY;
    SUCCEEDS(app, td_read(td_max(error, TD_ALL_AXES, false), &worst, sizeof worst, &app->error));
    if (!(worst <= tolerance)) fail_msg("off by %g from %g", worst, expected);
}

static void packed_formats_have_the_bits_that_webgpu_defines(void **state) {
    application *app = *state;
    WGPUExtent3D size = {2, 1, 1};
    WGPUTexture tens = make_texture(app, WGPUTextureFormat_RGB10A2Unorm, BOTH_WAYS, size, 1);
    SUCCEEDS(app, td_to_texture(td_from_host(app->context, TD_F32, TD_DIMS(1, 2, 3),
                                             FLOATS(1, 0, 341 / 1023.f, -1, 9, NAN)),
                                tens, 0, 0, &app->error));
    assert_row_holds(app, (WGPUTexelCopyTextureInfo){.texture = tens}, 2,
                     (uint32_t[]){3u << 30 | 341 << 20 | 1023, 3u << 30 | 1023 << 10}, 8);
    assert_tensor_holds(app, td_from_texture(app->context, tens, 0, 0),
                        FLOATS(1, 0, 341 / 1023.f, 1, 0, 1, 0, 1));

    // 1 + 2^-7 and 1 + 3 * 2^-6 are ties, and 2^-20 is the least subnormal of green.
    WGPUTexture floats = make_texture(app, WGPUTextureFormat_RG11B10Ufloat, BOTH_WAYS, size, 1);
    SUCCEEDS(app, td_to_texture(td_from_host(app->context, TD_F32, TD_DIMS(1, 2, 3),
                                             FLOATS(0x1.02p0f, 0x1p-20f, 0x1.0cp0f, 1e9f, -2, INFINITY)),
                                floats, 0, 0, &app->error));
    assert_row_holds(app, (WGPUTexelCopyTextureInfo){.texture = floats}, 2,
                     (uint32_t[]){(15u << 5 | 2) << 22 | 1 << 11 | 15 << 6, 31u << 27 | 30 << 6 | 63}, 8);
    assert_tensor_holds(app, td_astype(td_from_texture(app->context, floats, 0, 0), TD_F32),
                        FLOATS(1, 0x1p-20f, 0x1.1p0f, 65024, 0, INFINITY));
    wgpuTextureRelease(tens);
    wgpuTextureRelease(floats);
}

static void values_are_clamped_to_what_a_format_holds(void **state) {
    application *app = *state;
    WGPUTexture ids = make_texture(app, WGPUTextureFormat_R32Uint, BOTH_WAYS, (WGPUExtent3D){3, 1, 1}, 1);
    const int64_t wide[] = {-5, 16777217, (int64_t)1 << 40};
    SUCCEEDS(app, td_to_texture(td_from_host(app->context, TD_I64, TD_DIMS(1, 3), wide, sizeof wide), ids, 0,
                                0, &app->error));
    assert_row_holds(app, (WGPUTexelCopyTextureInfo){.texture = ids}, 3, WORDS(0, 16777217, -1));
    WGPUTexture normals =
        make_texture(app, WGPUTextureFormat_RG8Snorm, BOTH_WAYS, (WGPUExtent3D){2, 1, 1}, 1);
    SUCCEEDS(app,
             td_to_texture(td_from_host(app->context, TD_F32, TD_DIMS(1, 2, 2), FLOATS(-7, 1, NAN, -0.25f)),
                           normals, 0, 0, &app->error));
    assert_row_holds(app, (WGPUTexelCopyTextureInfo){.texture = normals}, 2, (int8_t[]){-127, 127, 0, -32},
                     4);
    wgpuTextureRelease(ids);
    wgpuTextureRelease(normals);
}

static void depth_is_read_by_a_copy_or_a_kernel(void **state) {
    application *app = *state;
    const WGPUTextureFormat formats[] = {WGPUTextureFormat_Depth32Float, WGPUTextureFormat_Depth16Unorm,
                                         WGPUTextureFormat_Depth24Plus,
                                         WGPUTextureFormat_Depth24PlusStencil8};
    for (int i = 0; i < 6; i++) {
        uint32_t usage = i < 4 ? WGPUTextureUsage_TextureBinding : WGPUTextureUsage_CopySrc;
        WGPUTexture depth = make_texture(app, formats[i % 4], usage | WGPUTextureUsage_RenderAttachment,
                                         (WGPUExtent3D){37, 19, 2}, 1);
        WGPUCommandEncoder encoder = new_encoder(app);
        clear(encoder, depth, 0, (WGPUColor){.r = 0.25});
        clear(encoder, depth, 1, (WGPUColor){.r = 0.625});
        submit(app, encoder);
        td_tensor *both = td_from_texture(app->context, depth, 0, TD_ALL_LAYERS);
        assert_all_near(app, td_select(both, 0, 0), 0.25, 0x1p-16);
        assert_all_near(app, td_select(both, 0, 1), 0.625, 0x1p-16);
        assert_int_equal(td_size(both), 2 * 19 * 37);
        assert_int_equal(td_dtype_of(both), TD_F32);
        if (i % 4 != 1)
            FAILS(app, td_to_texture(both, depth, 0, TD_ALL_LAYERS, &app->error), TD_ERROR_UNSUPPORTED,
                  "depth16unorm");
        wgpuTextureRelease(depth);
    }
}

static void a_volume_moves_whole_or_by_slices(void **state) {
    application *app = *state;
    WGPUTexture volume =
        wgpuDeviceCreateTexture(app->device, &(WGPUTextureDescriptor){.usage = BOTH_WAYS,
                                                                      .dimension = WGPUTextureDimension_3D,
                                                                      .size = {6, 10, 14},
                                                                      .format = WGPUTextureFormat_R32Sint,
                                                                      .mipLevelCount = 2,
                                                                      .sampleCount = 1});
    int32_t values[7][5][3];
    for (int i = 0; i < 105; i++) values[i / 15][i / 3 % 5][i % 3] = i;
    // In the second context, a buffer holds three slices and part of a fourth.
    for (uint64_t limit = 0; limit <= 4096; limit += 4096) {
        td_context_desc desc = adopting(app);
        desc.limits.buffer_bytes = limit;
        td_context *context = td_context_create(&desc, &app->error);
        SUCCEEDS(app, td_to_texture(td_zeros(context, TD_I32, TD_DIMS(5, 3)), volume, 1, 3, &app->error));
        SUCCEEDS(app, td_to_texture(td_iota(context, TD_I32, TD_DIMS(7, 5, 3)), volume, 1, TD_ALL_LAYERS,
                                    &app->error));
        assert_row_holds(app,
                         (WGPUTexelCopyTextureInfo){.texture = volume, .mipLevel = 1, .origin = {0, 4, 3}}, 3,
                         values[3][4], 12);
        assert_tensor_holds(app, td_from_texture(context, volume, 1, TD_ALL_LAYERS), values, sizeof values);
        assert_tensor_holds(app, td_from_texture(context, volume, 1, 6), values[6], sizeof values[6]);
        FAILS(app, td_check(td_from_texture(context, volume, 1, 7), &app->error), TD_ERROR_INDEX, "layer 7");
        td_context_destroy(context);
    }
    wgpuTextureRelease(volume);
}

typedef struct {
    WGPUTexture colour, depth, target;
    td_tensor *kept;
} scene;

static td_status add_fog(td_context *context, void *user, td_error *error) {
    scene *s = user;
    s->kept = td_retain(td_from_texture(context, s->depth, 0, 0));
    td_tensor *colour = td_slice(td_from_texture(context, s->colour, 0, 0), 2, 0, 3, 1);
    return td_to_texture(td_multiply(colour, td_expand_dims(s->kept, 2)), s->target, 0, 0, error);
}

static void a_program_reads_and_writes_between_the_passes_of_one_encoder(void **state) {
    application *app = *state;
    WGPUExtent3D size = {5, 3, 1};
    uint32_t usage = BOTH_WAYS | WGPUTextureUsage_RenderAttachment,
             depth_usage = WGPUTextureUsage_RenderAttachment | WGPUTextureUsage_TextureBinding;
    scene s = {make_texture(app, WGPUTextureFormat_RGBA16Float, usage, size, 1),
               make_texture(app, WGPUTextureFormat_Depth24Plus, depth_usage, size, 1),
               make_texture(app, WGPUTextureFormat_BGRA8Unorm, usage, size, 1), NULL};
    WGPUTexture next_target = make_texture(app, WGPUTextureFormat_BGRA8Unorm, usage, size, 1);
    WGPUTexture next_depth = make_texture(app, WGPUTextureFormat_Depth24Plus, depth_usage, size, 1);
    td_program *program = td_record(app->context, add_fog, &s, &app->error);
    if (!program) fail_msg("%s", app->error.message);
    float unused[15];
    FAILS(app, td_read(s.kept, unused, sizeof unused, &app->error), TD_ERROR_STATE, "recorded step");
    td_release(s.kept);

    td_stats before = stats_of(app->context);
    WGPUCommandEncoder encoder = new_encoder(app);
    clear(encoder, s.colour, 0, (WGPUColor){1, 0.5, 0, 0});
    clear(encoder, s.depth, 0, (WGPUColor){.r = 0.8});
    SUCCEEDS(app, td_program_encode(program, encoder, &app->error));
    clear(encoder, s.colour, 0, (WGPUColor){0, 1, 0.5, 0});
    clear(encoder, next_depth, 0, (WGPUColor){.r = 0.4});
    SUCCEEDS(app, td_program_replace_texture(program, s.target, next_target, &app->error));
    SUCCEEDS(app, td_program_replace_texture(program, s.depth, next_depth, &app->error));
    SUCCEEDS(app, td_program_encode(program, encoder, &app->error));
    td_stats after = stats_of(app->context);
    assert_true(after.submits == before.submits && after.buffers_created == before.buffers_created &&
                after.kernels_compiled == before.kernels_compiled);
    submit(app, encoder);
    assert_row_holds(app, (WGPUTexelCopyTextureInfo){.texture = s.target, .origin = {4, 2}}, 1,
                     BYTES(0, 102, 204, 255));
    assert_row_holds(app, (WGPUTexelCopyTextureInfo){.texture = next_target}, 1, BYTES(51, 102, 0, 255));

    SUCCEEDS(app, td_program_replace_texture(program, s.target, s.target, &app->error));
    SUCCEEDS(app, td_program_run(program, &app->error));
    assert_row_holds(app, (WGPUTexelCopyTextureInfo){.texture = s.target}, 1, BYTES(51, 102, 0, 255));
    FAILS(app, td_program_replace_texture(program, s.target, s.colour, &app->error), TD_ERROR_SHAPE,
          "rgba16float");
    FAILS(app, td_program_replace_texture(program, next_target, s.target, &app->error), TD_ERROR_ARGUMENT,
          "did not use");
    WGPUTexture all[] = {s.colour, s.depth, s.target, next_target, next_depth};
    for (int i = 0; i < 5; i++) wgpuTextureRelease(all[i]);
    SUCCEEDS(app, td_program_run(program, &app->error));
    td_program_destroy(program);
}

// The layers (a, b) become (a + 1, b), and then twice that.
static td_status count_twice(td_context *context, void *texture, td_error *error) {
    td_tensor *next = td_add(td_from_texture(context, texture, 0, 0), td_scalar_int(context, 1));
    td_status status = td_to_texture(next, texture, 0, 0, error);
    td_tensor *both = td_from_texture(context, texture, 0, TD_ALL_LAYERS);
    return status ? status : td_to_texture(td_add(both, both), texture, 0, TD_ALL_LAYERS, error);
}

static void a_step_reads_what_it_has_written(void **state) {
    application *app = *state;
    WGPUTexture texture = make_texture(app, WGPUTextureFormat_R32Uint, BOTH_WAYS, (WGPUExtent3D){1, 1, 2}, 1);
    SUCCEEDS(app, td_to_texture(td_from_host(app->context, TD_U32, TD_DIMS(2, 1, 1), WORDS(3, 5)), texture, 0,
                                TD_ALL_LAYERS, &app->error));
    td_program *program = td_record(app->context, count_twice, texture, &app->error);
    if (!program) fail_msg("%s", app->error.message);
    for (int run = 0; run < 2; run++) SUCCEEDS(app, td_program_run(program, &app->error));
    assert_tensor_holds(app, td_from_texture(app->context, texture, 0, TD_ALL_LAYERS), WORDS(18, 20));
    td_program_destroy(program);
    wgpuTextureRelease(texture);
}

static void wrong_texture_is_a_typed_error(void **state) {
    application *app = *state;
    td_error *error = &app->error;
    WGPUTexture target =
        make_texture(app, WGPUTextureFormat_RGBA8Unorm, WGPUTextureUsage_CopyDst, (WGPUExtent3D){4, 2, 1}, 1);
    WGPUTexture shared_exponent =
        make_texture(app, WGPUTextureFormat_RGB9E5Ufloat, BOTH_WAYS, (WGPUExtent3D){4, 2, 1}, 1);
    td_tensor *x = td_zeros(app->context, TD_F32, TD_DIMS(2, 4));
    FAILS(app, td_check(td_from_texture(app->context, target, 0, 0), error), TD_ERROR_USAGE,
          "needs copy_src");
    FAILS(app, td_to_texture(td_transpose(x), target, 0, 0, error), TD_ERROR_SHAPE, "(2, 4, 4)");
    FAILS(app, td_to_texture(x, target, 1, 0, error), TD_ERROR_INDEX, "mip level 1");
    FAILS(app, td_to_texture(x, shared_exponent, 0, 0, error), TD_ERROR_UNSUPPORTED, "rgb9e5ufloat");
    FAILS(app, td_to_texture(x, NULL, 0, 0, error), TD_ERROR_ARGUMENT, "NULL");
    wgpuTextureRelease(target);
    wgpuTextureRelease(shared_exponent);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_keeps_an_image_of_odd_width),
        cmocka_unit_test(floats_are_clamped_and_ordered_for_bgra),
        cmocka_unit_test(grey_fills_the_colours_and_is_opaque),
        cmocka_unit_test(image_may_be_larger_than_a_buffer),
        cmocka_unit_test(packed_formats_have_the_bits_that_webgpu_defines),
        cmocka_unit_test(values_are_clamped_to_what_a_format_holds),
        cmocka_unit_test(depth_is_read_by_a_copy_or_a_kernel),
        cmocka_unit_test(a_volume_moves_whole_or_by_slices),
        cmocka_unit_test(a_program_reads_and_writes_between_the_passes_of_one_encoder),
        cmocka_unit_test(a_step_reads_what_it_has_written),
        cmocka_unit_test(wrong_texture_is_a_typed_error),
    };
    return cmocka_run_group_tests(tests, start_application, end_application);
}
