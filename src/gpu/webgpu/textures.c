// What webgpu.h tells of a texture.
#include <stdio.h>

#include "gpu/webgpu/native.h"

#define FORMAT(name)                                                                                         \
    { WGPUTextureFormat_##name, #name }

// WebGPU's names, but for their case.
static const struct {
    uint32_t format;
    const char *name;
} formats[] = {
    FORMAT(R8Unorm),      FORMAT(R8Snorm),       FORMAT(R8Uint),       FORMAT(R8Sint),
    FORMAT(RG8Unorm),     FORMAT(RG8Snorm),      FORMAT(RG8Uint),      FORMAT(RG8Sint),
    FORMAT(RGBA8Unorm),   FORMAT(RGBA8Snorm),    FORMAT(RGBA8Uint),    FORMAT(RGBA8Sint),
    FORMAT(BGRA8Unorm),   FORMAT(R16Uint),       FORMAT(R16Sint),      FORMAT(R16Float),
    FORMAT(RG16Uint),     FORMAT(RG16Sint),      FORMAT(RG16Float),    FORMAT(RGBA16Uint),
    FORMAT(RGBA16Sint),   FORMAT(RGBA16Float),   FORMAT(R32Uint),      FORMAT(R32Sint),
    FORMAT(R32Float),     FORMAT(RG32Uint),      FORMAT(RG32Sint),     FORMAT(RG32Float),
    FORMAT(RGBA32Uint),   FORMAT(RGBA32Sint),    FORMAT(RGBA32Float),  FORMAT(RGB10A2Uint),
    FORMAT(RGB10A2Unorm), FORMAT(RG11B10Ufloat), FORMAT(RGB9E5Ufloat), FORMAT(Stencil8),
    FORMAT(Depth16Unorm), FORMAT(Depth24Plus),   FORMAT(Depth32Float),
};

static const char *name_of(WGPUTextureFormat format) {
    for (size_t i = 0; i < TDI_COUNT(formats); i++)
        if (formats[i].format == (uint32_t)format) return formats[i].name;
    switch ((uint32_t)format) {
    case WGPUTextureFormat_RGBA8UnormSrgb: return "rgba8unorm-srgb";
    case WGPUTextureFormat_BGRA8UnormSrgb: return "bgra8unorm-srgb";
    case WGPUTextureFormat_Depth24PlusStencil8: return "depth24plus-stencil8";
    case WGPUTextureFormat_Depth32FloatStencil8: return "depth32float-stencil8";
#if TDI_WGPU_VERSION < 29
    case WGPUNativeTextureFormat_R16Unorm: return "r16unorm";
    case WGPUNativeTextureFormat_R16Snorm: return "r16snorm";
    case WGPUNativeTextureFormat_Rg16Unorm: return "rg16unorm";
    case WGPUNativeTextureFormat_Rg16Snorm: return "rg16snorm";
    case WGPUNativeTextureFormat_Rgba16Unorm: return "rgba16unorm";
    case WGPUNativeTextureFormat_Rgba16Snorm: return "rgba16snorm";
#else
    case WGPUTextureFormat_R16Unorm: return "r16unorm";
    case WGPUTextureFormat_R16Snorm: return "r16snorm";
    case WGPUTextureFormat_RG16Unorm: return "rg16unorm";
    case WGPUTextureFormat_RG16Snorm: return "rg16snorm";
    case WGPUTextureFormat_RGBA16Unorm: return "rgba16unorm";
    case WGPUTextureFormat_RGBA16Snorm: return "rgba16snorm";
#endif
    default: return "compressed or planar";
    }
}

void tdi_native_describe_texture(td_device *device, void *texture, td_texture_info *info) {
    (void)device;
    WGPUTextureDimension dimension = wgpuTextureGetDimension(texture);
    *info = (td_texture_info){.usage = (uint32_t)wgpuTextureGetUsage(texture),
                              .width = wgpuTextureGetWidth(texture),
                              .height = wgpuTextureGetHeight(texture),
                              .layers = wgpuTextureGetDepthOrArrayLayers(texture),
                              .mip_levels = wgpuTextureGetMipLevelCount(texture),
                              .samples = wgpuTextureGetSampleCount(texture),
                              .dimensions = dimension == WGPUTextureDimension_1D   ? 1
                                            : dimension == WGPUTextureDimension_3D ? 3
                                                                                   : 2};
    snprintf(info->format, sizeof info->format, "%s", name_of(wgpuTextureGetFormat(texture)));
    for (char *letter = info->format; *letter; letter++)
        if (*letter >= 'A' && *letter <= 'Z') *letter += 'a' - 'A';
}
