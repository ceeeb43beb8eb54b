// The code of docs/sharing-a-device.md. A first context stands in for the application that made the device.
#include <stdio.h>
#include <treadle.h>
#include <webgpu.h>

enum { VERTICES = 100 };

typedef struct {
    float position[3], colour[4];
} vertex;

typedef struct {
    td_tensor *positions, *wind;
} scene;

static td_context *adopt(WGPUAdapter adapter, WGPUDevice device, td_error *error) {
    td_context_desc desc = {.struct_size = sizeof desc, .adapter = adapter, .device = device};
    return td_context_create(&desc, error);
}

static td_tensor *import_positions(td_context *context, WGPUBuffer vertices) {
    td_buffer_view view = {
        .struct_size = sizeof view,
        .buffer = vertices,
        .byte_offset = offsetof(vertex, position),
        .dtype = TD_F32,
        .shape = TD_DIMS(VERTICES, 3),
        .strides = TD_DIMS(sizeof(vertex) / sizeof(float), 1),
    };
    return td_import(context, &view);
}

static td_status blow(td_context *context, void *user, td_error *error) {
    (void)context;
    scene *s = user;
    return td_assign(s->positions, td_add(s->positions, s->wind), error);
}

static td_status frame(scene *s, td_program *program, WGPUCommandEncoder encoder, td_error *error) {
    const float wind[3] = {0.5f, 0, 0};
    td_status status = td_write(s->wind, wind, sizeof wind, error);
    return status != TD_OK ? status : td_program_encode(program, encoder, error);
}

static td_status export_indices(td_context *context, td_buffer_view *view, td_error *error) {
    *view = (td_buffer_view){.struct_size = sizeof *view};
    return td_export(td_iota(context, TD_U32, TD_DIMS(VERTICES)), TD_USAGE_INDEX, view, error);
}

static bool run(td_context *context, const td_device_handles *gpu, td_error *error) {
    WGPUBufferDescriptor desc = {.size = VERTICES * sizeof(vertex),
                                 .usage = WGPUBufferUsage_Vertex | WGPUBufferUsage_Storage};
    WGPUBuffer vertices = wgpuDeviceCreateBuffer(gpu->device, &desc);
    scene s = {import_positions(context, vertices), td_variable(td_zeros(context, TD_F32, TD_DIMS(3)))};
    wgpuBufferRelease(vertices);
    td_program *program = td_record(context, blow, &s, error);

    WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(gpu->device, NULL);
    bool ok = program && frame(&s, program, encoder, error) == TD_OK;
    WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, NULL);
    wgpuQueueSubmit(gpu->queue, 1, &commands);
    wgpuCommandBufferRelease(commands);
    wgpuCommandEncoderRelease(encoder);
    td_program_destroy(program);

    float moved = 0;
    td_buffer_view indices;
    ok = ok && td_read(td_sum(s.positions, TD_ALL_AXES, false), &moved, sizeof moved, error) == TD_OK &&
         export_indices(context, &indices, error) == TD_OK;
    return ok && moved == 0.5f * VERTICES && indices.byte_size == VERTICES * sizeof(uint32_t);
}

int main(void) {
    td_error error = {.message = "a result is wrong"};
    td_device_handles gpu = {.struct_size = sizeof gpu};
    td_context *owner = td_context_create(NULL, &error), *context = NULL;
    if (owner && td_context_lend(owner, &gpu, &error) == TD_OK)
        context = adopt(gpu.adapter, gpu.device, &error);
    bool ok = context && run(context, &gpu, &error);
    puts(ok ? "the vertices have moved" : error.message);
    td_context_destroy(context);
    td_context_destroy(owner);
    return !ok;
}
