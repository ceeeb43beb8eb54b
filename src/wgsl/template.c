#include "wgsl/template.h"

#include "base/arith.h"
#include "wgsl/expand.h"
#include "wgsl/forms.h"
#include "wgsl/lanes.h"
#include "wgsl/ports.h"

void tdi_setup_name(tdi_setup *setup, const char *name) { setup->writer->shader->name = name; }
void tdi_setup_include(tdi_setup *setup, const char *path) { tdi_setup_text(setup, tdi_wgsl_source(path)); }
void tdi_setup_text(tdi_setup *setup, const char *wgsl) {
    tdi_expand(setup->writer, &setup->writer->code, wgsl);
}
void tdi_setup_user_text(tdi_setup *setup, const char *wgsl) { tdi_writer_user_text(setup->writer, wgsl); }
void tdi_setup_define(tdi_setup *setup, const char *name, const char *text) {
    tdi_define(setup->writer, name, text);
}

void tdi_setup_dtype(tdi_setup *setup, const char *name, td_dtype dtype) {
    tdi_define(setup->writer, name, tdi_dtypes[dtype].brief);
}

void tdi_setup_constant(tdi_setup *setup, const char *name, int64_t value) {
    tdi_define_number(setup->writer, name, value);
    tdi_line(&setup->writer->helpers, "const %s = %luu;", name, (unsigned long)(uint32_t)value);
}

void tdi_setup_uniform(tdi_setup *setup, const char *name, int64_t value) {
    tdi_writer_uniform(setup->writer, name, value);
}

void tdi_setup_constants(tdi_setup *setup, const tdi_named *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) tdi_setup_constant(setup, numbers[i].name, numbers[i].value);
}

void tdi_setup_uniforms(tdi_setup *setup, const tdi_named *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) tdi_setup_uniform(setup, numbers[i].name, numbers[i].value);
}

void tdi_setup_scalar(tdi_setup *setup, const char *name, td_dtype dtype, tdi_scalar value) {
    tdi_line(&setup->writer->helpers, "fn %s() -> Value_%s { return %s; }", name, tdi_dtypes[dtype].brief,
             tdi_writer_literal(setup->writer, dtype, value));
}

void tdi_setup_directives(tdi_setup *setup, const char *wgsl) { setup->writer->directives = wgsl; }

bool tdi_setup_subgroups(tdi_setup *setup) {
    bool enabled = tdi_writer_subgroups(setup->writer);
    tdi_setup_constant(setup, "SUBGROUPS", enabled);
    return enabled;
}

void tdi_setup_reduction(tdi_setup *setup, const char *name, tdi_op op, td_dtype dtype, int invocations,
                         int lanes, int spacing) {
    bool shuffles = setup->writer->subgroups;
    tdi_setup_define(setup, "subgroupInput", shuffles ? "@builtin(subgroup_size) subgroup_size: u32" : "");
    if (!shuffles && tdi_writer_first(setup->writer, "subgroup_size"))
        tdi_setup_constant(setup, "subgroup_size", 0);
    tdi_lanes_declare(setup->writer, tdi_format(setup->writer, "%s", name), op, dtype,
                      (tdi_lanes){invocations, lanes, spacing});
}

int64_t tdi_workgroup_size(const tdi_setup *setup, int64_t wanted) {
    return tdi_power_below(tdi_min(wanted, setup->device->limits.workgroup_invocations));
}

void tdi_setup_grid(tdi_setup *setup, int64_t x, int64_t y, int64_t z) {
    uint32_t *grid = setup->writer->shader->grid;
    grid[0] = (uint32_t)x;
    grid[1] = (uint32_t)y;
    grid[2] = (uint32_t)z;
}

void tdi_setup_workgroups(tdi_setup *setup, int64_t count) { tdi_writer_workgroups(setup->writer, count); }

td_status tdi_write_template(tdi_writer *writer, td_error *error) {
    const tdi_kernel *kernel = writer->kernel;
    tdi_setup setup = {.kernel = kernel,
                       .extents = kernel->extents,
                       .settings = kernel->settings,
                       .target = writer->target,
                       .device = writer->target->device,
                       .tuning = &writer->target->tuning,
                       .writer = writer};
    TDI_TRY(kernel->signature->template->configure(&setup, error));
    tdi_ports_declare(writer);
    return TD_OK;
}
