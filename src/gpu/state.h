// What the files of this folder share, and nothing outside it needs.
#pragma once

#include <inttypes.h>

#include "base/alloc.h"
#include "base/arith.h"
#include "base/map.h"
#include "gpu/device.h"

enum {
    TDI_BATCH_COMMANDS = 256,
    TDI_RING_BYTES = 128 << 10,
    TDI_POOL_CLASSES = 8 * 42,
};

/// A place in a circular list, whose head is one too.
typedef struct tdi_link {
    struct tdi_link *next, *previous;
} tdi_link;

#define TDI_OWNER(link, type, member) ((type *)((char *)(link)-offsetof(type, member)))

static inline void tdi_link_clear(tdi_link *head) { head->next = head->previous = head; }
static inline bool tdi_link_empty(const tdi_link *head) { return head->next == head; }

static inline void tdi_link_before(tdi_link *place, tdi_link *link) {
    *link = (tdi_link){place, place->previous};
    place->previous = link->previous->next = link;
}

static inline void tdi_link_remove(tdi_link *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
}

/// The whole of what the engine sees as a tdi_buffer.
typedef struct {
    tdi_buffer buffer;
    uint64_t serial;
    uint64_t batch; ///< The last batch that used it.
    uint32_t references;
    uint32_t held_writes;
    bool counted;  ///< In the statistics and against the budget.
    bool reusable; ///< Any request of its size could take it.
    /// The numbers of the last of the application's encoders that used it, and wrote it; 0 for none. They may
    /// run at any time.
    uint64_t encoded, encoded_write;
    tdi_link groups;
    tdi_link in_class, in_pool; ///< While it is pooled.
} tdi_block;

static inline tdi_block *tdi_block_of(tdi_buffer *buffer) { return (tdi_block *)buffer; }

struct tdi_pipeline {
    void *handle;
    uint32_t references;
    uint64_t batch;
    bool is_compiled, is_proven;
    bool is_warm;          ///< It has been dispatched, so the driver has nothing left to compile.
    td_pipeline_desc desc; ///< Its strings follow the struct.
};

/// A cached bind group. It keeps its buffers' memory alive, so each of them lists it.
typedef struct tdi_group {
    void *handle;
    tdi_entry *entry;
    uint64_t batch;
    uint32_t count;
    struct tdi_group_use {
        tdi_link link;
        struct tdi_group *group;
    } uses[];
} tdi_group;

/// An upload that waits in `source` for the next use of `target`.
typedef struct {
    tdi_block *source, *target;
    uint64_t source_offset, target_offset, size;
} tdi_held_write;

/// One that has gone into the application's encoder, which it retains, and which may yet be discarded.
typedef struct {
    tdi_held_write write;
    void *encoder;
    uint64_t encoder_number;
} tdi_encoded_write;

struct tdi_gpu {
    td_device *device;
    td_device_calls calls;         ///< The whole table of a device that was compiled apart.
    const td_allocator *allocator; ///< `own_allocator`, since the context may end before a poll does.
    td_allocator own_allocator;
    uint32_t references; ///< One until it is closed, and one for each call that runs callbacks.
    td_stats *stats;
    td_device_info info;
    bool reuse, lent;
    char label[128]; ///< Of passes.

    struct {
        tdi_link classes[TDI_POOL_CLASSES], by_age;
        uint64_t budget, most_live, serial;
    } pool;

    tdi_map pipelines, groups;

    struct {
        uint64_t id;
        td_command commands[TDI_BATCH_COMMANDS];
        const tdi_pipeline *pipelines[TDI_BATCH_COMMANDS];
        size_t count;
        uint64_t operations;
        uint64_t load, most_load; ///< As tdi_work_load counts.
        uint64_t in_hand;         ///< Operations that were submitted early since the last flush.
        uint64_t bytes_written;   ///< By queue writes that no submit has followed.
        bool has_recording;       ///< Recordings do not mark what they use, so anything may be in use.
        tdi_block *ring;
        unsigned char *uniforms;
        uint32_t uniform_bytes;
        TDI_LIST(tdi_group *) groups; ///< Scratch for tdi_gpu_enqueue.
    } batch;

    struct {
        TDI_LIST(tdi_held_write) writes;
        TDI_LIST(tdi_encoded_write) encoded; ///< No two overlap each other, or a later upload.
        tdi_block *page;
        uint64_t used;
    } held;

    struct {
        tdi_link pending, spare_chunks;
        size_t spare_bytes, spare_count;
        size_t unissued; ///< Pending downloads with copies that are not submitted yet.
    } downloads;

    struct {
        uint64_t number; ///< Of the latest that a recording went into.
        bool overtaken;  ///< Treadle's own work has since clashed with what that one holds.
    } encoder;

    struct {
        uint32_t known, failed;            ///< td_probe bits.
        tdi_peek answers[TDI_PROBE_COUNT]; ///< On their way, by the lowest bit that each tests.
    } probes;

    struct {
        tdi_block *buffers[2]; ///< For empty dispatches to read, and to write.
        bool is_under_way;
    } warm_up;

    tdi_recording *last_run; ///< Since the last wait.
    struct tdi_profiler *profiler;
};

static inline bool tdi_gpu_is_host(const tdi_gpu *gpu) { return gpu->info.backend == TD_BACKEND_CPU; }

/// Forgets the encoded writes to a range of `target`, which something later has replaced. The list of them
/// must have room for one more, unless the range starts at 0.
void tdi_encoded_forget(tdi_gpu *gpu, const tdi_block *target, uint64_t begin, uint64_t end);

/// Notes a use by work that Treadle submits, and that so runs before an encoder that is still open.
static inline void tdi_block_note_use(tdi_gpu *gpu, const tdi_block *block, bool writes) {
    uint64_t clashing = writes ? block->encoded : block->encoded_write;
    gpu->encoder.overtaken |= clashing && clashing == gpu->encoder.number;
    if (writes && block->encoded) tdi_encoded_forget(gpu, block, 0, UINT64_MAX);
}

static inline uint32_t tdi_work_buffers(const tdi_work *work) {
    return work->pipeline ? work->pipeline->desc.binding_count : work->texels ? 1 : 2;
}
static inline bool tdi_work_writes(const tdi_work *work, uint32_t binding) {
    if (work->texels) return !work->texels->to_texture;
    return (work->pipeline ? work->pipeline->desc.writable : 2) >> binding & 1;
}

/// Refuses a buffer that the application has destroyed or mapped, where the device can tell.
static inline td_status tdi_buffer_check_state(const tdi_gpu *gpu, const tdi_buffer *buffer,
                                               td_error *error) {
    td_device *device = gpu->device;
    return buffer->shared && device->calls->check_buffer
               ? device->calls->check_buffer(device, buffer->handle, error)
               : TD_OK;
}

// gpu.c
void tdi_gpu_release(tdi_gpu *gpu);

// pool.c
void tdi_pool_start(tdi_gpu *gpu);

/// A buffer for this folder's own use: never pooled, and outside the budget.
tdi_block *tdi_block_create(tdi_gpu *gpu, uint64_t size, uint32_t usage, const char *label, td_error *error);
void tdi_block_release(tdi_gpu *gpu, tdi_block *block);

// pipeline.c
void tdi_pipelines_drop(tdi_gpu *gpu);
td_status tdi_pipeline_await(const tdi_gpu *gpu, tdi_pipeline *pipeline, td_error *error);

/// Submits an empty dispatch of the step's pipeline, unless that is warm. tdi_warm_up_wait follows the last.
td_status tdi_warm_up(tdi_gpu *gpu, const tdi_work *work, td_error *error);
void tdi_warm_up_wait(tdi_gpu *gpu);

// peek.c
/// Submits `before`, unless it is NULL, and a copy of `size` bytes of the device's buffer `source`.
td_status tdi_peek_after(tdi_gpu *gpu, tdi_peek *peek, const td_command *before, void *source,
                         uint64_t offset, size_t size, td_error *error);

// probe.c
td_status tdi_probes_force(uint32_t *failed, const char *names, td_error *error);
void tdi_probes_cancel(tdi_gpu *gpu);

// group.c
/// Checks a step against the limits and WebGPU's rules, since an invalid submit ends the process.
td_status tdi_work_check(const tdi_gpu *gpu, const tdi_work *work, td_error *error);
td_status tdi_dispatch_check(const tdi_gpu *gpu, const tdi_work *work, td_error *error);

/// A device's bind group for a dispatch that has been checked.
void *tdi_group_create(tdi_gpu *gpu, const tdi_work *work, const tdi_block *uniforms, td_error *error);

/// The cached group, on the uniform ring, for a dispatch whose bindings this checks.
tdi_group *tdi_group_for(tdi_gpu *gpu, const tdi_work *work, td_error *error);
void tdi_groups_shrink(tdi_gpu *gpu, size_t keep);
void tdi_groups_forget(tdi_gpu *gpu, tdi_block *block);

// batch.c
td_status tdi_batch_start(tdi_gpu *gpu, td_error *error);
bool tdi_work_is_empty(const tdi_work *work);

/// What a step adds to a submit, as a watchdog sees it: its operations, and more for the memory that it
/// moves.
uint64_t tdi_work_load(const tdi_work *work);
td_command tdi_clear_command(const tdi_binding *binding);
td_command tdi_command_for(const tdi_work *work, void *group, uint32_t uniform_offset);

/// Failure is the device's lasting fault, so callers may check once, with tdi_gpu_check.
void tdi_batch_add(tdi_gpu *gpu, const td_command *command, const tdi_pipeline *pipeline, uint64_t load);
void tdi_batch_submit(tdi_gpu *gpu);

/// Submits commands at once, ahead of what the batch holds.
void tdi_submit_list(tdi_gpu *gpu, const td_command_list *list);

/// The same for commands that nothing relies on yet, so that only a loss outlasts their failure. It counts in
/// no statistic.
td_status tdi_submit_apart(tdi_gpu *gpu, const td_command_list *list, td_error *error);

static inline bool tdi_batch_uses(const tdi_gpu *gpu, uint64_t last_batch) {
    return last_batch == gpu->batch.id || gpu->batch.has_recording;
}

// recording.c
/// For the time that the host would spend waiting: encodes the next run of the recording that ran last.
void tdi_recording_anticipate(tdi_gpu *gpu);

// upload.c
td_status tdi_held_reserve(tdi_gpu *gpu, uint64_t size, td_error *error);
td_command tdi_held_command(const tdi_held_write *write);

/// Moves the writes that wait for `target` into the batch.
void tdi_held_apply(tdi_gpu *gpu, tdi_block *target);
void tdi_held_drop(tdi_gpu *gpu, tdi_block *target);

// download.c
void tdi_downloads_start(tdi_gpu *gpu);

/// Submits every copy that downloads still owe, before something changes their sources.
void tdi_downloads_issue(tdi_gpu *gpu);
void tdi_downloads_trim(tdi_gpu *gpu);
void tdi_downloads_cancel(tdi_gpu *gpu);

// profile.c
/// Submits the batch's commands, timing each dispatch.
void tdi_profile_submit(tdi_gpu *gpu, const td_command_list *list, const tdi_pipeline *const *pipelines);
void tdi_profile_discard(tdi_gpu *gpu);
