// What the engine sees of a device: pooled buffers, cached pipelines and bind groups, a batch of
// commands, and transfers. It sits on the device table of treadle/device.h. Only tdi_gpu_wait, probes and
// warm-ups block.
#pragma once

#include "base/error.h"
#include "treadle/device.h"

typedef struct tdi_gpu tdi_gpu;
typedef struct tdi_pipeline tdi_pipeline;
typedef td_pipeline_desc tdi_pipeline_desc;
typedef td_subgroup_matrices tdi_subgroup_matrices;
typedef td_matrix_configuration tdi_matrix_configuration;

enum {
    TDI_MAX_BINDINGS = TD_MAX_BINDINGS, ///< Storage buffers in one kernel, if the device allows as many.
    TDI_MAX_UNIFORM_BYTES = TD_MAX_UNIFORM_BYTES, ///< Of one dispatch.
};

/// WebGPU's buffer usage bits.
enum {
    TDI_USAGE_MAP_READ = 0x1,
    TDI_USAGE_COPY_SRC = 0x4,
    TDI_USAGE_COPY_DST = 0x8,
    TDI_USAGE_UNIFORM = 0x40,
    TDI_USAGE_STORAGE = 0x80,
    TDI_USAGE_QUERY_RESOLVE = 0x200,
};

typedef struct tdi_buffer {
    void *handle; ///< The WebGPU buffer; on the CPU backend, the bytes themselves, aligned for any type.
    uint64_t size;
    uint32_t usage;
    bool shared; ///< The application has seen it, so it never returns to the pool. The engine may set this.
    /// Work in the application's encoder may use it before or after any other. The engine may set this.
    bool is_unordered;
} tdi_buffer;

typedef struct {
    uint64_t size;
    uint32_t usage;    ///< Beyond storage, copy source and copy destination, which all have.
    const char *label; ///< May be NULL. A labelled buffer is a new one.
    bool exact;        ///< It will live long, so a new one is better not rounded up to a pool class.
    bool for_upload;   ///< Prefer one that the batch does not use, which can be written without a submit.
} tdi_buffer_request;

/// Opens the backend that `desc` (a full, current struct) and the environment choose. The CPU
/// backend has buffers, copies and transfers, which act at once, but no pipelines. `allocator` and
/// `stats`, which the functions here keep up to date, outlive it.
tdi_gpu *tdi_gpu_open(const td_context_desc *desc, const td_allocator *allocator, td_stats *stats,
                      td_error *error);

/// Fails pending downloads and frees the pool and the caches. All else must have been released.
void tdi_gpu_close(tdi_gpu *gpu);
const td_device_info *tdi_gpu_info(const tdi_gpu *gpu);

/// TD_OK, or the loss or failed submit after which no result can be trusted. It stays.
td_status tdi_gpu_check(const tdi_gpu *gpu, td_error *error);

/// What the device's shader compiler needs before a kernel that uses subgroups: a directive, or "".
const char *tdi_gpu_subgroup_directive(const tdi_gpu *gpu);

const td_dialect *tdi_gpu_dialect(const tdi_gpu *gpu);

/// Of use only where the context has TD_FEATURE_SUBGROUP_MATRIX.
const td_subgroup_matrices *tdi_gpu_subgroup_matrices(const tdi_gpu *gpu);

/// A buffer of at least that size, in whole 16-byte units, with any contents. Trims the pool and
/// tries again before it fails.
tdi_buffer *tdi_buffer_acquire(tdi_gpu *gpu, const tdi_buffer_request *request, td_error *error);

/// Safe while the batch still uses the buffer: commands run in order. Takes NULL.
void tdi_buffer_release(tdi_gpu *gpu, tdi_buffer *buffer);
void tdi_gpu_trim(tdi_gpu *gpu, uint64_t keep_bytes);
void tdi_gpu_set_budget(tdi_gpu *gpu, uint64_t bytes);

/// Both give a reference to release. `key` is any bytes that determine the descriptor. The cache is
/// bounded, and drops only its own reference. A compile error's `line` counts in `desc->wgsl`.
tdi_pipeline *tdi_pipeline_find(tdi_gpu *gpu, const void *key, size_t key_size);
tdi_pipeline *tdi_pipeline_create(tdi_gpu *gpu, const void *key, size_t key_size,
                                  const td_pipeline_desc *desc, td_error *error);
tdi_pipeline *tdi_pipeline_retain(tdi_pipeline *pipeline);
void tdi_pipeline_release(tdi_gpu *gpu, tdi_pipeline *pipeline);

/// TD_OK, or the mistake that a browser has found in the kernel since its creation.
td_status tdi_pipeline_check(const tdi_gpu *gpu, const tdi_pipeline *pipeline, td_error *error);

/// Whether it holds a user's text that a browser may yet refuse. Its dispatches then do nothing, and
/// tdi_pipeline_check knows by the time that a later download ends. If that finds no mistake, prove it.
bool tdi_pipeline_is_unproven(const tdi_gpu *gpu, const tdi_pipeline *pipeline);
void tdi_pipeline_prove(tdi_pipeline *pipeline);

/// Finishes compiling the pipelines, with what a driver leaves for the first dispatch, and waits for that.
td_status tdi_pipelines_warm_up(tdi_gpu *gpu, tdi_pipeline *const *pipelines, size_t count, td_error *error);

/// Whether the device passes `probe`. The first time, it runs `wgsl`, which tests all the probes in `tested`:
/// one workgroup that sets TDI_PROBE_RAN, and the bits of those that fail, in the first word of its one
/// buffer.
bool tdi_gpu_probe(tdi_gpu *gpu, td_probe probe, uint32_t tested, const char *wgsl);
enum { TDI_PROBE_COUNT = 5, TDI_PROBE_RAN = 0x100 };

/// The most operations in one submit, where a byte that is moved counts for several.
void tdi_gpu_limit_submits(tdi_gpu *gpu, uint64_t operations);

typedef struct {
    tdi_buffer *buffer;
    uint64_t offset, size;
} tdi_binding;

/// One step of work: a dispatch, or with no pipeline a copy of `bindings[0].size` bytes from
/// `bindings[0]` to `bindings[1]`, which are different buffers.
typedef struct {
    tdi_pipeline *pipeline;
    const tdi_binding *bindings;
    const uint32_t *uniforms; ///< As many bytes as the pipeline declares.
    uint32_t grid[3];
    uint64_t operations; ///< An estimate, or 0. Long steps are spread over submits, for the watchdog.
    uint32_t cleared;    ///< Bit i: a dispatch finds binding i filled with zeros.
    /// For recordings only. A dispatch also binds this texture's depth, and a copy is between it and
    /// `bindings[0]`, whatever `offset` it names.
    const td_texture_copy *texels;
} tdi_work;

/// Checks the steps against the device's limits and adds them to the batch: all, or on failure none.
/// Keeps no pointer into `work`. A batch that grows large is submitted.
td_status tdi_gpu_enqueue(tdi_gpu *gpu, const tdi_work *work, size_t count, td_error *error);

/// Submits the batch, if it holds anything.
td_status tdi_gpu_submit(tdi_gpu *gpu, td_error *error);

/// Steps with their bind groups made and their uniforms in a buffer of their own, to run many times at
/// the least cost. It retains the pipelines; the buffers must outlive it.
typedef struct tdi_recording tdi_recording;
tdi_recording *tdi_recording_create(tdi_gpu *gpu, const tdi_work *work, size_t count, td_error *error);

/// Adds the steps to the batch. A long recording is submitted in parts, so that the device starts early.
td_status tdi_recording_run(tdi_gpu *gpu, tdi_recording *recording, td_error *error);
void tdi_recording_destroy(tdi_gpu *gpu, tdi_recording *recording);

/// Writes after all that is in the batch and before all that follows, in chunks, without waiting.
/// `offset` is a multiple of 4; a `size` that is not is padded with zeros.
td_status tdi_gpu_upload(tdi_gpu *gpu, tdi_buffer *buffer, uint64_t offset, const void *data, size_t size,
                         td_error *error);

typedef struct {
    tdi_buffer *buffer;
    uint64_t offset; ///< With any alignment, as is `size`.
    size_t size;
    void *into;
} tdi_download;

/// Reads the parts as they are after all that is in the batch, and submits. If it returns TD_OK,
/// `done` runs exactly once, never inside this call, with NULL or the failure; the buffers may be
/// released meanwhile. `done` may call back into the library, tdi_gpu_close included.
td_status tdi_gpu_download(tdi_gpu *gpu, const tdi_download *parts, size_t count,
                           void (*done)(void *user, const td_error *error), void *user, td_error *error);

/// A small read that has no callback and counts in no statistic, to repeat at will. Start one as all zeros.
typedef struct {
    td_mapping mapping;
    bool is_under_way;
} tdi_peek;

/// Submits, and asks for whole words, as many each time.
td_status tdi_peek_start(tdi_gpu *gpu, tdi_peek *peek, const tdi_download *part, td_error *error);

/// Never waits. Unless it is TD_MAP_PENDING the peek has ended, and with TD_MAP_DONE it has filled `part`.
td_map_state tdi_peek_poll(tdi_gpu *gpu, tdi_peek *peek, const tdi_download *part);
void tdi_peek_release(tdi_gpu *gpu, tdi_peek *peek);

/// Calls back the downloads that have finished.
void tdi_gpu_poll(tdi_gpu *gpu);

/// Whether tdi_gpu_wait can work: not in a browser.
bool tdi_gpu_can_wait(const tdi_gpu *gpu);

/// Submits, and blocks until the device is idle and every download has called back.
td_status tdi_gpu_wait(tdi_gpu *gpu, td_error *error);

// ---- Sharing the device with the application

typedef struct {
    void *instance, *adapter, *device, *queue;
} tdi_handles;

/// TD_ERROR_UNSUPPORTED if the device neither takes nor gives buffers, textures and encoders.
td_status tdi_gpu_check_sharing(const tdi_gpu *gpu, const char *op, td_error *error);

/// webgpu.h's objects, for the application to use from now on. All NULL if the device is not made of them.
tdi_handles tdi_gpu_lend(tdi_gpu *gpu);
void tdi_gpu_report_loss(tdi_gpu *gpu, const char *reason);
void tdi_gpu_set_label(tdi_gpu *gpu, const char *label);

/// Retains the application's buffer until tdi_buffer_release. It counts in no statistic.
tdi_buffer *tdi_buffer_import(tdi_gpu *gpu, void *handle, td_error *error);

/// A new buffer with just these usages, outside the pool and the statistics.
tdi_buffer *tdi_buffer_create_shared(tdi_gpu *gpu, uint64_t size, uint32_t usage, const char *label,
                                     td_error *error);

/// The buffer's handle, with a reference for the application to release.
void *tdi_buffer_give(tdi_gpu *gpu, tdi_buffer *buffer);

/// TD_ERROR_USAGE, naming both sets, unless the buffer has every usage in `needed`.
td_status tdi_buffer_check_usage(const tdi_buffer *buffer, uint32_t needed, const char *op, td_error *error);

/// Usage bits as "vertex | storage": pass `tdi_show_usage(usage).text`.
tdi_shown tdi_show_usage(uint32_t usage);

/// Submits the batch, then adds the steps to the application's encoder. That may run at any later time,
/// so from now on an upload to one of the recording's buffers is held back until the buffer's next
/// use, and takes effect there: in an encoder or in the batch. tdi_gpu_submit counts as a use of the
/// buffers that are `shared`.
td_status tdi_recording_encode(tdi_gpu *gpu, tdi_recording *recording, void *encoder, td_error *error);

bool tdi_buffer_has_held_writes(tdi_buffer *buffer);

/// Counts as a read by the batch: the uploads that are held back for the buffer join that.
void tdi_buffer_settle(tdi_gpu *gpu, tdi_buffer *buffer);

/// Holds back again the uploads that went into the encoder.
td_status tdi_gpu_discard_encoder(tdi_gpu *gpu, void *encoder, td_error *error);

/// WebGPU's texture usage bits.
enum { TDI_TEXTURE_COPY_SRC = 0x1, TDI_TEXTURE_COPY_DST = 0x2, TDI_TEXTURE_BINDING = 0x4 };

td_texture_info tdi_texture_describe(tdi_gpu *gpu, void *texture);
void tdi_texture_retain(tdi_gpu *gpu, void *texture);
void tdi_texture_release(tdi_gpu *gpu, void *texture);

/// TD_ERROR_USAGE, naming both sets, unless the texture has the usage `needed`.
td_status tdi_texture_check_usage(const td_texture_info *info, uint32_t needed, const char *op,
                                  td_error *error);
td_status tdi_recording_replace_texture(tdi_gpu *gpu, tdi_recording *recording, void *recorded,
                                        void *replacement, td_error *error);

td_status tdi_gpu_set_error_handler(tdi_gpu *gpu, void (*handler)(void *user, const td_error *error),
                                    void *user, td_error *error);

/// Whether each can import the other's buffers.
bool tdi_gpu_shares_device(const tdi_gpu *gpu, const tdi_gpu *other);

// ---- Seeing what happens

/// Calls `visit` for each cached pipeline, the least recently used first.
void tdi_gpu_each_pipeline(tdi_gpu *gpu, void (*visit)(void *user, const td_pipeline_desc *desc), void *user);

typedef struct {
    char name[64];
    uint32_t grid[3];
    double start, duration; ///< Nanoseconds; `start` counts from the first event.
} tdi_profile_event;

typedef struct {
    const tdi_profile_event *events;
    size_t count;
    uint64_t dropped; ///< Dispatches that could not be timed.
    bool on_device;   ///< Timed by timestamp queries; else by the host, waiting after each dispatch.
} tdi_profile_result;

/// Times each dispatch that Treadle submits from now on.
td_status tdi_gpu_profile_begin(tdi_gpu *gpu, td_error *error);

/// Stops timing. If it returns TD_OK, `done` runs as a download's does, with a result that is valid
/// during the call, or with NULL and the failure.
td_status tdi_gpu_profile_end(tdi_gpu *gpu,
                              void (*done)(void *user, const tdi_profile_result *result,
                                           const td_error *error),
                              void *user, td_error *error);

/// Brackets a kernel that runs on the host. The first tells whether a profile is being taken.
bool tdi_gpu_kernel_started(tdi_gpu *gpu);
void tdi_gpu_kernel_ended(tdi_gpu *gpu, const char *name);
