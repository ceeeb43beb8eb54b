// Runs on: gpu baseline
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
    WGPUBuffer buffer = make_buffer(app, USUAL, NULL, size);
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
    } kinds[] = {{WGPUTextureFormat_RGBA8Unorm, TD_U8, 4},
                 {WGPUTextureFormat_R32Float, TD_F32, 1},
                 {WGPUTextureFormat_RGBA16Float, TD_F16, 4},
                 {WGPUTextureFormat_RGBA32Float, TD_F32, 4}};
    static uint8_t bytes[WIDTH * HEIGHT * 16];
    // Bytes below 0x7c spell no NaN, and those from 4 up no subnormal.
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)(4 + i * 7 % 113);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        size_t row = WIDTH * (size_t)kinds[i].channels * td_dtype_size(kinds[i].dtype);
        WGPUTexture texture =
            make_texture(app, kinds[i].format, BOTH_WAYS, (WGPUExtent3D){WIDTH, HEIGHT, 1}, 1);
        td_tensor *image = td_from_host(app->context, kinds[i].dtype,
                                        TD_DIMS(HEIGHT, WIDTH, kinds[i].channels), bytes, row * HEIGHT);
        SUCCEEDS(app, td_to_texture(image, texture, 0, 0, &app->error));
        assert_row_holds(app, (WGPUTexelCopyTextureInfo){.texture = texture, .origin.y = 3}, WIDTH,
                         bytes + 3 * row, row);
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

static void wrong_texture_is_a_typed_error(void **state) {
    application *app = *state;
    td_error *error = &app->error;
    WGPUTexture target =
        make_texture(app, WGPUTextureFormat_RGBA8Unorm, WGPUTextureUsage_CopyDst, (WGPUExtent3D){4, 2, 1}, 1);
    WGPUTexture integers =
        make_texture(app, WGPUTextureFormat_R32Uint, BOTH_WAYS, (WGPUExtent3D){4, 2, 1}, 1);
    td_tensor *x = td_zeros(app->context, TD_F32, TD_DIMS(2, 4));
    FAILS(app, td_check(td_from_texture(app->context, target, 0, 0), error), TD_ERROR_USAGE,
          "needs copy_src");
    FAILS(app, td_to_texture(td_transpose(x), target, 0, 0, error), TD_ERROR_SHAPE, "(2, 4, 4)");
    FAILS(app, td_to_texture(x, target, 1, 0, error), TD_ERROR_INDEX, "mip level 1");
    FAILS(app, td_to_texture(x, integers, 0, 0, error), TD_ERROR_UNSUPPORTED, "format");
    FAILS(app, td_to_texture(x, NULL, 0, 0, error), TD_ERROR_ARGUMENT, "NULL");
    wgpuTextureRelease(target);
    wgpuTextureRelease(integers);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_keeps_an_image_of_odd_width),
        cmocka_unit_test(floats_are_clamped_and_ordered_for_bgra),
        cmocka_unit_test(grey_fills_the_colours_and_is_opaque),
        cmocka_unit_test(image_may_be_larger_than_a_buffer),
        cmocka_unit_test(wrong_texture_is_a_typed_error),
    };
    return cmocka_run_group_tests(tests, start_application, end_application);
}
