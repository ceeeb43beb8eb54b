// Evaluates a kernel's body for a block of points that differ in the coordinate of one group.
#pragma once

#include "cpu/cpu.h"

/// Where one of the body's values is kept.
typedef struct {
    void *own;        ///< Room for a block.
    const void *data; ///< `own`, or the storage itself after a load that needs no copy.
    uint32_t groups;
    /// Of a quantized load: the block last decoded, and its values.
    const void *block;
    float *decoded;
} tdi_register;

typedef struct tdi_cpu_body {
    const tdi_kernel *kernel;
    const tdi_body *code;
    void *const *operands;
    const tdi_scalar *constants;
    tdi_register *registers;
    int capacity; ///< The most points in a block.

    /// The block: `count` points from `at`, with the coordinate of group `along` growing.
    int64_t at[TDI_MAX_GROUPS];
    int along, count;
} tdi_cpu_body;

/// Takes a body whose first four fields are set, gives it registers and fills its constants.
td_status tdi_cpu_prepare(tdi_cpu_body *body, tdi_arena *arena, td_error *error);

/// Computes or stores one value whose inputs are ready. Arguments and reductions are the caller's to fill.
void tdi_cpu_evaluate(tdi_cpu_body *body, int value);
void tdi_cpu_evaluate_all(tdi_cpu_body *body);

/// Makes the first `count` elements of a register equal to its first.
void tdi_cpu_spread(tdi_cpu_body *body, int value, int count);

/// Fills `values` with the elements that a load or a store refers to, for the first `count` points.
void tdi_cpu_read(tdi_cpu_body *body, int value, int count, void *values);

/// A guess at the time that walking along `group` takes for each point; it grows with the strides.
int64_t tdi_cpu_walk_cost(const tdi_body *code, int group);
