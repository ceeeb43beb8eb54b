// Kernels on subgroup matrices, which is how WebGPU offers tensor cores: 16-bit operands with f32 sums. A
// template whose settings are a tdi_cores uses them.
#pragma once

#include "kernels/kernels.h"
#include "ops/attention.h"
#include "ops/contract.h"
#include "ops/window.h"

/// Operands move in runs of eight values, and sums in quads. Either is one vector.
enum { TDI_CORES_RUN = 8, TDI_CORES_QUAD = 4, TDI_CORES_VECTOR_BYTES = 16 };

typedef struct {
    uint32_t rows, columns, depth; ///< Of one fragment.
    uint32_t subgroup_size;        ///< The greatest that the driver may choose.
    td_dtype component;            ///< Of the operands.
} tdi_cores;

// When an op runs on them (lower.c).

/// Whether the target has fragments of that dtype that the kernels can use.
bool tdi_cores_find(const tdi_target *target, td_dtype component, tdi_cores *cores);

/// Whether a product of these operands, with that many rows and columns, should run on them.
bool tdi_cores_take_product(const td_tensor *a, const td_tensor *b, int64_t rows, int64_t columns,
                            tdi_cores *cores);

/// The same for attention; `extents` are by the groups of kernels/attention/attention.h.
bool tdi_cores_take_attention(const tdi_target *target, const tdi_attention_settings *settings,
                              const int64_t *extents, tdi_cores *cores);

/// A convolution as a product on them; NULL if it should not be one.
tdi_lowering tdi_cores_lower_conv;

// Bringing operands into the form that they read fastest (operands.c).

/// Brings f32 values into f16's range: rounds `*x` divided by a power of two, one for each run over the axes
/// in `depth`, and returns those powers, with the same rank.
td_tensor *tdi_fit_f16(td_tensor **x, uint32_t depth);

/// Stores an operand that the product will read many times as aligned runs of the component.
void tdi_cores_prepare(td_tensor **a, td_tensor **b, tdi_contraction axes, const tdi_cores *cores);

/// (outer..., y, x, element) as `component`, with the slides' padding, and zeros up to a whole run.
td_tensor *tdi_cores_pack(td_tensor *x, td_dtype component, const tdi_slide *down, const tdi_slide *across);

// The kernels (configure.c, matmul.c, attention.c).

/// The part of a configuration that they all share (kernels/cores/common.wgsl).
void tdi_cores_setup(tdi_setup *setup);

/// The workgroup memory of a kernel with those RUNS, QUADS and FIRST_QUAD.
int64_t tdi_cores_bytes(const tdi_target *target, int64_t runs, int64_t quads, int64_t first_quad);

/// Widens an output along its last coordinate as far as its stores stay vectors, up to `most`, and declares
/// that as STORE_WIDTH and `$storeWidth`.
void tdi_cores_widen_output(tdi_setup *setup, int port, int most, int least);

/// The rest of a matmul's configuration; `along_depth` says how each operand lies in memory.
void tdi_cores_configure_matmul(tdi_setup *setup, int64_t splits, const bool along_depth[2]);

/// Whether the device has room for a tile of that attention.
bool tdi_cores_fit_attention(const tdi_target *target, const tdi_cores *cores, const int64_t *extents);

/// The rest of attention's configuration. Returns a workgroup's columns, and sets its `rows`.
int64_t tdi_cores_configure_attention(tdi_setup *setup, int64_t *rows);
