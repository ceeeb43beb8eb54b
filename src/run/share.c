// The device and its encoders, shared with the application.
#include "run/share.h"

#include "base/arith.h"
#include "run/program.h"
#include "run/transfer.h"
#include "treadle/interop.h"

td_status tdi_sharing_check(const td_context *context, const char *op, bool runs, td_error *error) {
    TDI_TRY(tdi_context_check(context, op, runs, error));
    if (!tdi_on_host(context)) return tdi_gpu_check_sharing(context->graph.gpu, op, error);
    return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                    "%s: this context runs on the CPU backend, which has no WebGPU%s%s", op,
                    context->info.fallback_reason[0] ? "; " : "", context->info.fallback_reason);
}

td_status tdi_storage_of(td_tensor *x, tdi_storage **storage, td_error *error) {
    tdi_node *node = tdi_node_of(x);
    if (node->kind != TDI_NODE_STORED) TDI_TRY(tdi_evaluate(x->context, &node, 1, error));
    *storage = tdi_node_of(x)->storage;
    return (*storage)->taint.failure ? tdi_pass(error, &(*storage)->taint.failure->error) : TD_OK;
}

td_status td_context_lend(td_context *context, td_device_handles *handles, td_error *error) {
    TDI_TRY(tdi_sharing_check(context, "context_lend", false, error));
    if (!handles || handles->struct_size < sizeof(size_t))
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "context_lend: `handles` is NULL, or its struct_size is not set");
    tdi_handles own = tdi_gpu_lend(context->graph.gpu);
    td_device_handles full = {sizeof full, own.instance, own.adapter, own.device, own.queue};
    tdi_write_descriptor(handles, &full, sizeof full);
    return TD_OK;
}

td_status td_context_set_error_handler(td_context *context, td_error_handler handler, void *user,
                                       td_error *error) {
    TDI_TRY(tdi_sharing_check(context, "context_set_error_handler", false, error));
    return tdi_gpu_set_error_handler(context->graph.gpu, handler, user, error);
}

void td_context_report_loss(td_context *context, const char *reason) {
    if (context && !context->ended) tdi_gpu_report_loss(context->graph.gpu, reason);
}

void td_context_set_label(td_context *context, const char *label) {
    if (context && !context->ended) tdi_gpu_set_label(context->graph.gpu, label);
}

// A write that was held back goes into the encoder, so whatever already reads that value must not wait.
static td_status claim_written_inputs(td_program *program, td_error *error) {
    for (size_t i = 0; i < program->variables.count; i++) {
        tdi_variable *variable = program->variables.items[i].variable;
        const tdi_storage *storage = variable->node->storage;
        bool has_held_writes = false;
        for (size_t s = 0; storage && s < storage->segment_count; s++)
            has_held_writes |= tdi_buffer_has_held_writes(storage->segments[s].buffer);
        if (has_held_writes) TDI_TRY(tdi_variable_claim(program->context, variable, error));
    }
    return TD_OK;
}

td_status td_program_encode(td_program *program, struct WGPUCommandEncoderImpl *encoder, td_error *error) {
    if (!program || !encoder)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "program_encode: the %s is NULL",
                        program ? "encoder" : "program");
    td_context *context = program->context;
    TDI_TRY(tdi_sharing_check(context, "program_encode", true, error));
    TDI_TRY(td_program_check(program, error));
    TDI_TRY(tdi_program_prepare(program, "program_encode", error));
    if (!program->recording) return TD_OK;
    TDI_TRY(claim_written_inputs(program, error));
    TDI_TRY(tdi_recording_encode(context->graph.gpu, program->recording, encoder, error));
    tdi_launch_spread_taint(context, &program->launch);
    program->has_run = true;
    return TD_OK;
}

td_status td_program_replace_texture(td_program *program, struct WGPUTextureImpl *recorded,
                                     struct WGPUTextureImpl *replacement, td_error *error) {
    if (!program || !recorded || !replacement)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "program_replace_texture: %s is NULL",
                        program ? "a texture" : "the program");
    TDI_TRY(tdi_sharing_check(program->context, "program_replace_texture", true, error));
    return tdi_recording_replace_texture(program->context->graph.gpu, program->recording, recorded,
                                         replacement, error);
}

td_status td_discard_encoder(td_context *context, struct WGPUCommandEncoderImpl *encoder, td_error *error) {
    TDI_TRY(tdi_sharing_check(context, "discard_encoder", true, error));
    if (!encoder) return tdi_fail(error, TD_ERROR_ARGUMENT, "discard_encoder: the encoder is NULL");
    return tdi_gpu_discard_encoder(context->graph.gpu, encoder, error);
}

// The source's buffer may go back to its pool at once, so both contexts submit.
td_status tdi_copy_on_device(td_context *from, tdi_storage *source, td_context *to, tdi_storage *target,
                             int64_t bytes, td_error *error) {
    if (source->taint.checks.count) TDI_TRY(tdi_download_now(from, source, 0, NULL, 0, error));
    for (size_t i = 0; i < source->segment_count; i++)
        tdi_buffer_settle(from->graph.gpu, source->segments[i].buffer);
    TDI_TRY(tdi_gpu_submit(from->graph.gpu, error));
    tdi_gpu *gpu = to->graph.gpu;
    for (int64_t done = 0, words = tdi_round_up(bytes, 4); done < words;) {
        tdi_binding ends[] = {tdi_storage_locate(source, done, words - done), {0}};
        ends[1] = tdi_storage_locate(target, done, (int64_t)ends[0].size);
        ends[0].size = ends[1].size;
        ends[0].buffer = tdi_buffer_import(gpu, ends[0].buffer->handle, error);
        if (!ends[0].buffer) return TD_ERROR_MEMORY;
        td_status status = tdi_gpu_enqueue(gpu, &(tdi_work){.bindings = ends}, 1, error);
        tdi_buffer_release(gpu, ends[0].buffer);
        TDI_TRY(status);
        done += (int64_t)ends[1].size;
    }
    return tdi_gpu_submit(gpu, error);
}
