// The CPU backend's device: a buffer is host memory, and a command acts at once.
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "gpu/device.h"

static void host_close(td_device *device) { tdi_free(device->allocator, device); }

static void *host_create_buffer(td_device *device, uint64_t size, uint32_t usage, const char *label,
                                td_error *error) {
    (void)usage, (void)label;
    void *bytes = tdi_resize(device->allocator, NULL, (size_t)size);
    if (!bytes)
        tdi_fail(error, TD_ERROR_MEMORY, "out of host memory for a buffer of %" PRIu64 " bytes", size);
    return bytes;
}

static void host_release(td_device *device, td_object_kind kind, void *object) {
    (void)kind;
    tdi_free(device->allocator, object);
}

static td_status host_write(td_device *device, void *buffer, uint64_t offset, const void *data, size_t size,
                            td_error *error) {
    (void)device, (void)error;
    memcpy((char *)buffer + offset, data, size);
    return TD_OK;
}

static td_status host_submit(td_device *device, const td_command_list *list, td_error *error) {
    (void)device, (void)error;
    for (size_t i = 0; i < list->count; i++) {
        const td_command *copy = &list->commands[i];
        memcpy((char *)copy->second + copy->target_offset, (const char *)copy->first + copy->source_offset,
               (size_t)copy->size);
    }
    return TD_OK;
}

td_device *tdi_host_device_open(const td_allocator *allocator, td_error *error) {
    static const td_device_calls calls = {
        TDI_CALLS_HEADER,        .close = host_close, .create_buffer = host_create_buffer,
        .release = host_release, .write = host_write, .submit = host_submit};
    td_device *device = tdi_alloc(allocator, sizeof *device);
    if (!device) return tdi_fail_memory(error, "context_create"), NULL;
    uint64_t most_bytes = (uint64_t)1 << (sizeof(size_t) < 8 ? 30 : 39);
    device->calls = &calls;
    device->allocator = allocator;
    device->info = (td_device_info){.backend = TD_BACKEND_CPU,
                                    .is_software = true,
                                    .name = "CPU",
                                    .driver = "Treadle",
                                    .limits = {.buffer_bytes = most_bytes,
                                               .binding_bytes = most_bytes,
                                               .storage_buffers = TDI_MAX_BINDINGS,
                                               .workgroup_bytes = 16384,
                                               .workgroup_invocations = 256,
                                               .workgroups_per_axis = 65535,
                                               .storage_alignment = 16,
                                               .uniform_alignment = 16}};
    return device;
}
