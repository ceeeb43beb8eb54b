// The lasting fault that every device can have.
#include "gpu/device.h"

enum { SOUND, FAULT_BEING_WRITTEN, FAULTED };

void tdi_device_fail(tdi_device *device, const td_error *cause) {
    int expected = SOUND;
    if (!atomic_compare_exchange_strong(&device->fault_state, &expected, FAULT_BEING_WRITTEN)) return;
    device->fault = *cause;
    atomic_store(&device->fault_state, FAULTED);
}

td_status tdi_device_check(const tdi_device *device, td_error *error) {
    // Older compilers refuse an atomic load through a pointer to const.
    int state = atomic_load((atomic_int *)&device->fault_state);
    if (state == SOUND) return TD_OK;
    if (state == FAULTED) return tdi_pass(error, &device->fault);
    return tdi_fail(error, TD_ERROR_DEVICE_LOST, "the device was lost");
}
