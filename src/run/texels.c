#include "run/texels.h"

#include <string.h>

#include "base/arith.h"
#include "run/program.h"
#include "run/share.h"

enum { DEPTH_TILE = 16 }; // The side of a workgroup in depth.wgsl.

/// As much of a transfer as one segment of its storage holds.
typedef struct {
    td_texture_copy copy;
    tdi_binding rows;
    uint32_t uniforms[4];
    bool is_sampled;
} band;

typedef TDI_LIST(band) band_list;

static bool add_bands(td_context *context, band_list *bands, const tdi_texel_transfer *transfer) {
    const td_texture_copy *whole = &transfer->region;
    int64_t height = whole->height, count = height * whole->layers, pitch = whole->row_bytes;
    for (int64_t row = 0; row < count;) {
        band next = {.copy = *whole, .is_sampled = transfer->is_sampled};
        next.rows = tdi_storage_locate(transfer->storage, row * pitch, (count - row) * pitch);
        int64_t room = (int64_t)next.rows.size / pitch, first = row % height;
        int64_t layers = first || transfer->is_sampled ? 1 : tdi_max(room / height, 1);
        int64_t rows = tdi_min(room, height - first);
        next.copy.first_layer += (uint32_t)(row / height);
        next.copy.first_row = (uint32_t)first;
        next.copy.height = (uint32_t)rows;
        next.copy.layers = (uint32_t)layers;
        next.rows.size = (uint64_t)(layers * rows * pitch);
        memcpy(next.uniforms,
               (uint32_t[]){whole->width, (uint32_t)rows, (uint32_t)first, whole->row_bytes / 4},
               sizeof next.uniforms);
        if (!TDI_PUSH(&context->allocator, *bands, next)) return false;
        row += layers * rows;
    }
    return true;
}

static tdi_pipeline *depth_pipeline(tdi_gpu *gpu, td_error *error) {
    static const char path[] = "depth.wgsl";
    tdi_pipeline *found = tdi_pipeline_find(gpu, path, sizeof path);
    tdi_pipeline_desc desc = {.name = "read_depth",
                              .wgsl = tdi_wgsl_source(path),
                              .binding_count = 1,
                              .writable = 1,
                              .uniform_bytes = sizeof(uint32_t[4]),
                              .is_trusted = true,
                              .depth_texture = true};
    return found ? found : tdi_pipeline_create(gpu, path, sizeof path, &desc, error);
}

// The bands before `reads` go ahead of the kernels, and the others after them.
static tdi_recording *record_bands(td_context *context, const band_list *bands, size_t reads,
                                   const tdi_work *kernels, size_t kernel_count, td_error *error) {
    tdi_gpu *gpu = context->graph.gpu;
    tdi_work *work = tdi_alloc(&context->allocator, (bands->count + kernel_count) * sizeof *work);
    if (!work) return tdi_fail_memory(error, "record"), NULL;
    if (kernel_count) memcpy(work + reads, kernels, kernel_count * sizeof *work);
    tdi_pipeline *sampler = NULL;
    bool is_ready = true;
    for (size_t i = 0; i < bands->count && is_ready; i++) {
        const band *part = &bands->items[i];
        if (part->is_sampled && !sampler) is_ready = (sampler = depth_pipeline(gpu, error)) != NULL;
        work[i < reads ? i : i + kernel_count] =
            (tdi_work){.pipeline = part->is_sampled ? sampler : NULL,
                       .bindings = &part->rows,
                       .uniforms = part->uniforms,
                       .grid = {(uint32_t)tdi_ceil_divide(part->copy.width, DEPTH_TILE),
                                (uint32_t)tdi_ceil_divide(part->copy.height, DEPTH_TILE), 1},
                       .texels = &part->copy};
    }
    tdi_recording *recording =
        is_ready ? tdi_recording_create(gpu, work, bands->count + kernel_count, error) : NULL;
    tdi_pipeline_release(gpu, sampler);
    tdi_free(&context->allocator, work);
    return recording;
}

td_status tdi_texels_move(td_tensor *padded, const td_texture_copy *region, bool is_sampled,
                          td_error *error) {
    TDI_TRY(td_check(padded, error));
    td_context *context = padded->context;
    tdi_texel_transfer transfer = {.region = *region, .is_sampled = is_sampled};
    TDI_TRY(tdi_storage_of(padded, &transfer.storage, error));
    band_list bands = {0};
    td_error cause;
    tdi_fail_memory(&cause, "texture");
    tdi_recording *recording =
        add_bands(context, &bands, &transfer) ? record_bands(context, &bands, 0, NULL, 0, &cause) : NULL;
    td_status status =
        recording ? tdi_recording_run(context->graph.gpu, recording, error) : tdi_pass(error, &cause);
    tdi_recording_destroy(context->graph.gpu, recording);
    tdi_free(&context->allocator, bands.items);
    return status;
}

// A variable that the step seems to have found there, so that what it assigns is part of the program.
static td_tensor *variable_over(td_context *context, tdi_texel_transfer *transfer, td_dims shape) {
    tdi_variable *variable = transfer->variable = tdi_variable_create(context, transfer->node);
    if (!variable) return &context->out_of_memory;
    transfer->node = NULL;
    variable->before_recording = tdi_node_retain(variable->node);
    tdi_view view;
    tdi_view_row_major(&view, shape.count, shape.values);
    return tdi_tensor_of_variable(context, variable, variable->node->dtype, &view);
}

td_tensor *tdi_texels_record(td_context *context, td_dtype dtype, td_dims padded,
                             const td_texture_copy *region, bool is_sampled) {
    td_program *program = context->recorded;
    if (!TDI_RESERVE(&context->allocator, program->textures, 1)) return &context->out_of_memory;
    int64_t bytes = (int64_t)region->row_bytes * region->height * region->layers;
    td_error error;
    tdi_storage *storage = tdi_storage_create(
        &context->graph, &(tdi_buffer_request){.size = (uint64_t)bytes, .exact = true}, &error);
    if (!storage) return tdi_poison_with(context, &error);
    tdi_node *node =
        tdi_node_create(&context->graph, TDI_NODE_STORED, dtype, bytes / (int64_t)td_dtype_size(dtype), 0, 0);
    if (!node) return tdi_storage_release(&context->graph, storage), &context->out_of_memory;
    tdi_node_store(&context->graph, node, storage);
    tdi_texture_retain(context->graph.gpu, region->texture);
    tdi_texel_transfer *transfer = &program->textures.items[program->textures.count++];
    *transfer = (tdi_texel_transfer){*region, is_sampled, storage, node, NULL};
    return region->to_texture
               ? variable_over(context, transfer, padded)
               : tdi_tensor_of_node(context, tdi_node_retain(node), padded.count, padded.values);
}

const tdi_texel_transfer *tdi_texels_recorded(const td_context *context, size_t index) {
    return index < context->recorded->textures.count ? &context->recorded->textures.items[index] : NULL;
}

td_status tdi_texels_bind(td_program *program, td_error *error) {
    td_context *context = program->context;
    band_list bands = {0};
    size_t reads = 0;
    bool is_listed = true;
    for (int writes = 0; writes < 2; writes++) {
        reads = bands.count;
        for (size_t i = 0; i < program->textures.count && is_listed; i++) {
            const tdi_texel_transfer *transfer = &program->textures.items[i];
            const tdi_variable *variable = transfer->variable;
            // A write that failed halfway has assigned nothing.
            if (writes ? variable && variable->node != variable->before_recording
                       : !transfer->region.to_texture)
                is_listed = add_bands(context, &bands, transfer);
        }
    }
    if (is_listed)
        program->recording = record_bands(context, &bands, reads, program->launch.work,
                                          program->launch.executable->plan.kernel_count, error);
    tdi_free(&context->allocator, bands.items);
    return !is_listed ? tdi_fail_memory(error, "record") : program->recording ? TD_OK : error->status;
}

void tdi_texels_end_step(td_program *program, tdi_failure *failure) {
    for (size_t i = 0; i < program->textures.count; i++) {
        tdi_texel_transfer *transfer = &program->textures.items[i];
        if (transfer->node) transfer->node->failure = tdi_failure_retain(failure);
        tdi_node_release(&program->context->graph, transfer->node);
        transfer->node = NULL;
        transfer->variable = NULL;
    }
}

void tdi_texels_release(td_program *program) {
    td_context *context = program->context;
    for (size_t i = 0; i < program->textures.count; i++) {
        tdi_texture_release(context->graph.gpu, program->textures.items[i].region.texture);
        tdi_storage_release(&context->graph, program->textures.items[i].storage);
    }
    tdi_free(&context->allocator, program->textures.items);
}
