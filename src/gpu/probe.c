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

static bool submit(tdi_gpu *gpu, void *pipeline, void *uniforms, void *answer, void *staging) {
    td_device *device = gpu->device;
    const td_device_calls *calls = device->calls;
    const td_group_entry entries[] = {{.size = TDI_MAX_UNIFORM_BYTES, .buffer = uniforms},
                                      {.size = ANSWER_BYTES, .buffer = answer}};
    if (calls->await_pipeline && calls->await_pipeline(device, pipeline, NULL) != TD_OK) return false;
    void *group = calls->create_group(device, pipeline, entries, TDI_COUNT(entries), NULL);
    if (!group) return false;
    const td_command commands[] = {
        {.kind = TD_COMMAND_DISPATCH, .first = pipeline, .second = group, .grid = {1, 1, 1}},
        {.kind = TD_COMMAND_COPY, .first = answer, .second = staging, .size = ANSWER_BYTES}};
    td_command_list list = {.commands = commands, .count = TDI_COUNT(commands), .label = "treadle probe"};
    bool is_submitted = tdi_submit_apart(gpu, &list, NULL) == TD_OK;
    calls->release(device, TD_OBJECT_GROUP, group);
    return is_submitted;
}

// New buffers hold zeros, which the kernel's compiler cannot know.
static bool start(tdi_gpu *gpu, const char *wgsl, td_mapping *mapping) {
    td_device *device = gpu->device;
    const td_device_calls *calls = device->calls;
    // Not trusted, so that a device which refuses the kernel fails the probe and nothing else.
    td_pipeline_desc desc = {
        .name = "probe", .wgsl = wgsl, .binding_count = 1, .writable = 1, .uniform_bytes = 16};
    void *pipeline = calls->create_pipeline(device, &desc, NULL);
    void *uniforms = calls->create_buffer(device, TDI_MAX_UNIFORM_BYTES, TDI_USAGE_UNIFORM, NULL, NULL);
    void *answer =
        calls->create_buffer(device, ANSWER_BYTES, TDI_USAGE_STORAGE | TDI_USAGE_COPY_SRC, NULL, NULL);
    void *staging =
        calls->create_buffer(device, ANSWER_BYTES, TDI_USAGE_MAP_READ | TDI_USAGE_COPY_DST, NULL, NULL);
    bool is_started =
        pipeline && uniforms && answer && staging && submit(gpu, pipeline, uniforms, answer, staging);
    if (is_started) {
        *mapping = (td_mapping){.state = TD_MAP_PENDING, .buffer = staging, .size = ANSWER_BYTES};
        calls->map(device, mapping);
    }
    if (pipeline) calls->release(device, TD_OBJECT_PIPELINE, pipeline);
    if (uniforms) calls->release(device, TD_OBJECT_BUFFER, uniforms);
    if (answer) calls->release(device, TD_OBJECT_BUFFER, answer);
    if (staging && !is_started) calls->release(device, TD_OBJECT_BUFFER, staging);
    return is_started;
}

static void end(td_device *device, td_mapping *mapping) {
    if (!mapping->buffer) return;
    device->calls->unmap(device, mapping);
    device->calls->release(device, TD_OBJECT_BUFFER, mapping->buffer);
    mapping->buffer = NULL;
}

bool tdi_gpu_probe(tdi_gpu *gpu, td_probe probe, uint32_t tested, const char *wgsl) {
    if (gpu->probes.known & probe) return !(gpu->probes.failed & probe);
    td_device *device = gpu->device;
    td_mapping *mapping = &gpu->probes.answers[__builtin_ctz(tested)];
    uint32_t answer = 0;
    if (tdi_gpu_check(gpu, NULL) == TD_OK && (mapping->buffer || start(gpu, wgsl, mapping))) {
        if (device->calls->wait) device->calls->wait(device, mapping);
        td_map_state state = tdi_mapping_state(mapping);
        if (state == TD_MAP_PENDING) return false;
        if (state == TD_MAP_DONE)
            device->calls->read_mapped(device, mapping, 0, &answer, sizeof answer, NULL);
        end(device, mapping);
    }
    gpu->probes.known |= tested;
    gpu->probes.failed |= answer & TDI_PROBE_RAN ? answer & tested : tested;
    return !(gpu->probes.failed & probe);
}

void tdi_probes_cancel(tdi_gpu *gpu) {
    for (int i = 0; i < TDI_PROBE_COUNT; i++) end(gpu->device, &gpu->probes.answers[i]);
}
