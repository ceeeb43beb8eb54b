#include "window.h"

#define GLFW_INCLUDE_NONE
#define GLFW_EXPOSE_NATIVE_X11
#include <GLFW/glfw3.h>
#include <GLFW/glfw3native.h>

static bool choose_format(window *w, WGPUAdapter adapter) {
    WGPUSurfaceCapabilities offered = {0};
    if (wgpuSurfaceGetCapabilities(w->surface, adapter, &offered) != WGPUStatus_Success) return false;
    // Without sRGB encoding the window looks as the PNG frames do.
    for (size_t i = 0; i < offered.formatCount; i++)
        if (i == 0 || offered.formats[i] == WGPUTextureFormat_BGRA8Unorm)
            w->configuration.format = offered.formats[i];
    bool found = offered.formatCount > 0;
    wgpuSurfaceCapabilitiesFreeMembers(offered);
    return found;
}

bool window_open(window *w, const td_device_handles *gpu, int side) {
    *w = (window){.configuration = {.device = gpu->device,
                                    .usage = WGPUTextureUsage_RenderAttachment,
                                    .width = (uint32_t)side,
                                    .height = (uint32_t)side,
                                    .presentMode = WGPUPresentMode_Fifo}};
    if (!glfwInit()) return false;
    glfwWindowHint(GLFW_CLIENT_API, GLFW_NO_API);
    glfwWindowHint(GLFW_RESIZABLE, GLFW_FALSE);
    w->glfw = glfwGetX11Display() ? glfwCreateWindow(side, side, "Treadle", NULL, NULL) : NULL;
    if (w->glfw) {
        WGPUSurfaceSourceXlibWindow source = {.chain.sType = WGPUSType_SurfaceSourceXlibWindow,
                                              .display = glfwGetX11Display(),
                                              .window = glfwGetX11Window(w->glfw)};
        w->surface =
            wgpuInstanceCreateSurface(gpu->instance, &(WGPUSurfaceDescriptor){.nextInChain = &source.chain});
    }
    if (w->surface && choose_format(w, gpu->adapter)) {
        wgpuSurfaceConfigure(w->surface, &w->configuration);
        return true;
    }
    window_close(w);
    return false;
}

WGPUTexture window_begin_frame(window *w) {
    for (glfwPollEvents(); !glfwWindowShouldClose(w->glfw); glfwPollEvents()) {
        WGPUSurfaceTexture frame = {0};
        wgpuSurfaceGetCurrentTexture(w->surface, &frame);
        if (frame.status == WGPUSurfaceGetCurrentTextureStatus_SuccessOptimal ||
            frame.status == WGPUSurfaceGetCurrentTextureStatus_SuccessSuboptimal)
            return frame.texture;
        // A tiling window manager resizes a window that asked not to be.
        int width, height;
        glfwGetFramebufferSize(w->glfw, &width, &height);
        if (width == 0 || height == 0) continue;
        w->configuration.width = (uint32_t)width;
        w->configuration.height = (uint32_t)height;
        wgpuSurfaceConfigure(w->surface, &w->configuration);
    }
    return NULL;
}

void window_end_frame(window *w, WGPUTexture frame) {
    wgpuSurfacePresent(w->surface);
    wgpuTextureRelease(frame);
}

void window_close(window *w) {
    if (w->surface) wgpuSurfaceRelease(w->surface);
    glfwTerminate();
    *w = (window){0};
}
