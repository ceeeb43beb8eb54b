// Fits a neural field to a picture while drawing it. Each frame is one command encoder, with a whole training
// step in it and the pass that draws it: it reads nothing back, compiles nothing and allocates nothing.
//
//   neural_field PICTURE.png [FRAMES OUT.png]
//
// It opens a window, or with the last two arguments draws that many frames offscreen and saves the last.
#include <inttypes.h>
#include <limits.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>

#include "blit.h"
#include "field.h"
#include "window.h"

enum { LONGEST_SIDE = 256, WINDOW_SIDE = 512 };

typedef struct {
    td_context *context;
    td_device_handles gpu;
    field field;
    uint32_t side; ///< Of the square that the picture is resized to.
    td_program *frame;
    WGPUTexture canvas; ///< What `frame` paints.
    blit to_window;
    td_error error;
} scene;

static td_tensor *resized(td_tensor *picture, int64_t height, int64_t width) {
    return td_permute(td_resize_bilinear(td_permute(picture, TD_DIMS(2, 0, 1)), height, width, false),
                      TD_DIMS(1, 2, 0));
}

static td_tensor *load_picture(scene *s, const char *path) {
    td_context *context = s->context;
    png_image image = {.version = PNG_IMAGE_VERSION};
    bool is_open = png_image_begin_read_from_file(&image, path);
    image.format = PNG_FORMAT_RGB;
    size_t size = (size_t)image.height * image.width * 3;
    void *pixels = is_open ? calloc(size, 1) : NULL;
    td_tensor *codes = pixels && png_image_finish_read(&image, NULL, pixels, 0, NULL)
                           ? td_from_host(context, TD_U8, TD_DIMS(image.height, image.width, 3), pixels, size)
                           : td_poison(context, TD_ERROR_ARGUMENT, image.message);
    png_image_free(&image);
    free(pixels);
    s->side = image.width < LONGEST_SIDE ? image.width : LONGEST_SIDE;
    return td_divide(resized(codes, s->side, s->side), td_scalar(context, 255));
}

static td_status train_and_draw(td_context *context, void *user, td_error *error) {
    scene *s = user;
    (void)context;
    td_status status = field_train(&s->field, error);
    td_tensor *drawn = td_reshape(field_colours(&s->field), TD_DIMS(s->side, s->side, 3));
    return status == TD_OK ? td_to_texture(drawn, s->canvas, 0, 0, error) : status;
}

static bool record_frame(scene *s) {
    WGPUTextureUsage usage =
        WGPUTextureUsage_CopyDst | WGPUTextureUsage_CopySrc | WGPUTextureUsage_TextureBinding;
    s->canvas = wgpuDeviceCreateTexture(s->gpu.device,
                                        &(WGPUTextureDescriptor){.usage = usage,
                                                                 .dimension = WGPUTextureDimension_2D,
                                                                 .size = {s->side, s->side, 1},
                                                                 .format = WGPUTextureFormat_RGBA8Unorm,
                                                                 .mipLevelCount = 1,
                                                                 .sampleCount = 1});
    s->frame = td_record(s->context, train_and_draw, s, &s->error);
    return s->frame;
}

// Offscreen, `surface` is NULL.
static bool run_frame(scene *s, WGPUTexture surface) {
    WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(s->gpu.device, NULL);
    bool encoded = td_program_encode(s->frame, encoder, &s->error) == TD_OK;
    if (encoded) {
        if (surface) blit_encode(&s->to_window, encoder, surface);
        WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, NULL);
        wgpuQueueSubmit(s->gpu.queue, 1, &commands);
        wgpuCommandBufferRelease(commands);
    }
    wgpuCommandEncoderRelease(encoder);
    return encoded;
}

static bool save_picture(scene *s, const char *path) {
    static unsigned char pixels[LONGEST_SIDE * LONGEST_SIDE * 3];
    size_t size = (size_t)s->side * s->side * 3;
    if (td_read(td_slice(td_from_texture(s->context, s->canvas, 0, 0), 2, 0, 3, 1), pixels, size,
                &s->error) != TD_OK)
        return false;
    png_image image = {
        .version = PNG_IMAGE_VERSION, .width = s->side, .height = s->side, .format = PNG_FORMAT_RGB};
    if (png_image_write_to_file(&image, path, 0, pixels, 0, NULL)) return true;
    snprintf(s->error.message, sizeof s->error.message, "%.400s: %s", path, image.message);
    return false;
}

static bool draw_offscreen(scene *s, long frames, const char *path) {
    td_stats before = {.struct_size = sizeof before}, after = before;
    bool ok = run_frame(s, NULL);
    td_context_stats(s->context, &before);
    while (ok && --frames > 0) ok = run_frame(s, NULL);
    td_context_stats(s->context, &after);
    float loss;
    ok = ok && td_read(s->field.loss, &loss, sizeof loss, &s->error) == TD_OK && save_picture(s, path);
    if (ok)
        printf("loss %.5f; the later frames compiled %" PRIu64 " kernels, created %" PRIu64
               " buffers and read back %" PRIu64 " bytes\n",
               loss, after.kernels_compiled - before.kernels_compiled,
               after.buffers_created - before.buffers_created,
               after.bytes_downloaded - before.bytes_downloaded);
    return ok;
}

static bool draw_in_window(scene *s) {
#ifdef HAVE_WINDOW
    window w;
    if (window_open(&w, &s->gpu, WINDOW_SIDE)) {
        s->to_window = blit_create(s->gpu.device, s->canvas, w.configuration.format);
        bool ok = true;
        for (WGPUTexture target; ok && (target = window_begin_frame(&w));) {
            ok = run_frame(s, target);
            window_end_frame(&w, target);
        }
        blit_destroy(&s->to_window);
        window_close(&w);
        return ok;
    }
#endif
    snprintf(s->error.message, sizeof s->error.message, "there is no window; give FRAMES and OUT.png");
    return false;
}

int main(int count, char **words) {
    char *end = NULL;
    long frames = count == 4 ? strtol(words[2], &end, 10) : 0;
    if (count != 2 && (frames < 1 || frames == LONG_MAX || *end))
        return fprintf(stderr, "usage: neural_field PICTURE.png [FRAMES OUT.png]\n"), 2;
    scene s = {.gpu.struct_size = sizeof s.gpu};
    s.context = td_context_create(NULL, &s.error);
    td_tensor *picture = load_picture(&s, words[1]);
    bool ok = s.context && td_context_lend(s.context, &s.gpu, &s.error) == TD_OK &&
              td_check(picture, &s.error) == TD_OK && field_create(&s.field, picture, &s.error) == TD_OK &&
              record_frame(&s) && (frames ? draw_offscreen(&s, frames, words[3]) : draw_in_window(&s));
    if (!ok) fprintf(stderr, "neural_field: %s\n", s.error.message);
    td_program_destroy(s.frame);
    if (s.canvas) wgpuTextureRelease(s.canvas);
    td_optimizer_destroy(s.field.optimizer);
    td_context_destroy(s.context);
    return !ok;
}
