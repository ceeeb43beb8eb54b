// Stretches a texture over a render target. A surface need not allow copies, but can always be drawn to.
#pragma once

#include <webgpu.h>

typedef struct {
    WGPURenderPipeline pipeline;
    WGPUBindGroup group;
} blit;

blit blit_create(WGPUDevice device, WGPUTexture source, WGPUTextureFormat target_format);
void blit_encode(const blit *self, WGPUCommandEncoder encoder, WGPUTexture target);
void blit_destroy(blit *self);
