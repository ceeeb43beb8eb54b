// Scalar ops and casts over runs of elements, each in its dtype's own byte layout, with bools as 0 or 1.
//
// So that a loop needs no tail, it may read and write up to the next multiple of TDI_CPU_LANES elements:
// take the memory from tdi_cpu_buffer. A result never overlaps an operand.
#pragma once

#include "base/arena.h"
#include "graph/scalar.h"

enum { TDI_CPU_LANES = 16, TDI_CPU_BLOCK = 256 };

// Buffers on the stack hold one type after another.
#define TDI_ANY_TYPE __attribute__((may_alias))

typedef struct TDI_ANY_TYPE {
    float real, imag;
} tdi_c64;

typedef struct TDI_ANY_TYPE {
    double real, imag;
} tdi_c128;

/// Cleared room for `count` elements and their padding; NULL when memory runs out.
void *tdi_cpu_buffer(tdi_arena *arena, td_dtype dtype, int64_t count);

/// An op of scalar_ops.def on operands of `dtype`, which it must take. `b` is NULL if it has one operand.
void tdi_cpu_apply(tdi_op op, td_dtype dtype, void *result, const void *a, const void *b, int64_t count);

/// Floats round to nearest even. A float out of an integer's range saturates, and NaN gives 0.
void tdi_cpu_convert(td_dtype from, td_dtype to, void *result, const void *values, int64_t count);

/// Add, multiply, maximum or minimum over one element or more, pairwise.
tdi_scalar tdi_cpu_reduce(tdi_op op, td_dtype dtype, const void *values, int64_t count);

/// Copies elements of `size` bytes between runs with any strides, counted in elements. It needs no padding.
void tdi_cpu_copy(size_t size, void *to, int64_t to_stride, const void *from, int64_t from_stride,
                  int64_t count);
