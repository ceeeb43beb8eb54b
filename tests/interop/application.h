// Stands in for an application: it has a device of its own, with no callbacks, so that any error which
// Treadle lets through ends the test.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <treadle.h>
#include <webgpu.h>
#include <wgpu.h>

typedef struct {
    WGPUInstance instance;
    WGPUAdapter adapter;
    WGPUDevice device;
    WGPUQueue queue;
    td_context *context;
    td_error error;
} application;

#define SUCCEEDS(app, call)                                                                                  \
    do {                                                                                                     \
        if ((call) != TD_OK) fail_msg("%s: %s", #call, (app)->error.message);                                \
    } while (0)

#define FAILS(app, call, expected, words)                                                                    \
    do {                                                                                                     \
        assert_int_equal(call, expected);                                                                    \
        if (!strstr((app)->error.message, words))                                                            \
            fail_msg("\"%s\" lacks \"%s\"", (app)->error.message, words);                                    \
    } while (0)

static inline void keep_adapter(WGPURequestAdapterStatus status, WGPUAdapter adapter, WGPUStringView text,
                                void *app, void *unused) {
    (void)status, (void)text, (void)unused;
    ((application *)app)->adapter = adapter;
}

static inline void keep_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView text,
                               void *app, void *unused) {
    (void)status, (void)text, (void)unused;
    ((application *)app)->device = device;
}

static inline td_context_desc adopting(const application *app) {
    return (td_context_desc){
        .struct_size = sizeof(td_context_desc), .adapter = app->adapter, .device = app->device};
}

static inline int start_application(void **state) {
    application *app = *state = calloc(1, sizeof *app);
    app->instance = wgpuCreateInstance(NULL);
    wgpuInstanceRequestAdapter(app->instance, NULL,
                               (WGPURequestAdapterCallbackInfo){.mode = WGPUCallbackMode_AllowSpontaneous,
                                                                .callback = keep_adapter,
                                                                .userdata1 = app});
    if (!app->adapter) return -1;
    uint32_t wanted[16];
    WGPUFeatureName features[16];
    size_t count = td_wanted_features(app->adapter, wanted, 16);
    for (size_t i = 0; i < count; i++) features[i] = (WGPUFeatureName)wanted[i];
    wgpuAdapterRequestDevice(
        app->adapter, &(WGPUDeviceDescriptor){.requiredFeatureCount = count, .requiredFeatures = features},
        (WGPURequestDeviceCallbackInfo){
            .mode = WGPUCallbackMode_AllowSpontaneous, .callback = keep_device, .userdata1 = app});
    if (!app->device) return -1;
    app->queue = wgpuDeviceGetQueue(app->device);
    td_context_desc desc = adopting(app);
    app->context = td_context_create(&desc, &app->error);
    return app->context ? 0 : -1;
}

static inline int end_application(void **state) {
    application *app = *state;
    td_context_destroy(app->context);
    wgpuQueueRelease(app->queue);
    wgpuDeviceRelease(app->device);
    wgpuAdapterRelease(app->adapter);
    wgpuInstanceRelease(app->instance);
    free(app);
    return 0;
}

enum { USUAL = TD_USAGE_STORAGE | TD_USAGE_COPY_SRC | TD_USAGE_COPY_DST };

static inline WGPUBuffer make_buffer(const application *app, uint32_t usage, const void *data, size_t size) {
    WGPUBuffer buffer =
        wgpuDeviceCreateBuffer(app->device, &(WGPUBufferDescriptor){.usage = usage, .size = size});
    if (data) wgpuQueueWriteBuffer(app->queue, buffer, 0, data, size);
    return buffer;
}

static inline WGPUCommandEncoder new_encoder(const application *app) {
    return wgpuDeviceCreateCommandEncoder(app->device, NULL);
}

static inline void submit(const application *app, WGPUCommandEncoder encoder) {
    WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, NULL);
    wgpuQueueSubmit(app->queue, 1, &commands);
    wgpuCommandBufferRelease(commands);
    wgpuCommandEncoderRelease(encoder);
}

static inline void ignore_mapping(WGPUMapAsyncStatus status, WGPUStringView text, void *first, void *second) {
    (void)status, (void)text, (void)first, (void)second;
}

/// Reads a buffer that has the usage map_read, and releases it.
static inline void take_mapped(const application *app, WGPUBuffer buffer, void *into, size_t size) {
    wgpuBufferMapAsync(
        buffer, WGPUMapMode_Read, 0, size,
        (WGPUBufferMapCallbackInfo){.mode = WGPUCallbackMode_AllowSpontaneous, .callback = ignore_mapping});
    wgpuDevicePoll(app->device, true, NULL);
    memcpy(into, wgpuBufferGetConstMappedRange(buffer, 0, size), size);
    wgpuBufferRelease(buffer);
}

/// Looks at a buffer without Treadle.
static inline void assert_buffer_holds(const application *app, WGPUBuffer buffer, uint64_t offset,
                                       const void *expected, size_t size) {
    WGPUBuffer staging = make_buffer(app, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst, NULL, size);
    WGPUCommandEncoder encoder = new_encoder(app);
    wgpuCommandEncoderCopyBufferToBuffer(encoder, buffer, offset, staging, 0, size);
    submit(app, encoder);
    void *got = malloc(size);
    take_mapped(app, staging, got, size);
    assert_memory_equal(got, expected, size);
    free(got);
}

static inline void assert_tensor_holds(application *app, td_tensor *x, const void *expected, size_t size) {
    void *got = malloc(size + 1);
    SUCCEEDS(app, td_read(x, got, size, &app->error));
    assert_memory_equal(got, expected, size);
    free(got);
}

#define FLOATS(...) (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__})
#define WORDS(...) (const int32_t[]){__VA_ARGS__}, sizeof((const int32_t[]){__VA_ARGS__})
#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

static inline td_stats stats_of(const td_context *context) {
    td_stats stats = {.struct_size = sizeof stats};
    td_context_stats(context, &stats);
    return stats;
}
