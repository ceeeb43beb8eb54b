// The kernel IR, which wgsl/ turns into a shader and cpu/ runs as it is.
//
// Every extent is at least 1. On a GPU, extents and the positions of loads and stores are below 2^31, so
// wrapping 32-bit arithmetic finds them.
#pragma once

#include "graph/scalar.h"
#include "plan/index.h"

enum { TDI_NONE = -1, TDI_MAX_HOST_OPERANDS = 324 };

/// A storage that the kernel uses. Two operands are one storage only if they have no segment in common.
typedef struct {
    int32_t slot; ///< In the plan.
    bool read, written;
    bool replaced; ///< No byte that it had before the kernel matters afterwards, nor does its padding.
    bool padded;   ///< Its bindings are whole multiples of 16 bytes.
    /// It takes `segment_count` bindings, each but the last of `segment_bytes`, a power of two if there are
    /// several. Positions count from the start of the first. On the CPU there is always one.
    int32_t first_segment, segment_count;
    int64_t segment_bytes;
} tdi_operand;

typedef enum {
    TDI_VALUE_CONSTANT, ///< The launch's constant number `constant`, in the byte layout of `dtype`.
    TDI_VALUE_POSITION, ///< `index` itself, as i32 or i64. All but its offset fits an i32.
    TDI_VALUE_ARGUMENT, ///< What a template hands to an output port.
    /// The element at `index`. With an input, an i32, that is added to the position, and if it is negative
    /// the value is zero.
    TDI_VALUE_LOAD,
    /// `op` of the inputs, rounded or wrapped to `dtype`. For TDI_OP_EXPRESSION, `text` is WGSL in which the
    /// inputs are x0, x1, ... For TDI_OP_REQUIRE, see tdi_kernel.fault_operand.
    TDI_VALUE_OP,
    /// `op` (add, multiply, maximum or minimum) of its input over all of group 1, in a rows kernel.
    TDI_VALUE_REDUCE,
    /// Puts its first input at `index`. A second is added to the position, and if it is negative nothing is
    /// stored. No two coordinates store to one element.
    TDI_VALUE_STORE,
} tdi_value_kind;

typedef struct {
    tdi_value_kind kind;
    td_dtype dtype; ///< Never quantized.
    tdi_op op;
    uint32_t groups; ///< Bit g: it depends on the coordinate of group g.
    int32_t input_count;
    int32_t inputs[TDI_MAX_OPERANDS]; ///< Earlier values of its body.
    int32_t constant;
    const char *text;

    const tdi_index *index;
    int32_t operand;
    td_dtype stored_dtype; ///< `dtype`, or for a load maybe a quantized one.
    /// Position p of a quantized load lies in the block at byte `block_base` + p / block * size. Else 0.
    int64_t block_base;
    int64_t span;      ///< What a load or store adds to its position is below this,
    int32_t alignment; ///< and a multiple of this, if it is not 0.
} tdi_value;

/// Straight-line code for one point of the index space. A load from a written operand is either at the
/// very index of the store, which comes after it, or of elements that the kernel does not store.
typedef struct {
    tdi_value *values;
    int32_t count;
    int32_t result; ///< The value that an input port gives; else TDI_NONE.
} tdi_body;

typedef enum {
    TDI_KERNEL_MAP, ///< One body over group 0.
    /// One body over the rows of group 0 and their elements, group 1. It has one reduction or more, and later
    /// ones may depend on earlier ones. A store that does not depend on group 1 happens once a row.
    TDI_KERNEL_ROWS,
    /// A body for each port, inputs first. That of a scratch output is an argument and its store.
    TDI_KERNEL_TEMPLATE,
} tdi_kernel_kind;

typedef struct {
    tdi_kernel_kind kind;
    int64_t extents[TDI_MAX_GROUPS];
    tdi_body *bodies;
    int32_t body_count;
    tdi_operand *operands; ///< Bound in this order.
    int32_t operand_count;
    double work; ///< Roughly its operations.

    /// The operand that takes reports of faults, as u32 words, or TDI_NONE. The `constant` of a
    /// TDI_OP_REQUIRE has the words (at, ticket, code, 0). The first invocation to fail, which is the one
    /// whose exchange of word `at` for `ticket` finds another value, writes after it: code, detail (low,
    /// high), bound (low, high).
    int32_t fault_operand;

    /// Of a template. Its extents are those of the whole job; `extents` above are this launch's.
    const tdi_signature *signature;
    const void *settings; ///< The op's own bytes.
    size_t settings_size;
    int64_t launch; ///< 0, or which of the signature's later launches.
} tdi_kernel;

enum { TDI_KERNEL_NAME_BYTES = 64 };

/// For messages and profiles: its template's name, or its kind and first few ops, as in "map add exp".
void tdi_kernel_name(const tdi_kernel *kernel, char name[TDI_KERNEL_NAME_BYTES]);
