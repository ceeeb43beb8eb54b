// Uses WebGPU itself too, as an application does that shares its device.
#include <stdio.h>
#include <treadle.h>
#include <webgpu.h>

int main(void) {
    wgpuInstanceRelease(wgpuCreateInstance(NULL));
    td_context *context = td_context_create(NULL, NULL);
    if (!context) return 1;
    float sum = 0;
    td_read(td_sum(td_iota(context, TD_F32, TD_DIMS(10)), TD_ALL_AXES, false), &sum, sizeof sum, NULL);
    printf("%g\n", sum);
    td_context_destroy(context);
    return 0;
}
