// The caller's own WGSL, in the lazy graph and in recorded programs. It is compiled when it is first
// evaluated, and a mistake is TD_ERROR_COMPILE with `line` counted in the caller's text. On the CPU
// backend both calls give TD_ERROR_UNSUPPORTED.
//
// In WGSL, a bool is a bool, integers of up to 32 bits are i32 or u32, floats of up to 32 bits and
// quantized values are f32, and complex64 is vec2<f32>. A weak scalar is an f32 or an i32.
#ifndef TREADLE_CUSTOM_H
#define TREADLE_CUSTOM_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// An elementwise op that fuses like a built-in: one WGSL expression in which the operands, up to six, are
/// x0, x1, ... They broadcast, and keep their dtypes. The expression's type must be that of `dtype`;
/// TD_DTYPE_DEFAULT means the operands' promoted dtype.
TD_API td_tensor *td_expression(const char *wgsl, td_dtype dtype, td_tensor *const *operands, size_t count);

/// A name is ASCII letters, digits and underscores, at most 40 of them, and starts with a letter.
typedef struct td_kernel_input {
    const char *name;
    td_tensor
        *tensor; ///< Of any strides and rank. A scalar is one of rank 0, and its value compiles nothing.
} td_kernel_input;

typedef enum td_output_flag {
    /// The kernel stores each element exactly once and loads none, so later elementwise ops may fuse into it.
    TD_OUTPUT_STORED_ONCE = 1 << 0,
    /// Declares atomic_add_NAME(index, value), and the same for max, min, and, or, xor and exchange, which
    /// return the old value. For int32 and uint32; max and min for uint32 only.
    TD_OUTPUT_ATOMIC = 1 << 1,
} td_output_flag;

/// Row-major. Elements that the kernel does not store are zero.
typedef struct td_kernel_output {
    const char *name;
    td_dtype dtype;
    uint32_t flags; ///< td_output_flag bits.
    td_dims shape;
} td_kernel_output;

/// For each tensor NAME, the WGSL may call these, where indices are u32 and `index` counts in row-major
/// order:
///
///   load_NAME(index), load_NAME_at(i, j, ...)                  zero when out of range
///   store_NAME(index, value), store_NAME_at(i, j, ..., value)  of an output; nothing when out of range
///   size_NAME(), shape_NAME(axis), RANK_NAME                   u32
///   stride_NAME(axis), offset_NAME()                           i32, as td_strides and td_offset give them
///   scalar_NAME()                                              of an input of rank 0
typedef struct td_kernel_desc {
    size_t struct_size;
    const char *name; ///< For messages and profiles; may be NULL.
    /// With a grid, it declares `@compute @workgroup_size(...) fn main(...)`. Without one, it declares
    /// `fn element(index: u32)`, which is called for each element of the first output. It declares no
    /// bindings.
    const char *wgsl;
    const td_kernel_input *inputs;
    size_t input_count;
    const td_kernel_output *outputs;
    size_t output_count; ///< From 1 to 8, and at most 20 with the inputs.
    td_dims grid;        ///< Workgroups on up to three axes.
} td_kernel_desc;

/// Returns the first output; `results`, which may be NULL, gets all of them, poisoned or not. The descriptor
/// is copied. Other sizes and scalars reuse the compiled kernel; elementwise ops fuse into the inputs.
TD_API td_tensor *td_custom(td_context *context, const td_kernel_desc *desc, td_tensor **results);

#ifdef __cplusplus
}
#endif

#endif
