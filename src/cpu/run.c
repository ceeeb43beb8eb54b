#include "base/arith.h"
#include "cpu/rows.h"

static void run_map(tdi_cpu_body *body) {
    int64_t extent = body->kernel->extents[0];
    for (body->at[0] = 0; body->at[0] < extent; body->at[0] += body->count) {
        body->count = (int)tdi_min(extent - body->at[0], body->capacity);
        tdi_cpu_evaluate_all(body);
    }
}

static td_status run_template(const tdi_kernel *kernel, tdi_cpu_body *ports, tdi_arena *arena,
                              td_error *error) {
    const tdi_template *template = kernel->signature->template;
    if (!template->run)
        return tdi_fail(error, TD_ERROR_UNSUPPORTED, "%s: the CPU backend cannot run a WGSL kernel",
                        template->name);
    return template->run(&(tdi_cpu_call){.kernel = kernel, .arena = arena, .ports = ports}, error);
}

static td_status run_in(tdi_arena *arena, const tdi_kernel *kernel, void *const *operands,
                        const tdi_scalar *constants, td_error *error) {
    tdi_cpu_body *bodies = TDI_NEW(arena, tdi_cpu_body, kernel->body_count);
    if (!bodies) return tdi_fail_memory(error, "eval");
    for (int i = 0; i < kernel->body_count; i++) {
        bodies[i] = (tdi_cpu_body){
            .kernel = kernel, .code = &kernel->bodies[i], .operands = operands, .constants = constants};
        TDI_TRY(tdi_cpu_prepare(&bodies[i], arena, error));
    }
    if (kernel->kind == TDI_KERNEL_TEMPLATE) return run_template(kernel, bodies, arena, error);
    if (kernel->kind == TDI_KERNEL_ROWS) return tdi_cpu_run_rows(bodies, arena, error);
    run_map(bodies);
    return TD_OK;
}

td_status tdi_cpu_run(const tdi_kernel *kernel, void *const *operands, const tdi_scalar *constants,
                      const td_allocator *allocator, td_error *error) {
    tdi_arena arena = {.allocator = allocator};
    td_status status = run_in(&arena, kernel, operands, constants, error);
    tdi_arena_free(&arena);
    return status;
}
