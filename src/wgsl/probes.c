#include "wgsl/probes.h"

#include <stdio.h>

enum { APPLE_VENDOR = 0x106b, MOST_PROBE_BYTES = 4096 };

static const struct kernel {
    const char *path;
    uint32_t tested, feature;
} kernels[] = {
    {"probes/subgroups.wgsl", TD_PROBE_SUBGROUPS, TD_FEATURE_SUBGROUPS},
    {"probes/f32.wgsl", TD_PROBE_FMA | TD_PROBE_SUM_ORDER, 0},
    {"probes/f64.wgsl", TD_PROBE_F64_DIVISION | TD_PROBE_F64_SUBNORMALS, TD_FEATURE_F64},
};

static const struct kernel *kernel_for(const tdi_target *target, td_probe probe) {
    const struct kernel *kernel = kernels;
    while (!(kernel->tested & probe)) kernel++;
    return target->on_host || kernel->feature & ~target->device->features ? NULL : kernel;
}

bool tdi_probe_passes(const tdi_target *target, td_probe probe) {
    const struct kernel *kernel = kernel_for(target, probe);
    const td_device_info *device = target->device;
    // Metal compiles with fast math, which allows more than any one kernel could show.
    bool is_metal = device->graphics_api == TD_GRAPHICS_API_METAL || device->vendor_id == APPLE_VENDOR;
    if (!kernel || (probe == TD_PROBE_SUM_ORDER && is_metal)) return false;
    const char *directive = kernel->feature == TD_FEATURE_SUBGROUPS ? target->dialect->subgroup_directive
                            : kernel->feature == TD_FEATURE_F64     ? target->dialect->f64_directive
                                                                    : NULL;
    char wgsl[MOST_PROBE_BYTES];
    snprintf(wgsl, sizeof wgsl, "%s\n%s%s", directive ? directive : "", tdi_wgsl_source("probes/common.wgsl"),
             tdi_wgsl_source(kernel->path));
    return tdi_gpu_probe(target->gpu, probe, kernel->tested, wgsl);
}

uint32_t tdi_probes_failed(const tdi_target *target) {
    uint32_t failed = 0;
    for (td_probe probe = 1; probe < 1 << TDI_PROBE_COUNT; probe <<= 1)
        if (kernel_for(target, probe) && !tdi_probe_passes(target, probe)) failed |= probe;
    return failed;
}
