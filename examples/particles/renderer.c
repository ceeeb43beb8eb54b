#include "renderer.h"

// The camera looks along (1, 1, 1), about which the flow has a threefold symmetry.
static const char shader[] =
    "struct Point { @builtin(position) place: vec4<f32>, @location(0) colour: vec3<f32> }\n"
    "@vertex fn vertex(@location(0) position: vec3<f32>, @location(1) speed: f32) -> Point {\n"
    "    let right = dot(position, normalize(vec3(1.0, -1.0, 0.0)));\n"
    "    let up = dot(position, normalize(vec3(1.0, 1.0, -2.0)));\n"
    "    let heat = saturate(speed / 1.2);\n"
    "    return Point(vec4(right / 4.4, up / 4.4, 0.5, 1.0), mix(vec3(0.03, 0.10, 0.25), vec3(0.30, 0.13, "
    "0.04), heat));\n"
    "}\n"
    "@fragment fn fragment(point: Point) -> @location(0) vec4<f32> { return vec4(point.colour, 0.0); }\n";

static WGPUStringView text(const char *string) { return (WGPUStringView){string, WGPU_STRLEN}; }

WGPURenderPipeline create_renderer(WGPUDevice device, WGPUTextureFormat format) {
    WGPUShaderSourceWGSL source = {.chain.sType = WGPUSType_ShaderSourceWGSL, .code = text(shader)};
    WGPUShaderModule module =
        wgpuDeviceCreateShaderModule(device, &(WGPUShaderModuleDescriptor){.nextInChain = &source.chain});
    WGPUVertexAttribute attributes[] = {
        {.format = WGPUVertexFormat_Float32x3, .offset = 0, .shaderLocation = 0},
        {.format = WGPUVertexFormat_Float32, .offset = 3 * sizeof(float), .shaderLocation = 1}};
    WGPUVertexBufferLayout layout = {.stepMode = WGPUVertexStepMode_Vertex,
                                     .arrayStride = 4 * sizeof(float),
                                     .attributeCount = 2,
                                     .attributes = attributes};
    WGPUBlendComponent add = {WGPUBlendOperation_Add, WGPUBlendFactor_One, WGPUBlendFactor_One};
    WGPUColorTargetState target = {
        .format = format, .blend = &(WGPUBlendState){add, add}, .writeMask = WGPUColorWriteMask_All};
    WGPUFragmentState fragment = {
        .module = module, .entryPoint = text("fragment"), .targetCount = 1, .targets = &target};
    WGPURenderPipelineDescriptor desc = {
        .vertex = {.module = module, .entryPoint = text("vertex"), .bufferCount = 1, .buffers = &layout},
        .primitive.topology = WGPUPrimitiveTopology_PointList,
        .multisample = {.count = 1, .mask = ~0u},
        .fragment = &fragment};
    WGPURenderPipeline renderer = wgpuDeviceCreateRenderPipeline(device, &desc);
    wgpuShaderModuleRelease(module);
    return renderer;
}

void draw_points(WGPURenderPipeline renderer, WGPUCommandEncoder encoder, WGPUTexture target,
                 WGPUBuffer vertices, uint32_t count) {
    WGPURenderPassColorAttachment colour = {.view = wgpuTextureCreateView(target, NULL),
                                            .depthSlice = WGPU_DEPTH_SLICE_UNDEFINED,
                                            .loadOp = WGPULoadOp_Clear,
                                            .storeOp = WGPUStoreOp_Store,
                                            .clearValue = {0, 0, 0, 1}};
    WGPURenderPassEncoder pass = wgpuCommandEncoderBeginRenderPass(
        encoder, &(WGPURenderPassDescriptor){.colorAttachmentCount = 1, .colorAttachments = &colour});
    wgpuRenderPassEncoderSetPipeline(pass, renderer);
    wgpuRenderPassEncoderSetVertexBuffer(pass, 0, vertices, 0, WGPU_WHOLE_SIZE);
    wgpuRenderPassEncoderDraw(pass, count, 1, 0, 0);
    wgpuRenderPassEncoderEnd(pass);
    wgpuRenderPassEncoderRelease(pass);
    wgpuTextureViewRelease(colour.view);
}
