// The device interface on a JavaScript host.
#include <string.h>

#include "base/alloc.h"
#include "gpu/web/host.h"

TDI_EXPORT(tdi_web_mapped) void tdi_web_mapped(tdi_device *device, tdi_mapping *mapping, bool succeeded) {
    atomic_store(&mapping->state, succeeded ? TDI_MAP_DONE : TDI_MAP_FAILED);
    tdi_gpu_poll(device->owner);
}

/// The host follows this with td_poll, outside any call, to fail the reads that are pending.
TDI_EXPORT(tdi_web_failed) void tdi_web_failed(tdi_device *device, const td_error *cause) {
    tdi_device_fail(device, cause);
}

static void web_close(tdi_device *device) {
    tdi_web_attach(NULL);
    tdi_free(device->allocator, device);
}

static void web_release(tdi_device *device, tdi_object_kind kind, void *object) {
    (void)device, (void)kind;
    if (object) tdi_web_release(object);
}

// The host returns NULL only after it has failed the device.
static void *checked(tdi_device *device, void *object, td_error *error) {
    if (!object) tdi_device_check(device, error);
    return object;
}

static void *web_create_buffer(tdi_device *device, uint64_t size, uint32_t usage, const char *label,
                               td_error *error) {
    return checked(device, tdi_web_create_buffer((double)size, usage, label), error);
}

static td_status web_write(tdi_device *device, void *buffer, uint64_t offset, const void *data, size_t size,
                           td_error *error) {
    tdi_web_write(buffer, (double)offset, data, size);
    return tdi_device_check(device, error);
}

static void *web_create_pipeline(tdi_device *device, const tdi_pipeline_desc *desc, td_error *error) {
    return checked(device,
                   tdi_web_create_pipeline(desc->name, desc->wgsl, desc->binding_count, desc->writable,
                                           TDI_MAX_UNIFORM_BYTES),
                   error);
}

static td_status web_check_pipeline(tdi_device *device, void *pipeline, td_error *error) {
    (void)device;
    return tdi_web_check_pipeline(pipeline, error);
}

static void *web_create_group(tdi_device *device, void *pipeline, const tdi_group_entry *entries,
                              uint32_t count, td_error *error) {
    for (const tdi_group_entry *entry = entries; entry < entries + count; entry++)
        tdi_web_bind(entry->buffer, (double)entry->offset, (double)entry->size);
    return checked(device, tdi_web_create_group(pipeline), error);
}

static void encode(const tdi_command *command) {
    if (command->kind == TDI_COMMAND_DISPATCH)
        tdi_web_dispatch(command->first, command->second, command->uniform_offset, command->grid[0],
                         command->grid[1], command->grid[2]);
    else if (command->kind == TDI_COMMAND_COPY)
        tdi_web_copy(command->first, (double)command->source_offset, command->second,
                     (double)command->target_offset, (double)command->size);
    else
        tdi_web_clear(command->second, (double)command->target_offset, (double)command->size);
}

static td_status web_submit(tdi_device *device, const tdi_command_list *list, td_error *error) {
    if (list->encoder && !list->count) return TD_OK;
    tdi_web_begin(list->encoder, list->label, list->timestamps, TDI_MAX_TIMED);
    for (size_t i = 0; i < list->count; i++) encode(&list->commands[i]);
    tdi_web_end();
    return tdi_device_check(device, error);
}

static void web_map(tdi_device *device, tdi_mapping *mapping) {
    (void)device;
    tdi_web_map(mapping, mapping->buffer, mapping->size);
}

static td_status web_read_mapped(tdi_device *device, tdi_mapping *mapping, size_t offset, void *into,
                                 size_t size, td_error *error) {
    tdi_web_read_mapped(mapping, offset, into, size);
    return tdi_device_check(device, error);
}

static void web_unmap(tdi_device *device, tdi_mapping *mapping) {
    (void)device;
    tdi_web_unmap(mapping);
}

static void web_adopt_buffer(tdi_device *device, void *buffer, uint64_t *size, uint32_t *usage) {
    (void)device;
    tdi_web_retain(buffer);
    *size = (uint64_t)tdi_web_number(buffer, "size");
    *usage = (uint32_t)tdi_web_number(buffer, "usage");
}

int tdi_web_choice(void *object, const char *name, const char *const *choices, int count) {
    char text[32];
    tdi_web_text(object, name, text, sizeof text);
    for (int i = 0; i < count; i++)
        if (choices[i] && strcmp(choices[i], text) == 0) return i;
    return -1;
}

static tdi_texture_format format_of(void *texture) {
    static const char *const plain[] = {
        [TDI_FORMAT_RGBA8_UNORM] = "rgba8unorm",   [TDI_FORMAT_BGRA8_UNORM] = "bgra8unorm",
        [TDI_FORMAT_R32_FLOAT] = "r32float",       [TDI_FORMAT_RGBA16_FLOAT] = "rgba16float",
        [TDI_FORMAT_RGBA32_FLOAT] = "rgba32float",
    };
    static const char *const srgb[] = {
        [TDI_FORMAT_RGBA8_UNORM] = "rgba8unorm-srgb", [TDI_FORMAT_BGRA8_UNORM] = "bgra8unorm-srgb"};
    int format = tdi_web_choice(texture, "format", plain, TDI_COUNT(plain));
    if (format < 0) format = tdi_web_choice(texture, "format", srgb, TDI_COUNT(srgb));
    return format < 0 ? TDI_FORMAT_OTHER : (tdi_texture_format)format;
}

static void web_describe_texture(tdi_device *device, void *texture, tdi_texture_info *info) {
    (void)device;
    static const char *const dimensions[] = {NULL, "1d", "2d", "3d"};
    *info = (tdi_texture_info){
        .format = format_of(texture),
        .usage = (uint32_t)tdi_web_number(texture, "usage"),
        .width = (uint32_t)tdi_web_number(texture, "width"),
        .height = (uint32_t)tdi_web_number(texture, "height"),
        .layers = (uint32_t)tdi_web_number(texture, "depthOrArrayLayers"),
        .mip_levels = (uint32_t)tdi_web_number(texture, "mipLevelCount"),
        .samples = (uint32_t)tdi_web_number(texture, "sampleCount"),
        .dimensions = (uint32_t)tdi_web_choice(texture, "dimension", dimensions, TDI_COUNT(dimensions))};
}

static td_status web_copy_texture(tdi_device *device, void *buffer, const tdi_texture_copy *copy,
                                  td_error *error) {
    tdi_web_begin(NULL, NULL, NULL, 0);
    tdi_web_copy_texture(buffer, (double)copy->offset, copy->row_bytes, copy->texture, copy->mip_level,
                         copy->layer, copy->first_row, copy->width, copy->height, copy->to_texture);
    tdi_web_end();
    return tdi_device_check(device, error);
}

static bool web_is_same_encoder(tdi_device *device, void *encoder) {
    (void)device;
    return tdi_web_is_same_encoder(encoder);
}

const tdi_device_calls tdi_web_calls = {
    .close = web_close,
    .create_buffer = web_create_buffer,
    .release = web_release,
    .write = web_write,
    .submit = web_submit,
    .create_pipeline = web_create_pipeline,
    .check_pipeline = web_check_pipeline,
    .create_group = web_create_group,
    .map = web_map,
    .read_mapped = web_read_mapped,
    .unmap = web_unmap,
    .adopt_buffer = web_adopt_buffer,
    .describe_texture = web_describe_texture,
    .copy_texture = web_copy_texture,
    .is_same_encoder = web_is_same_encoder,
};
