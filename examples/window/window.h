// A square GLFW window with a WebGPU surface.
#pragma once

#include <stdbool.h>
#include <treadle.h>
#include <webgpu.h>

typedef struct {
    struct GLFWwindow *glfw;
    WGPUSurface surface;
    WGPUSurfaceConfiguration configuration;
} window;

/// False if there is no display that the device can draw to.
bool window_open(window *w, const td_device_handles *gpu, int side);

/// The texture to draw the next frame into; NULL once the window has been closed.
WGPUTexture window_begin_frame(window *w);
void window_end_frame(window *w, WGPUTexture frame);
void window_close(window *w);
