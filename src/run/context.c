#include "run/context.h"

#include "run/pinned.h"
#include "run/program.h"
#include "wgsl/probes.h"

td_context *td_context_create(const td_context_desc *given, td_error *error) {
    td_context_desc desc = {.struct_size = sizeof desc};
    if (given && !tdi_read_descriptor(&desc, sizeof desc, given)) {
        tdi_fail(error, TD_ERROR_ARGUMENT,
                 "context_create: struct_size is %zu; set it to sizeof(td_context_desc)", given->struct_size);
        return NULL;
    }
    td_context *context = tdi_alloc(&desc.allocator, sizeof *context);
    tdi_target *target = context ? tdi_alloc(&desc.allocator, sizeof *target) : NULL;
    if (!target) {
        tdi_free(&desc.allocator, context);
        tdi_fail_memory(error, "context_create");
        return NULL;
    }
    context->target = target;
    context->references = 1;
    context->flags = desc.flags;
    context->budget = desc.memory_budget;
    context->allocator = desc.allocator;
    context->plans.allocator = context->key.allocator = context->graph.allocator = &context->allocator;
    context->out_of_memory = (td_tensor){.context = context, .failure = &context->out_of_memory_cause};
    tdi_fail(&context->out_of_memory_cause.error, TD_ERROR_MEMORY, "tensor: out of host memory");
    tdi_fail(&context->ended_cause.error, TD_ERROR_STATE, "tensor: its context has been destroyed");

    td_error cause;
    context->graph.gpu = tdi_gpu_open(&desc, &context->allocator, &context->stats, &cause);
    if (!context->graph.gpu) {
        tdi_pass(error, &cause);
        tdi_context_release(context);
        return NULL;
    }
    context->info = *tdi_gpu_info(context->graph.gpu);
    tdi_target_resolve(target, &context->info, context->graph.gpu, desc.flags);
    td_limits *limits = &context->graph.limits;
    *limits = context->info.limits;
    // Kernels count the bytes of a binding in an i32, and the host needs no segments.
    if (tdi_on_host(context))
        limits->binding_bytes = limits->buffer_bytes = INT64_MAX;
    else if (limits->binding_bytes > INT32_MAX)
        limits->binding_bytes = INT32_MAX;
    return context;
}

void td_context_destroy(td_context *context) {
    if (!context || context->ended) return;
    context->destroy_after_step = context->recording;
    if (context->recording) return;
    context->ended = true;
    if (context->abandon_functions) context->abandon_functions(context);
    while (context->programs) tdi_program_abandon(context->programs);
    tdi_tensors_abandon(context);
    tdi_variables_release_orphans(context);
    tdi_executables_clear(context);
    tdi_faults_close(context);
    tdi_gpu_close(context->graph.gpu);
    context->graph.gpu = NULL;
    if (context->target->library) tdi_library_destroy(context->target->library);
    tdi_context_release(context);
}

void tdi_context_release(td_context *context) {
    if (--context->references) return;
    td_allocator allocator = context->allocator;
    tdi_free(&allocator, context->owned.items);
    tdi_free(&allocator, context->scopes.items);
    tdi_faults_free(context);
    tdi_free(&allocator, context->pending.items);
    tdi_free(&allocator, context->scratch.items);
    tdi_text_free(&context->key);
    tdi_free(&allocator, context->target);
    tdi_free(&allocator, context);
}

td_status tdi_context_check(const td_context *context, const char *op, bool runs, td_error *error) {
    if (!context) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the context is NULL", op);
    if (context->ended) return tdi_fail(error, TD_ERROR_STATE, "%s: the context has been destroyed", op);
    if (runs && context->recording)
        return tdi_fail(error, TD_ERROR_STATE, "%s: not allowed inside a recorded step, where nothing runs",
                        op);
    return tdi_gpu_check(context->graph.gpu, error);
}

void td_context_info(const td_context *context, td_device_info *info) {
    td_device_info none = {0};
    if (info) tdi_write_descriptor(info, context ? &context->info : &none, sizeof none);
}

void td_context_stats(const td_context *context, td_stats *stats) {
    td_stats now = {0};
    if (context) {
        now = context->stats;
        now.plans_cached = context->plans.count;
    }
    if (stats) tdi_write_descriptor(stats, &now, sizeof now);
}

uint32_t td_context_probe(td_context *context) {
    return context && !context->ended ? tdi_probes_failed(context->target) : 0;
}

void td_context_trim(td_context *context, uint64_t keep_bytes) {
    if (context && !context->ended) tdi_gpu_trim(context->graph.gpu, keep_bytes);
}

void td_context_set_budget(td_context *context, uint64_t bytes) {
    if (context && !context->ended) tdi_gpu_set_budget(context->graph.gpu, context->budget = bytes);
}

td_status td_flush(td_context *context, td_error *error) {
    TDI_TRY(tdi_context_check(context, "flush", true, error));
    td_status status = tdi_variables_settle(context, error);
    tdi_unpin(context, TDI_UNPIN_AT_FLUSH);
    td_status submitted = tdi_gpu_submit(context->graph.gpu, status == TD_OK ? error : NULL);
    return status == TD_OK ? submitted : status;
}

void td_poll(td_context *context) {
    if (!context || context->ended) return;
    // A callback may destroy the context.
    context->references++;
    tdi_gpu_poll(context->graph.gpu);
    tdi_context_release(context);
}

td_status td_synchronize(td_context *context, td_error *error) {
    TDI_TRY(tdi_context_check(context, "synchronize", true, error));
    if (!tdi_gpu_can_wait(context->graph.gpu))
        return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                        "synchronize: nothing can block here; use td_read_async");
    td_status status = tdi_variables_settle(context, error);
    tdi_unpin(context, TDI_UNPIN_AT_FLUSH);
    context->references++;
    td_status waited = tdi_gpu_wait(context->graph.gpu, status == TD_OK ? error : NULL);
    tdi_context_release(context);
    return status == TD_OK ? waited : status;
}
