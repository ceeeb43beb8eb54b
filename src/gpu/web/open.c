// Describing the host's device. Asking for one is asynchronous, so the host always has it already.
#include <string.h>

#include "base/alloc.h"
#include "gpu/web/host.h"

static const struct {
    td_feature feature;
    const char *name;
} feature_table[] = {
    {TD_FEATURE_F16, "shader-f16"},
    {TD_FEATURE_SUBGROUPS, "subgroups"},
    {TD_FEATURE_TIMESTAMPS, "timestamp-query"},
    {TD_FEATURE_SUBGROUP_MATRIX, "chromium-experimental-subgroup-matrix"},
};

/// For the host, which requests them; NULL past the last.
TDI_EXPORT(tdi_web_wanted_feature) const char *tdi_web_wanted_feature(size_t index) {
    return index < TDI_COUNT(feature_table) ? feature_table[index].name : NULL;
}

static uint32_t number(void *object, const char *name) { return (uint32_t)tdi_web_number(object, name); }

static td_limits limits_of(void *device) {
    uint32_t invocations = number(device, "maxComputeInvocationsPerWorkgroup");
    uint32_t width = number(device, "maxComputeWorkgroupSizeX");
    return (td_limits){.buffer_bytes = (uint64_t)tdi_web_number(device, "maxBufferSize"),
                       .binding_bytes = (uint64_t)tdi_web_number(device, "maxStorageBufferBindingSize"),
                       .storage_buffers = number(device, "maxStorageBuffersPerShaderStage"),
                       .workgroup_bytes = number(device, "maxComputeWorkgroupStorageSize"),
                       .workgroup_invocations = invocations < width ? invocations : width,
                       .workgroups_per_axis = number(device, "maxComputeWorkgroupsPerDimension"),
                       .storage_alignment = number(device, "minStorageBufferOffsetAlignment"),
                       .uniform_alignment = number(device, "minUniformBufferOffsetAlignment")};
}

static void describe_adapter(void *device, td_device_info *info) {
    static const char *const vendors[] = {"amd", "apple", "arm", "intel", "nvidia", "qualcomm"};
    static const uint32_t pci_ids[] = {0x1002, 0x106b, 0x13b5, 0x8086, 0x10de, 0x5143};
    int vendor = tdi_web_choice(device, "vendor", vendors, TDI_COUNT(vendors));
    info->vendor_id = vendor < 0 ? 0 : pci_ids[vendor];
    // A page learns little more than the architecture, unless the user has turned on developer features.
    tdi_web_text(device, "architecture", info->name, sizeof info->name);
    info->is_software = number(device, "isFallbackAdapter") || strcmp(info->name, "software") == 0;
    tdi_web_text(device, "name", info->name, sizeof info->name);
    tdi_web_text(device, "description", info->driver, sizeof info->driver);
}

static td_dtype component_type(void *configuration, const char *name) {
    char text[8];
    tdi_web_text(configuration, name, text, sizeof text);
    return td_dtype_from_name(text);
}

static void describe_matrices(void *device, td_subgroup_matrices *matrices) {
    matrices->least_subgroup_size = number(device, "subgroupMinSize");
    matrices->greatest_subgroup_size = number(device, "subgroupMaxSize");
    for (void *found; matrices->count < TDI_COUNT(matrices->configurations) &&
                      (found = tdi_web_matrix_configuration(matrices->count));
         tdi_web_release(found))
        matrices->configurations[matrices->count++] =
            (td_matrix_configuration){.component = component_type(found, "componentType"),
                                      .result = component_type(found, "resultComponentType"),
                                      .rows = number(found, "M"),
                                      .columns = number(found, "N"),
                                      .depth = number(found, "K")};
}

td_device *tdi_device_open(const td_context_desc *desc, const td_allocator *allocator, td_error *error) {
    if (!desc->device)
        return tdi_fail(error, TD_ERROR_NO_ADAPTER, "no WebGPU adapter: the host gave no device"), NULL;
    td_device_info info = {.backend = TD_BACKEND_WEBGPU,
                           .graphics_api = TD_GRAPHICS_API_BROWSER,
                           .limits = limits_of(desc->device)};
    describe_adapter(desc->device, &info);
    for (size_t i = 0; i < TDI_COUNT(feature_table); i++)
        if (tdi_web_has_feature(feature_table[i].name)) info.features |= feature_table[i].feature;
    if (info.limits.workgroup_invocations < 256 || info.limits.storage_buffers < 8) {
        tdi_fail(error, TD_ERROR_LIMIT,
                 "context_create: %s is below WebGPU's core limits: a kernel may have %u storage buffers "
                 "and %u invocations",
                 info.name, info.limits.storage_buffers, info.limits.workgroup_invocations);
        return NULL;
    }

    td_device *device = tdi_alloc(allocator, sizeof *device);
    if (!device) return tdi_fail_memory(error, "context_create"), NULL;
    device->calls = &tdi_web_calls;
    device->allocator = allocator;
    device->info = info;
    device->dialect =
        (td_dialect){.subgroup_directive = "enable subgroups;\n", .matrix_syntax = TD_MATRICES_TINT};
    device->nanoseconds_per_tick = 1;
    device->device = desc->device;
    device->adopted = true;
    if (info.features & TD_FEATURE_SUBGROUP_MATRIX) describe_matrices(desc->device, &device->matrices);
    tdi_web_attach(device);
    return device;
}
