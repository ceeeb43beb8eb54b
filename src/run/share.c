// The device and its encoders, shared with the application.
#include "run/share.h"

#include "run/program.h"
#include "treadle/interop.h"

td_status tdi_sharing_check(const td_context *context, const char *op, bool runs, td_error *error) {
    TDI_TRY(tdi_context_check(context, op, runs, error));
    if (!tdi_on_host(context)) return TD_OK;
    return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                    "%s: this context runs on the CPU backend, which has no WebGPU%s%s", op,
                    context->info.fallback_reason[0] ? "; " : "", context->info.fallback_reason);
}

td_status tdi_storage_of(td_tensor *x, tdi_storage **storage, td_error *error) {
    tdi_node *node = tdi_node_of(x);
    if (node->kind != TDI_NODE_STORED) TDI_TRY(tdi_evaluate(x->context, &node, 1, error));
    *storage = tdi_node_of(x)->storage;
    return (*storage)->doubt.failure ? tdi_pass(error, &(*storage)->doubt.failure->error) : TD_OK;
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
    TDI_TRY(tdi_program_prepare(program, "program_encode", error));
    if (!program->recording) return TD_OK;
    TDI_TRY(claim_written_inputs(program, error));
    TDI_TRY(tdi_recording_encode(context->graph.gpu, program->recording, encoder, error));
    tdi_launch_spread_doubt(context, &program->launch);
    return TD_OK;
}
