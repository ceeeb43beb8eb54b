// What ops are built from: argument checks and the graph's primitives. Nothing here knows the device.
// Like public ops, every function
// here that returns a tensor passes poison on and gives its result to the innermost scope.
//
// A composite opens a scope of its own and returns `td_scope_end(scope, result)`, so that no handle keeps
// its intermediate results alive.
#pragma once

#include <inttypes.h>

#include "base/arith.h"
#include "run/context.h"
#include "treadle.h"

#define TDI_TENSORS(...)                                                                                     \
    (td_tensor *const[]){__VA_ARGS__}, sizeof((td_tensor *const[]){__VA_ARGS__}) / sizeof(td_tensor *)

/// Whether all are sound tensors of one living context. If not, `*poison` is the op's result.
bool tdi_accept(const char *op, td_tensor *const *tensors, size_t count, td_tensor **poison);

/// Returns poison from the calling op unless tdi_accept takes these tensors.
#define TDI_ACCEPT(op, ...)                                                                                  \
    do {                                                                                                     \
        td_tensor *refused;                                                                                  \
        if (!tdi_accept(op, TDI_TENSORS(__VA_ARGS__), &refused)) return refused;                             \
    } while (0)

/// Returns poison from the calling op unless `call`, which takes `&error`, gives TD_OK.
#define TDI_CHECK(context, call)                                                                             \
    do {                                                                                                     \
        td_error error;                                                                                      \
        if ((call) != TD_OK) return tdi_poison_with(context, &error);                                        \
    } while (0)

td_status tdi_check_dtype(const char *op, td_dtype dtype, td_error *error);

/// For the dtype of a new tensor's values: TD_DTYPE_DEFAULT becomes `usual`, and a quantized one is refused.
td_status tdi_choose_dtype(const char *op, td_dtype *dtype, td_dtype usual, td_error *error);

/// A rank within the limit, no negative length, and a size that does not overflow.
td_status tdi_check_shape(const char *op, td_dims shape, td_error *error);

/// Host data must be there, and of exactly the bytes of the shape, which has been checked.
td_status tdi_check_bytes(const char *op, td_dtype dtype, td_dims shape, const void *data, size_t size,
                          td_error *error);

/// Counts a negative `*axis` from the end.
td_status tdi_check_axis(const char *op, int rank, int *axis, td_error *error);

/// Sets bit i of `*mask` for each axis i named, which none may be twice.
td_status tdi_check_axes(const char *op, int rank, td_dims axes, uint32_t *mask, td_error *error);
td_status tdi_broadcast_shapes(const char *op, td_tensor *const *tensors, size_t count, td_dims *shape,
                               td_error *error);

/// Of a shape that has been checked.
static inline int64_t tdi_shape_size(const td_dims *shape) {
    int64_t size = 1;
    for (int axis = 0; axis < shape->count; axis++) size *= shape->values[axis];
    return size;
}

static inline bool tdi_has_shape(const td_tensor *x, td_dims shape) {
    bool fits = td_rank(x) == shape.count;
    for (int axis = 0; fits && axis < shape.count; axis++) fits = td_dim(x, axis) == shape.values[axis];
    return fits;
}

/// NumPy 2's result type, with weak scalars.
td_dtype tdi_result_dtype(td_tensor *const *tensors, size_t count);

/// `x` as `dtype`, as an operand of `op`: a weak integer that does not fit is an error.
td_tensor *tdi_convert(const char *op, td_tensor *x, td_dtype dtype);

/// For a weak integer: below (-1), within (0) or above (1) the range of `dtype`. Else 0.
int tdi_weak_excess(const td_tensor *x, td_dtype dtype);

/// A constant of rank 0 that is not weak. Its value is no part of any kernel or plan.
td_tensor *tdi_constant(td_context *context, td_dtype dtype, double value);
td_tensor *tdi_constant_int(td_context *context, td_dtype dtype, int64_t value);
td_tensor *tdi_filled(td_context *context, td_dtype dtype, td_dims shape, tdi_scalar value);

/// 0, 1, 2, ... in row-major order: i32 if they fit, else i64.
td_tensor *tdi_positions(td_context *context, td_dims shape);

/// A scalar op as it is: the operands broadcast, but must have the dtypes that it takes.
td_tensor *tdi_elementwise(tdi_op op, td_dtype result, td_tensor *const *operands, size_t count);

static inline td_tensor *tdi_bitcast(td_tensor *x, td_dtype dtype) {
    return tdi_elementwise(TDI_OP_BITCAST, dtype, &x, 1);
}

/// tdi_elementwise for an op with settings (graph/graph.h), which it copies.
td_tensor *tdi_elementwise_with(tdi_op op, td_dtype result, td_tensor *const *operands, size_t count,
                                const void *settings, size_t settings_size);

/// The same, with the name that a shape error should give.
td_tensor *tdi_elementwise_named(const char *name, tdi_op op, td_dtype result, td_tensor *const *operands,
                                 size_t count);

/// `x`, whose value will be stored rather than computed anew by each kernel that reads it.
td_tensor *tdi_stored(td_tensor *x);

/// `x`, a map that has just been made, with another derivative.
static inline td_tensor *tdi_with_slope(td_tensor *x, tdi_slope slope) {
    if (!tdi_is_poison(x)) tdi_node_of(x)->slope = slope;
    return x;
}

/// `x`; computing an element where `ok` is false fails the reads that depend on it. The integers `detail`
/// and `bound` go into the message. The fault's strings must be static.
td_tensor *tdi_require(td_tensor *x, td_tensor *ok, td_tensor *detail, td_tensor *bound, tdi_fault fault);

/// Integer `indices` into an axis of `length` as i32, negative ones counted from the end. One out of range
/// is a fault, and gives -1. For a length that i32 cannot hold they are i64.
td_tensor *tdi_checked_indices(const char *op, td_tensor *indices, int64_t length);

/// For each element of the view `source`, the one that lies `offsets` further on in its storage. The two
/// broadcast; offsets are i32 and below `span`, and a negative one gives zero. It fuses into its readers.
/// The others are multiples of `alignment`, if that is not 0.
td_tensor *tdi_gather(td_tensor *source, td_tensor *offsets, int64_t span, int32_t alignment);

/// Row-major storage with any contents, for tdi_write to fill.
td_tensor *tdi_empty(td_context *context, td_dtype dtype, td_dims shape);

/// The row-major tensor `base` with `value`, of its dtype, put at the view `region` of it. With `offsets`,
/// which may be NULL, each element moves as in tdi_gather, and a negative one is left out. Both broadcast to
/// the region, and no two elements may land on one place. It changes the handle `base` itself and returns it,
/// so `base` must come from tdi_empty, td_copy or tdi_write, and be used for nothing else.
td_tensor *tdi_write(td_tensor *base, const tdi_view *region, td_tensor *value, td_tensor *offsets,
                     int64_t span);

/// The node of such a write to any edge, of values that have its shape; NULL when memory runs out.
tdi_node *tdi_write_node(td_context *context, const tdi_edge *region, td_tensor *value, td_tensor *offsets,
                         int64_t span);

/// Add, multiply, maximum or minimum over the axes in `mask`, in the dtype of `x`.
td_tensor *tdi_reduce(tdi_op op, td_tensor *x, uint32_t mask, bool keepdims);
