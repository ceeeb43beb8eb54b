// What every device has: a table, and the lasting fault.
#include "gpu/device.h"

#include <string.h>

void tdi_device_fail(td_device *device, const td_error *cause) {
    _Atomic int32_t *state = (_Atomic int32_t *)&device->fault_state;
    int32_t expected = TD_FAULT_NONE;
    if (!atomic_compare_exchange_strong(state, &expected, TD_FAULT_BEING_WRITTEN)) return;
    device->fault = *cause;
    atomic_store(state, TD_FAULT_SET);
}

td_status tdi_device_check(const td_device *device, td_error *error) {
    int32_t state = atomic_load((_Atomic int32_t *)&device->fault_state);
    if (state == TD_FAULT_NONE) return TD_OK;
    if (state == TD_FAULT_SET) return tdi_pass(error, &device->fault);
    return tdi_fail(error, TD_ERROR_DEVICE_LOST, "the device was lost");
}

td_status tdi_device_read_calls(const td_device *device, td_device_calls *calls, td_error *error) {
    const td_device_calls *given = device->calls;
    if (!given) return tdi_fail(error, TD_ERROR_ARGUMENT, "context_create: the device has no table");
    if (given->version != TD_DEVICE_VERSION)
        return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                        "context_create: the device's table has version %u, and this library takes %d",
                        (unsigned)given->version, TD_DEVICE_VERSION);
    *calls = (td_device_calls){0};
    memcpy(calls, given, given->struct_size < sizeof *calls ? given->struct_size : sizeof *calls);
    if (!calls->close || !calls->create_buffer || !calls->release || !calls->write || !calls->submit ||
        !calls->create_pipeline || !calls->create_group || !calls->map || !calls->read_mapped ||
        !calls->unmap || !calls->adopt_buffer != !calls->describe_texture)
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "context_create: the device's table, of %u bytes, lacks an entry that is required",
                        (unsigned)given->struct_size);
    const td_limits *limits = &device->info.limits;
    if (device->info.struct_size < offsetof(td_device_info, name) || limits->storage_buffers < 8 ||
        limits->workgroup_invocations < 256 || limits->workgroup_bytes < 16384 ||
        limits->workgroups_per_axis < 2 || limits->binding_bytes < 256 || limits->buffer_bytes < 256)
        return tdi_fail(error, TD_ERROR_LIMIT,
                        "context_create: the device is below WebGPU's default limits: a kernel may have %u "
                        "storage buffers, %u invocations and %u bytes of workgroup memory",
                        limits->storage_buffers, limits->workgroup_invocations, limits->workgroup_bytes);
    return TD_OK;
}
