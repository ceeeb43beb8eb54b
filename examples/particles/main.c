// 100,000 particles drift through Thomas's cyclically symmetric flow. Treadle moves them inside the
// vertex buffer, in the same command encoder that then draws them: a frame reads nothing back, compiles
// nothing and allocates nothing.
//
//   particles [--frames N] [--png PREFIX] [--every N]
//
// It opens a window. With --png, or without a display, it writes every Nth frame as PREFIX-FRAME.png.
#include <inttypes.h>
#include <limits.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <treadle.h>

#include "renderer.h"
#include "window.h"

enum { PARTICLES = 100000, SIDE = 512, SEED = 1 };
static const float FRICTION = 0.19f, TIME_STEP = 0.1f;

typedef struct {
    td_context *context;
    td_device_handles gpu;
    td_tensor *vertices, *time_step;
    td_buffer_view exported;
    td_program *step;
    td_stats cost; ///< Of the frames alone.
    td_error error;
} scene;

// Each vertex is x, y, z and speed, where dx/dt = sin y - b x, and so on in a cycle.
static td_status advance(td_context *context, void *user, td_error *error) {
    scene *s = user;
    td_tensor *position = td_slice(s->vertices, 1, 0, 3, 1), *speed = td_select(s->vertices, 1, 3);
    td_tensor *velocity = td_subtract(td_sin(td_roll(position, TD_DIMS(-1), TD_DIMS(1))),
                                      td_multiply(td_scalar(context, FRICTION), position));
    td_status status = td_assign(speed, td_sqrt(td_sum(td_square(velocity), TD_DIMS(1), false)), error);
    return status != TD_OK
               ? status
               : td_assign(position, td_add(position, td_multiply(velocity, s->time_step)), error);
}

static bool start(scene *s) {
    td_context *context = s->context = td_context_create(NULL, &s->error);
    s->gpu.struct_size = sizeof s->gpu;
    s->exported.struct_size = sizeof s->exported;
    if (!context || td_context_lend(context, &s->gpu, &s->error) != TD_OK) return false;
    td_tensor *cloud =
        td_multiply(td_random_normal(SEED, td_scalar_int(context, 0), TD_F32, TD_DIMS(PARTICLES, 4)),
                    td_scalar(context, 2));
    s->vertices = td_variable(cloud);
    s->time_step = td_variable(td_zeros(context, TD_F32, TD_NO_DIMS));
    if (td_export(s->vertices, TD_USAGE_VERTEX, &s->exported, &s->error) != TD_OK) return false;
    s->step = td_record(context, advance, s, &s->error);
    return s->step != NULL;
}

// Without a target it only moves the particles.
static bool run_frame(scene *s, WGPURenderPipeline renderer, WGPUTexture target) {
    td_stats before = {.struct_size = sizeof before}, after = before;
    td_context_stats(s->context, &before);
    WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(s->gpu.device, NULL);
    bool encoded = td_write(s->time_step, &TIME_STEP, sizeof TIME_STEP, &s->error) == TD_OK &&
                   td_program_encode(s->step, encoder, &s->error) == TD_OK;
    if (encoded) {
        if (target) draw_points(renderer, encoder, target, s->exported.buffer, PARTICLES);
        WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, NULL);
        wgpuQueueSubmit(s->gpu.queue, 1, &commands);
        wgpuCommandBufferRelease(commands);
    }
    wgpuCommandEncoderRelease(encoder);
    td_context_stats(s->context, &after);
    s->cost.dispatches += after.dispatches - before.dispatches;
    s->cost.kernels_compiled += after.kernels_compiled - before.kernels_compiled;
    s->cost.buffers_created += after.buffers_created - before.buffers_created;
    s->cost.bytes_downloaded += after.bytes_downloaded - before.bytes_downloaded;
    return encoded;
}

static bool save_png(scene *s, WGPUTexture target, const char *prefix, long frame) {
    static unsigned char pixels[SIDE][SIDE][3];
    td_scope scope = td_scope_begin(s->context);
    td_status status = td_read(td_slice(td_from_texture(s->context, target, 0, 0), 2, 0, 3, 1), pixels,
                               sizeof pixels, &s->error);
    td_scope_end(scope, NULL);
    if (status != TD_OK) return false;
    char path[4096];
    snprintf(path, sizeof path, "%s-%04ld.png", prefix, frame);
    png_image image = {.version = PNG_IMAGE_VERSION, .width = SIDE, .height = SIDE, .format = PNG_FORMAT_RGB};
    if (png_image_write_to_file(&image, path, 0, pixels, 0, NULL)) return printf("wrote %s\n", path) > 0;
    snprintf(s->error.message, sizeof s->error.message, "%.400s: %s", path, image.message);
    return false;
}

static bool write_frames(scene *s, const char *prefix, long frames, long every) {
    WGPUTextureDescriptor desc = {.usage = WGPUTextureUsage_RenderAttachment | WGPUTextureUsage_CopySrc,
                                  .dimension = WGPUTextureDimension_2D,
                                  .size = {SIDE, SIDE, 1},
                                  .format = WGPUTextureFormat_RGBA8Unorm,
                                  .mipLevelCount = 1,
                                  .sampleCount = 1};
    WGPUTexture target = wgpuDeviceCreateTexture(s->gpu.device, &desc);
    WGPURenderPipeline renderer = create_renderer(s->gpu.device, desc.format);
    bool ok = true;
    for (long frame = 1; frame <= frames && ok; frame++) {
        bool is_saved = frame % every == 0 || frame == frames;
        ok = run_frame(s, renderer, is_saved ? target : NULL) &&
             (!is_saved || save_png(s, target, prefix, frame));
    }
    wgpuRenderPipelineRelease(renderer);
    wgpuTextureRelease(target);
    return ok;
}

// Returns false if there is no window; `*ok` tells how the frames went.
static bool show_frames(scene *s, long frames, bool *ok) {
#ifdef HAVE_WINDOW
    window w;
    if (!window_open(&w, &s->gpu, SIDE)) return false;
    WGPURenderPipeline renderer = create_renderer(s->gpu.device, w.configuration.format);
    for (WGPUTexture target; frames-- > 0 && *ok && (target = window_begin_frame(&w));) {
        *ok = run_frame(s, renderer, target);
        window_end_frame(&w, target);
    }
    wgpuRenderPipelineRelease(renderer);
    window_close(&w);
    return true;
#else
    (void)s, (void)frames, (void)ok;
    return false;
#endif
}

static bool read_count(const char *text, long *count) {
    char *end;
    *count = strtol(text, &end, 10);
    return !*end && *count > 0 && *count < LONG_MAX;
}

int main(int count, char **words) {
    const char *prefix = NULL;
    long frames = 0, every = 100;
    for (int i = 1; i < count; i += 2) {
        const char *value = i + 1 < count ? words[i + 1] : "";
        if (strcmp(words[i], "--png") == 0 && *value)
            prefix = value;
        else if (!(strcmp(words[i], "--frames") == 0 && read_count(value, &frames)) &&
                 !(strcmp(words[i], "--every") == 0 && read_count(value, &every)))
            return fprintf(stderr, "usage: particles [--frames N] [--png PREFIX] [--every N]\n"), 2;
    }
    scene s = {0};
    bool ok = start(&s);
    if (ok && (prefix || !show_frames(&s, frames ? frames : LONG_MAX, &ok)))
        ok = write_frames(&s, prefix ? prefix : "particles", frames ? frames : 300, every);
    if (ok)
        printf("the frames took %" PRIu64 " dispatches, compiled %" PRIu64 " kernels, created %" PRIu64
               " buffers and read back %" PRIu64 " bytes\n",
               s.cost.dispatches, s.cost.kernels_compiled, s.cost.buffers_created, s.cost.bytes_downloaded);
    else
        fprintf(stderr, "particles: %s\n", s.error.message);
    td_program_destroy(s.step);
    td_context_destroy(s.context);
    return !ok;
}
