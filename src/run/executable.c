// Makes and compiles plans, and caches them by the shape of their graph.
#include "run/executable.h"

#include "wgsl/probes.h"

enum { MOST_PLANS = 1024, MOST_PLANNED_STEPS = 131072 };

td_status tdi_plan_for(td_context *context, const tdi_pending *pending, tdi_plan *plan, size_t *step_count,
                       td_error *error) {
    const tdi_target *target = context->target;
    tdi_plan_options options = {.limits = context->graph.limits,
                                .most_operations = (double)target->most_operations,
                                .f64_cost = tdi_dtype_cost(target, TD_F64),
                                .fuse = target->fuses,
                                .reuse = target->reuses_buffers,
                                .caps_loops = target->caps_loops,
                                .on_host = target->on_host};
    tdi_lowered lowered = {.ops = pending};
    *plan = (tdi_plan){.arena = {.allocator = &context->allocator}};
    td_status status = tdi_lower(context, &lowered, error);
    if (status == TD_OK) status = tdi_plan_build(plan, &lowered, &options, &context->allocator, error);
    *step_count = lowered.steps.count;
    tdi_lowered_release(context, &lowered);
    return status;
}

static bool passes(const void *target, td_probe probe) { return tdi_probe_passes(target, probe); }

td_status tdi_load_library(td_context *context, td_error *error) {
    tdi_target *target = context->target;
    if (!target->library)
        target->library = tdi_library_create(&context->allocator,
                                             &(tdi_library_options){target->has_native_f64, target->fast_math,
                                                                    passes, target, target->rounds_f16});
    return target->library ? TD_OK : tdi_fail_memory(error, "compile");
}

static tdi_pipeline *create_pipeline(td_context *context, const tdi_kernel *kernel, const tdi_shader *shader,
                                     const tdi_text *key, tdi_text *text, td_error *error) {
    tdi_append(text, key->bytes, key->length);
    tdi_library_link(context->target->library, text);
    if (text->failed) {
        tdi_fail_memory(error, "compile");
        return NULL;
    }
    tdi_pipeline_desc desc = {.name = shader->name,
                              .wgsl = tdi_string(text),
                              .uniform_bytes = shader->uniform_bytes,
                              .is_trusted = shader->is_trusted};
    for (int32_t i = 0; i < kernel->operand_count; i++)
        for (int32_t segment = 0; segment < kernel->operands[i].segment_count; segment++)
            desc.writable |= (uint32_t)kernel->operands[i].written << desc.binding_count++;
    tdi_pipeline *pipeline = tdi_pipeline_create(context->graph.gpu, key->bytes, key->length, &desc, error);
    if (!pipeline) {
        uint32_t line = tdi_wgsl_user_line(desc.wgsl, error->line);
        if (line) tdi_fail(error, error->status, "%s (line %u)", error->message, line);
        error->line = line;
    }
    return pipeline;
}

static td_status compile(td_context *context, tdi_executable *executable, tdi_text *text, td_error *error) {
    tdi_plan *plan = &executable->plan;
    TDI_TRY(tdi_load_library(context, error));
    executable->shaders = TDI_NEW(&plan->arena, tdi_shader, plan->kernel_count);
    executable->pipelines = TDI_NEW(&plan->arena, tdi_pipeline *, plan->kernel_count);
    if (plan->arena.failed) return tdi_fail_memory(error, "compile");
    for (size_t i = 0; i < plan->kernel_count; i++) {
        const tdi_kernel *kernel = &plan->kernels[i];
        tdi_shader *shader = &executable->shaders[i];
        text->length = 0;
        TDI_TRY(tdi_wgsl_generate(kernel, context->target, &plan->arena, text, shader, error));
        if (text->failed || plan->arena.failed) return tdi_fail_memory(error, "compile");
        tdi_pipeline *pipeline = tdi_pipeline_find(context->graph.gpu, text->bytes, text->length);
        tdi_text linked = {.allocator = &context->allocator};
        executable->pipelines[i] =
            pipeline ? pipeline : create_pipeline(context, kernel, shader, text, &linked, error);
        tdi_text_free(&linked);
        if (!executable->pipelines[i]) return error->status;
        executable->uniform_words += shader->uniform_bytes / 4;
        for (int32_t o = 0; o < kernel->operand_count; o++)
            executable->binding_count += (size_t)kernel->operands[o].segment_count;
    }
    return TD_OK;
}

static tdi_executable *build(td_context *context, const tdi_pending *pending, td_error *error) {
    tdi_executable *executable = tdi_alloc(&context->allocator, sizeof *executable);
    if (!executable) {
        tdi_fail_memory(error, "eval");
        return NULL;
    }
    executable->references = 1;
    context->stats.plans_built++;
    tdi_text text = {.allocator = &context->allocator};
    td_status status = tdi_plan_for(context, pending, &executable->plan, &executable->step_count, error);
    if (status == TD_OK && !tdi_on_host(context)) status = compile(context, executable, &text, error);
    tdi_text_free(&text);
    if (status == TD_OK) return executable;
    tdi_executable_release(context, executable);
    return NULL;
}

static void forget_oldest(td_context *context) {
    tdi_executable *executable = context->plans.oldest->value;
    context->planned_steps -= executable->step_count;
    tdi_executable_release(context, executable);
    tdi_map_remove(&context->plans, context->plans.oldest);
}

tdi_executable *tdi_executable_for(td_context *context, const tdi_pending *pending, td_error *error) {
    if (tdi_pending_check(pending, error) != TD_OK) return NULL;
    tdi_text *key = &context->key;
    key->length = 0;
    key->failed = false;
    tdi_pending_key(pending, key);
    tdi_entry *entry = key->failed ? NULL : tdi_map_find(&context->plans, key->bytes, key->length);
    tdi_executable *executable = entry ? entry->value : build(context, pending, error);
    if (!executable) return NULL;
    if (!entry) {
        // A cache that cannot grow is no error.
        if (key->failed || !tdi_map_add(&context->plans, key->bytes, key->length, executable))
            return executable;
        context->planned_steps += executable->step_count;
        while (context->plans.count > MOST_PLANS ||
               (context->plans.count > 1 && context->planned_steps > MOST_PLANNED_STEPS))
            forget_oldest(context);
    }
    executable->references++;
    return executable;
}

void tdi_executable_release(td_context *context, tdi_executable *executable) {
    if (!executable || --executable->references) return;
    for (size_t i = 0; executable->pipelines && i < executable->plan.kernel_count; i++)
        if (executable->pipelines[i]) tdi_pipeline_release(context->graph.gpu, executable->pipelines[i]);
    tdi_arena_free(&executable->plan.arena);
    tdi_free(&context->allocator, executable);
}

void tdi_executables_clear(td_context *context) {
    while (context->plans.count) forget_oldest(context);
    tdi_map_free(&context->plans);
}
