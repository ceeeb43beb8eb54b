// What the configurations of the kernels share.
#include "kernels/cores/cores.h"

void tdi_cores_setup(tdi_setup *setup) {
    const tdi_cores *cores = setup->settings;
    td_matrix_syntax syntax = setup->target->dialect->matrix_syntax;
    tdi_setup_subgroups(setup);
    // Offsets follow from subgroup_id, which Tint cannot tell is the same within a subgroup.
    tdi_setup_directives(setup, syntax == TD_MATRICES_TINT
                                    ? "enable f16;\nenable chromium_experimental_subgroup_matrix;\n"
                                      "diagnostic(off, chromium.subgroup_matrix_uniformity);\n"
                                    : "enable f16;\nenable wgpu_cooperative_matrix;\n");
    tdi_setup_constant(setup, "TINT", syntax == TD_MATRICES_TINT);
    tdi_setup_constant(setup, "WORDS", syntax == TD_MATRICES_NAGA_WORDS);
    tdi_setup_constant(setup, "BFLOAT", cores->component == TD_BF16);
    tdi_setup_constant(setup, "FRAGMENT_ROWS", cores->rows);
    tdi_setup_constant(setup, "FRAGMENT_COLUMNS", cores->columns);
    tdi_setup_constant(setup, "FRAGMENT_DEPTH", cores->depth);
    tdi_setup_define(setup, "matrix", cores->rows == 8 ? "coop_mat8x8" : "coop_mat16x16");
    tdi_setup_define(setup, "quads", syntax == TD_MATRICES_NAGA ? "quads" : "runs");
    tdi_setup_include(setup, "kernels/cores/common.wgsl");
}

int64_t tdi_cores_bytes(const tdi_target *target, int64_t runs, int64_t quads, int64_t first_quad) {
    bool are_apart = target->dialect->matrix_syntax == TD_MATRICES_NAGA;
    return (are_apart ? runs + quads : tdi_max(runs, first_quad + quads)) * TDI_CORES_VECTOR_BYTES;
}

void tdi_cores_widen_output(tdi_setup *setup, int port, int most, int least) {
    int last = setup->kernel->signature->ports[port].coordinate_count - 1;
    // An f32 quad is a whole vector already.
    int width = tdi_dtypes[tdi_port_stored_dtype(setup, port)].size < 4 ? most : TDI_CORES_QUAD;
    while (width > least && !tdi_port_is_vector(setup, port, last, width)) width /= 2;
    tdi_port_widen(setup, port, last, width);
    tdi_setup_constant(setup, "STORE_WIDTH", width);
    tdi_setup_define(setup, "storeWidth", (char[]){(char)('0' + width), '\0'});
}
