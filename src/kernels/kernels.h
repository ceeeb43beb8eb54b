// What the families of kernels are built from. A family is one folder:
//
//   lower.c      the lowering of its ops (graph/operations.def): which kernels a shape gets, and how it is
//   cut
//   *.wgsl       the kernels, written against ports (wgsl/template.h)
//   tuning.def   the numbers that choose and shape them, listed in wgsl/tuning.def
//
// and the C that configures each kernel or runs it on the host. A lowering runs when the plan cache misses.
// It may look at the dtypes, shapes and strides of its inputs, at its settings and at the target, and at
// nothing else: the plan serves every graph that agrees in those.
#pragma once

#include "ops/pick.h"
#include "wgsl/template.h"

static inline const tdi_target *tdi_target_of(const td_tensor *x) { return x->context->target; }

/// A count of loads as a port's `reuse`.
static inline uint16_t tdi_reuse(int64_t reads) { return (uint16_t)tdi_min(reads, UINT16_MAX); }

/// The greatest divisor of `count` that is at most `most`.
static inline int64_t tdi_divisor_up_to(int64_t count, int64_t most) {
    while (count % most) most--;
    return most;
}

typedef struct {
    td_tensor *tensor;
    tdi_port port;
} tdi_input;

typedef struct {
    td_dtype dtype;
    td_dims shape;
    tdi_port port;
} tdi_output;

typedef struct {
    const tdi_template *template;
    const tdi_input *inputs;
    const tdi_output *outputs;
    uint32_t input_count, output_count;
    /// Bytes for `configure` and `run`, with padding cleared. They are part of the plan's key; a number that
    /// changes from call to call is better an input of rank 0.
    const void *settings;
    size_t settings_size;
    double work;
} tdi_template_call;

/// Applies a hand-written kernel and returns its first output, row-major; `results`, which may be NULL,
/// gets all of them. Ports must agree on each group's extent. If every output is empty nothing runs;
/// otherwise no tensor may be empty. Elementwise ops fuse into the inputs, and into a lone output.
td_tensor *tdi_apply(td_context *context, const tdi_template_call *call, td_tensor **results);

/// The same for a kernel of one scratch output that is launched `launches` times, to work on it in place.
/// `configure` finds the launch's number in its kernel. Only the first launch has the inputs.
td_tensor *tdi_apply_repeatedly(td_context *context, const tdi_template_call *call, int64_t launches);

/// A kernel that walks some axes of a tensor cannot be cut along them, so it needs all the bindings that they
/// reach over. Returns that reach for the axes in `mask`, in segments, and the axis that adds most to it.
double tdi_segments_reached(const td_tensor *x, uint32_t mask, int *widest);

/// The reach that one kernel can afford, in all its operands together.
enum { TDI_MOST_SEGMENTS_REACHED = 4 };

/// `x`, or a row-major copy if its strides take one line along `axis` out of a kernel's reach.
td_tensor *tdi_with_near_lines(td_tensor *x, int axis);

/// The greatest span that one gather or write may have in a storage of `dtype`.
int64_t tdi_span_limit(const td_context *context, td_dtype dtype);

/// tdi_write with offsets, for a span of any size.
td_tensor *tdi_put(td_tensor *base, tdi_view region, td_tensor *values, td_tensor *offsets, int64_t span);
