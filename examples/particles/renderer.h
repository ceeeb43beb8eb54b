// The application's own drawing, which knows nothing of Treadle.
#pragma once

#include <webgpu.h>

/// Draws vertices of four floats, a position and a speed, as glowing points.
WGPURenderPipeline create_renderer(WGPUDevice device, WGPUTextureFormat format);
void draw_points(WGPURenderPipeline renderer, WGPUCommandEncoder encoder, WGPUTexture target,
                 WGPUBuffer vertices, uint32_t count);
