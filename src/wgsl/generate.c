#include "wgsl/generate.h"

#include "wgsl/forms.h"

static td_status write_kernel(tdi_writer *writer, td_error *error) {
    switch (writer->kernel->kind) {
    case TDI_KERNEL_MAP: tdi_write_map(writer); return TD_OK;
    case TDI_KERNEL_ROWS: tdi_write_rows(writer); return TD_OK;
    default: return tdi_write_template(writer, error);
    }
}

td_status tdi_wgsl_generate(const tdi_kernel *kernel, const tdi_target *target, tdi_arena *arena,
                            tdi_text *text, tdi_shader *shader, td_error *error) {
    const td_allocator *allocator = arena->allocator;
    char *name = tdi_arena_alloc(arena, TDI_KERNEL_NAME_BYTES);
    if (!name) return tdi_fail_memory(error, "compile");
    tdi_kernel_name(kernel, name);
    *shader = (tdi_shader){.name = name, .grid = {1, 1, 1}};
    tdi_writer writer = {.kernel = kernel,
                         .target = target,
                         .shader = shader,
                         .scratch = {.allocator = allocator},
                         .user = {.allocator = allocator},
                         .helpers = {.allocator = allocator},
                         .code = {.allocator = allocator}};
    writer.uses = TDI_NEW(&writer.scratch, tdi_buffer_use, kernel->operand_count);
    tdi_writer_uniform(&writer, "zero", 0);
    td_status status = writer.uses ? write_kernel(&writer, error) : tdi_fail_memory(error, shader->name);
    if (status == TD_OK) status = tdi_writer_finish(&writer, arena, text, error);
    tdi_writer_free(&writer);
    return status;
}
