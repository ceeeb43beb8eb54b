// The device interface on webgpu.h.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "gpu/webgpu/native.h"

// Version 29 renamed it.
#ifndef WGPU_PASS_TIMESTAMP_WRITES_INIT
typedef WGPUComputePassTimestampWrites WGPUPassTimestampWrites;
#endif

typedef struct {
    WGPUBindGroupLayout group;
    WGPUPipelineLayout pipeline;
} layout;

typedef struct {
    WGPUComputePipeline pipeline;
    WGPUBindGroupLayout group_layout; ///< Borrowed from the device's layouts.
} kernel;

static void destroy_layout(tdi_native *native, layout *old) {
    wgpuPipelineLayoutRelease(old->pipeline);
    wgpuBindGroupLayoutRelease(old->group);
    tdi_free(native->base.allocator, old);
}

static void native_close(td_device *device) {
    tdi_native *native = tdi_native_of(device);
    for (tdi_entry *entry = native->layouts.oldest; entry; entry = entry->newer)
        destroy_layout(native, entry->value);
    tdi_map_free(&native->layouts);
    tdi_native_drop_staging(native);
    if (native->last_encoder) wgpuCommandEncoderRelease(native->last_encoder);
    if (native->timestamps) wgpuQuerySetRelease(native->timestamps);
    if (native->queue) wgpuQueueRelease(native->queue);
    if (native->device) wgpuDeviceRelease(native->device);
    if (native->adapter) wgpuAdapterRelease(native->adapter);
    if (native->instance) wgpuInstanceRelease(native->instance);
    tdi_free(device->allocator, native);
}

// Never destroyed, since submitting work that uses a destroyed buffer ends the process.
static void native_release(td_device *device, td_object_kind kind, void *object) {
    if (!object) return;
    if (kind == TD_OBJECT_BUFFER) {
        wgpuBufferRelease(object);
    } else if (kind == TD_OBJECT_GROUP) {
        wgpuBindGroupRelease(object);
    } else if (kind == TD_OBJECT_TEXTURE) {
        wgpuTextureRelease(object);
    } else if (kind == TD_OBJECT_ENCODER) {
        wgpuCommandEncoderRelease(object);
    } else if (kind == TD_OBJECT_PREPARED) {
        wgpuCommandBufferRelease(object);
    } else {
        kernel *old = object;
        if (old->pipeline) wgpuComputePipelineRelease(old->pipeline);

        tdi_free(device->allocator, old);
    }
}

static void *native_create_buffer(td_device *device, uint64_t size, uint32_t usage, const char *label,
                                  td_error *error) {
    tdi_native *native = tdi_native_of(device);
    tdi_scope_open(native);
    WGPUBuffer buffer = wgpuDeviceCreateBuffer(
        native->device, &(WGPUBufferDescriptor){.label = tdi_label(label), .usage = usage, .size = size});
    td_status status = tdi_scope_close(native, "buffer", NULL, error);
    if (status == TD_OK) return buffer;
    if (status == TD_ERROR_MEMORY)
        tdi_fail(error, status, "out of device memory for a buffer of %" PRIu64 " bytes", size);
    native_release(device, TD_OBJECT_BUFFER, buffer);
    return NULL;
}

// An automatic layout would drop unused bindings, and then refuse the bind group.
static WGPUBindGroupLayout create_group_layout(tdi_native *native, const td_pipeline_desc *desc) {
    WGPUBindGroupLayoutEntry entries[1 + TDI_MAX_BINDINGS] = {
        {.visibility = WGPUShaderStage_Compute,
         .buffer = {.type = WGPUBufferBindingType_Uniform,
                    .hasDynamicOffset = true,
                    .minBindingSize = TDI_MAX_UNIFORM_BYTES}}};
    for (uint32_t i = 0; i < desc->binding_count; i++)
        entries[i + 1] = (WGPUBindGroupLayoutEntry){
            .binding = i + 1,
            .visibility = WGPUShaderStage_Compute,
            .buffer.type = desc->writable >> i & 1 ? WGPUBufferBindingType_Storage
                                                   : WGPUBufferBindingType_ReadOnlyStorage};
    return wgpuDeviceCreateBindGroupLayout(
        native->device,
        &(WGPUBindGroupLayoutDescriptor){.entryCount = desc->binding_count + 1, .entries = entries});
}

// Pipelines share their layout objects, since wgpu binds the group anew whenever that object changes.
static const layout *layout_for(tdi_native *native, const td_pipeline_desc *desc, td_error *error) {
    uint32_t key[] = {desc->binding_count, desc->writable};
    tdi_entry *entry = tdi_map_find(&native->layouts, key, sizeof key);
    if (entry) return entry->value;
    layout *made = tdi_alloc(native->base.allocator, sizeof *made);
    if (!made) return tdi_fail_memory(error, desc->name), NULL;
    tdi_scope_open(native);
    made->group = create_group_layout(native, desc);
    made->pipeline = wgpuDeviceCreatePipelineLayout(
        native->device,
        &(WGPUPipelineLayoutDescriptor){.bindGroupLayoutCount = 1, .bindGroupLayouts = &made->group});
    if (tdi_scope_close(native, desc->name, NULL, error) == TD_OK) {
        if (tdi_map_add(&native->layouts, key, sizeof key, made)) return made;
        tdi_fail_memory(error, desc->name);
    }
    destroy_layout(native, made);
    return NULL;
}

static td_status check_text(const td_pipeline_desc *desc, td_error *error) {
    size_t valid = tdi_utf8_prefix(desc->wgsl);
    if (!desc->wgsl[valid]) return TD_OK;
    tdi_fail(error, TD_ERROR_COMPILE, "%s: the source is not UTF-8", desc->name);
    for (size_t i = 0; error && i <= valid; i++) error->line += i == valid || desc->wgsl[i] == '\n';
    return TD_ERROR_COMPILE;
}

static void *native_create_pipeline(td_device *device, const td_pipeline_desc *desc, td_error *error) {
    tdi_native *native = tdi_native_of(device);
    const layout *shared = check_text(desc, error) == TD_OK ? layout_for(native, desc, error) : NULL;
    if (!shared) return NULL;
    kernel *made = tdi_alloc(device->allocator, sizeof *made);
    if (!made) return tdi_fail_memory(error, desc->name), NULL;
    WGPUStringView label = tdi_label(desc->name);
    WGPUShaderSourceWGSL source = {.chain.sType = WGPUSType_ShaderSourceWGSL,
                                   .code = {desc->wgsl, strlen(desc->wgsl)}};

    tdi_scope_open(native);
    WGPUShaderModule module = wgpuDeviceCreateShaderModule(
        native->device, &(WGPUShaderModuleDescriptor){.nextInChain = &source.chain, .label = label});
    made->group_layout = shared->group;
    made->pipeline = wgpuDeviceCreateComputePipeline(
        native->device,
        &(WGPUComputePipelineDescriptor){.label = label,
                                         .layout = shared->pipeline,
                                         .compute = {.module = module, .entryPoint = tdi_label("main")}});
    wgpuShaderModuleRelease(module);
    if (tdi_scope_close(native, desc->name, desc->wgsl, error) == TD_OK) return made;
    native_release(device, TD_OBJECT_PIPELINE, made);
    return NULL;
}

static void *native_create_group(td_device *device, void *pipeline, const td_group_entry *entries,
                                 uint32_t count, td_error *error) {
    tdi_native *native = tdi_native_of(device);
    WGPUBindGroupEntry bound[1 + TDI_MAX_BINDINGS];
    for (uint32_t i = 0; i < count; i++)
        bound[i] = (WGPUBindGroupEntry){
            .binding = i, .buffer = entries[i].buffer, .offset = entries[i].offset, .size = entries[i].size};
    tdi_scope_open(native);
    WGPUBindGroup group = wgpuDeviceCreateBindGroup(
        native->device, &(WGPUBindGroupDescriptor){.layout = ((kernel *)pipeline)->group_layout,
                                                   .entryCount = count,
                                                   .entries = bound});
    if (tdi_scope_close(native, "bind", NULL, error) == TD_OK) return group;
    native_release(device, TD_OBJECT_GROUP, group);
    return NULL;
}

// Encodes dispatches into one pass, from `command` up to another kind or `end`, and returns where it stopped.
static const td_command *encode_pass(WGPUCommandEncoder encoder, const WGPUComputePassDescriptor *desc,
                                     const td_command *command, const td_command *end) {
    WGPUComputePassEncoder pass = wgpuCommandEncoderBeginComputePass(encoder, desc);
    for (const kernel *current = NULL; command < end && command->kind == TD_COMMAND_DISPATCH; command++) {
        if (command->first != current) {
            current = command->first;
            wgpuComputePassEncoderSetPipeline(pass, current->pipeline);
        }
        wgpuComputePassEncoderSetBindGroup(pass, 0, command->second, 1, &command->uniform_offset);
        wgpuComputePassEncoderDispatchWorkgroups(pass, command->grid[0], command->grid[1], command->grid[2]);
    }
    wgpuComputePassEncoderEnd(pass);
    wgpuComputePassEncoderRelease(pass);
    return command;
}

static void encode_texture(WGPUCommandEncoder encoder, const td_texture_copy *copy, WGPUBuffer buffer) {
    WGPUTexelCopyBufferInfo rows = {
        .layout = {.offset = copy->offset, .bytesPerRow = copy->row_bytes, .rowsPerImage = copy->height},
        .buffer = buffer};
    WGPUTexelCopyTextureInfo texels = {.texture = copy->texture,
                                       .mipLevel = copy->mip_level,
                                       .origin = {0, copy->first_row, copy->first_layer},
                                       .aspect = copy->depth_only ? WGPUTextureAspect_DepthOnly
                                                                  : WGPUTextureAspect_All};
    WGPUExtent3D extent = {copy->width, copy->height, copy->layers};
    if (copy->to_texture)
        wgpuCommandEncoderCopyBufferToTexture(encoder, &rows, &texels, &extent);
    else
        wgpuCommandEncoderCopyTextureToBuffer(encoder, &texels, &rows, &extent);
}

static void encode(tdi_native *native, WGPUCommandEncoder encoder, const td_command_list *list) {
    WGPUPassTimestampWrites timing = {.querySet = native->timestamps};
    WGPUComputePassDescriptor pass = {.label = tdi_label(list->label),
                                      .timestampWrites = list->timestamps ? &timing : NULL};
    uint32_t ticks = 0;
    for (const td_command *command = list->commands, *end = command + list->count; command < end;) {
        if (command->kind == TD_COMMAND_CLEAR) {
            wgpuCommandEncoderClearBuffer(encoder, command->second, command->target_offset, command->size);
            command++;
            continue;
        }
        if (command->kind == TD_COMMAND_TEXTURE) {
            encode_texture(encoder, command->first, command->second);
            command++;
            continue;
        }
        if (command->kind == TD_COMMAND_COPY) {
            wgpuCommandEncoderCopyBufferToBuffer(encoder, command->first, command->source_offset,
                                                 command->second, command->target_offset, command->size);
            command++;
            continue;
        }
        timing.beginningOfPassWriteIndex = ticks++;
        timing.endOfPassWriteIndex = ticks++;
        command = encode_pass(encoder, &pass, command, list->timestamps ? command + 1 : end);
    }
    if (list->timestamps)
        wgpuCommandEncoderResolveQuerySet(encoder, native->timestamps, 0, ticks, list->timestamps, 0);
}

// Closes the scope that the encoder was made in, and submits only if that caught nothing.
static td_status finish(tdi_native *native, WGPUCommandEncoder encoder, WGPUCommandBuffer prepared,
                        const char *op, td_error *error) {
    WGPUCommandBuffer commands[] = {wgpuCommandEncoderFinish(encoder, NULL), prepared};
    wgpuCommandEncoderRelease(encoder);
    td_status status = tdi_scope_close(native, op, NULL, error);
    if (status == TD_OK)
        native->last_submission = wgpuQueueSubmitForIndex(native->queue, prepared ? 2 : 1, commands);
    wgpuCommandBufferRelease(commands[0]);
    return status;
}

static td_status native_submit(td_device *device, const td_command_list *list, td_error *error) {
    tdi_native *native = tdi_native_of(device);
    if (list->encoder && !list->count) return TD_OK;
    tdi_scope_open(native);
    if (list->encoder) {
        encode(native, list->encoder, list);
        return tdi_scope_close(native, "program_encode", NULL, error);
    }
    if (list->timestamps && !native->timestamps)
        native->timestamps = wgpuDeviceCreateQuerySet(
            native->device,
            &(WGPUQuerySetDescriptor){.type = WGPUQueryType_Timestamp, .count = 2 * TD_MAX_TIMED});
    // Even an empty list makes an encoder, which is how a loss shows before the submit.
    WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(native->device, NULL);
    if (list->count) encode(native, encoder, list);
    return finish(native, encoder, list->prepared, "submit", error);
}

static void *native_prepare(td_device *device, const td_command_list *list) {
    tdi_native *native = tdi_native_of(device);
    tdi_scope_open(native);
    WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(native->device, NULL);
    encode(native, encoder, list);
    WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, NULL);
    wgpuCommandEncoderRelease(encoder);
    if (tdi_scope_close(native, "prepare", NULL, NULL) == TD_OK) return commands;
    wgpuCommandBufferRelease(commands);
    return NULL;
}

static void native_poll(td_device *device) { wgpuDevicePoll(tdi_native_of(device)->device, false, NULL); }

static void native_wait(td_device *device, const td_mapping *mapping) {
    wgpuDevicePoll(tdi_native_of(device)->device, true, mapping ? &mapping->submission : NULL);
}

static void native_adopt_buffer(td_device *device, void *buffer, uint64_t *size, uint32_t *usage) {
    (void)device;
    wgpuBufferAddRef(buffer);
    *size = wgpuBufferGetSize(buffer);
    *usage = (uint32_t)wgpuBufferGetUsage(buffer);
}

static const char *format_of(WGPUTexture texture) {
    switch (wgpuTextureGetFormat(texture)) {
    case WGPUTextureFormat_RGBA8Unorm: return "rgba8unorm";
    case WGPUTextureFormat_RGBA8UnormSrgb: return "rgba8unorm-srgb";
    case WGPUTextureFormat_BGRA8Unorm: return "bgra8unorm";
    case WGPUTextureFormat_BGRA8UnormSrgb: return "bgra8unorm-srgb";
    case WGPUTextureFormat_R32Float: return "r32float";
    case WGPUTextureFormat_RGBA16Float: return "rgba16float";
    case WGPUTextureFormat_RGBA32Float: return "rgba32float";
    default: return "";
    }
}

static void native_describe_texture(td_device *device, void *texture, td_texture_info *info) {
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
    snprintf(info->format, sizeof info->format, "%s", format_of(texture));
}

static void native_retain(td_device *device, td_object_kind kind, void *object) {
    (void)device;
    if (kind == TD_OBJECT_TEXTURE)
        wgpuTextureAddRef(object);
    else
        wgpuCommandEncoderAddRef(object);
}

static bool native_is_same_encoder(td_device *device, void *encoder) {
    tdi_native *native = tdi_native_of(device);
    if (encoder == native->last_encoder) return true;
    if (native->last_encoder) wgpuCommandEncoderRelease(native->last_encoder);
    wgpuCommandEncoderAddRef(native->last_encoder = encoder);
    return false;
}

const td_device_calls tdi_native_calls = {
    TDI_CALLS_HEADER,
    .close = native_close,
    .create_buffer = native_create_buffer,
    .release = native_release,
    .write = tdi_native_write,
    .submit = native_submit,
    .create_pipeline = native_create_pipeline,
    .create_group = native_create_group,
    .map = tdi_native_map,
    .read_mapped = tdi_native_read_mapped,
    .unmap = tdi_native_unmap,
    .poll = native_poll,
    .wait = native_wait,
    .adopt_buffer = native_adopt_buffer,
    .describe_texture = native_describe_texture,
    .retain = native_retain,
    .is_same_encoder = native_is_same_encoder,
    .prepare = native_prepare,
};
