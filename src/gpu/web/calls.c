// The device interface on a JavaScript host.
#include <string.h>

#include "base/alloc.h"
#include "gpu/web/host.h"

TDI_EXPORT(tdi_web_mapped) void tdi_web_mapped(td_device *device, td_mapping *mapping, bool succeeded) {
    tdi_mapping_set(mapping, succeeded ? TD_MAP_DONE : TD_MAP_FAILED);
    tdi_gpu_poll(device->owner);
}

/// The host follows this with td_poll, outside any call, to fail the reads that are pending.
TDI_EXPORT(tdi_web_failed) void tdi_web_failed(td_device *device, const td_error *cause) {
    tdi_device_fail(device, cause);
}

static void web_close(td_device *device) {
    tdi_web_attach(NULL);
    tdi_free(device->allocator, device);
}

static void web_release(td_device *device, td_object_kind kind, void *object) {
    (void)device, (void)kind;
    if (object) tdi_web_release(object);
}

// The host returns NULL only after it has failed the device.
static void *checked(td_device *device, void *object, td_error *error) {
    if (!object) tdi_device_check(device, error);
    return object;
}

static void *web_create_buffer(td_device *device, uint64_t size, uint32_t usage, const char *label,
                               td_error *error) {
    return checked(device, tdi_web_create_buffer((double)size, usage, label), error);
}

static td_status web_write(td_device *device, void *buffer, uint64_t offset, const void *data, size_t size,
                           td_error *error) {
    tdi_web_write(buffer, (double)offset, data, size);
    return tdi_device_check(device, error);
}

static void *web_create_pipeline(td_device *device, const td_pipeline_desc *desc, td_error *error) {
    return checked(device,
                   tdi_web_create_pipeline(desc->name, desc->wgsl, desc->binding_count, desc->writable,
                                           TDI_MAX_UNIFORM_BYTES, desc->is_trusted, desc->depth_texture),
                   error);
}

static td_status web_check_pipeline(td_device *device, void *pipeline, td_error *error) {
    (void)device;
    return tdi_web_check_pipeline(pipeline, error);
}

static void *web_create_group(td_device *device, void *pipeline, const td_group_entry *entries,
                              uint32_t count, td_error *error) {
    for (const td_group_entry *entry = entries; entry < entries + count; entry++)
        if (entry->texture)
            tdi_web_bind_depth(entry->texture, entry->mip_level, entry->layer);
        else
            tdi_web_bind(entry->buffer, (double)entry->offset, (double)entry->size);
    return checked(device, tdi_web_create_group(pipeline), error);
}

static void encode_texture(const td_texture_copy *copy, void *buffer) {
    tdi_web_copy_texture(buffer, (double)copy->offset, copy->row_bytes, copy->texture, copy->mip_level,
                         copy->first_layer, copy->first_row, copy->width, copy->height, copy->layers,
                         copy->to_texture, copy->depth_only);
}

static void encode(const td_command *command) {
    if (command->kind == TD_COMMAND_DISPATCH)
        tdi_web_dispatch(command->first, command->second, command->uniform_offset, command->grid[0],
                         command->grid[1], command->grid[2]);
    else if (command->kind == TD_COMMAND_COPY)
        tdi_web_copy(command->first, (double)command->source_offset, command->second,
                     (double)command->target_offset, (double)command->size);
    else if (command->kind == TD_COMMAND_TEXTURE)
        encode_texture(command->first, command->second);
    else
        tdi_web_clear(command->second, (double)command->target_offset, (double)command->size);
}

static td_status web_submit(td_device *device, const td_command_list *list, td_error *error) {
    if (list->encoder && !list->count) return TD_OK;
    tdi_web_begin(list->encoder, list->label, list->timestamps, TD_MAX_TIMED);
    for (size_t i = 0; i < list->count; i++) encode(&list->commands[i]);
    tdi_web_end();
    return tdi_device_check(device, error);
}

static void web_map(td_device *device, td_mapping *mapping) {
    (void)device;
    tdi_web_map(mapping, mapping->buffer, mapping->size);
}

static td_status web_read_mapped(td_device *device, td_mapping *mapping, size_t offset, void *into,
                                 size_t size, td_error *error) {
    tdi_web_read_mapped(mapping, offset, into, size);
    return tdi_device_check(device, error);
}

static void web_unmap(td_device *device, td_mapping *mapping) {
    (void)device;
    tdi_web_unmap(mapping);
}

static void web_adopt_buffer(td_device *device, void *buffer, uint64_t *size, uint32_t *usage) {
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

static void web_describe_texture(td_device *device, void *texture, td_texture_info *info) {
    (void)device;
    static const char *const dimensions[] = {NULL, "1d", "2d", "3d"};
    *info = (td_texture_info){
        .usage = (uint32_t)tdi_web_number(texture, "usage"),
        .width = (uint32_t)tdi_web_number(texture, "width"),
        .height = (uint32_t)tdi_web_number(texture, "height"),
        .layers = (uint32_t)tdi_web_number(texture, "depthOrArrayLayers"),
        .mip_levels = (uint32_t)tdi_web_number(texture, "mipLevelCount"),
        .samples = (uint32_t)tdi_web_number(texture, "sampleCount"),
        .dimensions = (uint32_t)tdi_web_choice(texture, "dimension", dimensions, TDI_COUNT(dimensions))};
    tdi_web_text(texture, "format", info->format, sizeof info->format);
}

static void web_retain(td_device *device, td_object_kind kind, void *object) {
    (void)device, (void)kind;
    tdi_web_retain(object);
}

static bool web_is_same_encoder(td_device *device, void *encoder) {
    (void)device;
    return tdi_web_is_same_encoder(encoder);
}

const td_device_calls tdi_web_calls = {
    TDI_CALLS_HEADER,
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
    .retain = web_retain,
    .is_same_encoder = web_is_same_encoder,
};
