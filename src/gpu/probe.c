// Runs probes, and remembers their answers. One is needed in the middle of a compile, so it goes straight to
// the device: it leaves the batch, the statistics and the application's pending reads alone.
#include <string.h>

#include "gpu/state.h"

enum { ANSWER_BYTES = 16, ALL_PROBES = (1 << TDI_PROBE_COUNT) - 1 };

td_status tdi_probes_force(uint32_t *failed, const char *names, td_error *error) {
    static const char *const known[] = {"subgroups",      "fma", "sum_order", "f64_division",
                                        "f64_subnormals", "all"};
    for (const char *at = names; at && *(at += strspn(at, ", "));) {
        size_t length = strcspn(at, ", "), bit = 0;
        while (bit < TDI_COUNT(known) && (strncmp(at, known[bit], length) != 0 || known[bit][length])) bit++;
        if (bit == TDI_COUNT(known))
            return tdi_fail(
                error, TD_ERROR_ARGUMENT,
                "context_create: TREADLE_SAFE_PATHS has \"%.*s\"; it takes all, or a list of subgroups, "
                "fma, sum_order, f64_division and f64_subnormals",
                (int)tdi_min((int64_t)length, 80), at);
        *failed |= bit < TDI_PROBE_COUNT ? 1u << bit : ALL_PROBES;
        at += length;
    }
    return TD_OK;
}

static void submit(tdi_gpu *gpu, void *pipeline, void *uniforms, void *answer, tdi_peek *peek) {
    td_device *device = gpu->device;
    const td_device_calls *calls = device->calls;
    const td_group_entry entries[] = {{.size = TDI_MAX_UNIFORM_BYTES, .buffer = uniforms},
                                      {.size = ANSWER_BYTES, .buffer = answer}};
    if (calls->await_pipeline && calls->await_pipeline(device, pipeline, NULL) != TD_OK) return;
    void *group = calls->create_group(device, pipeline, entries, TDI_COUNT(entries), NULL);
    if (!group) return;
    td_command dispatch = {
        .kind = TD_COMMAND_DISPATCH, .first = pipeline, .second = group, .grid = {1, 1, 1}};
    tdi_peek_after(gpu, peek, &dispatch, answer, 0, ANSWER_BYTES, NULL);
    calls->release(device, TD_OBJECT_GROUP, group);
}

// New buffers hold zeros, which the kernel's compiler cannot know.
static void start(tdi_gpu *gpu, const char *wgsl, tdi_peek *peek) {
    td_device *device = gpu->device;
    const td_device_calls *calls = device->calls;
    // Not trusted, so that a device which refuses the kernel fails the probe and nothing else.
    td_pipeline_desc desc = {
        .name = "probe", .wgsl = wgsl, .binding_count = 1, .writable = 1, .uniform_bytes = 16};
    void *pipeline = calls->create_pipeline(device, &desc, NULL);
    void *uniforms = calls->create_buffer(device, TDI_MAX_UNIFORM_BYTES, TDI_USAGE_UNIFORM, NULL, NULL);
    void *answer =
        calls->create_buffer(device, ANSWER_BYTES, TDI_USAGE_STORAGE | TDI_USAGE_COPY_SRC, NULL, NULL);
    if (pipeline && uniforms && answer) submit(gpu, pipeline, uniforms, answer, peek);
    if (pipeline) calls->release(device, TD_OBJECT_PIPELINE, pipeline);
    if (uniforms) calls->release(device, TD_OBJECT_BUFFER, uniforms);
    if (answer) calls->release(device, TD_OBJECT_BUFFER, answer);
}

bool tdi_gpu_probe(tdi_gpu *gpu, td_probe probe, uint32_t tested, const char *wgsl) {
    if (gpu->probes.known & probe) return !(gpu->probes.failed & probe);
    tdi_peek *peek = &gpu->probes.answers[__builtin_ctz(tested)];
    uint32_t answer = 0;
    if (!peek->is_under_way && tdi_gpu_check(gpu, NULL) == TD_OK) start(gpu, wgsl, peek);
    if (peek->is_under_way) {
        if (tdi_gpu_can_wait(gpu)) gpu->device->calls->wait(gpu->device, &peek->mapping);
        if (tdi_peek_poll(gpu, peek, &(tdi_download){.size = sizeof answer, .into = &answer}) ==
            TD_MAP_PENDING)
            return false;
    }
    tdi_peek_release(gpu, peek);
    gpu->probes.known |= tested;
    gpu->probes.failed |= answer & TDI_PROBE_RAN ? answer & tested : tested;
    return !(gpu->probes.failed & probe);
}

void tdi_probes_cancel(tdi_gpu *gpu) {
    for (int i = 0; i < TDI_PROBE_COUNT; i++) tdi_peek_release(gpu, &gpu->probes.answers[i]);
}
