// The device and the textures that the application shares.
#include <stdio.h>

#include "gpu/state.h"

td_status tdi_gpu_check_sharing(const tdi_gpu *gpu, const char *op, td_error *error) {
    if (gpu->device->calls->adopt_buffer) return TD_OK;
    return tdi_fail(
        error, TD_ERROR_UNSUPPORTED,
        "%s: this context runs on the driver \"%s\", which has no webgpu.h handles; adopt a device, "
        "or choose the driver wgpu-native",
        op, gpu->info.implementation);
}

tdi_handles tdi_gpu_lend(tdi_gpu *gpu) {
    gpu->lent = true;
    const td_device *device = gpu->device;
    return (tdi_handles){device->instance, device->adapter, device->device, device->queue};
}

void tdi_gpu_report_loss(tdi_gpu *gpu, const char *reason) {
    td_error loss;
    tdi_fail(&loss, TD_ERROR_DEVICE_LOST, "the device was lost: %s",
             reason ? reason : "the application said so");
    tdi_device_fail(gpu->device, &loss);
}

void tdi_gpu_set_label(tdi_gpu *gpu, const char *label) {
    if (gpu->batch.count) tdi_batch_submit(gpu);
    snprintf(gpu->label, sizeof gpu->label, "%s", label ? label : "treadle");
}

td_status tdi_gpu_set_error_handler(tdi_gpu *gpu, void (*handler)(void *user, const td_error *error),
                                    void *user, td_error *error) {
    td_device *device = gpu->device;
    if (device->adopted)
        return tdi_fail(
            error, TD_ERROR_STATE,
            "context_set_error_handler: the device is the application's, and reports to its callbacks");
    if (!device->calls->set_error_handler)
        return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                        "context_set_error_handler: the driver \"%s\" takes no handler",
                        gpu->info.implementation);
    device->calls->set_error_handler(device, handler, user);
    return TD_OK;
}

bool tdi_gpu_shares_device(const tdi_gpu *gpu, const tdi_gpu *other) {
    const td_device_calls *calls = gpu->device->calls;
    return calls->shares_device && calls->shares_device == other->device->calls->shares_device &&
           calls->shares_device(gpu->device, other->device);
}

td_texture_info tdi_texture_describe(tdi_gpu *gpu, void *texture) {
    td_texture_info info = {0};
    gpu->device->calls->describe_texture(gpu->device, texture, &info);
    return info;
}

// A device without `retain` leaves it to the application to keep its textures.
void tdi_texture_retain(tdi_gpu *gpu, void *texture) {
    if (gpu->device->calls->retain) gpu->device->calls->retain(gpu->device, TD_OBJECT_TEXTURE, texture);
}

void tdi_texture_release(tdi_gpu *gpu, void *texture) {
    if (gpu->device->calls->retain) gpu->device->calls->release(gpu->device, TD_OBJECT_TEXTURE, texture);
}

td_status tdi_texture_check_usage(const td_texture_info *info, uint32_t needed, const char *op,
                                  td_error *error) {
    static const char *const names[] = {"copy_src", "copy_dst", "texture_binding", "storage_binding",
                                        "render_attachment"};
    if (info->usage & needed) return TD_OK;
    char has[96] = "none";
    const char *lacks = "";
    for (size_t bit = 0, used = 0; bit < TDI_COUNT(names); bit++) {
        if (needed >> bit & 1) lacks = names[bit];
        if (info->usage >> bit & 1)
            used += (size_t)snprintf(has + used, sizeof has - used, "%s%s", used ? " | " : "", names[bit]);
    }
    return tdi_fail(error, TD_ERROR_USAGE, "%s: the %s texture has the usages %s, and needs %s", op,
                    info->format, has, lacks);
}
