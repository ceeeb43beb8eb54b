#include "blit.h"

// One triangle covers the target.
static const char shader[] = "@group(0) @binding(0) var source: texture_2d<f32>;\n"
                             "@group(0) @binding(1) var linear: sampler;\n"
                             "struct Corner { @builtin(position) place: vec4f, @location(0) uv: vec2f }\n"
                             "@vertex fn corner(@builtin(vertex_index) i: u32) -> Corner {\n"
                             "    let uv = 2 * vec2f(f32(i & 1), f32(i >> 1));\n"
                             "    return Corner(vec4f(2 * uv.x - 1, 1 - 2 * uv.y, 0, 1), uv);\n"
                             "}\n"
                             "@fragment fn colour(at: Corner) -> @location(0) vec4f {\n"
                             "    return textureSample(source, linear, at.uv);\n"
                             "}\n";

blit blit_create(WGPUDevice device, WGPUTexture source, WGPUTextureFormat target_format) {
    WGPUShaderSourceWGSL text = {.chain.sType = WGPUSType_ShaderSourceWGSL, .code = {shader, WGPU_STRLEN}};
    WGPUShaderModule module =
        wgpuDeviceCreateShaderModule(device, &(WGPUShaderModuleDescriptor){.nextInChain = &text.chain});
    WGPUColorTargetState target = {.format = target_format, .writeMask = WGPUColorWriteMask_All};
    WGPUFragmentState fragment = {
        .module = module, .entryPoint = {"colour", WGPU_STRLEN}, .targetCount = 1, .targets = &target};
    WGPURenderPipelineDescriptor pipeline = {
        .vertex = {.module = module, .entryPoint = {"corner", WGPU_STRLEN}},
        .primitive.topology = WGPUPrimitiveTopology_TriangleList,
        .multisample = {.count = 1, .mask = ~0u},
        .fragment = &fragment};
    blit self = {.pipeline = wgpuDeviceCreateRenderPipeline(device, &pipeline)};

    WGPUSamplerDescriptor sampler = {.magFilter = WGPUFilterMode_Linear, .maxAnisotropy = 1};
    WGPUBindGroupEntry entries[] = {{.binding = 0, .textureView = wgpuTextureCreateView(source, NULL)},
                                    {.binding = 1, .sampler = wgpuDeviceCreateSampler(device, &sampler)}};
    WGPUBindGroupLayout layout = wgpuRenderPipelineGetBindGroupLayout(self.pipeline, 0);
    self.group = wgpuDeviceCreateBindGroup(
        device, &(WGPUBindGroupDescriptor){.layout = layout, .entryCount = 2, .entries = entries});
    wgpuBindGroupLayoutRelease(layout);
    wgpuSamplerRelease(entries[1].sampler);
    wgpuTextureViewRelease(entries[0].textureView);
    wgpuShaderModuleRelease(module);
    return self;
}

void blit_encode(const blit *self, WGPUCommandEncoder encoder, WGPUTexture target) {
    WGPURenderPassColorAttachment colour = {.view = wgpuTextureCreateView(target, NULL),
                                            .depthSlice = WGPU_DEPTH_SLICE_UNDEFINED,
                                            .loadOp = WGPULoadOp_Clear,
                                            .storeOp = WGPUStoreOp_Store};
    WGPURenderPassEncoder pass = wgpuCommandEncoderBeginRenderPass(
        encoder, &(WGPURenderPassDescriptor){.colorAttachmentCount = 1, .colorAttachments = &colour});
    wgpuRenderPassEncoderSetPipeline(pass, self->pipeline);
    wgpuRenderPassEncoderSetBindGroup(pass, 0, self->group, 0, NULL);
    wgpuRenderPassEncoderDraw(pass, 3, 1, 0, 0);
    wgpuRenderPassEncoderEnd(pass);
    wgpuRenderPassEncoderRelease(pass);
    wgpuTextureViewRelease(colour.view);
}

void blit_destroy(blit *self) {
    wgpuBindGroupRelease(self->group);
    wgpuRenderPipelineRelease(self->pipeline);
}
