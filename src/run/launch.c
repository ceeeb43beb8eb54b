// Binds a compiled plan to storage and constants, and runs it.
#include <string.h>

#include "base/arith.h"
#include "cpu/cpu.h"
#include "run/executable.h"

// The arrays of a launch, in the order of their alignment.
enum { CONSTANTS, TAINTS, BINDINGS, WORK, SLOTS, UNIFORMS, ARRAY_COUNT };

static void lay_out(const tdi_executable *executable, size_t starts[ARRAY_COUNT + 1]) {
    const tdi_plan *plan = &executable->plan;
    const size_t sizes[ARRAY_COUNT] = {
        [CONSTANTS] = plan->constant_count * sizeof(tdi_scalar),
        [TAINTS] = plan->slot_count * sizeof(tdi_taint),
        [BINDINGS] = executable->binding_count * sizeof(tdi_binding),
        [WORK] = plan->kernel_count * sizeof(tdi_work),
        [SLOTS] = plan->slot_count * sizeof(tdi_storage *),
        [UNIFORMS] = executable->uniform_words * sizeof(uint32_t),
    };
    starts[0] = 0;
    for (int i = 0; i < ARRAY_COUNT; i++) starts[i + 1] = starts[i] + sizes[i];
}

size_t tdi_launch_bytes(const tdi_executable *executable) {
    size_t starts[ARRAY_COUNT + 1];
    lay_out(executable, starts);
    return starts[ARRAY_COUNT];
}

static tdi_storage *fill_slot(td_context *context, const tdi_slot *slot, const tdi_pending *pending,
                              td_error *error) {
    if (slot->kind == TDI_SLOT_FAULTS) return tdi_storage_retain(context->faults.storage);
    if (slot->kind == TDI_SLOT_GIVEN) return tdi_storage_retain(pending->items[slot->member].node->storage);
    tdi_buffer_request request = {.size = (uint64_t)slot->bytes};
    if (slot->kind == TDI_SLOT_KEPT) {
        const tdi_node *node = pending->items[slot->member].node;
        request.usage = node->usage;
        request.label = node->label;
        request.exact = node->lasting;
    }
    return tdi_storage_create(&context->graph, &request, error);
}

// A template's outputs lie in one storage, so one that starts as zeros has them all cleared.
static uint32_t cleared_bindings(const tdi_kernel *kernel) {
    const tdi_signature *signature = kernel->signature;
    bool clears = false;
    for (uint32_t i = 0; signature && i < signature->output_count; i++)
        clears |= signature->ports[signature->input_count + i].scratch && signature->template->clears_scratch;
    uint32_t bindings = 0;
    for (int32_t i = 0, first = 0; clears && i < kernel->operand_count;
         first += kernel->operands[i++].segment_count)
        if (kernel->operands[i].written && i != kernel->fault_operand)
            bindings |= ((1u << kernel->operands[i].segment_count) - 1) << first;
    return bindings;
}

static void write_work(tdi_launch *launch, tdi_binding *bindings, uint32_t *uniforms) {
    const tdi_executable *executable = launch->executable;
    for (size_t i = 0; i < executable->plan.kernel_count; i++) {
        const tdi_kernel *kernel = &executable->plan.kernels[i];
        const tdi_shader *shader = &executable->shaders[i];
        launch->work[i] = (tdi_work){.pipeline = executable->pipelines[i],
                                     .bindings = bindings,
                                     .uniforms = uniforms,
                                     .grid = {shader->grid[0], shader->grid[1], shader->grid[2]},
                                     .operations = (uint64_t)(kernel->work < 0x1p62 ? kernel->work : 0x1p62),
                                     .cleared = cleared_bindings(kernel)};
        for (const tdi_operand *operand = kernel->operands;
             operand < kernel->operands + kernel->operand_count; operand++)
            for (int32_t segment = 0; segment < operand->segment_count; segment++)
                *bindings++ = launch->slots[operand->slot]->segments[operand->first_segment + segment];
        memcpy(uniforms, shader->uniforms, shader->uniform_bytes);
        for (const tdi_patch *patch = shader->patches; patch != shader->patches + shader->patch_count;
             patch++)
            memcpy(uniforms + patch->at, launch->constants[patch->constant].words,
                   patch->count * sizeof(uint32_t));
        uniforms += shader->uniform_bytes / 4;
    }
}

td_status tdi_launch_bind(td_context *context, tdi_launch *launch, tdi_executable *executable,
                          const tdi_pending *pending, void *memory, td_error *error) {
    const tdi_plan *plan = &executable->plan;
    size_t starts[ARRAY_COUNT + 1];
    lay_out(executable, starts);
    char *bytes = memory;
    executable->references++;
    *launch = (tdi_launch){.executable = executable,
                           .slots = memset(bytes + starts[SLOTS], 0, starts[SLOTS + 1] - starts[SLOTS]),
                           .constants = (void *)(bytes + starts[CONSTANTS]),
                           .taints = (void *)(bytes + starts[TAINTS]),
                           .work = (void *)(bytes + starts[WORK])};
    for (size_t i = 0; i < plan->constant_count; launch->bound_constants = ++i) {
        const tdi_plan_constant *constant = &plan->constants[i];
        launch->constants[i] =
            constant->member == TDI_NONE ? constant->value : pending->items[constant->member].node->value;
        if (constant->fault.format)
            TDI_TRY(tdi_faults_bind(context, &constant->fault, &launch->constants[i], error));
    }
    for (size_t i = 0; executable->pipelines && i < plan->kernel_count; i++)
        TDI_TRY(tdi_faults_watch(context, executable->pipelines[i], error));
    for (size_t i = 0; i < plan->slot_count; i++) {
        launch->slots[i] = fill_slot(context, &plan->slots[i], pending, error);
        if (!launch->slots[i]) return error->status;
    }
    if (!tdi_on_host(context))
        write_work(launch, (void *)(bytes + starts[BINDINGS]), (void *)(bytes + starts[UNIFORMS]));
    return TD_OK;
}

static td_status run_on_host(td_context *context, const tdi_launch *launch, size_t *done, td_error *error) {
    const tdi_plan *plan = &launch->executable->plan;
    for (; *done < plan->kernel_count; ++*done) {
        const tdi_kernel *kernel = &plan->kernels[*done];
        void *operands[TDI_MAX_HOST_OPERANDS];
        for (int32_t i = 0; i < kernel->operand_count; i++)
            operands[i] = launch->slots[kernel->operands[i].slot]->segments[0].buffer->handle;
        bool is_timed = tdi_gpu_kernel_started(context->graph.gpu);
        TDI_TRY(tdi_cpu_run(kernel, operands, launch->constants, &context->allocator, error));
        if (is_timed) {
            char name[TDI_KERNEL_NAME_BYTES];
            tdi_kernel_name(kernel, name);
            tdi_gpu_kernel_ended(context->graph.gpu, name);
        }
        context->stats.dispatches++;
    }
    return TD_OK;
}

// A run that stops halfway has changed variables in a way that the graph does not know.
static void spoil(td_context *context, const tdi_launch *launch, size_t done, const td_error *cause) {
    const tdi_plan *plan = &launch->executable->plan;
    tdi_failure *failure = done ? tdi_failure_create(&context->allocator, cause) : NULL;
    for (const tdi_kernel *kernel = plan->kernels; kernel < plan->kernels + done; kernel++)
        for (const tdi_operand *operand = kernel->operands;
             operand < kernel->operands + kernel->operand_count; operand++)
            if (operand->written && plan->slots[operand->slot].kind == TDI_SLOT_GIVEN)
                tdi_storage_taint(&context->graph, launch->slots[operand->slot], NULL,
                                  failure ? failure : &context->out_of_memory_cause);
    tdi_failure_release(&context->allocator, failure);
}

td_status tdi_launch_run(td_context *context, tdi_launch *launch, td_error *error) {
    if (!tdi_on_host(context))
        return tdi_gpu_enqueue(context->graph.gpu, launch->work, launch->executable->plan.kernel_count,
                               error);
    size_t done = 0;
    td_error cause;
    if (run_on_host(context, launch, &done, &cause) == TD_OK) return TD_OK;
    spoil(context, launch, done, &cause);
    return tdi_pass(error, &cause);
}

static void add_own_checks(td_context *context, const tdi_launch *launch, const tdi_kernel *kernel,
                           tdi_checks *checks) {
    for (const tdi_body *body = kernel->bodies; body < kernel->bodies + kernel->body_count; body++)
        for (const tdi_value *value = body->values; value < body->values + body->count; value++) {
            if (value->kind != TDI_VALUE_OP || value->op != TDI_OP_REQUIRE) continue;
            uint32_t slot = tdi_fault_slot_of(&launch->constants[value->constant]);
            context->faults.slots[slot].runs++;
            tdi_checks_add(checks, slot);
        }
}

static void copy_taint(tdi_taint *to, const tdi_taint *from) {
    tdi_taint_clear(to);
    tdi_taint_merge(to, from);
}

void tdi_launch_spread_taint(td_context *context, tdi_launch *launch) {
    const tdi_plan *plan = &launch->executable->plan;
    bool any = plan->has_checks || context->faults.unproven.count;
    for (size_t i = 0; i < plan->slot_count && !any; i++)
        any = launch->slots[i]->taint.failure || launch->slots[i]->taint.checks.count;
    if (!any) return;
    tdi_taint *taints = launch->taints, inputs;
    for (size_t i = 0; i < plan->slot_count; i++) copy_taint(&taints[i], &launch->slots[i]->taint);
    for (const tdi_kernel *kernel = plan->kernels; kernel < plan->kernels + plan->kernel_count; kernel++) {
        tdi_taint_clear(&inputs);
        if (kernel->fault_operand != TDI_NONE) add_own_checks(context, launch, kernel, &inputs.checks);
        if (context->faults.unproven.count)
            tdi_faults_add_watched(context, launch->executable->pipelines[kernel - plan->kernels],
                                   &inputs.checks);
        for (int32_t i = 0; i < kernel->operand_count; i++)
            if (!kernel->operands[i].replaced) tdi_taint_merge(&inputs, &taints[kernel->operands[i].slot]);
        for (int32_t i = 0; i < kernel->operand_count; i++)
            if (kernel->operands[i].written && i != kernel->fault_operand)
                copy_taint(&taints[kernel->operands[i].slot], &inputs);
    }
    // A failure may move from one slot to another, so each is held until all are set.
    for (size_t i = 0; i < plan->slot_count; i++) tdi_failure_retain(taints[i].failure);
    for (size_t i = 0; i < plan->slot_count; i++) {
        tdi_storage_taint(&context->graph, launch->slots[i], &taints[i].checks, taints[i].failure);
        tdi_failure_release(&context->allocator, taints[i].failure);
    }
}

void tdi_launch_release(td_context *context, tdi_launch *launch) {
    if (!launch->executable) return;
    for (size_t i = 0; i < launch->bound_constants; i++)
        if (launch->executable->plan.constants[i].fault.format)
            context->faults.slots[tdi_fault_slot_of(&launch->constants[i])].launches--;
    // In reverse, so that the pool hands the next launch the same buffers and its bind groups are cached.
    for (size_t i = launch->executable->plan.slot_count; i > 0; i--)
        tdi_storage_release(&context->graph, launch->slots[i - 1]);
    tdi_executable_release(context, launch->executable);
    launch->executable = NULL;
}
