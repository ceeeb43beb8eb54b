// The device interface on webgpu.h.
#include <inttypes.h>

#include "gpu/webgpu/native.h"

#if TDI_WGPU_VERSION < 29
typedef WGPUComputePassTimestampWrites WGPUPassTimestampWrites;
#endif

static void native_close(td_device *device) {
    tdi_native *native = tdi_native_of(device);
    tdi_native_drop_layouts(native);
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
        tdi_native_release_pipeline(tdi_native_of(device), object);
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

static WGPUTextureView view_depth(const td_group_entry *entry) {
    return wgpuTextureCreateView(entry->texture,
                                 &(WGPUTextureViewDescriptor){.dimension = WGPUTextureViewDimension_2D,
                                                              .baseMipLevel = entry->mip_level,
                                                              .mipLevelCount = 1,
                                                              .baseArrayLayer = entry->layer,
                                                              .arrayLayerCount = 1,
                                                              .aspect = WGPUTextureAspect_DepthOnly});
}

static void *native_create_group(td_device *device, void *pipeline, const td_group_entry *entries,
                                 uint32_t count, td_error *error) {
    tdi_native *native = tdi_native_of(device);
    WGPUBindGroupEntry bound[2 + TDI_MAX_BINDINGS];
    tdi_scope_open(native);
    for (uint32_t i = 0; i < count; i++)
        bound[i] = (WGPUBindGroupEntry){.binding = i,
                                        .buffer = entries[i].buffer,
                                        .offset = entries[i].offset,
                                        .size = entries[i].size,
                                        .textureView = entries[i].texture ? view_depth(&entries[i]) : NULL};
    WGPUBindGroup group = wgpuDeviceCreateBindGroup(
        native->device, &(WGPUBindGroupDescriptor){.layout = ((tdi_native_kernel *)pipeline)->group_layout,
                                                   .entryCount = count,
                                                   .entries = bound});
    for (uint32_t i = 0; i < count; i++)
        if (bound[i].textureView) wgpuTextureViewRelease(bound[i].textureView);
    if (tdi_scope_close(native, "bind", NULL, error) == TD_OK) return group;
    native_release(device, TD_OBJECT_GROUP, group);
    return NULL;
}

// Encodes dispatches into one pass, from `command` up to another kind or `end`, and returns where it stopped.
static const td_command *encode_pass(WGPUCommandEncoder encoder, const WGPUComputePassDescriptor *desc,
                                     const td_command *command, const td_command *end) {
    WGPUComputePassEncoder pass = wgpuCommandEncoderBeginComputePass(encoder, desc);
    for (const tdi_native_kernel *current = NULL; command < end && command->kind == TD_COMMAND_DISPATCH;
         command++) {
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

static void native_set_error_handler(td_device *device, void (*handler)(void *user, const td_error *error),
                                     void *user) {
    tdi_native_of(device)->error_handler = handler;
    tdi_native_of(device)->error_user = user;
}

static bool native_shares_device(td_device *device, td_device *other) {
    return device->device == other->device;
}

const td_device_calls tdi_native_calls = {
    TDI_CALLS_HEADER,
    .close = native_close,
    .create_buffer = native_create_buffer,
    .release = native_release,
    .write = tdi_native_write,
    .submit = native_submit,
    .create_pipeline = tdi_native_create_pipeline,
    .await_pipeline = tdi_native_await_pipeline,
    .create_group = native_create_group,
    .map = tdi_native_map,
    .read_mapped = tdi_native_read_mapped,
    .unmap = tdi_native_unmap,
    .poll = native_poll,
    .wait = native_wait,
    .adopt_buffer = native_adopt_buffer,
    .describe_texture = tdi_native_describe_texture,
    .retain = native_retain,
    .is_same_encoder = native_is_same_encoder,
    .prepare = native_prepare,
    .set_error_handler = native_set_error_handler,
    .shares_device = native_shares_device,
};
