// Recorded programs: a step's assignments, planned and bound once.
#include "run/program.h"

// Afterwards only its variable refers to each present value, so a stored node that the step reads either is
// a variable's and changes with it, or never changes.
static td_status begin_recording(td_context *context, td_error *error) {
    TDI_TRY(tdi_variables_settle(context, error));
    for (tdi_variable *variable = context->variables; variable; variable = variable->next)
        if (!variable->node->failure && !variable->stalled)
            TDI_TRY(tdi_variable_claim(context, variable, error));
    for (tdi_variable *variable = context->variables; variable; variable = variable->next) {
        variable->before_recording = tdi_node_retain(variable->node);
        variable->references++;
    }
    context->first_recorded_id = context->graph.next_id + 1;
    context->recording = true;
    return TD_OK;
}

static void end_recording(td_context *context) {
    td_error cause;
    tdi_fail(&cause, TD_ERROR_STATE,
             "eval: the tensor depends on an assignment inside a recorded step, or on a texture read there");
    tdi_failure *failure = tdi_failure_create(&context->allocator, &cause);
    tdi_texels_end_step(context->recorded, failure ? failure : &context->out_of_memory_cause);
    context->recorded = NULL;
    for (tdi_variable *variable = context->variables, *next; variable; variable = next) {
        next = variable->next;
        tdi_node *before = variable->before_recording;
        if (!before) continue;
        tdi_fail_writes(variable->node, before, failure ? failure : &context->out_of_memory_cause);
        tdi_node_release(&context->graph, variable->node);
        variable->node = before;
        variable->before_recording = NULL;
        tdi_variable_release(context, variable);
    }
    tdi_failure_release(&context->allocator, failure);
    context->recording = false;
}

// What was pending before the step is computed once, now, and not in each run.
static td_status evaluate_earlier_work(td_context *context, const tdi_nodes *targets, td_error *error) {
    tdi_nodes earlier = {0};
    td_status status =
        tdi_pending_collect(&context->graph, &context->pending, targets->items, targets->count, error);
    for (size_t i = 0; i < context->pending.count && status == TD_OK; i++) {
        const tdi_node *node = context->pending.items[i].node;
        for (uint32_t n = 0; n < node->input_count && node->id >= context->first_recorded_id; n++) {
            tdi_node *input = node->inputs[n].node;
            if (input->id < context->first_recorded_id && input->input_count &&
                !TDI_PUSH(&context->allocator, earlier, input))
                status = tdi_fail_memory(error, "record");
        }
    }
    tdi_pending_clear(&context->pending);
    if (status == TD_OK) status = tdi_evaluate(context, earlier.items, earlier.count, error);
    tdi_free(&context->allocator, earlier.items);
    return status;
}

static td_status bind(td_program *program, td_error *error) {
    td_context *context = program->context;
    tdi_pending *pending = &context->pending;
    for (tdi_variable *variable = context->variables; variable; variable = variable->next) {
        if (!variable->before_recording || !variable->before_recording->position) continue;
        tdi_program_variable used = {variable, variable->node != variable->before_recording};
        if (!TDI_PUSH(&context->allocator, program->variables, used)) return tdi_fail_memory(error, "record");
        variable->references++;
    }
    // No run gives a value to a handle.
    for (size_t i = 0; i < pending->count; i++) pending->items[i].held = false;
    tdi_executable *executable = tdi_executable_for(context, pending, error);
    if (!executable) return error->status;
    program->launch_memory = tdi_alloc(&context->allocator, tdi_launch_bytes(executable));
    td_status status = program->launch_memory ? tdi_launch_bind(context, &program->launch, executable,
                                                                pending, program->launch_memory, error)
                                              : tdi_fail_memory(error, "record");
    if (status == TD_OK && !tdi_on_host(context)) status = tdi_texels_bind(program, error);
    tdi_executable_release(context, executable);
    return status;
}

static td_status compile(td_program *program, td_error *error) {
    td_context *context = program->context;
    tdi_nodes targets = {0};
    td_status status = TD_OK;
    for (const tdi_variable *variable = context->variables; variable && status == TD_OK;
         variable = variable->next)
        if (variable->before_recording && variable->node != variable->before_recording &&
            !TDI_PUSH(&context->allocator, targets, variable->node))
            status = tdi_fail_memory(error, "record");
    if (status == TD_OK && targets.count) {
        status = evaluate_earlier_work(context, &targets, error);
        if (status == TD_OK)
            status =
                tdi_pending_collect(&context->graph, &context->pending, targets.items, targets.count, error);
        if (status == TD_OK) status = bind(program, error);
        tdi_pending_clear(&context->pending);
    }
    tdi_free(&context->allocator, targets.items);
    return status;
}

static td_status record(td_program *program, td_step step, void *user, td_error *error) {
    td_context *context = program->context;
    TDI_TRY(begin_recording(context, error));
    context->recorded = program;
    td_scope scope = td_scope_begin(context);
    error->status = TD_OK;
    td_status status = step(context, user, error);
    td_scope_end(scope, NULL);
    if (status != TD_OK && error->status != status)
        tdi_fail(error, status, "record: the step failed (%s)", td_status_name(status));
    if (status == TD_OK) status = compile(program, error);
    end_recording(context);
    if (!context->destroy_after_step) return status;
    td_context_destroy(context);
    return tdi_fail(error, TD_ERROR_STATE, "record: the step destroyed its context");
}

td_program *td_record(td_context *context, td_step step, void *user, td_error *error) {
    if (tdi_context_check(context, "record", true, error) != TD_OK) return NULL;
    if (!step) {
        tdi_fail(error, TD_ERROR_ARGUMENT, "record: the step is NULL");
        return NULL;
    }
    td_program *program = tdi_alloc(&context->allocator, sizeof *program);
    if (!program) {
        tdi_fail_memory(error, "record");
        return NULL;
    }
    *program = (td_program){.context = context, .next = context->programs, .link = &context->programs};
    if (program->next) program->next->link = &program->next;
    context->programs = program;
    context->references++;
    td_error cause;
    if (record(program, step, user, &cause) == TD_OK) return program;
    td_program_destroy(program);
    tdi_pass(error, &cause);
    return NULL;
}

td_status tdi_program_prepare(td_program *program, const char *op, td_error *error) {
    if (!program) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the program is NULL", op);
    TDI_TRY(tdi_context_check(program->context, op, true, error));
    TDI_TRY(tdi_variables_settle(program->context, error));
    for (size_t i = 0; i < program->variables.count; i++) {
        const tdi_program_variable *used = &program->variables.items[i];
        if (used->written || used->variable->stalled)
            TDI_TRY(tdi_variable_claim(program->context, used->variable, error));
    }
    return TD_OK;
}

td_status td_program_run(td_program *program, td_error *error) {
    TDI_TRY(tdi_program_prepare(program, "program_run", error));
    td_context *context = program->context;
    const tdi_executable *executable = program->launch.executable;
    if (!executable) return TD_OK;
    TDI_TRY(program->recording ? tdi_recording_run(context->graph.gpu, program->recording, error)
                               : tdi_launch_run(context, &program->launch, error));
    tdi_launch_spread_taint(context, &program->launch);
    program->has_run = true;
    return TD_OK;
}

td_status td_program_check(td_program *program, td_error *error) {
    if (!program) return tdi_fail(error, TD_ERROR_ARGUMENT, "program_check: the program is NULL");
    TDI_TRY(tdi_context_check(program->context, "program_check", true, error));
    const tdi_launch *launch = &program->launch;
    if (!program->has_run || !launch->executable->plan.has_checks) return TD_OK;
    tdi_checks slots = {0};
    for (size_t i = 0; i < launch->bound_constants; i++)
        if (launch->executable->plan.constants[i].fault.format)
            tdi_checks_add(&slots, tdi_fault_slot_of(&launch->constants[i]));
    return slots.count ? tdi_faults_poll(program->context, &program->faults, &slots, error) : TD_OK;
}

void tdi_program_abandon(td_program *program) {
    td_context *context = program->context;
    if (!program->link) return;
    *program->link = program->next;
    if (program->next) program->next->link = program->link;
    program->link = NULL;
    if (program->recording) tdi_recording_destroy(context->graph.gpu, program->recording);
    tdi_launch_release(context, &program->launch);
    tdi_texels_release(program);
    tdi_faults_end_poll(context, &program->faults);
    for (size_t i = 0; i < program->variables.count; i++)
        tdi_variable_release(context, program->variables.items[i].variable);
    tdi_free(&context->allocator, program->variables.items);
    tdi_free(&context->allocator, program->launch_memory);
}

void td_program_destroy(td_program *program) {
    if (!program) return;
    td_context *context = program->context;
    tdi_program_abandon(program);
    tdi_free(&context->allocator, program);
    tdi_context_release(context);
}
