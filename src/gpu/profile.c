// Timing each dispatch: by timestamp queries, or where the device has none by the host's clock.
#include <stdio.h>
#include <time.h>

#include "gpu/state.h"

enum { MOST_EVENTS = 1 << 18, TICK_PAIR = 2 * sizeof(uint64_t) };

typedef struct tdi_profiler {
    tdi_gpu *gpu;
    bool on_device;
    uint64_t dropped;
    int64_t started; ///< Of the kernel that the host is timing.
    TDI_LIST(tdi_profile_event) events;
    TDI_LIST(tdi_download) parts; ///< The ticks of each submit.
    uint64_t *ticks;
    int64_t origin;
    void (*done)(void *user, const tdi_profile_result *result, const td_error *error);
    void *user;
} tdi_profiler;

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void destroy(tdi_profiler *profiler) {
    tdi_gpu *gpu = profiler->gpu;
    for (size_t i = 0; i < profiler->parts.count; i++)
        tdi_buffer_release(gpu, profiler->parts.items[i].buffer);
    tdi_free(gpu->allocator, profiler->parts.items);
    tdi_free(gpu->allocator, profiler->events.items);
    tdi_free(gpu->allocator, profiler->ticks);
    tdi_free(gpu->allocator, profiler);
}

void tdi_profile_discard(tdi_gpu *gpu) {
    tdi_profiler *profiler = gpu->profiler;
    gpu->profiler = NULL;
    if (profiler) destroy(profiler);
}

td_status tdi_gpu_profile_begin(tdi_gpu *gpu, td_error *error) {
    bool on_device = gpu->info.features & TD_FEATURE_TIMESTAMPS;
    if (gpu->profiler)
        return tdi_fail(error, TD_ERROR_STATE, "profile_begin: a profile is already being taken");
    if (!on_device && !tdi_gpu_can_wait(gpu))
        return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                        "profile_begin: the device lacks the feature timestamp-query");
    tdi_batch_submit(gpu);
    TDI_TRY(tdi_gpu_check(gpu, error));
    gpu->profiler = tdi_alloc(gpu->allocator, sizeof *gpu->profiler);
    if (!gpu->profiler) return tdi_fail_memory(error, "profile_begin");
    *gpu->profiler = (tdi_profiler){.gpu = gpu, .on_device = on_device};
    return TD_OK;
}

static bool make_room(tdi_profiler *profiler, size_t events) {
    return profiler->events.count + events <= MOST_EVENTS &&
           TDI_RESERVE(profiler->gpu->allocator, profiler->events, events);
}

static tdi_profile_event *add_event(tdi_profiler *profiler, const char *name, const uint32_t *grid) {
    tdi_profile_event *event = &profiler->events.items[profiler->events.count++];
    *event = (tdi_profile_event){.grid = {grid[0], grid[1], grid[2]}};
    snprintf(event->name, sizeof event->name, "%s", name);
    return event;
}

static void end_host_event(tdi_profiler *profiler, const char *name, const uint32_t *grid) {
    int64_t ended = nanoseconds();
    if (!make_room(profiler, 1)) {
        profiler->dropped++;
        return;
    }
    if (!profiler->events.count) profiler->origin = profiler->started;
    tdi_profile_event *event = add_event(profiler, name, grid);
    event->start = (double)(profiler->started - profiler->origin);
    event->duration = (double)(ended - profiler->started);
}

bool tdi_gpu_kernel_started(tdi_gpu *gpu) {
    if (gpu->profiler) gpu->profiler->started = nanoseconds();
    return gpu->profiler != NULL;
}

void tdi_gpu_kernel_ended(tdi_gpu *gpu, const char *name) {
    if (gpu->profiler) end_host_event(gpu->profiler, name, (const uint32_t[3]){1, 1, 1});
}

static void wait_idle(tdi_gpu *gpu) {
    if (tdi_gpu_check(gpu, NULL) == TD_OK) gpu->device->calls->wait(gpu->device, NULL);
}

static void time_on_host(tdi_gpu *gpu, const td_command_list *list, const tdi_pipeline *const *pipelines) {
    for (size_t i = 0; i < list->count; i++) {
        wait_idle(gpu);
        tdi_gpu_kernel_started(gpu);
        tdi_submit_list(gpu,
                        &(td_command_list){.commands = &list->commands[i], .count = 1, .label = list->label});
        wait_idle(gpu);
        if (pipelines[i]) end_host_event(gpu->profiler, pipelines[i]->desc.name, list->commands[i].grid);
    }
}

static void time_on_device(tdi_gpu *gpu, td_command_list list, const tdi_pipeline *const *pipelines,
                           size_t dispatches) {
    tdi_profiler *profiler = gpu->profiler;
    tdi_block *ticks = NULL;
    if (make_room(profiler, dispatches) && TDI_RESERVE(gpu->allocator, profiler->parts, 1))
        ticks = tdi_block_create(gpu, dispatches * TICK_PAIR, TDI_USAGE_QUERY_RESOLVE | TDI_USAGE_COPY_SRC,
                                 "treadle timestamps", NULL);
    if (ticks) {
        list.timestamps = ticks->buffer.handle;
        profiler->parts.items[profiler->parts.count++] =
            (tdi_download){.buffer = &ticks->buffer, .size = dispatches * TICK_PAIR};
        for (size_t i = 0; i < list.count; i++)
            if (pipelines[i]) add_event(profiler, pipelines[i]->desc.name, list.commands[i].grid);
    } else {
        profiler->dropped += dispatches;
    }
    tdi_submit_list(gpu, &list);
}

void tdi_profile_submit(tdi_gpu *gpu, const td_command_list *list, const tdi_pipeline *const *pipelines) {
    size_t dispatches = 0;
    for (size_t i = 0; i < list->count; i++) dispatches += pipelines[i] != NULL;
    if (!dispatches)
        tdi_submit_list(gpu, list);
    else if (gpu->profiler->on_device)
        time_on_device(gpu, *list, pipelines, dispatches);
    else
        time_on_host(gpu, list, pipelines);
}

static void ticks_arrived(void *user, const td_error *error) {
    tdi_profiler *profiler = user;
    double period = profiler->gpu->device->nanoseconds_per_tick;
    const uint64_t *ticks = profiler->ticks;
    for (size_t i = 0; !error && profiler->on_device && i < profiler->events.count; i++) {
        // WebGPU allows a counter to be reset between two readings.
        profiler->events.items[i].start = (double)tdi_max((int64_t)(ticks[2 * i] - ticks[0]), 0) * period;
        profiler->events.items[i].duration =
            (double)tdi_max((int64_t)(ticks[2 * i + 1] - ticks[2 * i]), 0) * period;
    }
    tdi_profile_result result = {profiler->events.items, profiler->events.count, profiler->dropped,
                                 profiler->on_device};
    profiler->done(profiler->user, error ? NULL : &result, error);
    destroy(profiler);
}

static td_status fetch_ticks(tdi_profiler *profiler, td_error *error) {
    tdi_gpu *gpu = profiler->gpu;
    profiler->ticks = tdi_alloc(gpu->allocator, profiler->events.count * TICK_PAIR);
    if (!profiler->ticks) return tdi_fail_memory(error, "profile_end");
    char *into = (char *)profiler->ticks;
    for (size_t i = 0; i < profiler->parts.count; into += profiler->parts.items[i++].size)
        profiler->parts.items[i].into = into;
    return tdi_gpu_download(gpu, profiler->parts.items, profiler->parts.count, ticks_arrived, profiler,
                            error);
}

td_status tdi_gpu_profile_end(tdi_gpu *gpu,
                              void (*done)(void *user, const tdi_profile_result *result,
                                           const td_error *error),
                              void *user, td_error *error) {
    tdi_profiler *profiler = gpu->profiler;
    if (!profiler) return tdi_fail(error, TD_ERROR_STATE, "profile_end: no profile is being taken");
    tdi_batch_submit(gpu);
    gpu->profiler = NULL;
    profiler->done = done;
    profiler->user = user;
    td_status status = fetch_ticks(profiler, error);
    // The download has its own references, and its callback may outlast the pool.
    while (profiler->parts.count)
        tdi_buffer_release(gpu, profiler->parts.items[--profiler->parts.count].buffer);
    if (status != TD_OK) destroy(profiler);
    return status;
}
